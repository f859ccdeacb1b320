"""Decide whether a build needs a container and which files go there, and give its packages the Zen form."""

from contextlib import suppress

from pakfs.formats.archive import STORED
from pakfs.formats.content import Content
from pakfs.support.errors import PakError, UsageError, log
from pakfs.tools.check.compatibility import ONLY_IN_CONTAINER, starts_like_zen
from pakfs.tools.packing.containers import into_container
from pakfs.tools.packing.contents import ContentBlob, EntryContent
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tools.packing.names import names_container
from pakfs.tools.packing.settings import BuildSettings, container_settings
from pakfs.tools.packing.stages.settle_deletions import refuse_container_deletions
from pakfs.tools.packing.versions import ContainerForm, form_of_engine, form_of_game
from pakfs.tree.merged.install import GameInstall
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import first_of

_PACKAGES_EXAMINED = 50


def convert_packages(mod: ModFiles, settings: BuildSettings) -> ModFiles:
    request, game = mod.input.request, settings.game
    template, old_release = settings.template, settings.old_release
    refuse_container_deletions(mod, game)  # before the parts that are left are found wanting
    is_implied = bool(old_release and not game.shipped and old_release.implies_containers(mod))
    is_asked = is_implied or names_container(request.output)
    zen = [] if game.containers else _zen_packages(mod, game)
    if game.containers or zen or is_asked or mod.pathless:
        paths = [
            path for path, file in mod.files.items() if _belongs_in_container(path, file, game, is_asked)
        ]
        if (paths or is_asked or mod.pathless) and (form := _choose_form(mod, settings, is_asked, zen)):
            _warn_of_containers(request.output, game, bool(paths))
            # A release must not depend on the old one, or an unchanged asset would come out with other bytes.
            grafts = not (old_release and game is old_release.game)
            container = container_settings(mod.input, settings, form)
            return into_container(mod, paths, game, container, form.engines, grafts)
    elif template.containers and any(map(template.zen_header, filter(is_package, mod.files))):
        cause = "the game of --like keeps these packages in containers, which no pak overrides"
        log.warning("%s: %s; name a .utoc as OUTPUT, or the game with --game", request.output, cause)
    if request.block_size is not None and settings.pak.method == STORED:
        raise UsageError("a block size was given, but nothing is compressed; drop it, or choose a codec")
    return mod


def _zen_packages(mod: ModFiles, game: GameInstall) -> list[str]:
    """Return the Zen packages of a mod whose game shows no containers, and raise if it surely has none.

    All of a patch is examined, and a sample of any other input, which may be a whole game.
    """
    packages = list(filter(is_package, mod.files))
    step = 1 if mod.input.is_patch else len(packages) // _PACKAGES_EXAMINED + 1
    zen = sorted(path for path in packages[::step] if _is_zen(mod.files[path]))
    if zen and game.is_complete:
        cure = "use a package that was made for this game, or name the right game with --game"
        raise UsageError(f"{first_of(zen)}: {ONLY_IN_CONTAINER}, and this game has none; {cure}")
    return zen


def _is_zen(content: Content) -> bool:
    with suppress(OSError, PakError):  # writing it will report that
        return starts_like_zen(ContentBlob(content))
    return False


def _belongs_in_container(path: str, content: Content, game: GameInstall, is_asked: bool) -> bool:
    """Tell whether a file goes into the container. A package does, unless the game keeps it in a pak."""
    if isinstance(content, EntryContent) and content.chunk_id:
        return True
    is_part = bool(split_part(path)[1])
    holders = [entry.archive for entry in (game.header_claims(path) if is_part else game.claims(path))]
    if any(archive.toc_version for archive in holders):
        return True
    return is_part and (is_asked or not any(pak.pak_version and pak in game.shipped for pak in holders))


def _choose_form(
    mod: ModFiles, settings: BuildSettings, is_asked: bool, zen: list[str]
) -> ContainerForm | None:
    """Return the container's versions. If nothing tells them, raise, or warn and return None for a pak."""
    request, engine = mod.input.request, mod.input.request.engine
    if form := form_of_game(settings.template, engine) or form_of_game(settings.game, engine):
        return form
    if form := form_of_engine(engine) if engine else form_of_game(mod.input.archives, None):
        return form
    if request.old_release and not settings.game.shipped:
        cause = "its packages go into a container, whose versions a snapshot does not record"
        raise UsageError(f"{request.output}: {cause}; pass --engine, or the release's archives with --like")
    if is_asked or mod.pathless:
        cure = "name the game with --game, or its engine release with --engine"
        raise UsageError(f"{request.output}: a container's versions must be the game's; {cure}")
    log.warning(
        "%s: %s, not from a pak; pass --game or --engine to get one", first_of(zen), ONLY_IN_CONTAINER
    )
    return None


def _warn_of_containers(output: str, game: GameInstall, has_files: bool) -> None:
    if game.is_complete and not game.containers:
        log.warning("%s: the game has no containers, so it will not load this one; build a .pak", output)
    elif has_files and any(failure.archive in game.containers for failure in game.installed.failures):
        cause = (
            "some of the game's containers did not open, so their chunk ids and shader lists are not copied"
        )
        log.warning("%s: %s; pass the key", output, cause)

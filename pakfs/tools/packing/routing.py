"""Decide whether a build needs a container, and which of its files go there."""

from contextlib import suppress
from typing import NamedTuple

from pakfs.formats.content import Content
from pakfs.support.errors import PakError, UsageError, log
from pakfs.tools.check.compatibility import starts_like_zen
from pakfs.tools.packing.contents import ContentBlob, EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.pathless import has_pathless
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.packing.versions import ContainerForm, form_of_engine, form_of_game
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import first_of, fold

_PACKAGES_EXAMINED = 50
_ONLY_IN_CONTAINER = "a Zen package, which a game loads only from a .utoc container"


class Route(NamedTuple):
    form: ContainerForm
    paths: list[str]  # of the files that go into the container


def names_container(output: str) -> bool:
    return fold(output).endswith((".utoc", ".ucas"))


def route(
    request: Request, found: Input, game: KnownGame | None, like: KnownGame | None, is_implied: bool
) -> Route | None:
    """Return None if a pak will do. `is_implied` says that the base has containers, but not of what form."""
    is_asked = names_container(request.output) or (is_implied and game is None)
    game = game if game and game.own_archives() else None
    has_containers = bool(game and game.containers())
    if not has_containers:
        zen = _zen_packages(found)
        if zen and game and game.is_complete:
            way_out = "use a package that was made for this game, or name the right game with --game"
            raise UsageError(f"{first_of(zen)}: {_ONLY_IN_CONTAINER}, and this game has none; {way_out}")
        if not zen and not is_asked and not _has_pathless(found):
            _warn_of_unlike(request, found, like)
            return None
    paths = [
        path for path, content in found.files.items() if _belongs_in_container(path, content, game, is_asked)
    ]
    if not paths and not is_asked and not _has_pathless(found):
        return None
    form = _find_form(request, [like, game], found.source)
    if form is None and request.base and game is None:
        cause = "its packages go into a container, whose versions a snapshot does not record"
        raise UsageError(f"{request.output}: {cause}; pass --engine, or the release's archives with --like")
    if form is None and is_asked:
        way_out = "name the game with --game, or its engine release with --engine"
        raise UsageError(f"{request.output}: a container's versions must be the game's; {way_out}")
    if form is None:
        log.warning(
            "%s: %s, not from a pak; pass --game or --engine to get one", first_of(zen), _ONLY_IN_CONTAINER
        )
        return None
    if game and not has_containers and game.is_complete:
        log.warning(
            "%s: the game has no containers, so it will not load this one; build a .pak", request.output
        )
    elif game and any(failure.archive in game.containers() for failure in game.failures) and paths:
        cause = (
            "some of the game's containers did not open, so their chunk ids and shader lists are not copied"
        )
        log.warning("%s: %s; pass the key", request.output, cause)
    return Route(form, paths)


def _warn_of_unlike(request: Request, found: Input, like: KnownGame | None) -> None:
    packages = filter(is_package, found.files) if like and like.containers() else ()
    if like and any(map(like.zen_header, packages)):
        cause = "the game of --like keeps these packages in containers, which no pak overrides"
        log.warning("%s: %s; name a .utoc as OUTPUT, or the game with --game", request.output, cause)


def _has_pathless(found: Input) -> bool:
    """A mod's container may do without a directory index."""
    archives = found.source.containers() if found.source and found.is_archive else ()
    return found.has_pathless or any(map(has_pathless, archives))


def _find_form(
    request: Request, games: list[KnownGame | None], source: KnownGame | None
) -> ContainerForm | None:
    for game in games:
        if form := game and form_of_game(game, request.engine):
            return form
    if request.engine:
        return form_of_engine(request.engine)
    return form_of_game(source, None) if source else None


def _belongs_in_container(path: str, content: Content, game: KnownGame | None, is_asked: bool) -> bool:
    if isinstance(content, EntryContent) and content.chunk_id:
        return True
    if not split_part(path)[1]:
        return game is not None and game.in_container(path)
    return is_asked or game is None or not game.keeps_in_pak(path)


def _zen_packages(found: Input) -> list[str]:
    """Look at all of a patch, and at a sample of anything else, which may be a whole game."""
    packages = [path for path in found.files if is_package(path)]
    step = 1 if found.is_patch else len(packages) // _PACKAGES_EXAMINED + 1
    return sorted(path for path in packages[::step] if _is_zen(found.files[path]))


def _is_zen(content: Content) -> bool:
    with suppress(OSError, PakError):  # writing it will report that
        return starts_like_zen(ContentBlob(content).read(0, 8), content.size)
    return False


def refuse_container_deletions(found: Input, game: KnownGame | None, has_container: bool) -> None:
    def is_in_container(path: str) -> bool:
        if game and game.merged.claims(path):
            return game.in_container(path)
        return has_container and not (game and game.is_complete) and bool(split_part(path)[1])

    if refused := sorted(filter(is_in_container, found.deleted)):
        cause = "the game keeps it in a container, and the engine has no delete records for those"
        raise UsageError(
            f"{first_of(refused)}: it cannot be deleted, as {cause}; restore it, or --exclude it"
        )

"""Choose the mount point. If it replaces the input's own, the paths in the game change with it."""

from dataclasses import replace

from pakfs.formats.names import with_slash
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.support.errors import UsageError
from pakfs.tools.packing.mod_files import ModFiles
from pakfs.tree.merged.install import GameInstall
from pakfs.unreal.paths import fold, is_machine_path, prefix_of

_MOVED = "which the game moves when it runs, so a patch under it would do nothing"
_REAL_PLACE = "--mount-point with the files' real place, such as ../../../<Project>/Content/Data/"


def place_files(mod: ModFiles, game: GameInstall) -> ModFiles:
    request = mod.input.request
    mount_point, cut = _place(mod, game)
    prefix = prefix_of(mount_point)
    placed = mod.moved(cut, prefix) if request.mount_point is not None or prefix else mod
    if len(placed.files) < len(mod.files):
        raise UsageError(f"{request.input}: two of its paths differ only in case; rename one")
    return replace(placed, mount_point=mount_point)


def _place(mod: ModFiles, game: GameInstall) -> tuple[str, int]:
    """Return the mount point, and how many characters to cut from each path."""
    input, request = mod.input, mod.input.request
    given = None if request.mount_point is None else with_slash(request.mount_point)
    if input.origin is None or (input.subfolder and given is not None):
        return DEFAULT_MOUNT_POINT if given is None else given, len(input.subfolder)
    own = input.origin.mount_point
    paths = [*mod.files, *mod.deleted]
    if own is None:
        if given is not None:
            raise UsageError(
                f"{request.input}: its files come from several archives, so there is no one mount point"
                " to replace; drop --mount-point, or start from just one archive"
            )
        if input.overlay:
            _refuse_moved_archives(game, paths)
        return DEFAULT_MOUNT_POINT, 0
    if input.overlay and given is None and is_machine_path(own):
        raise UsageError(
            f"{request.input}: the game's mount point {own} is a build machine's path, {_MOVED};"
            f" pass {_REAL_PLACE}"
        )
    prefix = fold(prefix_of(own))
    outside = min((path for path in paths if not fold(path).startswith(prefix)), default=None)
    if outside is None:
        return own if given is None else given, len(prefix)
    if given is not None:
        raise UsageError(
            f"{outside}: it lies outside the mount point {own}, which --mount-point would replace;"
            " move it inside or --exclude it"
        )
    return DEFAULT_MOUNT_POINT, 0


def _refuse_moved_archives(game: GameInstall, paths: list[str]) -> None:
    for layer in game.installed.layers:
        own = layer.archive.mount_point
        prefix = fold(prefix_of(own))
        if prefix and is_machine_path(own) and any(fold(path).startswith(prefix) for path in paths):
            raise UsageError(
                f"{layer.path}: its mount point {own} is a build machine's path, {_MOVED};"
                f" mount that archive alone, and pass {_REAL_PLACE}"
            )

"""Choose the mount point, and the spelling of folders."""

from collections.abc import Iterable

from pakfs.formats.names import with_slash
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.support.errors import UsageError
from pakfs.tools.packing.request import Input, Request
from pakfs.unreal.paths import fold, is_machine_path, join, prefix_of

_MOVED = "which the game moves when it runs, so a patch under it would do nothing"
_REAL_PLACE = "--mount-point with the files' real place, such as ../../../<Project>/Content/Data/"


def move_to_mount_point(request: Request, found: Input) -> str:
    """Return the mount point. If it replaces the input's own, the paths in the game change with it."""
    mount_point, cut = _place(request, found)
    prefix = prefix_of(mount_point)
    if request.mount_point is not None or prefix:
        moved = {prefix + path[cut:]: content for path, content in found.files.items()}
        if len(moved) < len(found.files):
            raise UsageError(f"{request.input}: two of its paths differ only in case; rename one")
        found.files = moved
        found.deleted = [prefix + path[cut:] for path in found.deleted]
        found.subfolder = found.subfolder and prefix + found.subfolder[cut:]
        found.prefix = found.prefix and prefix
    return mount_point


def in_one_spelling(paths: Iterable[str], like: Iterable[str] = ()) -> list[str]:
    """A loose folder overrides whatever its case, but an archive must have one spelling of each."""
    spellings: dict[str, str] = {}

    def spelled(path: str) -> str:
        folder, _, name = path.rpartition("/")
        if folder and fold(folder) not in spellings:
            spellings[fold(folder)] = spelled(folder)
        return join(folder and spellings[fold(folder)], name)

    for path in like:
        spelled(path)
    return list(map(spelled, paths))


def _place(request: Request, found: Input) -> tuple[str, int]:
    """Return the mount point, and how many characters to cut from each path."""
    given = None if request.mount_point is None else with_slash(request.mount_point)
    if found.origin is None or (found.subfolder and given is not None):
        return DEFAULT_MOUNT_POINT if given is None else given, len(found.subfolder)
    own = found.origin.mount_point
    paths = [*found.files, *found.deleted]
    if own is None:
        if given is not None:
            raise UsageError(
                f"{request.input}: its files come from several archives, so there is no one mount point"
                " to replace; drop --mount-point, or start from just one archive"
            )
        if found.overlay:
            _refuse_moved_archives(found, paths)
        return DEFAULT_MOUNT_POINT, 0
    if found.overlay and given is None and is_machine_path(own):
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


def _refuse_moved_archives(found: Input, paths: list[str]) -> None:
    for layer in found.game.layers if found.game else ():
        own = layer.archive.mount_point
        prefix = fold(prefix_of(own))
        if prefix and is_machine_path(own) and any(fold(path).startswith(prefix) for path in paths):
            raise UsageError(
                f"{layer.path}: its mount point {own} is a build machine's path, {_MOVED};"
                f" mount that archive alone, and pass {_REAL_PLACE}"
            )

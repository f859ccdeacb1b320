"""Open loose cooked files as a source: a folder that holds no archive, or one asset."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from pakfs.assets.views.kinds import kind_of_view
from pakfs.formats.loose import LooseArchive, LooseFile
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.sources.discovery import is_loose_asset
from pakfs.sources.exclude import Excluder
from pakfs.sources.sidecar import read_sidecar
from pakfs.sources.walk import walk
from pakfs.support.errors import UsageError, describe, log
from pakfs.support.long_paths import reachable
from pakfs.tree.asset_files import asset_key
from pakfs.tree.merged.layers import Layer, LoadOrder, listed_folders


def open_loose(source: str, relative: bool, overlay: str | None) -> Layer | None:
    """Return the files as one layer, or None if there is no asset among them. A folder is the game's root."""
    mount_point = DEFAULT_MOUNT_POINT
    if os.path.isdir(source):
        paths = dict(_under(source, overlay))
        if (sidecar := read_sidecar(source)) and sidecar.origin.relative:
            mount_point = sidecar.origin.mount_point or ""
    else:
        folder, name = os.path.split(os.path.abspath(source))
        parts = (part for part in os.listdir(folder) if asset_key(part) == asset_key(name))
        paths = {
            part: os.path.join(folder, part) for part in parts if part == name or not is_loose_asset(part)
        }
    # pakfs makes the views itself. One that was extracted is not the game's, and may have been edited.
    paths = {path: file for path, file in paths.items() if not kind_of_view(path)}
    files = list(_with_sizes(paths)) if any(map(is_loose_asset, paths)) else []
    if not files:
        return None
    if overlay and os.path.realpath(overlay) == os.path.realpath(source):
        cause = "it is both the game and the folder of edits, so no edit can be told from the game"
        raise UsageError(f"{source}: {cause}; keep the edits in a folder of their own")
    archive = LooseArchive(source, files, mount_point)
    rank = LoadOrder([source]).rank(source)
    return Layer(archive, rank, listed_folders(archive, "" if relative else mount_point))


def _under(top: str, overlay: str | None) -> Iterator[tuple[str, str]]:
    excluder, avoided = Excluder(), overlay and os.path.realpath(overlay)

    def skip(path: str, entry: os.DirEntry[str]) -> bool:
        is_overlay = bool(avoided) and entry.is_dir() and os.path.realpath(entry) == avoided
        if is_overlay or entry.name in ("global.utoc", "global.ucas"):
            return True
        return excluder.is_tool_file(path, entry.name, entry.is_dir(follow_symlinks=False))

    def report(error: OSError) -> None:
        log.info("%s", describe(error))  # the search for archives has warned of it

    return ((path, entry.path) for path, entry in walk(os.path.abspath(top), "", skip, report, once=True))


def _with_sizes(paths: dict[str, str]) -> Iterator[LooseFile]:
    for path, file in paths.items():
        with suppress(OSError):  # a link that leads nowhere
            if stat.S_ISREG((status := os.stat(reachable(file))).st_mode):
                yield LooseFile(path, reachable(file), status.st_size, status.st_mtime_ns)

"""A live mount as input. It says which files there are; the archives, where they can, give the bytes."""

import os

from pakfs.formats.content import Content, FileContent
from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import NamedFolder
from pakfs.support.errors import log
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.scan import scan
from pakfs.unreal.paths import fold


def list_mount(mount: NamedFolder, source: KnownGame, excluder: Excluder) -> dict[str, Content]:
    overlay, root, subfolder = mount.overlay, mount.mount_root, mount.subfolder
    merged = source.installed
    loose = {fold(path): file for path, file in scan(overlay).files.items()} if overlay else {}
    excluder.game_has = lambda path: (
        not (overlay and os.path.lexists(f"{overlay}/{path}")) or merged.get(path) is not None
    )
    files: dict[str, Content] = {}
    unchecked = 0
    for path, mounted, status in excluder.list_folder(os.path.join(root, subfolder), subfolder):
        if file := loose.get(fold(path)):
            if not excluder.is_output(path, file, os.stat(file)):
                files[path] = FileContent(mounted, status.st_size)
        elif entry := _entry_behind(merged, path, status):
            files[path] = EntryContent(entry, mounted)
        else:
            files[path] = FileContent(mounted, status.st_size)
            unchecked += 1
    if unchecked:
        cause = "an archive needs a key, or has changed since it was mounted"
        way_out = "to check them, pass the key or mount with --verify"
        log.warning(
            "%s: %d of the files are read with no hash check, as %s; %s", root, unchecked, cause, way_out
        )
    return files


def _entry_behind(merged: MergedTree, path: str, status: os.stat_result) -> Entry | None:
    """Return the entry that the mount shows at a path, unless there is reason to doubt it."""
    entry, failures = merged.winner(path), merged.failures
    if entry is None or (failures and failures[-1].rank > entry.layer.rank):
        return None
    return entry if (entry.size, entry.mtime_ns) == (status.st_size, status.st_mtime_ns) else None


def list_archives(source: KnownGame, excluder: Excluder, subfolder: str = "") -> dict[str, Content]:
    """List the archives themselves: an input that is one, or those behind a mount that shows views."""
    return {
        path: EntryContent(node)
        for path, node in source.all_files(subfolder)
        if isinstance(node, Entry) and not excluder.by_user(path)
    }

"""A live mount as input. It says which files there are; the archives, where they can, give the bytes."""

import logging
import os

from pakfs.formats.content import Content, FileContent
from pakfs.sources.live_mount import LiveMount
from pakfs.tools.check.compatibility import PACKAGES, zen_problem
from pakfs.tools.packing.entries import EntryContent
from pakfs.tools.packing.exclude import Excluder
from pakfs.tools.packing.folder import list_folder
from pakfs.tools.packing.game import KnownGame
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.scan import scan
from pakfs.unreal.paths import fold

_log = logging.getLogger("pakfs")


def list_mount(
    live: LiveMount, root: str, subfolder: str, game: KnownGame, excluder: Excluder, copied_method: str | None
) -> dict[str, Content]:
    loose = {fold(path): file for path, file in scan(live.overlay).files.items()} if live.overlay else {}
    overlay = live.overlay
    excluder.is_games = lambda path: not (overlay and os.path.lexists(f"{overlay}/{path}")) or game.has(path)
    files: dict[str, Content] = {}
    zen = []
    unchecked = 0
    for path, mounted, status in list_folder(os.path.join(root, subfolder), excluder, subfolder):
        if file := loose.get(fold(path)):
            if not excluder.is_output(path, os.stat(file)):
                files[path] = FileContent(mounted, status.st_size)
        elif entry := _entry_behind(game, path, status):
            files[path] = EntryContent(entry, mounted, copied_method)
            if entry.layer.archive.facts.format != "pak" and fold(path).endswith(PACKAGES):
                zen.append(path)
        else:
            files[path] = FileContent(mounted, status.st_size)
            unchecked += 1
    if unchecked:
        cause = "an archive needs a key, or has changed since it was mounted"
        way_out = "to check them, pass the key or mount with --verify"
        _log.warning(
            "%s: %d of the files are read with no hash check, as %s; %s", root, unchecked, cause, way_out
        )
    if zen:
        _log.warning("%s", zen_problem(sorted(zen)).message)
    return files


def _entry_behind(game: KnownGame, path: str, status: os.stat_result) -> Entry | None:
    """Return the entry that the mount shows at a path, unless there is reason to doubt it."""
    try:
        entry = game.merged.lookup(path)
    except FileNotFoundError:
        return None
    if not isinstance(entry, Entry) or (
        game.merged.failures and game.merged.failures[-1].rank > entry.layer.rank
    ):
        return None
    return entry if (entry.size, entry.mtime_ns) == (status.st_size, status.st_mtime_ns) else None

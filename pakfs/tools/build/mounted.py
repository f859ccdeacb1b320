"""A live mount as input. It says which files there are; the archives, where they can, give the bytes."""

import logging
import os

from pakfs.library.live import LiveMount
from pakfs.overlay.scan import scan
from pakfs.pak.writing.content import Content, FileContent
from pakfs.paths import fold
from pakfs.tools.build.entries import EntryContent
from pakfs.tools.build.exclude import Excluder
from pakfs.tools.build.folder import list_folder
from pakfs.tools.build.game import KnownGame
from pakfs.tools.check.form import PACKAGES, zen_problem
from pakfs.view.nodes import Entry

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
        entry = game.view.lookup(path)
    except FileNotFoundError:
        return None
    if not isinstance(entry, Entry) or (
        game.view.failures and game.view.failures[-1].rank > entry.layer.rank
    ):
        return None
    return entry if (entry.size, entry.mtime_ns) == (status.st_size, status.st_mtime_ns) else None

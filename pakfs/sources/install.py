"""Open the archives of a game or of a mod, as far as the keys at hand allow, and give each its role."""

import os
from collections.abc import Collection, Iterable, Sequence

from pakfs.formats.archive import Archive
from pakfs.keys import KeyRing
from pakfs.sources.discovery import file_on_disk
from pakfs.sources.opening import open_layers
from pakfs.support import tuning
from pakfs.support.errors import PakError, UsageError, describe, log
from pakfs.tree.base import FileAtPath
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Metadata, read_builds

NO_GAME = GameInstall(MergedTree([]))


def open_install(
    sources: Sequence[str],
    keys: KeyRing,
    *,
    replaced: Iterable[str] = (),
    overlay: str | None = None,
    relative: bool = False,
    named: bool = False,
    loose: bool = False,
) -> GameInstall:
    """Open a game. `overlay` is the folder whose recorded builds are no part of it.

    `named` says that the user has just typed the sources, so that a fault in them is reported. Sources that
    a folder remembers may be gone, and the game then has no archives. `loose` lets loose files be a source.
    """
    if not sources:
        return NO_GAME
    present = [source for source in sources if named or os.path.exists(file_on_disk(source))]
    with tuning.loading_index():
        try:
            installed = MergedTree(open_layers(present, keys, relative, overlay, loose))
        except (FileNotFoundError, PakError, UsageError):  # no archive is left, or --relative finds several
            if named:
                raise
            installed = MergedTree([])
    if named and not installed.layers:
        raise installed.failures[-1].error
    for failure in installed.failures:
        if named:
            log.warning("%s", failure.warning)
        else:
            log.info("%s", describe(failure.error))
    is_build = (read_builds(overlay) if overlay else Metadata()).is_own_build
    return GameInstall(installed, is_build, replaced, lacks_sources=len(present) < len(sources))


def all_files(game: GameInstall, folder: str = "") -> list[FileAtPath]:
    """List all that is installed, or raise, so that no file goes missing unseen."""
    merged = game.installed
    top = merged.folder(folder) if any(archive.listings for archive in merged.archives) else None
    files = list(merged.files(top.path, top)) if top else []
    if merged.errors:
        raise merged.errors[0]
    if not merged.layers or game.lacks_sources:
        raise UsageError("an archive of the mount is gone; mount the game again")
    return files


def files_on_disk(game: GameInstall, without: Collection[Archive] = ()) -> list[str]:
    """Return every file that the archives consist of."""
    archives = [archive for archive in game.installed.archives if archive not in without]
    paths = [storage.path for archive in archives for storage in archive.storages()]
    return list(map(file_on_disk, paths + [failure.path for failure in game.installed.failures]))

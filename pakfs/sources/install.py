"""Open the archives of a game or of a mod, as far as the keys at hand allow, and give each its role."""

import os
from collections.abc import Iterable, Sequence

from pakfs.keys import KeyRing
from pakfs.sources.discovery import file_on_disk
from pakfs.sources.opening import open_layers
from pakfs.support import tuning
from pakfs.support.errors import PakError, UsageError, describe, log
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Metadata, read_builds


def open_install(
    sources: Sequence[str],
    keys: KeyRing,
    *,
    replaced: Iterable[str] = (),
    overlay: str | None = None,
    relative: bool = False,
    named: bool = False,
) -> GameInstall:
    """Open a game. `overlay` is the folder whose recorded builds are no part of it.

    `named` says that the user has just typed the sources, so that a fault in them is reported. Sources that
    a folder remembers may be gone, and the game then has no archives.
    """
    present = [source for source in sources if named or os.path.exists(file_on_disk(source))]
    with tuning.loading_index():
        try:
            installed = MergedTree(open_layers(present, keys, relative, overlay))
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

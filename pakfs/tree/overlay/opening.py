"""Lay a folder over the merged archives, after checking that the two belong together."""

import errno
import os

from pakfs.support.errors import UsageError
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import Metadata, Mounted, read_metadata
from pakfs.tree.overlay.tree import Overlay


def open_overlay(
    merged: MergedTree, directory: str, mounted: Mounted, relative: bool, writable: bool
) -> Overlay:
    """Open an overlay folder. A writable one is made if it is missing, and locked."""
    real = os.path.realpath(directory)
    parent, name = os.path.split(os.path.abspath(directory))
    link = os.path.join(os.path.realpath(parent), name)
    followed = link if os.path.realpath(link) == real else real  # a link may be pointed elsewhere later
    if not directory:
        raise UsageError("the overlay's name is empty; name a folder")
    if os.path.exists(real) and not os.path.isdir(real):
        raise NotADirectoryError(errno.ENOTDIR, "an overlay is a folder, and this is not one", directory)
    if not writable:
        if not os.path.isdir(real):
            raise FileNotFoundError(errno.ENOENT, "no such overlay folder", directory)
        _pin_own_builds(merged, _metadata(directory, relative))
        return Overlay(merged, followed)

    from pakfs.tree.overlay.disk import Disk
    from pakfs.tree.overlay.writable import WritableOverlay

    for archive in (layer.path for layer in merged.layers):
        if os.path.realpath(archive).startswith(os.path.join(real, "")):
            cause = f"this archive lies in the overlay {directory}, where an edit could reach it"
            raise UsageError(f"{archive}: {cause}; choose another folder for the overlay")
    _pin_own_builds(merged, _metadata(directory, relative))  # before anything is written
    os.makedirs(real, exist_ok=True)
    disk = Disk(followed)
    try:
        return WritableOverlay(merged, disk, _metadata(directory, relative), mounted)
    except BaseException:
        disk.close()
        raise


def _pin_own_builds(merged: MergedTree, metadata: Metadata) -> None:
    """Keep the overlay's installed builds open, as the next build may replace them while in use."""
    for archive in filter(metadata.is_own_build, merged.archives):
        for storage in archive.storages():
            storage.pin()


def _metadata(directory: str, relative: bool) -> Metadata:
    metadata = read_metadata(directory) or Metadata(origin=Origin(relative=relative))
    if metadata.origin.relative != relative:
        made, cure = ("with", "pass") if metadata.origin.relative else ("without", "leave out")
        cause = f"this overlay was made {made} --relative, so its paths would not match"
        raise UsageError(f"{directory}: {cause}; {cure} --relative, or use another folder")
    return metadata

"""Read what one folder of an overlay holds. The tree and the scan both do it here, so they agree.

Several folders on disk whose names differ only in case are one folder. Links are never followed.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.support.limits import MAX_NAME_BYTES
from pakfs.tree.overlay import names
from pakfs.unreal.paths import fold, join

OPAQUE_ATTRIBUTES = ("trusted.overlay.opaque", "user.overlay.opaque", "user.fuseoverlayfs.opaque")


class Loose(NamedTuple):
    """A file or folder on disk. Its `path` starts at the overlay folder."""

    name: str
    path: str
    is_dir: bool


class Whiteout(NamedTuple):
    name: str  # of what it deletes
    path: str


@dataclass(slots=True)
class LooseListing:
    """By folded name. Of several loose spellings, the first one counts."""

    loose: dict[str, list[Loose]] = field(default_factory=dict)
    whiteouts: dict[str, list[Whiteout]] = field(default_factory=dict)
    opaque: bool = False
    respelled: bool = False
    special: list[str] = field(default_factory=list)  # links, devices, pipes and sockets

    def folders(self, key: str) -> list[str]:
        """Return the paths on disk that make up a subfolder."""
        spellings = self.loose.get(key)
        return [one.path for one in spellings if one.is_dir] if spellings and spellings[0].is_dir else []

    def ignored(self) -> Iterator[str]:
        """Yield a warning, starting with its path, of each thing on disk that does not show."""
        for path in self.special:
            yield f"{path}: ignored, as it is a link or a special file; put a copy in its place"
        for first, *others in self.loose.values():
            for other in others:
                if not (first.is_dir and other.is_dir):
                    yield f"{other.path}: ignored, as {first.path} differs only in case; remove one"


def read_listing(directory: str, folders: Sequence[str]) -> LooseListing:
    listing = LooseListing()
    for folder in folders:
        full = os.path.join(directory, folder)
        try:
            with os.scandir(full) as found:
                entries = sorted(found, key=lambda entry: entry.name)
        except (FileNotFoundError, NotADirectoryError):
            continue  # removed by hand a moment ago
        listing.opaque |= any(attribute(full, name) == b"y" for name in OPAQUE_ATTRIBUTES)
        for entry in entries:
            try:
                _add(listing, folder, entry)
            except FileNotFoundError:
                continue
    return listing


def attribute(path: str, name: str) -> bytes | None:
    try:
        return os.getxattr(path, name) if hasattr(os, "getxattr") else None
    except OSError:
        return None


def _add(listing: LooseListing, folder: str, entry: os.DirEntry[str]) -> None:
    name = entry.name
    path = join(folder, name)
    deleted = None
    if name in names.OPAQUE_MARKERS:
        listing.opaque = True
    elif name == names.RESPELLED:
        listing.respelled = True
    elif name.startswith(names.NAMED_INSIDE) and entry.is_file(follow_symlinks=False):
        with open(entry.path, "rb") as marker:
            deleted = os.fsdecode(marker.read(MAX_NAME_BYTES))
    elif names.is_reserved(name, at_top=not folder):
        if name.startswith(names.WHITEOUT) and not name.startswith(names.WHITEOUT * 2):
            deleted = name.removeprefix(names.WHITEOUT)
    elif (is_dir := entry.is_dir(follow_symlinks=False)) or entry.is_file(follow_symlinks=False):
        listing.loose.setdefault(fold(name), []).append(Loose(name, path, is_dir))
    elif is_device_whiteout(entry.stat(follow_symlinks=False)):
        deleted = name
    else:
        listing.special.append(path)
    if deleted and deleted not in (".", "..") and "/" not in deleted:
        listing.whiteouts.setdefault(fold(deleted), []).append(Whiteout(deleted, path))


def is_device_whiteout(status: os.stat_result) -> bool:
    """Tell whether this is how overlayfs marks a deletion."""
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0

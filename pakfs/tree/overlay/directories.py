"""Where each name of the merged tree leads: to a loose file, a packed one, or nothing.

What is on disk is remembered for a quarter of a second. The caller holds the overlay's lock.
"""

import errno
import logging
import os
import time
from typing import NamedTuple

from pakfs.tree.base import Node, os_error
from pakfs.tree.merged.nodes import Folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.listing import Loose, LooseListing, read_listing
from pakfs.unreal.paths import fold, join

_log = logging.getLogger("pakfs")
_REMEMBERED_SECONDS = 0.25
_COARSEST_CLOCK_NS = 2_100_000_000  # FAT's
NOTHING = LooseListing()  # shared by all folders that are only packed, and never changed

Stamp = tuple[int, int, int, int]


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def is_settled(of: Stamp) -> bool:
    """Tell whether a stamp is so old that any further change must alter it."""
    return time.time_ns() - of[-1] > _COARSEST_CLOCK_NS


class MergedDir:
    """One folder of the merged tree. It lasts for the mount, and moves with a rename."""

    def __init__(self) -> None:
        self.parent: MergedDir | None = None
        self.name = ""
        self.lower: Folder | None = None  # the packed folder that shows through
        self.covered = False  # it, or a folder above, is opaque
        self.on_disk: list[str] = []
        self.listing = NOTHING
        self.stamps: list[Stamp] = []
        self.settled = False
        self.listed_until = 0.0
        self.expires = 0.0  # the earliest `listed_until` of it and the folders above
        # By folded name:
        self.places: dict[str, MergedDir] = {}
        self.inodes: dict[str, int] = {}
        self.cached: dict[str, Stamp | None] = {}  # the loose file that the kernel may have pages of

    @property
    def path(self) -> str:
        names, place = [], self
        while place.parent:
            names.append(place.name)
            place = place.parent
        return "/".join(reversed(names))


class DirEntry(NamedTuple):
    """One name in a folder."""

    place: MergedDir
    key: str
    name: str  # as it shows; as it was asked for if nothing is there
    loose: Loose | None
    packed: Node | None  # unless it is deleted; a loose one may lie over it

    @property
    def exists(self) -> bool:
        return bool(self.loose or self.packed)

    @property
    def is_dir(self) -> bool:
        shown = self.loose or self.packed
        return bool(shown and shown.is_dir)

    @property
    def path(self) -> str:
        return join(self.place.path, self.name)


class MergedDirs:
    def __init__(self, merged: MergedTree, directory: str) -> None:
        self._merged = merged
        self._directory = directory
        self._root = MergedDir()
        self._warned: set[str] = set()
        self.recent: dict[
            str, MergedDir
        ] = {}  # by exact path; good until it expires, and read without the lock

    def folder(self, path: str, to_write: bool = False, any_case: bool = False) -> MergedDir:
        """Return the folder at a path. Before a write, the disk is asked whether it has changed."""
        place = self.recent.get(path)
        if place and not to_write and time.monotonic() < place.expires:
            return place
        place = self._root
        self._refresh(place, [""], self._merged.root, False, to_write)
        exact = True
        for name in path.split("/") if path else ():
            spot = self.spot(place, name)
            exact &= spot.name == name
            if not spot.exists or not (exact or any_case):
                raise os_error(errno.ENOENT, path)
            if not spot.is_dir:
                raise os_error(errno.ENOTDIR, path)
            place = self.enter(spot, to_write)
        if exact:
            self.recent[path] = place
        return place

    def spot(self, place: MergedDir, name: str) -> DirEntry:
        key = fold(name)
        lower = None if key in place.listing.whiteouts else place.lower
        packed = self._merged.child(lower, key) if lower else None
        spellings = place.listing.loose.get(key)
        if not spellings:
            return DirEntry(place, key, packed.name if packed else name, None, packed)
        loose = spellings[0]
        spot = DirEntry(place, key, loose.name, loose, packed)
        if packed is None or packed.name == loose.name or packed.is_dir != loose.is_dir:
            return spot
        if loose.is_dir:
            inner = self.enter(spot)
            if inner.covered or inner.listing.respelled:
                return spot
            inner.name = packed.name
        return spot._replace(name=packed.name)

    def enter(self, spot: DirEntry, to_write: bool = False) -> MergedDir:
        """Return the folder that a spot leads to."""
        parent, key = spot.place, spot.key
        place = parent.places.get(key) or parent.places.setdefault(key, MergedDir())
        place.parent, place.name = parent, spot.name
        covered = parent.covered or key in parent.listing.whiteouts
        lower = parent.lower.folders.get(key) if parent.lower else None
        self._refresh(place, parent.listing.folders(key), lower, covered, to_write)
        return place

    def _refresh(
        self, place: MergedDir, on_disk: list[str], lower: Folder | None, covered: bool, to_write: bool
    ) -> None:
        expired = time.monotonic() >= place.listed_until
        if on_disk != place.on_disk or (on_disk and (expired or to_write)):
            stamps = self._stamps(on_disk)
            if on_disk != place.on_disk or stamps != place.stamps or (expired and not place.settled):
                place.settled = all(map(is_settled, stamps))
                place.listing = self._read(on_disk)
                place.on_disk, place.stamps = on_disk, stamps
                expired = True
            if expired:
                place.listed_until = time.monotonic() + _REMEMBERED_SECONDS
        place.covered = covered or place.listing.opaque
        place.lower = None if place.covered else lower
        inherited = place.parent.expires if place.parent else place.listed_until
        place.expires = min(inherited, place.listed_until) if on_disk else inherited

    def _stamps(self, on_disk: list[str]) -> list[Stamp]:
        try:
            return [stamp(os.lstat(f"{self._directory}/{path}")) for path in on_disk]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _read(self, on_disk: list[str]) -> LooseListing:
        if not on_disk:
            return NOTHING
        listing = read_listing(self._directory, on_disk)
        for line in listing.ignored():
            if line not in self._warned:
                self._warned.add(line)
                _log.warning("%s/%s", self._directory, line)
        return listing

    def changed(self, place: MergedDir) -> None:
        """Note a change that was made both on disk and in the listing, so that it costs no new listing."""
        place.stamps, place.settled = self._stamps(place.on_disk), False

    def invalidate(self, place: MergedDir, and_below: str | None = None) -> None:
        """Note a change that was made on disk alone: in a folder, and perhaps throughout one subfolder."""
        places = [place.places[and_below]] if and_below in place.places else []
        for one in places:
            places += one.places.values()
        for one in (place, *places):
            one.stamps, one.settled, one.listed_until = [], False, 0.0
        self.recent.clear()

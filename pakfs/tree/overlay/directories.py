"""Where each name of the overlay tree leads (a loose file, a packed one, or nothing), and its inode number.

What is on disk is remembered for a quarter of a second. The caller holds the overlay's lock.
"""

import errno
import itertools
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from pakfs.support.errors import log
from pakfs.support.long_paths import reachable
from pakfs.tree.base import Node, os_error
from pakfs.tree.merged.nodes import Folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.files import LooseFile, LooseNode
from pakfs.tree.overlay.listing import Loose, LooseListing, read_listing, update_listing
from pakfs.tree.overlay.watcher import Watcher
from pakfs.unreal.paths import fold, join

_REMEMBERED_SECONDS = 0.25
_LARGE_NAMES, _LARGE_BYTES = 256, 8192  # of a folder that is worth a watch
_COARSEST_CLOCK_NS = 2_100_000_000  # FAT's
NOTHING = LooseListing()  # shared by all folders that are only packed, and never changed

_FIRST_LOOSE = 1 << 31  # above any packed file's, and within what a 32-bit program takes


class Stamp(NamedTuple):
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


def stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def is_settled(of: Stamp) -> bool:
    """Tell whether a stamp is so old that any further change must alter it."""
    return time.time_ns() - of.ctime_ns > _COARSEST_CLOCK_NS


class MergedDir:
    """One folder of the overlay tree. It lasts for the mount, and moves with a rename."""

    def __init__(self) -> None:
        self.parent: MergedDir | None = None
        self.name = ""
        self.lower: Folder | None = None  # the packed folder that shows through
        self.opaque = False  # it, or a folder above, is opaque
        self.on_disk: list[str] = []
        self.listing = NOTHING
        self.stamps: list[Stamp] = []
        self.settled = False
        self.watch: int | None = None
        self.watched: tuple[list[str], list[int]] = [], []  # the paths and inodes on disk that it is for
        self.listed_until = 0.0
        self.expires = 0.0  # the earliest `listed_until` of it and the folders above
        # By folded name:
        self.subdirs: dict[str, MergedDir] = {}
        self.inodes: dict[str, int] = {}
        self.cached: dict[str, Stamp | None] = {}  # the loose file that the kernel may have pages of
        self.sizes: dict[str, int | None] = {}  # of loose files, as last looked up; None after a write
        self.opened: dict[str, OpenName] = {}

    @property
    def path(self) -> str:
        names, directory = [], self
        while directory.parent:
            names.append(directory.name)
            directory = directory.parent
        return "/".join(reversed(names))


class DirEntry(NamedTuple):
    """One name in a folder."""

    directory: MergedDir
    key: str
    name: str  # as it shows; as it was asked for if nothing is there
    loose: Loose | None
    packed: Node | None  # unless it is deleted; a loose one may lie over it

    @property
    def packed_file(self) -> Node | None:
        return self.packed if self.packed and not self.packed.is_dir else None

    @property
    def exists(self) -> bool:
        return bool(self.loose or self.packed)

    @property
    def is_dir(self) -> bool:
        shown = self.loose or self.packed
        return bool(shown and shown.is_dir)

    @property
    def path(self) -> str:
        return join(self.directory.path, self.name)


class OpenName:
    """What the handles of one name share. It moves with a rename, and outlives a removal.

    libfuse gives the kernel one inode, and so one page cache, for each name. All who have a name open must
    therefore read the same file: the one that shows there now, even if it was put there by hand.
    """

    __slots__ = ("backing_file", "checked_until", "directory", "key", "node", "stand_in", "users")

    def __init__(self, directory: MergedDir, key: str, node: Node) -> None:
        self.directory: MergedDir | None = directory  # None once it is removed through the tree
        self.key = key
        self.node = node
        self.backing_file: Node | LooseFile | None = None  # None if it was only opened for writing
        self.stand_in: Node | None = None  # the view that shows here while no loose file does
        self.checked_until = directory.expires
        self.users = 0

    def move_to(self, entry: DirEntry) -> None:
        self.directory, self.key, self.checked_until = entry.directory, entry.key, 0.0
        self.stand_in = None
        entry.directory.opened[entry.key] = self

    def describe(self, file: Node | LooseFile | None) -> Node:
        if isinstance(file, LooseFile):
            return LooseNode(self.node.name, "", "", self.node.inode, os.fstat(file.number))
        return self.node


class MergedDirs:
    """All folders of the overlay tree, each listed again when the disk may have changed."""

    def __init__(self, merged: MergedTree, overlay: str) -> None:
        self._merged = merged
        self._overlay = overlay
        self._root = MergedDir()
        self._warned: set[str] = set()
        self.watcher: Watcher | None = None
        # By exact path; good until it expires, and read without the lock.
        self.recent: dict[str, MergedDir] = {}

    def folder(self, path: str, to_write: bool = False, any_case: bool = False) -> MergedDir:
        """Return the folder at a path. Before a write, the disk is asked whether it has changed."""
        directory = self.recent.get(path)
        if directory and not to_write and time.monotonic() < directory.expires:
            return directory
        directory = self._root
        self._refresh(directory, [""], self._merged.root, False, to_write)
        exact = True
        for name in path.split("/") if path else ():
            entry = self.entry(directory, name)
            exact &= entry.name == name
            if not entry.exists or not (exact or any_case):
                raise os_error(errno.ENOENT, path)
            if not entry.is_dir:
                raise os_error(errno.ENOTDIR, path)
            directory = self.enter(entry, to_write)
        if exact:
            self.recent[path] = directory
        return directory

    def refresh(self, path: str) -> None:
        """Ask the disk whether a folder, or one above it, has changed. If none has, that is all it costs."""
        directory = self.recent.get(path)
        while directory and (not directory.on_disk or self._stamps(directory.on_disk) == directory.stamps):
            if directory is self._root:
                return
            directory = directory.parent
        with suppress(FileNotFoundError, NotADirectoryError):
            self.folder(path, to_write=True, any_case=True)

    def entry(self, directory: MergedDir, name: str) -> DirEntry:
        key = fold(name)
        lower = None if key in directory.listing.whiteouts else directory.lower
        packed = self._merged.child(lower, key) if lower else None
        spellings = directory.listing.loose.get(key)
        if not spellings:
            return DirEntry(directory, key, packed.name if packed else name, None, packed)
        loose = spellings[0]
        entry = DirEntry(directory, key, loose.name, loose, packed)
        if packed is None or packed.name == loose.name or packed.is_dir != loose.is_dir:
            return entry
        if loose.is_dir:
            inner = self.enter(entry)
            if inner.opaque or inner.listing.respelled:
                return entry
            inner.name = packed.name
        return entry._replace(name=packed.name)

    def enter(self, entry: DirEntry, to_write: bool = False) -> MergedDir:
        """Return the folder that an entry leads to."""
        parent, key = entry.directory, entry.key
        directory = parent.subdirs.get(key) or parent.subdirs.setdefault(key, MergedDir())
        directory.parent, directory.name = parent, entry.name
        opaque = parent.opaque or key in parent.listing.whiteouts
        lower = parent.lower.folders.get(key) if parent.lower else None
        self._refresh(directory, parent.listing.folders(key), lower, opaque, to_write)
        return directory

    def _refresh(
        self, directory: MergedDir, on_disk: list[str], lower: Folder | None, opaque: bool, to_write: bool
    ) -> None:
        expired = time.monotonic() >= directory.listed_until
        if on_disk != directory.on_disk or (on_disk and (expired or to_write)):
            stamps = self._stamps(on_disk)
            if directory.listed_until and stamps != directory.stamps:
                self.recent.clear()  # those below may have come, gone or been hidden
            if (
                on_disk != directory.on_disk
                or stamps != directory.stamps
                or (expired and not directory.settled)
            ):
                if not self._update(directory, on_disk, stamps):
                    self._list(directory, on_disk, stamps)
                expired = True
            if expired:
                directory.listed_until = time.monotonic() + _REMEMBERED_SECONDS
        directory.opaque = opaque or directory.listing.opaque
        directory.lower = None if directory.opaque else lower
        inherited = directory.parent.expires if directory.parent else directory.listed_until
        directory.expires = min(inherited, directory.listed_until) if on_disk else inherited

    def _stamps(self, on_disk: list[str]) -> list[Stamp]:
        try:
            return [stamp(os.lstat(reachable(f"{self._overlay}/{path}"))) for path in on_disk]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def _list(self, directory: MergedDir, on_disk: list[str], stamps: list[Stamp]) -> None:
        directory.watch, watch = None, None
        names = len(directory.listing.loose) + len(directory.listing.whiteouts)
        if self.watcher and len(stamps) == 1 and (names > _LARGE_NAMES or stamps[0].size > _LARGE_BYTES):
            watch = self.watcher.watch(f"{self._overlay}/{on_disk[0]}")
        settled = all(map(is_settled, stamps))
        directory.listing = read_listing(self._overlay, on_disk) if on_disk else NOTHING
        directory.on_disk, directory.stamps, directory.settled = on_disk, stamps, settled
        directory.watch, directory.watched = watch, (on_disk, [folder.inode for folder in stamps])
        self._warn(directory.listing.warnings())

    def _update(self, directory: MergedDir, on_disk: list[str], stamps: list[Stamp]) -> bool:
        """Bring the listing of a watched folder up to date, name by name. Tell whether that could be done."""
        watch, directory.watch = directory.watch, None
        if not (
            self.watcher and watch and directory.watched == (on_disk, [folder.inode for folder in stamps])
        ):
            return False
        changed = self.watcher.take(watch)
        if changed is None or (not changed and stamps != directory.stamps):  # as from another machine
            return False
        if not update_listing(directory.listing, self._overlay, on_disk[0], changed):
            return False
        directory.watch = watch
        self.changed(directory)
        self._warn(directory.listing.warnings(map(fold, changed)))
        return True

    def _warn(self, lines: Iterable[str]) -> None:
        for line in lines:
            if line not in self._warned:
                self._warned.add(line)
                log.warning("%s/%s", self._overlay, line)

    def changed(self, directory: MergedDir) -> None:
        """Note a change that was made both on disk and in the listing, so that it costs no new listing."""
        directory.stamps, directory.settled = self._stamps(directory.on_disk), False

    def invalidate(self, directory: MergedDir, and_below: str | None = None) -> None:
        """Note a change that was made on disk alone: in a folder, and perhaps throughout one subfolder."""
        dirs = [directory.subdirs[and_below]] if and_below in directory.subdirs else []
        for inner in dirs:
            dirs += inner.subdirs.values()
        for stale in (directory, *dirs):
            stale.stamps, stale.settled, stale.listed_until = [], False, 0.0
        self.recent.clear()


class Inodes:
    """Gives out inode numbers. One stays with its file through copy-up and rename, for the whole mount."""

    def __init__(self) -> None:
        self._unused = itertools.count(_FIRST_LOOSE)
        self.lent: dict[int, tuple[MergedDir, str]] = {}  # packed numbers, and the loose name that has each

    def of(self, entry: DirEntry) -> int:
        """Return the number of what shows at an entry."""
        packed = entry.packed
        if packed and not entry.loose:
            self.reclaim(packed.inode)
            return packed.inode
        number = entry.directory.inodes.get(entry.key)
        if number is None:
            inherits = packed and packed.is_dir == entry.is_dir and packed.inode not in self.lent
            number = self.give(entry, packed.inode if packed and inherits else None)
        return number

    def give(self, entry: DirEntry, number: int | None = None) -> int:
        """Give a loose name this number, or a new one."""
        self.take(entry)
        number = entry.directory.inodes[entry.key] = number or next(self._unused)
        if number < _FIRST_LOOSE:
            self.lent[number] = entry.directory, entry.key
        return number

    def take(self, entry: DirEntry) -> None:
        self.lent.pop(entry.directory.inodes.pop(entry.key, 0), None)

    def reclaim(self, number: int) -> None:
        """Give a packed file its number back, when it shows again as a marker or copy was removed by hand."""
        if holder := self.lent.pop(number, None):
            directory, key = holder
            del directory.inodes[key]

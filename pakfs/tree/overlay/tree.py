"""A tree with loose files over it. This part only reads, and writes nothing to the overlay folder."""

import errno
import os
import stat
import threading
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from pakfs.support.long_paths import reachable
from pakfs.tree.base import WRITING, Handle, Node, Space, Tree, os_error
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.directories import (
    NOTHING,
    DirEntry,
    Inodes,
    MergedDir,
    MergedDirs,
    OpenName,
    is_settled,
    stamp,
)
from pakfs.tree.overlay.files import LooseFile, LooseNode
from pakfs.unreal.paths import fold, join

_GONE_SECONDS = 0.25  # how soon an open name at which no file shows is looked at again
# In place of a size. Not every lookup reaches the kernel, so a change stays in doubt until an open
# has had the kernel ask again.
_IN_DOUBT, _ASKED_AGAIN = -1, -2


class Overlay(Tree):
    """Shows a folder over the archives. Where nothing lies over them, it gives their own nodes."""

    changes = True

    def __init__(self, merged: MergedTree, directory: str) -> None:
        self.merged = merged
        self.directory = directory
        self._lock = threading.RLock()  # over names; never held while a file's contents are read
        self._dirs = MergedDirs(merged, directory)
        self._inodes = Inodes()
        self._unlinked: dict[str, OpenName] = {}  # by the name that libfuse made up, which is unique

    @property
    def root(self) -> Node:
        try:
            return LooseNode("", self.directory, "", self.merged.root.inode, os.stat(self.directory))
        except FileNotFoundError:
            return self.merged.root

    def lookup(self, path: str) -> Node:
        parent, _, name = path.rpartition("/")
        if (directory := self._dirs.recent.get(parent)) and (packed := self._untouched(directory, name)):
            return packed
        if not path:
            return self.root
        if unlinked := self._unlinked.get(name):
            return unlinked.describe(unlinked.backing_file)
        with self._lock:
            return self._shown(self._existing(path))

    def _untouched(self, directory: MergedDir, name: str) -> Node | None:
        """Return a packed node that nothing lies over. That is most of a game, and needs no disk or lock."""
        if (lower := directory.lower) and monotonic() < directory.expires:
            listing = directory.listing
            if listing is NOTHING or not ((key := fold(name)) in listing.loose or key in listing.whiteouts):
                packed = (lower.children or self.merged.children(lower)).get(name)
                if packed and packed.inode not in self._inodes.lent:
                    return packed
        return None

    def is_packed(self, folder: str) -> bool:
        directory = self._dirs.recent.get(folder)
        if directory is None or directory.lower is None:
            return False
        return directory.listing is NOTHING and monotonic() < directory.expires

    def child(self, folder: Node, name: str) -> Node | None:
        with self._lock:
            directory = self._dirs.folder(folder.path, any_case=True)
            return self._node(self._dirs.entry(directory, name))

    def children(self, folder: Node) -> Mapping[str, Node]:
        with self._lock:
            directory = self._dirs.folder(folder.path, any_case=True)
            nodes = self.merged.children(directory.lower) if directory.lower else {}
            loose, whiteouts = directory.listing.loose, directory.listing.whiteouts
            if loose or whiteouts:
                hidden = loose.keys() | whiteouts.keys()
                nodes = {name: node for name, node in nodes.items() if fold(name) not in hidden}
            if self._inodes.lent:
                for node in nodes.values():
                    self._inodes.reclaim(node.inode)
            if not loose:
                return nodes
            shown = (self._node(self._dirs.entry(directory, key)) for key in list(loose))
            nodes = {**nodes, **{node.name: node for node in shown if node}}
        return {name: nodes[name] for name in sorted(nodes)}

    def _existing(self, path: str, to_write: bool = False) -> DirEntry:
        parent, _, name = path.rpartition("/")
        entry = self._dirs.entry(self._dirs.folder(parent, to_write), name)
        if not entry.exists or entry.name != name:
            raise os_error(errno.ENOENT, path)
        return entry

    def _shown(self, entry: DirEntry) -> Node:
        node = self._node(entry)
        if node is None:
            raise os_error(errno.ENOENT, entry.path)
        return node

    def _node(self, entry: DirEntry) -> Node | None:
        backing_file = self._followed_file(entry)
        if loose := self._loose_node(entry):
            if isinstance(backing_file, LooseFile) and not loose.is_dir:
                loose = LooseNode(
                    loose.name, self.directory, loose.path, loose.inode, os.fstat(backing_file.number)
                )
            is_news = self._known_size(entry) not in (None, _ASKED_AGAIN, loose.size)
            entry.directory.sizes[entry.key] = _IN_DOUBT if is_news else loose.size
            return loose
        if entry.packed:
            self._inodes.reclaim(entry.packed.inode)
        return entry.packed

    def _followed_file(self, entry: DirEntry) -> Node | LooseFile | None:
        """Bring a name's handles up to date: the kernel ends their reads at the size it was last told."""
        if (opened := entry.directory.opened.get(entry.key)) and opened.backing_file:
            with suppress(PermissionError):
                return opened.backing_file if self.follow(opened) else None
        return None

    def _loose_node(self, entry: DirEntry) -> LooseNode | None:
        if entry.loose:
            with suppress(FileNotFoundError, NotADirectoryError):
                status = os.lstat(reachable(f"{self.directory}/{entry.loose.path}"))
                if (stat.S_ISDIR if entry.loose.is_dir else stat.S_ISREG)(status.st_mode):
                    return LooseNode(
                        entry.name, self.directory, entry.loose.path, self._inodes.of(entry), status
                    )
            self._dirs.invalidate(entry.directory)  # removed by hand a moment ago
        return None

    def refresh(self, path: str) -> None:
        with self._lock:
            self._dirs.refresh(path.rpartition("/")[0])

    def stand_in(self, path: str, node: Node) -> None:
        parent, _, name = path.rpartition("/")
        with self._lock:
            entry = self._dirs.entry(self._dirs.folder(parent), name)
            if not entry.loose and (opened := entry.directory.opened.get(entry.key)):
                opened.node = opened.backing_file = opened.stand_in = node

    def open(self, path: str, flags: int) -> Handle:
        if flags & WRITING:
            self._refuse(path)
        parent, _, name = path.rpartition("/")
        key = fold(name)
        with self._lock:
            self._dirs.refresh(parent)  # or a program that saves what it read would undo a change by hand
            directory = self._dirs.recent.get(parent)
            node = directory and self._untouched(directory, name)
            if directory and node and not (node.is_dir or key in directory.cached or key in directory.sizes):
                opened = directory.opened.get(key) or directory.opened.setdefault(
                    key, OpenName(directory, key, node)
                )
                opened.backing_file = node
                file = ReadHandle(self, opened)
            else:
                file, node = self._open_to_read(self._existing(path))
        if not isinstance(node, LooseNode):
            try:
                node.open()  # which may check its hash
            except BaseException:
                file.close()
                raise
        return file

    def _open_to_read(self, entry: DirEntry) -> tuple["ReadHandle", Node]:
        loose = self._loose_node(entry)
        node = loose or self._shown(entry._replace(loose=None))
        if node.is_dir:
            raise os_error(errno.EISDIR, entry.path)
        backing_file = LooseFile(loose.descriptor()) if loose else node
        opened = self._open_name(entry, node)
        opened.backing_file, file = backing_file, ReadHandle(self, opened)
        now = stamp(backing_file.status) if isinstance(backing_file, LooseFile) else None
        cached = entry.directory.cached
        file.keeps_cache = cached.get(entry.key) == now if now else entry.key not in cached
        file.was_resized = self._was_resized(entry, now.size if now else node.size)
        if now or file.was_resized:  # the mount may then refuse the open, and the kernel keeps its pages
            cached[entry.key] = now if now and is_settled(now) and not file.was_resized else None
        else:
            cached.pop(entry.key, None)
        if not loose:
            entry.directory.sizes.pop(entry.key, None)
        return file, node

    def _open_name(self, entry: DirEntry, node: Node) -> OpenName:
        opened = entry.directory.opened.setdefault(entry.key, OpenName(entry.directory, entry.key, node))
        opened.node = node
        return opened

    def _known_size(self, entry: DirEntry) -> int | None:
        packed = entry.packed_file
        return entry.directory.sizes.get(entry.key, packed.size if packed else None)

    def _was_resized(self, entry: DirEntry, size: int) -> bool:
        if was_resized := self._known_size(entry) not in (None, size):
            entry.directory.sizes[entry.key] = _ASKED_AGAIN
        return was_resized

    def follow(self, opened: OpenName, to_write: bool = False) -> DirEntry | None:
        """Have an open name read the file that shows there, if there is one, and return its entry."""
        with self._lock, suppress(FileNotFoundError, NotADirectoryError):
            opened.checked_until = monotonic() + _GONE_SECONDS
            if (directory := opened.directory) is None:
                return None
            entry = self._dirs.entry(self._dirs.folder(directory.path, to_write, any_case=True), opened.key)
            loose, backing_file = self._loose_node(entry), opened.backing_file
            if (node := loose or entry.packed) is None or node.is_dir:
                return None
            shown: Node | LooseFile | None
            if not loose:
                shown = node = opened.stand_in or node
            elif backing_file is None or (
                isinstance(backing_file, LooseFile) and backing_file.is_at(join(self.directory, loose.path))
            ):
                shown = backing_file
            else:
                shown = LooseFile(loose.descriptor())
            if shown is not backing_file:
                directory.cached[entry.key] = None
            opened.node, opened.backing_file, opened.checked_until = node, shown, directory.expires
            return entry
        return None

    def release(self, opened: OpenName) -> None:
        with self._lock:
            opened.users -= 1
            if opened.users:
                return
            opened.backing_file = None
            if opened.directory:
                del opened.directory.opened[opened.key]
            else:  # libfuse never removes the made-up name if its folder went first
                self._unlinked = {name: kept for name, kept in self._unlinked.items() if kept is not opened}

    def space(self) -> Space:
        disk = os.statvfs(self.directory)
        blocks = disk.f_blocks, disk.f_bfree, disk.f_bavail
        total, free, available = (count * disk.f_frsize for count in blocks)
        return Space(total, free, available, disk.f_files, disk.f_ffree)

    def close(self) -> None:
        self.merged.close()


class ReadHandle(Handle):
    """Reads the file that shows at an open name. It is made under the overlay's lock."""

    def __init__(self, tree: Overlay, name: OpenName) -> None:
        self._tree = tree
        self._name = name
        name.users += 1

    def node(self) -> Node:
        name = self._name
        if monotonic() >= name.checked_until:
            self._tree.follow(name)
        return name.describe(name.backing_file)

    def read(self, offset: int, size: int) -> bytes:
        name = self._name
        if monotonic() >= name.checked_until:
            self._tree.follow(name)
        if (backing_file := name.backing_file) is None:
            raise os_error(errno.EBADF)
        return backing_file.read(offset, size)

    def sync(self) -> None:
        if isinstance(backing_file := self._name.backing_file, LooseFile):
            os.fsync(backing_file.number)
            self._tree.sync_folder("")

    def close(self) -> None:
        self._tree.release(self._name)

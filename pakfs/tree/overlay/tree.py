"""A tree with loose files over it. This part only reads, and writes nothing to the overlay folder."""

import errno
import os
import stat
import threading
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from pakfs.tree.base import WRITING, Handle, Node, Space, Tree, os_error
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.directories import NOTHING, DirEntry, Inodes, MergedDirs, is_settled, stamp
from pakfs.tree.overlay.files import LooseNode, OpenFiles
from pakfs.unreal.paths import fold


class Overlay(Tree):
    """Packed files and folders that nothing lies over are the lower tree's own nodes."""

    changes = True

    def __init__(self, merged: MergedTree, directory: str) -> None:
        self.merged = merged
        self.directory = directory
        self._lock = threading.RLock()  # over names; never held while a file's contents are read
        self._dirs = MergedDirs(merged, directory)
        self._inodes = Inodes()
        self._open = OpenFiles(lambda: self.sync_folder(""))

    @property
    def root(self) -> Node:
        try:
            return LooseNode("", self.directory, "", self.merged.root.inode, os.stat(self.directory))
        except FileNotFoundError:
            return self.merged.root

    def lookup(self, path: str) -> Node:
        parent, _, name = path.rpartition("/")
        directory = self._dirs.recent.get(parent)
        # Most of a game is untouched, and needs neither the lock nor the disk.
        if (
            directory
            and directory.listing is NOTHING
            and (lower := directory.lower)
            and monotonic() < directory.expires
        ):
            packed = self.merged.children(lower).get(name)
            if packed and packed.inode not in self._inodes.lent:
                return packed
        if not path:
            return self.root
        if unlinked := self._open.unlinked.get(name):
            return unlinked.node()
        with self._lock:
            return self._shown(self._existing(path))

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
            found = (self._node(self._dirs.entry(directory, key)) for key in loose)
            nodes = {**nodes, **{node.name: node for node in found if node}}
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
        if loose := self._loose_node(entry):
            return loose
        if entry.packed:
            self._inodes.reclaim(entry.packed.inode)
        return entry.packed

    def _loose_node(self, entry: DirEntry) -> LooseNode | None:
        if entry.loose:
            with suppress(FileNotFoundError, NotADirectoryError):
                status = os.lstat(f"{self.directory}/{entry.loose.path}")
                if (stat.S_ISDIR if entry.loose.is_dir else stat.S_ISREG)(status.st_mode):
                    return LooseNode(
                        entry.name, self.directory, entry.loose.path, self._inodes.of(entry), status
                    )
            self._dirs.invalidate(entry.directory)  # removed by hand a moment ago
        return None

    def open(self, path: str, flags: int) -> Handle:
        if flags & WRITING:
            self._refuse(path)
        with self._lock:
            entry = self._existing(path)
            loose = self._loose_node(entry)
            node = loose or self._shown(entry._replace(loose=None))
            if node.is_dir:
                raise os_error(errno.EISDIR, path)
            cached = entry.directory.cached
            if loose:
                descriptor = loose.descriptor()
                file = self._open.add(node, descriptor)
                now = stamp(os.fstat(descriptor))
                file.keeps_cache = cached.get(entry.key) == now
                cached[entry.key] = now if is_settled(now) else None
                return file
            file = self._open.add(node)
            if entry.key in cached:
                file.keeps_cache = False
                del cached[entry.key]
        try:
            file.packed = node.open()
        except BaseException:
            file.close()
            raise
        return file

    def space(self) -> Space:
        disk = os.statvfs(self.directory)
        blocks = disk.f_blocks, disk.f_bfree, disk.f_bavail
        total, free, available = (count * disk.f_frsize for count in blocks)
        return Space(total, free, available, disk.f_files, disk.f_ffree)

    def close(self) -> None:
        self._open.close_all()
        self.merged.close()

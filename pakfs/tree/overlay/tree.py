"""A tree with loose files over it. This part only reads, and writes nothing to the overlay folder."""

import errno
import os
import stat
import threading
from collections.abc import Iterator, Mapping
from time import monotonic
from typing import cast

from pakfs.tree.base import Handle, Node, Space, Tree, os_error
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.directories import NOTHING, DirEntry, MergedDirs, is_settled, stamp
from pakfs.tree.overlay.files import LooseNode, OpenFiles
from pakfs.tree.overlay.inodes import Inodes
from pakfs.unreal.paths import fold

WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
_READING = os.O_RDONLY | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_PIECE = 1 << 20


class Overlay(Tree):
    """Packed files and folders that nothing lies over are the lower tree's own nodes."""

    changes = True

    def __init__(self, merged: MergedTree, directory: str) -> None:
        self.merged = merged
        self.directory = directory
        self._lock = threading.RLock()  # over names; never held while a file's contents are read
        self._places = MergedDirs(merged, directory)
        self._inodes = Inodes()
        self._open = OpenFiles(lambda: self.sync_folder(""))

    @property
    def root(self) -> Node:
        try:
            return LooseNode("", "", self.merged.root.inode, os.stat(self.directory))
        except FileNotFoundError:
            return self.merged.root

    def lookup(self, path: str) -> Node:
        parent, _, name = path.rpartition("/")
        place = self._places.recent.get(parent)
        # Most of a game is untouched, and needs neither the lock nor the disk.
        if place and place.listing is NOTHING and (lower := place.lower) and monotonic() < place.expires:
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
            place = self._places.folder(cast(Folder | LooseNode, folder).path, any_case=True)
            return self._node(self._places.spot(place, name))

    def children(self, folder: Node) -> Mapping[str, Node]:
        with self._lock:
            place = self._places.folder(cast(Folder | LooseNode, folder).path, any_case=True)
            nodes = self.merged.children(place.lower) if place.lower else {}
            loose, whiteouts = place.listing.loose, place.listing.whiteouts
            if loose or whiteouts:
                hidden = loose.keys() | whiteouts.keys()
                nodes = {name: node for name, node in nodes.items() if fold(name) not in hidden}
            if self._inodes.lent:
                for node in nodes.values():
                    self._inodes.reclaim(node.inode)
            if not loose:
                return nodes
            found = (self._node(self._places.spot(place, key)) for key in loose)
            nodes = {**nodes, **{node.name: node for node in found if node}}
        return {name: nodes[name] for name in sorted(nodes)}

    def _existing(self, path: str, to_write: bool = False) -> DirEntry:
        parent, _, name = path.rpartition("/")
        spot = self._places.spot(self._places.folder(parent, to_write), name)
        if not spot.exists or spot.name != name:
            raise os_error(errno.ENOENT, path)
        return spot

    def _shown(self, spot: DirEntry) -> Node:
        node = self._node(spot)
        if node is None:
            raise os_error(errno.ENOENT, spot.path)
        return node

    def _node(self, spot: DirEntry) -> Node | None:
        if spot.loose:
            try:
                status = os.lstat(f"{self.directory}/{spot.loose.path}")
                if (stat.S_ISDIR if spot.loose.is_dir else stat.S_ISREG)(status.st_mode):
                    return LooseNode(spot.name, spot.loose.path, self._inodes.of(spot), status)
            except (FileNotFoundError, NotADirectoryError):
                pass
            self._places.invalidate(spot.place)  # removed by hand a moment ago
        if spot.packed:
            self._inodes.reclaim(spot.packed.inode)
        return spot.packed

    def read(self, file: Node, offset: int, size: int) -> bytes:
        if isinstance(file, Entry):
            return self.merged.read(file, offset, size)
        with open(self._descriptor(file), "rb") as data:
            data.seek(offset)
            return data.read(min(size, max(file.size - offset, 0)))

    def stream(self, file: Node, verify: bool = True) -> Iterator[bytes | bytearray]:
        return self.merged.stream(file, verify) if isinstance(file, Entry) else self._stream_loose(file)

    def _stream_loose(self, file: Node) -> Iterator[bytes]:
        with open(self._descriptor(file), "rb", buffering=0) as data:
            while piece := data.read(_PIECE):
                yield piece

    def _descriptor(self, file: Node) -> int:
        path = f"{self.directory}/{cast(LooseNode, file).path}"
        return os.open(path, _READING | getattr(os, "O_BINARY", 0))

    def open(self, path: str, flags: int) -> Handle:
        if flags & WRITING:
            self._refuse(path)
        with self._lock:
            spot = self._existing(path)
            node = self._shown(spot)
            if node.is_dir:
                raise os_error(errno.EISDIR, path)
            cached = spot.place.cached
            if not isinstance(node, Entry):
                descriptor = self._descriptor(node)
                file = self._open.add(node, descriptor)
                now = stamp(os.fstat(descriptor))
                file.keeps_cache = cached.get(spot.key) == now
                cached[spot.key] = now if is_settled(now) else None
                return file
            file = self._open.add(node)
            if spot.key in cached:
                file.keeps_cache = False
                del cached[spot.key]
        try:
            file.packed = self.merged.open_entry(node)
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

"""Loose files as nodes, and open files, packed or loose."""

import errno
import os
import stat
import threading
from collections.abc import Callable, Iterator

from pakfs.tree.base import Handle, Node, os_error

_READING = sum(getattr(os, name, 0) for name in ("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_PIECE = 1 << 20


class LooseNode(Node):
    """A file on disk, or a folder that is at least partly so."""

    __slots__ = ("_overlay", "inode", "is_dir", "mode", "mtime_ns", "name", "path", "size")
    links = 1  # for a folder, this tells `find` that its subfolders are not counted

    def __init__(self, name: str, overlay: str, path: str, inode: int, status: os.stat_result) -> None:
        self.name = name
        self._overlay = overlay
        self.path = path  # on disk, from the overlay folder; it shows at the same path, but for case
        self.inode = inode
        self.mode = status.st_mode
        self.mtime_ns = status.st_mtime_ns
        self.is_dir = stat.S_ISDIR(status.st_mode)
        self.size = 0 if self.is_dir else status.st_size

    def descriptor(self) -> int:
        return os.open(f"{self._overlay}/{self.path}", _READING)

    def read(self, offset: int, size: int) -> bytes:
        with open(self.descriptor(), "rb") as data:
            data.seek(offset)
            return data.read(min(size, max(self.size - offset, 0)))

    def stream(self, verify: bool = True) -> Iterator[bytes]:
        with open(self.descriptor(), "rb", buffering=0) as data:
            while piece := data.read(_PIECE):
                yield piece


class OpenFile(Handle):
    """Reads the archive until it has a descriptor, which a copy-up gives to all who have the file open."""

    packed: Handle

    def __init__(self, files: "OpenFiles", opened: Node, descriptor: int | None) -> None:
        self._files = files
        self.opened = opened
        self.descriptor = descriptor

    def node(self) -> Node:
        if self.descriptor is None:
            return self.opened
        return LooseNode(self.opened.name, "", "", self.opened.inode, os.fstat(self.descriptor))

    def read(self, offset: int, size: int) -> bytes:
        if self.descriptor is None:
            return self.packed.read(offset, size)
        return os.pread(self.descriptor, size, offset)

    def write(self, offset: int, data: bytes) -> int:
        done = os.pwrite(self._loose(), data, offset)
        while done < len(data):  # a write-back of mapped pages would take a short write for a whole one
            done += os.pwrite(self._loose(), data[done:], offset + done)
        return done

    def truncate(self, size: int) -> None:
        os.ftruncate(self._loose(), size)

    def sync(self) -> None:
        if self.descriptor is not None:
            os.fsync(self.descriptor)
            self._files.sync_names()

    def close(self) -> None:
        self._files.close(self)

    def _loose(self) -> int:
        if self.descriptor is None:
            raise os_error(errno.EBADF)
        return self.descriptor


class OpenFiles:
    """All open files by inode number, and those of them that have been removed."""

    def __init__(self, sync_names: Callable[[], None]) -> None:
        self.sync_names = sync_names
        self.unlinked: dict[str, OpenFile] = {}  # by the name that libfuse made up, which is unique
        self._by_inode: dict[int, set[OpenFile]] = {}
        self._lock = threading.RLock()

    def add(self, node: Node, descriptor: int | None = None) -> OpenFile:
        file = OpenFile(self, node, descriptor)
        with self._lock:
            self._by_inode.setdefault(node.inode, set()).add(file)
        return file

    def keep_unlinked(self, name: str, node: Node, pinned: int | None) -> None:
        """Let a removed file answer to a made-up name while anyone has it open."""
        with self._lock:
            self.unlinked[name] = self.add(node, pinned)
            self._drop_if_unused(node.inode)

    def redirect(self, inode: int, descriptor: int) -> None:
        """Have everyone who reads a packed file read its copy from now on."""
        with self._lock:
            for file in self._by_inode.get(inode, ()):
                if file.descriptor is None:
                    file.descriptor = os.dup(descriptor)

    def close(self, file: OpenFile) -> None:
        with self._lock:
            self._release(file)
            if self.unlinked:
                self._drop_if_unused(file.opened.inode)

    def close_all(self) -> None:
        with self._lock:
            for file in [file for files in self._by_inode.values() for file in files]:
                self._release(file)
            self.unlinked.clear()

    def _release(self, file: OpenFile) -> None:
        others = self._by_inode.get(file.opened.inode)
        if others and file in others:
            others.remove(file)
            if not others:
                del self._by_inode[file.opened.inode]
            if file.descriptor is not None:
                os.close(file.descriptor)

    def _drop_if_unused(self, inode: int) -> None:
        # libfuse never removes the made-up name if its folder went first.
        left = self._by_inode.get(inode, ())
        if len(left) == 1:
            for name in [name for name, file in self.unlinked.items() if file in left]:
                self._release(self.unlinked.pop(name))

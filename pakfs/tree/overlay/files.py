"""Loose files as nodes, and open ones."""

import os
import stat
from collections.abc import Hashable, Iterator

from pakfs.support.long_paths import reachable
from pakfs.support.storage import Descriptor
from pakfs.tree.base import Node

_READING = sum(getattr(os, name, 0) for name in ("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_PIECE = 1 << 20


class LooseNode(Node):
    """A file on disk, or a folder that is at least partly so."""

    __slots__ = ("_ctime_ns", "_overlay", "inode", "is_dir", "mode", "mtime_ns", "name", "path", "size")
    links = 1  # for a folder, this tells `find` that its subfolders are not counted

    def __init__(self, name: str, overlay: str, path: str, inode: int, status: os.stat_result) -> None:
        self.name = name
        self._overlay = overlay
        self.path = path  # on disk, from the overlay folder; it shows at the same path, but for case
        self.inode = inode
        self.mode = status.st_mode
        self.mtime_ns = status.st_mtime_ns
        self._ctime_ns = status.st_ctime_ns
        self.is_dir = stat.S_ISDIR(status.st_mode)
        self.size = 0 if self.is_dir else status.st_size

    @property
    def version(self) -> Hashable:
        return self.inode, self.size, self.mtime_ns, self._ctime_ns  # `cp -p` keeps the first three

    def descriptor(self) -> int:
        return os.open(reachable(f"{self._overlay}/{self.path}"), _READING)

    def read(self, offset: int, size: int) -> bytes:
        with open(self.descriptor(), "rb") as data:
            data.seek(offset)
            return data.read(min(size, max(self.size - offset, 0)))

    def stream(self, verify: bool = True) -> Iterator[bytes]:
        with open(self.descriptor(), "rb", buffering=0) as data:
            while piece := data.read(_PIECE):
                yield piece


class LooseFile(Descriptor):
    """An open loose file."""

    __slots__ = ("_appends", "status")

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.status = os.fstat(number)  # when it was opened
        self._appends = False

    def set_appending(self, appends: bool) -> None:
        """Switch O_APPEND, under which Linux writes at the end whatever the offset."""
        if appends != self._appends:
            import fcntl  # which Windows lacks

            fcntl.fcntl(self.number, fcntl.F_SETFL, os.O_APPEND if appends else 0)
            self._appends = appends

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self.number, size, offset)

    def is_at(self, path: str) -> bool:
        try:
            return os.path.samestat(self.status, os.lstat(path))
        except (FileNotFoundError, NotADirectoryError):
            return False

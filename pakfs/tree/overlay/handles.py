"""Open files, packed or loose.

libfuse gives the kernel one inode, and so one page cache, for each name. All who have a name open must
therefore read the same file: the one that shows there now, even if it was put there by hand.
"""

import errno
import os
import threading
from time import monotonic
from typing import TYPE_CHECKING

from pakfs.support.storage import Descriptor
from pakfs.tree.base import Handle, Node, os_error
from pakfs.tree.overlay.directories import DirEntry, MergedDir
from pakfs.tree.overlay.files import LooseNode

if TYPE_CHECKING:
    from pakfs.tree.overlay.tree import Overlay
    from pakfs.tree.overlay.writable import WritableOverlay


class LooseFile(Descriptor):
    __slots__ = ("_appends", "status")

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.status = os.fstat(number)  # when it was opened
        self._appends = False

    def set_appending(self, appends: bool) -> None:
        """While it is on, Linux writes at the end whatever the offset."""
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


class OpenName:
    """What the handles of one name share. It moves with a rename, and outlives a removal."""

    __slots__ = ("checked_until", "directory", "key", "node", "source", "stand_in", "users")

    def __init__(self, directory: MergedDir, key: str, node: Node) -> None:
        self.directory: MergedDir | None = directory  # None once it is removed through the tree
        self.key = key
        self.node = node
        self.source: Node | LooseFile | None = None  # what is read; None if it was only opened for writing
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


class ReadHandle(Handle):
    def __init__(self, tree: "Overlay", name: OpenName) -> None:
        """The caller holds the overlay's lock."""
        self._tree = tree
        self._name = name
        name.users += 1

    def node(self) -> Node:
        name = self._name
        if monotonic() >= name.checked_until:
            self._tree.follow(name)
        return name.describe(name.source)

    def read(self, offset: int, size: int) -> bytes:
        name = self._name
        if monotonic() >= name.checked_until:
            self._tree.follow(name)
        if (source := name.source) is None:
            raise os_error(errno.EBADF)
        return source.read(offset, size)

    def sync(self) -> None:
        if isinstance(source := self._name.source, LooseFile):
            os.fsync(source.number)
            self._tree.sync_folder("")

    def close(self) -> None:
        self._tree.release(self._name)


class WriteHandle(ReadHandle):
    """It writes only to the file that shows. An append follows the name; other writes would damage it."""

    keeps_cache = False
    _tree: "WritableOverlay"

    def __init__(self, tree: "WritableOverlay", name: OpenName, file: LooseFile) -> None:
        super().__init__(tree, name)
        self._file: LooseFile | None = file
        self._writing = threading.Lock()

    def node(self) -> Node:
        return super().node() if self._name.source else self._name.describe(self._file)

    def write(self, offset: int, data: bytes) -> int:
        return self._write(self._still_shown(), offset, data, appends=False)

    def append(self, offset: int, data: bytes) -> int:
        return self._write(self._still_shown(or_reopen=True), offset, data, appends=True)

    def _write(self, file: LooseFile, offset: int, data: bytes, appends: bool) -> int:
        """The kernel writes mapped pages back through any handle, and takes a short write for a whole one."""
        with self._writing:
            file.set_appending(appends)
            done = os.pwrite(file.number, data, offset)
            while done < len(data):
                done += os.pwrite(file.number, data[done:], offset + done)
        return done

    def truncate(self, size: int) -> None:
        file = self._still_shown()
        os.ftruncate(file.number, size)

    def sync(self) -> None:
        if file := self._file:
            os.fsync(file.number)
            self._tree.sync_folder("")

    def close(self) -> None:
        self._file = None
        super().close()

    def _still_shown(self, or_reopen: bool = False) -> LooseFile:
        if (file := self._file) is None:
            raise os_error(errno.EBADF)
        self._file = file = self._tree.before_write(self._name, file, or_reopen)
        return file

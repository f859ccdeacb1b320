"""A file of the overlay that is open for writing."""

import errno
import os
import threading
from collections.abc import Callable

from pakfs.tree.base import Node, os_error
from pakfs.tree.overlay.directories import OpenName
from pakfs.tree.overlay.files import LooseFile
from pakfs.tree.overlay.tree import Overlay, ReadHandle

BeforeWrite = Callable[[OpenName, LooseFile, bool], LooseFile]  # see `WritableOverlay.before_write`


class WriteHandle(ReadHandle):
    """Writes to the file that shows. If that is replaced, an append follows; other writes would damage it."""

    keeps_cache = False

    def __init__(self, tree: Overlay, name: OpenName, file: LooseFile, before_write: BeforeWrite) -> None:
        super().__init__(tree, name)
        self._file: LooseFile | None = file
        self._before_write = before_write
        self._writing = threading.Lock()

    def node(self) -> Node:
        return super().node() if self._name.backing_file else self._name.describe(self._file)

    def write(self, offset: int, data: bytes) -> int:
        return self._write(self._still_shown(), offset, data, appends=False)

    def append(self, offset: int, data: bytes) -> int:
        return self._write(self._still_shown(or_reopen=True), offset, data, appends=True)

    def _write(self, file: LooseFile, offset: int, data: bytes, appends: bool) -> int:
        """Write all of the data.

        The kernel writes mapped pages back through any handle, and takes a short write for a whole one.
        """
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
        self._file = file = self._before_write(self._name, file, or_reopen)
        return file

"""A file of the tree as a standard binary file object."""

import errno
import io
import os
from collections.abc import Callable
from typing import Any

_BUFFER = 1 << 16


class _RawFile(io.RawIOBase):
    mode = "rb"

    def __init__(self, name: str, size: int, read: Callable[[int, int], bytes]) -> None:
        self.name = name
        self._size = size
        self._read = read
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise OSError(errno.EINVAL, "can seek only from the start, the position or the end", self.name)
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "cannot seek before the start", self.name)
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def _take(self, size: int) -> bytes:
        data = self._read(self._position, size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        # Stopping at a block's edge keeps a small read from decoding the next block as well.
        size = len(target) if len(target) > _BUFFER else min(len(target), _BUFFER - self._position % _BUFFER)
        data = self._take(size)
        target[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(max(0, self._size - self._position))


def open_file(name: str, size: int, read: Callable[[int, int], bytes]) -> io.BufferedReader:
    return io.BufferedReader(_RawFile(name, size, read), _BUFFER)

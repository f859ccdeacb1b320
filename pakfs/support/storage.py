"""Byte ranges of an archive's file, from disk or from a file object, with no shared position."""

import errno
import os
import stat
import threading
import time
from abc import ABC, abstractmethod
from typing import IO
from weakref import WeakSet

from pakfs.support.errors import CorruptError, NotAnArchiveError

_EDGE = 512


class Storage(ABC):
    path: str
    size: int
    mtime_ns: int

    @abstractmethod
    def read(self, position: int, size: int) -> bytes:
        """Return exactly `size` bytes, or raise."""

    def sibling(self, suffix: str) -> "Storage":
        """Open the file whose name is this one's with `suffix` in place of the extension."""
        return FileStorage(sibling_path(self.path, suffix))

    def pin(self) -> None:  # noqa: B027
        """Hold the file open until `close`, so that it still reads after another has taken its name."""

    def close(self) -> None:  # noqa: B027
        """Let go of the file."""

    def _past_the_end(self) -> CorruptError:
        name = os.path.basename(self.path)
        return CorruptError(f"the data lies past the end of {name}, which is cut short or damaged")


def sibling_path(path: str, suffix: str) -> str:
    """Swap the extension. Games come from Windows, so the other file's may be in capitals."""
    stem = os.path.splitext(path)[0]
    if not os.path.exists(stem + suffix) and os.path.exists(stem + suffix.upper()):
        return stem + suffix.upper()
    return stem + suffix


class MemoryStorage(Storage):
    """Bytes that were already read, at their place in the file."""

    def __init__(self, data: bytes, start: int = 0, path: str = "<bytes>") -> None:
        self._data = data
        self._start = start
        self.path = path
        self.size = start + len(data)
        self.mtime_ns = 0

    def read(self, position: int, size: int) -> bytes:
        if position < self._start or position + size > self.size:
            raise self._past_the_end()
        position -= self._start
        return self._data[position : position + size]


class StreamStorage(Storage):
    """A caller's seekable binary file object, which stays the caller's to close."""

    def __init__(self, stream: IO[bytes], owned: bool = False) -> None:
        self._stream = stream
        self._owned = owned
        self._lock = threading.Lock()
        name = getattr(stream, "path", None) or getattr(stream, "name", None)
        self._named = isinstance(name, str | os.PathLike)
        self.path = os.fspath(name) if isinstance(name, str | os.PathLike) else "<file object>"
        stream.seek(0, os.SEEK_END)
        self.size = stream.tell()
        self.mtime_ns = time.time_ns()

    def read(self, position: int, size: int) -> bytes:
        if position < 0 or position + size > self.size:
            raise self._past_the_end()
        with self._lock:
            self._stream.seek(position)
            data = self._stream.read(size)
            while len(data) < size:
                more = self._stream.read(size - len(data))
                if not more:
                    raise self._past_the_end()
                data += more
        return data

    def sibling(self, suffix: str) -> Storage:
        path = os.path.splitext(self.path)[0] + suffix
        remote = getattr(self._stream, "fs", None)  # a file of fsspec knows its file system
        if remote is not None:
            return StreamStorage(remote.open(path, "rb", cache_type="none"), owned=True)
        if not self._named:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        return super().sibling(suffix)

    def close(self) -> None:
        if self._owned:
            self._stream.close()


class Descriptor:
    """A file descriptor that closes when its last user lets go, and so never under a reader."""

    __slots__ = ("number",)

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self, close: object = os.close) -> None:
        close(self.number)  # type: ignore[operator]


def _descriptor_budget() -> int:
    try:
        return max(4, min(1024, os.sysconf("SC_OPEN_MAX") // 4))
    except (AttributeError, ValueError):
        return 128


if hasattr(os, "pread"):
    _pread = os.pread
else:
    _seek_lock = threading.Lock()

    def _pread(number: int, size: int, position: int, /) -> bytes:
        with _seek_lock:
            os.lseek(number, position, os.SEEK_SET)
            return os.read(number, size)


# O_NONBLOCK keeps a FIFO that is named like an archive from hanging the open.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_holders: dict["_Slot", None] = {}
_pinned: "WeakSet[_Slot]" = WeakSet()
_holders_lock = threading.Lock()


def held_descriptors() -> list[int]:
    """Return the descriptors that a forked child must leave to this module to close."""
    return [descriptor.number for slot in [*_holders, *_pinned] if (descriptor := slot.descriptor)]


def close_descriptors() -> None:
    """Let go of every archive on disk. Each is opened again when it is next read."""
    with _holders_lock:
        for slot in [*_holders, *_pinned]:
            slot.descriptor = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_holders_lock.acquire,
        after_in_parent=_holders_lock.release,
        after_in_child=_holders_lock.release,
    )


class _Slot:
    """Where a file keeps its descriptor. The oldest slots are emptied when too many are full."""

    __slots__ = ("__weakref__", "descriptor")

    def __init__(self) -> None:
        self.descriptor: Descriptor | None = None

    def fill(self, descriptor: Descriptor) -> None:
        with _holders_lock:
            self.descriptor = descriptor
            _holders[self] = None
            while len(_holders) > _descriptor_budget():
                oldest = next(iter(_holders))
                del _holders[oldest]
                oldest.descriptor = None

    def pin(self, descriptor: Descriptor) -> None:
        with _holders_lock:
            self.descriptor = descriptor
            _holders.pop(self, None)
            _pinned.add(self)


class FileStorage(Storage):
    """A file on disk. A read gives the bytes that it had when first opened, or an error."""

    def __init__(self, path: str) -> None:
        self._slot = _Slot()
        self.path = path
        self._absolute = os.path.abspath(path)
        descriptor = Descriptor(os.open(path, _OPEN_FLAGS))
        status = os.fstat(descriptor.number)
        if not stat.S_ISREG(status.st_mode):
            raise NotAnArchiveError("not a regular file")
        self.size = status.st_size
        self.mtime_ns = status.st_mtime_ns
        self._ctime_ns = status.st_ctime_ns
        self._inode = status.st_ino
        self._edges = self._read_edges(descriptor)
        self._slot.fill(descriptor)

    def read(self, position: int, size: int) -> bytes:
        if position < 0 or position + size > self.size:
            raise self._past_the_end()
        descriptor = self._slot.descriptor or self._reopen()
        data = _pread(descriptor.number, size, position)
        # A writer stamps the file before it changes a byte, so looking afterwards misses nothing.
        status = os.fstat(descriptor.number)
        if status.st_ctime_ns != self._ctime_ns or status.st_mtime_ns != self.mtime_ns:
            self._confirm_unchanged(descriptor, status)
        if len(data) != size:
            raise self._changed()
        return data

    def pin(self) -> None:
        self._slot.pin(self._slot.descriptor or self._reopen())

    def close(self) -> None:
        self._slot.descriptor = None

    __del__ = close

    def _reopen(self) -> Descriptor:
        try:
            descriptor = Descriptor(os.open(self._absolute, _OPEN_FLAGS))
        except (FileNotFoundError, NotADirectoryError):
            raise self._changed() from None
        self._confirm_unchanged(descriptor, os.fstat(descriptor.number))
        self._slot.fill(descriptor)
        return descriptor

    def _confirm_unchanged(self, descriptor: Descriptor, status: os.stat_result) -> None:
        """Raise if the file has new contents. A rename, link or chmod does no harm."""
        same = (status.st_size, status.st_mtime_ns) == (self.size, self.mtime_ns)
        # On FAT an inode number can change by itself, so it counts only along with the change time.
        replaced = status.st_ino != self._inode and status.st_ctime_ns != self._ctime_ns
        if not same or replaced or self._read_edges(descriptor) != self._edges:
            raise self._changed()
        self._ctime_ns = status.st_ctime_ns

    def _read_edges(self, descriptor: Descriptor) -> bytes:
        tail = max(0, self.size - _EDGE)
        return _pread(descriptor.number, _EDGE, 0) + _pread(descriptor.number, _EDGE, tail)

    def _changed(self) -> CorruptError:
        name = os.path.basename(self.path)
        return CorruptError(f"{name} was changed or removed while in use; mount or open it again")

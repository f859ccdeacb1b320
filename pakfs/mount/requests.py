"""What libfuse knows of the request that the calling thread serves."""

import ctypes
import errno
from ctypes import POINTER, c_int, c_uint, c_void_p
from pathlib import Path

from pakfs.tree.base import os_error

_MARK = 0xFFFFFFFF  # no group has this id
_STOPPING = sum(1 << (number - 1) for number in (1, 2, 3, 9, 15))  # HUP, INT, QUIT, KILL and TERM


class _Context(ctypes.Structure):
    """The start of `struct fuse_context`."""

    _fields_ = (("fuse", c_void_p), ("uid", c_uint), ("gid", c_uint), ("pid", c_int))


class Requests:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._context = ctypes.PYFUNCTYPE(POINTER(_Context))(("fuse_get_context", library))
        self._interrupted = library.fuse_interrupted

    @property
    def fuse(self) -> c_void_p:
        return c_void_p(self._context().contents.fuse)

    @property
    def caller(self) -> int:
        """The id of the thread whose system call this is."""
        return int(self._context().contents.pid)

    def mark(self) -> None:
        """Leave a mark that lasts for this request: libfuse fills in the context anew for the next."""
        self._context().contents.gid = _MARK

    @property
    def is_marked(self) -> bool:
        return bool(self._context().contents.gid == _MARK)

    def stop_if_interrupted(self) -> None:
        """Raise if the caller is to end. A timer or a child's exit must not undo the work each time."""
        if self._interrupted() and self._pending_signals() & _STOPPING:
            raise os_error(errno.EINTR)

    def _pending_signals(self) -> int:
        try:
            status = Path(f"/proc/{self.caller}/status").read_bytes()
        except OSError:  # a caller in another namespace
            return _STOPPING
        own, shared = (int(status.partition(name)[2].split()[0], 16) for name in (b"SigPnd:", b"ShdPnd:"))
        return own | shared

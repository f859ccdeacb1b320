"""Have libfuse 2 answer ESTALE, as libfuse 3 does, for a file that a rename has just replaced.

It answers ENOENT without asking us, so the error is changed on its way to the kernel.
"""

import ctypes
import errno
import threading
import time
from ctypes import POINTER, c_int, c_size_t, c_uint32, c_void_p
from typing import Any

_SECONDS = 5  # after a rename; at other times replies go their own, faster way


class _Header(ctypes.Structure):
    """The start of `struct fuse_out_header`."""

    _fields_ = (("length", c_uint32), ("error", c_int))


_Send = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(POINTER(_Header)), c_size_t)


class _Channel(ctypes.Structure):
    """`struct fuse_chan` starts with its `struct fuse_chan_ops`."""

    _fields_ = (("receive", c_void_p), ("send", c_void_p))


class StaleNodes:
    def __init__(self, library: ctypes.CDLL, fuse: c_void_p) -> None:
        session = ctypes.CFUNCTYPE(c_void_p, c_void_p)(("fuse_get_session", library))(fuse)
        first = ctypes.CFUNCTYPE(POINTER(_Channel), c_void_p, c_void_p)(("fuse_session_next_chan", library))
        self._channel = first(session, None).contents
        self._own_address = self._channel.send
        self._own = _Send(self._own_address)
        self._ours = _Send(self._send)
        self._until = 0.0
        self._missing: set[int] = set()  # the threads whose next reply is about a name that is missing

    def expect(self) -> None:
        self._until = time.monotonic() + _SECONDS
        self._channel.send = ctypes.cast(self._ours, c_void_p).value

    def note_missing(self) -> None:
        """Let this thread's ENOENT through, as it is our own answer."""
        if time.monotonic() < self._until:
            self._missing.add(threading.get_ident())

    def _send(self, channel: int, vectors: Any, count: int) -> int:
        if (thread := threading.get_ident()) in self._missing:
            self._missing.discard(thread)
        elif vectors and (header := vectors[0].contents).error == -errno.ENOENT:
            header.error = -errno.ESTALE
        if time.monotonic() > self._until:
            self._channel.send = self._own_address
        return int(self._own(channel, vectors, count))

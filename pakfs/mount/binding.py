"""Run the operations on fusepy with libfuse 2, or on mfusepy with libfuse 3.

All that overrides their private parts is here, under tests/mount/test_binding.py. The mixins replace
the callbacks that are too slow, or that lose an errno, readdirplus, rename flags, a handle or a time.
"""

import codecs
import contextlib
import ctypes
import errno
import functools
import os
import re
import signal
import threading
import time
import warnings
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_void_p
from types import ModuleType
from typing import Any

from pakfs.mount.operations import Operations
from pakfs.mount.request_loop import MOST_THREADS, fuse_main
from pakfs.mount.stale_nodes import StaleNodes
from pakfs.support.errors import DecryptionError, PakError, describe, log
from pakfs.tree.base import Node

_ENCODING = "pakfs_names"
_FILL_DIR_PLUS = 1 << 1
_CAP_AUTO_INVAL_DATA = 1 << 12
_CAP_READDIRPLUS_AUTO = 1 << 14
_CAP_NO_OPEN_SUPPORT = 1 << 17
_PROTOCOL_WITH_NO_OPEN = (7, 23)
_RENAME_NOREPLACE = 1
_UTIME_NOW = (1 << 30) - 1
_UTIME_OMIT = (1 << 30) - 2
_IO_SIZE = 128 << 10
_MOST_REMEMBERED = 10_000
_WORTH_A_LINE = (errno.EIO, errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE)

# These two keep the GIL: they are so short that handing it to a read-ahead thread and back costs more.
# The filler gets its arguments ready-made, as ctypes converts slowly. That of libfuse 2 ignores the flags.
_Filler: Any = ctypes.PYFUNCTYPE(c_int)
_copy = ctypes.cast(ctypes.memmove, ctypes.PYFUNCTYPE(None, c_void_p, c_char_p, c_size_t))


def _decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def _find_codec(name: str) -> codecs.CodecInfo | None:
    """UTF-8 that lets any bytes through. fusepy takes an encoding, but no error handler."""
    if name != _ENCODING:
        return None
    return codecs.CodecInfo(
        lambda text, errors="": codecs.utf_8_encode(text, "surrogateescape"),
        lambda data, errors="": codecs.utf_8_decode(data, "surrogateescape", True),
    )


class _Callbacks:
    """What both libraries share."""

    operations: Operations

    def prepare(self, module: ModuleType, has_c_threads: bool, max_read: int) -> None:
        self._module = module
        self._max_read = max_read
        self._logged: set[str] = set()
        self._pinned: set[int] | None = set() if has_c_threads else None
        self._blank = module.c_stat(st_uid=os.getuid(), st_gid=os.getgid(), st_blksize=_IO_SIZE)

    def _wrapper(self, callback: Callable[..., int | None], *arguments: Any) -> int:
        pinned = self._pinned
        if pinned is not None and threading.get_ident() not in pinned and len(pinned) < MOST_THREADS:
            # ctypes makes and frees a thread state for each call from C, unless one is kept alive.
            pinned.add(threading.get_ident())
            ctypes.pythonapi.PyGILState_Ensure()
        try:
            return callback(*arguments) or 0
        except OSError as error:
            code = error.errno or errno.EIO
            if code in _WORTH_A_LINE:
                self._log_once(describe(error))
            return -code
        except PakError as error:
            self._log_once(str(error))
            return -errno.EACCES if isinstance(error, DecryptionError) else -errno.EIO
        except Exception as error:
            self._log_once(f"{callback.__name__} failed, which is a fault in pakfs: {error!r}")
            return -errno.EIO

    def _log_once(self, message: str) -> None:
        """Log an error the first time only, as the kernel and the reader both try again."""
        if message not in self._logged:
            if len(self._logged) > _MOST_REMEMBERED:
                self._logged.clear()
            self._logged.add(message)
            log.error("%s", message)

    def fgetattr(self, path: bytes | None, stat: Any, info: Any) -> None:
        node = self.operations.getattr(_decode(path or b""), info.contents if info else None)
        stat[0] = self._blank
        _fill_shared(stat.contents, node)
        _fill_own(stat.contents, node)

    def open(self, path: bytes, info: Any) -> None:
        self.operations.open(path.decode("utf-8", "surrogateescape"), info[0])

    def release(self, path: bytes | None, info: Any) -> None:
        self.operations.release(None, info[0])

    def read(self, path: bytes | None, buffer: Any, size: int, offset: int, info: Any) -> int:
        name = path.decode("utf-8", "surrogateescape") if path else ""
        data = self.operations.read(name, size, offset, info.contents)
        _copy(buffer, data, len(data))
        return len(data)

    def _list(self, buffer: int, filler: Any, offset: int, info: Any, flags: int = 0) -> None:
        entries = self.operations.readdir(None, info.contents.fh, offset)
        if not entries:
            return
        stat = self._module.c_stat.from_buffer_copy(self._blank)
        add = _Filler.from_buffer(filler)
        target, attributes, following = c_void_p(buffer), ctypes.byref(stat), c_int64()
        mode = links = mtime_ns = None
        for name, node, following.value in entries:
            if node.mode != mode or node.links != links or node.mtime_ns != mtime_ns:
                mode, links, mtime_ns = node.mode, node.links, node.mtime_ns
                _fill_shared(stat, node)
            if sized := node.has_size:
                _fill_own(stat, node)
            else:  # the kernel gets the name and the type, and asks for the rest when it is needed
                stat.st_ino = node.inode
            if add(target, name.encode("utf-8", "surrogateescape"), attributes, following, flags * sized):
                break

    def _set_times(self, path: bytes | None, times: Any) -> None:
        pair = (_time(times.contents.actime), _time(times.contents.modtime))
        self.operations.utimens(_decode(path or b""), pair)


def _fill_shared(stat: Any, node: Node) -> None:
    """Set the attributes that neighbours in a folder mostly have in common."""
    stat.st_mode, stat.st_nlink = node.mode, node.links
    stat.st_atimespec = stat.st_mtimespec = stat.st_ctimespec = divmod(node.mtime_ns, 10**9)


def _fill_own(stat: Any, node: Node) -> None:
    stat.st_ino = node.inode
    stat.st_size = size = node.size
    stat.st_blocks = (size + 511) >> 9


def _time(spec: Any) -> int | None:
    if spec.tv_nsec == _UTIME_OMIT:
        return None
    return time.time_ns() if spec.tv_nsec == _UTIME_NOW else int(spec.tv_sec * 10**9 + spec.tv_nsec)


class _Libfuse2(_Callbacks):
    def init(self, connection: int) -> None:
        self._stale_nodes = StaleNodes(self._module._libfuse, self.operations.requests.fuse)
        protocol = tuple((c_int * 2).from_address(connection))  # it does not pass on that capability
        self.operations.init(can_skip_opens=protocol >= _PROTOCOL_WITH_NO_OPEN)

    def getattr(self, path: bytes, stat: Any) -> None:
        try:
            self.fgetattr(path, stat, None)
        except FileNotFoundError:
            self._stale_nodes.note_missing()
            raise

    def rename(self, old: bytes, new: bytes) -> None:
        try:
            self.operations.rename(_decode(old), _decode(new))
        finally:
            self._stale_nodes.expect()

    def readdir(self, path: bytes | None, buffer: int, filler: Any, offset: int, info: Any) -> None:
        self._list(buffer, filler, offset, info)

    def utimens(self, path: bytes | None, times: Any) -> None:
        self._set_times(path, times)


class _Libfuse3(_Callbacks):
    def init_fuse_3(self, connection: Any, config: Any) -> None:
        config.contents.use_ino = True
        config.contents.nullpath_ok = self.operations.flag_nullpath_ok
        unwanted = _CAP_READDIRPLUS_AUTO | (0 if self.operations.tree.changes else _CAP_AUTO_INVAL_DATA)
        connection.contents.want &= ~unwanted
        connection.contents.max_read = self._max_read  # libfuse gives up if this differs from the option
        self._cache_readdir = _cache_readdir_field(self._module._libfuse)
        self.operations.init(can_skip_opens=bool(connection.contents.capable & _CAP_NO_OPEN_SUPPORT))

    def opendir(self, path: bytes, info: Any) -> None:
        info = info.contents
        info.fh = self.operations.opendir(_decode(path))
        if not self.operations.tree.changes:
            info.keep_cache = True
            setattr(info, self._cache_readdir, True)

    def readdir_fuse_3(
        self, path: bytes | None, buffer: int, filler: Any, offset: int, info: Any, _: int
    ) -> None:
        self._list(buffer, filler, offset, info, _FILL_DIR_PLUS)

    def rename_fuse_3(self, old: bytes, new: bytes, flags: int) -> int:
        if flags & ~_RENAME_NOREPLACE:
            return -errno.EINVAL  # taking an exchange for a plain rename would destroy a file
        self.operations.rename(_decode(old), _decode(new), replace=not flags)
        return 0

    def truncate_fuse_3(self, path: bytes | None, size: int, info: Any) -> None:
        self.operations.truncate(_decode(path or b""), size, info.contents if info else None)

    def utimens_fuse_3(self, path: bytes | None, times: Any, info: Any) -> None:
        self._set_times(path, times)


def _cache_readdir_field(library: Any) -> str:
    """Release 3.14.1 put a new bit in front of it, which mfusepy expects only from 3.15 on."""
    if hasattr(library, "fuse_pkgversion"):
        library.fuse_pkgversion.restype = c_char_p
        if library.fuse_pkgversion() == b"3.14.1":
            return "noflush"
    return "cache_readdir"


def _max_read(options: list[str]) -> int:
    sizes = [int(match[1]) for option in options if (match := re.fullmatch("max_read=([0-9]+)", option))]
    return sizes[-1] if sizes else 0


def serve(
    major: int, module: ModuleType, operations: Operations, directory: str, options: list[str], threaded: bool
) -> None:
    """Mount, and answer requests until unmounted or signalled."""
    codecs.register(_find_codec)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # libfuse takes over only signals that have no handler
    kind = type("Mount", (_Libfuse3 if major == 3 else _Libfuse2, module.FUSE), {})
    # Both libraries would pass on only the options that they know, and not in order.
    kind._normalize_fuse_options = staticmethod(lambda **_: options)  # type: ignore[attr-defined]
    mount: Any = object.__new__(kind)
    mount.prepare(module, threaded and major == 2, _max_read(options))
    if threaded and major == 3:
        main = functools.partial(fuse_main, module._libfuse, os.fsencode(directory))
        module.fuse_main_real = lambda *arguments: main(*arguments[:4])  # type: ignore[attr-defined]
    # A failure is a RuntimeError with no reason in it. The caller knows by `init` not having come.
    with (
        contextlib.suppress(RuntimeError),
        warnings.catch_warnings(action="ignore", category=DeprecationWarning),
    ):
        mount.__init__(
            operations, directory, raw_fi=True, encoding=_ENCODING, foreground=True, nothreads=not threaded
        )

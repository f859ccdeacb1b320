"""Serve libfuse 3's requests on one thread, and start others only while requests are slow.

libfuse's own threads take turns, and so hand the GIL back and forth for every request. With one thread alone,
a slow request would hold up all others, as libfuse cannot put off a reply.
"""

import contextlib
import ctypes
import errno
import signal
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p
from queue import SimpleQueue
from time import monotonic, sleep
from typing import Any

from pakfs.support.processes import ENDING_SIGNALS

MOST_THREADS = 64
_SLOW_SECONDS = 0.005
_Opaque = c_void_p * 32  # room for a struct of libfuse's whose size differs between its releases


class _Arguments(ctypes.Structure):
    """`struct fuse_args`."""

    _fields_ = (("count", c_int), ("words", c_void_p), ("allocated", c_int))


def fuse_main(
    library: ctypes.CDLL, directory: bytes, count: int, words: Any, operations: Any, size: int
) -> int:
    """Do what libfuse's `fuse_main` does, with our loop in place of its own. Return 0 if it mounted."""

    def function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
        return ctypes.CFUNCTYPE(result, *parameters)((name, library))

    arguments = ctypes.byref(_Arguments(count, ctypes.addressof(words), 0))
    if function("fuse_parse_cmdline", c_int, c_void_p, c_void_p)(arguments, _Opaque()):
        return 1
    fuse = function("fuse_new_31", c_void_p, c_void_p, c_void_p, c_size_t, c_void_p)(
        arguments, operations, size, None
    )
    if not fuse:
        return 1
    session = c_void_p(function("fuse_get_session", c_void_p, c_void_p)(fuse))
    loop = _Loop(library, session)  # from here on, a signal unmounts
    try:
        if function("fuse_mount", c_int, c_void_p, c_char_p)(fuse, directory):
            return 1
        try:
            loop.run()
        finally:
            function("fuse_unmount", None, c_void_p)(fuse)
    finally:
        function("fuse_destroy", None, c_void_p)(fuse)
    return 0


class _Loop:
    """Starts and ends the serving threads. The main thread only watches them, and sleeps while they idle."""

    def __init__(self, library: ctypes.CDLL, session: c_void_p) -> None:
        self._library = library
        self._session = session
        self._threads: set[threading.Thread] = set()
        self._busy_since: dict[threading.Thread, float] = {}
        self._spare_buffers: list[Any] = []  # libfuse gives each 1 MiB on its first use
        self._lock = threading.Lock()
        self._wake: SimpleQueue[None] = SimpleQueue()  # unlike an Event, it may be set by a signal handler
        self._is_asleep = self._was_busy = self._is_ending = False
        signal.signal(signal.SIGURG, lambda *_: None)  # for interrupting a thread that waits in libfuse
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
                signal.signal(number, self._end)

    def run(self) -> None:
        try:
            while not self._is_ending:
                with self._lock:
                    if self._slow_requests() >= len(self._threads) < MOST_THREADS:
                        self._start_thread()
                self._was_busy = False
                sleep(_SLOW_SECONDS)
                self._is_asleep = True
                if not (self._was_busy or self._busy_since):
                    self._wake.get()
                self._is_asleep = False
        finally:
            self._stop_threads()

    def _end(self, *_: object) -> None:
        self._is_ending = True
        self._wake.put(None)

    def _slow_requests(self) -> int:
        limit = monotonic() - _SLOW_SECONDS
        return sum(since <= limit for since in self._busy_since.copy().values())

    def _start_thread(self) -> None:
        thread = threading.Thread(target=self._serve, name="pakfs-fuse", daemon=True)
        before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)  # they must wake the main thread
        try:
            thread.start()
            self._threads.add(thread)
        except RuntimeError:  # no more threads are allowed, so requests wait for those that there are
            if not self._threads:
                raise
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _serve(self) -> None:
        me, session, busy_since = threading.current_thread(), self._session, self._busy_since
        receive, process = self._library.fuse_session_receive_buf, self._library.fuse_session_process_buf
        with self._lock:
            buffer = self._spare_buffers.pop() if self._spare_buffers else _Opaque()
        while not self._is_ending:
            if (size := receive(session, buffer)) <= 0:
                if size != -errno.EINTR:  # it was unmounted
                    self._end()
                continue
            busy_since[me] = monotonic()
            self._was_busy = True
            if self._is_asleep:
                self._is_asleep = False
                self._wake.put(None)
            process(session, buffer)
            del busy_since[me]
            if len(self._threads) > 1 and self._retires(me, buffer):
                return

    def _retires(self, thread: threading.Thread, buffer: Any) -> bool:
        """Let a thread end if, without it, one is left beside those with slow requests."""
        with self._lock:
            if is_spare := len(self._threads) > 1 + self._slow_requests():
                self._threads.remove(thread)
                self._spare_buffers.append(buffer)
            return is_spare

    def _stop_threads(self) -> None:
        """Wait for the requests under way, and interrupt the threads that wait for one."""
        self._is_ending = True
        with self._lock:
            threads = list(self._threads)
        for thread in threads:
            while thread.is_alive():
                with contextlib.suppress(ProcessLookupError):
                    signal.pthread_kill(thread.ident or 0, signal.SIGURG)
                thread.join(_SLOW_SECONDS)

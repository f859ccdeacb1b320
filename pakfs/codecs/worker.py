"""Decoding processes, as their parent sees them. `worker_script` describes what they say to each other."""

import collections
import io
import mmap
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from pakfs.codecs import Batch, worker_script
from pakfs.codecs.worker_script import HEADER, READY, SIZES
from pakfs.support.tuning import WORKER_ENVIRONMENT

START_SECONDS = 30.0
LEAST_SECONDS = 5.0
SLOWEST_BYTES_PER_SECOND = 4 << 20
WINDOW_BYTES = 8 << 20  # takes memory only as far as it is used

OVERDUE_SECONDS = 0.25
MOST_SPARES = 32
_SCRIPT = os.path.abspath(worker_script.__file__)


class WorkerDiedError(Exception):
    """The process ended before it had answered."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class WorkerStuckError(Exception):
    """The process did not answer in time."""


def _environment() -> dict[str, str]:
    environment = WORKER_ENVIRONMENT | dict(os.environ)
    environment.pop("PAKFS_AES_KEY", None)
    # An empty or relative entry would stand for the working folder.
    folders = environment.pop("PYTHONPATH", "").split(os.pathsep)
    if absolute := [folder for folder in folders if os.path.isabs(folder)]:
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    return environment


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[io.FileIO, io.FileIO]:
    """Return a new pipe's reading and writing end, each closed by its stack."""
    reading, writing = os.pipe()
    return reader.enter_context(io.FileIO(reading, "r")), writer.enter_context(io.FileIO(writing, "w"))


def _open_window(ours: ExitStack, theirs: ExitStack) -> tuple[mmap.mmap | None, list[int]]:
    """Return shared memory and the descriptors to hand down. Without it, blocks go through the pipes."""
    if hasattr(os, "memfd_create"):
        with suppress(OSError):
            descriptor = os.memfd_create("pakfs-worker")
            theirs.callback(os.close, descriptor)
            os.ftruncate(descriptor, WINDOW_BYTES)
            return ours.enter_context(mmap.mmap(descriptor, WINDOW_BYTES)), [descriptor]
    return None, []


class Worker:
    """A decoding process, for one caller at a time. Once `decode` has raised, it can only be stopped."""

    def __init__(self, decoder: str) -> None:
        self.has_started = False
        with ExitStack() as ours, ExitStack() as theirs:
            # While we hold the reading end too, writing to a dead worker raises no SIGPIPE.
            their_requests, self._requests = _pipe(theirs if sys.platform == "win32" else ours, ours)
            self._replies, their_replies = _pipe(ours, theirs)
            their_lifeline, _ = _pipe(theirs, ours)
            if sys.platform != "win32":
                os.set_blocking(self._requests.fileno(), False)
            self._window, descriptors = _open_window(ours, theirs)
            self._process = subprocess.Popen(
                [sys.executable, "-P", _SCRIPT, decoder, *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=their_requests,
                stdout=their_replies,
                stderr=their_lifeline,
                cwd=os.path.abspath(os.sep),
                env=_environment(),
                start_new_session=True,
            )
            self._channels = ours.pop_all()

    def decode(self, batch: Batch) -> list[bytes]:
        if not self.has_started:
            self._receive(len(READY), START_SECONDS)
            self.has_started = True
        stored_blocks = [stored for stored, _ in batch]
        total = sum(size for _, size in batch)
        seconds = LEAST_SECONDS + total / SLOWEST_BYTES_PER_SECOND
        window = self._window if max(total, sum(map(len, stored_blocks))) <= WINDOW_BYTES else None
        request = HEADER.pack(len(batch), seconds, window is not None)
        request += b"".join([SIZES.pack(len(stored), size) for stored, size in batch])
        if window is None:
            self._send(b"".join([request, *stored_blocks]), seconds)
            blocks = [self._receive(size, seconds) for _, size in batch]
            self._receive(len(READY), seconds)
            return blocks
        window.seek(0)
        for stored in stored_blocks:
            window.write(stored)
        self._send(request, seconds)
        self._receive(len(READY), seconds)
        window.seek(0)
        return [window.read(size) for _, size in batch]

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._channels.close()

    def disown(self) -> None:
        """Let go of the process in a forked child, since it still serves the parent."""
        self._channels.close()
        self._process.returncode = 0  # or Popen warns that it is still running

    def _send(self, request: bytes, seconds: float) -> None:
        rest = memoryview(request)
        while rest:
            try:
                count = self._requests.write(rest)
            except OSError:
                raise self._death() from None
            rest = rest[count or 0 :]
            if rest:
                self._wait(seconds, sending=True)

    def _receive(self, size: int, seconds: float) -> bytes:
        pieces = []
        while size:
            self._wait(seconds, sending=False)
            piece = self._replies.read(min(size, 1 << 16))
            if not piece:
                raise self._death()
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def _wait(self, seconds: float, *, sending: bool) -> None:
        if sys.platform == "win32":
            return  # pipes block there, and the worker keeps the deadline itself
        poller = select.poll()
        poller.register(self._replies, select.POLLIN)
        if sending:
            poller.register(self._requests, select.POLLOUT)
        events = dict(poller.poll(seconds * 1000))
        if not events:
            raise WorkerStuckError
        if sending and self._replies.fileno() in events:
            raise self._death()

    def _death(self) -> Exception:
        try:
            return WorkerDiedError(self._process.wait(LEAST_SECONDS))
        except subprocess.TimeoutExpired:
            return WorkerStuckError()


class Pool:
    """Lends workers to threads: one for each core, and spares while some seem stuck. It has no thread."""

    def __init__(self, decoder: str, size: int) -> None:
        self._decoder, self._size = decoder, size
        self._reset()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[Worker] = []
        self._busy_since: dict[Worker, float] = {}
        self._queue: collections.deque[object] = collections.deque()

    @contextmanager
    def borrow(self, *, fresh: bool = False) -> Iterator[Worker]:
        """Lend a worker, newly started if `fresh`. An exception in the block ends that worker."""
        worker = self._take(fresh)
        reusable = False
        try:
            yield worker
            reusable = True
        finally:
            self._give_back(worker, reusable)

    def close(self) -> None:
        """End the idle workers. The pool starts new ones if it is used again."""
        with self._changed:
            while self._idle:
                self._idle.pop().stop()

    def survive_forks(self) -> None:
        """Have a forked child drop the parent's workers. Holding the lock keeps every pipe accounted for."""
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=lambda: self._changed.acquire(),
                after_in_parent=lambda: self._changed.release(),
                after_in_child=self._disown_all,
            )

    def _disown_all(self) -> None:
        for worker in (*self._idle, *self._busy_since):
            worker.disown()
        self._reset()

    def _take(self, fresh: bool) -> Worker:
        with self._changed:
            self._wait_for_turn()
            if fresh and self._idle:
                self._idle.pop().stop()
            worker = self._idle.pop() if self._idle and not fresh else Worker(self._decoder)
            self._busy_since[worker] = time.monotonic()
            return worker

    def _wait_for_turn(self) -> None:
        # First come, first served, or a read-ahead thread could take its worker back for ever.
        ticket = object()
        self._queue.append(ticket)
        try:
            while self._queue[0] is not ticket or not (self._idle or self._may_start_one()):
                self._changed.wait(OVERDUE_SECONDS / 2)
        finally:
            self._queue.remove(ticket)
            self._changed.notify_all()

    def _may_start_one(self) -> bool:
        cutoff = time.monotonic() - OVERDUE_SECONDS
        on_time = sum(since > cutoff for since in self._busy_since.values())
        return on_time < self._size and len(self._busy_since) < self._size + MOST_SPARES

    def _give_back(self, worker: Worker, reusable: bool) -> None:
        with self._changed:
            del self._busy_since[worker]
            if reusable and len(self._idle) < self._size:
                self._idle.append(worker)
            else:
                worker.stop()
            self._changed.notify_all()

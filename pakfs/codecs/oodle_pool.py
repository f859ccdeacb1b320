"""Lends Oodle workers to threads: one for each core, and spares while some seem stuck."""

import collections
import contextlib
import os
import threading
import time
from collections.abc import Iterator

from pakfs.codecs.oodle_worker import Worker

OVERDUE_SECONDS = 0.25
MOST_SPARES = 32


class Pool:
    """Starts workers on first need, and has no thread of its own."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._reset()

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[Worker] = []
        self._busy_since: dict[Worker, float] = {}
        self._queue: collections.deque[object] = collections.deque()

    @contextlib.contextmanager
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
            worker = self._idle.pop() if self._idle and not fresh else Worker()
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

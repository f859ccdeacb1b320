"""One pool of threads for work that releases the GIL: inflating, deflating and hashing."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_THREADS = 16
_PATIENCE_SECONDS = 0.5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def pool_size() -> int:
    return min(usable_cores(), _MOST_THREADS)


@functools.cache
def pool() -> "ThreadPoolExecutor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(pool_size(), thread_name_prefix="pakfs")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=pool.cache_clear)


def ordered_map(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Map on all cores, in order, with only a few items under way. `work` must not use the pool."""
    window = pool_size() + 2
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool().submit(work, item))
            if len(pending) > window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class ReadAheadWaiter:
    """Waits for work that was begun ahead of need, but not behind a block that hangs its decoder."""

    def __init__(self) -> None:
        self._overdue: Future[Any] | None = None

    def result(self, future: "Future[Result]") -> Result | None:
        """Return None if the caller had better do the work itself."""
        overdue = self._overdue
        if overdue and not overdue.done() and not future.done():
            return None
        try:
            return future.result(_PATIENCE_SECONDS)
        except TimeoutError:
            self._overdue = future
            return None

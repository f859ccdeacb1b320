"""All tuning of the garbage collector and of malloc. Each names the benchmark row that it helps."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_LARGE_BUFFER = 4 << 20
_M_ARENA_MAX = -8
# Oodle `cat`: or glibc hands a worker's scratch memory back after each batch, and faults it in again.
WORKER_ENVIRONMENT = {"MALLOC_TOP_PAD_": str(_LARGE_BUFFER), "MALLOC_MMAP_THRESHOLD_": str(_LARGE_BUFFER)}


@contextmanager
def loading_index() -> Iterator[None]:
    """Pause garbage collection while an index loads, as all its objects stay ("a million entries")."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause garbage collection while millions of values with no cycles are made (`edit-po`, `edit-json`)."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_now() -> None:
    """Free what only cycles hold, such as a saved package's copies of its data (`edit-json`'s memory)."""
    gc.collect()
    trim_malloc()


def trim_malloc() -> None:
    """Make glibc hand freed blocks back: Python's small objects would not reuse them (`edit-po`'s memory)."""
    import ctypes

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def after_fork() -> None:
    """Freeze the parent's objects: a collection would touch, and so copy, all their pages (`extract`)."""
    gc.freeze()


def tune_malloc(threaded: bool) -> None:
    """Make glibc keep freed blocks (`cat`), and use one arena for all threads (the daemon's memory).

    It stops returning memory to the kernel once it has freed one large buffer. Each arena keeps its peak.
    """
    import ctypes

    bytearray(_LARGE_BUFFER)
    if threaded and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)

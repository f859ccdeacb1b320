"""All tuning of the garbage collector and of malloc. Each names the benchmark row that it helps."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_LARGE_BUFFER = 4 << 20
_M_ARENA_MAX = -8
# Oodle `cat`: or glibc hands a worker's scratch memory back after each batch, and faults it in again.
WORKER_ENVIRONMENT = {"MALLOC_TOP_PAD_": str(_LARGE_BUFFER), "MALLOC_MMAP_THRESHOLD_": str(_LARGE_BUFFER)}


@contextmanager
def loading_index() -> Iterator[None]:
    """A million entries, and `find`: an index and a walk make many objects, and all of them stay."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()


def after_fork() -> None:
    """`extract`: a collection would touch, and so copy, every page of the parent's tree."""
    gc.freeze()


def tune_malloc(threaded: bool) -> None:
    """`cat`: once glibc has freed one large buffer, it stops returning each block's memory to the kernel.

    The daemon's memory: glibc would give libfuse's threads many arenas, each of which keeps its peak.
    """
    import ctypes

    bytearray(_LARGE_BUFFER)
    if threaded and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)

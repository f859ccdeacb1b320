"""Decode the next blocks of a file in other threads while its reader is busy with these."""

import threading
from typing import TYPE_CHECKING

from pakfs.formats import blocks
from pakfs.formats.archive import Layout
from pakfs.support import threads
from pakfs.support.errors import PakError

if TYPE_CHECKING:
    from concurrent.futures import Future

_BATCH_BYTES = 1 << 20
_LARGEST_BLOCK = 1 << 20
_MOST_BATCHES = 24  # over all files, which bounds the memory
_MOST_AHEAD = 4
_STARTS_AFTER = 256 << 10
_KERNEL_READ = 64 << 10
_DISORDER = 512 << 10  # the kernel's reads can overtake each other on their way to several threads


class Progress:
    """How a file is being read. Threads may race on it: that costs a guess, never a byte."""

    __slots__ = ("layout", "next_batch", "next_offset", "run", "step")

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.step = blocks.blocks_in(layout, _BATCH_BYTES)
        self.next_offset = 0
        self.run = 0  # bytes read in a row
        self.next_batch = 0


class ReadAhead:
    def __init__(self) -> None:
        self._batches: dict[tuple[Progress, int], Future[list[blocks.Data]]] = {}
        self._lock = threading.Lock()
        self._waiter = threads.ReadAheadWaiter()

    def advance(self, progress: Progress, offset: int, size: int) -> None:
        """Note a read, and look ahead by about as much as has been read in a row."""
        jump = abs(offset - progress.next_offset)
        progress.next_offset = offset + size
        if jump and (jump > _DISORDER or size < _KERNEL_READ):
            progress.run = progress.next_batch = 0
            return
        progress.run += size
        layout, step = progress.layout, progress.step
        if progress.run < _STARTS_AFTER or layout.block_size > _LARGEST_BLOCK:
            return
        current = (layout.lead + offset + size - 1) // layout.block_size // step
        stop = min(current + 2 + min(progress.run // _BATCH_BYTES, _MOST_AHEAD - 1), -(-layout.count // step))
        if max(progress.next_batch, current + 1) >= stop:
            return
        with self._lock:
            self._batches.pop((progress, current - 2), None)
            for batch in range(max(progress.next_batch, current + 1), stop):
                span = batch * step, min((batch + 1) * step, layout.count)
                self._batches[progress, batch] = threads.pool().submit(_load, layout, *span)
            progress.next_batch = stop
            while len(self._batches) > _MOST_BATCHES:
                del self._batches[next(iter(self._batches))]

    def take(self, progress: Progress, first: int, stop: int) -> list[blocks.Data]:
        """Return as many of these blocks as one batch has, if that is done or under way."""
        batch, skip = divmod(first, progress.step)
        future = self._batches.get((progress, batch))
        loaded = self._waiter.result(future) if future else None
        return loaded[skip : skip + stop - first] if loaded else []

    def clear(self) -> None:
        with self._lock:
            self._batches.clear()


def _load(layout: Layout, first: int, stop: int) -> list[blocks.Data]:
    """A failure is left for the reader to meet, at the block that has it."""
    try:
        return blocks.load(layout, first, stop)
    except (PakError, OSError):
        return []

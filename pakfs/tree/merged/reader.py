"""Read ranges of entries, decoding only the blocks that they touch, and the next ones in other threads."""

import threading
from typing import TYPE_CHECKING

from pakfs.formats import blocks
from pakfs.formats.archive import Layout
from pakfs.support import threads
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError, about
from pakfs.tree.merged.nodes import Entry

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pakfs.tree.merged.prefetcher import NextFiles

_BATCH_BYTES = 1 << 20
_LARGEST_BLOCK = 1 << 20
_MOST_BATCHES = 24  # over all files, which bounds the memory
_MOST_AHEAD = 4
_STARTS_AFTER = 256 << 10
_KERNEL_READ = 64 << 10
_DISORDER = 512 << 10  # the kernel's reads can overtake each other on their way to several threads
DEFAULT_CACHE_SIZE = 128 << 20
_SMALL_FILE = 256 << 10
_LAYOUT_BYTES = 16 << 20
_BYTES_A_BLOCK = 80  # in a layout


class ReadPattern:
    """How a file is being read. Threads may race on it: that costs a guess, never a byte."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.step = blocks.blocks_in(layout, _BATCH_BYTES)
        self.next_offset = 0
        self.run = 0  # bytes read in a row
        self.next_batch = 0


class ReadAhead:
    def __init__(self) -> None:
        self._batches: dict[tuple[ReadPattern, int], Future[list[blocks.Data]]] = {}
        self._lock = threading.Lock()
        self._waiter = threads.ReadAheadWaiter()

    def advance(self, pattern: ReadPattern, offset: int, size: int) -> None:
        """Note a read, and look ahead by about as much as has been read in a row."""
        jump = abs(offset - pattern.next_offset)
        pattern.next_offset = offset + size
        if jump and (jump > _DISORDER or size < _KERNEL_READ):
            pattern.run = pattern.next_batch = 0
            return
        pattern.run += size
        layout, step = pattern.layout, pattern.step
        if pattern.run < _STARTS_AFTER or layout.block_size > _LARGEST_BLOCK:
            return
        current = (layout.lead + offset + size - 1) // layout.block_size // step
        stop = min(current + 2 + min(pattern.run // _BATCH_BYTES, _MOST_AHEAD - 1), -(-layout.count // step))
        if max(pattern.next_batch, current + 1) >= stop:
            return
        with self._lock:
            self._batches.pop((pattern, current - 2), None)
            for batch in range(max(pattern.next_batch, current + 1), stop):
                span = batch * step, min((batch + 1) * step, layout.count)
                self._batches[pattern, batch] = threads.pool().submit(_load, layout, *span)
            pattern.next_batch = stop
            while len(self._batches) > _MOST_BATCHES:
                del self._batches[next(iter(self._batches))]

    def take(self, pattern: ReadPattern, first: int, stop: int) -> list[blocks.Data]:
        """Return as many of these blocks as one batch has, if that is done or under way."""
        batch, skip = divmod(first, pattern.step)
        future = self._batches.get((pattern, batch))
        loaded = self._waiter.result(future) if future else None
        return loaded[skip : skip + stop - first] if loaded else []

    def clear(self) -> None:
        with self._lock:
            self._batches.clear()


def _load(layout: Layout, first: int, stop: int) -> list[blocks.Data]:
    """Return decoded blocks, or none on a failure, which the reader then meets at the block that has it."""
    try:
        return blocks.load(layout, first, stop)
    except (PakError, OSError):
        return []


class EntryReader:
    def __init__(self, cache_size: int, verify_on_open: bool, next_files: "NextFiles | None") -> None:
        self._verify_on_open = verify_on_open
        self._next_files = next_files
        self._verifying: dict[int, threading.Lock] = {}  # by inode
        self._verified: set[int] = set()
        self._blocks: Cache[blocks.Data] = Cache(cache_size)
        self._files: Cache[ReadPattern] = Cache(_LAYOUT_BYTES)
        self._ahead = ReadAhead()

    def read(self, entry: Entry, offset: int, size: int) -> bytes:
        if self._next_files and (data := self._next_files.take(entry, offset, size)):
            return data
        size = min(size, entry.size - offset)
        if size <= 0:
            return b""
        try:
            if size == entry.size <= _SMALL_FILE:
                layout = entry.archive.layout(entry.ref)
                if layout.block_size <= _SMALL_FILE:  # a larger block holds other files too, so cache it
                    return blocks.whole(layout)
            return self._read(entry, offset, size)
        except PakError as error:
            raise about(entry.label, error) from None

    def _read(self, entry: Entry, offset: int, size: int) -> bytes:
        pattern = self._files.get(entry.inode) or self._start(entry, keep=size < entry.size)
        layout = pattern.layout
        block_size = layout.block_size
        first, skip = divmod(layout.lead + offset, block_size)
        stop = first + -(-(skip + size) // block_size)
        if layout.count > pattern.step:
            self._ahead.advance(pattern, offset, size)
        pieces = self._pieces(entry.inode, pattern, first, stop, skip, size)
        last = skip + size - (stop - first - 1) * block_size
        if last < len(pieces[-1]):
            pieces[-1] = memoryview(pieces[-1])[:last]
        if skip:
            pieces[0] = memoryview(pieces[0])[skip:]
        return b"".join(pieces)

    def _start(self, entry: Entry, keep: bool) -> ReadPattern:
        layout = entry.archive.layout(entry.ref)
        pattern = ReadPattern(layout)
        if keep:
            # A layout of one block may hold that block's stored bytes.
            weight = _BYTES_A_BLOCK * layout.count + (min(layout.size, 1 << 17) if layout.count == 1 else 0)
            self._files.put(entry.inode, pattern, min(512 + weight, _LAYOUT_BYTES // 2))
        return pattern

    def _pieces(
        self, inode: int, pattern: ReadPattern, first: int, stop: int, skip: int, size: int
    ) -> list[blocks.Data | memoryview]:
        layout = pattern.layout
        pieces: list[blocks.Data | memoryview] = []
        number = first
        while number < stop:
            known = self._ahead.take(pattern, number, stop)
            if not known and (cached := self._blocks.get((inode, number))):
                known = [cached]
            if known:
                pieces += known
                number += len(known)
                continue
            end = min(stop, (number // pattern.step + 1) * pattern.step)
            for data in blocks.load(layout, number, end):
                # Whoever asked for a whole block has it now, and the kernel keeps its own copy.
                starts = (number - first) * layout.block_size - skip
                if starts < 0 or starts + len(data) > size:
                    self._blocks.put((inode, number), data, len(data))
                pieces.append(data)
                number += 1
        return pieces

    def verify_once(self, entry: Entry) -> None:
        """Check a file's hash if that was asked for. Only those who open the same file wait."""
        if self._verify_on_open:
            with self._verifying.setdefault(entry.inode, threading.Lock()):
                if entry.inode not in self._verified:
                    for _ in entry.stream(verify=True):
                        pass
                    self._verified.add(entry.inode)

    def close(self) -> None:
        next_files, self._next_files = self._next_files, None
        if next_files:
            next_files.close()
        self._ahead.clear()
        self._blocks.clear()
        self._files.clear()

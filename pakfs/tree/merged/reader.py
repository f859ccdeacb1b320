"""Read ranges of entries, decoding only the blocks that they touch."""

from collections.abc import Iterator

from pakfs.formats import blocks
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError, about
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.readahead import Progress, ReadAhead

DEFAULT_CACHE_SIZE = 128 << 20
_SMALL_FILE = 256 << 10
_LAYOUT_BYTES = 16 << 20
_BYTES_A_BLOCK = 80  # in a layout


class EntryReader:
    def __init__(self, cache_size: int) -> None:
        self._blocks: Cache[blocks.Data] = Cache(cache_size)
        self._files: Cache[Progress] = Cache(_LAYOUT_BYTES)
        self._ahead = ReadAhead()

    def read(self, entry: Entry, offset: int, size: int) -> bytes:
        size = min(size, entry.size - offset)
        if size <= 0:
            return b""
        try:
            if size == entry.size <= _SMALL_FILE:
                layout = entry.layer.archive.layout(entry.ref)
                if layout.block_size <= _SMALL_FILE:  # a larger block holds other files too, so cache it
                    return blocks.whole(layout)
            return self._read(entry, offset, size)
        except PakError as error:
            raise about(entry.label, error) from None

    def _read(self, entry: Entry, offset: int, size: int) -> bytes:
        progress = self._files.get(entry.inode) or self._start(entry, keep=size < entry.size)
        layout = progress.layout
        block_size = layout.block_size
        first, skip = divmod(layout.lead + offset, block_size)
        stop = first + -(-(skip + size) // block_size)
        if layout.count > progress.step:
            self._ahead.advance(progress, offset, size)
        pieces = self._pieces(entry.inode, progress, first, stop, skip, size)
        last = skip + size - (stop - first - 1) * block_size
        if last < len(pieces[-1]):
            pieces[-1] = memoryview(pieces[-1])[:last]
        if skip:
            pieces[0] = memoryview(pieces[0])[skip:]
        return b"".join(pieces)

    def _start(self, entry: Entry, keep: bool) -> Progress:
        layout = entry.layer.archive.layout(entry.ref)
        progress = Progress(layout)
        if keep:
            # A layout of one block may hold that block's stored bytes.
            weight = _BYTES_A_BLOCK * layout.count + (min(layout.size, 1 << 17) if layout.count == 1 else 0)
            self._files.put(entry.inode, progress, min(512 + weight, _LAYOUT_BYTES // 2))
        return progress

    def _pieces(
        self, inode: int, progress: Progress, first: int, stop: int, skip: int, size: int
    ) -> list[blocks.Data | memoryview]:
        layout = progress.layout
        pieces: list[blocks.Data | memoryview] = []
        number = first
        while number < stop:
            known = self._ahead.take(progress, number, stop)
            if not known and (cached := self._blocks.get((inode, number))):
                known = [cached]
            if known:
                pieces += known
                number += len(known)
                continue
            end = min(stop, (number // progress.step + 1) * progress.step)
            for data in blocks.load(layout, number, end):
                # Whoever asked for a whole block has it now, and the kernel keeps its own copy.
                starts = (number - first) * layout.block_size - skip
                if starts < 0 or starts + len(data) > size:
                    self._blocks.put((inode, number), data, len(data))
                pieces.append(data)
                number += 1
        return pieces

    def stream(self, entry: Entry, verify: bool) -> Iterator[blocks.Data]:
        try:
            yield from blocks.stream(entry.layer.archive.layout(entry.ref), verify)
        except PakError as error:
            raise about(entry.label, error) from None

    def close(self) -> None:
        self._ahead.clear()
        self._blocks.clear()
        self._files.clear()

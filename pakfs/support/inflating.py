"""A raw Deflate stream that can be read at any position, with nothing written to disk.

The first read inflates all of it, checks its CRC and keeps copies of the inflater on the way. After that,
a read starts from the nearest copy. Copies never change once shared, so threads need no lock to use them.
"""

import os
import threading
import zlib
from bisect import bisect_right
from collections import deque
from operator import attrgetter
from typing import NamedTuple

from pakfs.support.cache import Cache
from pakfs.support.errors import CorruptError
from pakfs.support.storage import Storage

PAGE = 1 << 16  # what is inflated and cached at a time
MOST_CHECKPOINTS = 1024  # of about 50 KiB each, so a member past 1 GiB has them further apart
_LEAST_SPACING = 16  # pages
_RECENT_POINTS = 8  # where reads ended, so that as many readers can each go on from there
_INPUT = 1 << 18
_FEED = 1 << 14  # a copy of the inflater keeps alive what is left of this
_CACHE_BYTES = 32 << 20  # for all members together


class _Shared:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Start afresh, as a forked child must: another thread of its parent may have held a lock."""
        self.pages: Cache[bytes] = Cache(_CACHE_BYTES)
        self.first_pass = threading.RLock()  # entered again by a member of a deflated member
        self.copying = threading.Lock()


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    # An inflater has a lock of its own, which a child must not inherit while a copy is being made.
    os.register_at_fork(
        before=lambda: _shared.copying.acquire(),
        after_in_parent=lambda: _shared.copying.release(),
        after_in_child=_shared.reset,
    )


class _Checkpoint(NamedTuple):
    page: int  # the next one to come out
    consumed: int  # bytes of the stream
    inflater: "zlib._Decompress"


class _Cursor:
    """One thread's position in the stream, which moves forward from a checkpoint."""

    def __init__(self, stream: Storage, start: _Checkpoint) -> None:
        self._stream = stream
        self.page, self._consumed = start.page, start.consumed
        with _shared.copying:
            self._inflater = start.inflater.copy()
        self._input = memoryview(b"")

    def next_page(self) -> bytes:
        """Return a whole page, or less at the end of the stream."""
        page = b""
        while len(page) < PAGE and not self._inflater.eof:
            if not self._input:
                size = min(_INPUT, self._stream.size - self._consumed)
                self._input = memoryview(self._stream.read(self._consumed, size))
            fed = self._input[:_FEED]
            piece = self._inflater.decompress(fed, PAGE - len(page))
            used = len(fed) - len(self._inflater.unconsumed_tail)
            if not (piece or used):
                break
            page += piece
            self._input = self._input[used:]
            self._consumed += used
        self.page += 1
        return page

    def checkpoint(self) -> _Checkpoint:
        return _Checkpoint(self.page, self._consumed, self._inflater.copy())


class InflatingStorage(Storage):
    def __init__(self, stream: Storage, size: int, crc: int) -> None:
        self.path = stream.path
        self.size = size
        self.mtime_ns = stream.mtime_ns
        self._stream = stream
        self._crc = crc
        self._token = object()  # names its pages in the cache, which must not keep it alive
        self._checkpoints: list[_Checkpoint] | None = None
        self._is_damaged = False
        self._recent: deque[_Checkpoint] = deque(maxlen=_RECENT_POINTS)

    def read(self, position: int, size: int) -> bytes:
        if position < 0 or position + size > self.size:
            raise self._past_the_end()
        if not size:
            return b""
        checkpoints = self._checked()
        first, skip = divmod(position, PAGE)
        pages = []
        cursor = None
        for number in range(first, (position + size - 1) // PAGE + 1):
            page = _shared.pages.get((self._token, number))
            if page is None:
                cursor = cursor or _Cursor(self._stream, self._nearest(checkpoints, number))
                while cursor.page < number:
                    self._advance(cursor)
                page = self._advance(cursor)
            pages.append(page)
        if cursor:
            self._recent.append(cursor.checkpoint())
        return b"".join(pages)[skip : skip + size]

    def close(self) -> None:
        self._recent.clear()

    def _nearest(self, checkpoints: list[_Checkpoint], page: int) -> _Checkpoint:
        by_page = attrgetter("page")
        regular = checkpoints[bisect_right(checkpoints, page, key=by_page) - 1]
        return max((regular, *(point for point in self._recent.copy() if point.page <= page)), key=by_page)

    def _advance(self, cursor: _Cursor) -> bytes:
        number = cursor.page
        try:
            page = cursor.next_page()
        except zlib.error:
            raise self._damaged() from None
        if len(page) != min(PAGE, self.size - number * PAGE):
            raise self._damaged()
        _shared.pages.put((self._token, number), page, len(page))
        return page

    def _checked(self) -> list[_Checkpoint]:
        if self._checkpoints is None:
            with _shared.first_pass:
                if self._is_damaged:
                    raise self._damaged()
                self._checkpoints = self._checkpoints or self._first_pass()
        return self._checkpoints

    def _first_pass(self) -> list[_Checkpoint]:
        count = self.size // PAGE + 1  # the last is short or empty, which shows that the stream ends there
        spacing = max(_LEAST_SPACING, -(-count // MOST_CHECKPOINTS))
        cursor = _Cursor(self._stream, _Checkpoint(0, 0, zlib.decompressobj(-zlib.MAX_WBITS)))
        checkpoints = []
        crc = 0
        for number in range(count):
            if number % spacing == 0:
                checkpoints.append(cursor.checkpoint())
            crc = zlib.crc32(self._advance(cursor), crc)
        if crc != self._crc:
            raise self._damaged()
        return checkpoints

    def _damaged(self) -> CorruptError:
        self._is_damaged = True
        name = os.path.basename(self.path)
        return CorruptError(f"{name} does not inflate to its size and checksum; the zip is damaged")

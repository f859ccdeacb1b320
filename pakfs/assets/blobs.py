"""`Blob`s that are made of others."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from pakfs.assets.source import Blob
from pakfs.support.errors import CorruptError


class Span(NamedTuple):
    """A range of a file."""

    file: Blob
    offset: int
    size: int

    def read(self, offset: int, size: int) -> bytes:
        wanted = max(0, min(size, self.size - offset))
        data = self.file.read(self.offset + offset, wanted) if wanted else b""
        if len(data) != wanted:
            raise CorruptError("a file of the asset has become shorter; open it again")
        return data


class JoinedBlobs:
    """Several blobs, end to end."""

    __slots__ = ("_parts", "_starts")

    def __init__(self, parts: Sequence[Blob]) -> None:
        self._parts = parts
        self._starts = [0, *accumulate(part.size for part in parts)]

    @property
    def size(self) -> int:
        return self._starts[-1]

    def read(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.size)
        pieces = []
        while offset < end:
            n = bisect_right(self._starts, offset) - 1
            stop = min(end, self._starts[n + 1])
            pieces.append(self._parts[n].read(offset - self._starts[n], stop - offset))
            offset = stop
        return b"".join(pieces)

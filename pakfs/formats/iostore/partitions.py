"""A container's data files: `X.ucas`, `X_s1.ucas` and so on."""

import os

from pakfs.support.errors import CorruptError, NotAnArchiveError
from pakfs.support.storage import Storage

_MOST_PARTITIONS = 1024


class Partitions(Storage):
    """The data files as one range of positions, in which each begins at a multiple of the partition size."""

    def __init__(self, toc: Storage, partition_size: int) -> None:
        self.opened: dict[int, Storage] = {}
        self._toc = toc
        self._partition_size = partition_size

    def open(self, count: int) -> list[CorruptError]:
        """Open the files, so that a later swap is noticed. Return which are missing; raise if all are."""
        missing = []
        for number in range(min(count, _MOST_PARTITIONS)):
            try:
                self._partition(number)
            except CorruptError as error:
                missing.append(error)
        if not self.opened:
            raise missing[0]
        return missing

    def locate(self, position: int, size: int) -> tuple[Storage, int]:
        """Return what to read a range from, and its position there."""
        number, inner = divmod(position, self._partition_size)
        return (self._partition(number), inner) if inner + size <= self._partition_size else (self, position)

    def read(self, position: int, size: int) -> bytes:
        pieces = []
        while size:
            number, inner = divmod(position, self._partition_size)
            length = min(size, self._partition_size - inner)
            pieces.append(self._partition(number).read(inner, length))
            position += length
            size -= length
        return b"".join(pieces)

    def _partition(self, number: int) -> Storage:
        if number not in self.opened:
            try:
                self.opened[number] = self._toc.sibling(f"_s{number}.ucas" if number else ".ucas")
            except FileNotFoundError as error:
                name = os.path.basename(error.filename or str(error))
                raise CorruptError(f"its data file {name} is missing; put it beside the .utoc") from None
            except NotAnArchiveError as error:
                raise CorruptError(f"its .ucas is {error}") from None
        return self.opened[number]

"""Where bulk data lies (`FByteBulkData`): inside its export, after the last export, or in a side file."""

import copy
import struct
from collections.abc import Collection
from typing import Any, NamedTuple, Self

from pakfs.assets.blobs import Span
from pakfs.assets.package import Package, PackageLoader, may_have_class
from pakfs.assets.package.bulk import (
    BAD_VERSION,
    COMPRESSED,
    DUPLICATED,
    UNUSED,
    WIDE_SIZES,
    BulkEntry,
    position_of,
)
from pakfs.assets.package.names import NAME
from pakfs.assets.source import Asset, Blob
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import I32, I64, U32, narrow_text
from pakfs.unreal.packages import HEADER_SUFFIXES

_WINDOW = 4096


class Payload(NamedTuple):
    """A range of one of a package's files."""

    suffix: str
    offset: int
    size: int
    flags: int = 0

    @property
    def duplicated(self) -> bool:
        """Whether the game has a second copy somewhere else."""
        return bool(self.flags & DUPLICATED)

    def file(self, asset: Asset) -> Blob | None:
        """Return the file that holds it; None if that is absent, or the range is not all in it."""
        file = asset.header if self.suffix in HEADER_SUFFIXES else asset.part(self.suffix)
        return file if file is not None and 0 <= self.offset <= file.size - self.size else None

    def span(self, asset: Asset) -> Span | None:
        file = self.file(asset)
        return None if file is None else Span(file, self.offset, self.size)


def open_only_export(loader: PackageLoader, asset: Asset, classes: Collection[str]) -> "ExportReader | None":
    """Return a reader if the package is cooked and has exactly one export of these engine classes."""
    if not may_have_class(asset, classes):
        return None
    package = loader.load(asset)
    indexes = exports_of(package, classes) if package.cooked else []
    return ExportReader(package, indexes[0]) if len(indexes) == 1 else None


def exports_of(package: Package, classes: Collection[str]) -> list[int]:
    """Return the indexes of a package's exports of these engine classes."""
    # One export for each class will do, since a map has thousands of few classes.
    samples = {export.class_ref: index for index, export in enumerate(package.exports)}
    wanted = {ref for ref, index in samples.items() if package.class_name(index) in classes}
    return [index for index, export in enumerate(package.exports) if export.class_ref in wanted]


class ExportReader:
    """A position in an export. It reads a little at a time, and steps over payloads without reading them."""

    def __init__(self, package: Package, index: int) -> None:
        self.package, self.index = package, index
        self.class_name = package.class_name(index)
        self.size = package.exports[index].size
        self.position = 0
        self._span = Span(package, package.exports[index].offset, self.size)
        self._window, self._window_at = b"", 0

    def skip(self, size: int) -> int:
        """Step over `size` bytes and return where they start."""
        start = self.position
        if start < 0 or not 0 <= size <= self.size - start:
            raise self.damaged("ends too early")
        self.position += size
        return start

    def take(self, size: int) -> bytes:
        start = self.skip(size)
        if not 0 <= start - self._window_at <= len(self._window) - size:
            self._window = self._span.read(start, max(size, _WINDOW))
            self._window_at = start
        return self._window[start - self._window_at : self.position - self._window_at]

    def span(self, size: int) -> Span:
        """Step over `size` bytes and return them, unread."""
        return Span(self._span.file, self._span.offset + self.skip(size), size)

    def within(self, span: Span) -> Self:
        """Return a reader of a payload that has fields of its own."""
        inner = copy.copy(self)
        inner._span, inner.size, inner.position, inner._window = span, span.size, 0, b""
        return inner

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def i32(self) -> int:
        return self._number(I32)

    def count(self, item_size: int, limit: int) -> int:
        """Read the number of items that follow, each of `item_size` bytes or more."""
        count = self.i32()
        if not 0 <= count <= min(limit, (self.size - self.position) // item_size):
            raise self.damaged(f"claims {count} items, past its end or the limit of {limit}")
        return count

    def string(self) -> str:
        """Read a short one-byte string."""
        return narrow_text(self.take(self.count(1, _WINDOW)).removesuffix(b"\0"))

    def name(self) -> str:
        """Read a name that has no number. Other bytes give an empty string, so that callers can probe."""
        position, number = self.unpack(NAME)
        names = self.package.names
        return str(names[position]) if number == 0 and 0 <= position < len(names) else ""

    def payload(self) -> Payload | None:
        """Read a bulk data record, or from 5.2 its index in the header's table. None if it has no data."""
        package = self.package
        if package.bulk_table:
            index = self.i32()
            if not 0 <= index < len(package.bulk_table):
                raise self.damaged(f"refers to bulk data {index} of {len(package.bulk_table)}")
            entry = package.bulk_table[index]
        else:
            entry = self._record()
        if entry.size < 0:
            raise self.damaged(f"claims bulk data of {entry.size} bytes")
        if entry.flags & UNUSED or not entry.size:
            return None
        if entry.flags & COMPRESSED:
            raise UnsupportedError("the package has compressed bulk data, which pakfs does not read")

        if entry.inline:
            return self._in_package(self.span(entry.size).offset, entry)
        is_absolute = entry.suffix and (package.bulk_table or package.is_zen)
        offset = entry.offset if is_absolute else position_of(entry, package.bulk_start)
        if entry.suffix:
            return Payload(entry.suffix, offset, entry.size, entry.flags)
        if offset < package.exports_end:
            raise self.damaged("has bulk data that overlaps the package's objects")
        return self._in_package(offset, entry)

    def _record(self) -> BulkEntry:
        flags = self._number(U32)
        number = I64 if flags & WIDE_SIZES else I32
        self.skip(number.size)  # the count of elements, which are bytes here
        size, offset = self._number(number), self._number(I64)
        if flags & BAD_VERSION:
            self.skip(2)
        if flags & DUPLICATED:
            self.skip(U32.size + number.size + I64.size)
        return BulkEntry(offset, -1, size, flags)

    def _in_package(self, offset: int, entry: BulkEntry) -> Payload:
        header = self.package.asset.header
        if offset < header.size:
            return Payload(self.package.suffix, offset, entry.size, entry.flags)
        return Payload(".uexp", offset - header.size, entry.size, entry.flags)

    def _number(self, layout: struct.Struct) -> int:
        value: int = self.unpack(layout)[0]
        return value

    def damaged(self, cause: str) -> CorruptError:
        return CorruptError(
            f"the {self.class_name} {cause}; the file is damaged, or the game has its own layout"
        )

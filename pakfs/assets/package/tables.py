"""A package's contents in neither form: what an edit changes, and what both header writers take."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.dependencies import Dependencies
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_header import LegacyExport
from pakfs.assets.package.model import Export, Package
from pakfs.assets.package.names import NameMapBuilder
from pakfs.assets.package.script_objects import Chain
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import ZenExport


class Import(NamedTuple):
    chain: Chain
    outer: int = 0  # a ref; only a legacy header stores it and the class
    class_chain: Chain = ()


@dataclass(slots=True)
class Row:
    """An export with its data. Its stored entries supply the fields that `Export` lacks."""

    export: Export  # with the offset and size that it had in the legacy form
    original: bytes = b""
    data: bytes = b""
    gap: bytes = b""  # what lies between it and the export before
    properties_end: int | None = None  # by default they grow as the data does
    legacy: LegacyExport | None = None
    zen: ZenExport | None = None

    @property
    def growth(self) -> int:
        return len(self.data) - len(self.original)


@dataclass(slots=True)
class Tables:
    name: str
    names: NameMapBuilder
    rows: list[Row]
    bulk: list[BulkEntry]
    start: int  # where the data began in the legacy form; positions inside the data count on that
    tail: bytes  # what follows the last export
    new_imports: list[Import] = field(default_factory=list)  # they follow those that the header has
    dependencies: list[Dependencies] | None = None  # None keeps those that the header has

    @classmethod
    def of(cls, package: Package) -> "Tables":
        body, start = package.body(), package.header_size
        rows = [Row(export) for export in package.exports]
        done = 0
        for row in _in_file_order(row for row in rows if row.export.size):
            at = row.export.offset - start
            row.gap, done = body[done:at], at + row.export.size
            row.data = row.original = body[at:done]
        for index, row in enumerate(rows):
            if isinstance(package, LegacyPackage):
                row.legacy = package.header.exports[index]
            elif isinstance(package, ZenPackage):
                row.zen = package.header.exports[index]
                if package.header.layout < (5, 3):
                    row.export = row.export._replace(offset=row.zen.cooked_offset)
                    start = min(start, row.export.offset) if index else row.export.offset
        names = NameMapBuilder(package.names)
        return cls(package.name, names, rows, list(package.bulk_table), start, body[done:])

    def offsets(self, start: int) -> list[int]:
        """Return where each export lies if the data begins at `start`."""
        offsets = {}
        for row in _in_file_order(self.rows):
            offsets[id(row)] = start + len(row.gap)
            start += len(row.gap) + len(row.data)
        return [offsets[id(row)] for row in self.rows]

    @property
    def exports_size(self) -> int:
        return sum(len(row.gap) + len(row.data) for row in self.rows)

    def body(self) -> bytes:
        """Return all that follows the header: the `.uexp`, and from 5.3 also a Zen package's data."""
        pieces = (piece for row in _in_file_order(self.rows) for piece in (row.gap, row.data))
        return b"".join([*pieces, self.tail])

    def stored_name(self, row: Row) -> tuple[int, int]:
        """Return the position and number of an export's name."""
        entry = row.legacy or row.zen
        return self.names.add(row.export.name, entry and (entry.name, entry.name_number))


def _in_file_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.export.offset, bool(row.export.size)))

"""A package's contents in neither form: what an edit changes, and what both header writers take."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.dependencies import Dependencies
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_header import PROPERTY_BOUNDS, LegacyExport
from pakfs.assets.package.limits import MAX_OUTERS
from pakfs.assets.package.model import Export, Package, too_deep
from pakfs.assets.package.names import NameMapBuilder
from pakfs.assets.package.script_objects import Chain
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import ZenExport


class Import(NamedTuple):
    chain: Chain
    outer: int = 0  # a ref; only a legacy header stores it and the class
    class_chain: Chain = ()


class Position(NamedTuple):
    """A field of an export's data that holds a position, and so waits for the package's final layout."""

    at: int
    layout: struct.Struct
    value: int
    export_start: int = 0  # how many times to add where its export starts
    bulk_start: int = 0  # how many times to add where the last export ends


@dataclass(slots=True)
class Row:
    """An export with its data. Its stored entries supply the fields that `Export` lacks."""

    export: Export  # with the offset and size that it had in the legacy form
    place: int  # the exports' data lies in this order
    index: int | None = None  # where the stored header has it
    model: int | None = None  # the index of the export that a new one is copied from
    original: bytes = b""
    data: bytes = b""
    gap: bytes = b""  # what lies between it and the export before
    properties_end: int | None = None  # by default they grow as the data does
    positions: Sequence[Position] | None = None  # None if they are to be found in `original`
    legacy: LegacyExport | None = None
    zen: ZenExport | None = None
    keeps_hash: bool = False  # whether that of `zen` still fits its path

    @property
    def growth(self) -> int:
        return len(self.data) - len(self.original)

    @property
    def stored_properties_end(self) -> int | None:
        bounds = self.legacy and self.legacy.property_bounds
        return PROPERTY_BOUNDS.unpack(bounds)[1] if bounds else None


@dataclass(slots=True)
class Tables:
    package: Package  # that they were read from
    name: str
    source_name: str  # in a Zen package of UE4, the name that its exports are imported under
    names: NameMapBuilder
    rows: list[Row]
    bulk: list[BulkEntry]
    start: int  # where the data began in the legacy form; positions inside the data count on that
    tail: bytes  # what follows the last export
    stored_imports: int  # how many the header has
    new_imports: list[Import] = field(default_factory=list)
    # None keeps the header's. In Zen before 5.3, which has a graph instead, only those to add to that.
    dependencies: list[Dependencies] | None = None
    side_files: dict[str, bytes] = field(default_factory=dict)  # those that were written anew

    @classmethod
    def of(cls, package: Package) -> "Tables":
        body, start = package.body(), package.header_size
        rows = [Row(export, 0, index) for index, export in enumerate(package.exports)]
        done = 0
        for row in sorted((row for row in rows if row.export.size), key=lambda row: row.export.offset):
            at = row.export.offset - start
            row.gap, done = body[done:at], at + row.export.size
            row.data = row.original = body[at:done]
        name = source_name = package.name
        imports = package.import_count
        if isinstance(package, LegacyPackage):
            for row, entry in zip(rows, package.header.exports, strict=True):
                row.legacy = entry
        elif isinstance(package, ZenPackage):
            source_name, imports = package.source_name, len(package.import_ids)
            for row, stored in zip(rows, package.header.exports, strict=True):
                row.zen, row.keeps_hash = stored, True
                if package.has_graph:
                    row.export = row.export._replace(offset=stored.cooked_offset)
            if package.has_graph:
                start = min((row.export.offset for row in rows), default=start)
        for place, row in enumerate(sorted(rows, key=lambda row: (row.export.offset, bool(row.export.size)))):
            row.place = place
        names, bulk = NameMapBuilder(package.names), list(package.bulk_table)
        return cls(package, name, source_name, names, rows, bulk, start, body[done:], imports)

    def chain(self, ref: int) -> Chain:
        """Return the names of an object's package, of its outers and of itself."""
        names: list[str] = []
        while ref > 0:
            if len(names) == MAX_OUTERS:
                raise too_deep()
            names.append(self.rows[ref - 1].export.name)
            ref = self.rows[ref - 1].export.outer_ref
        if ~ref >= self.stored_imports:
            return *self.new_imports[~ref - self.stored_imports].chain, *reversed(names)
        return *(self.package.chain(ref) if ref else (self.name,)), *reversed(names)

    def offsets(self, start: int) -> list[int]:
        """Return where each export lies if the data begins at `start`."""
        offsets = {}
        for row in self._in_file_order():
            offsets[row.place] = start + len(row.gap)
            start += len(row.gap) + len(row.data)
        return [offsets[row.place] for row in self.rows]

    @property
    def exports_size(self) -> int:
        return sum(len(row.gap) + len(row.data) for row in self.rows)

    def body(self) -> bytes:
        """Return all that follows the header: the `.uexp`, and from 5.3 also a Zen package's data."""
        pieces = (piece for row in self._in_file_order() for piece in (row.gap, row.data))
        return b"".join([*pieces, self.tail])

    def stored_name(self, row: Row) -> tuple[int, int]:
        """Return the position and number of an export's name."""
        entry = row.legacy or row.zen
        return self.names.add(row.export.name, entry and (entry.name, entry.name_number))

    def _in_file_order(self) -> list[Row]:
        return sorted(self.rows, key=lambda row: row.place)

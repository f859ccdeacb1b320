"""Write an export together with its bulk data: the mips of a texture, or the audio of a sound."""

import struct
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pakfs.assets.package.bulk import (
    BAD_VERSION,
    COMPRESSED,
    DUPLICATED,
    NO_OFFSET_FIXUP,
    WIDE_SIZES,
    BulkEntry,
    find_records,
)
from pakfs.assets.package.positions import inline_owners
from pakfs.assets.package.tables import Position, Tables
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32, I64
from pakfs.unreal.packages import BULK_SUFFIXES, MAGIC


class Bulk(NamedTuple):
    """One `FByteBulkData`. Its flags put the payload inline, after the exports, or in a side file."""

    data: bytes
    flags: int


class Skip(NamedTuple):
    """An offset of `size` bytes, and then the pieces whose end it points to."""

    over: Sequence["bytes | Bulk"]
    size: int
    relative: bool  # whether it counts from its own start, and not from the package's


Piece = bytes | Bulk | Skip


def set_pieces(tables: Tables, index: int, pieces: Sequence[Piece]) -> None:
    """Replace an export's data, the bulk table, the side files and what follows the last export."""
    row, package = tables.rows[index], tables.package
    if others := bulk_owners(tables, set(range(len(tables.rows))) - {index}, inline_records=False):
        raise EditError(
            f"{tables.rows[min(others)].export.name} has bulk data too, so pakfs cannot replace that of "
            f"{row.export.name}; keep its size"
        )
    writer = _Writer(tables, index)
    writer.write(pieces)
    row.data, row.positions = bytes(writer.data), writer.positions
    tables.bulk = writer.entries
    tables.tail = bytes(writer.files.pop(None, b"")) + MAGIC * tables.tail.endswith(MAGIC)
    old_suffixes = {*BULK_SUFFIXES, *filter(None, (entry.suffix for entry in package.bulk_table))}
    tables.side_files = {suffix: b"" for suffix in sorted(old_suffixes) if package.asset.part(suffix)}
    tables.side_files |= {suffix: bytes(data) for suffix, data in writer.files.items() if suffix}


def bulk_owners(tables: Tables, among: Collection[int], inline_records: bool = True) -> set[int]:
    """Return those of some exports that are known to have bulk data, counting inline records or not."""
    if entries := tables.package.bulk_table:
        stated = {entry.owner - 1 for entry in entries if 0 < entry.owner <= len(tables.rows)}
        stated |= {owners[0] for owners in inline_owners(tables).values() if len(owners) == 1}
        return stated.intersection(among)
    return {
        index
        for index, row in enumerate(tables.rows)
        if index in among
        for end, record in find_records(row.original)
        if not record.inline or (inline_records and record.offset == row.export.offset + end)
    }


class _Writer:
    def __init__(self, tables: Tables, index: int) -> None:
        self.data = bytearray()
        self.positions: list[Position] = []
        self.entries: list[BulkEntry] = []
        self.files: dict[str | None, bytearray] = {}  # by suffix; None is the place after the last export
        self._package = package = tables.package
        # One real file names no owner, and is given back as it was.
        self._owner = index + 1 if any(entry.owner for entry in package.bulk_table) else 0

    def write(self, pieces: Sequence[Piece]) -> None:
        for piece in pieces:
            if isinstance(piece, Bulk):
                self._write_bulk(piece)
            elif isinstance(piece, Skip):
                at, layout = len(self.data), I64 if piece.size == I64.size else I32
                self.data += bytes(layout.size)
                self.write(piece.over)
                end = len(self.data) - at * piece.relative
                self.positions.append(Position(at, layout, end, export_start=not piece.relative))
            else:
                self.data += piece

    def _write_bulk(self, bulk: Bulk) -> None:
        if bulk.flags & (COMPRESSED | DUPLICATED | BAD_VERSION):
            raise EditError("its bulk data is compressed or stored twice, which pakfs does not write")
        entry = BulkEntry(0, -1, len(bulk.data), bulk.flags, owner=self._owner)
        if self._package.bulk_table:
            self.data += I32.pack(len(self.entries))
        else:
            form = "<I2q8x" if bulk.flags & WIDE_SIZES else "<I2i8x"
            self.data += struct.pack(form, bulk.flags, entry.size, entry.size)
        at = len(self.data) - I64.size
        file = self.data if entry.inline else self.files.setdefault(entry.suffix, bytearray())
        entry = entry._replace(offset=len(file))
        file += bulk.data
        if self._package.bulk_table:
            self.entries.append(entry)
        else:
            self.positions.append(Position(at, I64, entry.offset, entry.inline, self._bulk_starts(entry)))

    def _bulk_starts(self, record: BulkEntry) -> int:
        """Return how many times a record's offset includes the end of the exports; see `position_of`."""
        is_absolute = bool(record.flags & NO_OFFSET_FIXUP)
        if record.suffix:
            return 0 if is_absolute or self._package.is_zen else -1
        return is_absolute and not record.inline

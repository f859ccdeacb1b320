"""Keep the positions in export data and in the bulk table right, when an edit moves or resizes exports."""

import re
import struct
from collections.abc import Iterator, Sequence

from pakfs.assets.package.bulk import (
    BulkEntry,
    counts_from_bulk_start,
    find_records,
    position_of,
    relative_records,
    with_end_records_moved,
    with_offsets,
)
from pakfs.assets.package.model import Package
from pakfs.assets.package.names import NAME
from pakfs.assets.package.tables import Position, Row, Tables
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32, I64
from pakfs.unreal.paths import first_of

_KEEP_SIZES = "make only edits that keep every size and add no name, such as to numbers"
_MOST_OWNER_TESTS = 5_000_000
_PIXEL_FORMAT = re.compile(rb"\0\0\0(PF_\w{1,32})\0")
_BEFORE_PIXEL_FORMAT = 13  # a texture's width, height and slices, and the first byte of the string's length


def find_positions(data: bytes, offset: int, names: Sequence[str]) -> Iterator[tuple[int, struct.Struct]]:
    """Yield each field that holds a position inside its own export, which lies at `offset` in the package.

    Before 5.2 those are the records of inline payloads, and in UE4 a texture's skip offset too.
    """
    for end, record in find_records(data):
        if record.inline and record.offset == offset + end:
            yield end - I64.size, I64
    for match in _PIXEL_FORMAT.finditer(data):
        for layout in (I64, I32):  # from 4.20, and before
            at = match.start() - _BEFORE_PIXEL_FORMAT - layout.size
            position, number = NAME.unpack_from(data, at - NAME.size) if at >= NAME.size else (-1, 0)
            is_named = not number and 0 <= position < len(names) and names[position] == match[1].decode()
            if is_named and at < layout.unpack_from(data, at)[0] - offset <= len(data):
                yield at, layout
                break


def write_positions(tables: Tables, start: int) -> list[str]:
    """Correct the positions in the data for exports that begin at `start`. Return warnings."""
    stale, bulk_start = [], start + tables.exports_size
    for row, offset in zip(tables.rows, tables.offsets(start), strict=True):
        positions = row.positions
        if positions is None:
            if tables.bulk or (offset == row.export.offset and not row.growth):
                continue
            fields = list(find_positions(row.original, row.export.offset, tables.package.names))
            positions = [position for field in fields if (position := _follow(row, *field))]
            stale += [row.export.name] * (len(positions) < len(fields))
        if positions:
            data = bytearray(row.data)
            for at, layout, value, export_starts, bulk_starts in positions:
                layout.pack_into(data, at, value + export_starts * offset + bulk_starts * bulk_start)
            row.data = bytes(data)
    cause = "the edit moved bulk data that records its own position, and whether a game minds is unknown"
    return [f"{first_of(stale)}: {cause}; if it does, {_KEEP_SIZES}"] if stale else []


def _follow(row: Row, at: int, layout: struct.Struct) -> Position | None:
    """Find a field of the original data in the edited data."""
    if (shift := _shift(row, at, at + layout.size)) is None:
        return None
    value = layout.unpack_from(row.original, at)[0] - row.export.offset + shift
    return Position(at + shift, layout, value, export_start=1)


def _shift(row: Row, start: int, stop: int) -> int | None:
    """Return how far some original bytes have moved in their export: mostly as far as it has grown."""
    shifts = (by for by in (row.growth, 0) if start + by >= 0)
    return next((by for by in shifts if row.data.startswith(row.original[start:stop], start + by)), None)


def move_records(tables: Tables, growth: int) -> None:
    """Correct the records of before 5.2 that depend on the end of the exports, which moved by `growth`."""
    if not growth or tables.bulk:
        return
    package = tables.package
    rows, start = [row for row in tables.rows if row.positions is None], package.bulk_start
    if first := next((row for row in rows if counts_from_bulk_start(row.original, start)), None):
        old = [record for row in rows for record in relative_records(row.original, start).values()]
        new = [relative_records(row.data, start) for row in rows]
        # A search finds them. None was missed or imagined if together they fill their files.
        if old != [record for records in new for record in records.values()] or not _fill_files(package, old):
            raise EditError(
                f"{first.export.name}: it finds its data in the .ubulk by the package's size, "
                f"and pakfs cannot account for all of that data, so {_KEEP_SIZES}"
            )
        for row, records in zip(rows, new, strict=True):
            row.data = with_offsets(
                row.data, {end: record.offset - growth for end, record in records.items()}
            )
    for row in rows:
        row.data = with_end_records_moved(row.data, range(package.exports_end, package.size), growth)


def _fill_files(package: Package, records: list[BulkEntry]) -> bool:
    ends: dict[str, int] = {}
    for record in sorted(records):
        suffix = record.suffix or ""
        if position_of(record, package.bulk_start) != ends.get(suffix, 0):
            return False
        ends[suffix] = ends.get(suffix, 0) + record.size
    files = ((package.asset.part(suffix), end) for suffix, end in ends.items())
    return all(file is None or file.size == end for file, end in files)


def move_inline_entries(tables: Tables) -> None:
    """Correct the bulk table, where an inline payload's offset counts from the start of its export."""
    rows = tables.rows
    if not any(row.growth and row.positions is None for row in rows):
        return
    for number, owners in inline_owners(tables).items():
        if not any(rows[index].growth and rows[index].positions is None for index in owners):
            continue
        entry = tables.bulk[number]
        shifts = {_shift(rows[index], entry.offset - I32.size, entry.offset + entry.size) for index in owners}
        if len(shifts) > 1 or (shift := shifts.pop()) is None:
            name = next(rows[index].export.name for index in owners if rows[index].growth)
            raise EditError(
                f"{name}: pakfs cannot tell where its bulk data would lie afterwards, "
                "so make only edits that keep its size, such as to numbers"
            )
        tables.bulk[number] = entry._replace(offset=entry.offset + shift)


def inline_owners(tables: Tables) -> dict[int, list[int]]:
    """Return, for each inline entry of the stored bulk table, the exports that may hold its payload.

    Zen does not store that. An entry's number stands just before its payload, but the number 0 stands in many
    places. So it also counts that entries are numbered in the order of the data, and cannot overlap.
    """
    entries, rows = tables.package.bulk_table, tables.rows
    if len(entries) * len(rows) > _MOST_OWNER_TESTS and not all(entry.owner for entry in entries):
        raise EditError(f"the package has too much bulk data to tell whose each is, so {_KEEP_SIZES}")
    owners: dict[int, list[int]] = {}
    following = len(rows), 0  # the place of the next payload's export, and where it starts in that
    for number, entry in reversed(list(enumerate(entries))):
        if not entry.inline or entry.offset < I32.size:
            continue
        mark, at, end = I32.pack(number), entry.offset - I32.size, entry.offset + entry.size
        candidates = [
            index
            for index in ([entry.owner - 1] if 0 < entry.owner <= len(rows) else range(len(rows)))
            if end <= len(rows[index].original) and rows[index].original.startswith(mark, at)
        ]
        candidates = [index for index in candidates if (rows[index].place, end) <= following] or candidates
        # A payload is often the last thing in its export, which no chance match is.
        owners[number] = [index for index in candidates if end == len(rows[index].original)] or candidates
        if len(owners[number]) == 1:
            following = rows[owners[number][0]].place, at
    return owners

"""Keep the stored positions of bulk data right when an edit moves or resizes exports."""

from pakfs.assets.package.bulk import (
    BulkEntry,
    counts_from_bulk_start,
    holds_own_position,
    position_of,
    relative_records,
    with_end_records_moved,
    with_offsets,
)
from pakfs.assets.package.model import Package
from pakfs.assets.package.tables import Tables
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32
from pakfs.unreal.paths import first_of

_KEEP_SIZES = "make only edits that keep every size and add no name, such as to numbers"
_MOST_OWNER_TESTS = 5_000_000


def move_records(package: Package, tables: Tables, growth: int) -> None:
    """Correct the records of before 5.2 that depend on the end of the exports, which moved by `growth`."""
    if not growth or tables.bulk:
        return
    rows, start = tables.rows, package.bulk_start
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


def stale_positions(tables: Tables, start: int) -> list[str]:
    """Return a warning if an inline payload of before 5.2 no longer lies where its record says."""
    stale = [
        row.export.name
        for row, offset in zip(tables.rows, tables.offsets(start), strict=True)
        if not tables.bulk
        and (offset != row.export.offset or row.growth)
        and holds_own_position(row.original, row.export.offset)
        and not holds_own_position(row.data, offset)
    ]
    cause = "the edit moved bulk data that records its own position, and whether a game minds is unknown"
    return [f"{first_of(stale)}: {cause}; if it does, {_KEEP_SIZES}"] if stale else []


def move_inline_entries(tables: Tables) -> None:
    """Correct the bulk table. An inline offset counts from its export's start, and its index precedes it."""
    rows = tables.rows
    if not any(row.growth for row in rows):
        return
    if len(tables.bulk) * len(rows) > _MOST_OWNER_TESTS and not all(entry.owner for entry in tables.bulk):
        raise EditError(f"the package has too much bulk data to tell whose each is, so {_KEEP_SIZES}")
    for number, entry in enumerate(tables.bulk):
        if not entry.inline or entry.offset < I32.size:
            continue
        at, end = entry.offset - I32.size, entry.offset + entry.size
        owners = [
            row
            for row in ([rows[entry.owner - 1]] if 0 < entry.owner <= len(rows) else rows)
            if end <= len(row.original) and row.original.startswith(I32.pack(number), at)
        ]
        if not any(row.growth for row in owners):
            continue
        row = owners[0]
        # Properties come first, so the payload has mostly moved with them.
        shifts = [by for by in (row.growth, 0) if row.data.startswith(row.original[at:end], max(0, at + by))]
        if len(owners) > 1 or not shifts:
            raise EditError(
                f"{row.export.name}: pakfs cannot tell where its bulk data would lie afterwards, "
                "so make only edits that keep its size, such as to numbers"
            )
        tables.bulk[number] = entry._replace(offset=entry.offset + shifts[0])

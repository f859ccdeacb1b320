"""Put changed export data back into a package.

Names are only appended and no import or export moves in its table, so all other bytes stay valid.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pakfs.assets.package.bulk import (
    BulkEntry,
    counts_from_bulk_start,
    holds_own_position,
    position_of,
    relative_records,
    with_end_records_moved,
    with_offsets,
)
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_header import PROPERTY_BOUNDS, RESOURCE_LAYOUTS
from pakfs.assets.package.legacy_summary import patch_summary
from pakfs.assets.package.limits import numbers_in_range
from pakfs.assets.package.model import Package
from pakfs.assets.package.names import may_use_names, pack_legacy_names
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import pack_zen_header
from pakfs.assets.source import Compiled, EditError
from pakfs.unreal.binary import I32
from pakfs.unreal.paths import first_of

_KEEP_SIZES = "make only edits that keep every size and add no name, such as to numbers"
_MOST_OWNER_TESTS = 5_000_000


class _Edit(NamedTuple):
    """The data of every export, before and after."""

    old: list[bytes]
    new: list[bytes]
    body: bytes  # all that follows the header, afterwards

    def growth(self, index: int) -> int:
        return len(self.new[index]) - len(self.old[index])

    def shifts(self, offsets: Sequence[int]) -> list[int]:
        """Return how far each export moves, if they lie at these offsets."""
        shifts, total = [0] * len(offsets), 0
        for index in sorted(range(len(offsets)), key=offsets.__getitem__):
            shifts[index] = total
            total += self.growth(index)
        return shifts


def rewrite(
    package: Package,
    exports: Mapping[int, bytes],
    names: Sequence[str] = (),
    properties_end: Mapping[int, int] | None = None,
) -> Compiled:
    """Return the package with new data for some exports, by index, and with `names` after its own.

    The result has the header's file and any `.uexp`, changed or not. `properties_end` says where an
    export's properties now end, from its start; by default they grow as the export does.
    """
    edit = _splice(package, exports)
    with numbers_in_range():
        if isinstance(package, ZenPackage):
            return _rewrite_zen(package, edit, names)
        assert isinstance(package, LegacyPackage)
        return _rewrite_legacy(package, edit, names, properties_end or {})


def _splice(package: Package, changed: Mapping[int, bytes]) -> _Edit:
    body = package.body()
    old, new = [b""] * len(package.exports), [b""] * len(package.exports)
    pieces, done = [], 0
    for index, export in sorted(enumerate(package.exports), key=lambda item: item[1].offset):
        start = export.offset - package.header_size
        if export.size:
            old[index] = body[start : start + export.size]
            new[index] = changed.get(index, old[index])
            pieces += [body[done:start], new[index]]
            done = start + export.size
        elif changed.get(index):
            raise EditError(f"{export.name}: this export is empty in the game, and cannot be given data")
    return _Edit(old, new, b"".join([*pieces, body[done:]]))


def _rewrite_legacy(
    package: LegacyPackage, edit: _Edit, names: Sequence[str], properties_end: Mapping[int, int]
) -> Compiled:
    header = package.header
    added = pack_legacy_names(names)
    if added and not package.cooked:
        raise EditError("the package is not cooked, so pakfs cannot add a name to it; edit it in the editor")
    growth = len(added) + sum(map(edit.growth, range(len(edit.old))))
    if growth and not package.bulk_table:
        moved = _with_side_records_moved(package, edit, growth)
        moved = [
            with_end_records_moved(data, range(package.exports_end, package.size), growth) for data in moved
        ]
        edit = _splice(package, dict(enumerate(moved)))
    shifts = [len(added) + shift for shift in edit.shifts([export.offset for export in header.exports])]

    data = bytearray(header.data)
    for index, export in enumerate(header.exports):
        export = export._replace(size=len(edit.new[index]), offset=export.offset + shifts[index])
        if export.property_bounds:
            start, end = PROPERTY_BOUNDS.unpack(export.property_bounds)
            end = properties_end.get(index, end + edit.growth(index))
            export = export._replace(property_bounds=PROPERTY_BOUNDS.pack(start, end))
        layout = header.layouts.exports
        layout.pack_into(data, header.summary["export_offset"] + index * layout.size, *export)
    table = _moved_bulk_table(package, edit, [resource.owner for resource in header.resources])
    for index, resource in enumerate(header.resources):
        layout = RESOURCE_LAYOUTS[header.resource_version]
        at = header.summary["resource_offset"] + 8 + index * layout.size
        layout.pack_into(data, at, *resource._replace(offset=table[index].offset))
    data[header.names_end : header.names_end] = added

    summary = dict(header.summary)
    for field, value in header.summary.items():
        if value > 0 and field.endswith("_offset") and field != "name_offset":
            summary[field] += len(added)
        elif value > 0 and field in ("bulk_start", "payload_table"):
            summary[field] += growth
    summary["name_count"] += len(names)
    summary["generation_names"] += len(names)
    if "used_names" in summary:
        # A conversion to Zen drops the names past this count.
        unused = range(max(0, summary["used_names"]), len(header.names))
        if names or any(may_use_names(unused, new, old) for new, old in zip(edit.new, edit.old, strict=True)):
            summary["used_names"] = summary["name_count"]
    data[: summary["name_offset"]] = patch_summary(header.data, header.version, summary, len(data))

    warnings = _stale_positions(package, edit, [export.offset for export in header.exports], shifts)
    if package.uexp is None:
        return Compiled({package.suffix: bytes(data) + edit.body}, warnings)
    return Compiled({package.suffix: bytes(data), ".uexp": edit.body}, warnings)


def _rewrite_zen(package: ZenPackage, edit: _Edit, names: Sequence[str]) -> Compiled:
    header = package.header
    offsets = [export.cooked_offset for export in header.exports]
    shifts = edit.shifts(offsets)
    exports = [
        export._replace(size=len(data), cooked_offset=export.cooked_offset + shift)
        for export, data, shift in zip(header.exports, edit.new, shifts, strict=True)
    ]
    header = dataclasses.replace(
        header,
        names=header.names.extended(names, header.layout < (5, 0)),
        exports=exports,
        bundles=header.bundles_for(exports),
        bulk=_moved_bulk_table(package, edit, [0] * len(header.bulk)),
    )
    warnings = _stale_positions(package, edit, offsets, shifts)
    return Compiled({package.suffix: pack_zen_header(header) + edit.body}, warnings)


def _with_side_records_moved(package: Package, edit: _Edit, growth: int) -> list[bytes]:
    """Older records count their place in a side file from the end of the exports, which an edit moves."""
    start = package.bulk_start
    first = next((at for at, data in enumerate(edit.old) if counts_from_bulk_start(data, start)), None)
    if first is None:
        return edit.new
    old, new = ([relative_records(data, start) for data in side] for side in (edit.old, edit.new))
    records = [record for found in old for record in found.values()]
    # They are found by a search. None was missed or imagined if together they fill their files.
    if records != [record for found in new for record in found.values()] or not _fill_files(package, records):
        raise EditError(
            f"{package.exports[first].name}: it finds its data in the .ubulk by the package's size, "
            f"and pakfs cannot account for all of that data, so {_KEEP_SIZES}"
        )
    return [
        with_offsets(data, {end: record.offset - growth for end, record in found.items()})
        for data, found in zip(edit.new, new, strict=True)
    ]


def _fill_files(package: Package, records: list[BulkEntry]) -> bool:
    ends: dict[str, int] = {}
    for record in sorted(records):
        suffix = record.suffix or ""
        if position_of(record, package.bulk_start) != ends.get(suffix, 0):
            return False
        ends[suffix] = ends.get(suffix, 0) + record.size
    files = ((package.asset.part(suffix), end) for suffix, end in ends.items())
    return all(file is None or file.size == end for file, end in files)


def _stale_positions(package: Package, edit: _Edit, offsets: list[int], shifts: list[int]) -> list[str]:
    if package.bulk_table:
        return []
    stale = [
        export.name
        for index, export in enumerate(package.exports)
        if (shifts[index] or edit.growth(index))
        and holds_own_position(edit.old[index], offsets[index])
        and not holds_own_position(edit.new[index], offsets[index] + shifts[index])
    ]
    if not stale:
        return []
    return [
        f"{first_of(stale)}: the edit moved bulk data that records its own position, and whether a game "
        f"minds is unknown; if it does, {_KEEP_SIZES}"
    ]


def _moved_bulk_table(package: Package, edit: _Edit, owners: Sequence[int]) -> list[BulkEntry]:
    """An inline payload's offset counts from the start of its export, and its index stands before it."""
    table = list(package.bulk_table)
    resized = [index for index in range(len(edit.old)) if edit.growth(index)]
    if len(table) * len(edit.old) > _MOST_OWNER_TESTS and resized and not all(owners):
        raise EditError(f"the package has too much bulk data to tell whose each is, so {_KEEP_SIZES}")

    for number, entry in enumerate(table):
        if not (resized and entry.inline and entry.offset >= 4):
            continue
        mark, at = I32.pack(number), entry.offset - 4
        known = 0 < owners[number] <= len(edit.old)
        found = [
            index
            for index in ([owners[number] - 1] if known else range(len(edit.old)))
            if entry.offset + entry.size <= len(edit.old[index]) and edit.old[index].startswith(mark, at)
        ]
        if not any(map(edit.growth, found)):
            continue
        index = found[0]
        payload = edit.old[index][at : entry.offset + entry.size]
        # Properties come first, so the payload has mostly moved with them.
        shifts = [
            by for by in (edit.growth(index), 0) if edit.new[index].startswith(payload, max(0, at + by))
        ]
        if len(found) > 1 or not shifts:
            raise EditError(
                f"{package.exports[index].name}: pakfs cannot tell where its bulk data would lie afterwards, "
                "so make only edits that keep its size, such as to numbers"
            )
        table[number] = entry._replace(offset=entry.offset + shifts[0])
    return table

"""Write a legacy header: a stored or blank one, with its tables replaced and every other byte kept."""

import itertools
import struct

from pakfs.assets.package.legacy_header import (
    PROPERTY_BOUNDS,
    RESOURCE_LAYOUTS,
    LegacyExport,
    LegacyHeader,
    LegacyImport,
)
from pakfs.assets.package.legacy_summary import COOKED, Summary, pack_summary
from pakfs.assets.package.limits import damaged
from pakfs.assets.package.model import PUBLIC, STANDALONE
from pakfs.assets.package.names import NAME, POSITION_BITS, may_use_names, pack_legacy_names
from pakfs.assets.package.tables import Row, Tables
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32, pack_string

# The tables in the cooker's order, which decides between those that start at the same offset.
_TABLES = (
    *("name", "soft_path", "text", "import", "export", "cell_export", "cell_import", "metadata", "depends"),
    *("soft_package", "searchable_names", "thumbnail", "hierarchy", "registry", "tile", "dependency"),
    "resource",
)
_IMPORT_WITH_NAME = 40  # bytes

Replacements = dict[str, tuple[int, bytes]]  # by table: how many bytes go at its start, and what comes there


def write_legacy_header(header: LegacyHeader, tables: Tables, least_size: int = 0) -> bytes:
    """Return `header` with these tables, padded to `least_size`."""
    summary = dict(header.summary)
    imports = _pack_imports(header, tables)
    entries = [_export_entry(tables, row) for row in tables.rows]
    added = len(entries) - len(header.exports)
    new: Replacements = {
        "name": _names(header, tables, summary),
        "import": imports,
        "export": (header.layouts.exports.size * len(header.exports), b""),
        "depends": (max(0, -4 * added), bytes(max(0, 4 * added))),  # an empty list for each export
        "dependency": _dependencies(tables, entries, summary),
        "resource": _resources(header, tables, summary),
    }
    if not summary["depends_offset"]:  # 4.14 and 4.15 have the table after the exports, and no offset for it
        (shrinkage, zeros), end = new.pop("depends"), summary["export_offset"] + new["export"][0]
        if summary["registry_offset"] - end >= 4 * len(header.exports):
            new["export"] = new["export"][0] + shrinkage, zeros
    preamble = header.preamble
    if tables.name != tables.package.name and preamble.name.startswith("/"):
        preamble = preamble._replace(stored_name=pack_string(tables.name))
    summary_growth = len(preamble.stored_name) - len(header.preamble.stored_name)
    size = len(header.data) + summary_growth + header.layouts.exports.size * len(entries)
    size += sum(len(packed) - old_size for old_size, packed in new.values())
    if size != len(header.data) and not header.preamble.flags & COOKED:
        raise EditError(
            "the package is not cooked, so pakfs cannot add names or objects to it; edit it in the editor"
        )
    padding = bytes(max(0, least_size - size))
    size += len(padding)
    new["dependency"] = new["dependency"][0], new["dependency"][1] + padding
    exports = (entry._replace(offset=at) for entry, at in zip(entries, tables.offsets(size), strict=True))
    new["export"] = (
        new["export"][0],
        b"".join(itertools.starmap(header.layouts.exports.pack, exports)) + new["export"][1],
    )

    summary["import_count"] += len(tables.new_imports)
    summary["export_count"] = len(entries)
    summary["generation_exports"] += added
    old_end = max((e.offset + e.size for e in header.exports if e.size), default=len(header.data))
    for field in ("bulk_start", "payload_table"):
        if summary.get(field, 0) > 0:
            summary[field] += size + tables.exports_size - old_end
    rest = _splice(header, new, summary, summary_growth)
    return pack_summary(preamble._replace(header_size=size), header.version, summary) + rest


def _splice(header: LegacyHeader, new: Replacements, summary: Summary, growth: int) -> bytes:
    """Return what follows a summary that grew by `growth`, and move its offsets to match."""
    places = [(summary.get(f"{table}_offset", 0), rank, table) for rank, table in enumerate(_TABLES)]
    pieces, done = [], header.summary["name_offset"]
    for offset, _, table in sorted(place for place in places if place[0] > 0):
        summary[f"{table}_offset"] += growth
        old_size, packed = new.get(table, (0, b""))
        if old_size or packed:
            if not done <= offset <= len(header.data) - old_size:
                raise damaged("has tables that overlap or lie outside its header")
            pieces += [header.data[done:offset], packed]
            done, growth = offset + old_size, growth + len(packed) - old_size
    return b"".join([*pieces, header.data[done:]])


def _names(header: LegacyHeader, tables: Tables, summary: Summary) -> tuple[int, bytes]:
    added = tables.names.texts[len(header.names) :]
    summary["name_count"] += len(added)
    summary["generation_names"] += len(added)
    # A conversion to Zen drops the names past this count.
    unused = range(max(0, summary.get("used_names", len(header.names))), len(header.names))
    searched = (row for row in tables.rows if row.positions is None)  # pixels and audio only look like names
    is_given = tables.names.highest_given in unused
    if added or is_given or any(may_use_names(unused, row.data, row.original) for row in searched):
        summary["used_names"] = summary["name_count"]
    stored = header.data[summary["name_offset"] : header.names_end]
    if tables.names.texts[: len(header.names)] != list(header.names):
        return len(stored), pack_legacy_names(tables.names.texts)
    return len(stored), stored + pack_legacy_names(added)


def _pack_imports(header: LegacyHeader, tables: Tables) -> tuple[int, bytes]:
    add, layout, entries = tables.names.add, header.layouts.imports, list(header.imports)
    for new in tables.new_imports:
        class_names, name = (*add(new.class_chain[0]), *add(new.class_chain[-1])), add(new.chain[-1])
        # From 5.8 a name follows, which in cooked files is the object's again.
        rest = NAME.pack(*name) if layout.size >= _IMPORT_WITH_NAME else b""
        entries.append(LegacyImport._make((*class_names, new.outer, *name, rest)))
    return layout.size * len(header.imports), b"".join(itertools.starmap(layout.pack, entries))


def _export_entry(tables: Tables, row: Row) -> LegacyExport:
    export = row.export
    name, number = tables.stored_name(row)
    entry = row.legacy or LegacyExport(
        not_for_client=bool(row.zen and row.zen.filter[0] & 1),
        not_for_server=bool(row.zen and row.zen.filter[0] & 2),
        is_asset=not export.outer_ref and export.flags & (PUBLIC | STANDALONE) == PUBLIC | STANDALONE,
        wants_hash=I32.pack(bool(row.zen and row.zen.public_hash) and not export.flags & PUBLIC),
        property_bounds=PROPERTY_BOUNDS.pack(0, export.size),
    )
    if entry.property_bounds:
        start, end = PROPERTY_BOUNDS.unpack(entry.property_bounds)
        end = end + row.growth if row.properties_end is None else row.properties_end
        entry = entry._replace(property_bounds=PROPERTY_BOUNDS.pack(start, end))
    return LegacyExport._make(
        (*export.refs, name & POSITION_BITS, number, export.flags, len(row.data), *entry[8:])
    )


def _dependencies(tables: Tables, entries: list[LegacyExport], summary: Summary) -> tuple[int, bytes]:
    """Return the table of dependencies, and point `entries` into it."""
    if tables.dependencies is None:
        return 0, b""
    refs: list[int] = []
    for index, lists in enumerate(tables.dependencies):
        head = len(refs) if any(lists) else -1, *map(len, reversed(lists))
        entries[index] = LegacyExport._make((*entries[index][:-6], *head, entries[index].property_bounds))
        refs += itertools.chain(*reversed(lists))
    old_count, summary["dependency_count"] = summary["dependency_count"], len(refs)
    return 4 * old_count, struct.pack(f"<{len(refs)}i", *refs)


def _resources(header: LegacyHeader, tables: Tables, summary: Summary) -> tuple[int, bytes]:
    if tables.bulk == [resource.entry() for resource in header.resources]:
        return 0, b""
    version = header.resource_version or (2 if header.version.ue5 >= 1013 else 1)
    layout, packed = RESOURCE_LAYOUTS[version], I32.pack(version) + I32.pack(len(tables.bulk))
    for entry, old in zip(
        tables.bulk, itertools.chain(header.resources, itertools.repeat(None)), strict=False
    ):
        is_kept = old and (old.size, old.flags) == (entry.size, entry.flags)
        flags, raw_size = (old.resource_flags, old.raw_size) if old and is_kept else (0, entry.size)
        index = bytes([entry.cooked_index])
        packed += layout.pack(flags, index, *entry[:3], raw_size, entry.owner, entry.flags)
    if summary["resource_offset"] <= 0:
        summary["resource_offset"] = len(header.data)
        return 0, packed
    return 8 + layout.size * len(header.resources), packed

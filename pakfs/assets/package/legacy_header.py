"""The header of a legacy package: a `.uasset` or `.umap` as paks and editors hold it."""

import functools
import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.legacy_summary import (
    COOKED,
    WHAT,
    Preamble,
    Summary,
    blank_summary,
    layout_number,
    pack_summary,
    read_preamble,
    read_summary,
    summary_layout,
)
from pakfs.assets.package.limits import MAX_ITEMS, check_count, damaged
from pakfs.assets.package.names import read_legacy_names
from pakfs.assets.package.versions import FILE_VERSIONS, FileVersion, releases_with
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import Reader
from pakfs.unreal.engine import Engine

UNVERSIONED = 0x2000  # a package flag: properties are stored without tags


class LegacyImport(NamedTuple):
    """`FObjectImport`. A name is a position and a number."""

    class_package: int
    class_package_number: int
    class_name: int
    class_name_number: int
    outer: int
    name: int
    name_number: int
    rest: bytes = b""


class LegacyExport(NamedTuple):
    """`FObjectExport`. The fields that some releases lack are bytes, and then empty."""

    class_ref: int = 0
    super_ref: int = 0
    template_ref: int = 0
    outer_ref: int = 0
    name: int = 0
    name_number: int = 0
    flags: int = 0
    size: int = 0
    offset: int = 0
    forced: int = 0
    not_for_client: int = 0
    not_for_server: int = 0
    guid_or_inherited: bytes = b""
    package_flags: int = 0
    not_always_in_editor: int = 1
    is_asset: int = 0
    wants_hash: bytes = b""
    first_dependency: int = -1
    serialize_before_serialize: int = 0
    create_before_serialize: int = 0
    serialize_before_create: int = 0
    create_before_create: int = 0
    property_bounds: bytes = b""


class DataResource(NamedTuple):
    """`FObjectDataResource`."""

    resource_flags: int
    cooked_index: bytes  # empty in version 1
    offset: int
    duplicate_offset: int
    size: int
    raw_size: int
    owner: int
    flags: int

    def entry(self) -> BulkEntry:
        index = int.from_bytes(self.cooked_index)
        return BulkEntry(self.offset, self.duplicate_offset, self.size, self.flags, index, self.owner)


PROPERTY_BOUNDS = struct.Struct("<2q")
RESOURCE_LAYOUTS = {1: struct.Struct("<I0s4qiI"), 2: struct.Struct("<I1s4qiI")}


class TableLayouts(NamedTuple):
    imports: struct.Struct
    exports: struct.Struct


@functools.lru_cache(maxsize=256)
def table_layouts(version: FileVersion, flags: int, from_5_8: bool = False) -> TableLayouts:
    ue4, ue5 = version
    optional = 4 * (ue5 >= 1003)
    package_name = 8 * (from_5_8 or (ue4 >= 520 and not flags & COOKED))
    place = "2q" if ue4 >= 511 else "2i"
    guid_or_inherited = 16 * (ue5 < 1005) + 4 * (ue5 >= 1006)
    bounds = PROPERTY_BOUNDS.size * (ue5 >= 1010 and not flags & UNVERSIONED)
    return TableLayouts(
        struct.Struct(f"<iIiIiiI{package_name + optional}s"),
        struct.Struct(f"<5i2I{place}3I{guid_or_inherited}s3I{optional}s5i{bounds}s"),
    )


@dataclass(frozen=True, slots=True)
class LegacyHeader:
    data: bytes
    preamble: Preamble
    version: FileVersion  # the one that it was read with
    layouts: TableLayouts
    summary: Summary
    names_end: int
    fits: tuple[Engine, ...] = ()
    names: Sequence[str] = ()
    imports: Sequence[LegacyImport] = ()
    exports: Sequence[LegacyExport] = ()
    resource_version: int = 0
    resources: Sequence[DataResource] = ()


def blank_legacy_header(preamble: Preamble, version: FileVersion, from_5_8: bool) -> LegacyHeader:
    """Return the header of a cooked package that holds nothing."""
    summary = blank_summary(version)
    end = len(pack_summary(preamble, version, summary))
    for table in (
        "name",
        "soft_path",
        "import",
        "export",
        "cell_export",
        "cell_import",
        "depends",
        "registry",
    ):
        summary[f"{table}_offset"] = end
    summary["dependency_offset"] = summary["bulk_start"] = end + 4  # past the registry's count
    layouts = table_layouts(version, preamble.flags & (COOKED | UNVERSIONED), from_5_8)
    return LegacyHeader(bytes(end + 4), preamble, version, layouts, summary, end)


class _Candidate(NamedTuple):
    version: FileVersion
    layouts: TableLayouts
    releases: tuple[Engine, ...]


@functools.lru_cache(maxsize=256)
def _candidates(layout: int, stored: FileVersion, flags: int) -> list[_Candidate]:
    """Group the releases that are left by how they lay a header out, newest first."""
    if any(stored):
        versions = dict.fromkeys(releases_with(stored), stored)
    else:
        versions = {release: v for release, v in FILE_VERSIONS.items() if layout_number(v) == layout}
    groups: dict[object, _Candidate] = {}
    for release, version in versions.items():
        layouts = table_layouts(version, flags, release >= (5, 8))
        key = summary_layout(version, bool(flags & COOKED)), *(table.format for table in layouts)
        earlier = groups[key].releases if key in groups else ()
        groups[key] = _Candidate(version, layouts, (*earlier, release))
    return list(groups.values())[::-1]


def read_legacy_header(data: bytes) -> LegacyHeader:
    """Read the header as each release in turn, and keep the one whose tables meet exactly."""
    reader = Reader(data, WHAT)
    preamble = read_preamble(reader)
    start = reader.position
    flags = preamble.flags & (COOKED | UNVERSIONED)
    for candidate in _candidates(preamble.layout, preamble.version, flags):
        reader.position = start
        try:
            summary = read_summary(reader, candidate.version, bool(flags & COOKED))
        except CorruptError:
            continue
        if reader.position == summary["name_offset"] and _tables_meet(data, summary, candidate.layouts):
            return _read_tables(reader, preamble, candidate, summary)
    raise UnsupportedError(
        "the package's header fits no release from 4.14 to 6.0; it is damaged, or the game has its own layout"
    )


def _tables_meet(data: bytes, summary: Summary, layouts: TableLayouts) -> bool:
    imports, exports = summary["import_count"], summary["export_count"]
    if imports and summary["import_offset"] + imports * layouts.imports.size != summary["export_offset"]:
        return False
    end = summary["export_offset"] + exports * layouts.exports.size
    following = map(summary.get, ("depends_offset", "cell_export_offset", "cell_import_offset"))
    if summary["depends_offset"] or not exports:
        return end in following or not exports
    # 4.14 and 4.15 leave that offset at 0. Read as 4.16, their size and offset make one huge size.
    at = summary["export_offset"]
    return (
        0 <= at < end <= len(data)
        and LegacyExport._make(layouts.exports.unpack_from(data, at)).size < 1 << 32
    )


def _read_tables(reader: Reader, preamble: Preamble, candidate: _Candidate, summary: Summary) -> LegacyHeader:
    if summary["compressed_chunks"]:
        raise UnsupportedError("the package is compressed as a whole, which pakfs does not decode")
    names = read_legacy_names(reader, summary["name_count"])
    names_end = reader.position

    def table(kind: str, layout: struct.Struct) -> Iterable[tuple[Any, ...]]:
        """Return a table's rows. They are asked for in file order, so none can overlap."""
        count, offset = summary[f"{kind}_count"], summary[f"{kind}_offset"]
        check_count(count, f"{kind}s")
        if not count:
            return ()
        if offset < reader.position:
            raise damaged(f"has its {kind}s inside another table")
        reader.skip(offset - reader.position)
        return layout.iter_unpack(reader.take(count * layout.size))

    imports = list(map(LegacyImport._make, table("import", candidate.layouts.imports)))
    exports = list(map(LegacyExport._make, table("export", candidate.layouts.exports)))
    resource_version, resources = 0, []
    if summary.get("resource_offset", 0) > 0:
        reader.skip(summary["resource_offset"] - reader.position)
        resource_version = reader.u32()
        if count := reader.count(44, MAX_ITEMS):
            if not (layout := RESOURCE_LAYOUTS.get(resource_version)):
                raise damaged(f"has a bulk data table of the unknown version {resource_version}")
            resources = list(map(DataResource._make, layout.iter_unpack(reader.take(count * layout.size))))
    return LegacyHeader(
        data=reader.data,
        preamble=preamble,
        fits=candidate.releases,
        version=candidate.version,
        layouts=candidate.layouts,
        summary=summary,
        names=names,
        names_end=names_end,
        imports=imports,
        exports=exports,
        resource_version=resource_version,
        resources=resources,
    )

"""The header of a Zen package, as containers hold it (`FZenPackageHeader`; in UE4 `FPackageSummary`)."""

import itertools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.package.legacy_summary import WHAT
from pakfs.assets.package.limits import MAX_ITEMS, check_count, damaged
from pakfs.assets.package.names import POSITION_BITS, name_text
from pakfs.assets.package.versions import FILE_VERSIONS, FileVersion, releases_with
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import U64, Reader
from pakfs.unreal.engine import Engine
from pakfs.unreal.name_batch import HASH_MARKER, NameBatch

# The kinds of `FPackageObjectIndex`, in its top two bits.
EXPORT, SCRIPT, IMPORT, NULL = range(4)
NULL_ID = (1 << 64) - 1
CREATE, SERIALIZE = range(2)  # the commands of the load order

_UE4_SUMMARY = struct.Struct("<6I10i")
_SUMMARY = struct.Struct("<6I")
_SUMMARY_FROM_5_0, _SUMMARY_FROM_5_3 = struct.Struct("<6I5i"), struct.Struct("<6I7i")  # with their offsets
_EXPORT = struct.Struct("<2Q2I5QI4s")
_BULK = struct.Struct("<3qIB3x")
_PAIR = struct.Struct("<2I")
_VERSIONS = struct.Struct("<I3i")
_BUNDLE = struct.Struct("<Q2I")
BUNDLE_ARC = struct.Struct("<2i")  # the bundle that is waited for, and ours
# The first release of each layout, and its releases.
_FIRSTS = [Engine(4, 26), Engine(5, 0), Engine(5, 2), Engine(5, 3), Engine(5, 4), Engine(5, 6), Engine(7, 0)]
_LAYOUTS = {
    first: tuple(release for release in FILE_VERSIONS if first <= release < stop)
    for first, stop in itertools.pairwise(_FIRSTS)
}


class ZenExport(NamedTuple):
    """`FExportMapEntry`."""

    cooked_offset: int = 0  # from 5.3 counted from the header's end; before, its place in the legacy form
    size: int = 0
    name: int = 0
    name_number: int = 0
    outer_id: int = 0
    class_id: int = 0
    super_id: int = 0
    template_id: int = 0
    public_hash: int = 0  # in UE4 the id by which other packages import it
    flags: int = 0
    filter: bytes = bytes(4)


class ZenVersions(NamedTuple):
    """`FZenPackageVersioningInfo`, which shipped games mostly leave out."""

    zen: int
    file: FileVersion
    licensee: int
    custom: bytes  # as stored, with their count


class Bundle(NamedTuple):
    """`FExportBundleHeader`: a run of the load order."""

    offset: int  # of its data; UE4 stores none
    first: int
    steps: int


@dataclass(frozen=True, slots=True, kw_only=True)
class ZenHeader:
    fits: tuple[Engine, ...]  # all of one layout
    cooked_header_size: int = 0
    name: tuple[int, int] = (0, 0)
    flags: int = 0
    names: NameBatch = field(default_factory=NameBatch)
    imports: Sequence[int] = ()
    exports: Sequence[ZenExport] = ()
    load_order: Sequence[tuple[int, int]] = ()  # an export and a command
    size: int = 0  # as read
    versions: ZenVersions | None = None
    bulk: Sequence[BulkEntry] = ()  # from 5.2
    import_hashes: Sequence[int] = ()  # UE5
    source_name: tuple[int, int] = (0, 0)  # UE4
    bundles: Sequence[Bundle] = ()  # before 5.3
    graph: bytes = b""  # before 5.3, without the bundles
    dependency_headers: bytes = b""  # from 5.3, like the next two
    dependency_entries: bytes = b""
    imported_names: bytes = b""
    cell_imports: bytes = b""  # from 5.6
    cell_exports: bytes = b""

    @property
    def layout(self) -> Engine:
        return self.fits[0]

    def text(self, position: int, number: int) -> str:
        return name_text(self.names.texts, position & POSITION_BITS, number)

    def data_order(self) -> list[int]:
        """Return the exports in the order in which their data lies before 5.3."""
        return [export for export, command in self.load_order if command == SERIALIZE]

    def bundles_for(self, exports: Sequence[ZenExport]) -> list[Bundle]:
        """Return the bundles with the offsets that follow from these sizes."""
        if not self.bundles:
            return []
        sizes = (exports[export].size if command == SERIALIZE else 0 for export, command in self.load_order)
        offsets = list(itertools.accumulate(sizes, initial=0))
        return [b._replace(offset=offsets[min(b.first, len(self.load_order))]) for b in self.bundles]

    def imported_package_names(self) -> list[str]:
        """Return the names of the imported packages, which a header holds only from 5.3."""
        if not self.imported_names:
            return []
        reader = Reader(self.imported_names, WHAT)
        texts = NameBatch.read(reader, MAX_ITEMS).texts
        return [name_text(texts, position, reader.u32()) for position in range(len(texts))]

    def ue4_graph(self) -> dict[int, Iterator[tuple[int, ...]]]:
        """Return the arcs from each imported package, by its id."""
        reader = Reader(self.graph or bytes(4), WHAT)
        return {reader.u64(): reader.rows(BUNDLE_ARC, MAX_ITEMS) for _ in range(reader.count(12, MAX_ITEMS))}


def _no_package() -> UnsupportedError:
    return UnsupportedError("the file is no Unreal package, or one that the game has encrypted or altered")


def zen_header_size(start: bytes) -> int:
    """Return the size of a header from its first 64 bytes."""
    if len(start) < _UE4_SUMMARY.size:
        raise _no_package()
    words: tuple[int, ...] = _UE4_SUMMARY.unpack_from(start)
    if words[6] == _UE4_SUMMARY.size:
        return words[13] + words[14]
    if words[0] > 1 or not _UE4_SUMMARY.size < words[6] <= words[7] <= words[8] <= words[9] <= words[1]:
        raise _no_package()
    return words[1]


def read_zen_header(data: bytes) -> ZenHeader:
    """Read a header that is cut to `zen_header_size`, as the one layout that it fits."""
    if len(data) < _UE4_SUMMARY.size:
        raise _no_package()
    if _UE4_SUMMARY.unpack_from(data)[6] == _UE4_SUMMARY.size:
        return _read_ue4(data)
    failure = None
    for first in reversed(_FIRSTS[1:-1]):
        try:
            if header := _read_ue5(data, first):
                return header
        except CorruptError as error:
            failure = error
    raise failure or _no_package()


def _sections(data: bytes, offsets: Sequence[int]) -> list[bytes]:
    bounds = [*offsets, len(data)]
    if bounds[0] < 0 or bounds != sorted(bounds):
        raise damaged("has tables that overlap or lie outside its header")
    return [data[start:stop] for start, stop in itertools.pairwise(bounds)]


def _rows(table: bytes, layout: struct.Struct, what: str, rows_an_item: int = 1) -> list[Any]:
    count, rest = divmod(len(table), layout.size * rows_an_item)
    if rest:
        raise damaged(f"has a table of {what} that ends inside an entry")
    check_count(count, what)
    return list(layout.iter_unpack(table))


def _ids(table: bytes) -> tuple[int, ...]:
    return tuple(object_id for (object_id,) in _rows(table, U64, "imports"))


def _read_ue4(data: bytes) -> ZenHeader:
    words = _UE4_SUMMARY.unpack_from(data)
    names_at, names_size, hashes_at, hashes_size = words[6:10]
    names, hashes, imports, stored, bundles, graph = _sections(data, [names_at, hashes_at, *words[10:14]])
    if not hashes.startswith(HASH_MARKER) or names_size < 0 or hashes_size <= len(HASH_MARKER):
        raise _no_package()
    exports = list(map(ZenExport._make, _rows(stored, _EXPORT, "exports")))
    steps_at = len(bundles) - 2 * _PAIR.size * len(exports)
    if steps_at < 0:
        raise damaged("has a load order that misses exports")
    return ZenHeader(
        fits=_LAYOUTS[_FIRSTS[0]],
        size=len(data),
        name=words[0:2],
        source_name=words[2:4],
        flags=words[4],
        cooked_header_size=words[5],
        names=NameBatch.read_ue4(names[:names_size], MAX_ITEMS, hashes[len(HASH_MARKER) : hashes_size]),
        imports=_ids(imports),
        exports=exports,
        bundles=[Bundle(0, *run) for run in _rows(bundles[:steps_at], _PAIR, "bundles")],
        load_order=_rows(bundles[steps_at:], _PAIR, "load steps", 2),
        graph=graph,
    )


def _read_versions(reader: Reader) -> ZenVersions | None:
    zen, ue4, ue5, licensee = reader.unpack(_VERSIONS)
    start = reader.position
    count = reader.i32()
    if not (ue4 >= 522 and 1000 <= ue5 < 2000 and 0 <= 20 * count <= reader.remaining):
        return None
    reader.skip(20 * count)
    return ZenVersions(zen, FileVersion(ue4, ue5), licensee, reader.data[start : reader.position])


def _read_ue5(data: bytes, layout: Engine) -> ZenHeader | None:
    """Read a header as this layout; None if it has another."""
    summary = _SUMMARY_FROM_5_3 if layout >= (5, 3) else _SUMMARY_FROM_5_0
    versioned, _, name, number, flags, cooked_header_size, *offsets = summary.unpack_from(data)
    reader = Reader(data, WHAT, summary.size)
    fits, versions = _LAYOUTS[layout], None
    if versioned:
        if not (versions := _read_versions(reader)):
            return None
        # A game's own branch can pair one release's number with another's layout.
        fits = tuple(release for release in fits if release in releases_with(versions.file)) or fits
    cells = reader.unpack(_PAIR) if layout >= (5, 6) else (offsets[3], offsets[3])
    if not data.startswith(HASH_MARKER, reader.position + 8):
        return None
    names_at = NameBatch.skip(reader, MAX_ITEMS)  # most layouts are ruled out by what follows the names
    if layout >= (5, 4):
        padding = -reader.position % 8
        if not data.startswith(U64.pack(padding) + bytes(padding), reader.position):
            return None
        reader.position += 8 + padding
    bulk_size = offsets[0] - reader.position - 8
    if layout < (5, 2):
        if reader.position != offsets[0]:
            return None
    elif bulk_size < 0 or reader.u64() != bulk_size:
        return None
    bulk, hashes, imports, exports, cell_imports, cell_exports, steps, *rest = _sections(
        data, [reader.position, *offsets[:3], *cells, *offsets[3:]]
    )
    load_order = _rows(steps, _PAIR, "load steps", 2)
    bundles, graph = ([], b"") if layout >= (5, 3) else _read_bundles(rest[0], len(load_order))
    dependency_headers, dependency_entries, imported_names = rest if layout >= (5, 3) else [b""] * 3
    return ZenHeader(
        fits=fits,
        size=len(data),
        name=(name, number),
        flags=flags,
        cooked_header_size=cooked_header_size,
        versions=versions,
        names=NameBatch.read(Reader(data, WHAT, names_at), MAX_ITEMS),
        bulk=list(itertools.starmap(BulkEntry, _rows(bulk, _BULK, "bulk data entries"))),
        import_hashes=_ids(hashes),
        imports=_ids(imports),
        exports=list(map(ZenExport._make, _rows(exports, _EXPORT, "exports"))),
        cell_imports=cell_imports,
        cell_exports=cell_exports,
        load_order=load_order,
        bundles=bundles,
        graph=graph,
        dependency_headers=dependency_headers,
        dependency_entries=dependency_entries,
        imported_names=imported_names,
    )


def _read_bundles(graph: bytes, steps: int) -> tuple[list[Bundle], bytes]:
    reader = Reader(graph, WHAT)
    bundles: list[Bundle] = []
    while steps > 0:
        bundles.append(Bundle._make(reader.unpack(_BUNDLE)))
        check_count(len(bundles), "bundles")
        steps -= bundles[-1].steps
    return bundles, graph[reader.position :]


def releases_of_layout(engine: Engine) -> tuple[Engine, ...]:
    """Return the releases whose Zen headers look like this one's; none before 4.26."""
    return next((releases for releases in _LAYOUTS.values() if engine in releases), ())


def pack_zen_header(header: ZenHeader) -> bytes:
    imports = b"".join(map(U64.pack, header.imports))
    exports = b"".join(_EXPORT.pack(*export) for export in header.exports)
    steps = b"".join(_PAIR.pack(*step) for step in header.load_order)
    if header.layout < (5, 0):
        runs = b"".join(_PAIR.pack(*bundle[1:]) for bundle in header.bundles)
        return _pack_ue4(header, [imports, exports, runs + steps, header.graph])
    hashes = b"".join(map(U64.pack, header.import_hashes))
    tables = [hashes, imports, exports, header.cell_imports, header.cell_exports, steps]
    if header.layout >= (5, 3):
        tables += [header.dependency_headers, header.dependency_entries, header.imported_names]
    else:
        tables.append(b"".join(_BUNDLE.pack(*bundle) for bundle in header.bundles) + header.graph)
    versions = b""
    if header.versions:
        zen, file, licensee, custom = header.versions
        versions = _VERSIONS.pack(zen, *file, licensee) + custom
    has_cells = header.layout >= (5, 6)
    names_at = _SUMMARY.size + 4 * (len(tables) - 2) + len(versions) + _PAIR.size * has_cells
    middle = header.names.pack()
    if header.layout >= (5, 4):
        padding = -(names_at + len(middle)) % 8
        middle += U64.pack(padding) + bytes(padding)
    if header.layout >= (5, 2):
        middle += U64.pack(_BULK.size * len(header.bulk)) + b"".join(_BULK.pack(*e[:5]) for e in header.bulk)
    *offsets, size = itertools.accumulate(map(len, tables), initial=names_at + len(middle))
    summary = _SUMMARY.pack(bool(versions), size, *header.name, header.flags, header.cooked_header_size)
    summary += struct.pack(f"<{len(offsets) - 2}i", *offsets[:3], *offsets[5:])
    cells = _PAIR.pack(*offsets[3:5]) if has_cells else b""
    return b"".join([summary, versions, cells, middle, *tables])


def _pack_ue4(header: ZenHeader, tables: list[bytes]) -> bytes:
    texts = header.names.stored
    sections = [texts + bytes(-len(texts) % 8), HASH_MARKER + header.names.hashes, *tables]
    names_at, hashes_at, *offsets, _ = itertools.accumulate(map(len, sections), initial=_UE4_SUMMARY.size)
    names = names_at, len(texts), hashes_at, len(sections[1])
    start = *header.name, *header.source_name, header.flags, header.cooked_header_size
    return _UE4_SUMMARY.pack(*start, *names, *offsets, len(header.graph), 0) + b"".join(sections)

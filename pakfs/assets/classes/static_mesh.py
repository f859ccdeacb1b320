"""Find the geometry and the materials of a cooked `UStaticMesh`, from 4.14 on."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress

from pakfs.assets.classes.mesh import (
    MAX_SECTIONS,
    MAX_SLOTS,
    Indices,
    Lod,
    Mesh,
    MeshReader,
    Section,
    Slot,
    Vertices,
    search_mesh,
)
from pakfs.assets.package import Package
from pakfs.support.errors import PakError

_START = re.compile(rb"\0\0\0\0[\x01\x05]\0\x01\0\0\0")  # strip flags, and "cooked"
_SECTION = struct.Struct("<iii8x")  # slot, first index, triangles; then its lowest and highest vertex
_GUID_SIZE = 16
_BUFFER_SIZES = 12  # `FStaticMeshBuffersSize`
_RAY_TRACING_HEADER = 24
# The strip flags of a LOD: what cooking left out.
_NO_ADJACENCY, _REMOVED, _NO_REVERSED, _NO_RAY_TRACING = 1, 2, 4, 8


def read_static_mesh(package: Package, index: int) -> Mesh:
    return search_mesh(MeshReader(package, index), _START, _read)


def _read(reader: MeshReader) -> Mesh:
    reader.strip_flags()
    reader.flag()  # cooked
    reader.ref()  # BodySetup
    reader.ref()  # NavCollision
    reader.skip(_GUID_SIZE)
    reader.skip_list(4)  # sockets
    lods = _lods(reader)
    best = next(lods, None)
    if best is None:
        raise reader.no_geometry()
    is_nanite = reader.package.fits[-1] >= (5, 0) and _is_nanite(reader, lods)
    return Mesh(best, _find_slots(reader), is_nanite=is_nanite)


def _lods(reader: MeshReader) -> Iterator[Lod]:
    """Yield the LODs that have geometry. What follows a LOD's indices is read only on the way to another."""
    for level in range(reader.lod_count()):
        stripped = reader.strip_flags()
        sections = [_section(reader) for _ in range(reader.count(_SECTION.size, MAX_SECTIONS))]
        reader.skip(4 + (reader.layout.bounds_size if reader.release >= (5, 6) else 0))  # with its deviation
        if reader.release >= (4, 23):
            yield from _streamable_lod(reader, level, sections)
        elif not stripped & _REMOVED:
            yield from _geometry(reader, level, sections)
            _skip_other_buffers(reader, stripped, len(sections))


def _streamable_lod(reader: MeshReader, level: int, sections: list[Section]) -> Iterator[Lod]:
    is_removed, is_inline = reader.flag(), reader.flag()
    if is_removed:
        reader.skip(_BUFFER_SIZES if reader.layout.removed_has_sizes else 0)
        return
    if reader.release >= (5, 5):
        reader.flag()  # whether it has ray tracing geometry
    if is_inline:
        stripped = reader.strip_flags()
        yield from _geometry(reader, level, sections)
        _skip_other_buffers(reader, stripped, len(sections))
    else:
        if (payload := reader.payload()) and (span := payload.span(reader.package.asset)):
            stream = reader.within(span)
            stream.strip_flags()
            yield from _geometry(stream, level, sections)
        # What the engine must know of the buffers before it has streamed them in.
        reader.skip(104 if reader.release >= (5, 6) else 80 if reader.release >= (5, 0) else 88)
    reader.skip(_BUFFER_SIZES)


def _section(reader: MeshReader) -> Section:
    section = Section(*reader.unpack(_SECTION))
    reader.require(min(section.slot, section.first_index, section.triangles) >= 0, "has a negative section")
    reader.flags(2 + sum(reader.release >= release for release in ((4, 25), (4, 26), (5, 1))))
    return section


def _geometry(reader: MeshReader, level: int, sections: list[Section]) -> Iterator[Lod]:
    vertices = reader.vertices()
    _skip_colours(reader, vertices)
    if lod := reader.lod(level, sections, vertices, _indices(reader)):
        yield lod


def _skip_colours(reader: MeshReader, vertices: Vertices) -> None:
    reader.strip_flags()
    stride, count = reader.i32(), reader.i32()
    reader.require(stride in (0, 4) and count in (0, vertices.length), "has buffers that differ in length")
    if count:
        reader.block(4, count)


def _indices(reader: MeshReader) -> Indices:
    """Locate an `FRawStaticIndexBuffer`."""
    item_size = 4 if reader.flag() else 2
    indices = Indices(reader.block(1), item_size)
    if reader.release >= (4, 25):
        reader.flag()  # whether to widen them on loading
    return indices


def _skip_other_buffers(reader: MeshReader, stripped: int, section_count: int) -> None:
    """Step over a LOD's depth, reversed and adjacency indices, its ray tracing data and its samplers."""
    has_adjacency = reader.release < (5, 0) and not stripped & _NO_ADJACENCY
    for _ in range((1 if stripped & _NO_REVERSED else 3) + has_adjacency):
        _indices(reader)
    if reader.release >= (4, 25) and not stripped & _NO_RAY_TRACING:
        reader.skip(_RAY_TRACING_HEADER if reader.release >= (5, 6) else 0)
        reader.block()
    for _ in range(section_count + 1 if reader.release >= (4, 17) else 0):
        reader.skip_list(4)
        reader.skip_list(4)
        reader.skip(4)


def _is_nanite(reader: MeshReader, other_lods: Iterator[Lod]) -> bool:
    """Tell whether the `FNaniteResources` after the LODs can be reached, and has any data."""
    with suppress(PakError):
        for _ in other_lods:
            pass
        reader.skip(1)  # the number of inline LODs
        reader.strip_flags()
        reader.i32()
        reader.payload()
        return reader.skip_list(1) > 0
    return False


def _find_slots(reader: MeshReader) -> list[Slot]:
    """Return the material slots, which end the export. What lies before them differs in every release."""
    slot_size = 40 if reader.release >= (5, 6) else 36
    for count in range(1, min(MAX_SLOTS, reader.size // slot_size) + 1):
        reader.position = reader.size - count * slot_size - 4
        with suppress(PakError):
            if reader.i32() == count:
                return [_slot(reader) for _ in range(count)]
    return []


def _slot(reader: MeshReader) -> Slot:
    slot = Slot(reader.ref(), reader.full_name())
    reader.slot_tail()
    return slot

"""Find the geometry, the bones and the materials of a cooked `USkeletalMesh`, from 4.14 on.

A mesh has its own bones, so its `Skeleton` asset is not needed.
"""

import copy
import math
import re
import struct

from pakfs.assets.blobs import Span
from pakfs.assets.classes.mesh import (
    MAX_LODS,
    MAX_SECTIONS,
    MAX_SLOTS,
    Bone,
    Column,
    Indices,
    Lod,
    Mesh,
    MeshReader,
    Section,
    Slot,
    Vertices,
    Weights,
    search_mesh,
)
from pakfs.assets.package import Package

MAX_BONES = 65_535
MAX_INFLUENCES = 32  # the engine allows 12
_START = re.compile(rb"(?=\0\0\0\0[\x01\x05]\0)")  # strip flags
_SECTION_START = struct.Struct("<hii")  # slot, first index, triangles
_CLOTH_VERTEX_SIZE = 64
_NO_ADJACENCY, _REMOVED = 1, 2  # strip flags of a LOD
_NO_DUPLICATES = 1  # of a section


def read_skeletal_mesh(package: Package, index: int) -> Mesh:
    return search_mesh(MeshReader(package, index), _START, _read)


def _read(reader: MeshReader) -> Mesh:
    reader.strip_flags()
    reader.skip(reader.layout.bounds_size)
    slots = [_slot(reader) for _ in range(reader.count(36, MAX_SLOTS))]
    bones = _bones(reader)
    if reader.release >= (4, 19):
        reader.require(reader.flag(), "is not cooked")
    read_lod = (
        _streamable_lod if reader.release >= (4, 24) else _lod if reader.release >= (4, 19) else _old_lod
    )
    for level in range(reader.lod_count()):
        if lod := read_lod(reader, level):
            for section in lod.sections:
                reader.require(
                    max(section.bone_map, default=0) < len(bones), "refers to a bone that it lacks"
                )
                reader.require(section.vertices.stop <= lod.vertices.length, "has too few vertices")
            return Mesh(lod, slots, bones)
    raise reader.no_geometry()


def _slot(reader: MeshReader) -> Slot:
    slot = Slot(reader.ref(), reader.full_name())
    if reader.release >= (4, 22) and reader.flag():
        reader.full_name()  # as it was imported
    reader.slot_tail()
    return slot


def _bones(reader: MeshReader) -> list[Bone]:
    """Read an `FReferenceSkeleton`."""
    names_and_parents = []
    for number in range(reader.count(12, MAX_BONES)):
        name, parent = reader.full_name(), reader.i32()
        reader.require(0 <= parent < number if number else parent == -1, "has a bone before its parent")
        names_and_parents.append((name, parent))
    reader.require(0 < len(names_and_parents) == reader.i32(), "has no pose for its bones")
    layout = struct.Struct("<10d" if reader.layout.real_size == 8 else "<10f")
    bones = []
    for name, parent in names_and_parents:
        pose = reader.unpack(layout)
        reader.require(math.isfinite(sum(pose)), "has a pose that is not a number")
        bones.append(Bone(name, parent, pose[:4], pose[4:7], pose[7:]))
    reader.skip_list(12)  # the bones' numbers by name
    return bones


def _sections(reader: MeshReader) -> list[Section]:
    return [_section(reader) for _ in range(reader.count(_SECTION_START.size, MAX_SECTIONS))]


def _section(reader: MeshReader) -> Section:
    release, stripped = reader.release, reader.strip_flags()
    slot, first_index, triangles = reader.unpack(_SECTION_START)
    is_disabled, cloth_vertices = False, 0
    if release < (4, 19):
        reader.skip(1)  # the order of its triangles
        is_disabled = reader.flag()
        reader.skip(3)  # the cloth section that stands in for it
    reader.flag()  # whether to recompute tangents
    reader.skip(1 if release >= (4, 26) else 0)
    reader.flags(2 if release >= (5, 0) else 1)  # whether it casts shadows, and shows in ray tracing
    first_vertex = reader.i32()
    if release >= (4, 19):
        lists = reader.count(4, MAX_LODS) if release >= (5, 0) else 1
        cloth_vertices = sum(reader.skip_list(_CLOTH_VERTEX_SIZE) for _ in range(lists))
    bone_map = reader.unpack(struct.Struct(f"<{reader.count(2, MAX_BONES)}H"))
    vertex_count = reader.i32()
    reader.require(min(first_index, triangles, first_vertex, vertex_count) >= 0, "has a negative section")
    reader.i32()  # the most influences of a vertex
    if release < (4, 19):
        for item_size in (_CLOTH_VERTEX_SIZE, 12, 12):
            reader.skip_list(item_size)
    reader.skip(22 if release >= (4, 16) else 4)  # which cloth asset it belongs to
    if release >= (4, 19):
        if not stripped & _NO_DUPLICATES:
            reader.skip_list(4)
            reader.skip_list(8)
        is_disabled = reader.flag()
    vertices = range(first_vertex, first_vertex + vertex_count)
    return Section(slot, first_index, triangles, is_disabled, vertices, bone_map, cloth_vertices > 0)


def _indices(reader: MeshReader) -> Indices:
    """Locate an `FMultiSizeIndexContainer`."""
    item_size = reader.take(1)[0]
    reader.require(item_size in (2, 4), "has indices of an unknown size")
    return Indices(reader.block(item_size), item_size)


def _old_lod(reader: MeshReader, level: int) -> Lod:
    """Read an `FStaticLODModel` of 4.14 to 4.18. Cooking removed none then, so the first is the best."""
    reader.strip_flags()
    sections, indices = _sections(reader), _indices(reader)
    reader.skip_list(2)  # active bones
    reader.i32()
    count = reader.vertex_count()
    reader.skip_list(2)  # required bones
    reader.skip_list(4)  # the vertices as they were imported
    reader.skip(8)
    lod = reader.lod(level, sections, _old_vertices(reader, count), indices)
    if lod is None:
        raise reader.no_geometry()
    return lod


def _old_vertices(reader: MeshReader, count: int) -> Vertices:
    """Locate an `FSkeletalMeshVertexBuffer`. A vertex is a frame, in 4.14 its weights, a position and UVs."""
    reader.strip_flags()
    sets, uv_size = reader.uv_sets(), 8 if reader.flag() else 4
    influences = 0 if reader.release >= (4, 15) else 8 if reader.flag() else 4
    reader.skip(24)  # the scale of packed positions, which are not used
    position_at = 8 + 2 * influences
    stride = position_at + 12 + sets * uv_size
    buffer = reader.block(stride, count)
    return Vertices(
        count,
        Column(buffer, stride, position_at, "<f4", 3),
        Column(buffer, stride, 0, "<i1", 8),
        Column(buffer, stride, position_at + 12, f"<f{uv_size // 2}", 2 * sets),
        _byte_weights(buffer, stride, 8, influences) if influences else _weights(reader, count),
    )


def _lod(reader: MeshReader, level: int) -> Lod | None:
    """Read an `FSkeletalMeshLODRenderData` of 4.19 to 4.23."""
    stripped = reader.strip_flags()
    sections, indices = _sections(reader), _indices(reader)
    reader.skip_list(2)  # active bones
    reader.skip_list(2)  # required bones
    if stripped & _REMOVED:
        if reader.release >= (4, 23):
            reader.require(reader.i32() == 0, "has weight profiles for a LOD that was removed")
        return None
    lod = reader.lod(level, sections, _vertices(reader), indices)
    if lod is None:  # what lies between it and the next depends on a property
        raise reader.no_geometry()
    return lod


def _streamable_lod(reader: MeshReader, level: int) -> Lod | None:
    """Read an `FSkeletalMeshLODRenderData` from 4.24 on, whose buffers may lie in a side file."""
    stripped = reader.strip_flags()
    is_removed, is_inline = reader.flag(), reader.flag()
    reader.skip_list(2)  # required bones
    if is_removed:
        return None
    sections = _sections(reader)
    reader.skip_list(2)  # active bones
    size = reader.i32()
    if is_inline and reader.release < (5, 8):
        if lod := _stream(copy.copy(reader), level, sections):
            return lod
        reader.skip(size)
    elif payload := reader.payload():
        span = payload.span(reader.package.asset)
        if span and (lod := _stream(reader.within(span), level, sections)):
            return lod
        _skip_summary(reader, stripped, any(section.has_cloth for section in sections))
    return None


def _stream(reader: MeshReader, level: int, sections: list[Section]) -> Lod | None:
    reader.strip_flags()
    indices = _indices(reader)
    return reader.lod(level, sections, _vertices(reader), indices)


def _skip_summary(reader: MeshReader, stripped: int, has_cloth: bool) -> None:
    """Step over what the engine must know of a stream before it has read it."""
    release = reader.release
    reader.skip(65 if release >= (5, 2) else 61 if release >= (4, 25) else 49)
    if release < (5, 0) and not stripped & _NO_ADJACENCY:
        reader.skip(5)
    if has_cloth:
        reader.skip_list(12 if release >= (5, 0) else 8)
        reader.skip(8)
    reader.skip_list(8)  # the names of its weight profiles
    reader.skip(24 if release >= (5, 6) else 0)


def _vertices(reader: MeshReader) -> Vertices:
    vertices = reader.vertices()
    return vertices._replace(weights=_weights(reader, vertices.length))


def _weights(reader: MeshReader, count: int) -> Weights:
    """Locate an `FSkinWeightVertexBuffer`."""
    reader.strip_flags()
    if reader.release >= (4, 25):
        return _sized_weights(reader, count)
    influences = 8 if reader.flag() else 4
    if reader.release >= (4, 24):
        reader.i32()  # the stride
    reader.require(reader.i32() == count, "has buffers that differ in length")
    buffer = reader.block()
    reader.require(buffer.size == count * 2 * influences, "has buffers that differ in length")
    return _byte_weights(buffer, 2 * influences, 0, influences)


def _byte_weights(buffer: Span, stride: int, offset: int, influences: int) -> Weights:
    bones = Column(buffer, stride, offset, "<u1", influences)
    return Weights(bones, bones._replace(offset=offset + influences))


def _sized_weights(reader: MeshReader, count: int) -> Weights:
    is_variable, influences = reader.flag(), reader.i32()
    reader.require(0 < influences <= MAX_INFLUENCES or not count, f"claims {influences} bones for a vertex")
    reader.i32()  # the influences of all vertices together
    reader.require(reader.i32() == count, "has buffers that differ in length")
    bone_size = 2 if reader.flag() else 1
    amount_size = 2 if reader.release >= (5, 2) and reader.flag() else 1
    stride = influences * (bone_size + amount_size)
    buffer = reader.block(1)
    reader.require(is_variable or buffer.size >= count * stride, "has buffers that differ in length")
    reader.strip_flags()
    reader.i32()  # the length of the lookup
    lookup = reader.block(4, count) if is_variable else None
    return Weights(
        Column(buffer, stride, 0, f"<u{bone_size}", influences),
        Column(buffer, stride, influences * bone_size, f"<u{amount_size}", influences),
        lookup,
    )

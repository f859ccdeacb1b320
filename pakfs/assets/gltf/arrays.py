"""Turn a mesh's buffers into glTF's arrays, and mend the values that glTF forbids.

Unreal is left-handed, with Z up, in centimetres. Swapping Y and Z is a mirror, which also turns its
clockwise faces into glTF's anticlockwise ones, so triangles, UVs and the bitangent's sign stay as they are.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pakfs.assets.blobs import Span
from pakfs.assets.classes.mesh import Bone, Column, Lod, Vertices, Weights
from pakfs.support.errors import CorruptError

Array = NDArray[Any]
_AXES = (0, 2, 1)
_METRES = np.float32(0.01)
_PIECE = 1 << 14  # vertices at a time, so that the work stays in the processor's cache
_LOOKUP_BITS = 8


class Buffers:
    """The arrays of one LOD. Each stored buffer is read once, though it may hold several of them."""

    def __init__(self, lod: Lod) -> None:
        self._lod = lod
        self._vertices: Vertices = lod.vertices
        self._last: tuple[Span, bytes] | None = None

    def positions(self) -> tuple[Array, list[float], list[float]]:
        """Return them with their least and greatest coordinates."""
        stored = self._column(self._vertices.positions)
        positions = np.empty(stored.shape, "<f4")
        low, high = [], []
        for axis, stored_axis in enumerate(_AXES):
            with np.errstate(invalid="ignore"):
                positions[:, axis] = values = stored[:, stored_axis] * _METRES
            low.append(float(values.min()))
            high.append(float(values.max()))
        if not np.isfinite(low + high).all():
            raise _damaged("a position that is not a number")
        return positions, low, high

    def normals_and_tangents(self) -> tuple[Array, Array]:
        frames = self._column(self._vertices.frames)
        normals, tangents = np.empty((len(frames), 3), "<f4"), np.empty((len(frames), 4), "<f4")
        # They are unsigned up to 4.19, and only the values tell: the sign of the bitangent is an extreme.
        is_unsigned = frames[0, 7] in (0, -1)
        for start in range(0, len(frames), _PIECE):
            piece = slice(start, start + _PIECE)
            if is_unsigned:
                values = frames[piece].view(f"<u{frames.itemsize}").T.astype(np.float32, order="C")
                values -= np.iinfo(frames.dtype).max + 0.5
            else:
                values = frames[piece].T.astype(np.float32, order="C")
            _normalise(values[4:7], values[0:3])
            for axis, stored_axis in enumerate(_AXES):
                normals[piece, axis], tangents[piece, axis] = values[4 + stored_axis], values[stored_axis]
            tangents[piece, 3] = np.copysign(np.float32(1), values[7])
        return normals, tangents

    def uvs(self) -> Array:
        """Return all sets of a vertex side by side."""
        stored = self._column(self._vertices.uvs)
        uvs = np.empty(stored.shape, "<f4")
        for start in range(0, len(stored), _PIECE):
            piece = slice(start, start + _PIECE)
            if stored.itemsize == 2:
                _half_floats().take(stored[piece].view("<u2"), out=uvs[piece], mode="wrap")
            else:
                uvs[piece] = np.nan_to_num(stored[piece], posinf=0, neginf=0)
        return uvs

    def indices(self, item_size: int) -> Array:
        stored = self._lod.indices
        indices = np.frombuffer(self._read(stored.buffer), f"<u{stored.item_size}", stored.length)
        if indices.max() >= self._vertices.length:
            raise _damaged("a triangle with a vertex that it lacks")
        return indices.astype(f"<u{item_size}", copy=False)

    def joints_and_weights(self, weights: Weights, width: int) -> tuple[Array, Array]:
        """Return `width` bones for each vertex, by their numbers in the skeleton, and their weights."""
        if weights.lookup:
            numbers, stored = self._variable_weights(weights, weights.lookup)
        else:
            numbers, stored = self._column(weights.bones), self._column(weights.amounts)
        bone_maps, starts, ends = self._bone_maps()
        joints, amounts = np.zeros((len(stored), width), "<u2"), np.zeros((len(stored), width), stored.dtype)
        for start in range(0, len(stored), _PIECE):
            piece = slice(start, start + _PIECE)
            # One row for each influence, as numpy is slow along a short axis.
            parts = stored[piece].T.astype(np.int32, order="C")
            places = (numbers[piece].T.astype(np.int32, order="C") + starts[piece]) * (parts > 0)
            if (places > ends[piece]).any():
                raise _damaged("a vertex with a bone that its section lacks")
            bones = bone_maps.take(places)
            _mend_weights(bones, parts, np.iinfo(amounts.dtype).max)
            for row in range(len(parts)):
                joints[piece, row], amounts[piece, row] = bones[row], parts[row]
        return joints, amounts

    def _bone_maps(self) -> tuple[Array, Array, Array]:
        """Join the sections' bone maps, and return for each vertex the first and last place of its own.

        They begin with a run of zeros, for weights of zero and for the vertices of no section.
        """
        size = 1 << 16
        starts = np.zeros(self._vertices.length, np.int32)
        ends = np.full(self._vertices.length, size - 1, np.int32)
        maps = [np.zeros(size, "<u2")]
        for section in self._lod.sections:
            own = slice(section.vertices.start, section.vertices.stop)
            starts[own], ends[own] = size, size + len(section.bone_map) - 1
            maps.append(np.array(section.bone_map, "<u2"))
            size += len(section.bone_map)
        return np.concatenate(maps), starts, ends

    def _variable_weights(self, weights: Weights, lookup: Span) -> tuple[Array, Array]:
        """Spread out the influences of vertices that each have a number of their own."""
        entries = np.frombuffer(self._read(lookup), "<u4").astype(np.int64)
        offsets, counts = entries >> _LOOKUP_BITS, entries & (1 << _LOOKUP_BITS) - 1
        data = np.frombuffer(self._read(weights.bones.buffer), np.uint8)
        sizes = [np.dtype(column.dtype).itemsize for column in (weights.bones, weights.amounts)]
        if counts.max() > weights.bones.width or (offsets + counts * sum(sizes)).max() > len(data):
            raise _damaged("weights that lie outside their buffer")
        spread = []
        for size in sizes:
            values = np.zeros((len(entries), weights.bones.width * size), np.uint8)
            for byte in range(values.shape[1]):
                has_it = counts * size > byte
                values[has_it, byte] = data[offsets[has_it] + byte]
            spread.append(values.view(f"<u{size}"))
            offsets = offsets + counts * size
        return spread[0], spread[1]

    def _column(self, column: Column) -> Array:
        dtype, shape = np.dtype(column.dtype), (self._vertices.length, column.width)
        return np.ndarray(
            shape, dtype, self._read(column.buffer), column.offset, (column.stride, dtype.itemsize)
        )

    def _read(self, span: Span) -> bytes:
        if not (self._last and self._last[0] is span):
            self._last = span, span.read(0, span.size)
        return self._last[1]


def inverse_bind_matrices(poses: Sequence[Bone]) -> Array:
    """Return the inverse of each bone's place in the model, by columns. The poses are in glTF's axes."""
    x, y, z, w = np.array([bone.rotation for bone in poses]).T
    zero = np.zeros(len(poses))
    skew = np.array([[zero, -z, y], [z, zero, -x], [-y, x, zero]]).transpose(2, 0, 1)
    rotations = np.eye(3) + 2 * w[:, None, None] * skew + 2 * skew @ skew
    scales = np.array([bone.scale for bone in poses])
    inverses = np.tile(np.eye(4), (len(poses), 1, 1))
    with np.errstate(all="ignore"):
        # A bone that is scaled to nothing has no inverse, and hides its vertices whatever stands for one.
        inverses[:, :3, :3] = rotations.transpose(0, 2, 1) / np.where(scales, scales, 1)[:, :, None]
        translations = np.array([bone.translation for bone in poses])
        inverses[:, :3, 3:] = -inverses[:, :3, :3] @ translations[:, :, None]
        for number, bone in enumerate(poses[1:], 1):
            inverses[number] = inverses[number] @ inverses[bone.parent]
        matrices = inverses.transpose(0, 2, 1).astype("<f4", order="C")
    if not np.isfinite(matrices).all():
        raise _damaged("bones whose scale is out of range")
    return matrices


@functools.cache
def _half_floats() -> Array:
    """Return the value of each half float, or 0 if it is not finite. Looking up is faster than converting."""
    with np.errstate(invalid="ignore"):
        values: Array = np.arange(1 << 16, dtype="<u2").view("<f2").astype("<f4")
    values[~np.isfinite(values)] = 0
    return values


def _normalise(normals: Array, tangents: Array) -> None:
    """Bring vectors, one to a column, to length 1. A missing normal points up, and a tangent across it."""
    for vectors in (normals, tangents):
        squares = np.einsum("ij,ij->j", vectors, vectors)
        if (is_zero := squares < 1).any():  # an unsigned zero is off by a half in each axis
            if vectors is normals:
                vectors[:, is_zero] = [[0], [0], [1]]
            else:
                given = normals[:, is_zero]
                least = np.eye(3, dtype=np.float32)[np.abs(given).argmin(0)]
                vectors[:, is_zero] = np.cross(given.T, least).T
            squares = np.einsum("ij,ij->j", vectors, vectors)
        vectors /= np.sqrt(squares)


def _mend_weights(bones: Array, parts: Array, whole: int) -> None:
    """Merge a bone that a vertex names twice, and make each vertex's weights add up to `whole`."""
    for row in range(1, len(parts)):
        is_used = parts[row] > 0
        for earlier in range(row if is_used.any() else 0):
            if (is_twice := (bones[row] == bones[earlier]) & is_used & (parts[earlier] > 0)).any():
                parts[earlier, is_twice] += parts[row, is_twice]
                parts[row, is_twice] = 0
    totals = parts.sum(0, dtype=np.int32)
    if len(wrong := np.flatnonzero(totals != whole)):
        scaled = parts[:, wrong].astype(np.int64) * whole // np.maximum(totals[wrong], 1)
        scaled[scaled.argmax(0), np.arange(len(wrong))] += whole - scaled.sum(0)
        parts[:, wrong] = scaled
    bones *= parts > 0


def _damaged(what: str) -> CorruptError:
    return CorruptError(f"the mesh has {what}; the file is damaged, or the game has its own layout")

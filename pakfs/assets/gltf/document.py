"""Lay out a `.glb`: a header, the JSON, and one buffer of the geometry and then the pictures.

Every size follows from counts, so the file's size needs no vertex and no pixel. Only the box around
the positions is unknown until they are read, and the JSON keeps room for its longest spelling.
"""

import json
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pakfs.assets.classes.mesh import Bone, Mesh, Weights

_HEADER = struct.Struct("<4sII")
_CHUNK = struct.Struct("<I4s")
_UNSIGNED = {1: 5121, 2: 5123, 4: 5125}  # glTF's component types, by size
_FLOAT = 5126
_VERTEX_DATA, _INDEX_DATA = 34962, 34963
_LONGEST_NUMBER = -2.2250738585072014e-308
_MOST_NARROW_VERTICES = 0xFFFF  # glTF reserves the index 65535
NANITE_NOTE = "This is the fallback mesh. The full Nanite mesh may have many more triangles."


class Material(NamedTuple):
    name: str
    base_colour: int | None = None  # a position among the images
    normal_map: int | None = None


class Image(NamedTuple):
    name: str
    size: int  # of the PNG


class GlbLayout:
    """Where each part of a GLB file lies. `materials` has one for each slot that the mesh draws with."""

    def __init__(
        self, name: str, mesh: Mesh, materials: Mapping[int, Material], images: Sequence[Image]
    ) -> None:
        self._mesh = mesh
        self._poses = [_in_gltf_axes(bone) for bone in mesh.bones]
        self._index_size = 2 if mesh.lod.vertices.length <= _MOST_NARROW_VERTICES else 4
        self._views: list[dict[str, Any]] = []
        self._accessors: list[dict[str, Any]] = []
        self._buffer_size = 0
        self._document = self._describe(name, materials, images)
        self._json_size = _padded(len(self._json([_LONGEST_NUMBER] * 3, [_LONGEST_NUMBER] * 3)))
        self.size = _HEADER.size + 2 * _CHUNK.size + self._json_size + self._buffer_size

    def geometry(self) -> bytes:
        """Return the file up to its pictures, each of which is then followed by its `padding`."""
        from pakfs.assets.gltf.arrays import Buffers, inverse_bind_matrices

        buffers = Buffers(self._mesh.lod)
        positions, low, high = buffers.positions()
        arrays = [positions, *buffers.normals_and_tangents(), buffers.uvs()]
        if weights := self._mesh.lod.vertices.weights:
            arrays += buffers.joints_and_weights(weights, 4 * _sets_of(weights))
        arrays.append(buffers.indices(self._index_size))
        if self._poses:
            arrays.append(inverse_bind_matrices(self._poses))
        pieces: list[bytes | memoryview] = [
            _HEADER.pack(b"glTF", 2, self.size) + _CHUNK.pack(self._json_size, b"JSON"),
            self._json(low, high).ljust(self._json_size) + _CHUNK.pack(self._buffer_size, b"BIN\0"),
        ]
        for array in arrays:
            pieces += array.data.cast("B"), padding(array.nbytes)
        return b"".join(pieces)

    def _json(self, low: list[float], high: list[float]) -> bytes:
        accessors = [self._accessors[0] | {"min": low, "max": high}, *self._accessors[1:]]
        return json.dumps(self._document | {"accessors": accessors}, separators=(",", ":")).encode()

    def _describe(
        self, name: str, materials: Mapping[int, Material], images: Sequence[Image]
    ) -> dict[str, Any]:
        """Return the JSON but for its accessors. The buffer views are made in the order of `geometry`."""
        mesh = self._mesh
        primitives = list(self._primitives(self._attributes(), list(materials)))
        extras = {"lod": mesh.lod.level} | ({"nanite": NANITE_NOTE} if mesh.is_nanite else {})
        document: dict[str, Any] = {
            "asset": {"version": "2.0", "generator": "pakfs"},
            "extras": extras,
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"name": name, "mesh": 0}],
            "meshes": [{"name": name, "primitives": primitives, "extras": extras}],
            "materials": [_material(material) for material in materials.values()],
        }
        if self._poses:
            document |= self._skeleton(name)
        if images:
            document["textures"] = [{"source": number} for number in range(len(images))]
            document["images"] = [
                {"name": image.name, "mimeType": "image/png", "bufferView": self._view(image.size)}
                for image in images
            ]
        return document | {"bufferViews": self._views, "buffers": [{"byteLength": self._buffer_size}]}

    def _attributes(self) -> dict[str, int]:
        vertices = self._mesh.lod.vertices
        attributes = self._vertex_view(["POSITION"], 3) | self._vertex_view(["NORMAL"], 3)
        attributes |= self._vertex_view(["TANGENT"], 4)
        attributes |= self._vertex_view([f"TEXCOORD_{n}" for n in range(vertices.uvs.width // 2)], 2)
        if weights := vertices.weights:
            sets = range(_sets_of(weights))
            attributes |= self._vertex_view([f"JOINTS_{n}" for n in sets], 4, 2)
            amount_size = int(weights.amounts.dtype[-1])
            attributes |= self._vertex_view([f"WEIGHTS_{n}" for n in sets], 4, amount_size, normalized=True)
        return attributes

    def _vertex_view(
        self, names: Sequence[str], width: int, integer_size: int = 0, **more: object
    ) -> dict[str, int]:
        """Add a buffer view with these attributes side by side for each vertex, by default as floats."""
        count, size = self._mesh.lod.vertices.length, width * (integer_size or 4)
        view = self._view(count * size * len(names), byteStride=size * len(names), target=_VERTEX_DATA)
        component = _UNSIGNED.get(integer_size, _FLOAT)
        return {
            name: self._accessor(view, n * size, count, f"VEC{width}", component, **more)
            for n, name in enumerate(names)
        }

    def _primitives(self, attributes: dict[str, int], slots: list[int]) -> Iterator[dict[str, Any]]:
        lod, size = self._mesh.lod, self._index_size
        view = self._view(lod.indices.length * size, target=_INDEX_DATA)
        numbers = {slot: number for number, slot in enumerate(slots)}
        for section in lod.sections:
            if section.is_drawn:
                start, count = section.first_index * size, 3 * section.triangles
                indices = self._accessor(view, start, count, "SCALAR", _UNSIGNED[size])
                yield {"attributes": attributes, "indices": indices, "material": numbers[section.slot]}

    def _skeleton(self, name: str) -> dict[str, Any]:
        """Return the skeleton's part of the document. Bones keep their numbers, and the mesh comes last."""
        nodes: list[dict[str, Any]] = []
        for number, bone in enumerate(self._poses):
            nodes.append({key: getattr(bone, key) for key in ("name", "translation", "rotation", "scale")})
            if number:
                nodes[bone.parent].setdefault("children", []).append(number)
        count = len(nodes)
        matrices = self._accessor(self._view(count * 64), 0, count, "MAT4", _FLOAT)
        return {
            "scenes": [{"nodes": [count, 0]}],
            "nodes": [*nodes, {"name": name, "mesh": 0, "skin": 0}],
            "skins": [{"name": name, "joints": list(range(count)), "inverseBindMatrices": matrices}],
        }

    def _view(self, size: int, **more: int) -> int:
        self._views.append({"buffer": 0, "byteOffset": self._buffer_size, "byteLength": size, **more})
        self._buffer_size += _padded(size)
        return len(self._views) - 1

    def _accessor(self, view: int, offset: int, count: int, kind: str, component: int, **more: object) -> int:
        place = {"bufferView": view, "byteOffset": offset}
        self._accessors.append({**place, "count": count, "type": kind, "componentType": component, **more})
        return len(self._accessors) - 1


class GlbParts(NamedTuple):
    model: object  # all but the pictures, for comparing
    pngs: list[bytes]


def take_apart(glb: bytes) -> GlbParts | None:
    """Split a file that `GlbLayout` laid out; None if it is any other."""
    with suppress(struct.error, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        json_start = _HEADER.size + _CHUNK.size
        json_end = json_start + _CHUNK.unpack_from(glb, _HEADER.size)[0]
        document, buffer = json.loads(glb[json_start:json_end]), glb[json_end + _CHUNK.size :]
        views = [document["bufferViews"].pop() for _ in document.get("images", ())][::-1]
        if document.pop("buffers") == [{"byteLength": len(buffer)}]:
            geometry = buffer[: views[0]["byteOffset"]] if views else buffer
            return GlbParts(
                (document, geometry), [buffer[view["byteOffset"] :][: view["byteLength"]] for view in views]
            )
    return None


def padding(size: int) -> bytes:
    return bytes(-size % 4)


def _padded(size: int) -> int:
    return size + -size % 4


def _sets_of(weights: Weights) -> int:
    """Return how many sets of four it takes to hold a vertex's bones."""
    return -(-weights.bones.width // 4)


def _in_gltf_axes(bone: Bone) -> Bone:
    x, y, z, w = bone.rotation
    length = math.hypot(x, y, z, w)
    rotation = (x / length, z / length, y / length, -w / length) if length else (0, 0, 0, 1)
    (across, along, up), (width, depth, height) = bone.translation, bone.scale
    return Bone(
        bone.name, bone.parent, rotation, (across / 100, up / 100, along / 100), (width, height, depth)
    )


def _material(material: Material) -> dict[str, Any]:
    surface: dict[str, Any] = {"metallicFactor": 0}  # the default, 1, looks black in many viewers
    described: dict[str, Any] = {"name": material.name, "pbrMetallicRoughness": surface}
    if material.base_colour is not None:
        surface["baseColorTexture"] = {"index": material.base_colour}
    if material.normal_map is not None:
        described["normalTexture"] = {"index": material.normal_map}
    return described

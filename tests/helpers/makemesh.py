"""Make cooked meshes of any release, and materials for them. Shares no code with pakfs.

    static_mesh("/Game/SM_Dune", "5.3", zen=True, lods=["removed", ".ubulk", "inline"])  # files by suffix
    skeletal_mesh("/Game/SK_Snake", "4.24", influences=8)

A mesh is `surface(side)`, with a section for each of two material slots. Each LOD has half the side.
"""

import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tests.helpers.makeasset import PackageMaker

BONES = [("root", -1), ("spine", 0), ("head", 1), ("tail", 0)]
BONE_MAPS = [(2, 0, 1), (3, 1)]
_FLAGS = {"inline": 0x48, ".ubulk": 0x10501, ".uptnl": 0x10D01}


class Surface(NamedTuple):
    """In Unreal's axes and centimetres."""

    positions: np.ndarray
    normals: np.ndarray
    tangents: np.ndarray
    uvs: np.ndarray
    triangles: np.ndarray


def surface(side):
    """Two rolling sheets that face up, each of `side` by `side` vertices."""
    v, u = (values.ravel() for values in np.mgrid[0 : 1 : side * 1j, 0 : 1 : side * 1j])
    slope = 0.6 * np.cos(3 * u)
    sheet = np.stack([100 * u, 100 * v, 20 * np.sin(3 * u)], 1)
    length = np.hypot(1, slope)[:, None]
    normals = np.stack([-slope, 0 * u, 1 + 0 * u], 1) / length
    tangents = np.stack([1 + 0 * u, 0 * u, slope], 1) / length
    corners = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (corners + np.array([0, side, 1, 1, side, side + 1])).reshape(-1, 3)
    return Surface(
        np.concatenate([sheet, sheet + np.array([0, 150, 0])]),
        *(np.concatenate([values, values]) for values in (normals, tangents, np.stack([u, v], 1))),
        np.concatenate([triangles, triangles + side * side]),
    )


def _ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def _block(item_size, data):
    return _ints(item_size, len(data) // item_size) + data


def _list(item_size, count):
    return _ints(count) + b"\x07" * item_size * count


def _rows(*arrays):
    """Put arrays with a row for each vertex side by side."""
    return np.hstack([np.ascontiguousarray(array).view("u1") for array in arrays]).tobytes()


@dataclass
class _Cooker:
    path: str
    engine: str = "4.27"
    zen: bool = False
    side: int = 5
    lods: tuple = ("inline",)  # or `removed`, `.ubulk`, `.uptnl`
    materials: tuple = (None, None)  # paths
    uv_sets: int = 1
    full_uvs: bool = False
    fine_tangents: bool = False
    min_lod: bool = False
    removed_sizes: bool = False
    nanite: bool = False
    influences: int = 4
    wide_bones: bool = False
    wide_weights: bool = False
    variable: bool = False
    cloth: bool = False
    disabled: bool = False  # the second section
    properties: bytes = b""
    change: object = None  # a function that alters a `Surface` in place

    def __post_init__(self):
        self.release = tuple(map(int, self.engine.split(".")))
        self.real = "d" if self.release >= (5, 0) else "f"
        self.maker = PackageMaker(self.path)
        self.side_files = {}

    def since(self, major, minor, data):
        return data if self.release >= (major, minor) else b""

    def before(self, major, minor, data):
        return data if self.release < (major, minor) else b""

    def strip(self, of_class=0):
        return bytes([5 if self.release >= (5, 4) else 1, of_class])

    def bounds(self):
        return struct.pack(f"<7{self.real}", 50, 125, 10, 50, 125, 10, 135)

    def bulk(self, data, place):
        offset = 0
        if place != "inline":
            offset = len(self.side_files.setdefault(place, b""))
            self.side_files[place] += data
        flags = _FLAGS[place]
        if self.release >= (5, 2):
            record = _ints(self.maker.bulk(offset, len(data), flags))
        else:
            record = struct.pack("<Iiiq", flags, len(data), len(data), offset)
        return record + (data if place == "inline" else b"")

    def surface(self, level):
        made = surface(max(2, self.side >> level))
        if self.change:
            self.change(made)
        return made

    def slots(self, middle=b""):
        data = _ints(len(self.materials))
        for number, path in enumerate(self.materials):
            data += _ints(self.maker.ref(path, "/Script/Engine.Material") if path else 0)
            data += (
                self.maker.name(f"Part_{number}") + middle + _ints(1, 0) + struct.pack("<4f", 90, 80, 0, 0)
            )
            data += self.since(5, 6, _ints(0))
        return data

    def lod_count(self):
        return _ints(0) * self.min_lod + _ints(len(self.lods))

    def frames(self, made):
        ones = np.ones((len(made.normals), 1))
        values, size = np.hstack([made.tangents, ones, made.normals, ones]), 1 + self.fine_tangents
        top = 2 ** (8 * size - 1) - 1
        if self.release >= (4, 20):
            return np.round(values * top).astype(f"<i{size}")
        return np.round((values + 1) * (top + 0.5)).astype(f"<u{size}")

    def uvs(self, made):
        """Set n is the first one plus n."""
        return np.hstack([made.uvs + n for n in range(self.uv_sets)]).astype(
            "<f4" if self.full_uvs else "<f2"
        )

    def vertices(self, made):
        count, frames, uvs = len(made.positions), self.frames(made), self.uvs(made)
        data = _ints(12, count) + _block(12, made.positions.astype("<f4").tobytes())
        stride = frames[0].nbytes + uvs[0].nbytes
        data += self.strip() + _ints(self.uv_sets) + self.before(4, 19, _ints(stride))
        data += _ints(count, self.full_uvs, self.fine_tangents)
        if self.release < (4, 19):
            return data + _block(stride, _rows(frames, uvs))
        return data + _block(frames[0].nbytes, frames.tobytes()) + _block(2 * uvs.itemsize, uvs.tobytes())

    def colours(self, count):
        return self.strip() + _ints(4, count) + _block(4, b"\xff" * 4 * count)

    def files(self, class_name, data):
        start = self.properties + self.maker.name("None") + _ints(0)
        self.maker.export(self.path.rpartition("/")[2], f"/Script/Engine.{class_name}", start + data)
        return (self.maker.zen if self.zen else self.maker.legacy)(self.engine) | self.side_files


class _StaticCooker(_Cooker):
    def cook(self):
        data = self.strip() + _ints(1, 0, 0) + bytes(range(16)) + _ints(0) + self.lod_count()
        data += b"".join(self.lod(level, place) for level, place in enumerate(self.lods))
        data += self.since(4, 23, bytes([self.lods.count("inline")]))
        if self.release >= (5, 0):
            data += self.strip() + _ints(0) + self.bulk(b"", "inline") + _list(1, 50 * self.nanite)
        return self.files("StaticMesh", data + self.strip() + self.bounds() + _ints(0) + self.slots())

    def lod(self, level, place):
        made = self.surface(level)
        half, vertices = len(made.triangles) // 2, len(made.positions) // 2
        data = self.strip(2 if place == "removed" else 0) + _ints(2)
        for n in range(2):
            data += _ints(n, 3 * half * n, half, vertices * n, vertices * (n + 1) - 1, 1, 1)
            data += self.since(4, 25, _ints(0)) + self.since(4, 26, _ints(1)) + self.since(5, 1, _ints(1))
        data += self.since(5, 6, self.bounds()) + struct.pack("<f", level / 4)
        if self.release < (4, 23):
            return data if place == "removed" else data + self.buffers(made)
        data += _ints(place == "removed", place == "inline")
        if place == "removed":
            return data + bytes(12 * self.removed_sizes)
        data += self.since(5, 5, _ints(1))
        stream = self.strip() + self.buffers(made)
        if place != "inline":
            summary = _ints(half) + bytes(76) + self.before(5, 0, bytes(8)) + self.since(5, 6, bytes(24))
            return data + self.bulk(stream, place) + summary + _ints(len(stream), 0, 0)
        return data + stream + _ints(len(stream), 0, 0)

    def buffers(self, made):
        is_wide = len(made.positions) > 0x10000
        indices = made.triangles.astype("<u4" if is_wide else "<u2").tobytes()
        full, empty = (
            _ints(is_wide) + _block(1, data) + self.since(4, 25, _ints(0)) for data in (indices, b"")
        )
        data = self.vertices(made) + self.colours(len(made.positions)) + full + empty + full + empty
        data += self.before(5, 0, empty) + self.since(5, 6, bytes(24)) + self.since(4, 25, _block(1, b"rays"))
        return data + self.since(4, 17, (_list(4, 2) + _list(4, 2) + struct.pack("<f", 1)) * 3)


class _SkeletalCooker(_Cooker):
    def cook(self):
        data = self.strip() + self.bounds() + self.slots(self.since(4, 22, _ints(0))) + _ints(len(BONES))
        data += b"".join(self.maker.name(name) + _ints(parent) for name, parent in BONES) + _ints(len(BONES))
        # Each is 10 cm along its parent's X, and turned a quarter about Z.
        data += struct.pack(f"<10{self.real}", 0, 0, 0.5**0.5, 0.5**0.5, 10, 0, 0, 1, 1, 1) * len(BONES)
        data += _ints(len(BONES)) + b"".join(self.maker.name(b[0]) + _ints(n) for n, b in enumerate(BONES))
        data += self.since(4, 19, _ints(1)) + self.lod_count()
        data += b"".join(self.lod(level, place) for level, place in enumerate(self.lods))
        return self.files("SkeletalMesh", data + _ints(0))

    def sections(self, made):
        half, vertices = len(made.triangles) // 2, len(made.positions) // 2
        data = _ints(2)
        for n, bone_map in enumerate(BONE_MAPS):
            disabled, cloth = _ints(self.disabled and n), _list(64, 3 * self.cloth)
            data += self.strip() + struct.pack("<hii", n, 3 * half * n, half)
            data += self.before(4, 19, b"\0" + disabled + b"\xff\xff\0")
            data += _ints(0) + self.since(4, 26, b"\3") + _ints(1) + self.since(5, 0, _ints(1))
            data += _ints(vertices * n) + self.since(5, 0, _ints(1)) + self.since(4, 19, cloth)
            data += struct.pack(f"<i{len(bone_map)}Hii", len(bone_map), *bone_map, vertices, self.influences)
            data += self.before(4, 19, cloth + _list(12, 2 * self.cloth) * 2)
            data += b"\xff" * 4 + self.since(4, 16, bytes(14) + b"\xff" * 4)
            data += self.since(4, 19, _list(4, 1) + _list(8, vertices) + disabled)
        return data

    def influence_rows(self, count):
        """Three fifths to a section's first bone, which two vertices name twice; the rest to its second."""
        whole = 65535 if self.wide_weights else 255
        bones = np.full((count, self.influences), 9, "<u2" if self.wide_bones else "u1")
        weights = np.zeros((count, self.influences), "<u2" if self.wide_weights else "u1")
        bones[:, [0, 1, -1]], weights[:, [0, 1, -1]] = (0, 0, 1), (whole // 5, whole // 5 * 2, whole // 5 * 2)
        weights[1:-1, :2] = whole // 5 * 3, 0
        return bones, weights

    def weights(self, count):
        bones, weights = self.influence_rows(count)
        data, stride = _rows(bones, weights), bones[0].nbytes + weights[0].nbytes
        if self.release < (4, 25):
            start = self.strip() + _ints(self.influences == 8) + self.since(4, 24, _ints(stride))
            return start + _ints(count) + _block(stride, data)
        lookup = b""
        if self.variable:
            data = _rows(bones[:, [0, 1, -1]], weights[:, [0, 1, -1]])
            lookup = (np.arange(count) * (len(data) // count) << 8 | 3).astype("<u4").tobytes()
        start = self.strip() + _ints(self.variable, self.influences, self.influences * count, count)
        start += _ints(self.wide_bones) + self.since(5, 2, _ints(self.wide_weights))
        return start + _block(1, data) + self.strip() + _ints(len(lookup) // 4) + _block(4, lookup)

    def lod(self, level, place):
        made = self.surface(level)
        count, bone_list = len(made.positions), _list(2, len(BONES))
        width = 4 if count > 0xFFFF else 2
        indices = bytes([width]) + _block(width, made.triangles.astype(f"<u{width}").tobytes())
        if self.release < (4, 19):
            data = self.strip() + self.sections(made) + indices + bone_list + _ints(0, count) + bone_list
            return data + _list(4, count) + _ints(count, self.uv_sets) + self.old_vertices(made)
        buffers = self.vertices(made) + self.weights(count) + self.colours(count)
        if self.release < (4, 24):
            data = self.strip(3 if place == "removed" else 1) + self.sections(made) + indices + bone_list * 2
            return data + (b"" if place == "removed" else buffers) + self.since(4, 23, _ints(0))
        data = self.strip() + _ints(place == "removed", place == "inline") + bone_list
        if place == "removed":
            return data
        stream = self.strip() + indices + buffers + _ints(0, 0)
        data += self.sections(made) + bone_list + _ints(len(stream))
        if place == "inline" and self.release < (5, 8):
            return data + stream
        summary = (
            bytes(49)
            + self.since(4, 25, bytes(12))
            + self.since(5, 2, bytes(4))
            + self.before(5, 0, bytes(5))
        )
        summary += (_list(12 if self.release >= (5, 0) else 8, 2) + bytes(8)) * self.cloth
        return data + self.bulk(stream, place) + summary + _ints(0) + self.since(5, 6, bytes(24))

    def old_vertices(self, made):
        count, is_oldest = len(made.positions), self.release < (4, 15)
        inside = self.influence_rows(count) if is_oldest else ()
        rows = _rows(self.frames(made), *inside, made.positions.astype("<f4"), self.uvs(made))
        data = (
            self.strip()
            + _ints(self.uv_sets, self.full_uvs)
            + self.before(4, 15, _ints(self.influences == 8))
        )
        data += struct.pack("<6f", 1, 1, 1, 0, 0, 0) + _block(len(rows) // count, rows)
        return data + (b"" if is_oldest else self.weights(count))


def static_mesh(path, engine="4.27", **options):
    return _StaticCooker(path, engine, **options).cook()


def skeletal_mesh(path, engine="4.27", **options):
    return _SkeletalCooker(path, engine, **options).cook()


def material(path, textures=(), parent=None, parameters=None):
    """A material of 4.27 that imports these textures. With a parent it is an instance."""
    maker = PackageMaker(path)
    name, end = maker.name, maker.name("None")

    def tag(key, kind, value, more=b""):
        return name(key) + name(kind) + _ints(len(value), 0) + more + b"\0" + value

    def ref(package, class_name="Texture2D"):
        return _ints(maker.ref(f"{package}.{package.rpartition('/')[2]}", f"/Script/Engine.{class_name}"))

    for texture in textures:
        ref(texture)
    data = tag("Parent", "ObjectProperty", ref(parent, "Material")) if parent else b""
    if parameters:
        values = b"".join(
            tag("ParameterInfo", "StructProperty", info, name("MaterialParameterInfo") + bytes(16))
            + tag("ParameterValue", "ObjectProperty", ref(texture))
            + end
            for parameter, texture in parameters.items()
            for info in [tag("Name", "NameProperty", name(parameter)) + end]
        )
        values = tag(
            "TextureParameterValues", "StructProperty", values, name("TextureParameterValue") + bytes(16)
        )
        data += tag(
            "TextureParameterValues", "ArrayProperty", _ints(len(parameters)) + values, name("StructProperty")
        )
    class_name = "MaterialInstanceConstant" if parent else "Material"
    maker.export(path.rpartition("/")[2], f"/Script/Engine.{class_name}", data + end + _ints(0))
    return maker.legacy("4.27")

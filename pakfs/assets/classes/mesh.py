"""What static and skeletal meshes share: their model, their vertex buffers, and the search for their data.

A mesh follows its export's properties, which are not parsed. Its start is searched for, and each match is
tried with the layout of each release. The proof is that every flag, name and count makes sense.
Buffers are only located here, and never read.
"""

import itertools
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pakfs.assets.blobs import Span
from pakfs.assets.bulk import ExportReader
from pakfs.assets.package import Package
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.unreal.engine import Engine

MAX_LODS = 32
MAX_SECTIONS = MAX_SLOTS = 4096
MAX_UV_SETS = 8
MAX_VERTICES = 1 << 24
ANY = 1 << 31  # for a list that is only stepped over, and so is bounded by the data alone
# Those in which a layout changed. Any other reads like the next older one.
_RELEASES: tuple[Engine, ...] = (
    *(Engine(5, minor) for minor in (8, 6, 5, 2, 1, 0)),
    *(Engine(4, minor) for minor in (26, 25, 24, 23, 22, 19, 17, 16, 15, 14)),
)
_VARIANTS = ((False, True), (True, False), (True, True))  # of the flags of a `Layout`
_STEPS_OF_A_FALSE_MATCH = 10
_MAX_MATCHES = 1000  # real properties have held 106 false ones
_MAX_STEPS = 600_000  # fields read in all trials together
_FIRST_SEARCH = 4096
_LONGEST_PATTERN = 16
_PROPERTIES_END = 4  # a pattern begins with the closing zero of the properties
_STRIP = struct.Struct("<BB")
_PAIR = struct.Struct("<ii")
_COOKED_STRIP_FLAGS = (1, 5)


class Layout(NamedTuple):
    """What a trial assumes."""

    release: Engine
    has_min_lod: bool = False  # a project setting stores the lowest LOD for phones
    removed_has_sizes: bool = False  # other readers disagree on whether a removed LOD keeps its sizes

    @property
    def real_size(self) -> int:
        return 8 if self.release >= (5, 0) else 4

    @property
    def bounds_size(self) -> int:
        return 7 * self.real_size


class Column(NamedTuple):
    """A value that every vertex has, in a buffer that may hold others beside it."""

    buffer: Span
    stride: int
    offset: int
    dtype: str  # as numpy spells it
    width: int


class Weights(NamedTuple):
    """`FSkinWeightVertexBuffer`: each vertex has its bone numbers, and then as many weights."""

    bones: Column
    amounts: Column
    lookup: Span | None = None  # if their number varies: for each vertex, its offset << 8 | that number


class Vertices(NamedTuple):
    length: int
    positions: Column
    frames: Column  # a tangent, an unused value, a normal, and the sign of the bitangent
    uvs: Column  # all sets
    weights: Weights | None = None


class Indices(NamedTuple):
    buffer: Span
    item_size: int

    @property
    def length(self) -> int:
        return self.buffer.size // self.item_size


class Section(NamedTuple):
    slot: int
    first_index: int
    triangles: int
    is_disabled: bool = False
    vertices: range = range(0)  # those whose bone numbers are positions in `bone_map`
    bone_map: Sequence[int] = ()
    has_cloth: bool = False

    @property
    def is_drawn(self) -> bool:
        return self.triangles > 0 and not self.is_disabled


class Lod(NamedTuple):
    level: int
    sections: Sequence[Section]
    vertices: Vertices
    indices: Indices


class Slot(NamedTuple):
    material: int  # a ref
    name: str


class Bone(NamedTuple):
    """A bone of a skeleton, with its pose relative to its parent."""

    name: str
    parent: int  # -1 for the root
    rotation: tuple[float, ...]
    translation: tuple[float, ...]
    scale: tuple[float, ...]


class Mesh(NamedTuple):
    lod: Lod  # the finest that is present
    slots: Sequence[Slot]
    bones: Sequence[Bone] = ()
    is_nanite: bool = False  # then `lod` is the fallback mesh


class _TooSlowError(Exception):
    """The trials have used up their steps. No trial catches this."""


class MeshReader(ExportReader):
    """Reads the fields of a mesh, and refuses any value that the engine would not have written."""

    def __init__(self, package: Package, index: int) -> None:
        super().__init__(package, index)
        self.layout = Layout(_RELEASES[0])
        self._steps = itertools.count()  # shared with the readers of its streams

    @property
    def release(self) -> Engine:
        return self.layout.release

    def step(self) -> int:
        """Count one more step, and return how many there have been."""
        if (steps := next(self._steps)) > _MAX_STEPS:
            raise _TooSlowError
        return steps

    def take(self, size: int) -> bytes:
        self.step()
        return super().take(size)

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise self.damaged(cause)

    def flag(self) -> bool:
        value = self.i32()
        self.require(value in (0, 1), "has a flag that is neither true nor false")
        return bool(value)

    def flags(self, count: int) -> None:
        for _ in range(count):
            self.flag()

    def strip_flags(self) -> int:
        """Read an `FStripDataFlags`, and return those of the class."""
        stripped, of_class = self.unpack(_STRIP)
        self.require(stripped in _COOKED_STRIP_FLAGS, "has unknown strip flags")
        return int(of_class)

    def ref(self) -> int:
        ref = self.i32()
        self.require(-self.package.import_count <= ref <= len(self.package.exports), "refers to no object")
        return ref

    def full_name(self) -> str:
        """Read a name with its number."""
        position, number = self.unpack(_PAIR)
        self.require(0 <= position < len(self.package.names) and number >= 0, "has an unknown name")
        return self.package.name_text(position, number)

    def skip_list(self, item_size: int) -> int:
        """Step over a counted list, and return its length."""
        count = self.count(item_size, ANY)
        self.skip(count * item_size)
        return count

    def block(self, item_size: int | None = None, *counts: int) -> Span:
        """Locate a bulk array. It must have this size of item, and one of these counts, if they are given."""
        stored_size, count = self.unpack(_PAIR)
        self.require(
            stored_size >= 0 and count >= 0 and (item_size in (None, stored_size) or not count),
            "has a buffer with items of an unexpected size",
        )
        self.require(count in counts or not counts, "has buffers that differ in length")
        return self.span(stored_size * count)

    def lod_count(self) -> int:
        if self.layout.has_min_lod:
            self.i32()
        return self.count(_STRIP.size, MAX_LODS)

    def vertex_count(self) -> int:
        return self.count(1, MAX_VERTICES)

    def uv_sets(self) -> int:
        sets = self.i32()
        self.require(0 < sets <= MAX_UV_SETS, f"claims {sets} sets of UVs")
        return sets

    def slot_tail(self) -> None:
        """Step over the end of a material slot: its UV densities, and from 5.6 its overlay material."""
        self.flags(2)
        self.skip(16)
        if self.release >= (5, 6):
            self.ref()

    def vertices(self) -> Vertices:
        """Locate an `FPositionVertexBuffer` and the `FStaticMeshVertexBuffer` after it."""
        stride, count = self.i32(), self.vertex_count()
        self.require(stride == 12 or not count, "has positions of an unknown size")
        positions = Column(self.block(12, count), 12, 0, "<f4", 3)
        self.strip_flags()
        sets = self.uv_sets() if count else self.i32()
        if self.release < (4, 19):
            self.i32()  # the stride
        self.require(self.i32() == count, "has buffers that differ in length")
        uv_size, frame_size = 8 if self.flag() else 4, 16 if self.flag() else 8
        if self.release < (4, 19):
            frame_stride = uv_stride = frame_size + sets * uv_size
            frames = uvs = self.block(frame_stride, count)
        else:
            frame_stride, uv_stride = frame_size, sets * uv_size
            frames = self.block(frame_size, count)
            uvs = self.block(uv_size, count * sets, (count + 1) * sets)  # it may be padded to an even length
        return Vertices(
            count,
            positions,
            Column(frames, frame_stride, 0, f"<i{frame_size // 8}", 8),
            Column(uvs, uv_stride, uv_stride - sets * uv_size, f"<f{uv_size // 2}", 2 * sets),
        )

    def lod(
        self, level: int, sections: Sequence[Section], vertices: Vertices, indices: Indices
    ) -> Lod | None:
        """Return a LOD whose parts agree; None if it has nothing to draw."""
        drawn = [section for section in sections if section.is_drawn]
        if not (drawn and vertices.length):
            return None
        for section in drawn:
            self.require(
                0 <= section.first_index <= indices.length - 3 * section.triangles,
                "has a section that lies outside its indices",
            )
        return Lod(level, sections, vertices, indices)

    def no_geometry(self) -> PakError:
        return UnsupportedError(
            f"the {self.class_name} has no LOD with geometry; its .ubulk or .uptnl may be missing, "
            "or it is a Nanite mesh that was cooked without a fallback"
        )


def search_mesh(reader: MeshReader, start: re.Pattern[bytes], read: Callable[[MeshReader], Mesh]) -> Mesh:
    """Return the mesh of the first trial that passes, or raise the error of the one that read most fields."""
    most_steps = _STEPS_OF_A_FALSE_MATCH
    failure: PakError = UnsupportedError(
        f"the {reader.class_name} has no geometry that pakfs can find; "
        "it was cooked for a server, or the game has its own layout"
    )
    try:
        for position, layout in _trials(reader, start):
            reader.position, reader.layout, steps_before = position, layout, reader.step()
            try:
                return read(reader)
            except PakError as error:
                if (steps := reader.step() - steps_before) > most_steps:
                    most_steps, failure = steps, error
    except _TooSlowError:
        raise CorruptError(f"the {reader.class_name} is past the limit of {_MAX_STEPS} fields") from None
    raise failure


def _trials(reader: MeshReader, start: re.Pattern[bytes]) -> Iterator[tuple[int, Layout]]:
    """Yield the places and layouts to try. The variants that no real sample has shown come last."""
    # The header's releases go first, as another can pass by chance where a LOD is streamed. The others
    # are tried too, since 5.0 Early Access has the meshes of 4.26.
    oldest, newest = reader.package.fits[0], reader.package.fits[-1]
    oldest = max((release for release in _RELEASES if release <= oldest), default=oldest)
    releases = sorted(_RELEASES, key=lambda release: not oldest <= release <= newest)
    positions = []
    for position in itertools.islice(_matches(reader, start), _MAX_MATCHES):
        positions.append(position)
        yield from ((position, Layout(release)) for release in releases)
    for variant, position, release in itertools.product(_VARIANTS, positions, releases):
        yield position, Layout(release, *variant)


def _matches(reader: MeshReader, start: re.Pattern[bytes]) -> Iterator[int]:
    """Yield where a mesh may start. Properties are mostly short, so little is read at first."""
    at, size = 0, _FIRST_SEARCH
    while at < reader.size:
        reader.position = at
        for match in start.finditer(reader.take(min(size + _LONGEST_PATTERN, reader.size - at))):
            if match.start() < size:
                yield at + match.start() + _PROPERTIES_END
        at, size = at + size, min(4 * size, 4 << 20)

"""Read mappings (`.usmap`): the schemas of a game's C++ types, which unversioned properties need."""

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from pakfs import codecs
from pakfs.support.errors import CorruptError, PakError, UnsupportedError, about
from pakfs.support.limits import MAX_BLOCK_BYTES
from pakfs.unreal.binary import I32, U16, Reader, narrow_text

MAX_MAPPINGS_BYTES = MAX_BLOCK_BYTES  # decompressed; the largest games have under 10 MiB
MAX_TYPE_DEPTH = 8  # containers in containers; the engine allows 2

_MAGIC = b"\xc4\x30"
_NEWEST = 4
_BYTE_VALUES = 256
_U8 = struct.Struct("<B")
_SIZES = struct.Struct("<BII")
_STRUCT = struct.Struct("<iiHH")
_MEMBER = struct.Struct("<HBi")
_VALUE_NAME = struct.Struct("<qi")
_NAME_VALUE = struct.Struct("<iq")
_KINDS = (
    *("Byte", "Bool", "Int", "Float", "Object", "Name", "Delegate", "Double", "Array", "Struct", "Str"),
    *("Text", "Interface", "MulticastInlineDelegate", "WeakObject", "LazyObject", "SoftObject", "SoftObject"),
    *("UInt64", "UInt32", "UInt16", "Int64", "Int16", "Int8", "Map", "Set", "Enum", "FieldPath", "Optional"),
    *("Utf8Str", "AnsiStr"),
)
INNER_TYPES = {"Array": 1, "Set": 1, "Optional": 1, "Map": 2, "Enum": 1}  # how many a kind has


class PropertyType(NamedTuple):
    kind: str  # the engine's name without `Property`, such as `Int` or `Array`
    name: str = ""  # of a struct or an enum
    inner: tuple["PropertyType", ...] = ()  # of a container; an enum's underlying type
    path: str = ""  # of a blueprint's struct or enum, which the mappings need not have


@functools.lru_cache(4096)  # most variables of a blueprint have one of a few types
def type_at(path: str, kind: str = "Struct") -> PropertyType:
    """Return the type that an object such as `/Script/Engine.Actor` or `/Game/S_Item.S_Item` defines."""
    name = path.replace(":", ".").rpartition(".")[2]
    return PropertyType(kind, name, path="" if path.startswith("/Script/") else path)


class Member(NamedTuple):
    name: str
    type: PropertyType
    slot: int
    array_size: int  # of a fixed array, which takes a slot for each element


class Schema(NamedTuple):
    """A struct or class (`UStruct`), without what it inherits."""

    parent: PropertyType | None
    slot_count: int
    members: tuple[Member, ...]


class Mappings(NamedTuple):
    name: str
    structs: dict[str, Schema]
    enums: dict[str, dict[int, str]]
    has_enum_values: bool  # older files number an enum's members by position, which is wrong for some
    repeated: frozenset[str]  # names that several different types have; the last of each is kept


def parse_mappings(data: bytes, name: str) -> Mappings:
    try:
        if not data.startswith(_MAGIC):
            raise UnsupportedError(
                "not a mappings file; give --mappings the .usmap that was dumped from the game"
            )
        reader = _MappingsReader(data, "the file", len(_MAGIC))
        (version,) = reader.unpack(_U8)
        if version > _NEWEST:
            raise UnsupportedError(f"mappings of version {version}; pakfs reads versions 0 to {_NEWEST}")
        if version >= 1 and reader.i32():
            reader.skip(8)
            reader.skip(20 * reader.count(20) + 4)
        return _Body(_decompressed(reader), version).parse(name)
    except PakError as error:
        raise about(name, error) from None


def _repeated(types: Sequence[tuple[str, object]]) -> set[str]:
    last = dict(types)
    return {name for name, definition in types if definition != last[name]}


class _MappingsReader(Reader):
    def malformed(self, cause: str = "ends too early") -> CorruptError:
        return CorruptError(
            f"{self.what} {cause}; these mappings are damaged, so dump or download them again"
        )


def _decompressed(reader: Reader) -> bytes:
    method, stored_size, size = reader.unpack(_SIZES)
    if method == 0:  # some dumpers overstate the size
        size = reader.remaining
    if size > MAX_MAPPINGS_BYTES:
        raise CorruptError(f"the mappings claim {size} bytes, past the limit of {MAX_MAPPINGS_BYTES}")
    if method == 0:
        return reader.take(size)
    if method > 3:
        raise UnsupportedError(f"mappings with compression method {method}, which pakfs does not read")
    stored = reader.take(stored_size)
    try:
        if method == 2:
            return _brotli(stored, size)
        return bytes(codecs.decoder("Oodle" if method == 1 else "Zstd")([(stored, size)])[0])
    except CorruptError:
        raise reader.malformed("does not decompress") from None


def _brotli(stored: bytes, size: int) -> bytes:
    import cramjam

    body = bytearray(size)
    try:
        return bytes(body[: cramjam.brotli.decompress_into(stored, body)])
    except cramjam.DecompressionError as error:
        raise CorruptError(str(error)) from None


class _Body(_MappingsReader):
    def __init__(self, data: bytes, version: int) -> None:
        super().__init__(data, "the list of types")
        self._version = version
        self._names: dict[int, str] = {-1: ""}
        self._types: dict[bytes, PropertyType] = {}

    def parse(self, name: str) -> Mappings:
        try:
            self._read_names()
            enums = [self._enum() for _ in range(self.count(5))]
            structs = [self._struct() for _ in range(self.count(_STRUCT.size))]
            values = self._enum_values()
        except KeyError:
            raise self.malformed("uses a name that it does not have") from None
        if has_values := len(values) == len(enums):
            enums = [(enum, members) for (enum, _), members in zip(enums, values, strict=True)]
        repeated = frozenset(_repeated(structs) | _repeated(enums))
        return Mappings(name, dict(structs), dict(enums), has_values or self._version >= 4, repeated)

    def _read_names(self) -> None:
        length = U16 if self._version >= 2 else _U8
        for number in range(self.count(1)):
            self._names[number] = narrow_text(self.take(self.unpack(length)[0]))

    def _enum(self) -> tuple[str, dict[int, str]]:
        name = self._names[self.i32()]
        (count,) = self.unpack(U16 if self._version >= 3 else _U8)
        while self._version < 3 and self._are_names(self.position + 4 * count, _BYTE_VALUES):
            count += _BYTE_VALUES  # some dumpers write all members, though their count wraps in its one byte
        if self._version >= 4:
            members = list(_VALUE_NAME.iter_unpack(self.take(count * _VALUE_NAME.size)))
        else:
            members = list(enumerate(label for (label,) in I32.iter_unpack(self.take(4 * count))))
        # Of two members with one value, the engine shows the first.
        return name, {value: self._names[label] for value, label in reversed(members)}

    def _are_names(self, start: int, count: int) -> bool:
        """Tell whether so many numbers in a row are all names. Anything but an enum's members soon fails."""
        numbers = self.data[start : start + 4 * count]
        return len(numbers) == 4 * count and all(
            number >= 0 and number in self._names for (number,) in I32.iter_unpack(numbers)
        )

    def _struct(self) -> tuple[str, Schema]:
        name, parent, slot_count, count = self.unpack(_STRUCT)
        members = []
        for _ in range(count):
            slot, array_size, member = self.unpack(_MEMBER)
            members.append(Member(self._names[member], self._type(0), slot, array_size))
        parent_type = PropertyType("Struct", self._names[parent]) if self._names[parent] else None
        return self._names[name], Schema(parent_type, slot_count, tuple(members))

    def _type(self, depth: int) -> PropertyType:
        if depth > MAX_TYPE_DEPTH:
            raise self.malformed(f"nests types past the limit of {MAX_TYPE_DEPTH}")
        start = self.skip(1)
        code = self.data[start]
        kind = _KINDS[code] if code < len(_KINDS) else "Unknown"
        inner = tuple(self._type(depth + 1) for _ in range(INNER_TYPES[kind])) if kind in INNER_TYPES else ()
        name = self._names[self.i32()] if kind in ("Struct", "Enum") else ""
        stored = self.data[start : self.position]
        if stored not in self._types:
            self._types[stored] = PropertyType(kind, name, inner)
        return self._types[stored]

    def _enum_values(self) -> list[dict[int, str]]:
        """Return each enum's members by value from the extension `ENVP`; none if it is absent."""
        if not self.data.startswith(b"CEXT\0", self.position):
            return []
        self.skip(5)
        for _ in range(self.count(8)):
            kind, size = self.take(4), self.u32()
            extension = _MappingsReader(self.take(size), "the list of enum values")
            if kind == b"ENVP" and extension.take(1) == b"\0":
                return [self._members(extension) for _ in range(extension.count(4))]
        return []

    def _members(self, reader: Reader) -> dict[int, str]:
        members = [reader.unpack(_NAME_VALUE) for _ in range(reader.count(_NAME_VALUE.size))]
        return {value: self._names[label] for label, value in reversed(members)}

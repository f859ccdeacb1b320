"""`UStruct`: the definition that a blueprint's struct, class or function has after its properties."""

import struct
from typing import NamedTuple

from pakfs.assets.mappings import INNER_TYPES, MAX_TYPE_DEPTH, Member, PropertyType, Schema, type_at
from pakfs.assets.properties.cursor import DecodeError, RawCursor

_SIZES_AND_FLAGS = struct.Struct("<i4xQ2x")  # array size, element size, flags, replication index
_EXTRA_REFS = {  # how many refs a kind of field ends with; the last is the class or signature of its values
    **dict.fromkeys(("Int8", "Int16", "Int", "Int64", "UInt16", "UInt32", "UInt64", "Float", "Double"), 0),
    **dict.fromkeys(("Name", "Str", "Utf8Str", "AnsiStr", "Text", "Array", "Set", "Map", "Optional"), 0),
    **dict.fromkeys(("Object", "ObjectPtr", "WeakObject", "LazyObject", "SoftObject", "Interface"), 1),
    **dict.fromkeys(("Byte", "Struct", "Enum", "Delegate", "MulticastDelegate"), 1),
    **dict.fromkeys(("MulticastInlineDelegate", "MulticastSparseDelegate"), 1),
    **dict.fromkeys(("Class", "ClassPtr", "SoftClass"), 2),
}
_LONGEST_FIXED_ARRAY = 1 << 16  # under the wrong release, the flags stand where this size should
_EXTRA_BYTES = {"Bool": 6, "FieldPath": 8}


class Field(NamedTuple):
    """A variable or parameter (`FProperty`)."""

    name: str
    type: PropertyType  # with the name and path of the struct, enum, class or signature that it refers to
    array_size: int
    flags: int


class Struct(NamedTuple):
    parent: str | None
    children: tuple[int, ...]  # refs: functions, and before UE 4.25 variables; before 4.18 only the first
    fields: tuple[Field, ...]  # from UE 4.25
    code_start: int  # where the code's two sizes are

    def schema(self) -> Schema:
        members, slot = [], 0
        for field in self.fields:
            members.append(Member(field.name, field.type, slot, field.array_size))
            slot += field.array_size
        return Schema(type_at(self.parent) if self.parent else None, slot, tuple(members))


def read_struct(cursor: RawCursor) -> Struct:
    """Read the definition at the cursor, and leave the cursor after its code. It needs no mappings."""
    if not cursor.since[4, 18]:
        cursor.ref_number()  # the next sibling
    parent = cursor.ref()
    children = tuple(cursor.ref_number() for _ in range(cursor.count() if cursor.since[4, 18] else 1))
    fields = tuple(_read_field(cursor, 0) for _ in range(cursor.count() if cursor.since[4, 25] else 0))
    code_start = cursor.position
    cursor.take(4)
    cursor.take(cursor.i32())
    return Struct(parent, children, fields, code_start)


def _read_field(cursor: RawCursor, depth: int) -> Field:
    kind, name = cursor.name().removesuffix("Property"), cursor.name()
    cursor.take(0 if cursor.cooked and cursor.since[5, 8] else 4)
    if not cursor.cooked and cursor.b32():
        for _ in range(cursor.count()):
            cursor.name(), cursor.string()
    array_size, flags = _SIZES_AND_FLAGS.unpack(cursor.take(_SIZES_AND_FLAGS.size))
    if not 0 < array_size <= _LONGEST_FIXED_ARRAY or depth > MAX_TYPE_DEPTH:
        raise DecodeError("a property's definition is malformed")
    cursor.name()  # the function to notify
    cursor.take(1 + _EXTRA_BYTES.get(kind, 0))
    if kind not in _EXTRA_REFS and kind not in _EXTRA_BYTES:
        raise DecodeError(f"it has a {kind}Property, which pakfs does not know")
    paths = [cursor.ref() for _ in range(_EXTRA_REFS.get(kind, 0))]
    type_ = type_at(paths[-1], kind) if paths and paths[-1] else PropertyType(kind)
    inner = tuple(_read_field(cursor, depth + 1).type for _ in range(INNER_TYPES.get(kind, 0)))
    return Field(name, type_._replace(inner=inner), array_size, flags)

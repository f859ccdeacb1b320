"""`UStruct`: the definition that a blueprint's struct, class or function has after its properties."""

import struct
from typing import NamedTuple

from pakfs.assets.mappings import INNER_TYPES, MAX_TYPE_DEPTH, Member, PropertyType, Schema, type_at
from pakfs.assets.properties.cursor import DecodeError, RawCursor

_TWO_NAMES = struct.Struct("<2Q")
# Array size, element size, flags, replication index, the function to notify, and when to replicate.
_SIZES_AND_FLAGS = struct.Struct("<i4xQ2xQx")
_PLAIN_TYPES = {
    kind: PropertyType(kind)
    for kind in (
        *("Int8", "Int16", "Int", "Int64", "UInt16", "UInt32", "UInt64", "Float", "Double", "Bool"),
        *("Name", "Str", "Utf8Str", "AnsiStr", "Text", "FieldPath"),
    )
}
_EXTRA_REFS = {  # how many refs a kind of field ends with; the last is the class or signature of its values
    **dict.fromkeys(("Array", "Set", "Map", "Optional"), 0),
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
    stored_kind, stored_name = _TWO_NAMES.unpack_from(cursor.data, cursor.position)
    kind = cursor.names[stored_kind].removesuffix("Property")
    cursor.position += _TWO_NAMES.size + (0 if cursor.cooked and cursor.since[5, 8] else 4)  # object flags
    if not cursor.cooked and cursor.b32():
        for _ in range(cursor.count()):
            cursor.name(), cursor.string()
    array_size, flags, notify = _SIZES_AND_FLAGS.unpack_from(
        cursor.take(_SIZES_AND_FLAGS.size + _EXTRA_BYTES.get(kind, 0))
    )
    if not (0 < array_size <= _LONGEST_FIXED_ARRAY and cursor.names[notify]) or depth > MAX_TYPE_DEPTH:
        raise DecodeError("a property's definition is malformed")
    type_ = _PLAIN_TYPES.get(kind) or _read_type(cursor, kind, depth)
    return Field(cursor.names[stored_name], type_, array_size, flags)


def _read_type(cursor: RawCursor, kind: str, depth: int) -> PropertyType:
    if kind not in _EXTRA_REFS:
        raise DecodeError(f"it has a {kind}Property, which pakfs does not know")
    path = None
    for _ in range(_EXTRA_REFS[kind]):
        path = cursor.ref()
    type_ = type_at(path, kind) if path else PropertyType(kind)
    if kind not in INNER_TYPES:
        return type_
    return type_._replace(inner=tuple(_read_field(cursor, depth + 1).type for _ in range(INNER_TYPES[kind])))

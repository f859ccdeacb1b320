"""`UStruct`: the definition that a blueprint's struct, class or function has after its properties.

From UE 4.25 its variables are part of it (`FProperty`). Before, each is an export of its own (`UProperty`).
"""

import copy
import struct
from collections.abc import Iterator
from typing import NamedTuple

from pakfs.assets.mappings import INNER_TYPES, MAX_TYPE_DEPTH, Member, PropertyType, Schema, type_at
from pakfs.assets.properties.cursor import DecodeError, RawCursor

_TWO_NAMES = struct.Struct("<2Q")
# Array size, element size, flags, replication index, the function to notify, and when to replicate.
_SIZES_AND_FLAGS = struct.Struct("<i4xQ2xQx")
_OLD_SIZE_AND_FLAGS = struct.Struct("<iQ")
_LAST_FRAGMENT = 0x100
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
_OLD_SOFT_KINDS = ("AssetObject", "AssetClass")  # they end with the ref of a class too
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


def skip_no_properties(cursor: RawCursor) -> int:
    """Move past the start of an export that has no properties, and return where their empty list ends."""
    if cursor.tagged:
        cursor.take(1 if cursor.since[5, 4] else 0)
        is_empty = cursor.name() == "None"
    else:
        cursor.take(4 if cursor.data.startswith(bytes(4)) else 0)  # UE 5.4
        is_empty = int.from_bytes(cursor.take(2), "little") & ~0x7F == _LAST_FRAGMENT
    if not is_empty:
        raise DecodeError("it has properties, where none belong")
    end = cursor.position
    cursor.take(16 if cursor.b32() else 0)
    return end


def fields_of(cursor: RawCursor, definition: Struct) -> tuple[Field, ...]:
    """Return the variables of a definition in their order. The cursor stays where it is."""
    if cursor.since[4, 25]:
        return definition.fields
    members = copy.copy(cursor)
    try:
        return tuple(_read_members(members, definition))
    finally:
        cursor.budget = members.budget


def _read_members(cursor: RawCursor, definition: Struct) -> Iterator[Field]:
    pending = [ref for ref in reversed(definition.children) if ref]
    seen = set()
    while pending:
        ref = pending.pop()
        if ref in seen:
            raise DecodeError("a definition lists one of its members twice")
        seen.add(ref)
        if sibling := _open(cursor, ref):
            pending.append(sibling)
        if cursor.package.class_name(ref - 1).endswith("Property"):
            yield _read_variable(cursor, ref, 0)


def _open(cursor: RawCursor, ref: int) -> int:
    """Move the cursor into a member's export. Before 4.18, return the ref of the next member."""
    if not 0 < ref <= len(cursor.package.exports):
        raise DecodeError("a definition has a member that is no export")
    cursor.start(cursor.package.export_data(ref - 1), cursor.since.engine)
    cursor.leave(10 + len(cursor.data) // 256)  # many definitions could list one large export
    skip_no_properties(cursor)
    return 0 if cursor.since[4, 18] else cursor.i32()


def _read_variable(cursor: RawCursor, ref: int, depth: int) -> Field:
    kind = cursor.package.class_name(ref - 1).removesuffix("Property")
    array_size, flags = _OLD_SIZE_AND_FLAGS.unpack(cursor.take(_OLD_SIZE_AND_FLAGS.size))
    if array_size < 1 or depth > MAX_TYPE_DEPTH:
        raise DecodeError("a property's definition is malformed")
    # The refs come last. Counting from the end is safe from the fields between, which vary with the release.
    inner_count, has_target = (
        INNER_TYPES.get(kind, 0),
        kind in _OLD_SOFT_KINDS or _EXTRA_REFS.get(kind, 0) > 0,
    )
    cursor.position = max(cursor.end - 4 * (has_target + inner_count), cursor.position)
    path = cursor.ref() if has_target else None
    inner = []
    for inner_ref in [cursor.i32() for _ in range(inner_count)]:
        _open(cursor, inner_ref)
        inner.append(_read_variable(cursor, inner_ref, depth + 1).type)
    type_ = type_at(path, kind) if path else PropertyType(kind)
    return Field(cursor.package.exports[ref - 1].name, type_._replace(inner=tuple(inner)), array_size, flags)

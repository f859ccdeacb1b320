"""The schema in a blueprint's class or struct (`UStruct`, with an `FField` for each property)."""

from pakfs.assets.mappings import INNER_TYPES, MAX_TYPE_DEPTH, Member, PropertyType, Schema
from pakfs.assets.properties.cursor import Cursor, DecodeError
from pakfs.assets.properties.exports import read_properties
from pakfs.assets.properties.instanced import type_at

_FLAGS_TO_NOTIFY = 4 + 8 + 2  # element size, property flags, replication index
_EXTRA = {  # the bytes that a kind of field ends with, where they say nothing about its layout
    **dict.fromkeys(("Int8", "Int16", "Int", "Int64", "UInt16", "UInt32", "UInt64", "Float", "Double"), 0),
    **dict.fromkeys(("Name", "Str", "Utf8Str", "AnsiStr", "Text"), 0),
    **dict.fromkeys(("Object", "ObjectPtr", "WeakObject", "LazyObject", "SoftObject", "Interface"), 4),
    **dict.fromkeys(
        ("Delegate", "MulticastDelegate", "MulticastInlineDelegate", "MulticastSparseDelegate"), 4
    ),
    **dict.fromkeys(("Class", "ClassPtr", "SoftClass", "FieldPath"), 8),
    "Bool": 6,
}


def read_definition(cursor: Cursor, index: int) -> Schema:
    read_properties(cursor, index, {})
    if not cursor.since[4, 25]:
        raise DecodeError("before UE 4.25 its properties are objects of their own")
    parent = cursor.ref()
    cursor.take(4 * cursor.count())
    members, slot = [], 0
    for _ in range(cursor.count()):
        name, type_, array_size = _read_field(cursor, 0)
        members.append(Member(name, type_, slot, array_size))
        slot += array_size
    cursor.take(4)
    cursor.take(cursor.i32())
    return Schema(type_at(parent) if parent else None, slot, tuple(members))


def _read_field(cursor: Cursor, depth: int) -> tuple[str, PropertyType, int]:
    kind, name = cursor.name().removesuffix("Property"), cursor.name()
    cursor.take(0 if cursor.cooked and cursor.since[5, 8] else 4)
    if not cursor.cooked and cursor.b32():
        for _ in range(cursor.count()):
            cursor.name(), cursor.string()
    array_size = cursor.i32()
    if array_size < 1 or depth > MAX_TYPE_DEPTH:
        raise DecodeError("a property's definition is malformed")
    cursor.take(_FLAGS_TO_NOTIFY)
    cursor.name()
    cursor.take(1)
    type_ = PropertyType(kind)
    if kind in ("Byte", "Struct", "Enum"):
        type_ = type_at(path, kind) if (path := cursor.ref()) else type_
    elif kind in _EXTRA:
        cursor.take(_EXTRA[kind])
    elif kind not in INNER_TYPES:
        raise DecodeError(f"it has a {kind}Property, which pakfs does not know")
    inner = tuple(_read_field(cursor, depth + 1)[1] for _ in range(INNER_TYPES.get(kind, 0)))
    return name, type_._replace(inner=inner), array_size

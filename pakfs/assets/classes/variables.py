"""The variables of a class or function, also before UE 4.25, where each is an export (`UProperty`)."""

import copy
import struct
from collections.abc import Iterator

from pakfs.assets.classes.struct import Field, Struct
from pakfs.assets.mappings import INNER_TYPES, MAX_TYPE_DEPTH, PropertyType, type_at
from pakfs.assets.properties.cursor import DecodeError, RawCursor

_SIZE_AND_FLAGS = struct.Struct("<iQ")
_LAST_FRAGMENT = 0x100
_WITH_TARGET = (  # the kinds that refer to a class, struct, enum or signature
    *("Object", "WeakObject", "LazyObject", "SoftObject", "AssetObject", "Class", "SoftClass", "AssetClass"),
    *("Interface", "Struct", "Byte", "Enum"),
    *("Delegate", "MulticastDelegate", "MulticastInlineDelegate", "MulticastSparseDelegate"),
)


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
    array_size, flags = _SIZE_AND_FLAGS.unpack(cursor.take(_SIZE_AND_FLAGS.size))
    if array_size < 1 or depth > MAX_TYPE_DEPTH:
        raise DecodeError("a property's definition is malformed")
    # The refs come last. Counting from the end is safe from the fields between, which vary with the release.
    inner_count, has_target = INNER_TYPES.get(kind, 0), kind in _WITH_TARGET
    cursor.position = max(cursor.end - 4 * (has_target + inner_count), cursor.position)
    path = cursor.ref() if has_target else None
    inner = []
    for inner_ref in [cursor.i32() for _ in range(inner_count)]:
        _open(cursor, inner_ref)
        inner.append(_read_variable(cursor, inner_ref, depth + 1).type)
    type_ = type_at(path, kind) if path else PropertyType(kind)
    return Field(cursor.package.exports[ref - 1].name, type_._replace(inner=tuple(inner)), array_size, flags)

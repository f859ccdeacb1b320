"""The tag before each tagged property (`FPropertyTag`), in its forms before and from UE 5.4."""

import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from pakfs.assets.mappings import INNER_TYPES, MAX_TYPE_DEPTH, PropertyType, type_at
from pakfs.assets.properties.containers import Array
from pakfs.assets.properties.cursor import DecodeError, Json, NameTexts
from pakfs.assets.properties.problems import checked
from pakfs.assets.properties.rare_natives import NATIVE_STRUCTS
from pakfs.assets.properties.scalars import Scalar
from pakfs.assets.properties.serializer import Cursor, Editor, Stored, Tag, TagType, Undecoded
from pakfs.unreal.binary import I32, U64

UNNAMED = "?"  # starts the name that we give to a struct in a set or map, which old tags do not name

_NAME_SIZE = 8
_GUID_SIZE = 16
_OLD = struct.Struct("<8xQii")  # name, type, size, array index
_NODE = struct.Struct("<Qi")  # of a type tree: name, number of children
_SIZE_FLAGS = struct.Struct("<iB")
_HAS_INDEX, _HAS_GUID, _HAS_EXTENSION, _IS_NATIVE, _IS_TRUE = 0x01, 0x02, 0x04, 0x08, 0x10
_NAMED = ("Struct", "Byte", "Enum")  # the kinds whose tags name their struct or enum
_BASE_KINDS = {"Class": "Object", "SoftClass": "SoftObject", "AssetClass": "AssetObject"}
_MOST_NODES = 32
_OLD_EXTRA = {  # the bytes after an old tag's array index
    "StructProperty": _NAME_SIZE + _GUID_SIZE,
    "BoolProperty": 1,
    "MapProperty": 2 * _NAME_SIZE,
    **{f"{kind}Property": _NAME_SIZE for kind in ("Byte", "Enum", "Array", "Set", "Optional")},
}
_INNER_TAG_SIZE = _OLD.size + _OLD_EXTRA["StructProperty"]  # up to the flag for a GUID


class TagBool(Scalar):
    """A bool whose value is in its tag."""

    def __init__(self, value: bool) -> None:
        self._value = value

    def read(self, cursor: Cursor) -> Json:
        return self._value

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        checked(new, bool)
        return b""


class StructArray(Array):
    """An old array of structs. Its second tag is skipped here, and written by `pack_property`."""

    def _count(self, cursor: Cursor) -> int:
        count = cursor.count()
        cursor.take(_INNER_TAG_SIZE)
        cursor.take(_GUID_SIZE if cursor.take(1)[0] else 0)
        return count


def inner_tag(data: bytes, value: Stored) -> bytes:
    if not isinstance(value.serializer, StructArray):
        return b""
    flag_at = value.start + 4 + _INNER_TAG_SIZE
    return data[value.start + 4 : flag_at + 1 + _GUID_SIZE * bool(data[flag_at])]


def _kind(type_name: str) -> str:
    return type_name.removesuffix("Property")


def _tag_type(cursor: Cursor, type_: PropertyType, size_at: int, is_true: bool) -> TagType:
    if type_.kind == "Bool":
        return TagType(type_, (TagBool(is_true),), size_at)
    if type_.kind == "Array" and type_.inner and type_.inner[0].kind == "Struct" and not cursor.since[5, 4]:
        return TagType(type_, tuple(map(StructArray, cursor.schemas.serializers(type_.inner[0]))), size_at)
    is_partial = len(type_.inner) < INNER_TYPES.get(type_.kind, 0) and type_.kind != "Enum"
    is_partial |= any(inner.name.startswith(UNNAMED) for inner in type_.inner)
    return TagType(type_, cursor.schemas.serializers(type_), size_at, is_partial)


def read_old_tag(cursor: Cursor, start: int, owner: str) -> tuple[TagType, int, int, int]:
    """Return a tag's type, array index, and where its value starts and ends."""
    data = cursor.data
    stored_name, size, index = _OLD.unpack_from(data, start)
    type_name = cursor.names[stored_name]
    extra_at = at = start + _OLD.size
    signature: object = type_name
    if type_name in _OLD_EXTRA:
        is_keyed = type_name in ("MapProperty", "SetProperty")
        at += _OLD_EXTRA[type_name] if not is_keyed or cursor.since[4, 15] else 0
        signature = type_name, data[extra_at:at]
        if is_keyed:
            signature = signature, owner, data[start : start + _NAME_SIZE]
    extra_end = at
    if at >= cursor.end or data[at] > 1:
        raise DecodeError("a property's tag is malformed")
    at += 1 + _GUID_SIZE * data[at]
    struct_name = ""
    if type_name == "ArrayProperty" and _name_at(cursor, extra_at) == "StructProperty":
        struct_name = _inner_struct(cursor, at, size)
        signature = signature, struct_name
    tag_type = cursor.tag_types.get(signature)
    if tag_type is None:
        struct_name = struct_name or f"{UNNAMED}{owner[-200:]}.{_name_at(cursor, start)}"
        type_ = _old_type(cursor, _kind(type_name), data[extra_at:extra_end], struct_name)
        tag_type = cursor.tag_types[signature] = _tag_type(cursor, type_, 2 * _NAME_SIZE, data[extra_at] != 0)
    return tag_type, index, at, at + size


def _name_at(cursor: Cursor, position: int) -> str:
    return cursor.names[U64.unpack_from(cursor.data, position)[0]]


def _inner_struct(cursor: Cursor, at: int, size: int) -> str:
    """Return the name of the struct in an old array; a damaged one is left for the value to fail on."""
    try:
        return _name_at(cursor, at + 4 + _OLD.size) if size > _INNER_TAG_SIZE else "-"
    except (DecodeError, struct.error):
        return "-"


def _old_type(cursor: Cursor, kind: str, extra: bytes, struct_name: str) -> PropertyType:
    stored = extra[:_NAME_SIZE] if kind == "Struct" else b"" if kind == "Bool" else extra
    names = [cursor.names[name] for (name,) in U64.iter_unpack(stored)]
    if kind in _NAMED:
        return PropertyType(kind, "" if names[0] == "None" else names[0])
    struct_names = [f"{struct_name}.Key", struct_name] if kind == "Map" else [struct_name]
    inner = (
        PropertyType(inner_kind, name if inner_kind == "Struct" else "")
        for inner_kind, name in zip(map(_kind, names), struct_names, strict=False)
    )
    return PropertyType(kind, "", tuple(inner))


def read_new_tag(cursor: Cursor, start: int, owner: str) -> tuple[TagType, int, int, int]:
    """Read a tag of UE 5.4 or later, and return the same as `read_old_tag`."""
    data = cursor.data
    tree_at = at = start + _NAME_SIZE
    pending = 1
    while pending:
        children = _NODE.unpack_from(data, at)[1]
        pending += children - 1
        at += _NODE.size
        if children < 0 or at - tree_at > _MOST_NODES * _NODE.size:
            raise DecodeError("a property's type is malformed")
    size, flags = _SIZE_FLAGS.unpack_from(data, at)
    signature = data[tree_at:at], flags & _IS_TRUE
    tag_type = cursor.tag_types.get(signature)
    if tag_type is None:
        nodes = [(cursor.names[name], children) for name, children in _NODE.iter_unpack(signature[0])]
        type_ = _new_type(_tree(nodes[::-1]), 0)
        tag_type = cursor.tag_types[signature] = _tag_type(cursor, type_, at - start, bool(flags & _IS_TRUE))
    at += _SIZE_FLAGS.size
    index = 0
    if flags & (_HAS_INDEX | _HAS_GUID | _HAS_EXTENSION):
        cursor.position = at
        index = cursor.i32() if flags & _HAS_INDEX else 0
        cursor.take(_GUID_SIZE if flags & _HAS_GUID else 0)
        if flags & _HAS_EXTENSION and cursor.take(1)[0] & 0x02:
            cursor.take(5)
        at = cursor.position
    return tag_type, index, at, at + size


class _Node(NamedTuple):
    name: str
    children: list["_Node"]


def _tree(nodes: list[tuple[str, int]]) -> _Node:
    name, children = nodes.pop()
    return _Node(name, [_tree(nodes) for _ in range(children)])


def _new_type(node: _Node, depth: int) -> PropertyType:
    kind = _kind(node.name)
    if depth > MAX_TYPE_DEPTH:
        raise DecodeError("a property's type is malformed")
    if kind in _NAMED and node.children:
        name, packages = node.children[0]
        has_path = packages and packages[0].name.startswith("/")
        return type_at(f"{packages[0].name}.{name}", kind) if has_path else PropertyType(kind, name)
    inner = node.children[: INNER_TYPES.get(kind, 0)]
    return PropertyType(kind, "", tuple(_new_type(child, depth + 1) for child in inner))


def pack_property(editor: Editor, tag: Tag, value: bytes, is_true: bool) -> bytes:
    """Return a tag and its value, with the sizes that the value now has."""
    if tag.inner:
        inner = bytearray(tag.inner)
        # Some tools leave this size 0, and an unedited array keeps that.
        if tag.value is None or tag.value.end - tag.value.start != len(inner) + len(value):
            I32.pack_into(inner, 2 * _NAME_SIZE, len(value) - 4)
        value = value[:4] + inner + value[4:]
    data = bytearray(tag.data)
    I32.pack_into(data, tag.type.size_at, len(value))
    if tag.type.type.kind == "Bool":
        if editor.cursor.since[5, 4]:
            data[tag.type.size_at + 4] = data[tag.type.size_at + 4] & ~_IS_TRUE | _IS_TRUE * is_true
        else:
            data[_OLD.size] = is_true
    return bytes(data) + value


def make_tag(editor: Editor, name: str, index: int, type_: PropertyType) -> Tag:
    """Return the tag for a property that only a schema describes."""
    inner = b""
    if editor.cursor.since[5, 4]:
        data = editor.name(name) + _pack_tree(editor, _type_tree(type_))
        size_at = len(data)
        is_native = any(t.kind == "Struct" and t.name in NATIVE_STRUCTS for t in (type_, *type_.inner))
        data += _SIZE_FLAGS.pack(0, _HAS_INDEX * bool(index) | _IS_NATIVE * is_native)
        data += I32.pack(index) if index else b""
    else:
        data, size_at = _old_tag(editor, name, index, type_), 2 * _NAME_SIZE
        if type_.kind == "Array" and type_.inner[0].kind == "Struct":
            inner = _old_tag(editor, name, 0, type_.inner[0])
    return Tag(data, _tag_type(editor.cursor, type_, size_at, False), inner, None)


def copy_tag(editor: Editor, tag: Tag, key: str, names: Sequence[str]) -> Tag:
    """Return the tag of another package, whose name map is `names`, with the names of the editor's."""
    texts, own_name = NameTexts(names), editor.name(split_key(key)[0])

    def translated(data: bytes) -> bytes:
        if editor.cursor.since[5, 4]:
            places = list(range(_NAME_SIZE, tag.type.size_at, _NODE.size))
        else:
            type_name = texts[U64.unpack_from(data, _NAME_SIZE)[0]]
            extra = _NAME_SIZE if type_name == "StructProperty" else _OLD_EXTRA.get(type_name, 0)
            places = [_NAME_SIZE, *range(_OLD.size, _OLD.size + extra, _NAME_SIZE)]
        result = bytearray(own_name + data[_NAME_SIZE:])
        for at in places:
            if at + _NAME_SIZE < len(data):  # a bool has no name there, nor has a map of UE 4.14
                result[at : at + _NAME_SIZE] = editor.name(texts[U64.unpack_from(data, at)[0]])
        return bytes(result)

    type_ = tag.type
    if tag.value and not (is_empty(tag) or type_.is_partial or isinstance(tag.value.serializer, Undecoded)):
        type_ = type_._replace(serializers=(tag.value.serializer,))  # the one that its value proved
    return Tag(translated(tag.data), type_, tag.inner and translated(tag.inner), None)


def is_empty(tag: Tag) -> bool:
    """Tell whether a tag has no value that proves its layout."""
    return tag.value is None or (tag.value.value == [] and tag.type.type.kind != "Struct")


def split_key(key: str) -> tuple[str, int]:
    """Return the name and the array index in a key such as `Slots[2]`."""
    indexed = re.fullmatch(r"(.+)\[([1-9][0-9]{0,4})\]", key)
    return (indexed[1], int(indexed[2])) if indexed else (key, 0)


def _type_name(type_: PropertyType) -> str:
    # A tag has the name of the base type.
    return _BASE_KINDS.get(type_.kind, type_.kind) + "Property"


def _old_tag(editor: Editor, name: str, index: int, type_: PropertyType) -> bytes:
    extra = b""
    if type_.kind in _NAMED:
        extra = editor.name(type_.name or "None")
    elif type_.kind == "Array" or editor.cursor.since[4, 15]:
        extra = b"".join(editor.name(_type_name(inner)) for inner in type_.inner)
    if type_.kind in ("Struct", "Bool"):
        extra = extra.ljust(_OLD_EXTRA[_type_name(type_)], b"\0")
    return editor.name(name) + editor.name(_type_name(type_)) + struct.pack("<ii", 0, index) + extra + b"\0"


def _type_tree(type_: PropertyType) -> _Node:
    package = [_Node(type_.path.partition(".")[0], [])] if type_.path else []
    named = [_Node(type_.name, package)] if type_.name and type_.kind in _NAMED else []
    return _Node(_type_name(type_), named + list(map(_type_tree, type_.inner)))


def _pack_tree(editor: Editor, node: _Node) -> bytes:
    children = b"".join(_pack_tree(editor, child) for child in node.children)
    return editor.name(node.name) + I32.pack(len(node.children)) + children

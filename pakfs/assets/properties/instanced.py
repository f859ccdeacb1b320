"""Structs whose type is stored with them. They show as their members, and `$struct` for the type."""

from pakfs.assets.mappings import type_at
from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import BadValueError, expected
from pakfs.assets.properties.scalars import REF, STRING
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored, read_sized
from pakfs.assets.values.comparing import same
from pakfs.unreal.binary import I32


def with_type(path: str, value: Json) -> Json:
    return {"$struct": path, **value} if isinstance(value, dict) else {"$struct": path, "$value": value}


def _write_members(editor: Editor, serializer: Serializer, new: Json, old: Stored | None) -> bytes:
    if new.keys() == {"$struct", "$value"}:
        return editor.write(serializer, new["$value"], old, "$value")
    return editor.write(serializer, {key: value for key, value in new.items() if key != "$struct"}, old)


def _path(new: Json, old: Stored | None) -> str:
    if not isinstance(new, dict) or not isinstance(path := new.get("$struct"), str) or not path:
        raise expected('null, or an object with "$struct"', new)
    if old and old.value and not same(old.value["$struct"], path):
        raise BadValueError('"$struct" cannot be changed')
    return path


def read_instance(cursor: Cursor, path: str | None) -> Stored | None:
    """Read a size, and a struct of that size whose type is at `path`."""
    size = cursor.i32()
    start = cursor.position
    if not 0 <= size <= cursor.end - start:
        raise DecodeError("an instanced struct has no room for its size")
    if path is None:
        cursor.position += size
        return None
    type_ = type_at(path)
    cursor.enter()
    serializer, value = read_sized(cursor, cursor.schemas.serializers(type_), start + size, type_)
    cursor.leave(1)
    return Stored(serializer, start, start + size, value)


class InstancedStruct(Serializer):
    """`FInstancedStruct`: a reference, a size and the struct."""

    def read(self, cursor: Cursor) -> Json:
        path, stored = self._parts(cursor)
        return with_type(path, stored.value) if path and stored else None

    def _parts(self, cursor: Cursor) -> tuple[str | None, Stored | None]:
        cursor.take(0 if cursor.since[5, 3] else 1)
        path = cursor.ref()
        return path, read_instance(cursor, path)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        version = b"" if editor.cursor.since[5, 3] else editor.bytes_of(old)[:1] if old else b"\0"
        if new is None:
            return editor.bytes_of(old) if old and old.value is None else version + bytes(8)
        path = _path(new, old)
        stored = self._parts(editor.reread(old))[1] if old else None
        serializer = stored.serializer if stored else editor.cursor.schemas.serializers(type_at(path))[0]
        at = old.start + len(version) if old else 0
        old_ref = Stored(REF, at, at + 4, old.value["$struct"]) if old and stored else None
        typed = (
            f"/Script/CoreUObject.ScriptStruct'{path}'"
            if path.startswith("/Script/") and not old_ref
            else path
        )
        if not (ref := editor.write(REF, typed, old_ref, "$struct")):
            return b""
        data = _write_members(editor, serializer, new, stored)
        return version + ref + I32.pack(len(data)) + data


class InlineStruct(Serializer):
    """`TInlineValue`, in level sequences: a type's path as a string, and its properties."""

    def read(self, cursor: Cursor) -> Json:
        path = cursor.string()
        return with_type(path, cursor.schemas.properties(type_at(path)).read(cursor)) if path else None

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if new is None:
            return editor.bytes_of(old) if old and old.value is None else bytes(4)
        path = _path(new, old)
        serializer = editor.cursor.schemas.properties(type_at(path))
        stored = serializer.stored(editor.cursor) if old and editor.reread(old).string() else None
        return STRING.write(editor, path, None) + _write_members(editor, serializer, new, stored)

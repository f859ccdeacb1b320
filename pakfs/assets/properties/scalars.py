"""Values with nothing inside: numbers, strings, names and references."""

import functools
import math
import re
import struct

from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.floats import shown_f32, shown_f64
from pakfs.assets.properties.problems import BadValueError, checked, expected, show
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored
from pakfs.assets.values.comparing import roundings
from pakfs.unreal.binary import I32, ZERO_GUID, guid_bytes, narrow_text, pack_string, utf8_text

_GUID = struct.Struct("<4I")
_MISREAD = "some numbers look misread, so the mappings may be of another version of the game"
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


class Scalar(Serializer):
    is_leaf = True


class _Number(Scalar):
    """A value that `struct` reads by this format code."""

    def __init__(self, code: str) -> None:
        self.code = code
        self._layout = struct.Struct(f"<{code}")
        self._unpack = self._layout.unpack_from
        self._size = self._layout.size


class Integer(_Number):
    zero_type = int

    def read(self, cursor: Cursor) -> Json:
        position = cursor.position
        cursor.position = position + self._size
        return self._unpack(cursor.data, position)[0]

    def read_many(self, cursor: Cursor, count: int) -> list[Json]:
        return list(struct.unpack(f"<{count}{self.code}", cursor.take(count * self._size)))

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if type(new) not in (int, float):
            raise expected("a number", new)
        if isinstance(new, float) and not new.is_integer():
            raise expected("a whole number", new)
        count = 1 << 8 * self._size
        least = 0 if self.code.isupper() else -count // 2
        if not least <= new < least + count:
            raise expected(f"a number from {least} to {least + count - 1}", new)
        if roundings(new) and (exact := editor.unrounded(new)):
            editor.warn(
                f"{int(new)} looks like {exact} as jq rounds it; if it is a copy, type all its digits"
            )
        return self._layout.pack(int(new))


class Float(_Number):
    zero_type = float

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.shown = shown_f32 if code == "f" else shown_f64
        self._least_normal = 2.0 ** (-126 if code == "f" else -1022)

    def read(self, cursor: Cursor) -> Json:
        position = cursor.position
        cursor.position = position + self._size
        value = self._unpack(cursor.data, position)[0]
        if value and abs(value) < self._least_normal and not cursor.tagged:
            cursor.doubt = cursor.doubt or _MISREAD  # it is what a count or a reference looks like as a float
        return self.shown(value)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if isinstance(new, str) and new in _NOT_FINITE:
            return self._layout.pack(_NOT_FINITE[new])
        if type(new) not in (int, float):
            raise expected("a number", new)
        try:
            data = self._layout.pack(float(new)) if math.isfinite(new) else b""
        except OverflowError:
            data = b""
        if not data:
            raise expected(f"a number that fits a {8 * self._size}-bit float", new)
        editor.will_show(self.shown(self._unpack(data)[0]))
        return data


class Bool(_Number):
    zero_type = bool

    def read(self, cursor: Cursor) -> Json:
        (value,) = self._unpack(cursor.data, cursor.position)
        if value > 1:
            raise DecodeError("a flag is neither 0 nor 1")
        cursor.position += self._size
        return value == 1

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        return self._layout.pack(checked(new, bool))


class String(Scalar):
    """`FString`."""

    zero_type = str
    read = staticmethod(Cursor.string)  # type: ignore[assignment]

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        return pack_string(new) if checked(new, str) else bytes(4)


class ByteString(Scalar):
    """`FUtf8String` and `FAnsiString`, which have no NUL."""

    zero_type = str

    def __init__(self, is_utf8: bool) -> None:
        self._is_utf8 = is_utf8

    def read(self, cursor: Cursor) -> Json:
        data = cursor.take(cursor.i32())
        return utf8_text(data) if self._is_utf8 else narrow_text(data)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        try:
            data = checked(new, str).encode("utf-8" if self._is_utf8 else "ascii", "surrogateescape")
        except UnicodeEncodeError:
            raise expected("valid Unicode" if self._is_utf8 else "ASCII text", new) from None
        return I32.pack(len(data)) + data


class Name(Scalar):
    """`FName`."""

    zero_type = functools.partial(str, "None")
    read = staticmethod(Cursor.name)  # type: ignore[assignment]

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        return editor.name(checked(new, str))


class Ref(Scalar):
    """A hard reference (`FPackageIndex`)."""

    read = staticmethod(Cursor.ref)  # type: ignore[assignment]

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if new in ("", "None", None):
            editor.will_show(None)
            return bytes(4)
        if not isinstance(new, str):
            raise expected("an object's path or null", new)
        return editor.ref(new, old)


class Guid(Scalar):
    zero_type = functools.partial(str, ZERO_GUID)

    def read(self, cursor: Cursor) -> Json:
        cursor.position += _GUID.size
        return "%08X%08X%08X%08X" % _GUID.unpack_from(cursor.data, cursor.position - _GUID.size)  # noqa: UP031

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        digits = checked(new, str).replace("-", "").upper()
        if not re.fullmatch("[0-9A-F]{32}", digits):
            raise expected("32 hex digits", new)
        editor.will_show(digits)
        return guid_bytes(digits)


class SoftPath(Scalar):
    """`FSoftObjectPath`."""

    def read(self, cursor: Cursor) -> Json:
        if cursor.soft_paths:
            index = cursor.i32()
            if not 0 <= index < len(cursor.soft_paths):
                raise DecodeError("a soft path is not in the package's table")
            return cursor.soft_paths[index]
        since = cursor.since
        if not since[4, 18]:
            path = cursor.string()
            return None if path in ("", "None") else path
        path = cursor.name()
        if since[5, 1] and (asset := cursor.name()) != "None":
            path = f"{path}.{asset}"
        sub_path = UTF8.read(cursor).removesuffix("\0") if since[5, 6] else cursor.string()
        if sub_path:
            return f"{path}:{sub_path}"
        return None if path in ("", "None") else path

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if isinstance(new, str):
            new = editor.soft_path(new)
            editor.will_show(new)
        if new in ("", "None", None):
            editor.will_show(None)
            new = ""
        elif not isinstance(new, str) or not re.fullmatch(r"/[^.:]+(\.[^:]+)?(:.+)?", new):
            raise expected('a path such as "/Game/UI/T_Icon.T_Icon", or null', new)
        elif "." not in new:
            whole = show(f"{new}.{new.rpartition('/')[2]}")
            editor.warn(f"the path names a package and no object in it; the asset would be {whole}")
        cursor = editor.cursor
        if cursor.soft_paths:
            known = [path or "" for path in cursor.soft_paths]
            if new not in known:
                raise BadValueError("in an uncooked package, a soft path must be one that it already has")
            return I32.pack(known.index(new))
        if not cursor.since[4, 18]:
            return STRING.write(editor, new, None)
        path, _, sub_path = new.partition(":")
        names = path.partition(".")[::2] if cursor.since[5, 1] else [path]
        tail = (UTF8 if cursor.since[5, 6] else STRING).write(editor, sub_path, None)
        return b"".join(editor.name(name or "None") for name in names) + tail


I8, I16, INT, I64, U8, U16, U32, U64 = map(Integer, "bhiqBHIQ")
F32, F64 = Float("f"), Float("d")
BOOL8, BOOL32 = Bool("B"), Bool("I")
STRING, UTF8, ANSI = String(), ByteString(is_utf8=True), ByteString(is_utf8=False)
NAME, REF, GUID, SOFT_PATH = Name(), Ref(), Guid(), SoftPath()

"""Fixed sequences of fields, from which native structs and texts are put together."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import BadValueError, checked, suggestion
from pakfs.assets.properties.scalars import Float, Integer, Scalar
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored, Undecoded

Condition = Callable[[Cursor, dict[str, Json]], bool]  # is given the fields so far


class Field(NamedTuple):
    name: str  # starts with `_` if it is not shown
    serializer: Serializer
    when: Condition | None = None
    default: bytes | None = None  # of a field that is not shown, in a new value


def since(major: int, minor: int) -> Condition:
    return lambda cursor, _: cursor.since[major, minor]


def fields(serializer: Serializer, names: str, when: Condition | None = None) -> list[Field]:
    return [Field(name, serializer, when) for name in names.split()]


class Record(Serializer):
    """Fields in a row, shown as an object."""

    def __init__(self, *fields: Field) -> None:
        self.fields = fields
        self._steps = [(field.name, field.serializer.read, field.when) for field in fields]
        self._hidden = [field.name for field in fields if field.name.startswith("_")]

    def read(self, cursor: Cursor) -> Json:
        values: dict[str, Json] = {}
        for name, read, when in self._steps:
            if when is None or when(cursor, values):
                values[name] = read(cursor)
        for name in self._hidden:
            values.pop(name, None)
        return values

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        values = dict(checked(new, dict))
        stored = self._stored(editor.reread(old)) if old else {}
        pieces, shown = [], []
        for name, serializer, when, default in self.fields:
            if when and not when(editor.cursor, values):
                continue
            if not name.startswith("_"):
                shown.append(name)
                if name in new:
                    pieces.append(editor.write(serializer, new[name], stored.get(name), name))
                else:
                    editor.problem("is missing; this kind of value has all of its members", name)
            elif name in stored:
                values[name] = stored[name].value
                pieces.append(editor.bytes_of(stored[name]))
            elif default is not None:
                pieces.append(default)
            else:
                raise BadValueError("a value of this kind has more than is shown, so it cannot be added")
        for name in new:
            if name not in shown:
                hint = suggestion(name, shown) or f"; there are {', '.join(shown)}"
                editor.problem(f"is no member here{hint}", name)
        return b"".join(pieces)

    def _stored(self, cursor: Cursor) -> dict[str, Stored]:
        stored: dict[str, Stored] = {}
        values: dict[str, Json] = {}
        for name, serializer, when, _ in self.fields:
            if when is None or when(cursor, values):
                stored[name] = serializer.stored(cursor)
                values[name] = stored[name].value
        return stored

    def zero(self, cursor: Cursor) -> Json:
        values: dict[str, Json] = {}
        for name, serializer, when, _ in self.fields:
            if not name.startswith("_") and (when is None or when(cursor, values)):
                values[name] = serializer.zero(cursor)
        cursor.budget -= len(values)
        return values


class Numbers(Record):
    """A record of numbers of one type, which is read in one step."""

    def __init__(self, number: Integer | Float, names: str) -> None:
        super().__init__(*fields(number, names))
        self._names = names.split()
        self._layout = struct.Struct("<" + number.code * len(self._names))
        self._shown = number.shown if isinstance(number, Float) else int

    def read(self, cursor: Cursor) -> Json:
        numbers = self._layout.unpack_from(cursor.data, cursor.position)
        cursor.position += self._layout.size
        return dict(zip(self._names, map(self._shown, numbers)))  # noqa: B905


class Chosen(Serializer):
    """A layout that depends on the package."""

    def __init__(self, choose: Callable[[Cursor], Serializer], is_leaf: bool = False) -> None:
        self._choose = choose
        self.is_leaf = is_leaf

    def read(self, cursor: Cursor) -> Json:
        return self._choose(cursor).read(cursor)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        return editor.write(self._choose(editor.cursor), new, old)

    def zero(self, cursor: Cursor) -> Json:
        return self._choose(cursor).zero(cursor)


def changed(before: Serializer, release: tuple[int, int], after: Serializer) -> Serializer:
    """Return a layout that is `before` up to a release, and `after` from it on."""
    return Chosen(lambda cursor: after if cursor.since[release] else before, before.is_leaf and after.is_leaf)


def properties(struct_name: str) -> Serializer:
    """Return the layout of a known struct's properties, tagged or unversioned, inside a native struct."""
    type_ = PropertyType("Struct", struct_name)
    return Chosen(lambda cursor: cursor.schemas.properties(type_))


class Padding(Scalar):
    """Bytes with no meaning to us, or that must have one value for the rest of a layout to hold."""

    def __init__(self, size: int, required: bytes | None = None) -> None:
        self._size = size
        self._required = required

    def read(self, cursor: Cursor) -> Json:
        data = cursor.take(self._size)
        if self._required not in (None, data):
            raise DecodeError("a native struct is in a form that pakfs does not know")

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        return self._required or bytes(self._size)


def constant(name: str, data: bytes) -> Field:
    return Field(name, Padding(len(data), data), default=data)


class ReadOnly(Undecoded):
    """A struct that a function reads, and that cannot be changed."""

    def __init__(self, name: str, read: Callable[[Cursor], Json]) -> None:
        super().__init__(name)
        self._read = read

    def read(self, cursor: Cursor) -> Json:
        cursor.enter()
        value = self._read(cursor)
        cursor.leave(1)
        return value

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        raise BadValueError(f"pakfs cannot write a {self.name}, so it can only be kept as it is or left out")


class Skipped(Undecoded):
    """A struct of which only the extent is known, so that what follows it can be read."""

    def __init__(self, name: str, *layout: Serializer) -> None:
        super().__init__(name)
        self._layout = layout

    def read(self, cursor: Cursor) -> Json:
        start = cursor.position
        for serializer in self._layout:
            serializer.read(cursor)
        cursor.unshown.append((start, cursor.position))
        return self.shown(cursor.position - start)

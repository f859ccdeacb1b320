"""What the modules of classes with a table have in common."""

from typing import NamedTuple

from pakfs.assets.properties.containers import Dictionary
from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import BadValueError
from pakfs.assets.properties.scalars import NAME
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored


class Table(NamedTuple):
    """Data after an object's properties that the JSON shows."""

    key: str
    serializer: Serializer
    trailing: int | None = 0  # the bytes between it and the export's end, if that is known


class Rows(Dictionary):
    """The rows of a data or curve table, by name."""

    def __init__(self, row: Serializer, after_count: bytes = b"") -> None:
        super().__init__(NAME, row, after_count)

    def read(self, cursor: Cursor) -> Json:
        start, hook = cursor.position, cursor.row_hook
        if hook is None or (count := self._count(cursor)) < hook.least:
            cursor.position = start
            return super().read(cursor)
        rows = {}
        cursor.enter()
        for _ in range(count):
            at, name = cursor.position, cursor.name()
            rows[name] = hook.replace(name, self._value.read(cursor), at)
        cursor.leave(count)
        return rows


class NoRow(Serializer):
    """The row of a table that does not say what its rows are."""

    def read(self, cursor: Cursor) -> Json:
        raise DecodeError("the table has rows, but no type for them")

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        raise BadValueError("the table has no type for its rows, so none can be added")

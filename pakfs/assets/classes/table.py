"""What the modules of classes with a table have in common."""

from typing import NamedTuple

from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import BadValueError
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored


class Table(NamedTuple):
    """Data after an object's properties that the JSON shows."""

    key: str
    serializer: Serializer
    trailing: int | None = 0  # the bytes between it and the export's end, if that is known


class NoRow(Serializer):
    """The row of a table that does not say what its rows are."""

    def read(self, cursor: Cursor) -> Json:
        raise DecodeError("the table has rows, but no type for them")

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        raise BadValueError("the table has no type for its rows, so none can be added")

"""`UUserDefinedEnum`: a blueprint enum's members and their values."""

from pakfs.assets.classes.table import Table
from pakfs.assets.properties.containers import Dictionary
from pakfs.assets.properties.records import changed
from pakfs.assets.properties.scalars import I64, NAME, U8
from pakfs.assets.properties.serializer import Cursor

_MEMBERS = Dictionary(NAME, changed(U8, (4, 15), I64))


def find_members(cursor: Cursor) -> Table:
    """Move the cursor to the members, and return them."""
    cursor.take(0 if cursor.since[4, 18] else 4)
    return Table("Names", _MEMBERS, 2 if cursor.since[5, 8] else 1)

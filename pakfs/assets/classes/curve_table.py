"""`UCurveTable`: named rows, which are all simple curves or all rich ones."""

from pakfs.assets.classes.table import NoRow, Rows, Table
from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.serializer import Cursor

CLASSES = ("CurveTable", "CompositeCurveTable")
_CURVES = {1: "SimpleCurve", 2: "RichCurve"}


def find_curves(cursor: Cursor) -> Table:
    """Return the rows that start at the cursor. The byte after their count tells their kind."""
    mode = cursor.data[cursor.position + 4 : cursor.position + 5] if cursor.since[4, 22] else b""
    curve = _CURVES.get(mode[0] if mode else 2)
    row = cursor.schemas.properties(PropertyType("Struct", curve)) if curve else NoRow()
    return Table("Rows", Rows(row, mode))

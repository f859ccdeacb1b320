"""`UDataTable`: named rows, each with the properties of the struct that `RowStruct` refers to."""

from pakfs.assets.classes.table import NoRow, Rows, Table
from pakfs.assets.mappings import PropertyType, type_at
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.serializer import Cursor

CLASSES = ("DataTable", "CompositeDataTable")


def find_rows(cursor: Cursor, class_name: str, properties: Json, is_top_level: bool) -> Table | None:
    """Return the rows that start at the cursor, or None if the object is no data table."""
    row_struct, is_plain = properties.get("RowStruct"), class_name in CLASSES
    if isinstance(row_struct, str):
        # A game's own kind of table may have any name, and data of its own after the rows.
        if is_plain or (is_top_level and cursor.position < cursor.end):
            rows = Rows(cursor.schemas.properties(type_at(row_struct)))
            return Table("Rows", rows, None if cursor.tagged and not is_plain else 0)
    elif is_plain:
        row = cursor.schemas.properties(PropertyType("Struct", "TableRowBase")) if cursor.tagged else NoRow()
        return Table("Rows", Rows(row))
    return None

"""The tables that follow the properties of data, curve and string tables, and of a blueprint's enum."""

from typing import NamedTuple

from pakfs.assets.mappings import PropertyType, type_at
from pakfs.assets.properties.containers import Dictionary
from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import BadValueError, checked
from pakfs.assets.properties.records import Field, Record, changed
from pakfs.assets.properties.scalars import I64, NAME, STRING, U8
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored

_CURVES = {1: "SimpleCurve", 2: "RichCurve"}
_ENUM_MEMBERS = Dictionary(NAME, changed(U8, (4, 15), I64))  # their values by name
_METADATA = "KeysToMetaData"


class Table(NamedTuple):
    """Data after an object's properties that the JSON shows."""

    key: str
    serializer: Serializer
    trailing: int | None = 0  # the bytes between it and the export's end, if that is known


def find_table(cursor: Cursor, index: int, class_name: str, properties: Json) -> Table | None:
    """Return the table of an export whose properties were just read, and move the cursor to its start."""
    if class_name == "StringTable":
        return Table("StringTable", _StringTable())
    if class_name == "UserDefinedEnum":
        cursor.take(0 if cursor.since[4, 18] else 4)
        return Table("Names", _ENUM_MEMBERS, 2 if cursor.since[5, 8] else 1)
    if class_name in ("CurveTable", "CompositeCurveTable"):
        return _curve_table(cursor)
    return _data_table(cursor, class_name, properties, not cursor.package.exports[index].outer_ref)


def _curve_table(cursor: Cursor) -> Table:
    """Return the rows of a `UCurveTable`. The byte after their count tells if all are simple or rich."""
    mode = cursor.data[cursor.position + 4 : cursor.position + 5] if cursor.since[4, 22] else b""
    curve = _CURVES.get(mode[0] if mode else 2)
    row = cursor.schemas.properties(PropertyType("Struct", curve)) if curve else _NoRow()
    return Table("Rows", _Rows(row, mode))


def _data_table(cursor: Cursor, class_name: str, properties: Json, is_top_level: bool) -> Table | None:
    """Return the rows of a `UDataTable`, of the struct that `RowStruct` refers to; None for other objects."""
    row_struct, is_plain = properties.get("RowStruct"), class_name in ("DataTable", "CompositeDataTable")
    if isinstance(row_struct, str):
        # A game's own kind of table may have any name, and data of its own after the rows.
        if is_plain or (is_top_level and cursor.position < cursor.end):
            rows = _Rows(cursor.schemas.properties(type_at(row_struct)))
            return Table("Rows", rows, None if cursor.tagged and not is_plain else 0)
    elif is_plain:
        row = cursor.schemas.properties(PropertyType("Struct", "TableRowBase")) if cursor.tagged else _NoRow()
        return Table("Rows", _Rows(row))
    return None


class _Rows(Dictionary):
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


class _NoRow(Serializer):
    """The row of a table that does not say what its rows are."""

    def read(self, cursor: Cursor) -> Json:
        raise DecodeError("the table has rows, but no type for them")

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        raise BadValueError("the table has no type for its rows, so none can be added")


class _StringTable(Record):
    """`FStringTable`: a namespace, and texts by key. The keys are told apart by case."""

    def __init__(self) -> None:
        super().__init__(
            Field("TableNamespace", STRING),
            Field("KeysToEntries", Dictionary(STRING, STRING, ignores_case=False)),
            Field(_METADATA, Dictionary(STRING, Dictionary(NAME, STRING), ignores_case=False)),
        )

    def read(self, cursor: Cursor) -> Json:
        return {key: value for key, value in super().read(cursor).items() if value or key != _METADATA}

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if checked(new, dict).get(_METADATA) == {}:
            editor.will_show({key: value for key, value in new.items() if key != _METADATA})
        return super().write(editor, {_METADATA: {}} | new, old)

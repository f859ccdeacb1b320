"""One export: its properties, and the table that some classes store after them."""

from typing import NamedTuple

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.codec import BadValueError, Codec, Json, Stored, checked
from pakfs.assets.properties.containers import Dictionary
from pakfs.assets.properties.cursor import Cursor, DecodeError, MissingSchemaError
from pakfs.assets.properties.editor import Editor
from pakfs.assets.properties.instanced import type_at
from pakfs.assets.properties.records import Changed, Field, Record
from pakfs.assets.properties.scalars import I64, NAME, STRING, U8

PROPERTIES = "Properties"
_OWN_DATA_FIRST = ("RigVM", "RigHierarchy", "NNEModelData")
_ADD_NOTHING = ("CurveFloat", "CurveVector", "CurveLinearColor")
_CURVES = {1: "SimpleCurve", 2: "RichCurve"}
_METADATA = "KeysToMetaData"


class _StringTable(Record):
    """`FStringTable`. Its keys are told apart by case."""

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


class _NoRow(Codec):
    """The row of a table that does not say what its rows are."""

    def read(self, cursor: Cursor) -> Json:
        raise DecodeError("the table has rows, but no type for them")

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        raise BadValueError("the table has no type for its rows, so none can be added")

    def zero(self, cursor: Cursor) -> Json:
        return {}


class _Table(NamedTuple):
    key: str
    codec: Codec
    trailing: int | None = 0  # the bytes between it and the export's end, if that is known


_STRING_TABLE = _Table("StringTable", _StringTable())
_ENUM_MEMBERS = Dictionary(NAME, Changed(U8, (4, 15), I64))


def class_of(cursor: Cursor, index: int) -> PropertyType:
    return type_at(cursor.schemas.package.class_path(index))


def read_properties(cursor: Cursor, index: int, parts: dict[str, Stored]) -> str:
    """Read up to the data that the export's class adds, and return the class's name."""
    package = cursor.schemas.package
    type_ = class_of(cursor, index)
    is_default = package.exports[index].is_default_object
    if type_.name in _OWN_DATA_FIRST and not is_default:
        raise MissingSchemaError(f"a {type_.name} has a layout of its own, which pakfs does not read")
    if cursor.tagged:
        if cursor.since[5, 4] and (control := cursor.take(1)[0]):
            if control != 0x02:
                raise DecodeError("the properties start with unknown flags")
            cursor.take(1)
    elif cursor.data.startswith(bytes(4)) and cursor.since[5, 4] and not cursor.since[5, 5]:
        cursor.take(4)
    properties = cursor.schemas.properties(type_).stored(cursor)
    if cursor.tagged:  # tags prove themselves, whatever follows
        parts[PROPERTIES] = properties
    if not is_default:
        cursor.take(16 if cursor.b32() else 0)
    elif not cursor.tagged and cursor.position < cursor.end:
        _check_default_object_end(cursor)
    if cursor.position > cursor.end:
        raise DecodeError("the data ends too early")
    if not (cursor.tagged or is_default):
        _check_what_follows(cursor, type_.name)
    parts[PROPERTIES] = properties
    return type_.name


def _check_default_object_end(cursor: Cursor) -> None:
    """A default object ends with its class's sparse data, which few have. Anything else was left over."""
    if not cursor.since[5, 0]:
        return
    sparse_type = cursor.ref()
    if sparse_type is None and cursor.position != cursor.end:
        raise DecodeError("bytes are left after the defaults")


def _check_what_follows(cursor: Cursor, class_name: str) -> None:
    """A wrong schema can stop early at bytes that pass for an end. For some classes, what follows tells."""
    start = cursor.position
    if class_name in _ADD_NOTHING and start != cursor.end:
        raise DecodeError("bytes are left after the properties")
    if class_name == "UserDefinedStruct" or class_name.endswith("BlueprintGeneratedClass"):
        cursor.ref()
        for _ in range(cursor.count()):
            cursor.ref()
        if cursor.count() and not cursor.name().endswith("Property"):
            raise DecodeError("no definition follows the properties")
        cursor.position = start


def read_export(cursor: Cursor, index: int, parts: dict[str, Stored]) -> None:
    """Put what the export shows into `parts`, which keeps what was read before any failure."""
    class_name = read_properties(cursor, index, parts)
    if cursor.schemas.package.exports[index].is_default_object:
        return
    if table := _table(cursor, index, class_name, parts[PROPERTIES].value):
        stored = table.codec.stored(cursor)
        left = cursor.end - cursor.position
        if left < 0 or table.trailing not in (None, left):
            raise DecodeError("the table does not end where the export does")
        parts[table.key] = stored


def _table(cursor: Cursor, index: int, class_name: str, properties: Json) -> _Table | None:
    package = cursor.schemas.package
    if class_name == "StringTable":
        return _STRING_TABLE
    if class_name == "UserDefinedEnum":
        cursor.take(0 if cursor.since[4, 18] else 4)
        return _Table("Names", _ENUM_MEMBERS, 2 if cursor.since[5, 8] else 1)
    if class_name in ("CurveTable", "CompositeCurveTable"):
        mode = cursor.data[cursor.position + 4 : cursor.position + 5] if cursor.since[4, 22] else b""
        curve = _CURVES.get(mode[0] if mode else 2)
        row = cursor.schemas.properties(PropertyType("Struct", curve)) if curve else _NoRow()
        return _Table("Rows", Dictionary(NAME, row, mode))
    row_struct = properties.get("RowStruct")
    is_plain = class_name in ("DataTable", "CompositeDataTable")
    if isinstance(row_struct, str):
        # A game's own kind of table may have any name, and data of its own after the rows.
        if is_plain or (not package.exports[index].outer_ref and cursor.position < cursor.end):
            rows = Dictionary(NAME, cursor.schemas.properties(type_at(row_struct)))
            return _Table("Rows", rows, None if cursor.tagged and not is_plain else 0)
    elif is_plain:
        row = cursor.schemas.properties(PropertyType("Struct", "TableRowBase")) if cursor.tagged else _NoRow()
        return _Table("Rows", Dictionary(NAME, row))
    return None


def write_export(editor: Editor, parts: dict[str, Stored], new: Json) -> tuple[bytes, int]:
    """Return the export's data with new values and all other bytes as they were, and its properties' end."""
    data, pieces, position = editor.cursor.data, [], 0
    for key, old in parts.items():
        pieces += [data[position : old.start], editor.write(old.codec, new[key], old, key)]
        position = old.end
    return b"".join([*pieces, data[position:]]), len(pieces[0]) + len(pieces[1])

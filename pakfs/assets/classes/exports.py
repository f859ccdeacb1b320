"""Read and write one export: its properties, and the table that some classes store after them."""

from pakfs.assets.classes.tables import find_table
from pakfs.assets.mappings import PropertyType, type_at
from pakfs.assets.properties.cursor import DecodeError, Json, MissingSchemaError
from pakfs.assets.properties.serializer import Cursor, Editor, Stored

PROPERTIES = "Properties"
_OWN_DATA_FIRST = ("RigVM", "RigHierarchy", "NNEModelData")
_ADD_NOTHING = ("CurveFloat", "CurveVector", "CurveLinearColor")


def class_of(cursor: Cursor, index: int) -> PropertyType:
    return type_at(cursor.package.class_path(index))


def read_properties(cursor: Cursor, index: int, parts: dict[str, Stored]) -> str:
    """Read up to the data that the export's class adds, and return the class's name."""
    type_ = class_of(cursor, index)
    is_default = cursor.package.exports[index].is_default_object
    if type_.name in _OWN_DATA_FIRST and not is_default:
        raise MissingSchemaError(f"a {type_.name} has a layout of its own, which pakfs does not read")
    _skip_prefix(cursor)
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


def _skip_prefix(cursor: Cursor) -> None:
    """Move past what an export has before its properties from UE 5.4 on."""
    if cursor.tagged:
        if cursor.since[5, 4] and (control := cursor.take(1)[0]):
            if control != 0x02:
                raise DecodeError("the properties start with unknown flags")
            cursor.take(1)
    elif cursor.data.startswith(bytes(4)) and cursor.since[5, 4] and not cursor.since[5, 5]:
        cursor.take(4)


def _check_default_object_end(cursor: Cursor) -> None:
    """Raise if a default object ends with anything but its class's sparse data, which few have."""
    if not cursor.since[5, 0]:
        return
    sparse_type = cursor.ref()
    if sparse_type is None and cursor.position != cursor.end:
        raise DecodeError("bytes are left after the defaults")


def _check_what_follows(cursor: Cursor, class_name: str) -> None:
    """Raise if the class's own data does not follow. A wrong schema can stop at what passes for an end."""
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
    if cursor.package.exports[index].is_default_object:
        return
    if table := find_table(cursor, index, class_name, parts[PROPERTIES].value):
        stored = table.serializer.stored(cursor)
        left = cursor.end - cursor.position
        if left < 0 or table.trailing not in (None, left):
            raise DecodeError("the table does not end where the export does")
        parts[table.key] = stored


def write_new_export(
    editor: Editor, class_: PropertyType, values: Json, model: Stored | None, own_data: bytes
) -> tuple[bytes, int]:
    """Return a new object's data, with `own_data` as what its class adds, and its properties' end."""
    cursor = editor.cursor
    prefix = bytes(cursor.since[5, 4] * (1 if cursor.tagged else 0 if cursor.since[5, 5] else 4))
    data = prefix + editor.write(cursor.schemas.properties(class_), values, model, PROPERTIES)
    return data + bytes(4) + own_data, len(data)  # the zero says that it has no GUID


def write_export(editor: Editor, parts: dict[str, Stored], new: Json) -> tuple[bytes, int]:
    """Return the export's data with new values and all other bytes as they were, and its properties' end."""
    data, pieces, position = editor.cursor.data, [], 0
    for key, old in parts.items():
        pieces += [data[position : old.start], editor.write(old.serializer, new[key], old, key)]
        position = old.end
    return b"".join([*pieces, data[position:]]), len(pieces[0]) + len(pieces[1])

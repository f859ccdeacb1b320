"""`UStringTable`: a namespace, and texts by key."""

from pakfs.assets.classes.table import Table
from pakfs.assets.properties.containers import Dictionary
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import checked
from pakfs.assets.properties.records import Field, Record
from pakfs.assets.properties.scalars import NAME, STRING
from pakfs.assets.properties.serializer import Cursor, Editor, Stored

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


STRING_TABLE = Table("StringTable", _StringTable())

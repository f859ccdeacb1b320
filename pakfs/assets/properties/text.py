"""Texts (`FText`): flags, and a history that says where the words come from."""

import struct

from pakfs.assets.properties.containers import Array, Optional
from pakfs.assets.properties.cursor import DecodeError, Json
from pakfs.assets.properties.problems import BadValueError, expected
from pakfs.assets.properties.records import Field, Padding, Record, changed, fields, since
from pakfs.assets.properties.scalars import BOOL32, F32, F64, I8, I64, INT, NAME, STRING, U8, U64, Scalar
from pakfs.assets.properties.serializer import Cursor, Editor, Serializer, Stored

_HEAD = struct.Struct("<Ib")
_CULTURE_INVARIANT = 0x02
_NONE, _BASE, _TABLE_ENTRY = -1, 0, 11
_PLAIN = {_NONE: "CultureInvariantString", _BASE: "SourceString", _TABLE_ENTRY: "TableId"}  # told by a key


class Text(Serializer):
    def read(self, cursor: Cursor) -> Json:
        _, history = _HEAD.unpack_from(cursor.data, cursor.position)
        cursor.position += _HEAD.size
        if history in _PLAIN:
            return _HISTORIES[history].read(cursor)
        if history not in _HISTORIES:
            raise DecodeError(f"a text has history {history}, which pakfs does not read")
        cursor.enter()
        value = {"$history": history, **_HISTORIES[history].read(cursor)}
        cursor.leave(len(value))
        return value

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        history = self._history(new)
        members = {key: value for key, value in new.items() if history in _PLAIN or key != "$history"}
        flags, stored = 0, None
        if old:
            old_flags, old_history = _HEAD.unpack_from(editor.cursor.data, old.start)
            if old_history == history:
                cursor = editor.reread(old)
                cursor.position += _HEAD.size
                flags, stored = old_flags, _HISTORIES[history].stored(cursor)
            elif "$history" in new:
                raise BadValueError('"$history" cannot be changed')
        if history == _NONE and new.get(_PLAIN[_NONE]) and not (stored and stored.value[_PLAIN[_NONE]]):
            flags |= _CULTURE_INVARIANT
        return _HEAD.pack(flags, history) + editor.write(_HISTORIES[history], members, stored)

    def _history(self, value: Json) -> int:
        if isinstance(value, dict):
            if type(history := value.get("$history")) is int and history in _HISTORIES:
                return history
            for history, key in _PLAIN.items():
                if key in value:
                    return history
        raise expected('a text, such as {"Namespace": "", "Key": "K1", "SourceString": "Words"}', value)

    def zero(self, cursor: Cursor) -> Json:
        return {_PLAIN[_NONE]: None}


class _Argument(Serializer):
    """`FFormatArgumentValue`: a kind, which is not shown, and a value."""

    def __init__(self, integer: Serializer) -> None:
        self._kinds = {0: integer, 1: U64, 2: F32, 3: F64, 4: TEXT, 5: U8}

    def read(self, cursor: Cursor) -> Json:
        kind = I8.read(cursor)
        if kind not in self._kinds:
            raise DecodeError("a text's argument is of no known kind")
        return self._kinds[kind].read(cursor)

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        kind, stored = 4 if isinstance(new, dict) else 0 if isinstance(new, int) else 3, None
        if old and isinstance(old.value, dict) == isinstance(new, dict):
            kind = I8.read(editor.reread(old))
            stored = self._kinds[kind].stored(editor.cursor)
        return bytes([kind]) + editor.write(self._kinds[kind], new, stored)


class _NoString(Scalar):
    def read(self, cursor: Cursor) -> Json:
        return None

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        if new is not None:
            raise BadValueError(
                'before UE 4.23 this must be null; give "Namespace", "Key" and "SourceString"'
            )
        return b""


def _named(argument: Serializer) -> Field:
    return Field("Arguments", Array(Record(Field("Key", STRING), Field("Value", argument))))


TEXT = Text()
_ARGUMENT = _Argument(I64)
_SOURCE = Field("SourceText", TEXT)
_NUMBER_OPTIONS = Record(
    Field("AlwaysSign", BOOL32, since(4, 19)), Field("UseGrouping", BOOL32), Field("Digits", Padding(17))
)
_NUMBER = (
    Field("SourceValue", _ARGUMENT),
    Field("_options", Optional(_NUMBER_OPTIONS)),
    Field("_culture", STRING),
)
_TIME = Field("Ticks", I64), Field("_style", I8)
_ZONE = fields(STRING, "_zone _culture")
_HISTORIES = {
    _NONE: Record(Field(_PLAIN[_NONE], changed(_NoString(), (4, 23), Optional(STRING)))),
    _BASE: Record(
        *fields(STRING, "Namespace Key SourceString"),
        Field("_notes", STRING, lambda cursor, _: not cursor.cooked and cursor.since[5, 8], bytes(4)),
    ),
    1: Record(_SOURCE, _named(_ARGUMENT)),
    2: Record(_SOURCE, Field("Arguments", Array(_ARGUMENT))),
    3: Record(_SOURCE, _named(_Argument(changed(INT, (5, 0), I64)))),
    4: Record(*_NUMBER),
    5: Record(*_NUMBER),
    6: Record(Field("_currency", STRING), *_NUMBER),
    7: Record(*_TIME, *_ZONE),
    8: Record(*_TIME, *_ZONE),
    9: Record(*_TIME, Field("_time_style", I8), *_ZONE),
    10: Record(_SOURCE, Field("_transform", U8)),
    _TABLE_ENTRY: Record(Field("TableId", NAME), Field("Key", STRING)),
}

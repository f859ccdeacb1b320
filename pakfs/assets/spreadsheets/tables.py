"""Lay the rows of a data, curve or string table out in columns."""

import io
import json
import pickle
import re
from collections import UserDict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pakfs.assets.spreadsheets.files import text_cell, write_csv
from pakfs.assets.values.comparing import ABSENT

NAME = "Name"
Rows = dict[str, Any]
_TEXT_MEMBERS = {"Namespace", "Key", "SourceString"}
_MARKS = frozenset({"$undecoded", "$struct", "$history", "SourceString", "CultureInvariantString", "TableId"})
_LIKE_THOUSANDS = re.compile(r"-?\d{1,3}\.\d{3}")
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def words_key(value: Any) -> str | None:
    """Return the member that holds a text's words, or None if the value is no text that has its own."""
    if type(value) is not dict:
        return None
    if value.keys() == _TEXT_MEMBERS:
        return "SourceString"
    return "CultureInvariantString" if value.keys() == {"CultureInvariantString"} else None


def is_text(value: Any) -> bool:
    if type(value) is not dict:
        return False
    return bool(words_key(value)) or "$history" in value or value.keys() == {"TableId", "Key"}


def _is_blank(value: Any) -> bool:
    return value is None or value == "" or ((key := words_key(value)) is not None and not value[key])


def _is_struct(value: dict[str, Any]) -> bool:
    return _MARKS.isdisjoint(value) or not (is_text(value) or "$undecoded" in value or "$struct" in value)


def cell_of(value: Any) -> str:
    kind = type(value)
    if kind is str:
        return text_cell(value)
    if kind is float:
        # A German spreadsheet would read 1.234 as 1234, but it leaves 1.2340 alone.
        cell = repr(value)
        return cell + "0" if _LIKE_THOUSANDS.fullmatch(cell) else cell
    if kind is int:
        return str(value)
    if value is None or value is ABSENT:
        return ""
    key = words_key(value)
    return text_cell((value[key] or "") if key else _to_json(value))


class Column:
    """One member of the rows, and what the table's values tell of its type."""

    def __init__(self, path: tuple[str, ...], title: str = "") -> None:
        self.path = path
        self.title = title or ("." if path == (NAME,) else "") + ".".join(path)  # Name is the row's
        self.members: dict[str, Column] = {}  # of a struct, each of which is a column in its place
        self.count = 0  # of the rows that have it
        self.types: set[type] = set()
        self.sample: Any = ABSENT  # the first value whose cell is not empty
        self.blank: Any = ABSENT  # the first whose cell is

    def take(self, value: Any) -> None:
        if type(value) is not dict or not _is_struct(value):
            self.count += 1
            self.types.add(type(value))
            if _is_blank(value):
                self.blank = value if self.blank is ABSENT else self.blank
            elif self.sample is ABSENT:
                self.sample = value
            return
        for key, member in value.items():
            column = self.members.get(key) or self.members.setdefault(key, Column((*self.path, key)))
            column.take(member)

    def leaves(self) -> Iterator["Column"]:
        if self.count and not (self.members and self.types == {type(None)}):
            yield self
        for member in self.members.values():
            yield from member.leaves()

    def get(self, row: Any) -> Any:
        """Return a row's value in this column, or ABSENT."""
        for key in self.path:
            row = row.get(key, ABSENT) if type(row) is dict else ABSENT
        return ABSENT if type(row) is dict and self.members and _is_struct(row) else row

    def put(self, row: Any, value: Any) -> Any:
        """Return a copy of a row with another value in this column, or with none for ABSENT."""
        return _put(row, self.path, value)


def _put(parent: Any, path: tuple[str, ...], value: Any) -> Any:
    if not path:
        return value
    members = dict(parent) if type(parent) is dict else {}
    members[path[0]] = _put(members.get(path[0]), path[1:], value)
    if members[path[0]] is ABSENT:
        del members[path[0]]
    return members


class PackedRows(UserDict[str, Any]):
    """Rows by name. Those of a large table are held as `pack` gave them, in a fifth of the memory."""

    def __init__(self, rows: Rows) -> None:
        self.data = rows  # not a copy

    @staticmethod
    def pack(row: Any) -> bytes:
        return pickle.dumps(row)

    def __getitem__(self, name: str) -> Any:
        row = self.data[name]
        return pickle.loads(row) if type(row) is bytes else row


class Table:
    """The table in a package's document."""

    def __init__(self, document: list[Any], index: int) -> None:
        self._document = document
        self._index = index
        self.has_strings = "StringTable" in document[index]
        self.path = ("StringTable", "KeysToEntries") if self.has_strings else ("Rows",)
        self.rows = PackedRows(self.rows_in(document[index]))

    @classmethod
    def find(cls, document: list[Any]) -> "Table | None":
        """Return the table, or None if no object that has one was decoded."""
        has_table = ("Rows" in export or "StringTable" in export for export in document)
        return next((cls(document, index) for index, has_it in enumerate(has_table) if has_it), None)

    @cached_property
    def columns(self) -> list[Column]:
        top = Column((), "Text")
        for row in self.rows.values():
            top.take(row)
        return [top] if self.has_strings else list(top.leaves())

    @cached_property
    def csv(self) -> bytes:
        columns = self.columns

        def lines() -> Iterator[list[str]]:
            yield [NAME, *(text_cell(column.title) for column in columns)]
            for name, row in self.rows.items():
                yield [text_cell(name), *[cell_of(column.get(row)) for column in columns]]

        data = io.BytesIO()  # a join would hold all the lines too
        data.writelines(write_csv(lines()))
        return data.getvalue()

    def in_place(self, rows: Rows) -> Any:
        """Return some rows under their keys in the JSON, so that a merge names their places alike."""
        return _put({}, self.path, rows)

    def rows_in(self, parent: Any) -> Rows:
        """Return the rows in an object of the document, or in what `in_place` gave."""
        rows: Rows = Column(self.path).get(parent)
        return rows

    def with_rows(self, touched: Rows) -> list[Any]:
        """Return the document with these rows set, or removed if ABSENT. A string's notes go with it."""
        rows = {name: row for name, row in {**self.rows, **touched}.items() if row is not ABSENT}
        export = _put(self._document[self._index], self.path, rows)
        if self.has_strings and (notes := export["StringTable"].get("KeysToMetaData")):
            gone = self.rows.keys() - rows.keys()
            export["StringTable"]["KeysToMetaData"] = {key: notes[key] for key in notes if key not in gone}
        return [*self._document[: self._index], export, *self._document[self._index + 1 :]]

"""Handle the rows of a large table's JSON view as pieces of text, so that few need to be held as values."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from pakfs.assets.document.parsing import DECODER, parse_document
from pakfs.assets.document.printing import MAX_JSON_BYTES, print_json, too_large
from pakfs.assets.properties.cursor import Json
from pakfs.support.errors import PakError
from pakfs.support.text import decode_text

_ROWS_START = b'\n    "Rows": {'
_ROWS_END = b"\n    }"
_ROW_START = b'\n      "'
_ANY_ROWS_START = re.compile(r'"Rows"\s*:\s*(?=\{)', re.ASCII)
_ANY_ROW_START = re.compile(r'\s*([{,])\s*("(?:[^"\\]|\\.)*+")\s*:\s*', re.ASCII)


class RowPrinter:
    """Prints each row as it stands in a view, from the line break before its name."""

    _AROUND = slice(len(b"[\n  {" + _ROWS_START), -len(_ROWS_END + b"\n  }\n]\n"))

    def __init__(self, limit: int) -> None:
        self._limit = self._room = limit
        self._first: str | None = None

    def __call__(self, name: str, row: Json) -> bytes:
        if self._first in (None, name):  # a table is read again for each release that is tried
            self._first, self._room = name, self._limit
        text = print_json([{"Rows": {name: row}}], self._limit)[self._AROUND]
        self._room -= len(text)
        if self._room < 0:
            raise too_large(self._limit)
        return text


def with_printed_rows(view: bytes, rows: Iterable[bytes]) -> bytes:
    """Put printed rows into the view of a table that has none."""
    head, _, tail = view.partition(_ROWS_START + b"}")
    pieces = [piece for row in rows for piece in (b",", row)]
    return b"".join([head, _ROWS_START, *pieces[1:], _ROWS_END, tail])


class Layout(NamedTuple):
    """A view, and the part of it between the braces of its rows."""

    data: bytes
    start: int
    end: int

    @classmethod
    def of(cls, data: bytes) -> "Layout | None":
        data = data.replace(b"\r\n", b"\n")
        start, end = data.find(_ROWS_START + _ROW_START), data.rfind(_ROWS_END)
        return cls(data, start + len(_ROWS_START), end) if 0 <= start < end else None

    @classmethod
    def reprinted(cls, data: bytes) -> "Layout | None":
        """Print a file of another layout, such as `jq -c` gives, as a view. It parses a row at a time."""
        with suppress(PakError, ValueError, RecursionError):
            if not (start := _ANY_ROWS_START.search(text := decode_text(data))):
                return None
            rows, at, print_row = io.BytesIO(), start.end(), RowPrinter(MAX_JSON_BYTES)
            while (name := _ANY_ROW_START.match(text, at)) and name[1] == ("," if rows.tell() else "{"):
                row, at = DECODER.raw_decode(text, name.end())
                rows.write(b"," * bool(rows.tell()) + print_row(DECODER.decode(name[2]), row))
            # A stand-in for the rows shows that they were the table's, and no property of that name.
            frame = parse_document(f'{text[: start.end()]}{{"": 0{text[at:]}'.encode(), keep_facts=True)
            del text
            if frame and isinstance(frame[0], dict) and frame[0].get("Rows") == {"": 0}:
                view = with_printed_rows(print_json([frame[0] | {"Rows": {}}, *frame[1:]]), [rows.getvalue()])
                return None if b"\\ufffd" in view else cls.of(view)  # which may stand for half a character
        return None

    def rows(self) -> Iterator[bytes]:
        """Yield the text of each row, from the line break before its name."""
        data, at, separator = self.data, self.start, b"," + _ROW_START
        while (end := data.find(separator, at, self.end)) >= 0:
            yield data[at:end]
            at = end + 1
        yield data[at : self.end]

    def with_rows(self, rows: Iterable[bytes]) -> bytes:
        return b"".join([self.data[: self.start], b",".join(rows), self.data[self.end :]])


def name_of(row: bytes) -> str:
    """Return a row's name, or raise ValueError."""
    name, _ = DECODER.raw_decode(row[: row.find(b"\n", 1) % (len(row) + 1)].decode().lstrip())
    return str(name)


def touched_rows(edited: Layout, names: Mapping[int, str]) -> set[str] | None:
    """Return the rows that were changed, added or removed, or None if the text alone does not tell.

    `names` has the original's rows, by the hashes of their texts.
    """
    left, touched = dict(names), set()
    for row in edited.rows():
        if left.pop(hash(row), None) is None:
            try:  # each must be one whole member, or the rows around it would lie elsewhere than they seem to
                (name,) = json.loads(
                    b"{" + row + b"}", object_pairs_hook=lambda pairs: [key for key, _ in pairs]
                )
            except (ValueError, RecursionError):
                return None
            if name in touched:
                return None
            touched.add(name)
    gone = set(left.values())
    return None if (touched - gone).intersection(names.values()) else touched | gone

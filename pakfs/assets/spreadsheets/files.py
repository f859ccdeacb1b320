"""Write a CSV file that spreadsheets open rightly, and read one as they save it."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from pakfs.assets.control_codes import restore_controls, spell_controls
from pakfs.assets.source import EditError
from pakfs.support.text import decode_text, one_line

_DELIMITERS = ",;\t"
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')  # LibreOffice splits at all three delimiters at once
# A spreadsheet takes a cell that starts so for a formula, unless an apostrophe is in front.
_LIKE_A_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_SPACED_HEADER = re.compile(r"\s*\w+[,;] ")  # then a space after a delimiter is no part of any cell
_MOST_TITLE_ROWS = 20
_LONGEST_CELL = 1 << 30


def text_cell(text: str) -> str:
    """Return the cell that holds a text."""
    return ("'" if _LIKE_A_FORMULA.match(text) else "") + spell_controls(text)


def cell_text(cell: str) -> str:
    """Return the text that a cell holds. Google Sheets drops the apostrophe by itself."""
    return restore_controls(cell[1:] if cell.startswith("'") and _LIKE_A_FORMULA.match(cell) else cell)


def write_csv(rows: Iterable[Iterable[str]]) -> Iterator[bytes]:
    """Yield UTF-8 with a byte order mark, without which Excel takes it for a code page."""
    yield "\ufeff".encode()
    needs_quotes = _NEEDS_QUOTES.search
    for row in rows:
        cells = ['"' + cell.replace('"', '""') + '"' if needs_quotes(cell) else cell for cell in row]
        yield (",".join(cells) + "\n").encode()


class Sheet:
    """A saved file. Its header is the first row that has one of `key_titles`, which are in lower case."""

    def __init__(self, data: bytes, key_titles: Collection[str]) -> None:
        try:
            self._text = decode_text(data)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise EditError(f'line {line}: the text is not UTF-8; save the file as "CSV UTF-8"') from None
        if not self._text.strip():
            raise EditError("the file is empty; remove it to get the unedited view back")
        self._has_spaces = bool(_SPACED_HEADER.match(self._text))
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        headers = [header for mark in _DELIMITERS if (header := self._find_header(mark, key_titles))]
        if not headers:
            raise EditError(
                f"line 1: no column is headed {next(iter(key_titles))!r}; put the header row back"
            )
        self.titles, self.key_column, self._header_line, self.delimiter = max(
            headers, key=lambda header: len(header[0])
        )

    def _records(self, delimiter: str) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            _lines(self._text), delimiter=delimiter, skipinitialspace=self._has_spaces, strict=True
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise EditError(
                f'line {line}: a quote is not closed; write a quote inside a quoted cell as ""'
            ) from None

    def _find_header(
        self, delimiter: str, key_titles: Collection[str]
    ) -> tuple[list[str], int, int, str] | None:
        with suppress(EditError):
            for line, cells in islice(self._records(delimiter), _MOST_TITLE_ROWS):
                titles = [cell.strip() for cell in cells]
                if columns := [at for at, title in enumerate(titles) if title.lower() in key_titles]:
                    return titles, columns[0], line, delimiter
        return None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line and the cells of each row under the header that is not empty, one for each title."""
        width = len(self.titles)
        for line, cells in self._records(self.delimiter):
            if line <= self._header_line or not "".join(cells).strip():
                continue
            if len(cells) == 1 and self.delimiter in cells[0] and width > 1:
                cells = self._unwrapped(line, cells[0])
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise EditError(
                        f"line {line}: the row has more cells than the header has titles; "
                        f"put a cell that holds {self.delimiter!r} between quotes"
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            yield line, cells

    def _unwrapped(self, line: int, cell: str) -> list[str]:
        """Split a row that lies in one cell, as in an Excel whose delimiter is the semicolon."""
        with suppress(csv.Error):
            cells = next(csv.reader([cell], delimiter=self.delimiter, strict=True))
            if len(cells) == len(self.titles):
                return cells
        raise EditError(
            f"line {line}: the row is all in one cell; open the file with the delimiter {self.delimiter!r}"
        )


def _lines(text: str) -> Iterator[str]:
    """Yield lines with their ends. `StringIO` gets pieces, as it takes four bytes for a character."""
    at = 0
    while at < len(text):
        end = text.find("\n", at + (1 << 16)) + 1 or len(text)
        yield from io.StringIO(text[at:end], newline="")
        at = end


def formula_warning(place: str, cell: str, outcome: str) -> str:
    """Return the warning for a new text that a spreadsheet took for a formula."""
    where = one_line(f"{place}, {cell}").replace(": ", ":")
    return f"{where}: it seems to be a formula's error, and {outcome}; type an apostrophe before =, +, - or @"


def damage_warning(place: str, original: str, cell: str, damage: str, other_place: str) -> str:
    """Return the warning for a cell that a spreadsheet has destroyed."""
    where = one_line(f'{place}, "{original[:40]}" to "{cell[:40]}"').replace(": ", ":")
    kept = f"the game's value is kept, so if you meant it, write it in {other_place}"
    return f"{where}: a spreadsheet seems to have turned it into {damage}; {kept}"

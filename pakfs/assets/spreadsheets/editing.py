"""Find what an edited CSV file changes in a table's rows, and merge that with what an update changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from pakfs.assets.source import EditError
from pakfs.assets.spreadsheets import cells
from pakfs.assets.spreadsheets.files import Sheet, cell_text, damage_warning, formula_warning
from pakfs.assets.spreadsheets.tables import NAME, Column, PackedRows, Rows, Table, cell_of
from pakfs.assets.spreadsheets.values import CellError, CellReader
from pakfs.assets.values.comparing import ABSENT
from pakfs.assets.values.merging import rebase
from pakfs.support.text import one_line

KEY_TITLES = (NAME.lower(), "---")  # the Unreal editor heads the names so
_DECIMAL_COMMA = re.compile(r"-?\d+,(?:\d{1,2}|\d{4,})")
_FEW_ROWS = 10
_JSON = "the JSON view"
_MOST_COMPARED = 10_000  # pairs of a new and a removed row, in search of one that was renamed


class _Row(NamedTuple):
    line: int
    name: str
    cells: list[str]


class TableEdit:
    """The changes from the CSV `original` to the CSV `data`, for a table that the game may have changed."""

    def __init__(self, table: Table, data: bytes, original: bytes | None) -> None:
        self.warnings: list[str] = []
        self._table = table
        self._problems: list[str] = []
        self._columns = {column.title: column for column in table.columns}
        self._sheet = Sheet(data, KEY_TITLES)
        started = Sheet(table.csv if original is None else original, KEY_TITLES)
        self._old_titles = {cell_text(title): at for at, title in enumerate(started.titles) if at}
        self._old_rows = PackedRows({cell_text(row[0]): PackedRows.pack(row) for _, row in started.rows()})
        self._titles = self._match_titles()
        self.new_titles = [
            title for title in self._titles if title not in self._columns and title not in self._old_titles
        ]
        self._readers: dict[tuple[str, str], CellReader] = {}

    def _match_titles(self) -> dict[str, int]:
        """Return the place of each column in the edited file, by its title as the view spells it."""
        known = self._old_titles | self._columns
        folded = {title.lower(): title for title in known} | {NAME.lower(): f".{NAME}"}
        titles: dict[str, int] = {}
        for at, typed in enumerate(map(cell_text, self._sheet.titles)):
            if typed and at != self._sheet.key_column:
                title = typed if typed in known else folded.get(typed.lower(), typed)
                if titles.setdefault(title, at) != at:
                    raise EditError(one_line(f"two columns are headed {typed}; keep one"))
                if self._table.has_strings and title not in known:
                    raise EditError(one_line(f"a string table has the columns Name and Text, and no {typed}"))
        return titles

    @cached_property
    def _mark(self) -> str:
        """The decimal mark of the edited file."""
        if self._sheet.delimiter == ";":
            return ","
        floats = {title for title, column in self._columns.items() if float in column.types}
        places = [at for title, at in self._titles.items() if title in floats]
        numbers = (row[at] for _, row in self._sheet.rows() for at in places)
        return "," if any(map(_DECIMAL_COMMA.fullmatch, numbers)) else "."

    def _reader(self, title: str, mark: str) -> CellReader:
        if (title, mark) not in self._readers:
            column = self._columns.get(title) or Column(tuple(title.removeprefix(".").split(".")))
            self._readers[title, mark] = CellReader(column, mark, len(self._table.rows))
        return self._readers[title, mark]

    def rows(self) -> Rows:
        """Return the rows that the edit touches, as they are to be: ABSENT for one that is removed."""
        kept, added, removed = self._pair_rows()
        before, edited = {name: self._as_it_was(name) for name in removed}, {}
        for name, row in kept.items():
            if changes := list(self._changed_cells(name, row, self.warnings)):
                before[name] = self._as_it_was(name)
                edited[name] = self._with_cells(before[name], row._replace(name=name), changes)
        for row in added:
            candidates = removed if len(removed) * len(added) <= _MOST_COMPARED else ()
            renamed = next((name for name in candidates if not any(self._changed_cells(name, row, []))), None)
            edited[row.name] = self._new_row(row) if renamed is None else before[renamed]
        if 2 * (len(removed) - len(added)) > max(len(self._old_rows), _FEW_ROWS):
            self.warnings.append(
                f"it removes {len(removed):,} of {len(self._old_rows):,} rows; was it saved with a filter?"
            )
        if self._problems:
            raise EditError(*map(one_line, self._problems))
        return self._rebased(before, edited)

    def _new_row(self, row: _Row) -> Any:
        value = self._with_cells("" if self._table.has_strings else {}, row, list(self._titles))
        for title, at in self._titles.items():
            if cells.FORMULA_ERROR.fullmatch(cell := row.cells[at]):
                place = f"line {row.line}, {row.name}, {title}"
                self.warnings.append(formula_warning(place, cell, "is built as it is"))
        readers = (self._reader(title, self._mark) for title in self._titles)
        if any(reader.is_needed and reader.column.get(value) is ABSENT for reader in readers):
            cause = "the new row has empty cells that no other row has, and gets the game's defaults there"
            self.warnings.append(one_line(f"line {row.line}, {row.name}: {cause}"))
        return value

    def _rebased(self, before: Rows, edited: Rows) -> Rows:
        table, names = self._table, before | edited
        game = {name: table.rows[name] for name in names if name in table.rows}
        rebased = rebase(table.in_place(before), table.in_place(edited), table.in_place(game))
        if rebased.errors:
            raise EditError(*rebased.errors)
        self.warnings += rebased.warnings
        rows = table.rows_in(rebased.document)
        return {name: rows.get(name, ABSENT) for name in names}

    def _pair_rows(self) -> tuple[dict[str, _Row], list[_Row], list[str]]:
        """Return the old rows that differ, by their old names; the new rows; and the removed names."""
        uses, rows, as_they_were = Counter[str](), list[_Row](), set[str]()
        pairs = [(at, self._old_titles.get(title)) for title, at in self._titles.items()]
        for row in self._named_rows():
            uses[row.name] += 1
            old = None if row.name in as_they_were else self._old_rows.get(row.name)
            if old and all(row.cells[at] == ("" if old_at is None else old[old_at]) for at, old_at in pairs):
                as_they_were.add(row.name)
            else:
                rows.append(row)
        missing: dict[str, dict[str, None]] = defaultdict(dict)
        for name in self._old_rows:
            if uses[name] != 1 and name not in as_they_were:
                missing[cells.damage_group(name)][name] = None
        kept: dict[str, _Row] = {}
        added: dict[str, _Row] = {}
        for row in rows:
            is_plain = uses[row.name] == 1 and row.name in self._old_rows
            if (old_name := row.name if is_plain else self._old_name(row, missing)) is not None:
                kept[old_name] = row
            elif row.name in self._old_rows or added.setdefault(row.name, row) is not row:
                self._problems.append(f"line {row.line}: another row is named {row.name} too; rename one")
        return kept, list(added.values()), [name for group in missing.values() for name in group]

    def _named_rows(self) -> Iterator[_Row]:
        untitled = [at for at, title in enumerate(self._sheet.titles) if not title]
        for line, row in self._sheet.rows():
            name = cell_text(row[self._sheet.key_column])
            if name not in self._old_rows:
                name = name.strip()
            if any(row[at].strip() for at in untitled):
                self.warnings.append(f"line {line}: a cell in a column with no title is left out")
            if name or name in self._old_rows:
                yield _Row(line, name, row)
            elif any(row[at].strip() for at in self._titles.values()):
                self._problems.append(f"line {line}: the row has no name; give it one, or remove it")

    def _old_name(self, row: _Row, missing: dict[str, dict[str, None]]) -> str | None:
        """Return the name that a row had before a spreadsheet changed it, and take that from `missing`."""
        group = missing.get(cells.damage_group(row.name), {})
        names = [name for name in group if name == row.name or cells.damage_to_text(name, row.name)]
        if not names:
            return None
        name = min(names, key=lambda name: len(list(self._changed_cells(name, row, []))))
        del group[name]
        if name != row.name:
            damage = cells.damage_to_text(name, row.name)
            self.warnings.append(damage_warning(f"line {row.line}, {NAME}", name, row.name, damage, _JSON))
        return name

    def _changed_cells(self, name: str, row: _Row, warnings: list[str]) -> Iterator[str]:
        """Yield the title of each cell that edits the old row of this name. Warn of destroyed ones."""
        old, game = self._old_rows[name], self._table.rows.get(name, ABSENT)
        for title, at in self._titles.items():
            original = old[self._old_titles[title]] if title in self._old_titles else ""
            if (cell := row.cells[at]) != original:
                reader = self._reader(title, self._mark)
                damage = reader.damage(original, cell, reader.column.get(game))
                if damage is None:
                    yield title
                elif damage:
                    warnings.append(
                        damage_warning(f"line {row.line}, {name}, {title}", original, cell, damage, _JSON)
                    )

    def _as_it_was(self, name: str) -> Any:
        """Return the game's row with the values that the edit started from, where those were others."""
        row = self._table.rows.get(name, ABSENT if self._table.has_strings else {})
        for title, at in self._old_titles.items():
            reader, cell = self._reader(title, "."), self._old_rows[name][at]
            if cell_of(value := reader.column.get(row)) != cell:
                try:
                    row = reader.column.put(row, reader.value(cell, value, name))
                except CellError:  # an update has changed its type, or has given it a first value
                    row = reader.column.put(row, cell or ABSENT)
        return row

    def _with_cells(self, value: Any, row: _Row, titles: list[str]) -> Any:
        for title in titles:
            reader, place = self._reader(title, self._mark), f"line {row.line}, {row.name}, {title}"
            old, cell = reader.column.get(value), row.cells[self._titles[title]]
            reader.doubts.clear()
            try:
                new = reader.value(cell, old, row.name)
                value = value if new is old else reader.column.put(value, new)
            except CellError as error:
                self._problems.append(f"{place}: {error}")
            self.warnings += [one_line(f"{place}, {cell}: {doubt}") for doubt in reader.doubts]
        return value

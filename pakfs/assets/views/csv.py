"""A data, curve or string table, or a translation, as a CSV file for spreadsheets."""

from collections.abc import Mapping
from typing import Any
from weakref import WeakValueDictionary

from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.spreadsheets.cells import rough_value
from pakfs.assets.spreadsheets.editing import KEY_TITLES, TableEdit
from pakfs.assets.spreadsheets.files import Sheet, text_cell, write_csv
from pakfs.assets.spreadsheets.tables import PackedRows, Rows, Table
from pakfs.assets.translations.sheets import CSV
from pakfs.assets.values.comparing import ABSENT
from pakfs.assets.values.merging import merge_mods
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.po import TranslationViewer
from pakfs.assets.views.view import Edit, Made, View, Viewer, WholeView
from pakfs.support.errors import PakError, UnsupportedError
from pakfs.support.tuning import without_collection
from pakfs.unreal.packages import is_package

_ENGINE_TABLES = ("DataTable", "CompositeDataTable", "CurveTable", "CompositeCurveTable", "StringTable")
_ERROR = "$error"
_FAILED_VIEW = f"\ufeff{_ERROR}\n".encode()


class TableView(WholeView):
    table: Table | None = None  # once `matches` has decoded it: a build compiles onto it next

    @without_collection()
    def make(self) -> Made:
        document = self.decoder.json.document(self.asset, PackedRows.pack)
        if table := Table.find(document):
            return Made(table.csv)
        error = _no_table(document)
        return Made(b"".join(write_csv([[_ERROR], [text_cell(str(error))]])), error)

    @without_collection()
    def matches(self, original: bytes) -> bool:
        self.table = self.table or Table.find(self.decoder.json.document(self.asset, PackedRows.pack))
        return self.table.csv == original if self.table else super().matches(original)


class _TranslationViewer(TranslationViewer):
    form = CSV


class CsvViewer(Viewer):
    # A game's own class of table is not known by name, but its package names the property RowStruct.
    classes = (*_ENGINE_TABLES, "MirrorDataTable", "RowStruct")

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder)
        self._views: WeakValueDictionary[str, TableView] = WeakValueDictionary()  # by path
        self._translations = _TranslationViewer(decoder)

    def prepare(self) -> None:
        self.decoder.viewer(KINDS["json"]).prepare()

    def find(self, asset: Asset) -> list[View]:
        if not is_package(asset.path):
            return self._translations.find(asset)
        package = self.decoder.loader.load(asset)
        for index, export in enumerate(package.exports):
            name = "" if export.outer_ref or export.is_default_object else package.class_name(index) or ""
            if name in self.classes or ("Table" in name and "RowStruct" in package.names):
                view = self._views[asset.path] = TableView(self.decoder, asset, ".csv")
                return [view]
        return []

    @without_collection()
    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        if not is_package(asset.path):
            return self._translations.compile(asset, edit)
        if edit.data == edit.original or edit.data.startswith(_FAILED_VIEW):
            return Compiled({})
        view = (
            self._views.get(asset.path) if asset.header is edit.unedited.header and not edit.earlier else None
        )
        table = view.table if view and view.table and view.asset is edit.unedited else self._table(asset)
        unedited = self._table(edit.unedited) if edit.earlier else table
        original = None if edit.original and edit.original.startswith(_FAILED_VIEW) else edit.original
        changes = TableEdit(unedited, edit.data, original)
        touched, warnings, new_titles = changes.rows(), changes.warnings, changes.new_titles
        del changes  # it holds both files
        if edit.earlier:
            touched = _with_json_edits(unedited, table, touched)
        if not touched:
            return Compiled({}, warnings)
        json = self.decoder.json
        try:
            compiled = json.large_tables.compile_rows(
                asset, touched, lambda excerpt: json.compile(excerpt, self._table(excerpt).with_rows(touched))
            ) or json.compile(asset, table.with_rows(touched))
        except EditError as error:
            raise EditError(*(_with_column_cure(problem, new_titles) for problem in error.problems)) from None
        return compiled._replace(warnings=[*warnings, *compiled.warnings])

    def _table(self, asset: Asset) -> Table:
        document = self.decoder.json.document(asset, PackedRows.pack)
        if (table := Table.find(document)) is None:
            raise EditError(f"the asset cannot be edited: {_no_table(document)}")
        return table

    def create(self, path: str, data: bytes) -> Compiled:
        return super().create(path, data) if is_package(path) else self._translations.create(path, data)

    @staticmethod
    def values(data: bytes) -> Any:
        if data.startswith(_FAILED_VIEW):
            return {}
        sheet = Sheet(data, (*KEY_TITLES, "key"))
        if sheet.titles[sheet.key_column].lower() == "key":
            return {message.name: message.text for message in CSV.parse(data, {}, [])}
        titles = [(at, title) for at, title in enumerate(sheet.titles) if title and at != sheet.key_column]
        mark = "," if sheet.delimiter == ";" else "."
        return {
            row[sheet.key_column]: {title: rough_value(row[at], mark) for at, title in titles}
            for _, row in sheet.rows()
        }

    @staticmethod
    def completed(shown: Any, edited: Any) -> Any:
        if not any(isinstance(row, dict) for row in (*shown.values(), *edited.values())):
            return shown | edited  # a translation
        return {name: shown.get(name, {}) | row for name, row in edited.items()}


def _no_table(document: list[Any]) -> PakError:
    errors = (export[_ERROR] for export in document if _ERROR in export)
    return UnsupportedError(next(errors, "it is no data, curve or string table; edit its JSON view"))


def _with_column_cure(problem: str, new_titles: list[str]) -> str:
    """Add the likely cure to a problem in a column that the view does not have."""
    is_new = problem.partition(": ")[0].endswith(tuple(f".{title}" for title in new_titles))
    return f"{problem} (if the column only holds notes, clear its title)" if is_new else problem


def _with_json_edits(unedited: Table, edited: Table, touched: Rows) -> Rows:
    """Return the rows that the CSV touches with the JSON's edits of them too, or raise if the two clash."""

    def part(rows: Mapping[str, Any]) -> Any:
        return unedited.in_place(
            {name: rows[name] for name in touched if rows.get(name, ABSENT) is not ABSENT}
        )

    merged = merge_mods(part(unedited.rows), [("JSON", part(edited.rows)), ("CSV", part(touched))])
    if merged.conflicts:
        cause = "the JSON and the CSV change it in different ways; keep one"
        raise EditError(*(f"{conflict.where}: {cause}" for conflict in merged.conflicts))
    rows = unedited.rows_in(merged.document)
    return {name: rows.get(name, ABSENT) for name in touched}


VIEWER = CsvViewer

"""Print and edit a table of very many rows at the cost of about one pass over it."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.excerpts import (
    MANY_ROWS,
    ROWS,
    Excerpt,
    RowIndex,
    data_digest,
    decode_rows,
    is_few,
)
from pakfs.assets.document.parsing import parse_document
from pakfs.assets.document.printing import most_json_bytes, print_json
from pakfs.assets.document.row_texts import Layout, RowPrinter, name_of, touched_rows, with_printed_rows
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import Package
from pakfs.assets.properties.cursor import Json
from pakfs.assets.source import Asset, Compiled
from pakfs.support.errors import PakError
from pakfs.support.tuning import without_collection

_SHORTEST_ROW = 10  # bytes, stored or printed


class _Known(NamedTuple):
    key: bytes
    rows: RowIndex
    by_text: dict[int, str]  # the rows' names, by the hashes of their JSON; empty if they were not printed
    frame: bytes = b""  # the view without them


class LargeTables:
    """Each `compile_` method returns None where it does not apply, or fails: the whole table must then do."""

    def __init__(self, library: SchemaLibrary) -> None:
        self._library = library
        self._last: _Known | None = None  # a build looks at a view, and then compiles it

    def decode(self, package: Package, condense: Callable[[Json], Json]) -> DecodedPackage:
        decoded, index = decode_rows(self._library, package, lambda name, row: condense(row))
        if index:
            self._last = _Known(data_digest(package), index, {})
        return decoded

    def decode_printed(self, package: Package) -> tuple[DecodedPackage, Callable[[bytes], bytes]]:
        """Decode a package, but print a large table's rows at once, which takes far less memory.

        Its document has no rows then; the function puts them into the printed document.
        """
        decoded, _ = decode_rows(self._library, package, RowPrinter(most_json_bytes(package.size)))
        stored = decoded.exports[0].parts.get(ROWS) if decoded.exports else None
        if not (stored and isinstance(next(iter(stored.value.values()), None), bytes)):
            return decoded, lambda view: view
        rows = dict(stored.value)
        stored.value.clear()
        return decoded, lambda view: with_printed_rows(view, rows.values())

    def _known(self, asset: Asset, with_texts: bool) -> _Known | None:
        package = self._library.loader.load(asset)
        if len(package.exports) != 1 or package.exports[0].size < _SHORTEST_ROW * MANY_ROWS:
            return None
        key, known = data_digest(package), self._last
        if not (known and known.key == key and (known.by_text or not with_texts)):
            printer = RowPrinter(most_json_bytes(package.size))
            decoded, index = decode_rows(self._library, package, lambda name, row: hash(printer(name, row)))
            if index is None:
                return None
            hashes = decoded.exports[0].parts[ROWS].value
            by_text = {text: name for name, text in hashes.items()}
            hashes.clear()
            frame = with_printed_rows(print_json(decoded.document()), [])
            self._last = known = _Known(key, index, by_text, frame)
        return known

    @without_collection()
    def shows(self, asset: Asset, view: bytes) -> bool:
        """Tell whether an asset is a large table with this very view. False is not certain."""
        with suppress(PakError):
            layout = Layout.of(view) if _is_large(view) else None
            if layout and layout.data is view and (known := self._known(asset, with_texts=True)):
                hashes = map(hash, layout.rows())
                return layout.with_rows([]) == known.frame and list(hashes) == list(known.by_text)
        return False

    def _excerpt(self, asset: Asset, index: RowIndex, touched: Collection[str]) -> Excerpt | None:
        excerpt = Excerpt(self._library, asset, index, touched) if is_few(touched, index) else None
        return excerpt if excerpt and excerpt.reads_alike() else None

    @without_collection()
    def compile_rows(
        self, asset: Asset, touched: Collection[str], compile: Callable[[Asset], Compiled]
    ) -> Compiled | None:
        """Compile an edit of the rows of these names on an excerpt."""
        with suppress(PakError):
            known = self._known(asset, with_texts=False)
            if known and (excerpt := self._excerpt(asset, known.rows, touched)):
                return excerpt.whole(compile(excerpt.asset))
        return None

    @without_collection()
    def compile_document(
        self, asset: Asset, document: Json, compile: Callable[[Asset, Json], Compiled]
    ) -> Compiled | None:
        """Compile a document on an excerpt."""
        export = document[0] if isinstance(document, list) and len(document) == 1 else None
        rows = export.get(ROWS) if isinstance(export, dict) else None
        if not (export and isinstance(rows, dict) and 2 * len(rows) >= MANY_ROWS):
            return None
        with suppress(PakError):
            index, touched = self._compared(asset, rows)
            if index and (excerpt := self._excerpt(asset, index, touched)):
                few = {name: row for name, row in rows.items() if name in excerpt.names or name in touched}
                return excerpt.whole(compile(excerpt.asset, [export | {ROWS: few}]))
        return None

    def _compared(self, asset: Asset, rows: dict[str, Json]) -> tuple[RowIndex | None, set[str]]:
        """Return a table's index, and the names of the rows in which it differs from `rows`."""
        package = self._library.loader.load(asset)
        decoded, index = decode_rows(self._library, package, lambda name, row: row == rows.get(name))
        are_same = decoded.exports[0].parts[ROWS].value if index else {}
        return index, {name for name in are_same.keys() | rows.keys() if not are_same.get(name)}

    @without_collection()
    def compile_text(
        self,
        asset: Asset,
        data: bytes,
        original: bytes | None,
        compile: Callable[[Asset, bytes, bytes | None], Compiled],
    ) -> Compiled | None:
        """Compile an edited view on an excerpt, parsing only the rows whose text is not the original's."""
        with suppress(PakError, ValueError):
            if _is_large(data) and (narrowed := self._narrowed(asset, data, original)):
                excerpt, edited, before = narrowed
                if len(parse_document(edited)) == 1:
                    return excerpt.whole(compile(excerpt.asset, edited, before))
        return None

    def _narrowed(
        self, asset: Asset, data: bytes, original: bytes | None
    ) -> tuple[Excerpt, bytes, bytes | None] | None:
        """Return an excerpt for an edit, and the edit and its original with only the excerpt's rows."""
        before = Layout.of(original) if original else None
        if original is not None and not before:
            return None
        edited = Layout.of(data) or Layout.reprinted(data)
        if not (edited and (known := self._known(asset, with_texts=before is None))):
            return None
        names = {hash(row): name_of(row) for row in before.rows()} if before else known.by_text
        touched = touched_rows(edited, names)
        if touched is None or not (excerpt := self._excerpt(asset, known.rows, touched)):
            return None
        left_out = {text for text, name in names.items() if name not in excerpt.names and name not in touched}

        def narrowed(view: Layout) -> bytes:
            return view.with_rows(row for row in view.rows() if hash(row) not in left_out)

        return excerpt, narrowed(edited), narrowed(before) if before else None


def _is_large(view: bytes) -> bool:
    return len(view) >= _SHORTEST_ROW * MANY_ROWS

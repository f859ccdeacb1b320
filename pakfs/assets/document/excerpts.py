"""Edit a few rows of a large table without holding or encoding the others.

The edit is compiled on an excerpt: the same package with only some rows. Names and imports only grow, so
the other rows' bytes stay valid, and are put back afterwards.
"""

import io
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from pakfs.assets.classes.exports import PROPERTIES
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import Package, PackageEdit
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.serializer import RowHook
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.support.tuning import collect_now, trim_malloc
from pakfs.unreal.binary import I32
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import sha1

ROWS = "Rows"
MANY_ROWS = 1000  # from here on, an excerpt is worth its cost
_PIECE = 1 << 20
_SAMPLE_ROWS = 200  # are in every excerpt, to tell the release and the types of new properties


class RowIndex(NamedTuple):
    """Where the rows of a package's only export lie."""

    engine: Engine
    properties_end: int
    count_at: int
    names: list[str]
    starts: "array[int]"  # and where the last row ends


def decode_rows(
    library: SchemaLibrary, package: Package, condense: Callable[[str, Json], Json], least: int = MANY_ROWS
) -> tuple[DecodedPackage, RowIndex | None]:
    """Decode a package. If it is one table of `least` rows or more, keep `condense(name, row)` for each."""
    if len(package.exports) != 1:
        return DecodedPackage(library, package), None
    decoded = DecodedPackage(
        library, package, RowHook(least, lambda name, row, at: (at, condense(name, row)))
    )
    export = decoded.exports[0]
    stored = export.parts.get(ROWS)
    if not (stored and stored.value and type(next(iter(stored.value.values()))) is tuple):
        return decoded, None
    rows = stored.value
    starts = array("q", [*(at for at, _ in rows.values()), stored.end])
    for name, (_, row) in rows.items():
        rows[name] = row
    (count,) = I32.unpack(package.read(package.exports[0].offset + stored.start, I32.size))
    if count != len(rows) or decoded.has_misfit:  # a name is repeated, or an edit needs a warning
        return decoded, None
    return decoded, RowIndex(decoded.engine, export.parts[PROPERTIES].end, stored.start, list(rows), starts)


class Excerpt:
    """A table with its first rows and those of some names, in any case."""

    def __init__(self, library: SchemaLibrary, asset: Asset, index: RowIndex, names: Iterable[str]) -> None:
        self._library, self._index = library, index
        wanted = {name.lower() for name in (*names, *islice(index.names, _SAMPLE_ROWS))}
        self._places = {name: at for at, name in enumerate(index.names) if name.lower() in wanted}
        self.names = self._places.keys()
        self._package = package = library.loader.load(asset)
        rows = [_read(package, *index.starts[at : at + 2]) for at in self._places.values()]
        self._parts = _with_rows(package, index, len(rows), chain.from_iterable(rows)).parts
        self.asset = asset.with_parts(self._parts)
        collect_now()

    def reads_alike(self) -> bool:
        """Tell whether the excerpt is taken for the same release as the whole."""
        return DecodedPackage.of(self._library, self.asset).engine == self._index.engine

    def whole(self, compiled: Compiled) -> Compiled:
        """Return the result of an edit of the excerpt, with the other rows put back."""
        if not compiled.parts:
            return compiled
        package = self._library.loader.load(self.asset.with_parts(compiled.parts))
        index = decode_rows(self._library, package, lambda name, row: None, least=1)[1]
        if index is None:
            raise EditError("the edited rows cannot be put back into the table")
        edited = {name: _read(package, *index.starts[at : at + 2]) for at, name in enumerate(index.names)}
        count = len(self._index.names) - len(self.names) + len(edited)
        saved = _with_rows(package, index, count, self._with_other_rows(edited))
        collect_now()
        return Compiled(self._parts | compiled.parts | saved.parts, [*compiled.warnings, *saved.warnings])

    def _with_other_rows(self, edited: dict[str, Iterator[bytes]]) -> Iterator[bytes]:
        """Yield the data of all rows: each edited one in its old place, and new ones last."""
        starts, done = self._index.starts, 0
        for name, at in self._places.items():
            yield from _read(self._package, starts[done], starts[at])
            yield from edited.pop(name, ())
            done = at + 1
        yield from _read(self._package, starts[done], starts[-1])
        yield from chain.from_iterable(edited.values())


def is_few(touched: Collection[str], index: RowIndex) -> bool:
    """Tell whether an edit leaves enough rows alone for an excerpt, among them one that is in it."""
    return 2 * len(touched) < len(index.names) and any(
        name not in touched for name in index.names[:_SAMPLE_ROWS]
    )


def _read(package: Package, start: int, end: int) -> Iterator[bytes]:
    """Yield a range of the only export's data."""
    offset = package.exports[0].offset
    return (package.read(offset + at, min(_PIECE, end - at)) for at in range(start, end, _PIECE))


def data_digest(package: Package) -> bytes:
    """Return a digest of the header and the only export."""
    pieces = chain([package.read(0, package.header_size)], _read(package, 0, package.exports[0].size))
    return sha1(b"".join(map(sha1, pieces)))


def _with_rows(package: Package, index: RowIndex, count: int, rows: Iterable[bytes]) -> Compiled:
    """Save a table with other rows, given as pieces of their data."""
    collect_now()
    edit, data = PackageEdit(package), io.BytesIO()
    head, tail = _read(package, 0, index.starts[0]), _read(package, index.starts[-1], package.exports[0].size)
    data.writelines(chain(head, rows, tail))
    data.seek(index.count_at)
    data.write(I32.pack(count))
    edit.set_data(0, data.getvalue(), index.properties_end)
    trim_malloc()
    return edit.save()

"""Change a package, in either form."""

from collections.abc import Callable, Sequence

from pakfs.assets.package import objects, payloads, renaming
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_writer import write_legacy_header
from pakfs.assets.package.limits import numbers_in_range
from pakfs.assets.package.model import Package
from pakfs.assets.package.names import NAME
from pakfs.assets.package.positions import move_inline_entries, move_records, write_positions
from pakfs.assets.package.references import References
from pakfs.assets.package.script_objects import join_chain
from pakfs.assets.package.tables import Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_writer import write_zen
from pakfs.assets.source import Compiled, EditError


class PackageEdit:
    """A package's tables, open for change.

    An `index` is a position among the exports, and its ref is `index + 1`. Until `save`, tables only grow and
    nothing moves in them, so bytes that pakfs does not understand stay valid.
    """

    def __init__(self, package: Package) -> None:
        self.package = package
        self.warnings: list[str] = []
        self._tables = Tables.of(package)
        self._references = References(self._tables, self.warnings)
        self._removed: set[int] = set()

    def name(self, text: str) -> bytes:
        """Return a name as export data stores it, and add its text to the name map if that lacks it."""
        return NAME.pack(*self._tables.names.add(text))

    def data(self, index: int) -> bytes:
        return self._tables.rows[index].data

    def set_data(self, index: int, data: bytes, properties_end: int | None = None) -> None:
        """Replace an export's data. With no `properties_end`, its properties grow as it does."""
        row = self._tables.rows[index]
        if data and row.index is not None and not row.original:
            raise EditError(f"{row.export.name}: this export is empty in the game, and cannot be given data")
        row.data, row.properties_end = data, properties_end
        if row.model is not None:
            objects.inherit_dependencies(self._references, index, row.model, data)

    def set_pieces(
        self, index: int, pieces: Sequence[payloads.Piece], properties_end: int | None = None
    ) -> None:
        """Replace an export's data and all its bulk data. With no `properties_end`, that stays as it was."""
        payloads.set_pieces(self._tables, index, pieces)
        row = self._tables.rows[index]
        row.properties_end = row.stored_properties_end if properties_end is None else properties_end

    def ref(
        self, path: str, class_path: str | None = None, *, user: int | None = None, replaces: int = 0
    ) -> int:
        """Return the ref of an object, importing it if need be, and have the export `user` wait for it.

        `replaces` is the ref that stood in its place. Without `class_path`, an object that the game lacks
        raises `MissingObjectError`.
        """
        ref = self._references.find_or_import(path, class_path, replaces)
        if user is not None:
            self._references.depend(user, ref, replaces)
        return ref

    def object_path(self, ref: int) -> str | None:
        return join_chain(self._tables.chain(ref)) if ref else None

    def class_of(self, ref: int) -> str | None:
        """Return the path of an object's class, if that is known."""
        chain = self._references.class_of(ref)
        return join_chain(chain) if chain else None

    def add_export(self, name: str, outer: int, class_ref: int, model: int | None = None) -> int:
        """Add an export with no data yet and return its index. It takes its flags from the export `model`."""
        return objects.add_export(self._references, name, outer, class_ref, model)

    def set_class(self, index: int, class_ref: int) -> None:
        """Give an export another class, with that class's defaults as its template."""
        objects.set_class(self._references, index, class_ref)

    def rename_export(self, index: int, name: str) -> None:
        objects.rename_export(self._references, index, name)

    def remove_export(self, index: int) -> None:
        """Have `save` remove an export and all inside it. Others then move to its place in the table."""
        self._removed.add(index)

    def rename(self, name: str) -> None:
        """Give the package another name such as `/Game/A/B`, and so the objects that are named after it."""
        renaming.rename_package(self._references, name)

    def save(self, find_refs: Callable[[int], objects.RefPlaces] | None = None) -> Compiled:
        """Return the header's file, any `.uexp`, and the side files that were written. This ends the edit.

        After `remove_export`, `find_refs` says where an export's data holds refs. Without it none is known.
        """
        package, tables = self.package, self._tables
        with numbers_in_range():
            move_inline_entries(tables)
            if self._removed:
                objects.remove_exports(self._references, self._removed, find_refs)
            if isinstance(package, ZenPackage):
                self.warnings += write_positions(tables, tables.start)
                return Compiled(
                    {package.suffix: write_zen(package, tables), **tables.side_files}, self.warnings
                )
            assert isinstance(package, LegacyPackage)
            header = write_legacy_header(package.header, tables)
            move_records(tables, len(header) + tables.exports_size - package.exports_end)
            self.warnings += write_positions(tables, len(header))
        parts = {package.suffix: header, ".uexp": tables.body(), **tables.side_files}
        if package.uexp is None:
            parts[package.suffix] += parts.pop(".uexp")
        return Compiled(parts, self.warnings)

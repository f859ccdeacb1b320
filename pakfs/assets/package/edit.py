"""Change a package, in either form."""

import struct

from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.legacy_writer import write_legacy_header
from pakfs.assets.package.limits import numbers_in_range
from pakfs.assets.package.model import Package
from pakfs.assets.package.positions import move_inline_entries, move_records, stale_positions
from pakfs.assets.package.tables import Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_writer import write_zen
from pakfs.assets.source import Compiled, EditError

_NAME = struct.Struct("<ii")


class PackageEdit:
    """A package's tables, open for change. An `index` is a position in `package.exports`.

    Tables only grow and nothing moves in them, so bytes that pakfs does not understand stay valid.
    """

    def __init__(self, package: Package) -> None:
        self.package = package
        self.warnings: list[str] = []
        self._tables = Tables.of(package)

    def name(self, text: str) -> bytes:
        """Return a name as export data stores it, and add its text to the name map if that lacks it."""
        return _NAME.pack(*self._tables.names.add(text))

    def data(self, index: int) -> bytes:
        return self._tables.rows[index].data

    def set_data(self, index: int, data: bytes, properties_end: int | None = None) -> None:
        """Replace an export's data. With no `properties_end`, its properties grow as it does."""
        row = self._tables.rows[index]
        if data and not row.original:
            raise EditError(f"{row.export.name}: this export is empty in the game, and cannot be given data")
        row.data, row.properties_end = data, properties_end

    def save(self) -> Compiled:
        """Return the header's file and any `.uexp`, changed or not. This ends the edit."""
        package, tables = self.package, self._tables
        with numbers_in_range():
            move_inline_entries(tables)
            if isinstance(package, ZenPackage):
                parts, start = {package.suffix: write_zen(package, tables)}, tables.start
            else:
                assert isinstance(package, LegacyPackage)
                header = write_legacy_header(package.header, tables)
                start = len(header)
                move_records(package, tables, start + tables.exports_size - package.exports_end)
                parts = {package.suffix: header, ".uexp": tables.body()}
                if package.uexp is None:
                    parts[package.suffix] += parts.pop(".uexp")
        return Compiled(parts, [*self.warnings, *stale_positions(tables, start)])


def rewrite(package: Package, data: dict[int, bytes], names: list[str], ends: dict[int, int]) -> Compiled:
    """Save a package with new data for some exports, and with `names` after its own."""
    edit = PackageEdit(package)
    edit._tables.names.texts += names
    for index, new in data.items():
        edit.set_data(index, new, ends[index])
    return edit.save()

"""Turn a legacy package into a Zen one.

If it has the imports and exports of the game's own package, it is grafted onto that: the game's header keeps
its import map and load order, and takes the new names and data. Before 5.3 that is the only way, since the
header holds a graph that depends on other packages.
"""

import dataclasses
import itertools
from collections.abc import Iterator

from pakfs.assets.package.bulk import counts_from_bulk_start, holds_own_position
from pakfs.assets.package.dependencies import Dependencies, legacy_dependencies, zen_dependencies
from pakfs.assets.package.diagnosis import data_fault
from pakfs.assets.package.imports import UNKNOWN_PACKAGE, is_bare_package, is_script, stands_for
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.limits import numbers_in_range
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import PUBLIC, Package
from pakfs.assets.package.names import NameMapBuilder, may_use_names
from pakfs.assets.package.tables import Import, Tables
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import NULL_ID, ZenExport, ZenHeader, ZenVersions, releases_of_layout
from pakfs.assets.package.zen_writer import write_zen
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import MAGIC, name_fits_path, package_name
from pakfs.unreal.paths import fold

_MOST_NAMED_DIFFERENCES = 3


def to_zen(
    loader: PackageLoader, asset: Asset, engine: Engine | None, original: Asset | None = None
) -> Compiled:
    """Return the Zen package under its header's suffix; it takes the place of the `.uexp` too.

    `original` is the game's package at that path, if it has one. Its layout beats `engine`, which says only
    what layout the game reads. A package that is Zen already is checked in the same way, and kept.
    """
    package = loader.parse(asset)
    parsed = loader.parse(original) if original else None
    games = parsed if isinstance(parsed, ZenPackage) else None
    releases = releases_of_layout(games.header.layout if games else engine or package.engine)
    if not name_fits_path(package.name, asset.path) and not (
        games and fold(games.name) == fold(package.name)
    ):
        expected = package_name(asset.path) or "another"
        raise EditError(
            f"the package calls itself {package.name}, but lies where {expected} "
            "belongs, and copying does not rename a package; move it back, or rename it in an editor"
        )
    if not releases:
        raise EditError(f"Unreal Engine {engine or package.engine} has no containers; build a .pak instead")
    if not set(releases) & set(package.engines):
        raise EditError(
            f"the package is of Unreal Engine {describe_releases(package.fits)}, but the game is of "
            f"{describe_releases(releases)}; use a package that was made for this game"
        )
    if isinstance(package, ZenPackage):
        return Compiled({package.suffix: package.read(0, package.header_size) + package.body()})
    if not package.cooked:
        raise EditError("the package is not cooked; take it from the editor's Saved/Cooked folder")
    if package.header.summary.get("cell_export_count") or package.header.summary.get("cell_import_count"):
        raise EditError("the package has Verse cells, which pakfs does not convert")
    with numbers_in_range():
        zen = _convert(loader, package, games, releases)
    # In Zen form nothing shows any more that the halves did not fit. What the game's own has there may stay.
    if not (games and _tail(package) == _tail(games) != b"") and (fault := data_fault(package)):
        raise EditError(fault)
    return Compiled({package.suffix: zen})


def _convert(
    loader: PackageLoader, package: LegacyPackage, games: ZenPackage | None, releases: tuple[Engine, ...]
) -> bytes:
    tables = Tables.of(package)
    tables.names = NameMapBuilder(package.names[: _count_kept_names(package, games)])
    changes = list(itertools.islice(_differences(package, games), _MOST_NAMED_DIFFERENCES)) if games else []
    if releases[0] < (5, 3):
        if not games:
            raise EditError(
                "the game has no such package, and before Unreal Engine 5.3 pakfs can only convert an "
                "edited copy of one that it has; cook the container with the editor instead"
            )
        if changes:
            raise EditError(
                f"{', '.join(changes)}; before Unreal Engine 5.3 an edited package must keep the game's "
                "imports and exports, so undo that or cook the container with the editor"
            )
        tables.start = _cooked_header_size(package, games)
        start = _graft(tables, games, tables.start)
    else:
        dependencies = _listed_in_zen(package, legacy_dependencies(package.header))
        if games and not changes and dependencies == _listed_in_zen(package, zen_dependencies(games.header)):
            start = _graft(tables, games, games.header.cooked_header_size)
        else:
            tables.dependencies = dependencies
            start = _blank(loader, tables, package, releases)
    versions = _versions(package, games, releases[0])
    start.header = dataclasses.replace(start.header, flags=package.flags, versions=versions)
    return write_zen(start, tables)


def _graft(tables: Tables, games: ZenPackage, cooked_header_size: int) -> ZenPackage:
    """Return the game's package to write `tables` over, and give them its name, hashes and ending."""
    tables.name = games.name
    tables.tail = tables.tail.removesuffix(MAGIC) + MAGIC * games.body().endswith(MAGIC)
    for row, entry in zip(tables.rows, games.header.exports, strict=True):
        row.zen = entry
    games.header = dataclasses.replace(games.header, cooked_header_size=cooked_header_size)
    return games


def _blank(
    loader: PackageLoader, tables: Tables, package: LegacyPackage, releases: tuple[Engine, ...]
) -> ZenPackage:
    """Return an empty package to write `tables` into, and give them their imports, hashes and ending."""
    tables.new_imports = [Import(package.chain(~index)) for index in range(package.import_count)]
    tables.tail = tables.tail.removesuffix(MAGIC) + MAGIC
    for index, (row, entry) in enumerate(zip(tables.rows, package.header.exports, strict=True)):
        has_hash = entry.flags & PUBLIC or any(entry.wants_hash)
        row.zen = ZenExport(public_hash=package.export_hash(index) if has_hash else 0)
    return ZenPackage(loader, package.asset, ZenHeader(fits=releases, cooked_header_size=package.header_size))


def _count_kept_names(package: LegacyPackage, games: ZenPackage | None) -> int:
    """Count the names that Zen keeps: not those of the legacy header alone, unless an editor used one."""
    header = package.header
    total = len(header.names)
    count: int = header.summary.get("used_names", total)
    if not 0 <= count <= total:
        return total
    if games and header.names[: len(games.names)] == games.names:
        count = min(count, len(games.names))
    tables = {export.name for export in header.exports}
    for entry in header.imports:
        tables |= {entry.class_package, entry.class_name, entry.name}
    own = split_number(package.name)[0]
    rest = range(count, total)
    if any(position not in tables and header.names[position] != own for position in rest):
        return total
    return total if games and may_use_names(rest, _in_map_order(package), _in_map_order(games)) else count


def _listed_in_zen(package: LegacyPackage, exports: list[Dependencies]) -> list[Dependencies]:
    """Drop the dependencies on script objects and packages."""
    dropped = {0}
    for ref in range(-package.import_count, 0):
        chain = package.chain(ref)
        if is_script(chain) or is_bare_package(chain) or chain[0] == UNKNOWN_PACKAGE:
            dropped.add(ref)
    return [
        Dependencies(*(tuple(ref for ref in refs if ref not in dropped) for refs in lists))
        for lists in exports
    ]


def _versions(package: LegacyPackage, games: ZenPackage | None, layout: Engine) -> ZenVersions | None:
    if not package.versioned or layout < (5, 0):
        return None
    number = 3 if layout >= (5, 3) else 1 if layout >= (5, 2) else 0
    if games and games.header.versions:
        number = games.header.versions.zen
    preamble = package.header.preamble
    return ZenVersions(number, preamble.version, preamble.licensee, preamble.custom_versions)


def _cooked_header_size(package: LegacyPackage, games: ZenPackage) -> int:
    """Return the header size that positions in the data count from, before 5.3; raise if none can work."""
    if _tail(package) != _tail(games):
        raise EditError(
            "the package has bulk data after its last export, which a container of this engine cannot "
            "hold; save that data inline or in a .ubulk"
        )
    size = games.header.cooked_header_size
    pieces = [package.export_data(index) for index in range(len(package.exports))]
    if b"".join(pieces) == _in_map_order(games):
        return size
    if any(counts_from_bulk_start(data, package.bulk_start) for data in pieces):
        raise EditError(
            "the package finds its data in the .ubulk in a way that works only in a .pak; "
            "edit the game's own package instead, or cook this one for IoStore"
        )
    # Some editors update the positions, and some do not.
    offsets = (export.offset - package.header_size + size for export in package.exports)
    return size if any(map(holds_own_position, pieces, offsets)) else package.header_size


def _differences(edited: LegacyPackage, games: ZenPackage) -> Iterator[str]:
    """Yield each import or export that is not as in the game's package."""
    yield from _import_differences(edited, games)
    for export, old in itertools.zip_longest(edited.exports, games.exports):
        if not export or not old:
            yield f"export {export.name} is new" if export else f"export {old.name} is gone"
        elif fold(export.name) != fold(old.name):
            yield f"export {export.name} stands where the game has {old.name}"
        elif (export.flags ^ old.flags) & PUBLIC:
            yield f"export {export.name} is {'' if old.flags & PUBLIC else 'not '}public in the game"
        else:
            for role, ref, old_ref in zip(
                ("class", "parent", "template", "outer"), export.refs, old.refs, strict=True
            ):
                if ref != old_ref and not (
                    max(ref, old_ref) < 0 and stands_for(edited.chain(ref), games, games.import_id(old_ref))
                ):
                    yield f"export {export.name} has another {role}: {edited.object_path(ref)}"


def _import_differences(edited: LegacyPackage, games: ZenPackage) -> Iterator[str]:
    ids = games.import_ids
    # `to_legacy` appends the outers and packages that the Zen table does without.
    outers, packages = {entry.outer for entry in edited.header.imports}, set(games.imported_ids)
    for index in range(edited.import_count):
        chain = edited.chain(~index)
        if index < len(ids) and not stands_for(chain, games, ids[index]):
            old = "a package" if ids[index] == NULL_ID else games.object_path(~index)
            yield f"import {edited.object_path(~index)} stands where the game has {old}"
        elif (
            index >= len(ids)
            and ~index not in outers
            and not (is_bare_package(chain) and name_id(chain[0]) in packages)
        ):
            yield f"import {edited.object_path(~index)} is new"
    for index in range(edited.import_count, games.import_count):
        if ids[index] != NULL_ID:
            yield f"import {games.object_path(~index)} is gone"


def _tail(package: Package) -> bytes:
    """Return what follows the last export, without the closing tag."""
    return package.read(package.exports_end, package.size - package.exports_end).removesuffix(MAGIC)


def _in_map_order(package: Package) -> bytes:
    return b"".join(map(package.export_data, range(len(package.exports))))

"""Turn a legacy package into a Zen one.

If it starts with the imports and exports of the game's own package, it is grafted onto that: the game's
header keeps its import map and load order, and takes the new names and data. That matters most before 5.3,
where the cooker's order depends on other packages. Otherwise it is written into a blank header.
"""

import dataclasses
from collections.abc import Callable

from pakfs.assets.package.bulk import counts_from_bulk_start, holds_own_position
from pakfs.assets.package.dependencies import Dependencies, legacy_dependencies, zen_dependencies
from pakfs.assets.package.diagnosis import data_fault
from pakfs.assets.package.imports import (
    UNKNOWN_PACKAGE,
    hash_import,
    is_bare_package,
    is_script,
    stands_for,
    stored_class,
)
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.limits import numbers_in_range
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import PUBLIC, Package
from pakfs.assets.package.names import NameMapBuilder, may_use_names
from pakfs.assets.package.references import TYPE_CLASSES
from pakfs.assets.package.tables import Import, Tables
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import IMPORT, NULL_ID, ZenHeader, ZenVersions, releases_of_layout
from pakfs.assets.package.zen_writer import write_zen
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.unreal.binary import I32
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import MAGIC, name_fits_path, package_name, unlocalized_name
from pakfs.unreal.paths import first_of, fold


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
            "belongs; name the game with --game, and the build renames it"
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
        compiled = _convert(package, games, releases)
    # In Zen form nothing shows any more that the halves did not fit. What the game's own has there may stay.
    if not (games and _tail(package) == _tail(games) != b"") and (fault := data_fault(package)):
        raise EditError(fault)
    return compiled


def _convert(package: LegacyPackage, games: ZenPackage | None, releases: tuple[Engine, ...]) -> Compiled:
    tables, has_graph = Tables.of(package), releases[0] < (5, 3)
    tables.names = NameMapBuilder(package.names[: _count_kept_names(package, games)])
    tables.source_name = unlocalized_name(package.name)
    cooked_size, warnings = package.header_size, []
    if games and _graft(package, tables, games):
        template = games
        cooked_size = _cooked_header_size(package, games) if has_graph else games.header.cooked_header_size
    else:
        template = ZenPackage(package.loader, package.asset, ZenHeader(fits=releases))
        tables.stored_imports, tables.dependencies = 0, _dependencies(package, has_graph)
        tables.new_imports = [Import(package.chain(~index)) for index in range(package.import_count)]
        tables.tail = _tail(package) + MAGIC * (not has_graph)
        if has_graph:
            cooked_size = _cooked_header_size(package, None)
        warnings = lost_bundles(games, 1) if games else []
    tables.start, versions = cooked_size, _versions(package, games, releases[0])
    template.header = dataclasses.replace(
        template.header, flags=package.flags, versions=versions, cooked_header_size=cooked_size
    )
    return Compiled({package.suffix: write_zen(template, tables)}, [*warnings, *_lost_packages(tables)])


def _lost_packages(tables: Tables) -> list[str]:
    """Warn of imports that have only their id, from which UE4 cannot tell what package to load first."""
    chains = (new.chain for new in tables.new_imports if new.chain[0] == UNKNOWN_PACKAGE)
    ids = ((chain[-1], hash_import(chain, ue4=True)) for chain in chains)
    lost = [name for name, object_id in ids if isinstance(object_id, int) and object_id >> 62 == IMPORT]
    cure = "convert it to legacy again, with the archive that has it as a source"
    cause = "its package is not known, so the reference may be empty in the game"
    return [f"the import {first_of(lost)}: {cause}; {cure}"] if lost else []


def lost_bundles(games: ZenPackage, count: int) -> list[str]:
    """Warn if a package of UE4 is replaced by one of fewer bundles: others wait for them by number."""
    if not games.is_ue4 or len(games.header.bundles) <= count:
        return []
    return [
        f"the game loads its package in {len(games.header.bundles)} parts, which others may wait for, and "
        f"this one in {count}; if the game hangs or crashes, edit the game's package instead"
    ]


def _graft(package: LegacyPackage, tables: Tables, games: ZenPackage) -> bool:
    """Fit `tables` to the game's header, if they can be written over it. From 5.3 nothing may be new."""
    if not _starts_alike(package, games):
        return False
    imports, exports = min(len(games.import_ids), package.import_count), len(games.exports)
    new_imports = [Import(package.chain(~index)) for index in range(imports, package.import_count)]
    # `to_legacy` appends the outers and packages that the Zen table does without.
    outers, packages = {entry.outer for entry in package.header.imports}, set(games.imported_ids)
    has_grown = len(tables.rows) > exports or any(
        ~index not in outers and not (is_bare_package(new.chain) and name_id(new.chain[0]) in packages)
        for index, new in enumerate(new_imports, imports)
    )
    if has_grown and (not games.has_graph or imports < len(games.import_ids)):
        return False
    if not games.has_graph and _dependencies(package, False) != _listed_in_zen(
        package, zen_dependencies(games.header)
    ):
        return False
    if has_grown:
        tables.stored_imports, tables.new_imports = imports, new_imports
        tables.dependencies = [
            lists if index >= exports else lists.only(lambda ref: not -imports <= ref <= exports)
            for index, lists in enumerate(_dependencies(package, True))
        ]
    tables.name, tables.source_name = games.name, games.source_name
    tables.tail = _tail(package) + MAGIC * games.body().endswith(MAGIC)
    for row, entry in zip(tables.rows, games.header.exports, strict=False):
        row.zen, row.keeps_hash = entry, True
    for row in tables.rows[exports:]:
        row.index = None
    return True


def _starts_alike(package: LegacyPackage, games: ZenPackage) -> bool:
    """Tell whether a package has the imports and exports of the game's, in their places."""
    chains = (package.chain(~index) for index in range(package.import_count))
    if not all(
        stands_for(chain, games, known) for chain, known in zip(chains, games.import_ids, strict=False)
    ):
        return False
    if set(games.header.imports[package.import_count :]) - {NULL_ID} or len(package.exports) < len(
        games.exports
    ):
        return False

    def same_object(ref: int, old: int) -> bool:
        return ref == old or (
            max(ref, old) < 0 and stands_for(package.chain(ref), games, games.import_id(old))
        )

    return all(
        fold(export.name) == fold(old.name)
        and not (export.flags ^ old.flags) & PUBLIC
        and all(map(same_object, export.refs, old.refs))
        for export, old in zip(package.exports, games.exports, strict=False)
    )


def _dependencies(package: LegacyPackage, has_graph: bool) -> list[Dependencies]:
    """Return the dependencies that the Zen header is to have.

    Editors add none for a new import, and before 5.3 `to_legacy` cannot know them. So there an import that no
    list holds is awaited by each export whose data may refer to it.
    """
    dependencies = _listed_in_zen(package, legacy_dependencies(package.header))
    if not has_graph:
        return dependencies
    pieces = [package.export_data(index) for index in range(len(package.exports))]
    listed = {ref for lists in dependencies for refs in lists for ref in refs}
    for ref in filter(_is_listed_in_zen(package), range(-1, ~package.import_count, -1)):
        if ref in listed:
            continue
        is_type = (stored_class(package, ref) or ("",))[-1] in TYPE_CLASSES
        more = Dependencies((), (), () if is_type else (ref,), (ref,) if is_type else ())
        for index, data in enumerate(pieces):
            if I32.pack(ref) in data:
                dependencies[index] = dependencies[index].joined(more)
    return dependencies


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


def _is_listed_in_zen(package: LegacyPackage) -> Callable[[int], bool]:
    """Return a test for the refs that Zen has dependencies on: no script objects, and no packages."""
    dropped = {0}
    for ref in range(-package.import_count, 0):
        chain = package.chain(ref)
        if is_script(chain) or is_bare_package(chain) or chain[0] == UNKNOWN_PACKAGE:
            dropped.add(ref)
    return lambda ref: ref not in dropped


def _listed_in_zen(package: LegacyPackage, exports: list[Dependencies]) -> list[Dependencies]:
    is_listed = _is_listed_in_zen(package)
    return [lists.only(is_listed) for lists in exports]


def _versions(package: LegacyPackage, games: ZenPackage | None, layout: Engine) -> ZenVersions | None:
    if not package.versioned or layout < (5, 0):
        return None
    number = 3 if layout >= (5, 3) else 1 if layout >= (5, 2) else 0
    if games and games.header.versions:
        number = games.header.versions.zen
    preamble = package.header.preamble
    return ZenVersions(number, preamble.version, preamble.licensee, preamble.custom_versions)


def _cooked_header_size(package: LegacyPackage, games: ZenPackage | None) -> int:
    """Return the header size that positions in the data count from, before 5.3; raise if none can work."""
    if _tail(package) != (_tail(games) if games else b""):
        raise EditError(
            "the package has bulk data after its last export, which a container of this engine cannot "
            "hold; save that data inline or in a .ubulk"
        )
    size = games.header.cooked_header_size if games else package.header_size
    pieces = [package.export_data(index) for index in range(len(package.exports))]
    if games and b"".join(pieces) == _in_map_order(games):
        return size
    if any(counts_from_bulk_start(data, package.bulk_start) for data in pieces):
        raise EditError(
            "the package finds its data in the .ubulk in a way that works only in a .pak; "
            "edit the game's own package instead, or cook this one for IoStore"
        )
    # Some editors update the positions, and some do not.
    offsets = (export.offset - package.header_size + size for export in package.exports)
    return size if any(map(holds_own_position, pieces, offsets)) else package.header_size


def _tail(package: Package) -> bytes:
    """Return what follows the last export, without the closing tag."""
    return package.read(package.exports_end, package.size - package.exports_end).removesuffix(MAGIC)


def _in_map_order(package: Package) -> bytes:
    return b"".join(map(package.export_data, range(len(package.exports))))

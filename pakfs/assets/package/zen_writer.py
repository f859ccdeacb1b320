"""Write a Zen package: a stored or blank header, with its tables replaced or added to, and the data."""

import dataclasses
import struct
from collections.abc import Sequence

from pakfs.assets.package.dependencies import load_order, pack_zen_dependencies
from pakfs.assets.package.imports import UNKNOWN_PACKAGE, HashedImport, hash_import, is_script
from pakfs.assets.package.model import PUBLIC, public_hash
from pakfs.assets.package.tables import Tables
from pakfs.assets.package.zen import IMPORT_NOTE, ZenPackage
from pakfs.assets.package.zen_graph import read_graph, with_graph
from pakfs.assets.package.zen_header import IMPORT, NULL_ID, SCRIPT, ZenExport, ZenHeader, pack_zen_header
from pakfs.assets.source import EditError
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import NameBatch, split_number


def write_zen(package: ZenPackage, tables: Tables) -> bytes:
    """Return the package with these tables."""
    header, ids, ue4 = package.header, package.import_ids, package.is_ue4
    # A legacy package can bring the notes of another header along.
    has_notes = package.has_graph and any(text.startswith(IMPORT_NOTE) for text in tables.names.texts)
    needs_list = tables.new_imports or tables.name != package.name or has_notes
    packages = _imported_packages(package, tables) if needs_list else None
    if packages is not None:
        header = _with_imports(package, tables, packages)
        ids = list(header.imports)
    offsets = tables.offsets(tables.start if package.has_graph else 0)
    exports = [_export_entry(tables, index, offset, ids, ue4) for index, offset in enumerate(offsets)]
    if package.has_graph and (tables.new_imports or tables.dependencies is not None):
        header = with_graph(package, header, tables, list(packages or package.imported_ids))
    elif tables.dependencies is not None:
        header = _with_dependencies(header, tables, exports)
    if package.has_graph and packages is not None:
        _note_imported_packages(
            tables, [] if ue4 and set(packages) <= set(header.ue4_graph()) else list(packages)
        )
    header = dataclasses.replace(
        header,
        name=tables.names.add(tables.name, header.name),
        source_name=tables.names.add(tables.source_name, header.source_name) if ue4 else (0, 0),
        names=header.names.holding(tables.names.texts, ue4),
        bulk=tables.bulk,
        exports=exports,
        bundles=header.bundles_for(exports),
    )
    if not package.has_graph:
        return pack_zen_header(header) + tables.body()
    data = (tables.rows[index].data for index in header.data_order())
    return b"".join([pack_zen_header(header), *data, tables.tail])


def _export_entry(tables: Tables, index: int, offset: int, import_ids: Sequence[int], ue4: bool) -> ZenExport:
    row = tables.rows[index]
    export, stored = row.export, row.zen or ZenExport()
    refs = export.outer_ref, export.class_ref, export.super_ref, export.template_ref
    ids = (import_ids[~ref] if ref < 0 else ref - 1 if ref else NULL_ID for ref in refs)
    filters = stored.filter
    if row.legacy:
        filters = (
            bytes([bool(row.legacy.not_for_client) | bool(row.legacy.not_for_server) << 1]) + filters[1:]
        )
    export_hash = stored.public_hash if row.keeps_hash else _public_hash(tables, index, ue4)
    return ZenExport._make(
        (offset, len(row.data), *tables.stored_name(row), *ids, export_hash, export.flags, filters)
    )


def _public_hash(tables: Tables, index: int, ue4: bool) -> int:
    """Return what other packages import an export by."""
    row, none = tables.rows[index], NULL_ID if ue4 else 0
    wants_hash = any(row.legacy.wants_hash) if row.legacy else row.zen and row.zen.public_hash != none
    if not (row.export.flags & PUBLIC or wants_hash):
        return none
    return public_hash((tables.source_name, *tables.chain(index + 1)[1:]), ue4)


def _with_dependencies(header: ZenHeader, tables: Tables, exports: list[ZenExport]) -> ZenHeader:
    """Set the tables of 5.3. Of the steps that are ready, the cooker takes public exports, then creations."""
    dependencies = tables.dependencies or []
    heads, entries = pack_zen_dependencies(dependencies)
    order = load_order(dependencies, lambda step: (not exports[step[0]].public_hash, step[1], step[0]))
    return dataclasses.replace(header, dependency_headers=heads, dependency_entries=entries, load_order=order)


def _imported_packages(package: ZenPackage, tables: Tables) -> dict[int, str]:
    """Return the imported packages by id, in their new order. A name is empty if the header needs none."""
    header, ids = package.header, package.imported_ids
    if package.has_graph and not package.is_ue4 and len(ids) != len(read_graph(header)[1]):
        raise EditError(
            "from Unreal Engine 5.0 to 5.2 only a container knows what its packages import; "
            "name the game that this one comes from with --game"
        )
    packages = dict(zip(ids, package.imported_names or [""] * len(ids), strict=True))
    for new in tables.new_imports:
        if not is_script(new.chain) and new.chain[0] != UNKNOWN_PACKAGE:
            packages.setdefault(name_id(new.chain[0]), new.chain[0])
    return packages if package.is_ue4 or len(packages) == len(ids) else dict(sorted(packages.items()))


def _with_imports(package: ZenPackage, tables: Tables, packages: dict[int, str]) -> ZenHeader:
    """Append to the import map. In UE5 its ids hold positions among the packages, which a new one moves."""
    header, ue4 = package.header, package.is_ue4
    positions = {package_id: position for position, package_id in enumerate(packages)}
    moved = dict(enumerate(positions[package_id] for package_id in package.imported_ids))
    imports, hashes = list(package.import_ids), list(header.import_hashes)
    for index, object_id in enumerate(imports):
        if object_id >> 62 == IMPORT and not ue4:
            old = package.import_key(object_id).package
            imports[index] += moved.get(old, old) - old << 32
    for new in tables.new_imports:
        hashed = hash_import(new.chain, ue4)
        if isinstance(hashed, HashedImport) and name_id(hashed.package) in positions and not ue4:
            imports.append(IMPORT << 62 | positions[name_id(hashed.package)] << 32 | len(hashes))
            hashes.append(hashed.export_hash)
        elif isinstance(hashed, int) and (hashed == NULL_ID or hashed >> 62 in (SCRIPT, SCRIPT + ue4)):
            imports.append(hashed)
        else:
            raise EditError(f"import {'.'.join(new.chain)} names no package; give it its real path")
        if ue4:  # as the cooker does; it lets a reader name the import without the rest of the game
            for name in new.chain:
                tables.names.add(name)
    names = b"" if package.has_graph else _pack_package_names(list(packages.values()))
    return dataclasses.replace(header, imports=imports, import_hashes=hashes, imported_names=names)


def _pack_package_names(names: list[str]) -> bytes:
    split = [split_number(name) for name in names]
    numbers = struct.pack(f"<{len(split)}I", *(number for _, number in split))
    return NameBatch().holding([text for text, _ in split]).pack() + numbers


def _note_imported_packages(tables: Tables, package_ids: list[int]) -> None:
    """Write the list that the store entry is to have into the name map; see `ZenPackage.noted_ids`."""
    names = tables.names
    old = [position for position, text in enumerate(names.texts) if text.startswith(IMPORT_NOTE)]
    notes = [f"{IMPORT_NOTE}{number}:{package_id:016x}" for number, package_id in enumerate(package_ids)]
    for number, position in enumerate(old):
        names.replace(position, notes[number] if number < len(notes) else IMPORT_NOTE)
    for note in notes[len(old) :]:
        names.add(note)

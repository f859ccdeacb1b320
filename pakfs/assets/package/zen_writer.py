"""Write a Zen package: a stored or blank header, with its tables replaced or added to, and the data."""

import dataclasses
import struct
from collections.abc import Sequence

from pakfs.assets.package.dependencies import load_order, pack_zen_dependencies
from pakfs.assets.package.imports import UNKNOWN_PACKAGE, HashedImport, hash_import, is_script
from pakfs.assets.package.tables import Row, Tables
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import IMPORT, NULL_ID, SCRIPT, ZenExport, ZenHeader, pack_zen_header
from pakfs.assets.source import EditError
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import NameBatch, split_number


def write_zen(package: ZenPackage, tables: Tables) -> bytes:
    """Return the package with these tables."""
    header, ids = package.header, package.import_ids
    if tables.new_imports:
        header = _with_imports(header, tables)
        ids = list(header.imports)
    offsets = tables.offsets(0 if header.layout >= (5, 3) else tables.start)
    exports = [_export_entry(tables, row, at, ids) for row, at in zip(tables.rows, offsets, strict=True)]
    if tables.dependencies is not None:
        heads, entries = pack_zen_dependencies(tables.dependencies)
        order = load_order(tables.dependencies, [bool(export.public_hash) for export in exports])
        header = dataclasses.replace(
            header, dependency_headers=heads, dependency_entries=entries, load_order=order
        )
    ue4 = header.layout < (5, 0)
    header = dataclasses.replace(
        header,
        name=tables.names.add(tables.name, header.name),
        source_name=tables.names.add(package.source_name, header.source_name) if ue4 else (0, 0),
        names=header.names.holding(tables.names.texts, ue4),
        bulk=tables.bulk,
        exports=exports,
        bundles=header.bundles_for(exports),
    )
    if header.layout >= (5, 3):
        return pack_zen_header(header) + tables.body()
    return b"".join(
        [pack_zen_header(header), *(tables.rows[at].data for at in header.data_order()), tables.tail]
    )


def _export_entry(tables: Tables, row: Row, offset: int, import_ids: Sequence[int]) -> ZenExport:
    export, stored = row.export, row.zen
    assert stored
    refs = export.outer_ref, export.class_ref, export.super_ref, export.template_ref
    ids = (import_ids[~ref] if ref < 0 else ref - 1 if ref else NULL_ID for ref in refs)
    filter_ = stored.filter
    if row.legacy:
        filter_ = (
            bytes([bool(row.legacy.not_for_client) | bool(row.legacy.not_for_server) << 1]) + filter_[1:]
        )
    return ZenExport._make(
        (offset, len(row.data), *tables.stored_name(row), *ids, stored.public_hash, export.flags, filter_)
    )


def _with_imports(header: ZenHeader, tables: Tables) -> ZenHeader:
    """Set the import map, the export hashes that it points to, and the imported packages."""
    chains = [new.chain for new in tables.new_imports]
    roots = [chain[0] for chain in chains if not is_script(chain) and chain[0] != UNKNOWN_PACKAGE]
    packages = dict(sorted({name_id(root): root for root in reversed(roots)}.items()))
    positions = {package_id: position for position, package_id in enumerate(packages)}
    imports, hashes = [], list[int]()
    for chain in chains:
        hashed = hash_import(chain, ue4=False)
        if isinstance(hashed, HashedImport) and name_id(hashed.package) in positions:
            imports.append(IMPORT << 62 | positions[name_id(hashed.package)] << 32 | len(hashes))
            hashes.append(hashed.export_hash)
        elif isinstance(hashed, int) and (hashed == NULL_ID or hashed >> 62 == SCRIPT):
            imports.append(hashed)
        else:
            raise EditError(f"import {'.'.join(chain)} names no package; give it its real path")
    split = [split_number(name) for name in packages.values()]
    numbers = struct.pack(f"<{len(split)}I", *(number for _, number in split))
    names = NameBatch().holding([text for text, _ in split]).pack() + numbers
    return dataclasses.replace(header, imports=imports, import_hashes=hashes, imported_names=names)

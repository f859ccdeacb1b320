"""Turn a Zen package into the `.uasset` and `.uexp` that editors open.

Only the header changes: names, imports and exports keep their positions, so the data stays valid. The
result suits editors and `to_zen`. It is not the cooker's file, and not meant for a pak that a game loads.
"""

import contextlib

from pakfs.assets.package.dependencies import Dependencies, zen_dependencies
from pakfs.assets.package.imports import (
    CORE,
    UNKNOWN_PACKAGE,
    is_script,
    made_up_name,
    stands_for,
    stored_class,
)
from pakfs.assets.package.legacy_header import blank_legacy_header
from pakfs.assets.package.legacy_summary import Preamble, layout_number
from pakfs.assets.package.legacy_writer import write_legacy_header
from pakfs.assets.package.limits import check_count, numbers_in_range
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.script_objects import Chain, common_class
from pakfs.assets.package.tables import Import, Tables
from pakfs.assets.package.versions import FILE_VERSIONS
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import IMPORT, NULL_ID, SCRIPT
from pakfs.assets.source import Asset
from pakfs.support.errors import PakError, UnsupportedError
from pakfs.unreal.binary import pack_string
from pakfs.unreal.hashes import script_object_id
from pakfs.unreal.packages import MAGIC

_UE3_VERSION = 864
_MOST_PADDING = 16 << 20


def to_legacy(loader: PackageLoader, asset: Asset) -> dict[str, bytes]:
    """Return the header and the `.uexp` by suffix. A legacy package comes back as it is, in two files."""
    package = loader.load(asset)
    if not isinstance(package, ZenPackage):
        return {package.suffix: package.read(0, package.header_size), ".uexp": package.body()}
    zen = package.header
    if zen.cell_imports or zen.cell_exports:
        raise UnsupportedError("the package has Verse cells, which pakfs does not convert")
    if not package.cooked:
        raise UnsupportedError("the package is not cooked, and pakfs converts only cooked ones")
    tables = Tables.of(package)
    tables.tail = tables.tail.removesuffix(MAGIC) + MAGIC
    tables.stored_imports, tables.new_imports = 0, _imports(loader, package)
    tables.dependencies = _dependencies(package)
    version = zen.versions.file if zen.versions else FILE_VERSIONS[package.engine]
    preamble = Preamble(
        layout_number(version), pack_string(package.name if version.ue5 else "None"), zen.flags
    )
    if stated := zen.versions:
        preamble = preamble._replace(
            ue3=_UE3_VERSION, version=version, licensee=stated.licensee, custom_versions=stated.custom
        )
    # Before 5.3 the data may hold positions, which count from the start of the cooker's header.
    size = zen.cooked_header_size if package.has_graph and zen.cooked_header_size <= _MOST_PADDING else 0
    # 5.7's imports are the last that UAssetGUI reads, so they serve unless the release is known to be later.
    from_5_8 = min(package.engines) >= (5, 8)
    with numbers_in_range():
        header = write_legacy_header(blank_legacy_header(preamble, version, from_5_8), tables, size)
    return {package.suffix: header, ".uexp": tables.body()}


def _dependencies(package: ZenPackage) -> list[Dependencies]:
    """Return the Zen lists with the classes and templates of C++, which Zen leaves out."""
    if package.has_graph:  # the true ones are lost; the way back needs none
        return [Dependencies.implied_by(export) for export in package.exports]
    exports = []
    for export, lists in zip(package.exports, zen_dependencies(package.header), strict=True):
        refs = export.class_ref, export.template_ref
        scripts = [ref for ref in refs if ref < 0 and package.import_id(ref) >> 62 == SCRIPT]
        exports.append(lists._replace(serialize_before_create=(*lists.serialize_before_create, *scripts)))
    return exports


def _imports(loader: PackageLoader, package: ZenPackage) -> list[Import]:
    """Return the Zen import map in place, with packages in its null slots and missing outers after it."""
    chains = [_import_chain(package, ~index) for index in range(len(package.import_ids))]
    refs = {chain: ~index for index, chain in reversed(list(enumerate(chains)))}
    refs.pop((UNKNOWN_PACKAGE,), None)
    free = [index for index, object_id in enumerate(package.import_ids) if object_id == NULL_ID][::-1]
    outers = [chain[:depth] for chain in chains for depth in range(1, len(chain))]
    for outer in (*zip(package.imported_names), *outers):
        if outer not in refs:
            index = free.pop() if len(outer) == 1 and not is_script(outer) and free else len(chains)
            check_count(index, "imports")
            chains[index : index + 1] = [outer]
            refs[outer] = ~index
    return [
        Import(chain, refs.get(chain[:-1], 0), _class_of(loader, package, chain, refs.get(chain, 0)))
        for chain in chains
    ]


def _import_chain(package: ZenPackage, ref: int) -> Chain:
    """Return names for an import that hash to its id, made up if need be."""
    object_id = package.import_id(ref)
    if object_id == NULL_ID:
        return (UNKNOWN_PACKAGE,)
    # A redirected or localized package can answer under a path that hashes to something else.
    if (chain := package.named_import(ref)) and stands_for(chain, package, object_id):
        return chain
    if object_id >> 62 == IMPORT and not package.is_ue4:
        key = package.import_key(object_id)
        chain = package.imported_name(key.package) or "", made_up_name(key.export_hash)
        if chain[0] and stands_for(chain, package, object_id):
            return chain
    return UNKNOWN_PACKAGE, made_up_name(object_id)


def _class_of(loader: PackageLoader, package: ZenPackage, chain: Chain, ref: int) -> Chain:
    """Find an import's class, which Zen does not store. Structs of C++ are called objects."""
    if len(chain) == 1:
        return CORE, "Package"
    if is_script(chain) and len(chain) == 2:
        if chain[1].startswith("Default__"):
            return chain[0], chain[1].removeprefix("Default__")
        object_id, table = script_object_id(".".join(chain)), loader.script_objects()
        if object_id in table.classes if table else common_class(object_id):
            return CORE, "Class"
    with contextlib.suppress(PakError):
        return stored_class(package, ref) or (CORE, "Object")
    return CORE, "Object"

"""What a container's header says about a Zen package (`FFilePackageStoreEntry`), from the package itself."""

from typing import NamedTuple

from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import Package
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Asset
from pakfs.support.errors import UnsupportedError
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id


class StoreFacts(NamedTuple):
    name: str
    package_id: int
    # None from 5.0 to 5.2, where only a container's header has them, unless the asset brings them along.
    imported_packages: tuple[int, ...] | None
    export_count: int
    bundle_count: int
    fits: tuple[Engine, ...]  # the releases that read its layout


def store_facts(source: Asset | bytes) -> StoreFacts:
    """Return what a Zen package says of its store entry. The bytes may stop after the header."""
    asset = source if isinstance(source, Asset) else Asset.of("package.uasset", {".uasset": source})
    return facts_of(PackageLoader().parse(asset))


def facts_of(package: Package) -> StoreFacts:
    if not isinstance(package, ZenPackage):
        raise UnsupportedError("the package is a legacy one, which a container cannot hold unconverted")
    header = package.header
    imported: tuple[int, ...] | None
    if header.layout >= (5, 3):
        imported, bundles = tuple(package.imported_ids), 1
    elif header.layout >= (5, 0):
        # The graph has a list of its own arcs, and then one for each imported package.
        imports_some = len(header.graph) > 4 + 8 * int.from_bytes(header.graph[:4], "little")
        imported = tuple(package.imported_ids) or None if imports_some or header.import_hashes else ()
        bundles = len(header.bundles)
    else:
        imported = tuple(package.asset.imported_packages() or header.ue4_imported_ids())
        bundles = len(header.ue4_bundles) // 8
    return StoreFacts(
        package.name, name_id(package.name), imported, len(header.exports), bundles, header.fits
    )

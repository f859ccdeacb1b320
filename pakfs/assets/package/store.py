"""What a container's header says about a Zen package (`FFilePackageStoreEntry`), from the package itself."""

from typing import NamedTuple

from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import Package
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_graph import read_graph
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


def store_facts(given: Asset | bytes) -> StoreFacts:
    """Return what a Zen package says of its store entry. The bytes may stop after the header."""
    asset = given if isinstance(given, Asset) else Asset.of("package.uasset", {".uasset": given})
    return facts_of(PackageLoader().parse(asset))


def facts_of(package: Package) -> StoreFacts:
    if not isinstance(package, ZenPackage):
        raise UnsupportedError("the package is a legacy one, which a container cannot hold unconverted")
    header = package.header
    imported: tuple[int, ...] | None = tuple(package.imported_ids)
    # From 5.0 to 5.2 the graph has a list of arcs for each imported package, which it does not name.
    if (5, 0) <= header.layout < (5, 3) and not imported and (header.import_hashes or read_graph(header)[1]):
        imported = None
    bundles = len(header.bundles) if package.has_graph else 1
    return StoreFacts(
        package.name, name_id(package.name), imported, len(header.exports), bundles, header.fits
    )

"""A JSON view that was copied or moved along with its package, and still has that package's old names."""

from typing import Any

from pakfs.assets.document.documents import Documents
from pakfs.assets.package import Package
from pakfs.assets.package.copies import renamed
from pakfs.unreal.paths import fold, join


def former_path(package: Package, document: list[Any]) -> str | None:
    """Return the path of the package whose names a view has, if it has none of this one's."""
    objects = [each for each in document if isinstance(each, dict) and isinstance(each.get("Name"), str)]
    homes = [each["Outer"].partition(".")[0] for each in objects if isinstance(each.get("Outer"), str)]
    names = [each["Name"] for each in objects if "Outer" not in each]
    if homes:
        if fold(package.name) in map(fold, homes):
            return None
        if original := package.loader.by_name(homes[0]):
            return original.asset.path
        leaf = homes[0].rpartition("/")[2]
    else:
        own_names = {fold(export.name) for export in package.exports}
        if not names or not own_names.isdisjoint(map(fold, names)):
            return None
        leaf = names[0].removeprefix("Default__").removesuffix("_C")
    return join(package.asset.path.rpartition("/")[0], leaf + package.suffix)


def in_own_names(json: Documents, package: Package, document: list[Any], former: str) -> bytes:
    """Return such a view under the package's names. It is compiled under its own, so one renaming decides."""
    as_former = renamed(package.loader, package.asset, former)
    edited = as_former.with_parts(json.compile(as_former, document).parts)
    return json.render(renamed(package.loader, edited, package.asset.path)).data

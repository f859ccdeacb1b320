"""A package whose file lies where another name belongs: a copy, or one that replaces another asset."""

import dataclasses

from pakfs.assets.package.edit import PackageEdit
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import PUBLIC, Package
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_from_legacy import lost_bundles
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.unreal.packages import name_fits_path, package_name, split_part
from pakfs.unreal.paths import first_of, fold


def is_misnamed(package: Package) -> bool:
    """Tell whether a cooked package was saved under another name than its file's place gives it."""
    path = package.asset.path
    return package.cooked and bool(package_name(path)) and not name_fits_path(package.saved_name, path)


def rename_for_path(package: Package, path: str) -> Compiled:
    """Return the header and any `.uexp` of a package, under the name that belongs at `path`."""
    if split_part(path)[1] != package.suffix:
        raise EditError(f"a {package.suffix} cannot become a {split_part(path)[1]}; keep the file's ending")
    edit = PackageEdit(package)
    edit.rename(name_at(path, package))
    return edit.save()


def renamed(loader: PackageLoader, asset: Asset, path: str) -> Asset:
    """Return an asset with all its parts as it would be at another path, under that path's name."""
    return dataclasses.replace(asset.with_parts(rename_for_path(loader.load(asset), path).parts), path=path)


def name_at(path: str, package: Package) -> str:
    """Return the name that a package needs at `path`. Inside its own plugin it knows what that is called."""
    name = package_name(path)
    if name is None:
        raise EditError("it lies in no Content folder, so the game has no name for it; move it into one")
    root, rest = name[1:].split("/", 1)
    old = package.saved_name
    if root not in ("Game", "Engine"):
        original = package if name_fits_path(old, package.asset.path) else package.loader.by_name(old)
        if original and _content_folder(original.asset.path) == _content_folder(path):
            root = old.split("/")[1]
    return f"/{root}/{rest}"


def _content_folder(path: str) -> str:
    return fold(path).partition("/content/")[0]


def swap_warnings(copy: Package, games: Package) -> list[str]:
    """Say how a renamed package is unlike the game's package that it replaces."""
    warnings, missing = [], []
    if isinstance(copy, ZenPackage) and isinstance(games, ZenPackage):
        warnings += lost_bundles(games, len(copy.header.bundles))
    for index, export in enumerate(games.exports):
        if not export.flags & PUBLIC or not (chain := games.own_chain(index)):
            continue
        ours = copy.find_export(chain[1:])
        if ours is None or not copy.exports[ours].flags & PUBLIC:
            missing.append(".".join(chain[1:]))
        elif not export.outer_ref and (new := copy.class_name(ours)) != (old := games.class_name(index)):
            warnings.append(
                f"{export.name} is a {old} in the game, and becomes a {new}; what uses it may fail"
            )
    if missing:
        warnings.append(f"it lacks the game's {first_of(missing)}, so what refers to that will find nothing")
    return warnings

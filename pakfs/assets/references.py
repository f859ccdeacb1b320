"""Turn a path that a user typed into a reference, for any view that has references."""

import difflib
import re
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from pakfs.assets.mappings import type_at
from pakfs.assets.package import MissingObjectError, Package, PackageEdit
from pakfs.assets.source import EditError, Resolver
from pakfs.unreal.packages import is_package, package_name
from pakfs.unreal.paths import fold

NOBODY_HAS = "neither the game nor the mod has"  # starts each message about a missing target
_WITH_CLASS = re.compile(r"""\s*([^\s'"]+)'"?(/[^'"]*)"?'\s*""")  # as the editor copies a reference
_MOST_OFFERS = 3
_MOST_COMPARED = 20_000
_MOST_SEARCHES = 10  # for one package, since each lists the whole game
_searches: weakref.WeakKeyDictionary[Package, int] = weakref.WeakKeyDictionary()


class Resolved(NamedTuple):
    ref: int
    path: str  # as the package spells it
    warnings: list[str]


def plain_path(typed: str) -> str:
    """Return the path in `Class'/Game/A.A'`, and any other text as it is."""
    match = _WITH_CLASS.fullmatch(typed)
    return match[2] if match else typed


def resolve_ref(edit: PackageEdit, typed: str, user: int, replaces: int = 0) -> Resolved:
    """Return the ref that export `user` needs for a typed path, and import its object if need be.

    `replaces` is the ref that stood there before. Raises EditError.
    """
    match = _WITH_CLASS.fullmatch(typed)
    class_name, path = match.groups() if match else (None, typed)
    old_class = type_at(edit.class_of(replaces) or "").name if replaces else ""
    if not path.startswith(("/", "#")):
        raise EditError(f'expected an object\'s path such as "/Game/UI/T_Icon.T_Icon", got "{typed[:200]}"')
    earlier = len(edit.warnings)
    class_name, path = _as_cooked(edit.package, class_name, path)
    if "." not in path and "#" not in path:
        # A package stands for its asset or class, unless a view could show this very path.
        whole = f"{path}.{_stem(path)}" + "_C" * old_class.endswith("Class")
        if not _is_imported(edit.package, path):
            path = whole
        elif old_class != "Package":
            edit.warnings.append(
                f'the path names a package and no object in it; the asset would be "{whole}"'
            )
    try:
        ref = edit.ref(path, class_name, user=user, replaces=replaces)
    except MissingObjectError as error:
        raise EditError(_missing(edit.package, path, error)) from None
    warnings = edit.warnings[earlier:]
    del edit.warnings[earlier:]
    new_class = type_at(edit.class_of(ref) or "").name
    if _are_unlike(old_class, new_class) and new_class != "Package":
        name = type_at(path).name
        warnings.append(f"{name} is of the class {new_class}, but the old value was of {old_class}")
    return Resolved(ref, edit.object_path(ref) or path, warnings)


def _is_imported(package: Package, path: str) -> bool:
    return path in map(package.object_path, range(-package.import_count, 0))


def _as_cooked(package: Package, class_name: str | None, path: str) -> tuple[str | None, str]:
    """Return the class and the path that a cooked game has for a reference which the editor has copied."""
    kind, (name, _, inner) = type_at(class_name or "").name, path.partition(".")
    if kind == "Package":  # it stands for its asset, of which that is not the class
        return None, path
    if kind.endswith("Blueprint") and inner == _stem(name):  # cooking mostly leaves only its class
        target = package.loader.by_name(name)
        if not (_is_imported(package, path) or (target and target.find_export([inner]) is not None)):
            return f"{kind}GeneratedClass", f"{path}_C"
    return class_name, path


def _are_unlike(old: str, new: str) -> bool:
    """Tell whether two known classes differ. All kinds of class are alike, as are materials."""

    def family(name: str) -> str:
        if name == "Class" or name.endswith("GeneratedClass"):
            return "Class"
        return fold(name).replace("materialinstanceconstant", "material")

    return all(name and not name.startswith("#") for name in (old, new)) and family(old) != family(new)


def _missing(package: Package, path: str, error: MissingObjectError) -> str:
    name, _, inner = path.partition(".")
    if error.known:
        offers = difflib.get_close_matches(path[:300], error.known, _MOST_OFFERS, 0)
    else:
        offers = [f"{near}.{inner.replace(_stem(name), _stem(near))}" for near in _nearest(package, name)]
    hint = f"; did you mean {' or '.join(offers)}?" if offers else "."
    return (
        f'{NOBODY_HAS} "{path[:300]}"{hint} '
        "If it is in an archive that is not at hand, write it with its class, as in Texture2D'/Game/A.A'"
    )


def _stem(name: str) -> str:
    return name.rpartition("/")[2]


def _nearest(package: Package, name: str) -> list[str]:
    _searches[package] = _searches.get(package, 0) + 1
    is_allowed = _searches[package] <= _MOST_SEARCHES
    return nearest_packages(package.loader.resolver, name) if is_allowed else []


def nearest_packages(resolver: Resolver, name: str) -> list[str]:
    """Return the game's packages that are most like `name`: by their last part first, then by all of it."""
    wanted = fold(name[:300])
    by_stem: dict[str, list[str]] = {}
    for path in packages_near(resolver, "/"):
        if other := package_name(path):
            by_stem.setdefault(fold(_stem(other)), []).append(other)
    stems = sorted(by_stem, key=lambda stem: abs(len(stem) - len(_stem(wanted))))[:_MOST_COMPARED]
    close = difflib.get_close_matches(_stem(wanted), stems, _MOST_OFFERS, 0.7)
    names = {fold(other): other for stem in close for other in by_stem[stem]}
    return [names[key] for key in difflib.get_close_matches(wanted, names, _MOST_OFFERS, 0)]


def soft_path_warning(package: Package, path: str) -> str | None:
    """Return a warning if a soft path that an edit set leads to a package that nobody has."""
    name = path.partition(".")[0]
    if fold(name) == fold(package.name) or fold(name).startswith("/script/"):
        return None
    if package.loader.resolver.by_name(name):
        return None
    return f'{NOBODY_HAS} the package "{name[:300]}"'


def packages_near(resolver: Resolver, path: str) -> Iterator[str]:
    """Yield the file paths of the game's packages, those in the folders around `path` first."""
    folder, done = path, None
    while folder:
        folder = folder.rpartition("/")[0]
        waiting = [folder]
        for current in waiting:
            for name in sorted(resolver.listing(current)):
                child = f"{current}/{name}".strip("/")
                if not name.endswith("/"):
                    if is_package(child):
                        yield child
                elif fold(child) != done:
                    waiting.append(child)
        done = fold(folder)

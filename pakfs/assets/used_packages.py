"""Find the packages that a package refers to, with no mappings.

Hard references are its imports. A soft one is a name in its name map, so the header rules most packages out;
the data is searched only to tell `/Game/Sword` from `/Game/Sword_2`, and for paths stored as strings.
"""

import re
import struct
from collections.abc import Callable, Iterator
from typing import Literal

from pakfs.assets.bytecode.constants import code_soft_paths
from pakfs.assets.package import Package, may_have_class
from pakfs.assets.package.header_bytes import read_header_bytes
from pakfs.assets.package.limits import MAX_OBJECT_PATH
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Asset
from pakfs.unreal.binary import I32
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import MAGIC
from pakfs.unreal.paths import fold

RefKind = Literal["hard", "soft"]
Exists = Callable[[str], object]  # whether the game has a package of this name
_PACKAGE_PATH = re.compile(r"(/(?!Script/)[^/.:'\s]+/[^.:'\s]+)(\..+)?")
_STORED_STRING = re.compile(rb"([\x01-\xff][\x00-\x03]\0\0)(/[!-~]+)\0")
_SOFT_PATH = struct.Struct("<5i")  # two names, and the length of the sub-path
_SOFT_PATHS_ARE_NAMES = (4, 18)


def used_packages(package: Package, exists: Exists) -> dict[str, RefKind]:
    """Return the other packages that this one refers to, but for those of C++. Hard beats soft."""
    hard = list(_imported(package))
    uses: dict[str, tuple[str, RefKind]] = {fold(name): (name, "hard") for name in hard}
    for name in _soft(package, {fold(split_number(name)[0]) for name in (package.name, *hard)}, exists):
        uses.setdefault(fold(name), (name, "soft"))
    for path in filter(None, map(_PACKAGE_PATH.fullmatch, code_soft_paths(package))):
        uses.setdefault(fold(path[1]), (path[1], "soft"))
    uses.pop(fold(package.name), None)
    return dict(uses.values())


def may_use(asset: Asset, name: str) -> bool:
    """Tell quickly whether a package may refer to the package `name`. False is certain."""
    needle = fold(split_number(name)[0]).encode()
    header = read_header_bytes(asset.header)
    if not needle.isascii() or needle in header.lower():
        return True
    is_legacy = header.startswith(MAGIC)
    if not is_legacy and name_id(name) in asset.imported_packages():
        return True
    is_old = is_legacy and min(asset.engines, default=(4, 0)) < _SOFT_PATHS_ARE_NAMES
    if not (is_old or may_have_class(asset, ["Function"])):
        return False
    data = asset.part(".uexp") or asset.header
    return needle in data.read(0, data.size).lower()


def _imported(package: Package) -> Iterator[str]:
    if not isinstance(package, ZenPackage):
        roots = (package.chain(~index)[0] for index in range(package.import_count))
        yield from (root for root in roots if _PACKAGE_PATH.fullmatch(root))
        return
    # Before 5.3 only ids are stored. In UE4 the name map still has the names, also of absent packages.
    in_map = {} if package.imported_names else {name_id(n): n for n in package.names if n.startswith("/")}
    for position, package_id in enumerate(package.imported_ids):
        yield in_map.get(package_id) or package.imported_name(position) or f"#{package_id:016x}"


def _soft(package: Package, imported_stems: set[str], exists: Exists) -> Iterator[str]:
    paths = [(at, match) for at, text in enumerate(package.names) if (match := _PACKAGE_PATH.fullmatch(text))]
    is_old = package.fits[0] < _SOFT_PATHS_ARE_NAMES
    data = package.body() if is_old or not all(match[2] for _, match in paths) else b""
    for position, (stem, inner) in ((at, match.groups()) for at, match in paths):
        if inner:  # a whole object path, as up to 5.0
            yield stem
            continue
        names = set(_with_asset_names(package, position, data)) if package.fits[-1] >= (5, 1) else set()
        # Other numbers in the data can look like a soft path. So where something else explains the name,
        # a numbered package counts only if the game has it.
        is_explained = fold(stem) in imported_stems or stem in names
        yield from (name for name in names if name == stem or not is_explained or exists(name))
        if not (names or is_explained) and I32.pack(position) + bytes(4) in data and exists(stem):
            yield stem  # a plain name, such as a level's
    for length, text in _STORED_STRING.findall(data) if is_old else ():
        if I32.unpack(length)[0] == len(text) + 1 and (path := _PACKAGE_PATH.fullmatch(text.decode())):
            yield path[1]


def _with_asset_names(package: Package, position: int, data: bytes) -> Iterator[str]:
    """Yield the packages of the soft paths that start with a name: from 5.1 the asset's name follows it."""
    leaf = fold(package.names[position].rpartition("/")[2])
    assets = {at for at, text in enumerate(package.names) if fold(text).startswith(leaf)}
    start = data.find(I32.pack(position)) if assets else -1
    while 0 <= start <= len(data) - _SOFT_PATH.size:
        _, number, asset, asset_number, sub_path = _SOFT_PATH.unpack_from(data, start)
        if asset in assets and min(number, asset_number) >= 0 and abs(sub_path) <= MAX_OBJECT_PATH:
            name = package.name_text(position, number)
            own = fold(name.rpartition("/")[2])
            if fold(package.name_text(asset, asset_number)) in (own, f"{own}_c"):
                yield name
        start = data.find(I32.pack(position), start + 1)

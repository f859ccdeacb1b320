"""Whether the game can find a mod's objects, and the objects that they import."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import chain, islice

from pakfs.assets.package import Package, PackageLoader
from pakfs.assets.package.imports import is_script
from pakfs.assets.package.model import STANDALONE
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import IMPORT
from pakfs.formats.iostore.chunk_id import ChunkId
from pakfs.support.errors import PakError
from pakfs.tools.check.compatibility import MOST_LISTED, Pairing, Problem, sample_packages
from pakfs.tools.mod_archives import imported_ids
from pakfs.tree.base import Node
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.merged import merge
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import is_package, package_name, split_part
from pakfs.unreal.paths import first_of, fold

# The cooker names the objects in these folders after their map, and not after their file.
_MAPS_PIECES = ("/_generated_/", "/__externalactors__/", "/__externalobjects__/")
_SAMPLED_PACKAGES = 40
_MOST_LACKING = 0.25  # a whole game has a few, which import what was never cooked


def reference_problems(
    pair: Pairing, entries: list[Entry], broken: Collection[str], loose: Collection[str]
) -> Iterator[Problem]:
    """Examine the packages that are not `broken`. `loose` has the game's folded paths outside archives."""
    headers = [entry for entry in entries if is_package(entry.name) and entry.size > 0]
    headers = [header for header in headers if header.path not in broken]
    if not headers:
        return
    game = _ModdedGame(pair, entries, loose)
    misnamed: dict[str, str] = {}
    dangling: dict[str, list[str]] = {}
    for header in headers:
        with suppress(PakError):  # `package_problems` has said that it cannot be examined
            package = game.package_of(header)
            original = merge.winner(pair.own_rivals(header.path))
            if name := _wrong_name(package, header, original, game):
                misnamed[header.path] = name
            if pair.game.is_complete and (missing := game.dangling_imports(package, original)):
                dangling[header.path] = missing
    if misnamed:
        path, name = next(iter(misnamed.items()))
        cause = f"its object is named {name} and not {_leaf(path)}, so nothing finds it"
        cure = "a copy keeps its old name until pakfs-build --game GAME renames it"
        yield Problem("object_name", f"{first_of(list(misnamed))}: {cause}; {cure}", list(misnamed))
    if dangling:
        objects = first_of(list(dict.fromkeys(chain.from_iterable(dangling.values()))), MOST_LISTED)
        cause = f"it imports what neither the game nor the mod has: {objects}"
        cure = "pack that too, install the mod that has it, or use a mod for this version of the game"
        yield Problem("reference", f"{first_of(list(dangling))}: {cause}; {cure}", list(dangling))


def _leaf(path: str) -> str:
    return split_part(path)[0].rpartition("/")[2]


def _has_object(package: Package, name: str) -> bool:
    return any(package.find_export([own]) is not None for own in (name, f"{name}_C"))


def _wrong_name(package: Package, header: Entry, original: Entry | None, game: "_ModdedGame") -> str | None:
    """Return the name of a package's main object, if that should be the name of its file and is not."""
    name = _leaf(header.path)
    if header.chunk_id and not original and ChunkId.unpack(header.chunk_id).owner == name_id(package.name):
        name = package.name.rpartition("/")[2]  # the engine finds a chunk by its id, whatever its path
    if _has_object(package, name) or "." in name or any(part in fold(header.path) for part in _MAPS_PIECES):
        return None
    if original and not _has_object(game.package_of(original), name):
        return None
    tops = [export for export in package.exports if not (export.outer_ref or export.is_default_object)]
    return max(tops, key=lambda export: bool(export.flags & STANDALONE)).name if tops else None


class _ModdedGame(TreeResolver):
    """The game with one mod installed, in the place of any older copy of it."""

    def __init__(self, pair: Pairing, entries: list[Entry], loose: Collection[str]) -> None:
        super().__init__(pair.installed, pair.installed)
        self.fallback = TreeResolver(pair.mod, pair.mod)  # for a plugin that only the mod has
        self._pair = pair
        self._mod = GameInstall(pair.mod)
        self._files = {fold(entry.path): entry for entry in entries}
        self._loose = {fold(package_name(path) or "") for path in loose if is_package(path)}
        self._loader = PackageLoader(self)
        self._knows_root = cache(self._has_packages_under)

    def file(self, path: str) -> Node | None:
        own = self._files.get(fold(path))
        return merge.winner(self._pair.rivals(path)) if own is None else own if own.size >= 0 else None

    def package_of(self, header: Entry) -> Package:
        imports = partial(imported_ids, header, self._mod, self._pair.game)
        return self._loader.parse(replace(self.asset_of(header), imported_packages=imports))

    def dangling_imports(self, package: Package, original: Entry | None) -> list[str]:
        """Return the absent imports of a mod's package, less those that the game itself does without."""
        missing = self._missing_imports(package)
        if missing and original:
            excused = set(self._missing_imports(self.package_of(original)))
            return [path for path in missing if path not in excused]
        # Where only a part of the game was named, the rest may have any package.
        return [path for path in missing if "." in path] if missing and self._is_partial else missing

    @cached_property
    def _is_partial(self) -> bool:
        """Whether the archives are only mods, or many of their own packages import what they lack."""
        lacking = []
        for header in islice(sample_packages(self._pair), _SAMPLED_PACKAGES):
            with suppress(PakError):
                lacking.append(bool(self._missing_imports(self.package_of(header))))
        return not self._pair.game.archives(Role.GAME) or sum(lacking) > _MOST_LACKING * len(lacking)

    def _missing_imports(self, package: Package) -> list[str]:
        refs = range(-1, -package.import_count - 1, -1)
        return list(dict.fromkeys(filter(None, (self._missing(package, ref) for ref in refs))))

    def _missing(self, package: Package, ref: int) -> str | None:
        """Return what to call an import that is surely absent, or None."""
        if isinstance(package, ZenPackage) and package.import_id(ref) >> 62 != IMPORT:
            return None
        chain = name, *inner = package.chain(ref)
        if name.startswith("#"):
            return self._missing_by_id(package, ref)
        if not inner or is_script(chain) or package.locate(ref):
            return None
        if target := self._loader.by_name(name):
            return None if target.find_export(inner) is not None else package.object_path(ref)
        is_there = self.by_name(name) or self.by_id(name_id(name)) or fold(name) in self._loose
        return None if is_there or not self._knows_root(fold(name[1:].partition("/")[0])) else name

    def _missing_by_id(self, package: Package, ref: int) -> str | None:
        """Name an absent package of UE 5.0 to 5.2, of which an import knows only the id."""
        if not isinstance(package, ZenPackage) or package.header.layout < (5, 0) or self._loose:
            return None
        position = package.import_key(package.import_id(ref)).package
        for package_id in package.imported_ids[position : position + 1]:
            if self._knows_root("game") and not self.by_id(package_id):
                return f"the package with the id {package_id:016x}"
        return None

    def _has_packages_under(self, root: str) -> bool:
        """Tell whether the game's archives hold a root such as `/Engine`. If not, they may be elsewhere."""
        tops = tuple(fold(folder) + "/" for folder in self._content_folders(root))
        folders = [
            folder for folder in self._pair.installed.folders if fold(folder.path + "/").startswith(tops)
        ]
        return any(sample_packages(self._pair, folders))

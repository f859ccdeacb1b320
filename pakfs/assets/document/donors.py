"""Search other packages for what an edit needs and its own package lacks: a property's tag, or an object."""

import contextlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.schemas import SchemaLibrary, Schemas
from pakfs.assets.mappings import PropertyType, type_at
from pakfs.assets.package import Package
from pakfs.assets.package.header_bytes import read_header_bytes
from pakfs.assets.package.imports import stored_class
from pakfs.assets.package.script_objects import class_path as usual_class_path
from pakfs.assets.package.script_objects import join_chain
from pakfs.assets.properties.cursor import LimitError, MissingSchemaError
from pakfs.assets.properties.problems import BadValueError
from pakfs.assets.properties.serializer import Tag
from pakfs.assets.properties.tags import UNNAMED, is_empty
from pakfs.assets.references import packages_near, plain_path
from pakfs.assets.source import Asset
from pakfs.support.errors import PakError
from pakfs.unreal.binary import U64
from pakfs.unreal.hashes import script_object_id

_MOST_STRANGERS = 200  # packages that are decoded in search of a class that only seems to be a relative
_MOST_HEADERS_IN_VAIN = 50_000
_NUMBERS = re.compile(r"(_[0-9]+)?(\[[0-9]+\])?$")  # a name map has neither
_WORD = re.compile("[A-Z]+[^A-Z]*")


class Borrowed(NamedTuple):
    tag: Tag
    names: Sequence[str]  # the name map that the tag's bytes count in
    warning: str = ""


class Model(NamedTuple):
    """An object that a new one takes its hidden data from."""

    decoded: DecodedPackage
    export: int


class Donors:
    """The donors of one package: itself, then its `versions` in other mods, then the game, nearest first."""

    def __init__(self, library: SchemaLibrary, own: DecodedPackage, versions: Sequence[Asset] = ()) -> None:
        self._library, self._own = library, own
        self._headers_read = 0
        self._decoded = {own.package.asset.path: own}
        self._tags: dict[object, Borrowed | None] = {}
        self.versions: list[DecodedPackage] = []
        for asset in versions:
            with contextlib.suppress(PakError):
                self.versions.append(DecodedPackage.of(library, asset))

    def check_effort(self, has_failed: bool) -> None:
        """Refuse to search a large game again and again for an edit that has failed already."""
        if has_failed and self._headers_read > _MOST_HEADERS_IN_VAIN:
            raise BadValueError("the game was not searched for its type; mend the other problems first")

    def tag(self, owner: PropertyType, key: str, class_path: str | None, filled: bool) -> Borrowed | None:
        """Find a property of a struct, or of the class at `class_path`. A `filled` one has elements."""
        wanted = owner, key.lower(), filled, self._own.engine
        if wanted not in self._tags:
            shared = {} if self.versions else self._library.borrowed  # the versions are this package's alone
            search = self._of_class if class_path else self._of_struct
            borrowed = shared.get(wanted) or search(class_path or owner.name, key, filled)
            self._tags[wanted] = shared[wanted] = borrowed
        return self._tags[wanted]

    def _of_struct(self, name: str, key: str, filled: bool) -> Borrowed | None:
        # The struct of a map has no name in the package, only the map has.
        word = name.removesuffix(".Key").rpartition(".")[2] if name.startswith(UNNAMED) else name
        stem = _needle(word).decode(errors="ignore")
        strangers: list[Package] = []
        for package in self._tagged_packages(key):
            is_likely = package.is_zen or not word.isascii() or stem in map(str.lower, package.names)
            for decoded in self._decode(package) if is_likely else ():
                if tag := self._tag_in(decoded, name, key, filled):
                    return Borrowed(tag, package.names)
            if name.startswith(UNNAMED) and len(strangers) < _MOST_STRANGERS:
                strangers.append(package)
        return _nearest(self._of_likely_structs(name, strangers, key, filled))

    def _of_class(self, class_path: str, key: str, filled: bool) -> Borrowed | None:
        lineage = self._own.schemas.ancestors(class_path)
        strangers: list[Package] = []
        for package in self._tagged_packages(key):
            if relatives := self._relatives(package, lineage):
                for decoded, _, tag in self._class_tags(package, relatives, key, filled, True):
                    return Borrowed(tag, decoded.package.names)
            if len(strangers) < _MOST_STRANGERS:
                strangers.append(package)
        return _nearest(self._of_likely_relatives(lineage, strangers, key, filled))

    def _of_likely_relatives(
        self, lineage: list[str], packages: list[Package], key: str, filled: bool
    ) -> Iterator[tuple[int, Borrowed]]:
        """Yield a property of each C++ class that looks related, after the number of signs for that.

        Without mappings nothing tells a C++ class's parent. Another property in common is a sign, and so is
        a word that starts or ends both names, such as `Particle` or `Component`.
        """
        # A new object, or one with only defaults, shows nothing of its class, so another package must.
        shown = (
            {member for path in relatives for member in _members(decoded, type_at(path).name)}
            for decoded, relatives in self._with_relatives(lineage)
        )
        ours = next(filter(None, shown), set())
        # Where a parent blueprint is not at hand, any blueprint may be an ancestor.
        is_whole = lineage[-1].startswith("/Script/")
        for package in packages:
            for decoded, path, tag in self._class_tags(package, _classes(package), key, filled, is_whole):
                root = type_at(decoded.schemas.ancestors(path)[-1]).name
                signs = len(ours & _members(decoded, type_at(path).name))
                if signs := signs + _are_named_alike(root, type_at(lineage[-1]).name):
                    yield signs, _doubtful(tag, root, package)

    def _of_likely_structs(
        self, name: str, packages: list[Package], key: str, filled: bool
    ) -> Iterator[tuple[int, Borrowed]]:
        """Yield the same for a map's struct. A sign is another member in common, or the map's name."""
        ours = _members(self._own, name)
        for decoded in itertools.chain.from_iterable(map(self._decode, packages)):
            for other in decoded.siblings:
                signs = len(ours & _members(decoded, other))
                signs += other.startswith(UNNAMED) and other.partition(".")[2] == name.partition(".")[2]
                if signs and (tag := self._tag_in(decoded, other, key, filled)):
                    yield signs, _doubtful(tag, other.removeprefix(UNNAMED), decoded.package)

    def _class_tags(
        self, package: Package, class_paths: Iterable[str], key: str, filled: bool, only_inherited: bool
    ) -> Iterator[tuple[DecodedPackage, str, Tag]]:
        """Yield a property of these classes; with `only_inherited`, not if their blueprints declare it."""
        for decoded in self._decode(package):
            for path in class_paths:
                tag = self._tag_in(decoded, type_at(path).name, key, filled)
                if tag and (filled or not only_inherited or not _declares(decoded.schemas, path, key)):
                    yield decoded, path, tag

    def _tag_in(self, decoded: DecodedPackage, owner: str, key: str, filled: bool) -> Tag | None:
        if (decoded.engine >= (5, 4)) != (self._own.engine >= (5, 4)):  # tags changed their form then
            return None
        tags = (tag for name, tag in decoded.siblings.get(owner, {}).items() if name.lower() == key.lower())
        return next((tag for tag in tags if not (filled and is_empty(tag))), None)

    def _relatives(self, package: Package, lineage: list[str]) -> list[str]:
        """Return a package's classes that have an ancestor in common with a class, the class itself first."""
        schemas = Schemas(self._library, package)
        relatives = (path for path in _classes(package) if schemas.ancestors(path)[-1] == lineage[-1])
        return sorted(relatives, key=lambda path: path != lineage[0])

    def class_path(self, typed: str) -> str | None:
        """Find the class that a new object's `Type` names."""
        typed = plain_path(typed)
        if typed.startswith("/"):
            return typed
        ending = f".{typed.lower()}"
        named = (path for path in self._paths(typed) if path.lower().endswith(ending) and ":" not in path)
        return next((path for path in named if path.startswith("/Script/") or path.endswith("_C")), None)

    def _paths(self, class_name: str) -> Iterator[str]:
        """Yield the paths of objects among which a class may be, those nearest at hand first."""
        for decoded in (self._own, *self.versions):
            yield from (decoded.cursor.refs[ref] or "" for ref in decoded.cursor.refs.valid)
        if table := self._library.loader.script_objects():
            yield from map(join_chain, filter(None, map(table.chain, table.classes)))
        for package in self._packages([_needle(class_name), _id_needle(usual_class_path(class_name))]):
            yield from _classes(package)
            yield from (f"{package.name}.{export.name}" for export in package.exports if not export.outer_ref)

    def models(self, class_path: str) -> Iterator[list[Model]]:
        """Yield for each donor its objects that store the same hidden data as one of this class."""
        donors = self._with_relatives(self._own.schemas.ancestors(class_path)) if class_path else ()
        for decoded, relatives in donors:
            yield [
                Model(decoded, index)
                for index, export in enumerate(decoded.package.exports)
                if not (export.is_default_object or decoded.exports[index].error)
                and decoded.package.class_path(index) in relatives
            ]

    def _with_relatives(self, lineage: list[str]) -> Iterator[tuple[DecodedPackage, list[str]]]:
        """Yield the donors that have objects of a class or its relatives, with those classes."""
        needles = [_needle(type_at(path).name) for path in lineage] + [_id_needle(lineage[-1])]
        for package in self._packages(needles):
            relatives = self._relatives(package, lineage)
            for decoded in self._decode(package) if relatives else ():
                yield decoded, relatives

    def _tagged_packages(self, key: str) -> Iterator[Package]:
        return (package for package in self._packages([_needle(key)]) if not package.unversioned)

    def _packages(self, needles: list[bytes]) -> Iterator[Package]:
        """Yield the donors, of the game only those whose header, in lower case, has one of `needles`."""
        yield from (decoded.package for decoded in (self._own, *self.versions))
        loader, own_path = self._library.loader, self._own.package.asset.path
        for path in packages_near(loader.resolver, own_path):
            self._headers_read += 1
            with contextlib.suppress(PakError):
                asset = loader.resolver.by_path(path) if path != own_path else None
                if asset and any(map(read_header_bytes(asset.header).lower().__contains__, needles)):
                    yield self._decoded[path].package if path in self._decoded else loader.load(asset)

    def _decode(self, package: Package) -> list[DecodedPackage]:
        """Return a donor's values; none if it cannot be read."""
        known = [each for each in (*self.versions, *self._decoded.values()) if each.package is package]
        if not known:
            with contextlib.suppress(PakError):
                known = [DecodedPackage(self._library, package)]
                if len(self._decoded) < _MOST_STRANGERS:
                    self._decoded[package.asset.path] = known[0]
        return known


def class_of_import(package: Package, ref: int) -> str | None:
    with contextlib.suppress(PakError):
        return join_chain(chain) if (chain := stored_class(package, ref)) else None
    return None


def _members(decoded: DecodedPackage, owner: str) -> set[tuple[str, str]]:
    return {(name, tag.type.type.kind) for name, tag in decoded.siblings.get(owner, {}).items()}


def _doubtful(tag: Tag, owner: str, package: Package) -> Borrowed:
    warning = (
        f"its type is taken from a {owner} in {package.name}, which only looks related; "
        "if it is not, the game ignores the property. --mappings would tell"
    )
    return Borrowed(tag, package.names, warning)


def _nearest(candidates: Iterable[tuple[int, Borrowed]]) -> Borrowed | None:
    """Return the tag with the most signs of being a relative's, unless as many speak for another type."""
    ranked = list(candidates)
    most = max((signs for signs, _ in ranked), default=0)
    best = [borrowed for signs, borrowed in ranked if signs == most]
    return best[0] if len({_signature(borrowed.tag.type.type) for borrowed in best}) == 1 else None


def _needle(name: str) -> bytes:
    stem = _NUMBERS.sub("", name, 1)
    return stem.encode("ascii" if stem.isascii() else "utf-16-le", "surrogatepass").lower()


def _id_needle(class_path: str) -> bytes:
    """Return what a Zen header has in place of a C++ class's name."""
    return U64.pack(script_object_id(class_path)).lower()


def _classes(package: Package) -> list[str]:
    with contextlib.suppress(PakError):
        return list(dict.fromkeys(map(package.class_path, range(len(package.exports)))))
    return []


def _declares(schemas: Schemas, class_path: str, key: str) -> bool:
    with contextlib.suppress(MissingSchemaError, LimitError):
        return key.lower() in map(str.lower, schemas.members(type_at(class_path)))
    return False


def _are_named_alike(name: str, other: str) -> bool:
    ours: list[str] = _WORD.findall(name) or [name]
    theirs: list[str] = _WORD.findall(other) or [other]
    return ours[0] == theirs[0] or ours[-1] == theirs[-1]


def _signature(type_: PropertyType) -> object:
    name = "" if type_.name.startswith(UNNAMED) else type_.name
    return type_.kind, name, tuple(map(_signature, type_.inner))

"""Find the members of a struct or an enum: in the mappings, or in the package of a blueprint."""

import contextlib
import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from pakfs.assets.mappings import Mappings, Member, PropertyType, Schema, parse_mappings
from pakfs.assets.package import Located, Package, PackageLoader
from pakfs.assets.properties.codec import Codec, Stored, Undecoded
from pakfs.assets.properties.cursor import (
    DECODE_ERRORS,
    MAX_DEPTH,
    Cursor,
    LimitError,
    MissingSchemaError,
    most_values,
)
from pakfs.assets.properties.definitions import read_definition
from pakfs.assets.properties.exports import read_export
from pakfs.assets.properties.instanced import type_at
from pakfs.assets.properties.layouts import layouts_of, properties_of, slot_layout
from pakfs.assets.properties.unversioned import Slot
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError
from pakfs.support.text import one_line
from pakfs.unreal.hashes import name_id
from pakfs.unreal.paths import fold

MAX_PARENTS = 64
MAX_SLOTS = 65_536  # of one struct, with those that it inherits
MAX_PACKAGE_SLOTS = 2_000_000  # of all the structs that one package uses

_MOST_NESTED_DEFINITIONS = 3  # reading one needs the schema of its own class
_NO_SLOT = Slot("", Undecoded("Property"))
_Found = TypeVar("_Found")


class SchemaLibrary:
    """What the packages of one game share. Safe to use from any thread."""

    def __init__(self, loader: PackageLoader) -> None:
        self.loader = loader
        self.script_slots: Cache[tuple[Slot, ...]] = Cache(32 << 20)
        # They last as long as the loader's bounded cache keeps their package.
        self.definitions: weakref.WeakKeyDictionary[Package, dict[Any, Any]] = weakref.WeakKeyDictionary()
        self._mappings: list[Mappings | PakError | None] = []
        self._lock = threading.Lock()

    def mappings(self) -> Mappings | PakError | None:
        if not self._mappings:
            with self._lock:
                self._mappings = self._mappings or [self._parse()]
        return self._mappings[0]

    def _parse(self) -> Mappings | PakError | None:
        try:
            found = self.loader.resolver.mappings()
            return parse_mappings(found[1], found[0]) if found else None
        except PakError as error:
            return error.with_traceback(None)


class Schemas:
    """The types of one package, for one thread."""

    def __init__(self, library: SchemaLibrary, package: Package, nesting: int = 0) -> None:
        self.package = package
        self.notes: dict[str, None] = {}
        self._library = library
        self._nesting = nesting
        self._tagged = not package.unversioned
        self._slots: dict[PropertyType, tuple[Slot, ...]] = {}
        self._slot_numbers: dict[PropertyType, dict[str, int]] = {}
        self._labels: dict[PropertyType, dict[int, str]] = {}
        self._members: dict[PropertyType, dict[str, Member]] = {}
        self._located_members: set[PropertyType] = set()
        self._missing: set[PropertyType] = set()
        self._failed: dict[tuple[str, object], str] = {}
        self._cursors: dict[Package, Cursor] = {}  # for the packages that define types
        self._slots_left = MAX_PACKAGE_SLOTS

    def note(self, sentence: str) -> None:
        self.notes[one_line(sentence)] = None

    def codecs(self, type_: PropertyType) -> tuple[Codec, ...]:
        return layouts_of(type_, self._tagged)

    def guesses(self, type_: PropertyType) -> tuple[Codec, ...]:
        return layouts_of(type_, self._tagged, True)[1:]

    def properties(self, type_: PropertyType) -> Codec:
        return properties_of(type_, self._tagged)

    def slot_count(self, type_: PropertyType) -> int | None:
        """Return None if the schema is missing."""
        if type_ not in self._missing:
            try:
                return len(self.slots(type_))
            except MissingSchemaError:
                self._missing.add(type_)
        return None

    def slots(self, type_: PropertyType) -> tuple[Slot, ...]:
        """Return a struct's own slots, then those of its parents."""
        slots = self._slots.get(type_)
        if slots is None:
            slots = None if type_.path else self._library.script_slots.get(type_.name)
            if slots is None:
                slots = self._flatten(type_)
                if not type_.path:
                    self._library.script_slots.put(type_.name, slots, 128 * len(slots))
            self._spend(len(slots))
            self._slots[type_] = slots
        return slots

    def _spend(self, slots: int) -> None:
        self._slots_left -= slots
        if self._slots_left < 0:
            raise LimitError(
                f"the package's types have more than the limit of {MAX_PACKAGE_SLOTS} properties"
            )

    def _flatten(self, type_: PropertyType) -> tuple[Slot, ...]:
        slots: list[Slot] = []
        keys = set()
        for schema in self._lineage(type_):
            first = len(slots)
            slots += [_NO_SLOT] * schema.slot_count
            for member in schema.members:
                codec = slot_layout(member.type)
                for index in range(min(member.array_size, schema.slot_count - member.slot)):
                    key = f"{member.name}[{index}]" if index else member.name
                    # A parent's property that a child hides still needs a key of its own.
                    key += f"#{first + member.slot}" if key in keys else ""
                    keys.add(key)
                    slots[first + member.slot + index] = Slot(key, codec)
        return tuple(slots)

    def slot_numbers(self, type_: PropertyType) -> dict[str, int]:
        if type_ not in self._slot_numbers:
            self._slot_numbers[type_] = {
                key: number for number, (key, _) in enumerate(self.slots(type_)) if key
            }
        return self._slot_numbers[type_]

    def members(self, type_: PropertyType) -> dict[str, Member]:
        """Return the members of a tagged struct, the inherited ones too."""
        if type_ not in self._members:
            lineage = self._lineage(self.located(type_), partial=True)
            members = {member.name: member for schema in reversed(lineage) for member in schema.members}
            self._spend(len(members))
            self._members[type_] = members
        return self._members[type_]

    def locate_members(self, type_: PropertyType) -> None:
        """Learn where the types of a blueprint's members are, which a package need not import."""
        if type_ not in self._located_members and self.located(type_).path:
            self._located_members.add(type_)
            with contextlib.suppress(MissingSchemaError):
                for member in self.members(type_).values():
                    for one in (member.type, *member.type.inner):
                        if one.path:
                            self._blueprint_paths.setdefault(one.name, one.path)

    def _lineage(self, type_: PropertyType, partial: bool = False) -> list[Schema]:
        """Return a struct and its parents; with `partial`, those of them that can be found."""
        self._spend(0)
        lineage = [self._schema(type_)]
        while parent := lineage[-1].parent:
            if len(lineage) == MAX_PARENTS:
                raise MissingSchemaError(f"{type_.name} is its own parent, or has more than {MAX_PARENTS}")
            try:
                lineage.append(self._schema(parent))
            except MissingSchemaError:
                if not partial:
                    raise
                break
        size = sum(max(one.slot_count, sum(member.array_size for member in one.members)) for one in lineage)
        if size > MAX_SLOTS:
            self._spend(size)
            raise LimitError(f"{type_.name} has more than the limit of {MAX_SLOTS} properties")
        return lineage

    def inherits(self, type_: PropertyType, ancestor: str) -> bool:
        with contextlib.suppress(MissingSchemaError):
            return any(one.parent and one.parent.name == ancestor for one in self._lineage(type_, True))
        return False

    def located(self, type_: PropertyType) -> PropertyType:
        """Add the path to a blueprint's type of which an old tag has only the name."""
        return type_ if type_.path else type_._replace(path=self._blueprint_paths.get(type_.name, ""))

    @functools.cached_property
    def _blueprint_paths(self) -> dict[str, str]:
        refs = range(-self.package.import_count, len(self.package.exports) + 1)
        types = (type_at(path) for path in map(self.package.object_path, refs) if path and ":" not in path)
        return {type_.name: type_.path for type_ in types}

    def _schema(self, type_: PropertyType) -> Schema:
        return self._find(type_, read_definition, lambda mappings: mappings.structs.get(type_.name))

    def labels(self, type_: PropertyType) -> dict[int, str]:
        """Return an enum's members, as `EKind::A`, by value; none if it is not known."""
        if type_ not in self._labels:
            try:
                members = self._find(type_, _read_enum, lambda mappings: mappings.enums.get(type_.name))
            except MissingSchemaError:
                members = {}
                if not self._tagged:
                    self.note(
                        "some enums show as numbers, since neither the mappings nor the sources have them"
                    )
            self._spend(len(members))
            self._labels[type_] = {
                value: label if "::" in label else f"{type_.name}::{label}"
                for value, label in members.items()
            }
            if not self._tagged and members and self.guesses_values(type_):
                self.note(
                    "these mappings lack the values of enums, so a few labels may be wrong; "
                    "a newer dumper writes them"
                )
        return self._labels[type_]

    def guesses_values(self, type_: PropertyType) -> bool:
        mappings = self._library.mappings()
        return not type_.path and isinstance(mappings, Mappings) and not mappings.has_enum_values

    def misfit(self, cause: str) -> str:
        """Return the message for unversioned data that its schemas do not describe."""
        mappings = self._library.mappings()
        if not isinstance(mappings, Mappings):
            return f"{cause}; {self._how_to_get(mappings)}"
        return f"{cause}, so {mappings.name} does not fit; {_NEEDS_OTHER_MAPPINGS}"

    def _how_to_get(self, mappings: PakError | None) -> str:
        return str(mappings) if mappings else "give the game's .usmap file with --mappings"

    def _find(
        self,
        type_: PropertyType,
        read: Callable[[Cursor, int], _Found],
        mapped: Callable[[Mappings], _Found | None],
    ) -> _Found:
        found = self._defined(type_.path, read) if type_.path else ""
        if not isinstance(found, str):
            return found
        mappings = self._library.mappings()
        if isinstance(mappings, Mappings) and (listed := mapped(mappings)) is not None:
            return listed
        if found:
            raise MissingSchemaError(found)
        if not isinstance(mappings, Mappings):
            raise MissingSchemaError(
                str(mappings) if mappings else f"mappings are needed; {self._how_to_get(None)}"
            )
        raise MissingSchemaError(f"{mappings.name} lacks {type_.name}; {_NEEDS_OTHER_MAPPINGS}")

    def _defined(self, path: str, read: Callable[[Cursor, int], _Found]) -> _Found | str:
        """Return what a blueprint's package defines, or why it cannot be had."""
        if path.startswith("#"):
            return "a type cannot be named; add the game's archives, with global.utoc, as a source"
        if (path, read) in self._failed:
            return self._failed[path, read]
        where = self._locate(path)
        if where is None:
            return f"the type {path} is in another package; add the game's archives as a source"
        known = self._library.definitions.setdefault(where.package, {})
        if (where.export, read) in known:
            found: _Found | str = known[where.export, read]
            return found
        if self._nesting == _MOST_NESTED_DEFINITIONS:
            return f"the type {path} is needed to read itself"
        found = self._read_defined(where, read, path)
        if isinstance(found, str):
            self._failed[path, read] = found
        else:
            known[where.export, read] = found
        return found

    def _read_defined(self, where: Located, read: Callable[[Cursor, int], _Found], path: str) -> _Found | str:
        problems = []
        try:
            data = where.package.export_data(where.export)
            if where.package not in self._cursors:
                self._cursors[where.package] = Cursor(
                    Schemas(self._library, where.package, self._nesting + 1)
                )
            cursor = self._cursors[where.package]
            cursor.budget = most_values(len(data))
            for engine in where.package.engines:
                cursor.start(data, engine, MAX_DEPTH - 20)
                try:
                    return read(cursor, where.export)
                except MissingSchemaError as error:
                    return str(error)
                except DECODE_ERRORS as error:
                    problems.append(
                        cursor.schemas.misfit(str(error)) if where.package.unversioned else str(error)
                    )
        except (PakError, LimitError) as error:
            problems.append(str(error))
        return f"the type {path} does not decode: {problems[0]}"

    def _locate(self, path: str) -> Located | None:
        name, _, inner = path.partition(".")
        loader = self._library.loader
        is_own = fold(name) == fold(self.package.name)
        package = self.package if is_own else loader.by_name(name) or loader.by_id(name_id(name))
        index = package.find_export(inner.replace(":", ".").split(".")) if package else None
        return None if package is None or index is None else Located(package, index)


_NEEDS_OTHER_MAPPINGS = "give --mappings a .usmap that was dumped from this version of the game"


def _read_enum(cursor: Cursor, index: int) -> dict[int, str]:
    parts: dict[str, Stored] = {}
    read_export(cursor, index, parts)
    if "Names" not in parts:
        raise MissingSchemaError(f"{cursor.schemas.package.exports[index].name} is no enum")
    return {value: label for label, value in reversed(parts["Names"].value.items())}

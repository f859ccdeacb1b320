"""Find the members of a struct or an enum: in the mappings, or in the package of a blueprint."""

import contextlib
import functools
import threading
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from pakfs.assets.classes.exports import read_export, read_properties
from pakfs.assets.classes.struct import fields_of, read_struct
from pakfs.assets.mappings import Mappings, Member, PropertyType, Schema, parse_mappings, type_at
from pakfs.assets.package import Located, Package, PackageLoader
from pakfs.assets.properties.cursor import (
    DECODE_ERRORS,
    MAX_DEPTH,
    DecodeError,
    LimitError,
    MissingSchemaError,
    most_values,
)
from pakfs.assets.properties.layouts import layouts_of, properties_of, slot_layout
from pakfs.assets.properties.serializer import Cursor, Labels, Serializer, Slot, Stored, Undecoded
from pakfs.support.cache import Cache
from pakfs.support.errors import CorruptError, PakError
from pakfs.support.text import one_line
from pakfs.unreal.hashes import name_id
from pakfs.unreal.paths import fold

MAX_PARENTS = 64
MAX_SLOTS = 65_536  # of one struct, with those that it inherits
MAX_PACKAGE_SLOTS = 2_000_000  # of all the structs that one package uses

_MOST_NESTED_DEFINITIONS = 3  # reading one needs the schema of its own class
_GIVE_MAPPINGS = "give the game's .usmap file with --mappings"
_NEEDS_OTHER_MAPPINGS = "give --mappings a .usmap that was dumped from this version of the game"
_NO_SLOT = Slot("", Undecoded("Property"))
_Definition = TypeVar("_Definition")


class SchemaLibrary:
    """What the packages of one game share. Safe to use from any thread."""

    def __init__(self, loader: PackageLoader) -> None:
        self.loader = loader
        self.script_slots: Cache[tuple[Slot, ...]] = Cache(32 << 20)
        # They last as long as the loader's bounded cache keeps their package.
        self.definitions: weakref.WeakKeyDictionary[Package, dict[Any, Any]] = weakref.WeakKeyDictionary()
        self.borrowed: dict[object, Any] = {}  # the tags that searches of the game have found
        self._mappings: list[Mappings | PakError | None] = []
        self._lock = threading.Lock()

    def mappings(self) -> Mappings | PakError | None:
        if not self._mappings:
            with self._lock:
                self._mappings = self._mappings or [self._parse()]
        return self._mappings[0]

    def _parse(self) -> Mappings | PakError | None:
        try:
            file = self.loader.resolver.mappings()
            return parse_mappings(file[1], file[0]) if file else None
        except PakError as error:
            return error.with_traceback(None)


class Schemas:
    """The types of one package, for one thread."""

    def __init__(self, library: SchemaLibrary, package: Package, nesting: int = 0) -> None:
        self.package = package
        self.notes: dict[str, None] = {}
        self.ambiguities: dict[str, str] = {}  # a warning for each used name that several types have
        self._library = library
        self._nesting = nesting
        self._tagged = not package.unversioned
        self._slots: dict[PropertyType, tuple[Slot, ...]] = {}
        self._slot_numbers: dict[PropertyType, dict[str, int]] = {}
        self._labels: dict[PropertyType, Labels] = {}
        self._members: dict[PropertyType, dict[str, Member]] = {}
        self._located_members: set[PropertyType] = set()
        self._missing: set[PropertyType] = set()
        self._failed: dict[tuple[str, object], str] = {}
        self._cursors: dict[Package, Cursor] = {}  # for the packages that define types
        self._slots_left = MAX_PACKAGE_SLOTS

    def note(self, sentence: str) -> None:
        self.notes[one_line(sentence)] = None

    def serializers(self, type_: PropertyType, guess: bool = False) -> tuple[Serializer, ...]:
        """Return the layouts to try for a type; with `guess`, also those that an unnamed struct may have."""
        return layouts_of(type_, self._tagged, guess)

    def properties(self, type_: PropertyType) -> Serializer:
        """Return the layout of a struct as properties, even if it has a native one."""
        return properties_of(type_, self._tagged)

    def slot_count(self, type_: PropertyType) -> int | None:
        """Return how many slots a struct has, or None if its schema is missing."""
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
                if not (type_.path or self.ambiguities):  # another package must get the warning too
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
                serializer = slot_layout(member.type)
                for index in range(min(member.array_size, schema.slot_count - member.slot)):
                    key = f"{member.name}[{index}]" if index else member.name
                    # A parent's property that a child hides still needs a key of its own.
                    key += f"#{first + member.slot}" if key in keys else ""
                    keys.add(key)
                    slots[first + member.slot + index] = Slot(key, serializer)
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
            lineage = self._lineage(self._located(type_), partial=True)
            members = {member.name: member for schema in reversed(lineage) for member in schema.members}
            self._spend(len(members))
            self._members[type_] = members
        return self._members[type_]

    def has_all_members(self, type_: PropertyType) -> bool:
        """Tell whether a struct and all of its parents are known."""
        with contextlib.suppress(MissingSchemaError):
            return bool(self._lineage(self._located(type_)))
        return False

    def ancestors(self, class_path: str) -> list[str]:
        """Return a class's path and its parents', up to the first of C++. Only headers are read."""
        paths = [class_path]
        with contextlib.suppress(PakError):
            while len(paths) < MAX_PARENTS and not paths[-1].startswith("/Script/"):
                where = self._locate(paths[-1])
                parent = where and where.package.object_path(where.package.exports[where.export].super_ref)
                if not parent:
                    break
                paths.append(parent)
        return paths

    def locate_members(self, type_: PropertyType) -> None:
        """Learn where the types of a blueprint's members are, which a package need not import."""
        if type_ not in self._located_members and self._located(type_).path:
            self._located_members.add(type_)
            with contextlib.suppress(MissingSchemaError):
                for member in self.members(type_).values():
                    for used in (member.type, *member.type.inner):
                        if used.path:
                            self._blueprint_paths.setdefault(used.name, used.path)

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
        size = sum(max(own.slot_count, sum(member.array_size for member in own.members)) for own in lineage)
        if size > MAX_SLOTS:
            self._spend(size)
            raise LimitError(f"{type_.name} has more than the limit of {MAX_SLOTS} properties")
        return lineage

    def inherits(self, type_: PropertyType, ancestor: str) -> bool:
        with contextlib.suppress(MissingSchemaError):
            return any(own.parent and own.parent.name == ancestor for own in self._lineage(type_, True))
        return False

    def _located(self, type_: PropertyType) -> PropertyType:
        """Add the path to a blueprint's type of which an old tag has only the name."""
        return type_ if type_.path else type_._replace(path=self._blueprint_paths.get(type_.name, ""))

    @functools.cached_property
    def _blueprint_paths(self) -> dict[str, str]:
        refs = range(-self.package.import_count, len(self.package.exports) + 1)
        types = (type_at(path) for path in map(self.package.object_path, refs) if path and ":" not in path)
        return {type_.name: type_.path for type_ in types}

    def _schema(self, type_: PropertyType) -> Schema:
        return self._find(type_, _read_schema, lambda mappings: mappings.structs.get(type_.name))

    def labels(self, type_: PropertyType) -> Labels:
        """Return an enum's members; none if it is not known."""
        type_ = self._located(type_) if self._tagged else type_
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
            labels = self._labels[type_] = Labels({}, {})
            uses = Counter(members.values())
            for value, label in members.items():
                kind = labels.unique if uses[label] == 1 else labels.shared
                kind[value] = label if "::" in label else f"{type_.name}::{label}"
            if labels.shared and not self._tagged:
                self.note("some enums show as numbers, since the mappings give several members one name")
            if not self._tagged and members and self.guesses_values(type_):
                self.note(
                    "these mappings lack the values of enums, so a few labels may be wrong; "
                    "a newer dumper writes them"
                )
        return self._labels[type_]

    def guesses_values(self, type_: PropertyType) -> bool:
        """Tell whether an enum's values are only taken from its members' positions in the mappings."""
        mappings = self._library.mappings()
        return (
            not self._located(type_).path and isinstance(mappings, Mappings) and not mappings.has_enum_values
        )

    def misfit(self, cause: str) -> str:
        """Return the message for unversioned data that its schemas do not describe."""
        mappings = self._library.mappings()
        if not isinstance(mappings, Mappings):
            return f"{cause}; {mappings or _GIVE_MAPPINGS}"
        return _emptiness(mappings) or (
            f"{cause}, so {mappings.name} does not fit, or pakfs lacks the layout of a struct here; "
            f"{_NEEDS_OTHER_MAPPINGS}"
        )

    def _find(
        self,
        type_: PropertyType,
        read: Callable[[Cursor, int], _Definition],
        mapped: Callable[[Mappings], _Definition | None],
    ) -> _Definition:
        """Return a type's definition from its blueprint, or else from the mappings."""
        cause = self._failed.get((type_.path, read), "")
        if type_.path and not cause:
            try:
                return self._defined(type_.path, read)
            except MissingSchemaError as error:
                cause = self._failed[type_.path, read] = str(error)
        mappings = self._library.mappings()
        if not isinstance(mappings, Mappings):
            raise MissingSchemaError(cause or str(mappings or f"mappings are needed; {_GIVE_MAPPINGS}"))
        if (listed := mapped(mappings)) is None:
            lack = f"{mappings.name} lacks {type_.name}; {_NEEDS_OTHER_MAPPINGS}"
            raise MissingSchemaError(cause or _emptiness(mappings) or lack)
        if type_.name in mappings.repeated:
            self.ambiguities[type_.name] = (
                f"{mappings.name} has several types named {type_.name}, and pakfs took the last; "
                "its members may be those of another"
            )
        return listed

    def _defined(self, path: str, read: Callable[[Cursor, int], _Definition]) -> _Definition:
        """Return what a blueprint's package defines, or raise MissingSchemaError with the cause."""
        if path.startswith("#"):
            raise MissingSchemaError(
                "a type cannot be named; add the game's archives, with global.utoc, as a source"
            )
        where = self._locate(path)
        if where is None:
            raise MissingSchemaError(
                f"the type {path} is in another package; add the game's archives as a source"
            )
        known: dict[Any, _Definition] = self._library.definitions.setdefault(where.package, {})
        if (where.export, read) not in known:
            if self._nesting == _MOST_NESTED_DEFINITIONS:
                raise MissingSchemaError(f"the type {path} is needed to read itself")
            try:
                known[where.export, read] = self._read_defined(where, read)
            except (PakError, LimitError) as error:
                raise MissingSchemaError(f"the type {path} does not decode: {error}") from None
        return known[where.export, read]

    def _read_defined(self, where: Located, read: Callable[[Cursor, int], _Definition]) -> _Definition:
        package, causes = where.package, []
        data = package.export_data(where.export)
        if package not in self._cursors:
            self._cursors[package] = Cursor(package, Schemas(self._library, package, self._nesting + 1))
        cursor = self._cursors[package]
        cursor.budget = most_values(len(data))
        for engine in package.engines:
            cursor.start(data, engine, MAX_DEPTH - 20)
            try:
                return read(cursor, where.export)
            except MissingSchemaError:
                raise
            except DECODE_ERRORS as error:
                causes.append(self.misfit(str(error)) if package.unversioned else str(error))
        raise CorruptError(causes[0])

    def _locate(self, path: str) -> Located | None:
        name, _, inner = path.partition(".")
        loader = self._library.loader
        is_own = fold(name) == fold(self.package.name)
        package = self.package if is_own else loader.by_name(name) or loader.by_id(name_id(name))
        index = package.find_export(inner.replace(":", ".").split(".")) if package else None
        return None if package is None or index is None else Located(package, index)


def _emptiness(mappings: Mappings) -> str:
    """Return the message for mappings that describe nothing, or else an empty string."""
    if any(schema.members for schema in mappings.structs.values()):
        return ""
    return (
        f"{mappings.name} is empty: it has no {'properties' if mappings.structs else 'types'}, "
        "so the dump failed; dump it again once the game has loaded, or use another dumper"
    )


def _read_schema(cursor: Cursor, index: int) -> Schema:
    read_properties(cursor, index, {})
    definition = read_struct(cursor)
    if any(cursor.data[definition.code_start : cursor.position]):  # a sign of the wrong release
        raise DecodeError("its definition has code, which only a function has")
    exports = range(1, len(cursor.package.exports) + 1)
    kinds = (cursor.package.class_name(ref - 1) for ref in definition.children if ref in exports)
    if cursor.since[4, 25] and any(kind.endswith("Property") for kind in kinds):
        raise DecodeError("its variables are objects of their own, as before UE 4.25")
    return definition._replace(fields=fields_of(cursor, definition)).schema()


def _read_enum(cursor: Cursor, index: int) -> dict[int, str]:
    parts: dict[str, Stored] = {}
    read_export(cursor, index, parts)
    if "Names" not in parts:
        raise MissingSchemaError(f"{cursor.package.exports[index].name} is no enum")
    return {value: label for label, value in reversed(parts["Names"].value.items())}

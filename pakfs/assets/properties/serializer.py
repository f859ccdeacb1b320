"""`Serializer`, the reader and writer of one stored layout, and the state that it reads and writes with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from pakfs.assets.mappings import Member, PropertyType
from pakfs.assets.package import Package
from pakfs.assets.properties.cursor import DECODE_ERRORS, MAX_DEPTH, Json, MissingSchemaError, RawCursor
from pakfs.assets.properties.problems import BadValueError, Report, Step
from pakfs.assets.values.comparing import same


class Serializer(ABC):
    """One stored layout. It keeps no state, so all packages and threads share it."""

    is_leaf = False  # whether it has no values inside
    zero_type: Callable[[], Json] = type(None)

    @abstractmethod
    def read(self, cursor: "Cursor") -> Json: ...

    @abstractmethod
    def write(self, editor: "Editor", new: Json, old: "Stored | None") -> bytes:
        """Encode a value. What the JSON does not show comes from `old`, the value that it replaces."""

    def zero(self, cursor: "Cursor") -> Json:
        """Return the value that a masked property has."""
        return self.zero_type()

    def read_many(self, cursor: "Cursor", count: int) -> list[Json]:
        read = self.read
        return [read(cursor) for _ in range(count)]

    def check_many(self, editor: "Editor", values: list[Json]) -> None:  # noqa: B027
        """Report what is wrong with an edited list as a whole. Each of its values is valid."""

    def stored(self, cursor: "Cursor") -> "Stored":
        start = cursor.position
        value = self.read(cursor)
        return Stored(self, start, cursor.position, value)


class Stored(NamedTuple):
    """A value and where it lies in its export."""

    serializer: Serializer
    start: int
    end: int
    value: Json


class Slot(NamedTuple):
    """A property of an unversioned struct."""

    key: str  # empty if the mappings have no record of the slot
    serializer: Serializer


class TagType(NamedTuple):
    """What a tag says about its property's type."""

    type: PropertyType
    serializers: tuple[Serializer, ...]  # to be tried in order
    size_at: int  # where the tag has the value's size
    is_partial: bool = False  # whether the tag leaves a struct's type out


class Tag(NamedTuple):
    """A property of a tagged struct."""

    data: bytes
    type: TagType
    inner: bytes  # the second tag that an old array of structs has
    value: Stored | None


class Labels(NamedTuple):
    """An enum's members by value, as `EKind::A`."""

    unique: dict[int, str]
    shared: dict[int, str]  # some dumpers drop the number from `Tier_1` and `Tier_2`, which then look alike


class Types(Protocol):
    """The structs, classes and enums of one package. See `document.schemas`, which finds them."""

    def serializers(self, type_: PropertyType, guess: bool = False) -> tuple[Serializer, ...]: ...
    def properties(self, type_: PropertyType) -> Serializer: ...
    def slots(self, type_: PropertyType) -> tuple[Slot, ...]: ...
    def slot_count(self, type_: PropertyType) -> int | None: ...
    def slot_numbers(self, type_: PropertyType) -> dict[str, int]: ...
    def members(self, type_: PropertyType) -> dict[str, Member]: ...
    def has_all_members(self, type_: PropertyType) -> bool: ...
    def locate_members(self, type_: PropertyType) -> None: ...
    def labels(self, type_: PropertyType) -> Labels: ...
    def guesses_values(self, type_: PropertyType) -> bool: ...
    def note(self, sentence: str) -> None: ...


class RowHook(NamedTuple):
    """Replaces each of `least` or more rows as it is read. It gets name, row and position."""

    least: int
    replace: Callable[[str, Json, int], Json]


class Cursor(RawCursor):
    """A cursor that also knows the package's types, and so can read properties."""

    __slots__ = ("row_hook", "schemas", "siblings", "soft_paths", "tag_types")

    def __init__(self, package: Package, schemas: Types) -> None:
        super().__init__(package)
        self.schemas = schemas
        self.row_hook: RowHook | None = None
        self.soft_paths: Sequence[str | None] = ()  # the table that an uncooked package has
        self.tag_types: dict[Any, TagType] = {}
        self.siblings: dict[str, dict[str, Tag]] | None = None  # if set, collects the tags of each struct


class Editor(Report, ABC):
    """Writes the edited values of one package. The cursor is on the export that is being written."""

    rebuild = False  # whether to encode unedited containers too, instead of copying them

    def __init__(self, cursor: Cursor) -> None:
        super().__init__()
        self.cursor = cursor

    @abstractmethod
    def name(self, text: str) -> bytes:
        """Return the stored form of a name."""

    @abstractmethod
    def ref(self, path: str, old: Stored | None) -> bytes:
        """Return the stored form of the reference that is the value here."""

    @abstractmethod
    def soft_path(self, typed: str) -> str:
        """Return a soft path as it is stored, and warn if it leads nowhere."""

    @abstractmethod
    def borrow(self, owner: PropertyType, key: str, filled: bool = False) -> Tag | None:
        """Find a property's tag on a relative, in any package. A `filled` one only gives a layout."""

    @abstractmethod
    def siblings(self, struct: str) -> Mapping[str, Tag]:
        """Return the tags that a kind of struct has anywhere in the package."""

    @abstractmethod
    def unrounded(self, number: float) -> int | None:
        """Return the large integer of the package that a program with only doubles prints as `number`."""

    def write(self, serializer: Serializer, new: Json, old: Stored | None, *steps: Step) -> bytes:
        """Encode the value at some steps from here. A problem is recorded, so that the next is found too."""
        if old is not None and (self.keeps(old, new) or self.keeps_undecoded(old, new, *steps)):
            return self.bytes_of(old)
        depth = len(self.place)
        self.place += steps
        try:
            if depth > 2 * MAX_DEPTH:
                raise BadValueError(f"values nest deeper than the limit of {MAX_DEPTH}")
            return serializer.write(self, new, old)
        except (BadValueError, *DECODE_ERRORS) as error:
            self.problem(str(error))
            return b""
        finally:
            del self.place[depth:]

    def keeps(self, old: Stored, new: Json) -> bool:
        """Tell whether a stored value's bytes can stand for `new`."""
        return (old.serializer.is_leaf or not self.rebuild) and same(old.value, new)

    def keeps_undecoded(self, old: Stored, new: Json, *steps: Step) -> bool:
        """Tell whether `new` is a stored value as a run that could decode less showed it, and note that."""
        if not is_undecoded(new) or new.get("$bytes") != old.end - old.start:
            return False
        self.will_show(old.value, *steps)
        return True

    def bytes_of(self, old: Stored) -> bytes:
        return self.cursor.data[old.start : old.end]

    def reread(self, old: Stored) -> Cursor:
        """Return the cursor at a stored value, to find the values inside it."""
        cursor = self.cursor
        cursor.position, cursor.end, cursor.depth = old.start, old.end, 0
        return cursor


class Undecoded(Serializer):
    """A value whose layout is not known. It can be kept or removed, not changed."""

    is_leaf = True

    def __init__(self, name: str) -> None:
        self.name = name

    def shown(self, size: int) -> Json:
        return {"$undecoded": self.name, "$bytes": size}

    def read(self, cursor: Cursor) -> Json:
        raise MissingSchemaError(f"pakfs does not know the layout of a {self.name}")

    def write(self, editor: Editor, new: Json, old: Stored | None) -> bytes:
        raise BadValueError(f"this {self.name} is not decoded, so it can only be kept as it is or left out")

    def zero(self, cursor: Cursor) -> Json:
        return self.shown(0)


def is_undecoded(value: Json) -> bool:
    return isinstance(value, dict) and "$undecoded" in value


def undecoded_for(type_: PropertyType) -> Undecoded:
    return Undecoded(type_.name if type_.kind == "Struct" else f"{type_.kind}Property")


def read_sized(
    cursor: Cursor, serializers: Iterable[Serializer], end: int, type_: PropertyType
) -> tuple[Serializer, Json]:
    """Read a value with the first layout that ends exactly at `end`; with none, it is undecoded."""
    start, outer_end, depth, undecoded = cursor.position, cursor.end, cursor.depth, cursor.undecoded
    unshown, refs = len(cursor.unshown), len(cursor.ref_places)
    for serializer in serializers:
        cursor.end = end
        try:
            value = serializer.read(cursor)
            if cursor.position == end:
                cursor.end = outer_end
                return serializer, value
        except MissingSchemaError as error:
            if not cursor.tagged:
                cursor.schemas.note(f"some values are not decoded: {error}")
        except DECODE_ERRORS:
            pass
        # Guesses inside guesses multiply, so wasted work counts as values.
        cursor.leave((min(cursor.position, end) - start) // 16)
        cursor.position, cursor.depth, cursor.undecoded = start, depth, undecoded
        del cursor.unshown[unshown:], cursor.ref_places[refs:]
    cursor.unshown.append((start, end))
    cursor.position, cursor.end = end, outer_end
    cursor.undecoded += 1
    rest = undecoded_for(type_)
    return rest, rest.shown(end - start)

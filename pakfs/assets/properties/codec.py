"""What all stored layouts have in common."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pakfs.assets.mappings import PropertyType
from pakfs.assets.properties.cursor import DECODE_ERRORS, Cursor, MissingSchemaError
from pakfs.support.text import one_line

if TYPE_CHECKING:
    from pakfs.assets.properties.editor import Editor

Json = Any
_Type = TypeVar("_Type")
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}


class BadValueError(Exception):
    """An edited value cannot be stored. The editor adds its place."""


class Stored(NamedTuple):
    """A value as it is in the export."""

    codec: "Codec"
    start: int
    end: int
    value: Json


class Codec(ABC):
    """One stored layout. It keeps no state, so all packages and threads share it."""

    is_leaf = False  # whether it has no values inside

    @abstractmethod
    def read(self, cursor: Cursor) -> Json: ...

    @abstractmethod
    def write(self, editor: "Editor", new: Json, old: Stored | None) -> bytes:
        """Encode a value. What the JSON does not show comes from `old`, the value that it replaces."""

    @abstractmethod
    def zero(self, cursor: Cursor) -> Json:
        """Return the value that a masked property has."""

    def read_many(self, cursor: Cursor, count: int) -> list[Json]:
        read = self.read
        return [read(cursor) for _ in range(count)]

    def check_many(self, editor: "Editor", values: list[Json]) -> None:  # noqa: B027
        """Object to an edited list of these, each of which is valid."""

    def stored(self, cursor: Cursor) -> Stored:
        start = cursor.position
        value = self.read(cursor)
        return Stored(self, start, cursor.position, value)


class Undecoded(Codec):
    """A value whose layout is not known. It can be kept or removed, not changed."""

    is_leaf = True

    def __init__(self, name: str) -> None:
        self.name = name

    def shown(self, size: int) -> Json:
        return {"$undecoded": self.name, "$bytes": size}

    def read(self, cursor: Cursor) -> Json:
        raise MissingSchemaError(f"pakfs does not know the layout of a {self.name}")

    def write(self, editor: "Editor", new: Json, old: Stored | None) -> bytes:
        raise BadValueError(f"this {self.name} is not decoded, so it can only be kept as it is or left out")

    def zero(self, cursor: Cursor) -> Json:
        return self.shown(0)


def undecoded_for(type_: PropertyType) -> Undecoded:
    return Undecoded(type_.name if type_.kind == "Struct" else f"{type_.kind}Property")


def read_sized(cursor: Cursor, codecs: Iterable[Codec], end: int, type_: PropertyType) -> tuple[Codec, Json]:
    """Read a value with the first layout that ends exactly at `end`; with none, it is undecoded."""
    start, outer_end, depth, undecoded = cursor.position, cursor.end, cursor.depth, cursor.undecoded
    unshown = len(cursor.unshown)
    for codec in codecs:
        cursor.end = end
        try:
            value = codec.read(cursor)
            if cursor.position == end:
                cursor.end = outer_end
                return codec, value
        except MissingSchemaError as error:
            if not cursor.tagged:
                cursor.schemas.note(f"some values are not decoded: {error}")
        except DECODE_ERRORS:
            pass
        # Guesses inside guesses multiply, so wasted work counts as values.
        cursor.leave((min(cursor.position, end) - start) // 16)
        cursor.position, cursor.depth, cursor.undecoded = start, depth, undecoded
        del cursor.unshown[unshown:]
    cursor.unshown.append((start, end))
    cursor.position, cursor.end = end, outer_end
    cursor.undecoded += 1
    rest = undecoded_for(type_)
    return rest, rest.shown(end - start)


def same(old: Json, new: Json) -> bool:
    """Tell whether a value is unedited, though `jq` may have rewritten it."""
    if isinstance(old, dict):
        return (
            isinstance(new, dict)
            and old.keys() == new.keys()
            and all(same(value, new[key]) for key, value in old.items())
        )
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(same, old, new))
    if isinstance(old, bool) or isinstance(new, bool):
        return old is new
    if old == new:
        return True
    if isinstance(old, str):
        return isinstance(new, str) and _SURROGATE.sub("\ufffd", old) == _SURROGATE.sub("\ufffd", new)
    return isinstance(old, int | float) and abs(old) > 1 << 53 and new in roundings(old)


def roundings(number: float) -> tuple[float, ...]:
    """Return a large number as programs that have only doubles print it: exactly, or padded with zeros."""
    double = float(number)
    return double, int(Decimal(repr(double))), int(Decimal(f"{double:.17g}"))


def spellings(keys: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For each key that is not known, return an unused known one that differs only in case, or itself."""
    unused = {key.lower(): key for key in known if key not in keys}
    return {key: unused.pop(key.lower(), key) for key in keys if key not in known}


def show(value: Json) -> str:
    """Return a value as an error message names it."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = one_line(json.dumps(value[:200] if isinstance(value, str) else value, ensure_ascii=False))
    return text if len(text) <= 100 else f"{text[:97]}..."


def expected(what: str, value: Json) -> BadValueError:
    return BadValueError(f"expected {what}, got {show(value)}")


def checked(value: Json, kind: type[_Type]) -> _Type:
    if not isinstance(value, kind):
        raise expected(_JSON_TYPES[kind], value)
    return value

"""Read the numbers, names, references and strings of an export's data, within limits."""

import struct
from collections.abc import Callable, Sequence
from typing import Any

from pakfs.assets.package import Package
from pakfs.support.errors import CorruptError
from pakfs.unreal.binary import I32, U64, narrow_text, wide_text
from pakfs.unreal.engine import Engine

Json = Any

MAX_DEPTH = 100  # of structs and containers in each other
MAX_VALUES = 10_000_000  # in one package

_i32 = I32.unpack_from
_u64 = U64.unpack_from


class DecodeError(Exception):
    """The bytes do not have the layout that was tried."""


class MissingSchemaError(DecodeError):
    """The layout is not known. The message says how to get it."""


class LimitError(Exception):
    """The data is past a limit, so no other layout is tried."""


# For speed, fixed-size reads leave it to `struct` to notice the end of the data.
DECODE_ERRORS = (DecodeError, struct.error)


def most_values(data_size: int) -> int:
    """Return how many values a package may have. Masked zeros take no bytes, so size alone is no bound."""
    return min(200_000 + 16 * data_size, MAX_VALUES)


class NameTexts(dict[int, str]):
    """The text of each name (`FName`), by its 8 stored bytes read as one integer."""

    def __init__(self, name_map: Sequence[str]) -> None:
        super().__init__(enumerate(name_map))

    def __missing__(self, stored: int) -> str:
        number, position = divmod(stored, 1 << 32)
        if position not in self or number >= 1 << 31:
            raise DecodeError("a name is not in the name map")
        return f"{self[position]}_{number - 1}"


class Refs(dict[int, str | None]):
    """The path of each object that the package refers to (`FPackageIndex`)."""

    def __init__(self, path_of: Callable[[int], str | None], valid: range) -> None:
        self._path_of = path_of
        self.valid = valid

    def __missing__(self, ref: int) -> str | None:
        if ref not in self.valid:
            raise DecodeError("a reference is to no import or export")
        try:
            path = self[ref] = self._path_of(ref)
        except CorruptError as error:
            raise DecodeError(str(error)) from None
        return path


class Since(dict[tuple[int, int], bool]):
    """`since[5, 1]` tells whether the release is 5.1 or later, and keeps the question.

    Any release that gives the same answers reads the same values, so it need not be tried.
    """

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def __missing__(self, release: tuple[int, int]) -> bool:
        answer = self[release] = self.engine >= release
        return answer

    def holds_for(self, other: Engine) -> bool:
        return all((other >= release) == answer for release, answer in self.items())


class RawCursor:
    """A position in a package's data. `start` moves it to an export."""

    __slots__ = (
        *("budget", "cooked", "data", "depth", "doubt", "end", "names", "package", "position", "refs"),
        *("ref_places", "since", "tagged", "undecoded", "unshown"),
    )

    def __init__(self, package: Package) -> None:
        self.package = package
        self.names = NameTexts(package.names)
        self.refs = Refs(package.object_path, range(-package.import_count, len(package.exports) + 1))
        self.tagged = not package.unversioned
        self.cooked: bool = package.cooked
        self.budget = MAX_VALUES  # the values that may still be read

    def start(self, data: bytes, engine: Engine, depth: int = 0) -> None:
        self.data = data
        self.position = 0
        self.end = len(data)  # of the innermost value whose size is known
        self.since = Since(engine)
        self.depth = depth
        self.undecoded = 0
        self.doubt = ""  # a sign that the mappings do not fit, though the data could be read
        self.unshown: list[tuple[int, int]] = []  # the ranges of the values that are left as bytes
        self.ref_places: list[int] = []  # where each reference lies

    def enter(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LimitError(f"values nest deeper than the limit of {MAX_DEPTH}")

    def leave(self, values: int) -> None:
        self.depth -= 1
        self.budget -= values + 1
        if self.budget < 0:
            raise LimitError("the package has more values than the limit for its size")

    def take(self, size: int) -> bytes:
        start = self.position
        if not 0 <= size <= self.end - start:
            raise DecodeError("the data ends too early")
        self.position = start + size
        return self.data[start : start + size]

    def i32(self) -> int:
        value: int = _i32(self.data, self.position)[0]
        self.position += 4
        return value

    def b32(self) -> bool:
        value = self.i32()
        if value not in (0, 1):
            raise DecodeError("a flag is neither 0 nor 1")
        return value == 1

    def count(self) -> int:
        count = self.i32()
        if not 0 <= count <= self.end - self.position:
            raise DecodeError("a list has no room for its elements")
        if count > self.budget:
            raise DecodeError("a list has more elements than the limit")
        return count

    def name(self) -> str:
        position = self.position
        self.position = position + 8
        return self.names[_u64(self.data, position)[0]]

    def ref(self) -> str | None:
        position = self.position
        self.position = position + 4
        self.ref_places.append(position)
        return self.refs[_i32(self.data, position)[0]]

    def ref_number(self) -> int:
        """Read a reference as its number, with no check."""
        self.ref_places.append(self.position)
        return self.i32()

    def string(self) -> str:
        data, start = self.data, self.position + 4
        length = _i32(data, start - 4)[0]
        if length == 0:
            self.position = start
            return ""
        self.position = end = start + (length if length > 0 else -2 * length)
        if end > self.end or data[end - 1] or (length < 0 and data[end - 2]):
            raise DecodeError("a string has no end")
        return narrow_text(data[start : end - 1]) if length > 0 else wide_text(data[start : end - 2])

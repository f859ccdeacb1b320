"""The versions of a format, and the engine releases that write each."""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, Self

from pakfs.unreal.engine import RELEASES, Engine, parse_engine


class ReleaseRange(NamedTuple):
    first: str
    last: str
    between: bool = False  # no release writes the version: it came after the first, and before the last

    @cache  # noqa: B019 (the ranges are constants)
    def engines(self) -> tuple[Engine, ...]:
        return RELEASES[
            RELEASES.index(parse_engine(self.first)) : RELEASES.index(parse_engine(self.last)) + 1
        ]

    def __str__(self) -> str:
        if self.between:
            return f"between UE {self.first} and {self.last}"
        if self.first == "4.0":
            return f"UE {self.last} or older"
        return f"UE {self.first}" + (f" to {self.last}" if self.last != self.first else "")


class FormatVersion(IntEnum):
    """An enum whose members are each given as a number and a `ReleaseRange`."""

    releases: ReleaseRange

    def __new__(cls, number: int, releases: Any = None) -> Self:
        member = int.__new__(cls, number)
        member._value_, member.releases = number, releases
        return member

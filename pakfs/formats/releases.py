"""The engine releases that write one version of a format."""

from functools import cache
from typing import NamedTuple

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

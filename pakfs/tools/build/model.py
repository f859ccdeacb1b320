"""What the user asks for, and what an input turns out to hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.pak.writing.content import Content
from pakfs.tools.build.game import KnownGame


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The options of `pakfs-build`. None means that one was not given."""

    input: str
    output: str
    mount_point: str | None = None
    compression: str | None = None
    level: int | None = None
    patch: bool = False
    pak_version: str | None = None
    like: str | None = None
    encrypt: str | None = None
    exclude: Sequence[str] = ()
    force: bool = False


class Origin(NamedTuple):
    """The archives whose tree an input shows."""

    mount_point: str | None  # None for several archives
    relative: bool  # whether the input's paths leave the mount point out
    version: str | None  # of the newest pak


@dataclass(slots=True)
class Input:
    files: dict[str, Content]
    origin: Origin | None = None  # None for a plain folder
    game: KnownGame | None = None
    deleted: list[str] = field(default_factory=list)
    overlay: str | None = None  # set for a patch
    subfolder: str = ""  # of a mount, with its slash; the paths begin with it
    is_live: bool = False

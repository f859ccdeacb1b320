"""What the user asks for, and what an input turns out to hold."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pakfs.formats.content import Content
from pakfs.sources.origin import Sidecar
from pakfs.tools.packing.game import KnownGame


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


@dataclass(slots=True)
class Input:
    files: dict[str, Content]
    origin: Sidecar | None = None  # None for a plain folder
    game: KnownGame | None = None
    deleted: list[str] = field(default_factory=list)
    overlay: str | None = None  # set for a patch
    subfolder: str = ""  # of a mount, with its slash; the paths begin with it
    is_live: bool = False

"""What the user asks for, and what an input turns out to hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pakfs.formats.content import Content
from pakfs.sources.kinds import NamedFolder
from pakfs.tools.packing.game import KnownGame
from pakfs.tree.origin import Origin
from pakfs.unreal.engine import Engine


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The options of `pakfs-build`. None means that one was not given."""

    input: str
    output: str
    game: Sequence[str] = ()
    mappings: str | None = None
    engine: Engine | None = None
    mount_point: str | None = None
    compression: str | None = None
    level: int | None = None
    patch: bool = False
    pak_version: str | None = None
    like: str | None = None
    encrypt: str | None = None
    exclude: Sequence[str] = ()
    force: bool = False
    key_guid: str | None = None
    block_size: int | None = None
    base: Sequence[str] = ()
    chunk: Sequence[str] = ()
    sign: bool = False
    dry_run: bool = False


@dataclass(slots=True)
class Input:
    """Files and deletions by their paths in the game. Each stage of a build changes it in place."""

    files: dict[str, Content]
    deleted: list[str] = field(default_factory=list)
    game: KnownGame | None = None
    origin: Origin | None = None  # None for a plain folder that is the game's root
    is_archive: bool = False
    has_pathless: bool = False  # whether the caller has chunks with no path to add to the container
    is_patch: bool = False  # whether what equals the game's stays out
    folder: NamedFolder = field(default_factory=NamedFolder)
    source: KnownGame | None = None  # the archives that the files come from, which may be the game's
    overlay: str | None = None  # the folder that a patch was read from
    prefix: str = ""  # what was put in front of the paths that the input shows
    subfolder: str = ""  # of a mount, with its slash; the paths begin with it
    untouched: set[str] = field(default_factory=set)  # folded; they equal their recorded originals
    carried: list[str] = field(default_factory=list)  # the delete records of the archives that it came from
    switches: frozenset[str] = frozenset()  # those that some line of a response file has
    new_bases: Mapping[str, bytes] = field(default_factory=dict)  # of its sources, to keep after the build
    skipped: list[tuple[str, str]] = field(default_factory=list)  # path and reason

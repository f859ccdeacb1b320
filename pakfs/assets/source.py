"""What the asset layer asks of its caller: a package's files, and a way to the rest of the game."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import NamedTuple, Protocol

from pakfs.support.errors import CorruptError
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import fold


class Blob(Protocol):
    """Bytes that are read on demand. A tree's file node is one."""

    @property
    def size(self) -> int: ...

    def read(self, offset: int, size: int) -> bytes:
        """Return a range; less than `size` bytes only at the end."""


class BytesBlob(NamedTuple):
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self, offset: int, size: int) -> bytes:
        return self.data[offset : offset + size]


@dataclass(frozen=True, slots=True)
class Asset:
    """A package with its side files."""

    path: str  # of the `.uasset` or `.umap`, from the game's root
    header: Blob  # that file
    part: Callable[[str], Blob | None] = lambda suffix: None  # a file beside it, by lower-case suffix
    engines: Sequence[Engine] = ()  # the releases that its archive's version suggests; only a hint
    archive: Hashable = None  # packages of one archive mostly share their release
    imported_packages: Callable[[], Sequence[int]] = tuple  # ids from its container's header, for 5.0 to 5.2

    @classmethod
    def of(cls, path: str, parts: Mapping[str, bytes], engines: Sequence[Engine] = ()) -> "Asset":
        """Make an asset from bytes, by suffix. `parts` holds the header too."""
        blobs = {suffix: BytesBlob(data) for suffix, data in parts.items()}
        return cls(path, blobs[split_part(path)[1]], blobs.get, engines)

    def with_parts(self, parts: Mapping[str, bytes]) -> "Asset":
        """Return the asset as an edit leaves it. `parts` has the files that changed, by lower-case suffix."""
        blobs = {suffix: BytesBlob(data) for suffix, data in parts.items()}
        header = blobs.get(fold(self.path[self.path.rindex(".") :]), self.header)
        return replace(self, header=header, part=lambda suffix: blobs.get(suffix) or self.part(suffix))


class ScriptObjectChunks(NamedTuple):
    """The chunks of `global.utoc` that name the objects of C++ code."""

    table: bytes
    names: bytes | None = None  # in UE4 the names are a chunk of their own


class Resolver:
    """The rest of the game. This base class knows nothing, as for a package on its own.

    The methods are safe to call from any thread, and cache nothing.
    """

    engine: Engine | None = None  # what the user stated, which beats all detection

    def by_name(self, name: str) -> Asset | None:
        """Find a package such as `/Game/Items/DT_Items`, in any ASCII case."""
        return None

    def by_id(self, package_id: int) -> Asset | None:
        """Find a Zen package by its `FPackageId`."""
        return None

    def by_path(self, path: str) -> Asset | None:
        """Find any file, such as a package or a `.locmeta`, by its path from the game's root."""
        return None

    def listing(self, folder: str) -> Sequence[str]:
        """Return the names in a folder of the game, those of folders with a `/` after them."""
        return ()

    def edited_texts(self) -> bytes:
        """Return the mod's edited text views of packages, joined, to be searched."""
        return b""

    def releases(self) -> Sequence[Engine]:
        """Return the releases that the game's archives suggest, oldest first."""
        return ()

    def script_objects(self) -> ScriptObjectChunks | None:
        return None

    def likely_modules(self) -> Sequence[str]:
        """Return the C++ modules in which to look for the mappings' types, if there are no script objects."""
        return ()

    def mappings(self) -> tuple[str, bytes] | None:
        """Return the name and the bytes of the `.usmap`."""
        return None


class EditError(CorruptError):
    """An edit cannot be compiled. Each of `problems` names its place, and the build adds the file."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)  # so that it survives pickling
        self.problems = problems

    def __str__(self) -> str:
        return "; ".join(self.problems)


class Compiled(NamedTuple):
    """The files of an asset that an edit changed, by lower-case suffix. Empty if it changed nothing."""

    parts: dict[str, bytes]
    warnings: Sequence[str] = ()
    other_files: Mapping[str, bytes] = MappingProxyType({})  # outside the asset, by path from the game's root

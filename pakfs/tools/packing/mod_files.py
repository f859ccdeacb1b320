"""What the user asks for, and what a build holds between its stages."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pakfs.formats.content import Content
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.keys import KeyRing
from pakfs.sources.install import NO_GAME
from pakfs.sources.kinds import NamedFolder
from pakfs.sources.mappings import check_mappings, find_mappings
from pakfs.tools.history import History, Learnt
from pakfs.tree.asset_files import AssetFiles, asset_key, group_assets
from pakfs.tree.merged.chunks import Chunk
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import Original
from pakfs.unreal.engine import Engine
from pakfs.unreal.paths import fold, join


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    """The options of `pakfs-build`. None means that one was not given."""

    input: str
    output: str
    keys: KeyRing = field(default_factory=KeyRing)
    game: Sequence[str] = ()
    mappings: str | None = None
    engine: Engine | None = None
    mount_point: str | None = None
    compression: str | None = None
    level: int | None = None
    patch: bool = False
    pak_version: str | None = None
    settings_from: str | None = None  # --like
    encrypt: str | None = None
    exclude: Sequence[str] = ()
    force: bool = False
    key_guid: str | None = None
    block_size: int | None = None
    old_release: Sequence[str] = ()  # --base
    chunk: Sequence[str] = ()
    sign: bool = False
    dry_run: bool = False


@dataclass(frozen=True)
class Input:
    """Where a build's files came from."""

    request: Request
    folder: NamedFolder = field(default_factory=NamedFolder)
    archives: GameInstall = NO_GAME  # those that hold the files or lie under them, which may be the game's
    origin: Origin | None = None  # None for a plain folder that is the game's root
    is_archive: bool = False
    overlay: str | None = None  # the folder that a patch was read from
    prefix: str = ""  # what was put in front of the paths that the input shows
    subfolder: str = ""  # of a mount, with its slash; the paths begin with it
    switches: frozenset[str] = frozenset()  # those that some line of a response file has
    is_merge: bool = False  # a merged mod must act as its parts did, so copies and views stay as they are

    @property
    def is_patch(self) -> bool:
        """Whether files that equal the game's stay out."""
        return self.request.patch or self.overlay is not None

    @cached_property
    def mappings(self) -> str | None:
        request, folder = self.request, self.folder
        given = check_mappings(request.mappings) if request.mappings else folder.mappings
        return given or find_mappings(request.game or folder.sources)

    @cached_property
    def history(self) -> History:
        return History(self.folder, self.request.input)

    def digest(self, path: str) -> str | None:
        """Return the digest that a file had when it was extracted, if that was noted."""
        return self.folder.digests.get(path.removeprefix(self.prefix))

    def original(self, path: str) -> Original | None:
        """Return the overlay's record of the packed file that a loose one has replaced."""
        metadata = self.folder.metadata
        return metadata.originals.get(fold(path[len(self.prefix) :])) if metadata else None


class PlannedChunk(NamedTuple):
    """The place of a file in a container. A package also has a name and a store entry."""

    id: bytes
    name: str = ""
    entry: StoreEntry | None = None


@dataclass(frozen=True)
class ModFiles:
    """A mod's files and deletions, by their paths in the game."""

    input: Input
    files: Mapping[str, Content]
    deleted: Sequence[str] = ()
    carried: Sequence[str] = ()  # the delete records of the archives that the files came from
    pathless: Mapping[bytes, Chunk] = field(default_factory=dict)  # chunks such as shader code, by id
    skipped: Sequence[tuple[str, str]] = ()  # each path that was left out unasked, with the reason
    notes: Sequence[str] = ()  # lines for the user that are no warnings
    learnt: Learnt = field(default_factory=Learnt)  # of the edits, for their folder to keep after the build
    mount_point: str = DEFAULT_MOUNT_POINT
    container: ContainerSettings | None = None  # None while a pak will do
    chunks: Mapping[str, PlannedChunk] = field(default_factory=dict)  # by path: what goes into the container

    @cached_property
    def assets(self) -> Mapping[str, AssetFiles[Content]]:
        return group_assets(self.files)

    @property
    def packages(self) -> list[AssetFiles[Content]]:
        """The packages of which the mod has at least one part."""
        return [asset for asset in self.assets.values() if asset.is_package and asset.parts]

    def asset(self, path: str) -> AssetFiles[Content]:
        """Return the asset that a path belongs to. It has no parts if the mod lacks it."""
        return self.assets.get(asset_key(path)) or AssetFiles.empty(path)

    def with_files(self, files: Mapping[str, Content]) -> "ModFiles":
        """Return the mod with these files added or replaced."""
        return replace(self, files={**self.files, **files}) if files else self

    def without(self, paths: Collection[str], reason: str | None = None) -> "ModFiles":
        """Return the mod less these files. With a reason, the build lists them as left out."""
        files = {path: content for path, content in self.files.items() if path not in paths}
        skipped = [*self.skipped, *((path, reason) for path in paths if reason)]
        return replace(self, files=files, skipped=skipped)

    def moved(self, cut: int, prefix: str) -> "ModFiles":
        """Return the mod with `prefix` in the place of the first `cut` characters of each path."""
        input = self.input
        subfolder = input.subfolder and prefix + input.subfolder[cut:]
        return replace(
            self,
            input=replace(input, subfolder=subfolder, prefix=input.prefix and prefix),
            files={prefix + path[cut:]: content for path, content in self.files.items()},
            deleted=[prefix + path[cut:] for path in self.deleted],
            carried=[prefix + path[cut:] for path in self.carried],
        )

    def respelled(self) -> "ModFiles":
        """Return the mod with one spelling of each folder."""
        deleted = in_one_spelling(self.deleted)
        paths = in_one_spelling(self.files, model=deleted)
        return replace(self, files=dict(zip(paths, self.files.values(), strict=True)), deleted=deleted)


def in_one_spelling(paths: Iterable[str], model: Iterable[str] = ()) -> list[str]:
    """Spell each folder as it first appears. A loose folder overrides in any case, but an archive has one."""
    spellings: dict[str, str] = {}

    def spelled(path: str) -> str:
        folder, _, name = path.rpartition("/")
        if folder and fold(folder) not in spellings:
            spellings[fold(folder)] = spelled(folder)
        return join(folder and spellings[fold(folder)], name)

    for path in model:
        spelled(path)
    return list(map(spelled, paths))

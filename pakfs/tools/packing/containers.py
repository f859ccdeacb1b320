"""The chunk id and store entry of each file that goes into a container."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pakfs.formats.archive import Archive
from pakfs.formats.content import Content
from pakfs.formats.iostore.chunk_id import TYPE_OF_SUFFIX, ChunkId, ChunkType, package_chunk_id
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.formats.iostore.writing.writer import ContainerWriter, NewChunk
from pakfs.formats.writer import Totals
from pakfs.support.atomic import Target
from pakfs.support.errors import CorruptError, UsageError, log
from pakfs.support.processes import Advance
from pakfs.tools.packing.changes import by_asset
from pakfs.tools.packing.contents import ChunkContent, EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import is_package, package_name, split_part
from pakfs.unreal.paths import fold, prefix_of


@dataclass(slots=True)
class NewContainer:
    settings: ContainerSettings
    mount_point: str
    chunks: list[NewChunk] = field(default_factory=list)  # in the order of their data
    entries: dict[int, StoreEntry] = field(default_factory=dict)  # by package id
    package_names: list[str] = field(default_factory=list)

    def add_pathless(
        self, raw: bytes, archive: Archive, ref: int, source: KnownGame, game: KnownGame | None
    ) -> None:
        """Copy a chunk that has only its id. If it replaces a file of the game, it gets that file's path."""
        prefix, path = prefix_of(self.mount_point), (game.path_of_chunk(raw) if game else None) or ""
        inner = path[len(prefix) :] if fold(path).startswith(fold(prefix)) else ""
        self.chunks.append(NewChunk(inner or None, ChunkContent(archive, ref), raw))
        chunk_id = ChunkId.unpack(raw)
        if chunk_id.type(self.settings.ue4) is ChunkType.PACKAGE:
            # A patch may leave its packages' entries to the game's header.
            entries = (one.store_entry(chunk_id.owner, archive) for one in (source, game) if one)
            if entry := next(filter(None, entries), None):
                self.entries[chunk_id.owner] = entry

    def write(self, utoc: Target, ucas: Target, advance: Advance) -> Totals:
        writer = ContainerWriter(utoc, ucas, self.mount_point, self.settings)
        writer.add_chunks(self.chunks, advance)
        return writer.finish(self.entries, self.package_names)


class ChunkPlan:
    """Turns files into chunks. `game` has those that they replace, and `source` those that they come from."""

    def __init__(self, settings: ContainerSettings, game: KnownGame | None, source: KnownGame | None) -> None:
        self._settings = settings
        self._game = game
        self._source = source
        self.ids: dict[str, bytes] = {}  # by path, for all that goes into a container
        self._packages: dict[str, tuple[int, str, StoreEntry]] = {}

    def take(
        self, files: dict[str, Content], paths: Iterable[str], engines: Sequence[Engine], grafts: bool = True
    ) -> None:
        """Give these files their ids. Each legacy pair in `files` is replaced by its Zen package."""
        assets = by_asset(paths)
        headers: dict[str, str | None] = {}
        for parts in assets.values():
            data = next((path for path in parts if split_part(path)[1] == ".uexp"), None)
            own = [path for path in parts if is_package(path) and not self._is_optional(path, files[path])]
            if len(own) > 1:
                raise UsageError(f"{own[0]} and {own[1]} would be one package in a container; leave one out")
            if data and not own:
                raise CorruptError(
                    f"{data}: it needs the .uasset or .umap that it belongs to; put that beside it"
                )
            headers.update(dict.fromkeys(own, data))
        if headers:
            from pakfs.tools.packing.packages import PackagePreparer

            preparer = PackagePreparer(self._game, self._source, engines, grafts)
            for package in preparer.prepare_all(files, headers):
                self._packages[package.path] = package.package_id, package.name, package.entry
        for parts in assets.values():
            owner = next((self._packages[path][0] for path in parts if path in self._packages), None)
            for path in filter(files.__contains__, parts):
                self.ids[path] = self._id_of(path, files[path], owner)

    def _known_id(self, path: str, content: Content) -> bytes | None:
        """Return the id that the game gives to a path, or else the one that a chunk came with."""
        claims = reversed(self._game.merged.claims(path)) if self._game else ()
        own = [content.entry] if isinstance(content, EntryContent) else []
        for entry in (*claims, *(entry for entry in own if fold(entry.path) == fold(path))):
            if entry.archive.toc_version and has_ue4_types(entry.archive) == self._settings.ue4:
                return entry.chunk_id
        return None

    def _is_optional(self, path: str, content: Content) -> bool:
        """An `.o.uasset` holds editor data under its package's id, and is no package of its own."""
        known = self._known_id(path, content) if fold(split_part(path)[0]).endswith(".o") else None
        return known is not None and any(ChunkId.unpack(known).sub_index)

    def _id_of(self, path: str, content: Content, owner: int | None) -> bytes:
        suffix = split_part(path)[1]
        is_plain = owner is not None and suffix in TYPE_OF_SUFFIX
        if not is_plain and (known := self._known_id(path, content)):
            return known
        try:
            return package_chunk_id(owner or self._lone_owner(path), suffix, ue4=self._settings.ue4)
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def _lone_owner(self, path: str) -> int:
        """Return the id of the package whose bulk data comes without it."""
        header = self._game.zen_header(path) if self._game else None
        if header and (raw := header.chunk_id):
            return ChunkId.unpack(raw).owner
        name = package_name(path)
        if name is None:
            raise UsageError("it lies in no Content folder, so no package owns it; check --mount-point")
        if self._game and self._game.is_complete:
            log.warning("%s: neither the game nor the mod has its package, so nothing will read it", path)
        elif not name.startswith(("/Game/", "/Engine/")):
            log.warning(
                "%s: taken to belong to %s, but a plugin may have another name; pass --game", path, name
            )
        return name_id(name)

    def container(self, mount_point: str, files: dict[str, Content], cut: int) -> NewContainer:
        """`cut` is the length of what the mount point stands for in the paths."""
        new = NewContainer(self._settings, mount_point)
        for path in sorted(files, key=lambda path: (path not in self._packages, path)):  # as the engine does
            new.chunks.append(NewChunk(path[cut:], files[path], self.ids[path]))
            if path in self._packages:
                package_id, name, new.entries[package_id] = self._packages[path]
                new.package_names.append(name)
        return new

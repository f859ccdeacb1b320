"""Give each file that goes into a container its chunk id and store entry, and gather the container."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from pakfs.formats.content import Content
from pakfs.formats.iostore.chunk_id import TYPE_OF_SUFFIX, ChunkId, ChunkType, package_chunk_id
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.formats.iostore.writing.writer import ContainerWriter, NewChunk
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.formats.writer import Totals
from pakfs.support.atomic import Target
from pakfs.support.errors import CorruptError, UsageError, log
from pakfs.support.processes import Advance
from pakfs.tools.mod_archives import is_container_header
from pakfs.tools.packing.contents import ChunkContent, EntryContent
from pakfs.tools.packing.mod_files import ModFiles, PlannedChunk
from pakfs.tools.packing.packages import PackagePreparer, PreparedPackage
from pakfs.tree.asset_files import AssetFiles, asset_key, group_assets
from pakfs.tree.merged.chunks import Chunk
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.search import files_by_id
from pakfs.unreal.binary import U64
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import is_package, package_name, split_part
from pakfs.unreal.paths import first_of, fold, prefix_of


class NewContainer(NamedTuple):
    settings: ContainerSettings
    mount_point: str
    chunks: list[NewChunk]  # in the order of their data
    entries: dict[int, StoreEntry]  # by package id
    package_names: list[str]

    def write(self, utoc: Target, ucas: Target, advance: Advance) -> Totals:
        writer = ContainerWriter(utoc, ucas, self.mount_point, self.settings)
        writer.add_chunks(self.chunks, advance)
        return writer.finish(self.entries, self.package_names)


def into_container(
    mod: ModFiles,
    paths: Iterable[str],
    game: GameInstall,
    settings: ContainerSettings,
    engines: Sequence[Engine],
    grafts: bool = True,
) -> ModFiles:
    """Return the mod with these paths planned as chunks. Each legacy pair of them becomes a Zen package."""
    ids, files = _ChunkIds(game, settings.ue4), {path: mod.files[path] for path in paths}
    headers = dict(filter(None, map(ids.header_of, group_assets(files).values())))
    packages: Mapping[str, PreparedPackage] = {}
    if headers:
        mod, packages = PackagePreparer(mod.input, game, engines, grafts).prepare_all(mod, headers)
    owners = {asset_key(path): package.package_id for path, package in packages.items()}
    chunks = {}
    for path in filter(mod.files.__contains__, files):
        raw, package = ids.id_of(path, mod.files[path], owners.get(asset_key(path))), packages.get(path)
        chunks[path] = PlannedChunk(raw, package.name, package.entry) if package else PlannedChunk(raw)
    taken = {chunk.id for chunk in chunks.values()}
    pathless = {raw: chunk for raw, chunk in mod.pathless.items() if raw not in taken}
    return replace(mod, container=settings, chunks=chunks, pathless=pathless)


class _ChunkIds:
    """Finds the id of each file: the game's for that path, the one that it came with, or a new one."""

    def __init__(self, game: GameInstall, ue4: bool) -> None:
        self._game, self._ue4 = game, ue4

    def header_of(self, asset: AssetFiles[Content]) -> tuple[str, str | None] | None:
        """Return the path of an asset's package and that of its `.uexp`, or None if it has no package."""
        data = asset.paths.get(".uexp")
        own = [
            path
            for suffix, path in asset.paths.items()
            if is_package(suffix) and not self._is_optional(path, asset.parts[suffix])
        ]
        if len(own) > 1:
            raise UsageError(f"{own[0]} and {own[1]} would be one package in a container; leave one out")
        if data and not own:
            raise CorruptError(
                f"{data}: it needs the .uasset or .umap that it belongs to; put that beside it"
            )
        return (own[0], data) if own else None

    def id_of(self, path: str, content: Content, owner: int | None) -> bytes:
        suffix = split_part(path)[1]
        is_plain = owner is not None and suffix in TYPE_OF_SUFFIX
        if not is_plain and (known := self._known_id(path, content)):
            return known
        if owner is not None and not is_plain and isinstance(content, EntryContent) and content.chunk_id:
            return U64.pack(owner) + content.chunk_id[U64.size :]  # a copy's `.001.ubulk`
        try:
            return package_chunk_id(owner or self._lone_owner(path), suffix, ue4=self._ue4)
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None

    def _known_id(self, path: str, content: Content) -> bytes | None:
        own = [content.entry] if isinstance(content, EntryContent) else []
        for entry in (*reversed(self._game.claims(path)), *(e for e in own if fold(e.path) == fold(path))):
            if entry.archive.toc_version and has_ue4_types(entry.archive) == self._ue4:
                return entry.chunk_id
        return None

    def _is_optional(self, path: str, content: Content) -> bool:
        """Tell whether this is an `.o.uasset`, which holds editor data under its package's id."""
        known = self._known_id(path, content) if fold(split_part(path)[0]).endswith(".o") else None
        return known is not None and any(ChunkId.unpack(known).sub_index)

    def _lone_owner(self, path: str) -> int:
        """Return the id of the package whose bulk data comes without it."""
        if (header := self._game.zen_header(path)) and (raw := header.chunk_id):
            return ChunkId.unpack(raw).owner
        name = package_name(path)
        if name is None:
            raise UsageError("it lies in no Content folder, so no package owns it; check --mount-point")
        if self._game.is_complete:
            log.warning("%s: neither the game nor the mod has its package, so nothing will read it", path)
        elif not name.startswith(("/Game/", "/Engine/")):
            cause = f"taken to belong to {name}, but a plugin may have another name"
            log.warning("%s: %s; pass --game", path, cause)
        return name_id(name)


def new_container(mod: ModFiles, settings: ContainerSettings, game: GameInstall) -> NewContainer:
    """Gather a mod's chunks. The packages come first, as the engine orders them."""
    prefix = prefix_of(mod.mount_point)
    new = NewContainer(settings, DEFAULT_MOUNT_POINT + prefix, [], {}, [])
    for path in sorted(mod.files.keys() & mod.chunks, key=lambda path: (not mod.chunks[path].name, path)):
        raw, name, entry = mod.chunks[path]
        new.chunks.append(NewChunk(path[len(prefix) :], mod.files[path], raw))
        if entry is not None:
            new.entries[ChunkId.unpack(raw).owner] = entry
            new.package_names.append(name)
    games_files = files_by_id(game.installed, game.installed.layers, set(mod.pathless))
    for raw, (layer, ref) in mod.pathless.items():
        if has_ue4_types(layer.archive) != settings.ue4:
            raise UsageError(f"{layer.path}: its chunk {raw.hex()} has no path, and is for another engine")
        path, chunk_id = games_files[raw].path if raw in games_files else "", ChunkId.unpack(raw)
        inner = path[len(prefix) :] if fold(path).startswith(fold(prefix)) else ""
        new.chunks.append(NewChunk(inner or None, ChunkContent(layer.archive, ref), raw))
        if chunk_id.type(settings.ue4) is ChunkType.PACKAGE:
            # A patch may leave its packages' entries to the game's header.
            entries = (side.store_entry(chunk_id.owner, layer.archive) for side in (mod.input.archives, game))
            if entry := next(filter(None, entries), None):
                new.entries[chunk_id.owner] = entry
    return new


def pathless_chunks(layer: Layer) -> Iterator[tuple[bytes, Chunk]]:
    """Yield a container's chunks that have no path, such as shader code, with their ids."""
    archive = layer.archive
    ue4 = bool(archive.toc_version) and has_ue4_types(archive)
    for _, ref in archive.pathless() if archive.toc_version and archive.unnamed else ():
        raw = archive.chunk_id(ref) or b""
        # A new container needs neither.
        if not (
            is_container_header(raw, archive) or ChunkId.unpack(raw).type(ue4) is ChunkType.SCRIPT_OBJECTS
        ):
            yield raw, Chunk(layer, ref)


def warn_of_pathless(archives: GameInstall, cure: str) -> None:
    if holders := [layer.path for layer in archives.installed.layers if any(pathless_chunks(layer))]:
        cause = "its chunks that have no path, such as shader code, are not packed"
        log.warning("%s: %s; %s", first_of(holders), cause, cure)

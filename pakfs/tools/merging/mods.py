"""Open mods, in load order and with their files under the game's paths, and the game that they change."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from pakfs.assets.source import Asset
from pakfs.assets.views.decoder import Decoder
from pakfs.formats.archive import DELETED, Archive
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.keys import KeyRing
from pakfs.sources.install import open_install
from pakfs.support.errors import CorruptError, UsageError, log
from pakfs.tools.mod_resolver import ModResolver
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.mod_files import Input, Request
from pakfs.tree.merged.chunks import Chunk
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.layers import Layer, patch_bonus
from pakfs.tree.merged.merge import in_place_of
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.search import replaced_by_id
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import HEADER_SUFFIXES
from pakfs.unreal.paths import first_of, fold

Parts = dict[str, Entry]  # an asset's files by lower-case suffix; any other file has the empty one


class Mod(NamedTuple):
    path: str  # of its pak, or of its container if it has none
    entries: list[Entry]  # files and delete records
    pathless: dict[bytes, Chunk]  # by id


class ModsAndGame:
    """The named mods, lowest rank first, and the game without them or any other mod."""

    def __init__(self, sources: Sequence[str], request: Request, keys: KeyRing) -> None:
        for folder in filter(os.path.isdir, sources):  # among others, one with no archive would pass unseen
            open_install([folder], keys, named=True)
        self.named = open_install(sources, keys, named=True)
        for failure in self.named.installed.failures:  # or that mod's edits would be lost
            raise failure.error
        replaced = [request.output, *(layer.path for layer in self.named.layers)]
        self.game = open_install(request.game, keys, replaced=replaced, named=True, loose=True)
        tree = self.game.tree(Role.GAME, Role.IN_DOUBT)
        if not tree.layers:
            cure = "name the game's folder with --game"
            raise UsageError(f"{', '.join(request.game)}: there are only mods; {cure}")
        self.input = Input(request, keys, archives=self.named, is_merge=True)
        self.mods = _list_mods(self.named, tree)
        # A mod's table may have rows of a struct that the mod itself brings.
        entries = (entry for mod in self.mods for entry in mod.entries if entry.size != DELETED)
        self._files = {entry.path: EntryContent(entry) for entry in entries}
        self._resolver = ModResolver(tree, self._files, self.input.mappings, request.engine)
        self.decoder = Decoder(self._resolver)

    def games_parts(self, path: str) -> Parts:
        """Return the asset that the mods' changes count from.

        An archive in doubt may be an earlier merge of these mods, against which each would undo the others.
        So it stands in only for what the game's own lack, and only if it has more than the mods do.
        """
        parts = self.game.asset(path, Role.GAME).parts or self.game.asset(path, Role.IN_DOUBT).parts
        return {} if any(entry.archive in self._merges for entry in parts.values()) else parts

    @cached_property
    def _merges(self) -> set[Archive]:
        """The archives in doubt that have nothing but files which the mods have too."""
        paths = set(map(fold, self._files))
        return {
            archive
            for archive in self.game.archives(Role.IN_DOUBT)
            if self.game.archives(Role.GAME) and archive in self.game.installed.archives
            if all(fold(entry.path) in paths for entry in self.game.tree_of([archive]).entries())
        }

    def warn_of_doubt(self, paths: Iterable[str]) -> None:
        """Say what was made of each archive in doubt that has one of these assets."""
        by_verdict = defaultdict(list)
        for path in paths if self.game.archives(Role.GAME) else ():
            if entry := next(iter(self.game.asset(path, Role.IN_DOUBT).parts.values()), None):
                by_verdict[entry.layer.path, entry in self.games_parts(path).values()].append(path)
        for (archive, is_used), assets in by_verdict.items():
            if is_used:
                cause = f"it alone has {first_of(assets)}, so it is taken for a part of the game"
                cure = "if it is a mod, move it to a folder ~mods, and run this again"
            else:
                cause = f"it is taken for a mod, so changes to {first_of(assets)} count from the game's own"
                cure = "if it is an update, look over the result"
            log.warning("%s: %s; %s", archive, cause, cure)

    def asset(self, parts: Parts) -> Asset:
        """Return the asset that has these files, of the game or of a mod."""
        header = next((parts[suffix] for suffix in ("", *HEADER_SUFFIXES) if suffix in parts), None)
        if header is None:
            raise CorruptError("neither the mod nor the game has its .uasset")
        holder = self.named if header.archive in self.named.installed.archives else self.game

        def imported_packages() -> Sequence[int]:
            owner = ChunkId.unpack(header.chunk_id).owner if header.chunk_id else 0
            entry = holder.store_entry(owner, header.archive) or self.game.store_entry(owner, header.archive)
            return entry.imported_packages if entry else ()

        return replace(self._resolver.asset_of(header), part=parts.get, imported_packages=imported_packages)


def _list_mods(named: GameInstall, game: MergedTree) -> list[Mod]:
    """Group a pak and the container of its name as one mod. Those not installed rank as in one folder."""
    by_stem: dict[str, list[Layer]] = defaultdict(list)
    for layer in named.layers:
        by_stem[os.path.splitext(os.path.abspath(layer.path))[0]].append(layer)
    stems = list(by_stem)
    if not all("paks" in fold(stem).split(os.sep) for stem in stems):
        stems.sort(key=lambda stem: (patch_bonus(stem + ".pak"), fold(os.path.basename(stem) + ".pak")))
    mods = []
    for stem in stems:
        mod = Mod(min(by_stem[stem], key=lambda layer: not layer.archive.pak_version).path, [], {})
        for layer in by_stem[stem]:
            _add_layer(mod, layer, named.tree_of([layer.archive]), game)
        mods.append(mod)
    return mods


def _add_layer(mod: Mod, layer: Layer, alone: MergedTree, game: MergedTree) -> None:
    """Add a layer's files to `mod`. Chunks are matched to the game's paths by id, as the engine does."""
    replaced = replaced_by_id(game, set(game.layers), alone, set(alone.layers))
    entries = [entry for entry in alone.entries() if entry.chunk_id not in replaced]
    named = {entry.chunk_id for entry in entries}
    for ref, chunk_id in enumerate(layer.archive.chunk_ids()):
        if theirs := replaced.get(chunk_id):
            entries.append(in_place_of(theirs, Chunk(layer, ref)))
        elif chunk_id not in named and not _is_header(chunk_id, layer):
            mod.pathless[chunk_id] = Chunk(layer, ref)
    mod.entries.extend(entries)


def _is_header(raw: bytes, layer: Layer) -> bool:
    """Tell whether a chunk is a container's header. Some tools write UE5's type for it in UE4 too."""
    chunk_id = ChunkId.unpack(raw)
    if chunk_id.owner == layer.archive.container_id:
        return chunk_id.type_number in (ChunkType.CONTAINER_HEADER.in_ue4, ChunkType.CONTAINER_HEADER.in_ue5)
    return chunk_id.type(has_ue4_types(layer.archive)) is ChunkType.CONTAINER_HEADER

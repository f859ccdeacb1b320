"""Read a mod's archives as a game does: a pak and its container as one, and chunks by their ids."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import TypeVar

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.tree.merged.chunks import Chunk
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.layers import FailedArchive, Layer
from pakfs.tree.merged.merge import in_place_of
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.search import replaced_by_id
from pakfs.tree.merged.tree import MergedTree

Ranked = TypeVar("Ranked", bound=Layer | FailedArchive)
_HEADER_TYPES = (ChunkType.CONTAINER_HEADER.in_ue4, ChunkType.CONTAINER_HEADER.in_ue5)


def by_mod(archives: Iterable[Ranked]) -> dict[str, list[Ranked]]:
    """Group archives by their absolute paths less the suffix, which a pak and its container share."""
    mods = defaultdict(list)
    for archive in archives:
        mods[os.path.splitext(os.path.abspath(archive.path))[0]].append(archive)
    return mods


def under_games_paths(
    mod: MergedTree, game: MergedTree, theirs: Collection[Layer]
) -> tuple[list[Entry], dict[bytes, Chunk]]:
    """Return a mod's files and delete records, and by id its chunks that have no path, less its header.

    A chunk with the id of a file of `theirs` gets that file's path, as the engine goes by ids.
    """
    replaced = replaced_by_id(game, theirs, mod, set(mod.layers))
    entries = [entry for entry in mod.entries() if entry.chunk_id not in replaced]
    named, pathless = {entry.chunk_id for entry in entries}, {}
    for layer in mod.layers:
        for ref, raw in enumerate(layer.archive.chunk_ids()):
            if raw in replaced:
                entries.append(in_place_of(replaced[raw], Chunk(layer, ref)))
            elif raw not in named and not is_container_header(raw, layer.archive):
                pathless[raw] = Chunk(layer, ref)
    return entries, pathless


def is_container_header(raw: bytes, archive: Archive) -> bool:
    """Tell whether a chunk id is a header's. Some tools write UE5's type for their own in UE4 too."""
    chunk_id = ChunkId.unpack(raw)
    if chunk_id.type_number not in _HEADER_TYPES:
        return False
    is_own = chunk_id.owner == archive.container_id
    return is_own or chunk_id.type(has_ue4_types(archive)) is ChunkType.CONTAINER_HEADER


def imported_ids(header: Entry, mods: GameInstall, game: GameInstall) -> Sequence[int]:
    """Return the ids of the packages that one imports, by its mod's store entry or else the game's."""
    owner = ChunkId.unpack(header.chunk_id).owner if header.chunk_id else 0
    own = mods.store_entry(owner, header.archive) if header.archive in mods.installed.archives else None
    entry = own or game.store_entry(owner, header.archive)
    return entry.imported_packages if entry else ()

"""The mods that are to be merged, in load order, each with its files under the game's paths."""

import os
from collections import defaultdict
from typing import NamedTuple

from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.tree.merged.chunks import Chunk, is_package_data
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.layers import Layer, patch_bonus
from pakfs.tree.merged.merge import in_place_of
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.paths import fold


class Mod(NamedTuple):
    path: str  # of its pak, or of its container if it has none
    entries: list[Entry]  # files and delete records
    pathless: dict[bytes, Chunk]  # by id


def list_mods(named: GameInstall, game: MergedTree) -> list[Mod]:
    """A pak and the container of the same name are one mod. Those not installed rank as in one folder."""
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
    """A chunk stands for the game's file of the same id, whatever path the mod gives it."""
    entries = list(alone.entries())
    unplaced = {chunk_id: ref for ref, chunk_id in enumerate(layer.archive.chunk_ids())}
    for entry in entries:
        in_game = game.winner(entry.path)
        is_games = entry.chunk_id and any(one.find_chunk(entry.chunk_id) is not None for one in game.archives)
        if not is_games or (in_game and in_game.chunk_id == entry.chunk_id):
            unplaced.pop(entry.chunk_id or b"", None)
    unplaced = {key: ref for key, ref in unplaced.items() if not _is_header(key, layer)}
    entries = [entry for entry in entries if entry.chunk_id not in unplaced]
    for theirs in game.entries() if any(map(is_package_data, unplaced)) else ():
        if (ref := unplaced.pop(theirs.chunk_id or b"", None)) is not None:
            entries.append(in_place_of(theirs, Chunk(layer, ref)))
    mod.entries.extend(entries)
    mod.pathless.update((key, Chunk(layer, ref)) for key, ref in unplaced.items())


def _is_header(raw: bytes, layer: Layer) -> bool:
    """Some tools write UE5's types in a UE4 container, so for the container's own id either counts."""
    chunk_id = ChunkId.unpack(raw)
    if chunk_id.owner == layer.archive.container_id:
        return chunk_id.type_number in (ChunkType.CONTAINER_HEADER.in_ue4, ChunkType.CONTAINER_HEADER.in_ue5)
    return chunk_id.type(has_ue4_types(layer.archive)) is ChunkType.CONTAINER_HEADER

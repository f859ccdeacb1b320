"""Find the mods that clash: on one path, or on the parts of one asset."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pakfs.formats.archive import DELETED
from pakfs.tree.asset_files import group_assets
from pakfs.tree.merged import merge
from pakfs.tree.merged.chunks import is_package_data
from pakfs.tree.merged.layers import Layer, is_mod
from pakfs.tree.merged.nodes import NAMELESS, Entry, Folder, nameless_entry
from pakfs.tree.merged.search import replaced_by_id
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal import globs


@dataclass(frozen=True, slots=True)
class Clash:
    path: str
    identical: bool
    deleted: bool  # whether the winner is a delete record


@dataclass(frozen=True, slots=True)
class SplitAsset:
    asset: str
    parts: dict[str, str]  # the archive that each path comes from


@dataclass(slots=True)
class Conflicts:
    clashes: dict[tuple[str, str], list[Clash]] = field(default_factory=dict)  # by winner and loser
    split_assets: list[SplitAsset] = field(default_factory=list)


def find_conflicts(merged: MergedTree, filters: Iterable[str] = (), with_base: bool = False) -> Conflicts:
    wanted = globs.matcher(filters)
    mods = set(filter(is_mod, merged.layers))
    conflicts = Conflicts()
    contests: list[tuple[Entry, Entry]] = []
    for folder in sorted(_contested_folders(merged, mods, with_base), key=lambda folder: folder.path):
        claims = merge.claims(folder)
        winners = merge.winners(claims)
        contests += _contests(claims, winners, None if with_base else mods)
        for asset, parts in _split_assets(winners, mods, with_base):
            if any(wanted(part.path) for part in parts):
                sources = {part.path: part.layer.path for part in parts}
                conflicts.split_assets.append(SplitAsset(asset, sources))
    for winner, loser in _once_each([*contests, *_nameless_contests(merged, mods)], merged, mods):
        if wanted(winner.path):
            clash = Clash(winner.path, winner.same_bytes(loser), winner.size == DELETED)
            conflicts.clashes.setdefault((winner.layer.path, loser.layer.path), []).append(clash)
    conflicts.clashes = {
        pair: sorted(clashes, key=lambda clash: clash.path)
        for pair, clashes in sorted(conflicts.clashes.items())
    }
    return conflicts


def _contested_folders(merged: MergedTree, mods: set[Layer], with_base: bool) -> set[Folder]:
    """Return the folders in which two archives may meet, so that most of a game's stay closed."""
    by_id = set(merged.root.mod_chunks.layers)
    games = set(merged.layers) - mods - by_id
    folders = {entry.folder for entry in replaced_by_id(merged, games, merged, by_id).values()}
    for folder in merged.folders:
        layers = {part.layer for part in folder.parts}
        if len(layers if with_base else layers & mods) > 1 or layers & by_id:
            folders.add(folder)
    return folders


def _nameless_contests(merged: MergedTree, mods: set[Layer]) -> Iterator[tuple[Entry, Entry]]:
    """Yield the mods' contests for each chunk id, which also finds those that no archive has a path for."""
    for chunk_id, holders in merged.root.mod_chunks.by_id.items():
        chunks = [chunk for chunk in holders if chunk.layer in mods]
        if len(chunks) > 1 and is_package_data(chunk_id):
            *losers, winner = (nameless_entry(chunk_id, chunk, merged.root) for chunk in chunks)
            yield from ((winner, loser) for loser in losers)


def _once_each(
    contests: list[tuple[Entry, Entry]], merged: MergedTree, mods: set[Layer]
) -> Iterator[tuple[Entry, Entry]]:
    """Keep one contest for a chunk that loses under several paths: the game's path, or else a mod's."""

    def preference(contest: tuple[Entry, Entry]) -> tuple[bool, bool]:
        winner, loser = contest
        claims = merged.claims(winner.path) if loser.chunk_id else ()
        return winner.inode == NAMELESS, all(claim.layer in mods for claim in claims)

    seen = set()
    for winner, loser in sorted(contests, key=preference):
        if not loser.chunk_id or (loser.layer, loser.ref) not in seen:
            seen.add((loser.layer, loser.ref))
            yield winner, loser


def _contests(
    claims: list[Entry], winners: dict[str, Entry], among: set[Layer] | None
) -> Iterator[tuple[Entry, Entry]]:
    """Yield each winner with each of its losers."""
    for key, entries in merge.by_name(claims).items():
        by_layer = {entry.layer: entry for entry in entries}
        rivals = [entry for layer, entry in by_layer.items() if among is None or layer in among]
        if len(rivals) > 1:
            winner = winners.get(key) or list(by_layer.values())[-1]
            for loser in rivals:
                if loser.layer is not winner.layer and (winner.size, loser.size) != (DELETED, DELETED):
                    yield winner, loser


def _split_assets(
    winners: dict[str, Entry], mods: set[Layer], with_base: bool
) -> Iterator[tuple[str, list[Entry]]]:
    for asset in group_assets({entry.path: entry for _, entry in sorted(winners.items())}).values():
        parts = list(asset.parts.values())
        # A pak and the container of the same name are one mod.
        origins = {part.layer: os.path.splitext(part.layer.path)[0] for part in parts}
        from_mods = {origin for layer, origin in origins.items() if layer in mods}
        if len(from_mods) > 1 or (with_base and from_mods and len(set(origins.values())) > 1):
            yield asset.stem, parts

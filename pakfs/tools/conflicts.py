"""Find the mods that clash: on one path, or on the parts of one asset."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from pakfs.formats.archive import DELETED
from pakfs.support.errors import PakError
from pakfs.tree.merged import merge
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal import globs
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import fold, join

_MOD_FOLDERS = {"mods", "logicmods", "workshop"}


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


def is_mod(layer: Layer) -> bool:
    """A patch by its name, or any archive in a folder such as `~mods`."""
    folders = fold(os.path.dirname(os.path.abspath(layer.path))).split(os.sep)
    depth = folders[::-1].index("paks") if "paks" in folders else 2
    inner = folders[len(folders) - depth :]
    return layer.rank.is_patch or any(name.startswith("~") or name in _MOD_FOLDERS for name in inner)


def find_conflicts(merged: MergedTree, filters: Iterable[str] = (), with_base: bool = False) -> Conflicts:
    wanted = globs.matcher(filters)
    mods = {layer for layer in merged.layers if is_mod(layer)}
    found = Conflicts()
    for folder in sorted(merged.folders, key=lambda folder: folder.path):
        layers = {part.layer for part in folder.parts}
        if len(layers if with_base else layers & mods) < 2:
            continue
        claims = merge.claims(folder)
        winners = merge.winners(claims)
        for winner, loser in _contests(claims, winners, None if with_base else mods):
            if wanted(winner.path):
                clash = Clash(winner.path, _identical(winner, loser), winner.size == DELETED)
                found.clashes.setdefault((winner.layer.path, loser.layer.path), []).append(clash)
        for asset, parts in _split_assets(winners, mods, with_base):
            if any(wanted(part.path) for part in parts):
                sources = {part.path: part.layer.path for part in parts}
                found.split_assets.append(SplitAsset(join(folder.path, asset), sources))
    found.clashes = {
        pair: sorted(clashes, key=lambda clash: clash.path) for pair, clashes in sorted(found.clashes.items())
    }
    return found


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


def _identical(one: Entry, other: Entry) -> bool:
    """Mods get edited in place, so their stored hashes count only where the contents cannot be read."""
    if one.size != other.size or one.size < 0:
        return False
    with suppress(PakError):
        return one.sha256(verify=False) == other.sha256(verify=False)
    with suppress(PakError):
        return b"" != one.stored_hash() == other.stored_hash()
    return False


def _split_assets(
    winners: dict[str, Entry], mods: set[Layer], with_base: bool
) -> Iterator[tuple[str, list[Entry]]]:
    assets: dict[str, list[Entry]] = defaultdict(list)
    for key, entry in sorted(winners.items()):
        stem, suffix = split_part(key)
        if suffix:
            assets[stem].append(entry)
    for stem, parts in assets.items():
        # A pak and the container of the same name are one mod.
        origins = {part.layer: os.path.splitext(part.layer.path)[0] for part in parts}
        from_mods = {origin for layer, origin in origins.items() if layer in mods}
        if len(from_mods) > 1 or (with_base and from_mods and len(set(origins.values())) > 1):
            yield parts[0].name[: len(stem)], parts

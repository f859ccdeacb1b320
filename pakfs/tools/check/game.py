"""The two sides of a check: a game's archives, and a mod ranked as if it were installed among them."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pakfs.formats.archive import Archive
from pakfs.keys import KeyRing
from pakfs.sources.opening import Source
from pakfs.sources.session import OpenOptions, open_archives
from pakfs.support.errors import UsageError
from pakfs.tools.conflicts import is_mod
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.rank import LoadOrder, Rank
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.paths import fold


class Problem(NamedTuple):
    kind: str
    message: str
    paths: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class GameSide:
    merged: MergedTree

    def archives(self) -> list[Layer]:
        """Return all that have a footer, which says enough of an archive's form without a key."""
        locked = [Layer(failure.archive, failure.rank) for failure in self.merged.failures if failure.archive]
        return [*self.merged.layers, *locked]

    def own_archives(self, mod: MergedTree) -> list[Archive]:
        """Return the game's own, as other mods prove nothing about what it loads."""
        copies = self.copies_of(mod)
        others = [layer for layer in self.archives() if layer not in copies]
        return [layer.archive for layer in [layer for layer in others if not is_mod(layer)] or others]

    def copies_of(self, mod: MergedTree) -> list[Layer]:
        """Return the mod's archives where they lie in the game, or else the older build that they replace."""
        copies = []
        for path in (layer.path for layer in mod.layers):
            name = fold(os.path.basename(path))
            alike = [layer for layer in self.archives() if fold(os.path.basename(layer.path)) == name]
            same = [layer for layer in alike if os.path.realpath(layer.path) == os.path.realpath(path)]
            copies += same or list(filter(is_mod, alike))[-1:]
        return copies

    def ranks_of(self, mod: MergedTree) -> dict[Layer, Rank]:
        """Return for the mod's archives the rank that they have, or would have, in the game."""
        installed = {fold(os.path.basename(layer.path)): layer.rank for layer in self.copies_of(mod)}
        paths = [os.path.abspath(archive.path) for archive in self.own_archives(mod)]
        folders = Counter(os.path.dirname(path) for path in paths)
        paks = max(folders, key=lambda folder: (_is_projects_paks(folder), folders[folder], -len(folder)))
        ranks = {}
        for layer in mod.layers:
            path = os.path.abspath(layer.path)
            if not (_is_projects_paks(paks) and path.startswith(paks + os.sep)):
                path = os.path.join(paks, os.path.basename(path))
            ranks[layer] = installed.get(fold(os.path.basename(path))) or LoadOrder([*paths, path]).rank(path)
        return ranks


def _is_projects_paks(folder: str) -> bool:
    folder = fold(folder).replace(os.sep, "/")
    return folder.endswith("/content/paks") and not folder.endswith("/engine/content/paks")


def open_mod(source: Source, keys: KeyRing, relative: bool = False) -> MergedTree:
    """A pak's path brings the container beside it along; an open file comes alone."""
    if isinstance(source, str) and os.path.isdir(source):
        raise UsageError(f"{source}: MOD must be a .pak or a .utoc; pakfs-build packs a folder")
    merged = open_archives([source], OpenOptions(keys, relative=relative))
    if merged.failures:
        merged.close()
        raise merged.failures[0].error
    return merged

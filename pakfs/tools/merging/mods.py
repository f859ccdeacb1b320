"""Open mods, in load order and with their files under the game's paths, and the game that they change."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from pakfs.assets.source import Asset
from pakfs.assets.views.decoder import Decoder
from pakfs.formats.archive import DELETED, Archive
from pakfs.sources.install import open_install
from pakfs.support.errors import CorruptError, UsageError, log
from pakfs.tools.mod_archives import by_mod, imported_ids, under_games_paths
from pakfs.tools.mod_resolver import ModResolver
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.mod_files import Input, Request
from pakfs.tree.merged.chunks import Chunk
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.layers import patch_bonus
from pakfs.tree.merged.nodes import Entry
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

    def __init__(self, sources: Sequence[str], request: Request) -> None:
        for folder in filter(os.path.isdir, sources):  # among others, one with no archive would pass unseen
            open_install([folder], request.keys, named=True)
        self.named = open_install(sources, request.keys, named=True)
        for failure in self.named.installed.failures:  # or that mod's edits would be lost
            raise failure.error
        replaced = [request.output, *(layer.path for layer in self.named.layers)]
        self.game = open_install(request.game, request.keys, replaced=replaced, named=True, loose=True)
        tree = self.game.tree(Role.GAME, Role.IN_DOUBT)
        if not tree.layers:
            cure = "name the game's folder with --game"
            raise UsageError(f"{', '.join(request.game)}: there are only mods; {cure}")
        self.input = Input(request, archives=self.named, is_merge=True)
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
        imports = partial(imported_ids, header, self.named, self.game)
        return replace(self._resolver.asset_of(header), part=parts.get, imported_packages=imports)


def _list_mods(named: GameInstall, game: MergedTree) -> list[Mod]:
    """Group a pak and the container of its name as one mod. Those not installed rank as in one folder."""
    by_stem = by_mod(named.layers)
    stems = list(by_stem)
    if not all("paks" in fold(stem).split(os.sep) for stem in stems):
        stems.sort(key=lambda stem: (patch_bonus(stem + ".pak"), fold(os.path.basename(stem) + ".pak")))
    mods = []
    for stem in stems:
        archives = [layer.archive for layer in by_stem[stem]]
        path = min(archives, key=lambda archive: not archive.pak_version).path
        mods.append(Mod(path, *under_games_paths(named.tree_of(archives), game, set(game.layers))))
    return mods

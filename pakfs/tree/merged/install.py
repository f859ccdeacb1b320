"""Tell the game's own archives from the mods that are installed among them.

Each archive has one role. The first of these rules that fits gives it:

1. An earlier build: the overlay has recorded it, or it is a mod with the name of the one being built.
2. Another mod: it lies in a folder such as `~mods` or `LogicMods`.
3. The game's: its name does not end in `_P`, or is that of such an archive plus `_P` or `_N_P`, as the
   engine's tools name an update.
4. In doubt: any other `_P`, which may be an update or a mod.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from enum import Enum, auto
from functools import cached_property

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.chunk_id import ChunkId
from pakfs.formats.iostore.header import ContainerHeader, read_container_header
from pakfs.formats.iostore.store import StoreEntry
from pakfs.support import tuning
from pakfs.support.errors import PakError, log
from pakfs.tree.asset_files import AssetFiles, asset_key, find_asset, group_assets
from pakfs.tree.merged import merge
from pakfs.tree.merged.layers import Layer, is_in_mod_folder, is_mod
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import fold

_UPDATE_ENDING = re.compile(r"(_[0-9]+)?_p$")


class Role(Enum):
    GAME = auto()
    MOD = auto()
    EARLIER_BUILD = auto()
    IN_DOUBT = auto()


_STAYING = (Role.GAME, Role.MOD, Role.IN_DOUBT)


class GameInstall:
    """A game's archives, each with its role. A method that is given no roles takes all but earlier builds.

    `is_build` recognises the recorded builds. `replaced` has the paths of the mods that the one being built
    takes the place of, and `mods` the archives that are mods whatever their names. `lacks_sources` says that
    some of the files that were named as the game are gone.
    """

    def __init__(
        self,
        installed: MergedTree,
        is_build: Callable[[Archive], bool] = lambda archive: False,
        replaced: Iterable[str] = (),
        *,
        mods: Collection[Archive] = (),
        lacks_sources: bool = False,
    ) -> None:
        self.installed = installed  # all of them, as a mount shows them
        self.lacks_sources = lacks_sources
        self.recorded_builds = _recorded_builds(installed.archives, is_build)
        # A locked archive is among these, as its footer says enough of its form.
        locked = [Layer(failure.archive, failure.rank) for failure in installed.failures if failure.archive]
        self.layers = sorted([*installed.layers, *locked], key=lambda layer: layer.rank)
        replaced_names = set(map(archive_name, replaced))
        games_names = {archive_name(layer.path) for layer in self.layers if not layer.rank.is_patch}

        def role_of(layer: Layer) -> Role:
            name = archive_name(layer.path)
            if layer.archive in self.recorded_builds or (is_mod(layer) and name in replaced_names):
                return Role.EARLIER_BUILD
            if is_in_mod_folder(layer) or layer.archive in mods:
                return Role.MOD
            is_games = not layer.rank.is_patch or _UPDATE_ENDING.sub("", name) in games_names
            return Role.GAME if is_games else Role.IN_DOUBT

        self._roles = {layer.archive: role_of(layer) for layer in self.layers}
        self._trees = {frozenset(self._roles): installed}
        self._assets: dict[tuple[str, tuple[Role, ...]], dict[str, AssetFiles[Entry]]] = {}
        self._headers: dict[Archive, ContainerHeader | None] = {}

    def role(self, archive: Archive) -> Role:
        return self._roles[archive]

    def archives(self, *roles: Role) -> list[Archive]:
        """Return the archives of these roles, locked ones too, lowest rank first."""
        return [archive for archive, role in self._roles.items() if role in (roles or _STAYING)]

    @cached_property
    def shipped(self) -> list[Archive]:
        """The archives that show which forms the game loads: its own, less updates, which mods imitate.

        If it has none of those, the others stand in.
        """
        games = (layer for layer in self.layers if self.role(layer.archive) is Role.GAME)
        return [layer.archive for layer in games if not layer.rank.is_patch] or self.archives()

    @cached_property
    def containers(self) -> list[Archive]:
        return [archive for archive in self.shipped if archive.toc_version]

    @cached_property
    def is_complete(self) -> bool:
        """Whether it has archives, and each is there and open. Loose files are seldom a whole game."""
        missing = (layer.missing for layer in self.installed.layers)
        has_archives = any(not layer.archive.is_loose for layer in self.layers)
        return has_archives and not (self.lacks_sources or self.installed.failures or any(missing))

    def tree(self, *roles: Role) -> MergedTree:
        return self.tree_of(self.archives(*roles))

    def tree_of(self, archives: Iterable[Archive]) -> MergedTree:
        """Return the tree that would show if only these archives were installed."""
        if (wanted := frozenset(archives)) not in self._trees:
            ranked = [
                layer for layer in self.installed.ranked if layer.archive in wanted or not layer.archive
            ]
            for layer in (layer for layer in ranked if isinstance(layer, Layer)):
                layer.folders[:] = (self._folders[id(listing)] for listing in layer.archive.listings)
            with tuning.loading_index():
                self._trees[wanted] = MergedTree(ranked)
        return self._trees[wanted]

    @cached_property
    def _folders(self) -> dict[int, list[str]]:
        """The folder of each listing, by its `id`. Merging a layer uses up the layer's own list."""
        return {
            id(part.listing): folder.path.split("/") if folder.path else []
            for folder in self.installed.folders
            for part in folder.parts
        }

    def claims(self, path: str, *roles: Role) -> list[Entry]:
        """Return the files and delete records at a path, lowest rank first."""
        claims = self.installed.claims(path)
        return [entry for entry in claims if self._roles[entry.archive] in (roles or _STAYING)]

    def file(self, path: str, *roles: Role) -> Entry | None:
        return merge.winner(self.claims(path, *roles))

    def file_below(self, path: str, is_users: Callable[[Entry], bool]) -> Entry | None:
        """Return the file at a path, passing over the patches on top whose file is the user's own edit."""
        claims = self.claims(path)
        while claims and claims[-1].layer.rank.is_patch and is_users(claims[-1]):
            claims.pop()
        return merge.winner(claims)

    def asset(self, path: str, *roles: Role) -> AssetFiles[Entry]:
        """Return the asset that a path belongs to. It has no parts if these archives lack it."""
        key = fold(path.rpartition("/")[0]), roles
        if key not in self._assets:
            claims = merge.claims(folder) if (folder := self.installed.folder(key[0])) else []
            files = merge.winners(
                entry for entry in claims if self.role(entry.archive) in (roles or _STAYING)
            )
            self._assets[key] = group_assets({entry.path: entry for entry in files.values()})
        return self._assets[key].get(asset_key(path)) or AssetFiles.empty(path)

    def asset_below(self, entry: Entry) -> AssetFiles[Entry]:
        """Return the asset that a file belongs to as the game had it before that file's archive came."""

        def older(path: str) -> Entry | None:
            claims = self.claims(path, Role.GAME)
            return merge.winner(claim for claim in claims if claim.layer.rank < entry.layer.rank)

        return find_asset(entry.path, older)

    def versions(self, path: str, past_updates: bool = False) -> list[Entry]:
        """Return the files at a path from the one that shows down to the game's own, or none if it has none.

        A mod can leave a file out only if it equals all of them, since any other archive may be uninstalled.
        `past_updates` is for a file that the user has edited, whose build may be named like an update.
        """
        claims, versions = self.claims(path), []
        while entry := merge.winner(claims):
            versions.append(entry)
            if self.role(entry.archive) is Role.GAME and not (past_updates and entry.layer.rank.is_patch):
                return versions
            claims = claims[: claims.index(entry)]
        return []

    def header_claims(self, path: str) -> list[Entry]:
        """Return the claims on the `.uasset` or `.umap` of the package that a path belongs to."""
        return [entry for suffix in HEADER_SUFFIXES for entry in self.claims(split_part(path)[0] + suffix)]

    def zen_header(self, path: str) -> Entry | None:
        """Return the package that a path belongs to, if a container has it. No pak overrides that."""
        claims = reversed(self.header_claims(path))
        return next((entry for entry in claims if entry.archive.toc_version and entry.size >= 0), None)

    def container_header(self, archive: Archive) -> ContainerHeader | None:
        """Return an archive's container header, or None if it has none, is locked or is damaged."""
        if archive not in self._headers:
            self._headers[archive] = None
            try:
                if archive in self.installed.archives:
                    self._headers[archive] = read_container_header(archive)
            except PakError as error:
                log.warning("%s: %s (its container header is not used)", archive.path, error)
        return self._headers[archive]

    def store_entry(self, package_id: int, holder: Archive) -> StoreEntry | None:
        """Return a package's store entry, from the container that holds the package or else from another.

        The engine's patches leave out an entry that has not changed.
        """
        headers = filter(None, map(self.container_header, [holder, *reversed(self.archives())]))
        return next(filter(None, (header.entries.get(package_id) for header in headers)), None)

    def imported_packages(self, header: Entry) -> tuple[int, ...]:
        """Return the ids of the packages that a Zen package imports, as its store entry lists them."""
        raw = header.chunk_id
        entry = self.store_entry(ChunkId.unpack(raw).owner, header.archive) if raw else None
        return entry.imported_packages if entry else ()


def archive_name(path: str) -> str:
    """Return an archive's name without its folder, extension and case. A pak and its container share it."""
    return fold(os.path.splitext(os.path.basename(path))[0])


def _recorded_builds(archives: list[Archive], is_build: Callable[[Archive], bool]) -> set[Archive]:
    """Return the recorded builds. The empty paks beside containers are all alike, so go with them."""
    recorded = set(filter(is_build, archives))
    others = [archive for archive in archives if archive.toc_version and archive not in recorded]
    strangers = {os.path.splitext(archive.path)[0] for archive in others}
    return {archive for archive in recorded if os.path.splitext(archive.path)[0] not in strangers}

"""The game that a mod is built for."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.header import ContainerHeader, read_container_header
from pakfs.formats.iostore.store import StoreEntry
from pakfs.keys import KeyRing
from pakfs.sources.discovery import file_on_disk
from pakfs.sources.opening import open_layers
from pakfs.support import tuning
from pakfs.support.errors import PakError, UsageError, describe, log
from pakfs.tree.base import FileAtPath
from pakfs.tree.merged.layers import FailedArchive, Layer, is_mod
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Metadata, read_builds
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.tree.decoded.resolver import TreeResolver


class KnownGame:
    """A game's archives, opened as far as the keys at hand allow.

    An earlier build of the mod may be installed among them, and is no part of the game. It is one that
    `overlay` has recorded, or a mod with the name of `output`, which the new build is about to replace.
    `named` says that the user has just typed the sources, so that a fault in them is worth a word.
    """

    def __init__(
        self,
        sources: Sequence[str],
        keys: KeyRing,
        *,
        output: str = "",
        overlay: str | None = None,
        relative: bool = False,
        named: bool = False,
    ) -> None:
        self.sources = [source for source in sources if named or os.path.exists(file_on_disk(source))]
        self._keys = keys
        self._headers: dict[Archive, ContainerHeader | None] = {}
        self._chunk_paths: dict[Layer, dict[bytes | None, str]] = {}
        self._has_all_sources = len(self.sources) == len(sources)
        try:
            with tuning.loading_index():
                self._ranked = open_layers(self.sources, keys, relative, overlay)
        except (
            FileNotFoundError,
            PakError,
            UsageError,
        ):  # no archive is left, or --relative now finds several
            if named:
                raise
            self._ranked = []
        self.failures = [one for one in self._ranked if isinstance(one, FailedArchive)]
        self.layers = [one for one in self._ranked if isinstance(one, Layer)]  # earlier builds included
        self._folders = {layer: layer.folders.copy() for layer in self.layers}
        if named and not self.layers:
            raise self.failures[-1].error
        for failure in self.failures:
            if named:
                log.warning("%s", failure.warning)
            else:
                log.info("%s", describe(failure.error))
        self.recorded_builds = _recorded_builds(self.layers, read_builds(overlay) if overlay else None)
        namesakes = {one.archive for one in self.layers if is_mod(one) and same_stem(one.path, output)}
        self.earlier_builds = self.recorded_builds | namesakes
        self._left_out: set[Archive] = set()

    @cached_property
    def merged(self) -> MergedTree:
        """The game without the mod's earlier builds."""
        if not (absent := self.earlier_builds | self._left_out):
            return self.installed
        return self._merge([one for one in self._ranked if one.archive not in absent])

    def leave_out(self, mods: set[Archive]) -> None:
        """From now on these are no part of `merged`."""
        self._left_out |= mods
        vars(self).pop("merged", None)

    @cached_property
    def installed(self) -> MergedTree:
        """All that is installed, as a mount shows it."""
        return self._merge(self._ranked)

    def alone(self, layer: Layer) -> MergedTree:
        return self._merge([layer])

    def _merge(self, ranked: list[Layer | FailedArchive]) -> MergedTree:
        for layer in ranked:
            if isinstance(layer, Layer):
                layer.folders[:] = self._folders[layer]  # a merge uses them up
        with tuning.loading_index():
            return MergedTree(ranked)

    @property
    def is_complete(self) -> bool:
        return self._has_all_sources and not self.failures and not any(one.missing for one in self.layers)

    def has(self, path: str) -> bool:
        return self.merged.get(path) is not None

    def own_archives(self) -> list[Archive]:
        """Return the locked ones too, but no mod, since that proves nothing about what the game loads."""
        layers = [Layer(one.archive, one.rank) for one in self._ranked if one.archive]
        layers = [layer for layer in layers if layer.archive not in self.earlier_builds]
        return [layer.archive for layer in [layer for layer in layers if not is_mod(layer)] or layers]

    def containers(self) -> list[Archive]:
        return [archive for archive in self.own_archives() if archive.toc_version]

    def in_container(self, path: str) -> bool:
        return any(entry.archive.toc_version for entry in self.merged.claims(path))

    def keeps_in_pak(self, path: str) -> bool:
        """Tell whether the asset that a path belongs to is in the game's own paks, and in no container."""
        claims = [entry for header in _headers_of(path) for entry in self.merged.claims(header)]
        in_container = any(entry.archive.toc_version for entry in claims)
        return not in_container and any(not is_mod(entry.layer) for entry in claims)

    def zen_header(self, path: str) -> Entry | None:
        """Return the package that a path belongs to, if a container has it. No pak overrides that."""
        claims = [entry for header in _headers_of(path) for entry in self.merged.claims(header)]
        return next(
            (entry for entry in reversed(claims) if entry.archive.toc_version and entry.size >= 0), None
        )

    def path_of_chunk(self, chunk_id: bytes) -> str | None:
        for layer in self.layers:
            if isinstance(layer.archive, Container) and layer.archive.find_chunk(chunk_id) is not None:
                if layer not in self._chunk_paths:
                    self._chunk_paths[layer] = {one.chunk_id: one.path for one in self.alone(layer).entries()}
                if path := self._chunk_paths[layer].get(chunk_id):
                    return path
        return None

    def header_of(self, archive: Archive) -> ContainerHeader | None:
        """Return None too if it cannot be read."""
        if archive not in self._headers:
            self._headers[archive] = None
            try:
                if any(layer.archive is archive for layer in self.layers):
                    self._headers[archive] = read_container_header(archive)
            except PakError as error:
                log.warning("%s: %s (its container header is not used)", archive.path, error)
        return self._headers[archive]

    def store_entry(self, package_id: int, holder: Archive) -> StoreEntry | None:
        """`holder` has the package. The engine's patches leave out an entry that has not changed."""
        others = (
            layer.archive for layer in reversed(self.layers) if layer.archive not in self.earlier_builds
        )
        for archive in chain([holder], others):
            header = self.header_of(archive)
            if header and (entry := header.entries.get(package_id)):
                return entry
        return None

    def resolver(self, engine: Engine | None = None) -> "TreeResolver":
        from pakfs.tree.decoded.resolver import TreeResolver

        return TreeResolver(self.merged, self.merged, None, engine, keys=self._keys)

    def all_files(self, folder: str = "") -> list[FileAtPath]:
        """List all that is installed, or raise, so that no file goes missing unseen."""
        merged = self.installed
        top = merged.folder(folder) if any(archive.listings for archive in merged.archives) else None
        files = list(merged.files(top.path, top)) if top else []
        if merged.errors:
            raise merged.errors[0]
        if not self.layers or not self._has_all_sources:
            raise UsageError("an archive of the mount is gone; mount the game again")
        return files

    def files(self, without: set[Archive]) -> list[str]:
        """Return every file on disk that the archives consist of."""
        archives = [layer.archive for layer in self.layers if layer.archive not in without]
        paths = [storage.path for archive in archives for storage in archive.storages()]
        return list(map(file_on_disk, paths + [failure.path for failure in self.failures]))


def _headers_of(path: str) -> list[str]:
    return [split_part(path)[0] + suffix for suffix in HEADER_SUFFIXES]


def same_stem(path: str, other: str) -> bool:
    """Tell whether two archives have one name, but for their folders, extensions and case."""
    first, second = (fold(os.path.splitext(os.path.basename(one))[0]) for one in (path, other))
    return first == second


def _recorded_builds(layers: list[Layer], metadata: Metadata | None) -> set[Archive]:
    recorded = {layer.archive for layer in layers if metadata and metadata.is_own_build(layer.archive)}
    # The empty paks beside containers are all alike, so such a pak goes with its container.
    others = {
        os.path.splitext(layer.path)[0]
        for layer in layers
        if layer.archive.toc_version and layer.archive not in recorded
    }
    return {archive for archive in recorded if os.path.splitext(archive.path)[0] not in others}

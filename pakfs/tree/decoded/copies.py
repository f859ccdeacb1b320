"""Recognise a copy of a package under another name, and complete and rename it as a build does."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from pakfs.assets.package import Package, PackageLoader, to_legacy
from pakfs.assets.package.copies import is_misnamed, rename_for_path
from pakfs.assets.package.diagnosis import data_fault, missing_side_files
from pakfs.assets.source import Asset, Blob, BytesBlob, EditError
from pakfs.support.errors import DecryptionError, PakError
from pakfs.tree.asset_files import AssetFiles
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.nodes import Entry
from pakfs.unreal.packages import HEADER_SUFFIXES
from pakfs.unreal.paths import fold

# An original may show now, or be hidden by a mod, or be an earlier build's.
_ROLES_TRIED = ((), (Role.GAME, Role.IN_DOUBT), (Role.GAME,), tuple(Role))


class Copy(NamedTuple):
    package: Package  # with all its parts, and still under its old name
    original: AssetFiles[Entry] | None  # the game's package with the same header
    replaces: Package | None  # the game's own package at its path
    is_copied: Callable[[str], bool]  # by suffix: whether a part came with the header


class Copies:
    """Recognises and completes copied packages. `loader` and `path_of` see the game without the mod."""

    def __init__(
        self, game: GameInstall, loader: PackageLoader, path_of: Callable[[str], str | None]
    ) -> None:
        self._game = game
        self._loader = loader
        self._path_of = path_of

    def as_built(self, path: str, asset: Asset) -> Asset:
        """Return an asset under the name of its path. If that cannot be done, the build will say why."""
        with suppress(PakError, OSError):
            if copy := self.find(path, asset):
                return copy.package.asset.with_parts(rename_for_path(copy.package, asset.path).parts)
        return asset

    def find(self, path: str, asset: Asset, holds_game: bool = False) -> Copy | None:
        """Return None for a package that has its own name, and raise for a copy that cannot be completed.

        `holds_game` says that the asset lies among the game's own files, as in an extracted folder.
        """
        try:
            package = self._loader.parse(asset)
            if not is_misnamed(package):
                return None
        except PakError:
            return None
        name, replaces = package.saved_name, self._games_own(path)
        if replaces and fold(replaces.saved_name) == fold(name):
            return None
        original, parts = next(self._originals(name, asset.header), (None, {}))

        @cache
        def is_copied(suffix: str) -> bool:
            own = asset.part(suffix)
            if own is None or isinstance(own, Entry):
                return False
            # With no original, a part like the game's may as well be a twin's, cooked under another name.
            may_be_left = bool(original) or holds_game
            return not (may_be_left and self.is_left_over(path, suffix, own, bool(original)))

        def part(suffix: str) -> Blob | None:
            return asset.part(suffix) if is_copied(suffix) else parts.get(suffix)

        imports = self.asset_of(original).imported_packages if original else tuple
        package = self._loader.parse(replace(asset, part=part, imported_packages=imports))
        lacks_data = package.size == package.header_size < package.exports_end
        if not original and (missing := [".uexp"] if lacks_data else missing_side_files(package)):
            raise EditError(
                f"it is a copy of {name} without its {missing[0]}, and the game no longer has a package with "
                "this header, as after an update; copy all parts of the asset again"
            )
        if fault := data_fault(package):
            raise EditError(fault)
        return Copy(package, original, replaces, is_copied)

    def is_left_over(self, path: str, suffix: str, part: Blob, has_original: bool = False) -> bool:
        """Tell whether a part beside a copy is that of the asset which it replaces.

        An unrecorded earlier build has the copy's own parts, so mods count only if the original has them too.
        """
        files = self._game.asset(path)
        olds: list[Blob] = [*self._game.claims(files.path(suffix), *[Role.GAME] * (not has_original))]
        if suffix == ".uexp" and files.header and files.header.chunk_id and has_original:
            olds.append(BytesBlob(self._legacy_view(files).get(suffix, b"")))
        return any(old.size == part.size and old.read(0, old.size) == part.read(0, part.size) for old in olds)

    def _games_own(self, path: str) -> Package | None:
        roles = (Role.GAME,) if self._game.archives(Role.GAME) else ()
        files = self._game.asset(path, *roles)
        with suppress(PakError):
            return self._loader.parse(self.asset_of(files)) if files.header else None
        return None

    def _originals(self, name: str, header: Blob) -> Iterator[tuple[AssetFiles[Entry], Mapping[str, Blob]]]:
        """Yield the game's package of a name, and its parts, if it or its legacy view has this header."""
        path, data = self._path_of(name), header.read(0, header.size)
        for files in self._versions(path) if path else ():
            entry, parts = files.header, dict[str, Blob](files.parts)
            if entry and entry.chunk_id:
                parts.pop(".uexp", None)  # a mod's, which the game does not read
            if entry and entry.size == len(data) and entry.read(0, entry.size) == data:
                yield files, parts
            elif (
                entry
                and entry.chunk_id
                and (view := self._legacy_view(files)).get(files.header_suffix or "") == data
            ):
                yield files, parts | {".uexp": BytesBlob(view[".uexp"])}

    def _versions(self, path: str) -> Iterator[AssetFiles[Entry]]:
        """Yield an asset as it may have shown when it was copied, last as it was before each update."""
        yield from (self._game.asset(path, *roles) for roles in _ROLES_TRIED)
        yield from map(self._game.asset_below, reversed(self._game.claims(path, Role.GAME)[1:]))

    def _legacy_view(self, files: AssetFiles[Entry]) -> dict[str, bytes]:
        try:
            return to_legacy(self._loader, self.asset_of(files))
        except DecryptionError:
            raise
        except PakError:
            return {}

    def asset_of(self, files: AssetFiles[Entry]) -> Asset:
        header = files.header
        assert header
        sides = {suffix: entry for suffix, entry in files.parts.items() if suffix not in HEADER_SUFFIXES}
        imports = partial(self._game.imported_packages, header)
        return Asset(header.path, header, sides.get, header.archive.engines, header.archive, imports)

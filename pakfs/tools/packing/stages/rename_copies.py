"""Give each package that is a copy of another the name of its own path, and the parts that it lacks."""

import os
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from pakfs.assets.package import PackageLoader, to_zen
from pakfs.assets.package.copies import is_misnamed, name_at, rename_for_path, swap_warnings
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.source import Asset
from pakfs.assets.used_packages import used_packages
from pakfs.formats.content import BytesContent, Content
from pakfs.formats.iostore.chunk_id import ChunkId
from pakfs.support.errors import PakError, about, log
from pakfs.support.processes import map_each
from pakfs.tools.packing.contents import ContentBlob, EntryContent, NoContent, PatchedContent
from pakfs.tools.packing.mod_files import Input, ModFiles
from pakfs.tree.asset_files import AssetFiles
from pakfs.tree.decoded.copies import Copies, Copy
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import HEADER_SUFFIXES, is_package, package_name, split_part
from pakfs.unreal.paths import first_of, fold, prefix_of


class _Change(NamedTuple):
    removed: list[str]
    files: dict[str, Content]
    note: str


def rename_copies(mod: ModFiles, game: GameInstall) -> ModFiles:
    if mod.input.is_merge or not game.installed.layers or _is_moved(mod.input):
        return mod
    renamer = _Renamer(mod, game)
    assets = [asset for asset in mod.packages if asset.header and not _is_games_file(asset, game)]
    misnamed = map_each(renamer.is_misnamed, assets, lambda asset: asset.header.size if asset.header else 0)
    changes = list(filter(None, map(renamer.change, compress(assets, misnamed))))
    if not changes:
        return mod
    mod = mod.without({path for change in changes for path in change.removed})
    mod = mod.with_files({path: file for change in changes for path, file in change.files.items()})
    return replace(mod, notes=[*mod.notes, *sorted(change.note for change in changes)])


def _is_moved(input: Input) -> bool:
    """Tell whether `--mount-point` replaces the input's own, so that its paths are not yet the game's."""
    own = input.subfolder or prefix_of(input.origin.mount_point if input.origin else None)
    return input.request.mount_point is not None and fold(prefix_of(input.request.mount_point)) != fold(own)


def _is_games_file(asset: AssetFiles[Content], game: GameInstall) -> bool:
    entry = asset.header.entry if isinstance(asset.header, EntryContent) else None
    is_in_place = entry and fold(entry.path) == fold(asset.path(asset.header_suffix or ""))
    return bool(entry and is_in_place and entry.archive in game.archives(Role.GAME))


def _asset_of(files: AssetFiles[Content]) -> Asset:
    blobs = {suffix: ContentBlob(content) for suffix, content in files.parts.items()}
    suffix = files.header_suffix or ""
    return Asset(files.path(suffix), blobs[suffix], blobs.get)


class _Renamer:
    def __init__(self, mod: ModFiles, game: GameInstall) -> None:
        self._game, input = game, mod.input
        self._holds_game = bool(input.folder.sidecar or (input.origin and not input.overlay))
        tree = game.installed
        self._resolver = TreeResolver(tree, tree, None, input.request.engine, keys=input.request.keys)
        self._loader = PackageLoader(self._resolver)
        self._copies = Copies(game, self._loader, self._resolver.path_of)

    def is_misnamed(self, files: AssetFiles[Content]) -> bool:
        with suppress(PakError, OSError):  # writing the file reports that it cannot be read
            return is_misnamed(self._loader.parse(_asset_of(files)))
        return False

    def change(self, files: AssetFiles[Content]) -> _Change | None:
        asset = _asset_of(files)
        try:
            if moved := self._with_games_path(files, self._loader.parse(asset).name):
                return moved
            copy = self._copies.find(asset.path, asset, self._holds_game)
            return self._renamed(files, copy) if copy else None
        except PakError as error:
            raise about(asset.path, error) from None

    def _with_games_path(self, files: AssetFiles[Content], name: str) -> _Change | None:
        """Correct the path of a container's package whose id is that of its own name. A game goes by ids."""
        header, suffix = files.header, files.header_suffix or ""
        if not isinstance(header, EntryContent) or header.entry.path != files.path(suffix):
            return None
        if not header.chunk_id or ChunkId.unpack(header.chunk_id).owner != name_id(name):
            return None
        if (games := self._game.zen_header(header.entry.path)) and games.chunk_id == header.chunk_id:
            return None
        path = self._resolver.path_of(name) or _path_beside(files.stem, name)
        stem = split_part(path)[0] if path else files.stem
        moved = {stem + part: content for part, content in files.parts.items()}
        note = f"{files.path(suffix)}: packed as {stem}{suffix}, since its id and its own name are {name}"
        return _Change(list(files.paths.values()), moved, note)

    def _renamed(self, files: AssetFiles[Content], copy: Copy) -> _Change:
        package, original = copy.package, copy.original
        path, old_name = package.asset.path, package.saved_name
        entry = original.header if original else None
        if original and entry and entry.chunk_id and not package.is_zen:
            # A legacy view lacks some of what the game's header has, so it goes back into that first.
            as_original = replace(package.asset, path=entry.path)
            games = self._copies.asset_of(original)
            zen = to_zen(self._loader, as_original, None, games).parts
            package = self._loader.parse(
                replace(package.asset.with_parts(zen), imported_packages=games.imported_packages)
            )
        compiled = rename_for_path(package, path)
        warnings = list(compiled.warnings)
        if copy.replaces:
            renamed = self._loader.parse(package.asset.with_parts(compiled.parts))
            warnings += swap_warnings(renamed, copy.replaces)
        data = None if original else copy.package.asset.part(".uexp")
        if data and self._copies.is_left_over(path, ".uexp", data):
            warnings.append(
                "its .uexp equals the one that it replaces; if you did not copy that, copy all parts"
            )
        for warning in warnings:
            log.warning("%s: %s", path, warning)

        # The parts of the asset that it replaces are held off until the edits are compiled.
        parts: dict[str, Content] = dict.fromkeys(self._game.asset(path).parts, NoContent())
        parts |= {suffix: EntryContent(part) for suffix, part in original.parts.items()} if original else {}
        parts |= {suffix: part for suffix, part in files.parts.items() if copy.is_copied(suffix)}
        parts |= {suffix: BytesContent(data) for suffix, data in compiled.parts.items()}
        if entry:  # whose store entry it takes
            parts[package.suffix] = PatchedContent(compiled.parts[package.suffix], entry)
        unwanted = {*HEADER_SUFFIXES, *[".uexp"] * package.is_zen} - {package.suffix}
        new = {files.path(suffix): part for suffix, part in parts.items() if suffix not in unwanted}
        note = f"{path}: renamed from {old_name} to {name_at(path, package)}"
        return _Change(list(files.paths.values()), new, note)


def _path_beside(stem: str, name: str) -> str | None:
    """Return where a package of `/Game` belongs, in the project that another path lies in."""
    return f"{stem.partition('/')[0]}/Content{name[5:]}.uasset" if name.startswith("/Game/") else None


def finish_copies(mod: ModFiles, game: GameInstall) -> ModFiles:
    """Drop the stand-ins for parts that a copy lacks, and warn of what the new assets and references need."""
    if stand_ins := {path for path, content in mod.files.items() if isinstance(content, NoContent)}:
        mod = mod.without(stand_ins)
    if game.layers and not mod.input.is_merge:
        made = [asset for asset in mod.packages if isinstance(asset.header, BytesContent)]
        _warn_of_unused(made, mod, game)
        if made and game.archives(Role.MOD) and game.archives(Role.GAME):
            _warn_of_needed_mods(made, mod, game)
    return mod


def _warn_of_unused(made: list[AssetFiles[Content]], mod: ModFiles, game: GameInstall) -> None:
    """Warn of each package that the build made, and that neither replaces one nor is referred to."""
    new = {
        package_name(path) or path: path
        for path in (asset.path(asset.header_suffix or "") for asset in made)
        if not game.asset(path, Role.GAME, Role.IN_DOUBT).header
    }
    for files in (files for files in mod.packages if files.header and new):
        with suppress(PakError):
            used = _used_among(_asset_of(files), new)
            new = {name: path for name, path in new.items() if name not in used}
    if new:
        cause = "nothing in the mod refers to this new asset, and a game does not find one by searching"
        log.warning("%s: %s; point a reference at it", first_of(sorted(new.values())), cause)


def _warn_of_needed_mods(made: list[AssetFiles[Content]], mod: ModFiles, game: GameInstall) -> None:
    """Warn of the packages that the build made and that refer to one which only another mod has."""
    theirs = {
        package_name(entry.path) or entry.path: entry.path
        for entry in game.tree(Role.MOD).entries()
        if is_package(entry.path) and not mod.asset(entry.path).header
        if not game.file(entry.path, Role.GAME, Role.IN_DOUBT)
    }
    for files in made if theirs else ():
        with suppress(PakError):
            used = sorted(_used_among(asset := _asset_of(files), theirs))
            if entry := used and game.file(theirs[used[0]], Role.MOD):
                cause = f"it refers to {first_of(used)}, which the game lacks"
                cure = f"players need {os.path.basename(entry.layer.path)} too"
                log.warning("%s: %s; %s", asset.path, cause, cure)


def _used_among(asset: Asset, paths: dict[str, str]) -> set[str]:
    """Return those of some other packages, given by name with their paths, that an asset refers to."""
    package = PackageLoader().parse(asset)
    used = {name_id(name) for name in used_packages(package, lambda name: name)}
    used.update(package.imported_ids if isinstance(package, ZenPackage) else ())
    return {name for name, path in paths.items() if name_id(name) in used and path != asset.path}

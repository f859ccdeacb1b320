"""What differs from the game. An asset counts as one: its parts are all left out, or all packed."""

from collections import defaultdict
from collections.abc import Iterable

from pakfs.formats.content import Content, in_chunks
from pakfs.support.errors import PakError, log
from pakfs.tools.conflicts import is_mod
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.request import Input
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import is_package, split_part
from pakfs.unreal.paths import first_of, fold


def asset_key(path: str) -> str:
    """Return what the parts of an asset have in common. Any other file is an asset of its own."""
    stem, suffix = split_part(path)
    return fold(stem) + "/" * bool(suffix)


def by_asset(paths: Iterable[str]) -> dict[str, list[str]]:
    assets = defaultdict(list)
    for path in paths:
        assets[asset_key(path)].append(path)
    return assets


class GameParts:
    """Finds the parts of a game's assets. It lists only the folders that it is asked of."""

    def __init__(self, merged: MergedTree) -> None:
        self._merged = merged
        self._folders: dict[str, dict[str, dict[str, Entry]]] = {}

    def of(self, path: str) -> dict[str, Entry]:
        """Return the parts of the asset that a path belongs to, by lower-case suffix."""
        folder, _, name = fold(split_part(path)[0]).rpartition("/")
        if folder not in self._folders:
            assets = self._folders[folder] = {}
            node = self._merged.folder(folder)
            for child in self._merged.children(node).values() if node else ():
                stem, suffix = split_part(child.name)
                if suffix and isinstance(child, Entry):
                    assets.setdefault(fold(stem), {})[suffix] = child
        return self._folders[folder].get(name, {})


def same_bytes(first: Content, second: Content) -> bool:
    return first.size == second.size and all(
        bytes(ours) == bytes(theirs)
        for ours, theirs in zip(in_chunks(first.pieces()), in_chunks(second.pieces()), strict=True)
    )


def leave_out_unchanged(found: Input) -> None:
    """Drop each asset whose parts all equal the game's, or the originals that the overlay recorded."""
    of_mods = defaultdict(list)

    def is_unchanged(path: str) -> bool:
        if fold(path) in found.untouched:
            return True
        entry = found.game.merged.winner(path) if found.game else None
        try:
            if entry is None or not same_bytes(found.files[path], EntryContent(entry)):
                return False
        except PakError:  # as without the key: it is safe to pack the file
            return False
        if is_mod(entry.layer) and not found.folder.origin:
            of_mods[entry.layer.path].append(path)
        return True

    with_deletions = set(map(asset_key, found.deleted))
    for key, paths in by_asset(found.files).items():
        if key not in with_deletions and all(map(is_unchanged, paths)):
            for path in paths:
                del found.files[path]
                found.skipped.append((path, "unchanged"))
    for mod, paths in of_mods.items():
        if dropped := sorted(path for path in paths if path not in found.files):
            way_out = "if that is an earlier build of this mod, remove it or build under its name"
            log.warning("%s: left out, since %s has the same; %s", first_of(dropped), mod, way_out)


def add_missing_parts(found: Input, game: MergedTree, copied_method: str | None) -> None:
    """Take from the game the other parts of each asset, so that no update or other mod can mix with them."""
    parts = GameParts(game)
    deleted = set(map(fold, found.deleted))
    for paths in by_asset(path for path in found.files if split_part(path)[1]).values():
        stem = split_part(paths[0])[0]
        present = {split_part(path)[1] for path in paths}
        has_header = any(map(is_package, paths))
        for suffix, entry in parts.of(paths[0]).items():
            if suffix in present or fold(entry.path) in deleted or (has_header and is_package(suffix)):
                continue
            found.files[stem + suffix] = EntryContent(entry, copied_method)

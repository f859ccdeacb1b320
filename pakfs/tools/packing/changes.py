"""What differs from the game. An asset counts as one: its parts are all left out, or all packed."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

from pakfs.formats.content import Content
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError, log
from pakfs.support.processes import map_files
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.request import Input
from pakfs.tree.base import Node
from pakfs.tree.merged import merge
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Baseline, Original, stored_hash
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


def equal_files(files: dict[str, Content], others: Mapping[str, Sequence[Node]]) -> set[str]:
    """Return the paths whose file equals each of its `others`. One that cannot be read differs."""

    def is_equal(path: str) -> bool:
        hasher = hashlib.sha256()
        try:
            for piece in files[path].pieces():
                hasher.update(piece)
            return all(other.sha256() == hasher.digest() for other in others[path])
        except PakError:
            return False

    def work(batch: list[str]) -> Iterator[list[str]]:
        yield list(filter(is_equal, batch))

    alike = [path for path, nodes in others.items() if {node.size for node in nodes} == {files[path].size}]
    return set(chain.from_iterable(map_files(work, alike, lambda path: files[path].size)))


def leave_out(found: Input, unchanged: set[str]) -> None:
    """Drop each asset that has not lost a part, and whose parts are all unchanged."""
    with_deletions = set(map(asset_key, found.deleted))
    for key, paths in by_asset(found.files).items():
        if key not in with_deletions and unchanged.issuperset(paths):
            for path in paths:
                del found.files[path]
                found.skipped.append((path, "unchanged"))


def leave_out_unchanged(found: Input) -> None:
    """Drop what equals the game's, or what the overlay or the extraction started from."""
    unchanged = {path for path in found.files if fold(path) in found.untouched}
    as_extracted: set[str] = set()
    if game := found.game:
        baseline, originals = Baseline(game.merged, None), _originals(found)
        versions = {
            path: _games_versions(path, baseline, fold(path) in originals)
            for path in found.files
            if path not in unchanged
        }
        for archive in {entry.archive for entries in versions.values() for entry in entries}:
            archive.prepare_reads()
        unchanged |= equal_files(found.files, versions)
        as_extracted = {path for path in versions.keys() - unchanged if _is_as_extracted(path, found, game)}
    leave_out(found, unchanged | as_extracted)
    if dropped := sorted(as_extracted - found.files.keys()):
        cause = "not edited since it was extracted, so it is left out, though the game's now differs"
        log.warning("%s: %s; to pack all of the folder, drop --patch", first_of(dropped), cause)


def _is_as_extracted(path: str, found: Input, game: KnownGame) -> bool:
    """Packing such a file would undo an update of the game."""
    digest = found.folder.digests.get(path.removeprefix(found.prefix))
    if digest is None or not (game.has(path) or (split_part(path)[1] and game.zen_header(path))):
        return False
    return digest == digest_of(found.files[path].pieces())


def _originals(found: Input) -> dict[str, Original]:
    originals = found.folder.metadata.originals if found.folder.metadata else {}
    return {fold(found.prefix) + path: original for path, original in originals.items()}


def _games_versions(path: str, baseline: Baseline, was_edited: bool) -> list[Entry]:
    """A patch that has this very file may be an unknown build of the mod, so those below it count too."""
    claims, versions = baseline.merged.claims(path), []
    while entry := merge.winner(claims):
        versions.append(entry)
        if baseline.is_surely_games(entry) and not (was_edited and entry.layer.rank.is_patch):
            return versions
        claims = claims[: claims.index(entry)]
    return []


def add_missing_parts(found: Input, game: KnownGame) -> None:
    """Take from the game the other parts of each asset, so that no update or other mod can mix with them."""
    deleted, originals = set(map(fold, found.deleted)), _originals(found)
    in_game, outdated = GameParts(game.merged), []
    for paths in by_asset(path for path in found.files if split_part(path)[1]).values():
        present = {split_part(path)[1] for path in paths}
        has_header = any(map(is_package, paths))
        parts = in_game.of(paths[0])
        if game.zen_header(paths[0]):
            present.add(".uexp")  # a Zen package has none, though another mod may bring one
        missing = {
            split_part(paths[0])[0] + suffix: EntryContent(entry)
            for suffix, entry in parts.items()
            if suffix not in present and fold(entry.path) not in deleted
            if not (has_header and is_package(suffix))
        }
        found.files.update(missing)
        for path in paths if missing else ():
            original, entry = originals.get(fold(path)), parts.get(split_part(path)[1])
            if original and entry and _was_updated(original, entry):
                outdated.append(path)
    if outdated:
        cause = "the game has changed it since it was edited, so it may not fit the asset's other parts"
        log.warning("%s: %s; edit the game's new file", first_of(outdated), cause)


def _was_updated(original: Original, entry: Entry) -> bool:
    if original.size != entry.size or not original.sha256:
        return (original.size, original.stored_hash) != (entry.size, stored_hash(entry))
    return original.sha256 != entry.sha256().hex()

"""The game as it would be if the mods that were built from an overlay were not installed."""

from pakfs.support.errors import PakError
from pakfs.tree.base import Node
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Metadata


class Baseline:
    def __init__(self, merged: MergedTree, metadata: Metadata | None) -> None:
        self.merged = merged
        self.own_builds = {one for one in merged.archives if metadata and metadata.is_own_build(one)}
        self.archives = [archive for archive in merged.archives if archive not in self.own_builds]

    def file(self, path: str) -> Entry | None:
        return self.merged.winner(path, without=self.own_builds)

    def is_only_own(self, path: str) -> bool:
        """Tell whether the overlay's builds have a path, and the game does not."""
        claims = self.merged.claims(path)
        return bool(claims) and all(entry.archive in self.own_builds for entry in claims)


def stored_hash(file: Node) -> str | None:
    """Return the archive's own hash of a file as the metadata spells it, if it can be read."""
    try:
        return file.stored_hash().hex() or None
    except PakError:
        return None

"""What the archives hold under an overlay's paths, even where a delete record hides it.

Once the user's mod is installed, its own delete records hide the very files that it must go on deleting.
"""

from collections.abc import Iterator

from pakfs.formats.archive import DELETED
from pakfs.support.errors import PakError
from pakfs.tree.merged import merge
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Metadata
from pakfs.unreal.paths import fold


class Packed:
    """Paths match without regard to ASCII case. Each folder's entries are gone through once."""

    def __init__(self, merged: MergedTree, metadata: Metadata | None) -> None:
        self.merged = merged
        self.own = {layer for layer in merged.layers if metadata and metadata.is_own_build(layer.archive)}
        self._claims: dict[int, dict[str, list[Entry]]] = {}

    def claims(self, path: str) -> list[Entry]:
        """Return each archive's file or delete record at a path, lowest rank first."""
        parent, _, name = path.rpartition("/")
        folder = self.merged.folder(parent)
        return self._claims_in(folder).get(fold(name), []) if folder else []

    def file(self, path: str) -> Entry | None:
        """Return a file that some archive has at a path, shown or not."""
        return _any_file(self.claims(path))

    def games_file(self, path: str) -> Entry | None:
        """Return the file that would show if the mods built from this overlay were not installed."""
        theirs = (entry for entry in self.claims(path) if entry.layer not in self.own)
        return next(iter(merge.winners(theirs).values()), None)

    def is_only_own(self, path: str) -> bool:
        """Tell whether the mods built from this overlay have a path, and the game does not."""
        claims = self.claims(path)
        return bool(claims) and all(entry.layer in self.own for entry in claims)

    def files_at(self, path: str) -> Iterator[Entry]:
        """Yield every file that a marker at this path hides: the one there, and those below."""
        if entry := self.file(path):
            yield entry
        pending = [top] if (top := self.merged.folder(path)) else []
        while pending:
            folder = pending.pop()
            pending += folder.folders.values()
            yield from filter(None, map(_any_file, self._claims_in(folder).values()))

    def held_by(self, layer: Layer) -> Iterator[Entry]:
        """Yield one archive's files and delete records."""
        for folder in self.merged.folders:
            yield from (entry for entry in merge.claims(folder) if entry.layer is layer)

    def _claims_in(self, folder: Folder) -> dict[str, list[Entry]]:
        if folder.inode not in self._claims:
            self._claims[folder.inode] = merge.by_name(merge.claims(folder))
        return self._claims[folder.inode]


def stored_hash(entry: Entry) -> str | None:
    """Return the archive's own hash of a file, if it has one that can be read."""
    try:
        return entry.layer.archive.digest(entry.ref).hex() or None
    except PakError:
        return None


def _any_file(claims: list[Entry]) -> Entry | None:
    return next((entry for entry in reversed(claims) if entry.size != DELETED), None)

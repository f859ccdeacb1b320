"""What a folder remembers of the views that its edits started from, and what a build adds to that."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

from pakfs.formats.content import Content
from pakfs.sources.kinds import NamedFolder
from pakfs.sources.sidecar import digest_of, unpack_text
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.originals import (
    EditOriginal,
    has_undone,
    note_edit,
    original_file,
    read_original,
    read_undone,
    read_unedited,
    record_unedited,
    write_original,
)
from pakfs.unreal.paths import fold, prefix_of

MOST_EDIT_BYTES = 1 << 30


@dataclass(slots=True)
class Learnt:
    """What a build has found out about a folder's edits, by their paths in that folder."""

    originals: dict[str, EditOriginal] = field(default_factory=dict)
    unedited: dict[str, str] = field(default_factory=dict)  # digests of the views that have no original
    edits: dict[str, tuple[str, str]] = field(default_factory=dict)  # the others', and their originals'

    def add(self, other: "Learnt") -> None:
        self.originals |= other.originals
        self.unedited |= other.unedited
        self.edits |= other.edits

    def save(self, folder: str) -> None:
        for path, original in self.originals.items():
            write_original(folder, path, original)
        for path, digests in self.edits.items():
            note_edit(folder, path, *digests)
        if self.unedited:
            record_unedited(folder, self.unedited)


class History:
    """The originals that a mod's edits started from. Its methods take the game's paths."""

    def __init__(self, folder: NamedFolder, directory: str) -> None:
        self.folder = folder.overlay or (directory if os.path.isdir(directory) else None)  # which keeps them
        # What the folder's paths lack of the game's.
        self.prefix = prefix_of(folder.origin.mount_point) if folder.origin and folder.origin.relative else ""
        # The digests of the files as they were extracted.
        self.digests = {fold(path): digest for path, digest in folder.digests.items()}
        self.texts = folder.texts  # of the views as extracted, packed, by digest
        # The digests of unedited views that builds saw.
        self.unedited = read_unedited(self.folder) if self.folder else {}
        self.mods = {fold(path): name for path, name in folder.mods.items()}  # which an extracted view showed

    def own_path(self, path: str) -> str:
        return path[len(self.prefix) :]

    def digest(self, path: str) -> str | None:
        """Return a file's digest while unedited. One that a build noted lapses once a new edit starts."""
        seen = self.unedited.get(key := fold(self.own_path(path)))
        return self.digests.get(key) or (seen if seen and self.last_seen_ns(path) is None else None)

    def mod(self, path: str) -> str | None:
        return self.mods.get(fold(self.own_path(path)))

    def is_unedited(self, path: str, content: Content) -> bool:
        """Tell whether a view is as it was extracted, or as a build once found the game's."""
        digest = self.digest(path) if content.size <= MOST_EDIT_BYTES else None
        return digest is not None and digest == digest_of(content.pieces())

    def original(self, path: str) -> EditOriginal | None:
        kept = read_original(self.folder, self.own_path(path)) if self.folder else None
        text = None if kept else unpack_text(self.texts, self.digest(path))
        return kept if text is None else EditOriginal(text, self.mod(path))

    def undone(self, path: str, kept: EditOriginal | None, data: bytes | None = None) -> list[EditOriginal]:
        """Return the originals of a path's earlier edits: of all, or of the one that had these bytes."""
        if not (self.folder and has_undone(self.folder, self.own_path(path))):
            return []
        digest = None if data is None else digest_of([data])
        return read_undone(self.folder, self.own_path(path), kept, digest)

    def record_of(self, path: str) -> str:
        """Return the file that keeps an edit's original, from the folder."""
        return f"{METADATA}/{original_file(self.own_path(path))}"

    def last_seen_ns(self, path: str) -> int | None:
        """Return when a mount or build last knew that the file at a path goes with its kept original."""
        with suppress(OSError):
            if self.folder:
                return os.lstat(os.path.join(self.folder, self.record_of(path))).st_mtime_ns
        return None

"""An archive in the load order, whether or not it opened."""

import os
from dataclasses import dataclass, field
from typing import IO

from pakfs.formats.archive import Archive
from pakfs.support.errors import PakError, about, describe
from pakfs.tree.merged.rank import Rank

Source = str | os.PathLike[str] | IO[bytes]


@dataclass(eq=False, slots=True)
class Layer:
    """An open archive and its place in the load order."""

    archive: Archive
    rank: Rank
    folders: list[list[str]] = field(default_factory=list)  # the path of each listing, until it is merged

    @property
    def missing(self) -> list[PakError]:
        return [about(self.archive.path, error) for error in self.archive.missing]


@dataclass(frozen=True, slots=True)
class FailedArchive:
    """An archive that did not open. `archive` is there if its footer or header could be read."""

    path: str
    rank: Rank
    error: PakError | OSError
    archive: Archive | None = None

    @property
    def warning(self) -> str:
        consequence = "skipped, so older files may show" if self.rank.is_patch else "skipped"
        return f"{describe(self.error)} ({consequence})"

"""What every archive writer takes and gives. A writer fills its targets, and the caller commits them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from pakfs.formats.content import Content
from pakfs.support.processes import Advance

NewFile = tuple[str, Content]  # the path is relative to the mount point


@dataclass(slots=True)
class Totals:
    files: int = 0
    deleted: int = 0
    size: int = 0  # of the files
    archive_size: int = 0
    index_sha1: str = ""


class ArchiveWriter(Protocol):
    """The caller has checked the paths, with `Names`."""

    def add_files(self, files: Sequence[NewFile], advance: Advance) -> None: ...

    def delete(self, path: str) -> None: ...

    def finish(self) -> Totals: ...

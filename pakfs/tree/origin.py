"""What a folder, a mount, an overlay or a snapshot knows of the archives whose tree it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from pakfs.formats.archive import Archive, lone_mount_point
from pakfs.formats.pak.version import PakVersion


@dataclass(frozen=True, slots=True)
class Origin:
    mount_point: str | None = None  # verbatim; None for several archives
    relative: bool = False  # whether the paths leave the mount point out
    version: str | None = None  # of the newest pak

    @classmethod
    def of(cls, archives: Sequence[Archive], relative: bool) -> "Origin":
        newest = newest_pak(archives)
        return cls(lone_mount_point(list(archives)), relative, newest.label if newest else None)


def newest_pak(archives: Sequence[Archive]) -> PakVersion | None:
    return max(filter(None, (archive.pak_version for archive in archives)), default=None)

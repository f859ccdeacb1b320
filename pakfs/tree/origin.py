"""What a folder, a mount, an overlay or a snapshot knows of the archives whose tree it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from pakfs.formats.archive import Archive
from pakfs.formats.pak.version import PakVersion


@dataclass(frozen=True, slots=True)
class Origin:
    mount_point: str | None = None  # verbatim; None for several archives
    relative: bool = False  # whether the paths leave the mount point out
    version: str | None = None  # of the newest pak

    @classmethod
    def of(cls, archives: Sequence[Archive], relative: bool) -> "Origin":
        newest = newest_pak(archives)
        # The empty pak beside a container does not count.
        with_files = [archive for archive in archives if archive.listings] or archives
        point = with_files[0].mount_point if len(with_files) == 1 else None
        return cls(point, relative, newest.label if newest else None)


def newest_pak(archives: Sequence[Archive]) -> PakVersion | None:
    return max(filter(None, (archive.pak_version for archive in archives)), default=None)

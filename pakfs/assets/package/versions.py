"""The file version numbers of each release (`FPackageFileVersion`)."""

import functools
from collections.abc import Collection
from typing import NamedTuple

from pakfs.support.errors import UnsupportedError
from pakfs.unreal.engine import RELEASES, Engine


class FileVersion(NamedTuple):
    ue4: int
    ue5: int = 0


# Each holds until the next.
_FIRST_WITH = {
    Engine(4, 14): FileVersion(508),
    Engine(4, 15): FileVersion(510),
    Engine(4, 16): FileVersion(513),
    Engine(4, 18): FileVersion(514),
    Engine(4, 19): FileVersion(516),
    Engine(4, 21): FileVersion(517),
    Engine(4, 24): FileVersion(518),
    Engine(4, 26): FileVersion(522),
    Engine(5, 0): FileVersion(522, 1004),
    Engine(5, 1): FileVersion(522, 1008),
    Engine(5, 2): FileVersion(522, 1009),
    Engine(5, 4): FileVersion(522, 1012),
    Engine(5, 5): FileVersion(522, 1013),
    Engine(5, 6): FileVersion(522, 1017),
    Engine(5, 7): FileVersion(522, 1018),
}
FILE_VERSIONS = {
    release: _FIRST_WITH[max(first for first in _FIRST_WITH if first <= release)]
    for release in RELEASES
    if release >= (4, 14)
}


def too_old() -> UnsupportedError:
    return UnsupportedError("the package is older than Unreal Engine 4.14, the oldest that pakfs decodes")


@functools.lru_cache(maxsize=64)
def releases_with(version: FileVersion) -> tuple[Engine, ...]:
    """Return the releases that write this version; for one between two releases, the earlier ones."""
    # Some games of UE4 count on past 522, where the engine stopped.
    earlier = (known for known in _FIRST_WITH.values() if known[::-1] <= version[::-1])
    nearest = max(earlier, default=None)
    if nearest is None:
        raise too_old()
    return tuple(release for release, known in FILE_VERSIONS.items() if known == nearest)


def describe_releases(releases: Collection[Engine]) -> str:
    first, last = min(releases), max(releases)
    return str(first) if first == last else f"{first} to {last}"

"""Inode numbers, which stay with a file through copy-up and rename for as long as the mount lasts."""

import itertools

from pakfs.tree.overlay.directories import DirEntry, MergedDir

_FIRST_LOOSE = 1 << 31  # above any packed file's, and within what a 32-bit program takes


class Inodes:
    """The caller holds the overlay's lock."""

    def __init__(self) -> None:
        self._unused = itertools.count(_FIRST_LOOSE)
        self.lent: dict[int, tuple[MergedDir, str]] = {}  # packed numbers, and the loose name that has each

    def of(self, spot: DirEntry) -> int:
        """Return the number of what shows at a spot."""
        packed = spot.packed
        if packed and not spot.loose:
            self.reclaim(packed.inode)
            return packed.inode
        number = spot.place.inodes.get(spot.key)
        if number is None:
            inherits = packed and packed.is_dir == spot.is_dir and packed.inode not in self.lent
            number = self.give(spot, packed.inode if packed and inherits else None)
        return number

    def give(self, spot: DirEntry, number: int | None = None) -> int:
        """Give a loose name this number, or a new one."""
        self.take(spot)
        number = spot.place.inodes[spot.key] = number or next(self._unused)
        if number < _FIRST_LOOSE:
            self.lent[number] = spot.place, spot.key
        return number

    def take(self, spot: DirEntry) -> None:
        self.lent.pop(spot.place.inodes.pop(spot.key, 0), None)

    def reclaim(self, number: int) -> None:
        """A packed file shows again, as a marker or a copy was removed by hand, and needs its number."""
        if holder := self.lent.pop(number, None):
            place, key = holder
            del place.inodes[key]

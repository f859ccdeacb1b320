"""The hash by which a pak of version 10 or later finds a path."""

from pakfs.paths import fold

_BASIS = 0xCBF29CE484222325
_PRIME = 0x100000001B3
_MASK = (1 << 64) - 1


class PathHasher:
    """64-bit FNV-1a over the lower-cased UTF-16 path. Version 10 has the two constants swapped."""

    def __init__(self, seed: int, swapped: bool = False) -> None:
        basis, self._factor = (_PRIME, _BASIS) if swapped else (_BASIS, _PRIME)
        self._start = (basis + seed) & _MASK
        self._last_directory = ("", self._start)

    def __call__(self, path: str) -> int:
        """Hash a path relative to the mount point. Neighbours in a directory share its part."""
        cut = path.rfind("/") + 1
        directory, state = self._last_directory
        if directory != path[:cut]:
            state = self._feed(self._start, path[:cut])
            self._last_directory = (path[:cut], state)
        return self._feed(state, path[cut:])

    def _feed(self, state: int, text: str) -> int:
        factor = self._factor
        for byte in fold(text).encode("utf-16-le", "surrogatepass"):
            state = (state ^ byte) * factor & _MASK
        return state

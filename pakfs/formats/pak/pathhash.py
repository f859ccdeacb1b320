"""The hash by which a pak of version 10 or later finds a path."""

import functools

from pakfs.unreal.paths import fold

_BASIS = 0xCBF29CE484222325
_PRIME = 0x100000001B3
_MASK = (1 << 64) - 1


class PathHasher:
    """64-bit FNV-1a over the lower-cased UTF-16 path. Version 10 has the two constants swapped."""

    def __init__(self, seed: int, swapped: bool = False) -> None:
        basis, self._factor = (_PRIME, _BASIS) if swapped else (_BASIS, _PRIME)
        self._after_directory = functools.lru_cache(8)(functools.partial(self._feed, (basis + seed) & _MASK))

    def __call__(self, path: str) -> int:
        """Hash a path relative to the mount point. Neighbours in a directory share its part."""
        cut = path.rfind("/") + 1
        return self.within(path[:cut], path[cut:])

    def within(self, directory: str, name: str) -> int:
        """Hash `directory + name`."""
        return self._feed(self._after_directory(directory), name)

    def _feed(self, state: int, text: str) -> int:
        factor = self._factor
        for byte in fold(text).encode("utf-16-le", "surrogatepass"):
            state = (state ^ byte) * factor & _MASK
        return state

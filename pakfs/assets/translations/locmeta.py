"""Read and change a `.locmeta` (`FTextLocalizationMetaDataResource`), which names a target's cultures."""

from collections.abc import Iterable

from pakfs.support.errors import CorruptError
from pakfs.unreal.binary import I32, Reader, pack_string
from pakfs.unreal.paths import fold

_MAGIC = bytes.fromhex("4fee4ca1684855836c4c46bd70da507c")
_MOST_CULTURES = 10_000


class Locmeta:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(_MAGIC):
            raise CorruptError("the .locmeta is damaged or encrypted, or has the game's own layout")
        reader = Reader(data, "the .locmeta", len(_MAGIC))
        self._has_list = reader.take(1) != b"\0"  # the version
        self.native_culture = reader.string()
        reader.string()  # that culture's file
        self._head = data[: reader.position]
        count = reader.count(4, _MOST_CULTURES) if self._has_list else 0
        self.cultures = [reader.string() for _ in range(count)]
        self._tail = data[reader.position :]

    def lacks(self, cultures: Iterable[str]) -> set[str]:
        """Return those of some cultures that its list lacks. Version 0 has no list."""
        known = set(map(fold, self.cultures))
        return {culture for culture in cultures if self._has_list and fold(culture) not in known}

    def with_cultures(self, cultures: Iterable[str]) -> bytes:
        """Return the file with these cultures in its list, which is sorted."""
        listed = sorted([*self.cultures, *self.lacks(cultures)], key=fold)
        count = I32.pack(len(listed)) if self._has_list else b""
        return b"".join([self._head, count, *map(pack_string, listed), self._tail])

"""Compare two versions of a package in what their JSON does not show: pixels, code, undecoded values."""

import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property

from pakfs.assets.package import Package
from pakfs.assets.source import Asset
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.merging import merging_viewers
from pakfs.support.errors import PakError
from pakfs.unreal.packages import HEADER_SUFFIXES
from pakfs.unreal.paths import fold

_PIECE = 1 << 20


class Unshown:
    """A package's hidden data. `suffixes` are those of all parts that any version has.

    With `in_outline`, it leaves out what the kinds of view can merge by themselves, such as constants.
    """

    def __init__(
        self, decoder: Decoder, asset: Asset, suffixes: Collection[str], in_outline: bool = False
    ) -> None:
        self._asset = asset
        self._sides = sorted(set(suffixes) - {*HEADER_SUFFIXES, ".uexp"})
        self._package = package = decoder.loader.load(asset)
        self._data = {fold(path): data for path, data in decoder.json.unshown(asset).items()}
        self._outlines = {
            fold(package.object_path(index + 1) or ""): outline
            for viewer in (merging_viewers(decoder, package) if in_outline else ())
            for index, outline in viewer.outlines(package).items()
        }

    def differences(self, other: "Unshown") -> set[str]:
        """Return the side files, and the objects that both versions have, whose hidden data differs."""
        moved = list(self._moved_numbers(other))
        differing = {suffix for suffix in self._sides if not self._has_same_part(other, suffix)}
        for path in self._data.keys() & other._data.keys():
            data = self._data[path]
            if path in self._outlines and path in other._outlines:
                is_same = self._outlines[path] == other._outlines[path]
            else:
                is_same = data == other._data[path] and not (any(data) and any(map(data.__contains__, moved)))
            if not is_same:
                differing.add(path)
        return differing

    def _moved_numbers(self, other: "Unshown") -> Iterator[bytes]:
        """Yield as stored each name and import in whose place the other version has put another.

        Equal bytes that hold one of these mean something else. One that has only moved is in no such bytes.
        """
        names = [list(map(fold, version._package.names)) for version in (self, other)]
        yield from (struct.pack("<ii", index, 0) for index in _replaced(*names))
        yield from (struct.pack("<i", -1 - index) for index in _replaced(self._imports, other._imports))

    @cached_property
    def _imports(self) -> list[str]:
        return [_path_of(self._package, -1 - index) for index in range(self._package.import_count)]

    def _has_same_part(self, other: "Unshown", suffix: str) -> bool:
        ours, theirs = self._asset.part(suffix), other._asset.part(suffix)
        if ours is theirs or not (ours and theirs and ours.size == theirs.size):
            return ours is theirs or not any(part.size for part in (ours, theirs) if part)
        return all(ours.read(at, _PIECE) == theirs.read(at, _PIECE) for at in range(0, ours.size, _PIECE))


def _replaced(old: list[str], new: list[str]) -> list[int]:
    kept = set(new)
    return [index for index, text in enumerate(old[: len(new)]) if text not in kept]


def _path_of(package: Package, ref: int) -> str:
    with suppress(PakError):
        return fold(package.object_path(ref) or "")
    return ""

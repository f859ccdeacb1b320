"""The chunks of mod containers by id, as the engine finds them whatever their paths.

Only the mods' ids are tabled. A game's ids are looked up in that table as each folder is opened.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

from pakfs.formats.archive import DAMAGED
from pakfs.formats.iostore.chunk_id import TYPE_OF_SUFFIX, ChunkId
from pakfs.support.errors import PakError
from pakfs.tree.merged.layers import Layer, is_mod

_MOST_IN_A_NAMELESS_MOD = 1 << 16  # some games strip the paths from all their containers
# Some tools write UE5's types in a UE4 container, so either numbering counts.
_PACKAGE_TYPES = {kind.number(ue4) for kind in TYPE_OF_SUFFIX.values() for ue4 in (True, False)}


class Chunk(NamedTuple):
    layer: Layer
    ref: int

    @property
    def size(self) -> int:
        try:
            return self.layer.archive.layout(self.ref).size
        except PakError:
            return DAMAGED


class ModChunks:
    def __init__(self, layers: Iterable[Layer], first_inode: int) -> None:
        containers = [layer for layer in layers if layer.archive.toc_version]
        self.layers = list(filter(_may_override, containers)) if len(containers) > 1 else []
        self._inodes: dict[tuple[Layer, int], int] = {}
        self._free_inodes = count(first_inode)

    @cached_property
    def by_id(self) -> dict[bytes, list[Chunk]]:
        """The mods' chunks, lowest rank first."""
        chunks: dict[bytes, list[Chunk]] = {}
        for layer in self.layers:
            is_a_mod = is_mod(layer)  # else it may be global.utoc, which overrides nothing
            for chunk_id, ref in dict(zip(layer.archive.chunk_ids(), count())).items():
                if is_a_mod or is_package_data(chunk_id):
                    chunks.setdefault(chunk_id, []).append(Chunk(layer, ref))
        return chunks

    def inode(self, layer: Layer, overridden: int) -> int:
        """Number a mod's chunk where it shows in place of the file with the inode `overridden`."""
        return self._inodes.setdefault((layer, overridden), next(self._free_inodes))


def _may_override(layer: Layer) -> bool:
    return is_mod(layer) or (not layer.archive.listings and layer.archive.unnamed <= _MOST_IN_A_NAMELESS_MOD)


def is_package_data(chunk_id: bytes) -> bool:
    """Tell a package or its bulk data from shader code, a container's header and the global tables."""
    parts = ChunkId.unpack(chunk_id)
    return parts.type_number in _PACKAGE_TYPES and parts.owner != 0


def package_chunks(layer: Layer) -> Iterator[tuple[bytes, Chunk]]:
    for ref, chunk_id in enumerate(layer.archive.chunk_ids()):
        if is_package_data(chunk_id):
            yield chunk_id, Chunk(layer, ref)

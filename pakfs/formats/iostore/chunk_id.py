"""The 12 bytes by which the engine finds a chunk (`FIoChunkId`). Elsewhere they are an opaque key."""

import struct
from enum import Enum
from typing import NamedTuple

from pakfs.support.errors import UsageError

_LAYOUT = struct.Struct("<Q3sB")


class ChunkType(Enum):
    """`EIoChunkType`, as far as pakfs looks into chunks. UE5 gave the types new numbers."""

    PACKAGE = 2, 1
    BULK_DATA = 3, 2
    OPTIONAL_BULK_DATA = 4, 3
    MEMORY_MAPPED_BULK_DATA = 5, 4
    SCRIPT_OBJECTS = 7, 5
    CONTAINER_HEADER = 10, 6

    def __init__(self, in_ue4: int, in_ue5: int) -> None:
        self.in_ue4 = in_ue4
        self.in_ue5 = in_ue5

    def number(self, ue4: bool) -> int:
        return self.in_ue4 if ue4 else self.in_ue5


TYPE_OF_SUFFIX = {
    ".uasset": ChunkType.PACKAGE,
    ".umap": ChunkType.PACKAGE,
    ".ubulk": ChunkType.BULK_DATA,
    ".uptnl": ChunkType.OPTIONAL_BULK_DATA,
    ".m.ubulk": ChunkType.MEMORY_MAPPED_BULK_DATA,
}
_TYPES = {(kind.number(ue4), ue4): kind for kind in ChunkType for ue4 in (True, False)}


class ChunkId(NamedTuple):
    owner: int  # the id of a package, which its bulk data shares, or of a container
    sub_index: bytes  # not zero for numbered bulk files and editor-only packages
    type_number: int

    @classmethod
    def unpack(cls, raw: bytes) -> "ChunkId":
        return cls._make(_LAYOUT.unpack(raw))

    def pack(self) -> bytes:
        return _LAYOUT.pack(*self)

    def type(self, ue4: bool) -> ChunkType | None:
        return _TYPES.get((self.type_number, ue4))


def make_chunk_id(owner: int, kind: ChunkType, *, ue4: bool) -> bytes:
    return ChunkId(owner, bytes(3), kind.number(ue4)).pack()


def package_chunk_id(package_id: int, suffix: str, *, ue4: bool) -> bytes:
    """Return the id of the package's file with this lower-case suffix, such as `.ubulk`."""
    if suffix not in TYPE_OF_SUFFIX:
        raise UsageError(
            f"the chunk id of a new {suffix} file is not known; pakfs can only replace one that the game has"
        )
    return make_chunk_id(package_id, TYPE_OF_SUFFIX[suffix], ue4=ue4)


# The chunks of global.utoc. In UE4 the script objects' names are a chunk of their own.
SCRIPT_OBJECTS_ID = make_chunk_id(0, ChunkType.SCRIPT_OBJECTS, ue4=False)
UE4_SCRIPT_OBJECTS_ID = make_chunk_id(0, ChunkType.SCRIPT_OBJECTS, ue4=True)
UE4_GLOBAL_NAMES_ID = ChunkId(0, bytes(3), 8).pack()

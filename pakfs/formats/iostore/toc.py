"""The header of a `.utoc`, and where its tables lie."""

import struct
from dataclasses import dataclass
from enum import IntEnum, IntFlag

from pakfs import codecs
from pakfs.keys.cipher import IV_SIZE, Mode
from pakfs.support.errors import CorruptError, NotAnArchiveError, UnsupportedError
from pakfs.support.limits import MAX_BLOCK_BYTES, MAX_ENTRIES
from pakfs.unreal.binary import U32, Reader, guid_text

MAGIC = b"-==--==--==--==-"
HEADER = struct.Struct("<16sB3x9IQ16sBB2xIQIII36x")
ID_SIZE = 12
SPAN_SIZE = 10
BLOCK_ENTRY_SIZE = 12
_NOT_SPLIT = (1 << 64) - 1
_MOST_METHODS = 255


class Version(IntEnum):
    DIRECTORY_INDEX = 2
    PARTITIONS = 3
    PERFECT_HASH = 4
    HASH_OVERFLOW = 5
    ON_DEMAND = 6
    NO_ON_DEMAND = 7
    SHORT_METAS = 8
    SOURCE_HASHES = 9
    CIPHER_CHOICE = 10


class Flag(IntFlag):
    ENCRYPTED = 0x02
    SIGNED = 0x04
    INDEXED = 0x08


ENGINES = {
    2: "UE 4.25 to 4.26",
    3: "UE 4.27",
    4: "between UE 4.27 and 5.0",
    5: "UE 5.0 to 5.3",
    6: "UE 5.4",
    7: "between UE 5.4 and 5.5",
    8: "UE 5.5 to 5.8",
    9: "between UE 5.8 and 6.0",
    10: "UE 6.0",
}


@dataclass(frozen=True, slots=True)
class Toc:
    version: Version
    flags: Flag
    key_guid: str
    mode: Mode
    chunks: int
    blocks: int
    block_size: int
    partitions: int
    partition_size: int
    source_hashes: int
    methods: tuple[str, ...]
    ids_at: int
    spans_at: int
    blocks_at: int
    ivs_at: int
    index_at: int
    index_size: int
    metas_at: int
    meta_size: int


def check_magic(head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise UnsupportedError("not an Unreal container: it is a Git LFS pointer; run `git lfs pull`")
    if not head:
        raise NotAnArchiveError("not an Unreal container: the file is empty; download or copy it again")
    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise NotAnArchiveError("not an Unreal container: it does not start like a .utoc")
    if len(head) < HEADER.size:
        raise CorruptError("the table of contents is cut short; download or copy it again")


def read_toc(data: bytes) -> Toc:
    reader = Reader(data, "the table of contents")
    fields = reader.unpack(HEADER)
    (_, number, header_size, chunks, blocks, entry_size, methods, name_size, block_size, index_size,
     partitions, _, guid, bits, cipher, seeds, partition_size, overflow, source_hashes,
     ivs) = fields  # fmt: skip
    version = _version(number)
    flags = Flag(bits)
    if (header_size, entry_size) != (HEADER.size, BLOCK_ENTRY_SIZE) or methods > _MOST_METHODS:
        raise UnsupportedError(
            "an Unreal container with a non-standard header; it needs a tool made for this game"
        )
    if chunks > MAX_ENTRIES or block_size > MAX_BLOCK_BYTES:
        raise CorruptError(f"it is past the limit of {MAX_ENTRIES} chunks or {MAX_BLOCK_BYTES} bytes a block")
    if blocks and not block_size:
        raise reader.malformed("has a block size of 0")
    if version < Version.CIPHER_CHOICE:
        cipher = ivs = 0
    if cipher > 2:
        raise UnsupportedError(f"the container uses cipher number {cipher}; pakfs knows AES-ECB and AES-CTR")
    mode = Mode.CTR if cipher == 2 and Flag.ENCRYPTED in flags else Mode.ECB
    index_size *= Flag.INDEXED in flags
    if mode is Mode.CTR and ivs < blocks + bool(index_size):
        raise reader.malformed("has too few IVs")

    ids_at = reader.skip(ID_SIZE * chunks)
    spans_at = reader.skip(SPAN_SIZE * chunks)
    reader.skip(4 * seeds * (version >= Version.PERFECT_HASH))
    reader.skip(4 * overflow * (version >= Version.HASH_OVERFLOW))
    blocks_at = reader.skip(BLOCK_ENTRY_SIZE * blocks)
    ivs_at = reader.skip(IV_SIZE * ivs)
    names = [reader.take(name_size).partition(b"\0")[0][:64].decode("latin-1") for _ in range(methods)]
    if Flag.SIGNED in flags:
        reader.skip(2 * reader.unpack(U32)[0] + 20 * blocks)
    index_at = reader.skip(index_size)
    meta_size = 24 if version >= Version.SHORT_METAS else 33
    partition_size = (version >= Version.PARTITIONS and partition_size) or _NOT_SPLIT
    return Toc(
        version=version,
        flags=flags,
        key_guid=guid_text(guid),
        mode=mode,
        chunks=chunks,
        blocks=blocks,
        block_size=block_size or 1,
        partitions=1 if partition_size == _NOT_SPLIT else partitions,
        partition_size=partition_size,
        source_hashes=source_hashes * (version >= Version.SOURCE_HASHES),
        methods=tuple(map(codecs.canonical, names)),
        ids_at=ids_at,
        spans_at=spans_at,
        blocks_at=blocks_at,
        ivs_at=ivs_at,
        index_at=index_at,
        index_size=index_size,
        metas_at=reader.skip(meta_size * chunks),
        meta_size=meta_size,
    )


def _version(number: int) -> Version:
    if number > max(Version):
        raise UnsupportedError(
            f"container version {number} is newer than {max(Version):d}, the newest that pakfs knows;"
            " update pakfs"
        )
    if number < min(Version):
        raise UnsupportedError(f"container version {number} holds no paths, so pakfs does not read it")
    return Version(number)

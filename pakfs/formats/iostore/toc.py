"""The header of a `.utoc`, and where its tables lie."""

import struct
from enum import IntFlag
from typing import NamedTuple

from pakfs import codecs
from pakfs.formats.releases import FormatVersion, ReleaseRange
from pakfs.keys.cipher import IV_SIZE, Mode
from pakfs.support.errors import CorruptError, NotAnArchiveError, UnsupportedError
from pakfs.support.limits import MAX_BLOCK_BYTES, MAX_ENTRIES
from pakfs.unreal.binary import Reader, guid_text

MAGIC = b"-==--==--==--==-"
HEADER = struct.Struct("<16sB3x9IQ16sBB2xIQIII36x")
ID_SIZE = 12
SPAN_SIZE = 10
BLOCK_ENTRY_SIZE = 12
NOT_SPLIT = (1 << 64) - 1
_MOST_METHODS = 255


class TocVersion(FormatVersion):
    """`EIoStoreTocVersion`, named for what each brought."""

    DIRECTORY_INDEX = 2, ReleaseRange("4.25", "4.26")
    PARTITIONS = 3, ReleaseRange("4.27", "4.27")
    PERFECT_HASH = 4, ReleaseRange("4.27", "5.0", between=True)
    HASH_OVERFLOW = 5, ReleaseRange("5.0", "5.3")
    ON_DEMAND = 6, ReleaseRange("5.4", "5.4")
    NO_ON_DEMAND = 7, ReleaseRange("5.4", "5.5", between=True)
    SHORT_METAS = 8, ReleaseRange("5.5", "5.8")
    SOURCE_HASHES = 9, ReleaseRange("5.8", "6.0", between=True)
    CIPHER_CHOICE = 10, ReleaseRange("6.0", "6.0")


class ContainerFlag(IntFlag):
    """`EIoContainerFlags`."""

    COMPRESSED = 0x01
    ENCRYPTED = 0x02
    SIGNED = 0x04
    INDEXED = 0x08


class TocHeader(NamedTuple):
    """`FIoStoreTocHeader` as it is stored, unchecked. The defaults are those of an empty container."""

    magic: bytes = MAGIC
    version: int = 0
    header_size: int = HEADER.size
    chunk_count: int = 0
    block_count: int = 0
    block_entry_size: int = BLOCK_ENTRY_SIZE
    method_count: int = 0
    method_name_size: int = 32
    block_size: int = 65536
    directory_index_size: int = 0
    partition_count: int = 1  # from version 3
    container_id: int = 0
    key_guid: bytes = bytes(16)
    flags: int = 0
    cipher: int = 0  # from version 10
    seed_count: int = 0  # of the perfect hash, from version 4
    partition_size: int = NOT_SPLIT  # from version 3
    overflow_count: int = 0  # of the perfect hash, from version 5
    source_hash_count: int = 0  # from version 9
    iv_count: int = 0  # from version 10

    @classmethod
    def read(cls, reader: Reader) -> "TocHeader":
        return cls._make(reader.unpack(HEADER))

    def pack(self) -> bytes:
        return HEADER.pack(*self)


class Toc:
    """What the header means for its version, and where in the file each table starts."""

    def __init__(self, data: bytes) -> None:
        reader = Reader(data, "the table of contents")
        header = TocHeader.read(reader)
        self.version = version = _version(header.version)
        _check_sizes(header, reader)
        self.flags = ContainerFlag(header.flags)
        self.container_id = header.container_id
        self.key_guid = guid_text(header.key_guid)
        self.chunks = header.chunk_count
        self.blocks = header.block_count
        self.block_size = header.block_size or 1
        self.partition_size = (version >= TocVersion.PARTITIONS and header.partition_size) or NOT_SPLIT
        self.partitions = 1 if self.partition_size == NOT_SPLIT else header.partition_count
        self.source_hashes = header.source_hash_count * (version >= TocVersion.SOURCE_HASHES)
        cipher, self.ivs = (header.cipher, header.iv_count) if version >= TocVersion.CIPHER_CHOICE else (0, 0)
        mode = Mode.numbered(cipher, "container")
        self.mode = mode if ContainerFlag.ENCRYPTED in self.flags else Mode.ECB
        if self.mode is Mode.CTR and self.ivs < self.blocks:
            raise reader.malformed("has too few IVs")
        self._find_tables(header, reader)

    def _find_tables(self, header: TocHeader, reader: Reader) -> None:
        self.ids_at = reader.skip(ID_SIZE * self.chunks)
        self.spans_at = reader.skip(SPAN_SIZE * self.chunks)
        reader.skip(4 * header.seed_count * (self.version >= TocVersion.PERFECT_HASH))
        reader.skip(4 * header.overflow_count * (self.version >= TocVersion.HASH_OVERFLOW))
        self.blocks_at = reader.skip(BLOCK_ENTRY_SIZE * self.blocks)
        self.ivs_at = reader.skip(IV_SIZE * self.ivs)
        names = [reader.take(header.method_name_size).partition(b"\0")[0] for _ in range(header.method_count)]
        self.methods = tuple(codecs.canonical(name[:64].decode("latin-1")) for name in names)
        self.signatures_at = reader.position
        if ContainerFlag.SIGNED in self.flags:
            reader.skip(2 * reader.u32() + 20 * self.blocks)
        self.meta_size = 24 if self.version >= TocVersion.SHORT_METAS else 33
        # An early retoc wrote an index and left the flag clear. The file's length shows whether one is there.
        has_room = reader.remaining >= header.directory_index_size + self.meta_size * self.chunks
        self.index_size = (
            header.directory_index_size if ContainerFlag.INDEXED in self.flags or has_room else 0
        )
        self.index_at = reader.skip(self.index_size)
        self.metas_at = reader.skip(self.meta_size * self.chunks)


def check_magic(head: bytes) -> None:
    if head.startswith(b"version https://git-lfs"):
        raise UnsupportedError("not an Unreal container: it is a Git LFS pointer; run `git lfs pull`")
    if not head:
        raise NotAnArchiveError(
            "not an Unreal container: the file is empty; compare its size with the original's"
        )
    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise NotAnArchiveError("not an Unreal container: it does not start like a .utoc")
    if len(head) < HEADER.size:
        raise CorruptError("the table of contents is cut short; compare its size with the original's")


def _check_sizes(header: TocHeader, reader: Reader) -> None:
    standard = header.header_size == HEADER.size and header.block_entry_size == BLOCK_ENTRY_SIZE
    if not standard or header.method_count > _MOST_METHODS:
        raise UnsupportedError(
            "an Unreal container with a non-standard header; it needs a tool made for this game"
        )
    if header.chunk_count > MAX_ENTRIES or header.block_size > MAX_BLOCK_BYTES:
        raise CorruptError(f"it is past the limit of {MAX_ENTRIES} chunks or {MAX_BLOCK_BYTES} bytes a block")
    if header.block_count and not header.block_size:
        raise reader.malformed("has a block size of 0")


def _version(number: int) -> TocVersion:
    if number > max(TocVersion):
        raise UnsupportedError(
            f"container version {number} is newer than {max(TocVersion):d}, the newest that pakfs knows;"
            " update pakfs"
        )
    if number < min(TocVersion):
        raise UnsupportedError(f"container version {number} holds no paths, so pakfs does not read it")
    return TocVersion(number)

"""The tables of a new `.utoc` (`FIoStoreTocResource`)."""

import struct
from array import array
from typing import NamedTuple

from pakfs.formats.archive import STORED
from pakfs.formats.iostore.signature import HASH_SIZE, TocSignatures
from pakfs.formats.iostore.toc import BLOCK_ENTRY_SIZE, SPAN_SIZE, ContainerFlag, TocHeader, TocVersion
from pakfs.formats.iostore.writing.directory import pack_directory_index
from pakfs.formats.iostore.writing.payload import Blocks
from pakfs.formats.iostore.writing.perfect_hash import PerfectHash, make_perfect_hash
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.support.errors import UsageError
from pakfs.support.limits import MAX_ENTRIES, MAX_INDEX_BYTES
from pakfs.unreal.binary import up16

_POSITION_BITS = 40
_META, _LONG_META = struct.Struct("<20sB3x"), struct.Struct("<20s12xB")


class WrittenChunk(NamedTuple):
    path: str | None
    first_block: int
    size: int
    hash: bytes
    compressed: bool
    memory_mapped: bool


class NewToc:
    def __init__(self, mount_point: str, settings: ContainerSettings) -> None:
        self.chunks: dict[bytes, WrittenChunk] = {}  # by id
        self.block_count = 0
        self._mount_point = mount_point
        self._settings = settings
        self._block_entries = bytearray()
        self._block_hashes = bytearray()

    def add_blocks(self, position: int, blocks: Blocks) -> bool:
        """Enter blocks that lie from `position` in the `.ucas`. Return whether any is compressed."""
        self.block_count += len(blocks.sizes)
        if self.block_count * self._settings.block_size >> _POSITION_BITS:
            raise UsageError(
                "the container's blocks would span more than 1 TiB, each file's last one counted as full;"
                " choose a smaller block size, or split it into several"
            )
        compressed = False
        for stored_size, size in blocks.sizes:
            method = stored_size < size  # there is one method, so its number is 1
            entry = position | stored_size << _POSITION_BITS | size << 64 | method << 88
            self._block_entries += entry.to_bytes(BLOCK_ENTRY_SIZE, "little")
            position += up16(stored_size)
            compressed |= method
        self._block_hashes += blocks.block_hashes
        return compressed

    def drop_blocks(self, first: int) -> None:
        self.block_count = first
        del self._block_entries[BLOCK_ENTRY_SIZE * first :]
        del self._block_hashes[HASH_SIZE * first :]

    def pack(self, container_id: int) -> bytes:
        settings = self._settings
        ids = list(self.chunks)
        lookup = self._perfect_hash(ids)
        ids = [ids[position] for position in lookup.order]
        chunks = [self.chunks[raw_id] for raw_id in ids]
        index = pack_directory_index(self._mount_point, (chunk.path for chunk in chunks))
        methods = [settings.method] if any(chunk.compressed for chunk in chunks) else []
        flags = ContainerFlag.INDEXED | ContainerFlag.COMPRESSED * (settings.method != STORED)
        header = TocHeader(
            version=settings.toc_version,
            chunk_count=len(ids),
            block_count=self.block_count,
            method_count=len(methods),
            block_size=settings.block_size,
            directory_index_size=len(index),
            container_id=container_id,
            flags=flags | ContainerFlag.SIGNED * bool(settings.signing_key),
            seed_count=len(lookup.seeds),
            overflow_count=len(lookup.overflow),
        )
        if settings.toc_version < TocVersion.PARTITIONS:
            header = header._replace(partition_count=0, partition_size=0)
        signatures = b""
        if settings.signing_key:
            signatures = TocSignatures.make(
                header.pack(), bytes(self._block_hashes), settings.signing_key
            ).pack()
        meta = _META if settings.toc_version >= TocVersion.SHORT_METAS else _LONG_META
        toc = b"".join([
            header.pack(),
            *ids,
            *map(self._span, chunks),
            array("i", [*lookup.seeds, *lookup.overflow]),
            self._block_entries,
            *(method.encode().ljust(header.method_name_size, b"\0") for method in methods),
            signatures,
            index,
            *(meta.pack(chunk.hash, chunk.compressed | chunk.memory_mapped << 1) for chunk in chunks),
        ])  # fmt: skip
        if len(ids) > MAX_ENTRIES or len(toc) > MAX_INDEX_BYTES:
            raise UsageError(
                f"the toc would be past {MAX_ENTRIES} chunks or {MAX_INDEX_BYTES} bytes; split the container"
            )
        return toc

    def _perfect_hash(self, ids: list[bytes]) -> PerfectHash:
        """Return the seeds, if this version can hold them. With none, the engine builds a map of its own."""
        version = self._settings.toc_version
        if version >= TocVersion.PERFECT_HASH:
            lookup = make_perfect_hash(ids)
            if version >= TocVersion.HASH_OVERFLOW or not lookup.overflow:  # 4 has no place for one
                return lookup
        return PerfectHash(range(len(ids)))

    def _span(self, chunk: WrittenChunk) -> bytes:
        offset = chunk.first_block * self._settings.block_size
        return (offset << _POSITION_BITS | chunk.size).to_bytes(SPAN_SIZE, "big")

"""Lay chunks into a new `.ucas`, then describe them in its `.utoc` (`FIoStoreWriter`)."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from pakfs.formats.content import BytesContent, Content
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType, make_chunk_id
from pakfs.formats.iostore.header import new_header
from pakfs.formats.iostore.store import StoreEntry
from pakfs.formats.iostore.writing.payload import BlockPacker, Blocks
from pakfs.formats.iostore.writing.settings import CONTAINER_IDS, ContainerSettings
from pakfs.formats.iostore.writing.toc import NewToc, WrittenChunk
from pakfs.formats.writer import Pipeline, Totals
from pakfs.support.atomic import Target
from pakfs.support.errors import UsageError
from pakfs.support.processes import Advance, no_progress
from pakfs.unreal.hashes import sha1
from pakfs.unreal.paths import fold

_MAPPING_ALIGNMENT = 16 << 10  # the largest page size of the systems that map bulk data into memory


class NewChunk(NamedTuple):
    path: str | None  # relative to the mount point
    content: Content
    id: bytes


class ContainerWriter(Pipeline[NewChunk, Blocks, Blocks]):
    """Writes a container, for a caller that checks paths with `Names`. A failed chunk leaves no trace."""

    def __init__(self, utoc: Target, ucas: Target, mount_point: str, settings: ContainerSettings) -> None:
        self.totals = Totals()
        self._utoc = utoc
        self._ucas = ucas
        self._settings = settings
        self._packer = BlockPacker(settings)
        self._toc = NewToc(mount_point, settings)
        self._mapped_type = ChunkType.MEMORY_MAPPED_BULK_DATA.number(settings.ue4)

    def add_chunks(self, chunks: Sequence[NewChunk], advance: Advance = no_progress) -> None:
        """Add chunks, whose data lies in this order."""
        new: dict[bytes, NewChunk] = {}
        for chunk in chunks:
            if other := new.get(chunk.id) or self._toc.chunks.get(chunk.id):
                raise UsageError(
                    f"{other.path or 'a chunk'} and {chunk.path or 'a chunk'} have the same chunk id,"
                    f" {chunk.id.hex()}, so a game would load only one; leave one out"
                )
            new[chunk.id] = chunk
        self.add_files(chunks, advance)

    def _is_mapped(self, chunk: NewChunk) -> bool:
        return chunk.id[-1] == self._mapped_type

    def _may_compress(self, chunk: NewChunk) -> bool:
        return chunk.content.may_compress and not self._is_mapped(chunk)

    def _pack_small(self, file: NewChunk) -> Blocks:
        return self._packer.whole(file.content, self._may_compress(file))

    def _add_small(self, file: NewChunk, packed: Blocks) -> None:
        self._add_large(file, (packed,), no_progress)

    def _jobs(self, file: NewChunk) -> Iterator[Callable[[], Blocks]]:
        return self._packer.jobs(file.content, self._may_compress(file))

    def _add_large(self, file: NewChunk, parts: Iterable[Blocks], advance: Advance) -> None:
        ucas, toc = self._ucas, self._toc
        start, first_block, mapped = ucas.position, toc.block_count, self._is_mapped(file)
        compressed = False
        try:
            if mapped:
                ucas.write(bytes(-start % _MAPPING_ALIGNMENT))
            for part in parts:
                compressed |= toc.add_blocks(ucas.position, part)
                ucas.write(part.data)
                advance(part.size)
        except BaseException:
            toc.drop_blocks(first_block)
            with suppress(OSError):  # then the target has failed, and takes no more
                ucas.seek(start)
            raise
        size = file.content.size
        toc.chunks[file.id] = WrittenChunk(file.path, first_block, size, part.chunk_hash, compressed, mapped)
        if file.path is not None:
            self.totals.files += 1
            self.totals.size += size

    def finish(self, entries: Mapping[int, StoreEntry], package_names: Iterable[str] = ()) -> Totals:
        """Write the container header and the toc. Each package needs an entry; its `size` is filled in here.

        Of `package_names` only those under `L10N/` matter: the header links them to their originals.
        """
        settings = self._settings
        self.totals.container_id = container_id = settings.container_id or self._unique_id()
        header = new_header(settings.header_version, container_id, self._with_sizes(entries), package_names)
        content = BytesContent(header.pack())
        chunk = NewChunk(
            None, content, make_chunk_id(container_id, ChunkType.CONTAINER_HEADER, ue4=settings.ue4)
        )
        self._add_small(chunk, self._packer.whole(content, compress=False))
        toc = self._toc.pack(container_id)
        self._utoc.write(toc)
        self.totals.archive_size = self._utoc.position + self._ucas.position
        self.totals.index_sha1 = sha1(toc).hex()
        return self.totals

    def _with_sizes(self, entries: Mapping[int, StoreEntry]) -> dict[int, StoreEntry]:
        sized = dict(entries)
        package_type = ChunkType.PACKAGE.number(self._settings.ue4)
        for raw, chunk in self._toc.chunks.items():
            package_id, sub_index, type_number = ChunkId.unpack(raw)
            if type_number == package_type and not any(sub_index):
                if package_id not in entries:
                    raise UsageError(
                        f"{chunk.path or raw.hex()}: no game loads a package without a store entry;"
                        " name a game that has it with --game"
                    )
                if self._settings.ue4:
                    sized[package_id] = entries[package_id]._replace(size=chunk.size)
        return sized

    def _unique_id(self) -> int:
        """Return a container id made from the file's name and its chunks."""
        # The engine hashes just the name, but mods get renamed, and two of one id can crash a game.
        stem = fold(os.path.splitext(os.path.basename(self._utoc.path))[0])
        parts = sorted(raw + chunk.hash for raw, chunk in self._toc.chunks.items())
        digest = hashlib.sha256(b"\0".join([stem.encode(errors="surrogatepass"), *parts])).digest()
        return CONTAINER_IDS.start + int.from_bytes(digest) % (CONTAINER_IDS.stop - CONTAINER_IDS.start)

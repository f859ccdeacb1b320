"""A container (`FIoStoreReader`), opened for reading. A ref is a chunk number."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from pakfs.formats import blocks
from pakfs.formats.archive import (
    DAMAGED,
    STORED,
    Archive,
    Block,
    Columns,
    Facts,
    HashKind,
    Layout,
    Listing,
    Packing,
    Unchecked,
)
from pakfs.formats.iostore.directory import DirectoryIndex
from pakfs.formats.iostore.partitions import Partitions
from pakfs.formats.iostore.toc import (
    BLOCK_ENTRY_SIZE,
    HEADER,
    ID_SIZE,
    SPAN_SIZE,
    ContainerFlag,
    Toc,
    TocVersion,
    check_magic,
)
from pakfs.formats.keychoice import KeyChoice, starts_like_an_index
from pakfs.keys import KeyRing
from pakfs.keys.cipher import IV_SIZE, Cipher, Mode, counter_block
from pakfs.support.errors import CorruptError, DecryptionError, HashMismatchError, PakError, log
from pakfs.support.limits import MAX_BLOCK_BYTES, MAX_INDEX_BYTES
from pakfs.support.storage import Storage
from pakfs.unreal.binary import ZERO_HASH, up16
from pakfs.unreal.paths import chunk_in_name

_BLOCK_ENTRY = struct.Struct("<QI")  # 40 bits of position and 24 of stored size; 24 of size and 8 of method
_KEY_SAMPLES = 3
_SAMPLED_CHUNKS = 1000
_SHORT_RUN = 32  # blocks


class ChunkLayout(Layout):
    def __init__(self, container: "Container", chunk: int, cipher: Callable[[], Cipher]) -> None:
        toc = container.toc
        offset, self.size = container.span(chunk)
        self.block_size = toc.block_size
        self._first, self.lead = divmod(offset, toc.block_size)
        self.count = -(-(self.lead + self.size) // toc.block_size) if self.size else 0
        if self.count and self._first + self.count > toc.blocks:
            raise CorruptError("its chunk lies outside the block table; the container is damaged")
        self.encrypted = container.encrypted
        self.digest = container.digest(chunk)
        kinds = (HashKind.BLAKE3, HashKind.SHA1)
        self.hash_kinds = kinds if toc.version >= TocVersion.HASH_OVERFLOW else kinds[::-1]
        self._container = container
        self.cipher = cipher

    def blocks(self, first: int, stop: int) -> list[Block]:
        run = []
        for number in range(first, stop):
            block = self._container.block(self._first + number)
            _, _, length, size, method, _ = block
            needed = min(self.block_size, self.lead + self.size - number * self.block_size)
            fits = length == size if method == STORED else 0 < length <= 2 * size + 4096
            if not (fits and needed <= size <= self.block_size):
                raise CorruptError(f"block {number} has an impossible length; the container is damaged")
            run.append(block)
        return run

    def packing(self) -> Packing:
        return Packing(*self._container.sum_blocks(self._first, self._first + self.count), self.encrypted)


class Container(Archive):
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        check_magic(storage.read(0, min(HEADER.size, storage.size)))
        if storage.size > MAX_INDEX_BYTES:
            raise CorruptError(f"the table of contents is larger than the limit of {MAX_INDEX_BYTES} bytes")
        self._data = storage.read(0, storage.size)
        self.toc = toc = Toc(self._data)
        self._methods = (STORED, *toc.methods)
        self._partitions = Partitions(storage, toc.partition_size)
        self.container_id = toc.container_id
        self.toc_version = toc.version
        self.engines = toc.version.releases.engines()
        self.encrypted = ContainerFlag.ENCRYPTED in toc.flags
        self._quirks: list[str] = []
        self._trust_hashes = True
        self._sums: dict[tuple[int, int], tuple[int, str]] = {}
        self.listings = []
        self.facts = Facts(
            format="iostore",
            version=str(toc.version.value),
            engine=str(toc.version.releases),
            methods=toc.methods,
            encrypted_index=self.encrypted and toc.index_size > 0,
            cipher=toc.mode.value,
            key_guid=toc.key_guid,
            chunk=chunk_in_name(storage.path),
            index_sha1=None,
            index_covers_contents=False,
        )

    def load(self, keys: KeyRing) -> None:
        toc = self.toc
        self._key = KeyChoice(keys, toc.key_guid, toc.mode)
        if toc.index_size:
            self._index = self._read_index(self._data[toc.index_at : toc.index_at + toc.index_size])
            if ContainerFlag.INDEXED not in toc.flags:
                self._quirks.append("It has a directory index, though its header says that it has none.")
            self.mount_point = self._index.mount_point
            self.listings = self._index.listings
        self.unnamed = max(0, toc.chunks - sum(listing.files for listing in self.listings))
        if toc.blocks:
            last = self.block_entry(toc.blocks - 1)[0] // toc.partition_size
            # The last block need not lie in the last partition.
            self.missing = self._partitions.open(max(last + 1, toc.partitions))
        if toc.source_hashes:
            self._trust_hashes = self._a_hash_matches()
            outcome = "" if self._trust_hashes else "; its chunk hashes were not found and go unchecked"
            log.warning("%s: the container has source hashes, whose layout is unknown%s", self.path, outcome)

    def _read_index(self, data: bytes) -> DirectoryIndex:
        if not self.encrypted:
            return DirectoryIndex(data)
        # UnrealReZen encrypts the data and leaves the index plain. Ciphertext never parses as an index.
        if not starts_like_an_index(data):
            return DirectoryIndex(self._decrypt_index(data))
        try:
            index = DirectoryIndex(data)
        except CorruptError:
            with suppress(DecryptionError):  # the odd ciphertext starts like an index
                return DirectoryIndex(self._decrypt_index(data))
            raise
        self.facts = replace(self.facts, encrypted_index=False)
        self._quirks.append("Its directory index is plain, though its header says that it is encrypted.")
        return index

    @property
    def quirks(self) -> Sequence[str]:
        refs = range(min(self.toc.chunks, _SAMPLED_CHUNKS)) if self._partitions.opened else ()
        return self._quirks + blocks.codec_quirks(self, refs)

    def _decrypt_index(self, data: bytes) -> bytes:
        if self.toc.mode is Mode.CTR and self.toc.ivs == self.toc.blocks:
            raise CorruptError("the directory index is marked as encrypted but has no IV")
        if len(data) % 16:
            raise CorruptError("the directory index is marked as encrypted but is not whole AES blocks")
        counter = self._counter(self.toc.blocks)
        return self._key.for_index(data, counter).decrypt(data, counter)

    def storages(self) -> list[Storage]:
        return [self.storage, *self._partitions.opened.values()]

    def span(self, chunk: int) -> tuple[int, int]:
        """Return a chunk's offset among all the decoded blocks, and its size (`FIoOffsetAndLength`)."""
        if chunk >= self.toc.chunks:
            raise CorruptError("the directory index points at no chunk; the container is damaged")
        at = self.toc.spans_at + SPAN_SIZE * chunk
        return divmod(int.from_bytes(self._data[at : at + SPAN_SIZE], "big"), 1 << 40)

    def block_entry(self, number: int) -> tuple[int, int, int, str]:
        """Return a block's position, stored size, size and method (`FIoStoreTocCompressedBlockEntry`)."""
        low, high = _BLOCK_ENTRY.unpack_from(self._data, self.toc.blocks_at + BLOCK_ENTRY_SIZE * number)
        method = high >> 24
        name = self._methods[method] if method < len(self._methods) else f"method {method}"
        return low & 0xFF_FFFF_FFFF, low >> 40, high & 0xFF_FFFF, name

    def sum_blocks(self, first: int, stop: int) -> tuple[int, str]:
        """Return the stored size of a run of blocks, and the method of the first compressed one."""
        count = stop - first
        if count <= _SHORT_RUN:
            entries = [self.block_entry(number) for number in range(first, stop)]
            stored_size = sum(up16(length) if self.encrypted else length for _, length, _, _ in entries)
            return stored_size, next((method for _, _, _, method in entries if method != STORED), STORED)
        if known := self._sums.get((first, stop)):
            return known
        # Many chunks can overlap one long run. Splitting at powers of two lets them share cached sums.
        middle = (stop - 1) & -(1 << (first ^ (stop - 1)).bit_length() - 1)
        left, right = self.sum_blocks(first, middle), self.sum_blocks(middle, stop)
        total = left[0] + right[0], left[1] or right[1]
        if middle - first == stop - middle:
            self._sums[first, stop] = total
        return total

    def block(self, number: int) -> Block:
        position, length, size, method = self.block_entry(number)
        if method == STORED and size < length <= up16(size):  # some packers count the padding
            length = size
        storage, position = self._partitions.locate(position, up16(length))
        return Block(storage, position, length, size, method, self._counter(number))

    def _counter(self, number: int) -> bytes:
        if self.toc.mode is not Mode.CTR:
            return b""
        at = self.toc.ivs_at + IV_SIZE * number
        return counter_block(self._data[at : at + IV_SIZE])

    def columns(self, listing: Listing) -> Columns:
        names, chunks = self._index.names(listing)
        count = self.toc.chunks
        return names, [self.span(chunk)[1] if chunk < count else DAMAGED for chunk in chunks], chunks

    def layout(self, ref: int) -> ChunkLayout:
        return ChunkLayout(self, ref, self.cipher)

    def packing(self, ref: int) -> Packing:
        return self.layout(ref).packing()

    def digest(self, ref: int) -> bytes:
        at = self.toc.metas_at + self.toc.meta_size * ref
        digest = self._data[at : at + 20] if ref < self.toc.chunks else ZERO_HASH
        return digest if digest != ZERO_HASH and self._trust_hashes else b""

    def cipher(self) -> Cipher:
        """Return the container's cipher. If there was no index to try the keys on, a chunk's hash decides."""
        return self._key.for_data(self._try_keys_on_chunks)

    def prepare_reads(self) -> None:
        for partition in self._partitions.opened.values():
            with suppress(PakError, OSError):
                partition.read(0, 1)  # one that is deflated in a zip indexes itself on its first read
        if self.encrypted:
            with suppress(PakError):
                self.cipher()

    def _try_keys_on_chunks(self) -> Cipher:
        ciphers = list(self._key.candidates())
        samples = [chunk for chunk in self._smallest_chunks() if self._can_test_key(chunk)][:_KEY_SAMPLES]
        for cipher in ciphers:
            if any(self._opens(chunk, cipher) for chunk in samples):
                return cipher
        if ciphers and (missing := next(blocks.missing_codecs(self.toc.methods, self._uses), None)):
            raise missing  # the key may well be right
        if samples:
            raise self._key.none_fits("the data")
        return self._key.guess(self.path)

    def _can_test_key(self, chunk: int) -> bool:
        try:
            return bool(self.digest(chunk)) or self.packing(chunk).method != STORED
        except CorruptError:
            return False

    def _opens(self, chunk: int, cipher: Cipher) -> bool:
        try:
            self._read_through(chunk, lambda: cipher)
        except HashMismatchError:
            # Noise does not decode as these, so the key is right and the hash is the packer's own.
            return self.packing(chunk).method in ("Zlib", "Gzip", "Zstd")
        except PakError:
            return False
        return True

    def _read_through(self, chunk: int, cipher: Callable[[], Cipher]) -> None:
        for _ in blocks.stream(ChunkLayout(self, chunk, cipher), verify=True):
            pass

    def _smallest_chunks(self) -> list[int]:
        """Return some chunks that are not empty, the smallest first. If any has a hash, only those."""
        sizes = ((self.span(chunk)[1], chunk) for chunk in range(min(self.toc.chunks, _SAMPLED_CHUNKS)))
        largest = MAX_BLOCK_BYTES + 8 * self.disk_size  # blocks that overlap can make up a terabyte
        chunks = [chunk for size, chunk in sorted(sizes) if 0 < size <= largest]
        return list(filter(self.digest, chunks)) or chunks

    def _a_hash_matches(self) -> bool:
        for chunk in self._smallest_chunks()[:_KEY_SAMPLES]:
            with suppress(PakError):
                self._read_through(chunk, self.cipher)
                return True
        return False

    def pathless(self) -> list[tuple[str, int]]:
        named = {ref for listing in self.listings for ref in self._index.names(listing)[1]}
        return [(f"chunk {raw.hex()}", ref) for ref, raw in enumerate(self.chunk_ids()) if ref not in named]

    def chunk_id(self, ref: int) -> bytes | None:
        at = self.toc.ids_at + ID_SIZE * ref
        return self._data[at : at + ID_SIZE] if 0 <= ref < self.toc.chunks else None

    def chunk_ids(self) -> list[bytes]:
        return [self._data[at : at + ID_SIZE] for at in range(self.toc.ids_at, self.toc.spans_at, ID_SIZE)]

    @cached_property
    def _refs_by_id(self) -> dict[bytes, int]:
        return {chunk_id: ref for ref, chunk_id in enumerate(self.chunk_ids())}

    def find_chunk(self, chunk_id: bytes) -> int | None:
        return self._refs_by_id.get(chunk_id)

    def read_chunk(self, chunk_id: bytes) -> bytes | None:
        if (ref := self.find_chunk(chunk_id)) is None:
            return None
        layout = self.layout(ref)
        if layout.size > MAX_INDEX_BYTES:
            raise CorruptError(f"chunk {chunk_id.hex()} is past the limit of {MAX_INDEX_BYTES} bytes")
        return b"".join(blocks.stream(layout, verify=False))

    def _uses(self, method: str) -> bool:
        return any(self.block_entry(number)[3] == method for number in range(self.toc.blocks))

    def obstacles(self) -> Iterator[PakError]:
        if self.listings and self.toc.blocks:
            yield from blocks.missing_codecs(self.toc.methods, self._uses)
            try:
                if self.encrypted:
                    self.cipher()
            except DecryptionError as error:
                yield error
            except PakError:
                pass  # a missing codec, which was yielded above

    def check(self) -> Iterator[PakError | Unchecked]:
        if self._key.is_guessed:
            yield Unchecked("that the key is right, which nothing in this container can show")
        if self.toc.chunks:
            yield Unchecked("the tables and the directory index, which have no hash")

"""From a file's blocks to its bytes: read, decrypt, decode, and check the hash."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Protocol

from pakfs import codecs
from pakfs.formats.archive import STORED, Archive, Block, HashKind, Layout
from pakfs.keys.cipher import Cipher
from pakfs.support.errors import CorruptError, DecryptionError, HashMismatchError, UnsupportedError
from pakfs.support.storage import Storage
from pakfs.support.threads import ordered_map
from pakfs.unreal.binary import up16

Data = bytes | bytearray
Raw = bytes | memoryview
BATCH_BYTES = 1 << 20
_MOST_BLOCKS = 256  # in a batch, however small they are
_LONGEST_GAP = 4096  # filler that is cheaper to read than to skip
_LONGEST_READ = 8 << 20


def fetch(blocks: Sequence[Block], padded: bool) -> list[Raw]:
    """Return the blocks as they lie on disk, with one read for each run of neighbours."""
    runs: list[tuple[Storage, int, list[slice]]] = []
    last_storage, start, end = None, 0, 0
    for storage, position, length, _, _, _ in blocks:
        adjoins = storage is last_storage and 0 <= position - end <= _LONGEST_GAP
        if not adjoins or position - start > _LONGEST_READ:
            last_storage, start = storage, position
            spans: list[slice] = []
            runs.append((storage, start, spans))
        end = position + (up16(length) if padded else length)
        spans.append(slice(position - start, end - start))
    raw: list[Raw] = []
    for storage, start, spans in runs:
        data = memoryview(storage.read(start, spans[-1].stop))
        raw += [data[span] for span in spans]
    return raw


def _decode(blocks: Sequence[Block], raw: Sequence[Raw], cipher: Cipher | None) -> list[Data]:
    if cipher:
        pairs = zip(blocks, raw, strict=True)
        raw = [cipher.decrypt(data, block.counter)[: block.stored_size] for block, data in pairs]
    decoded: list[Data] = []
    for method, run in groupby(blocks, attrgetter("method")):
        batch = [(raw[number], block.size) for number, block in enumerate(run, len(decoded))]
        decoded += codecs.decoder(method)(batch) if method != STORED else [bytes(data) for data, _ in batch]
    return decoded


def load(layout: Layout, first: int, stop: int) -> list[Data]:
    """Return the blocks from `first` up to `stop`, decoded."""
    return _load(layout, first, stop)[1]


def _load(layout: Layout, first: int, stop: int) -> tuple[list[Raw], list[Data]]:
    """Return the blocks as stored, which is what a pak's hash covers, and decoded."""
    blocks = layout.blocks(first, stop)
    cipher = layout.cipher() if layout.encrypted else None
    if len(blocks) == 1:  # the fast path: most files have one block
        storage, position, length, size, method, counter = blocks[0]
        raw: list[Raw] = [data := storage.read(position, up16(length) if cipher else length)]
        data = cipher.decrypt(data, counter)[:length] if cipher else data
        pieces: list[Data] = codecs.decoder(method)(((data, size),)) if method != STORED else [data]
    else:
        raw = fetch(blocks, layout.encrypted)
        pieces = _decode(blocks, raw, cipher)
    # The hash takes in the padding of compressed blocks, but not that of a stored file.
    if cipher and blocks and blocks[-1].method == STORED:
        raw[-1] = raw[-1][: blocks[-1].stored_size]
    return raw, pieces


def whole(layout: Layout) -> bytes:
    """Return all of a small file."""
    return b"".join(load(layout, 0, layout.count))[layout.lead : layout.lead + layout.size]


def batches(layout: Layout, size: int = BATCH_BYTES) -> Iterator[tuple[int, int]]:
    """Yield the first and the stop block of each run of about `size` bytes."""
    step = blocks_in(layout, size)
    for first in range(0, layout.count, step):
        yield first, min(first + step, layout.count)


def blocks_in(layout: Layout, size: int) -> int:
    """Return how many of a file's blocks make a batch of about `size` bytes."""
    return max(1, min(size // layout.block_size, _MOST_BLOCKS))


def stream(layout: Layout, verify: bool) -> Iterator[Data]:
    """Yield a whole file in pieces, using all cores if it is large. A bad hash is raised last."""
    kind = layout.hash_kinds[0] if verify and layout.digest else None
    hasher = _hasher(kind) if kind else None
    for raw, pieces in _read_all(layout):
        if hasher:
            for data in raw if kind is HashKind.SHA1_OF_STORED else pieces:
                hasher.update(data)
        yield from pieces
    if hasher and hasher.digest()[:20] != layout.digest and not _has_other_hash(layout):
        raise HashMismatchError("the contents do not match the archive's hash; it is damaged or was altered")


def check_hash(layout: Layout) -> None:
    """Raise if a file differs from its hash. A hash of the stored bytes needs no decoding."""
    if layout.digest and not (
        layout.hash_kinds[0] is HashKind.SHA1_OF_STORED and stored_hash_matches(layout)
    ):
        for _ in stream(layout, verify=True):
            pass


def stored_hash_matches(layout: Layout) -> bool:
    """Tell whether the digest is that of the stored bytes. This needs neither key nor codec."""
    if not layout.stored_span:
        return False
    storage, start, size = layout.stored_span
    hasher = _hasher(HashKind.SHA1_OF_STORED)
    for done in range(0, size, BATCH_BYTES):
        hasher.update(storage.read(start + done, min(BATCH_BYTES, size - done)))
    return hasher.digest() == layout.digest


def stored_block(layout: Layout, number: int = 0, cipher: Cipher | None = None) -> bytes:
    """Return a block with its padding, decrypted (by default with the archive's key) but not decoded."""
    (block,) = layout.blocks(number, number + 1)
    (data,) = fetch([block], layout.encrypted)
    return (cipher or layout.cipher()).decrypt(data, block.counter) if layout.encrypted else bytes(data)


def codec_quirks(archive: Archive, refs: Iterable[int]) -> list[str]:
    """Return a note if the archive has LZ4 frames, judging by the first of these entries that uses LZ4."""
    for ref in refs if "LZ4" in archive.facts.methods else ():
        with suppress(CorruptError, DecryptionError, UnsupportedError):
            layout = archive.layout(ref)
            if layout.count and layout.blocks(0, 1)[0].method == "LZ4":
                framed = stored_block(layout).startswith(codecs.LZ4_FRAME_MAGIC)
                return ["Its LZ4 blocks are frames, where the engine writes raw blocks."] if framed else []
    return []


def missing_codecs(methods: Iterable[str], is_used: Callable[[str], bool]) -> Iterator[UnsupportedError]:
    """Yield the error that reading will give for each method that cannot be decoded here."""
    for method in sorted(set(methods) - {STORED}):
        if not codecs.is_available(method) and is_used(method):
            try:
                codecs.decoder(method)
            except UnsupportedError as error:
                yield UnsupportedError(f"some files cannot be read: {error}")


def _read_all(layout: Layout) -> Iterable[tuple[list[Raw], list[Data]]]:
    if layout.count == 1:
        return [_read_batch(layout, (0, 1))]
    parallel = layout.size > 2 * BATCH_BYTES and layout.block_size <= 4 * BATCH_BYTES
    return (ordered_map if parallel else map)(partial(_read_batch, layout), batches(layout))


def _read_batch(layout: Layout, span: tuple[int, int]) -> tuple[list[Raw], list[Data]]:
    first, stop = span
    raw, pieces = _load(layout, first, stop)
    # A container's blocks can hold bytes of the chunks before and after this one.
    end = layout.lead + layout.size - (stop - 1) * layout.block_size
    if len(pieces[-1]) > end:
        pieces[-1] = pieces[-1][:end]
    if layout.lead and not first:
        pieces[0] = pieces[0][layout.lead :]
    return raw, pieces


def _has_other_hash(layout: Layout) -> bool:
    """Tell whether the digest is of another kind that mod tools write. This reads the file again."""
    for kind in layout.hash_kinds[1:]:
        hasher = _hasher(kind)
        for piece in stream(layout, verify=False):
            hasher.update(piece)
        if hasher.digest()[:20] == layout.digest:
            return True
    return stored_hash_matches(layout)  # this takes in any filler between the blocks


class _Hasher(Protocol):
    def update(self, data: Data | memoryview, /) -> object: ...
    def digest(self) -> bytes: ...


def _hasher(kind: HashKind) -> _Hasher:
    if kind is HashKind.BLAKE3:
        from blake3 import blake3

        return blake3()
    return hashlib.sha1(usedforsecurity=False)

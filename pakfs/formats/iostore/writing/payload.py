"""From a chunk's bytes to those that lie in the `.ucas`: compress, fill, hash. Safe in any thread."""

import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pakfs import codecs
from pakfs.codecs import Buffer
from pakfs.formats.archive import STORED
from pakfs.formats.content import Content, in_blocks, in_pieces
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.unreal.hashes import sha1


class Blocks(NamedTuple):
    """Some neighbouring blocks of one chunk, ready for the disk."""

    data: Buffer
    size: int  # before compression
    sizes: list[tuple[int, int]]  # stored, without the filler, and original; equal if it is not compressed
    block_hashes: bytes  # only for a signed container
    chunk_hash: bytes  # of the chunk up to here


class BlockPacker:
    def __init__(self, settings: ContainerSettings) -> None:
        from blake3 import blake3

        self._block_size = settings.block_size
        self._signs = settings.signing_key is not None
        sha1_hasher = partial(hashlib.sha1, usedforsecurity=False)
        self._new_hasher: Callable[..., Any] = sha1_hasher if settings.ue4 else blake3
        self._encode = None if settings.method == STORED else codecs.encoder(settings.method, settings.level)

    def whole(self, content: Content, compress: bool) -> Blocks:
        data = b"".join(content.pieces())
        return self._pack(data, compress, self._new_hasher(data).digest()[:20])

    def jobs(self, content: Content, compress: bool) -> Iterator[Callable[[], Blocks]]:
        hasher = self._new_hasher()
        for data in in_pieces(content.pieces(), self._block_size):
            hasher.update(data)
            yield partial(self._pack, data, compress, hasher.digest()[:20])

    def _pack(self, data: Buffer, compress: bool, chunk_hash: bytes) -> Blocks:
        encode = self._encode if compress else None
        sizes, filled = [], []
        for block in in_blocks(data, self._block_size):
            stored: Buffer = block
            if encode and len(packed := encode(block)) < len(block):
                stored = packed
            sizes.append((len(stored), len(block)))
            filled.append(_filled(stored))
        hashes = b"".join(map(sha1, filled)) if self._signs else b""
        on_disk = b"".join(filled) if encode or len(data) % 16 else data
        return Blocks(on_disk, len(data), sizes, hashes, chunk_hash)


def _filled(block: Buffer) -> Buffer:
    """Pad a block to whole cipher blocks with its own start, as the engine does."""
    missing = -len(block) % 16
    return b"".join((block, (bytes(block[:missing]) * missing)[:missing])) if missing else block

"""The signature section of a `.utoc`: two RSA signatures, and a SHA-1 for each block of the `.ucas`."""

from collections.abc import Iterator
from typing import NamedTuple

from pakfs.formats import blocks
from pakfs.formats.archive import Unchecked
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.toc import HEADER, ContainerFlag
from pakfs.formats.signing import compare_table, in_runs, not_signed_by
from pakfs.keys import KeyRing
from pakfs.keys.signing import SigningKey
from pakfs.support.errors import CorruptError, PakError
from pakfs.unreal.binary import U32, Reader
from pakfs.unreal.hashes import sha1

HASH_SIZE = 20


class TocSignatures(NamedTuple):
    of_header: bytes
    of_block_hashes: bytes
    block_hashes: bytes  # each covers a block as it lies on disk, with its filler

    @classmethod
    def make(cls, header: bytes, block_hashes: bytes, key: SigningKey) -> "TocSignatures":
        return cls(key.sign(sha1(header)), key.sign(sha1(block_hashes)), block_hashes)

    @classmethod
    def parse(cls, data: bytes, block_count: int) -> "TocSignatures":
        reader = Reader(data, "the signature section")
        size = reader.u32()
        return cls(reader.take(size), reader.take(size), reader.take(HASH_SIZE * block_count))

    def pack(self) -> bytes:
        return U32.pack(len(self.of_header)) + self.of_header + self.of_block_hashes + self.block_hashes


def check_toc_signatures(container: Container, keys: KeyRing) -> Iterator[PakError | Unchecked]:
    """Check the block hashes, and with a signing key the RSA signatures."""
    toc, storage = container.toc, container.storage
    if ContainerFlag.SIGNED not in toc.flags:
        if keys.has_signing:
            yield Unchecked("who made it, as it is not signed")
        return
    head = storage.read(0, HEADER.size)
    section = storage.read(toc.signatures_at, toc.index_at - toc.signatures_at)
    signatures = TocSignatures.parse(section, toc.blocks)
    try:
        _check_blocks(container, signatures.block_hashes)
    except CorruptError as error:
        yield error
    if (key := keys.signing) is None:
        yield Unchecked("the RSA signatures, which need the game's public key in --key-file")
        return
    if not key.has_signed(sha1(head), signatures.of_header):
        yield not_signed_by(key, "its header")
    if not key.has_signed(sha1(signatures.block_hashes), signatures.of_block_hashes):
        yield not_signed_by(key, "its block hashes")
    yield Unchecked(
        "who made the chunk ids, offsets, block table, directory index and chunk hashes:"
        " a container's signatures do not cover them"
    )


def _check_blocks(container: Container, table: bytes) -> None:
    def hashes(numbers: range) -> list[bytes]:
        return list(map(sha1, blocks.fetch(list(map(container.block, numbers)), padded=True)))

    count = container.toc.blocks
    step = max(1, min(blocks.BATCH_BYTES // container.toc.block_size, 16))
    compare_table(
        table,
        in_runs(count, step, hashes),
        lambda bad: f"{bad} of its {count} blocks do not match their signed SHA-1",
    )

"""The `.sig` beside a pak (`FPakSignatureFile`): a checksum for each 64 KiB of the pak, and RSA over them."""

import os
import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from pakfs.codecs import Buffer
from pakfs.formats.archive import Archive, Unchecked
from pakfs.formats.content import in_blocks
from pakfs.formats.signing import compare_table, in_runs, not_signed_by
from pakfs.formats.writer import Totals
from pakfs.keys import KeyRing
from pakfs.keys.signing import SigningKey
from pakfs.support.atomic import Target
from pakfs.support.errors import CorruptError, NotAnArchiveError, PakError
from pakfs.support.limits import MAX_INDEX_BYTES
from pakfs.support.storage import Storage
from pakfs.unreal.binary import U32, Reader
from pakfs.unreal.hashes import sha1

_MAGIC = U32.pack(0x73832DAA)
_VERSION = 1
_OLD_RSA_BLOCK = 64
_PIECE = 65536
_PIECES_A_BATCH = 32
_SHA1_SIZE = 20


class PakSignature(NamedTuple):
    version: int | None  # the oldest form has none
    rsa_block: bytes
    pieces: int
    table: bytes  # each item a CRC-32 or each a SHA-1, as the file's length shows

    @classmethod
    def parse(cls, data: bytes) -> "PakSignature":
        reader = Reader(data, "the signature table")
        if data.startswith(_MAGIC):
            reader.skip(len(_MAGIC))
            version, rsa_block = reader.u32(), reader.take(reader.i32())
        else:
            version, rsa_block = None, reader.take(_OLD_RSA_BLOCK)
        pieces = reader.count(U32.size)
        width = _SHA1_SIZE if reader.remaining >= _SHA1_SIZE * pieces else U32.size
        return cls(version, rsa_block, pieces, reader.take(width * pieces))


def sign_pak(pak: Target, totals: Totals, key: SigningKey) -> bytes:
    """Return the `.sig` for a pak whose writer has finished, and which is not committed yet."""
    size = pak.position
    pak.seek(0)
    table = b"".join(_crc(pak.read(min(_PIECE, size - at))) for at in range(0, size, _PIECE))
    pak.seek(size)
    rsa_block = key.sign(bytes.fromhex(totals.index_sha1) + sha1(table))
    pieces = len(table) // U32.size
    return _MAGIC + U32.pack(_VERSION) + U32.pack(len(rsa_block)) + rsa_block + U32.pack(pieces) + table


def check_signature(pak: Storage) -> Iterator[PakError]:
    """Compare a pak with the table of its `.sig`, if it has one. This needs no key."""
    try:
        if beside := _read_beside(pak):
            _compare(pak, *beside)
    except CorruptError as error:
        yield error


def signature_belongs(pak: Archive) -> bool:
    """Tell whether a `.sig` lies beside a pak and was made for it. This reads all of the pak."""
    try:
        if beside := _read_beside(pak.storage):
            _compare(pak.storage, *beside)
    except CorruptError:
        return False
    return beside is not None


def check_rsa_block(pak: Archive, keys: KeyRing) -> Iterator[PakError | Unchecked]:
    """Check the RSA signature in a pak's `.sig`, if there is a key for it."""
    try:
        beside = _read_beside(pak.storage)
    except CorruptError:
        return  # `check_signature` reports it
    if beside is None:
        if keys.has_signing:
            yield Unchecked("who made it, as it has no .sig")
        return
    name, signature = beside
    if signature.version is None:
        yield Unchecked(f"the RSA block of {name}, whose old form pakfs does not know")
    elif (key := keys.signing) is None:
        yield Unchecked(f"the RSA block of {name}, which needs the game's public key in --key-file")
    elif signature.version != _VERSION:
        yield CorruptError(f"{name}: it has version {signature.version}, and pakfs knows only {_VERSION}")
    elif not key.has_signed(
        bytes.fromhex(pak.facts.index_sha1 or "") + sha1(signature.table), signature.rsa_block
    ):
        yield not_signed_by(key, name)
    elif len(signature.table) < _SHA1_SIZE * signature.pieces:
        yield Unchecked(f"forged file data: {name} covers it only with CRC-32s, which a forger can match")


def _read_beside(pak: Storage) -> tuple[str, PakSignature] | None:
    try:
        storage = pak.sibling(".sig")
    except FileNotFoundError:
        return None
    except NotAnArchiveError as error:
        raise CorruptError(f"its .sig is {error}") from None
    name = os.path.basename(storage.path)
    with closing(storage):
        try:
            if storage.size > MAX_INDEX_BYTES // 16:
                raise CorruptError("it is too large to be a signature table")
            return name, PakSignature.parse(storage.read(0, storage.size))
        except CorruptError as error:
            raise CorruptError(f"{name}: {error}") from None


def _compare(pak: Storage, name: str, signature: PakSignature) -> None:
    pieces = -(-pak.size // _PIECE)
    if signature.pieces != pieces:
        raise CorruptError(
            f"{name}: it has {signature.pieces} chunks but the pak has {pieces}; it belongs to another pak"
        )
    checksum = sha1 if len(signature.table) == _SHA1_SIZE * pieces else _crc

    def checksums(numbers: range) -> list[bytes]:
        start = numbers.start * _PIECE
        data = pak.read(start, min(len(numbers) * _PIECE, pak.size - start))
        return list(map(checksum, in_blocks(data, _PIECE)))

    compare_table(
        signature.table,
        in_runs(pieces, _PIECES_A_BATCH, checksums),
        lambda bad: f"{name}: {bad} of the pak's {pieces} chunks of 64 KiB do not match it",
    )


def _crc(piece: Buffer) -> bytes:
    return U32.pack(zlib.crc32(piece))

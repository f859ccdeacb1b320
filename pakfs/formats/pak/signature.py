"""The `.sig` file beside a pak: a table with a checksum for each 64 KiB of the pak."""

import hashlib
import os
import zlib
from collections.abc import Iterator

from pakfs.formats.archive import Unchecked
from pakfs.support.errors import CorruptError, NotAnArchiveError, PakError
from pakfs.support.limits import MAX_INDEX_BYTES
from pakfs.support.storage import Storage
from pakfs.support.threads import ordered_map
from pakfs.unreal.binary import U32, Reader

_MAGIC = U32.pack(0x73832DAA)
_OLD_RSA_BLOCK = 64
_CHUNK = 65536
_CHUNKS_A_BATCH = 32
_MOST_NAMED = 8


def read_table(data: bytes, chunks: int) -> list[bytes]:
    """Return the items: each a CRC-32 or each a SHA-1, as the file's length shows."""
    reader = Reader(data, "the signature table")
    if data.startswith(_MAGIC):
        reader.skip(8)
        reader.skip(reader.i32())
    else:
        reader.skip(_OLD_RSA_BLOCK)
    count = reader.count(4)
    if count != chunks:
        raise CorruptError(f"it has {count} chunks but the pak has {chunks}; it belongs to another pak")
    width = 20 if reader.remaining >= 20 * count else 4
    return [reader.take(width) for _ in range(count)]


def check_signature(pak: Storage) -> Iterator[PakError | Unchecked]:
    try:
        signature = pak.sibling(".sig")
    except FileNotFoundError:
        return
    except NotAnArchiveError as error:
        yield CorruptError(f"its .sig is {error}")
        return
    name = os.path.basename(signature.path)
    try:
        if signature.size > MAX_INDEX_BYTES // 16:
            raise CorruptError("it is too large to be a signature table")
        table = read_table(signature.read(0, signature.size), -(-pak.size // _CHUNK))
        _compare(pak, table)
    except CorruptError as error:
        yield CorruptError(f"{name}: {error}")
    finally:
        signature.close()
    yield Unchecked(f"the RSA block of {name}, which needs the game's public key")


def _compare(pak: Storage, table: list[bytes]) -> None:
    chunks = len(table)

    def bad_chunks(first: int) -> list[int]:
        data = memoryview(pak.read(first * _CHUNK, min(_CHUNKS_A_BATCH * _CHUNK, pak.size - first * _CHUNK)))
        return [
            number
            for number, at in enumerate(range(0, len(data), _CHUNK), first)
            if table[number] != _checksum(data[at : at + _CHUNK], len(table[number]))
        ]

    bad = [number for found in ordered_map(bad_chunks, range(0, chunks, _CHUNKS_A_BATCH)) for number in found]
    if bad:
        listed = ", ".join(map(str, bad[:_MOST_NAMED])) + (", ..." if len(bad) > _MOST_NAMED else "")
        raise CorruptError(f"{len(bad)} of the pak's {chunks} chunks of 64 KiB do not match it: {listed}")


def _checksum(chunk: memoryview, width: int) -> bytes:
    return U32.pack(zlib.crc32(chunk)) if width == 4 else hashlib.sha1(chunk, usedforsecurity=False).digest()

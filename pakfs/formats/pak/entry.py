"""An entry (`FPakEntry`) in its two forms: the plain record, and the bit-packed one of version 10 on.

A plain record lies in the index, and again in front of the file's data. That copy is the local record.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from operator import itemgetter

from pakfs.formats.archive import DAMAGED, DELETED
from pakfs.formats.pak.version import PakVersion
from pakfs.keys.cipher import IV_SIZE
from pakfs.support.errors import CorruptError
from pakfs.unreal.binary import U32, ZERO_HASH, Reader, up16

ENCRYPTED_FLAG = 1
DELETE_FLAG = 2
_BOUNDS = struct.Struct("<qq")
_TAIL = struct.Struct("<BI")  # flags, block size

_OFFSET_IS_32 = 1 << 31
_SIZE_IS_32 = 1 << 30
_STORED_IS_32 = 1 << 29
_METHOD_SHIFT = 23
_ENCRYPTED_BIT = 1 << 22
_COUNT_SHIFT = 6
_MOST_ENCODED_BLOCKS = 0xFFFF
_CODE_MASK = 0x3F  # as a code, this says that the block size follows
_CODE_UNIT = 2048
_OFFSET_AND_SIZE = [struct.Struct(form) for form in ("<qq", "<qI", "<Iq", "<II")]  # by the top two bits
_USUAL_HEAD = struct.Struct("<I4xI")  # the bits, and the size
_FIRST, _SECOND = itemgetter(0), itemgetter(1)
_STORED_SIZE = [struct.Struct("<q"), U32]


@dataclass(slots=True)
class PakEntry:
    offset: int
    stored_size: int
    size: int
    method: int
    encrypted: bool
    block_size: int
    starts: Sequence[int]  # of the blocks, counted from `offset`
    lengths: Sequence[int]  # without cipher padding
    digest: bytes = ZERO_HASH
    iv: bytes = b""
    deleted: bool = False


def _check_block_count(count: int, size: int) -> None:
    """Refuse more blocks than bytes: many names can share a record, and each would parse its huge table."""
    if count > size and count > 1:
        raise CorruptError(f"it has {count} blocks for {size} bytes; the pak is damaged")


def block_starts(first: int, lengths: Sequence[int], encrypted: bool) -> list[int]:
    """Return where blocks start that lie back to back."""
    return list(accumulate(map(up16, lengths[:-1]) if encrypted else lengths[:-1], initial=first))


class PlainForm:
    """Reads and packs the plain record as one pak version lays it out."""

    def __init__(self, version: PakVersion, empty_has_table: bool = False) -> None:
        self._empty_has_table = empty_has_table
        method = "B" if version == PakVersion.METHOD_NAMES else "I"
        timestamp = "8x" if version == PakVersion.INITIAL else ""
        self.head = struct.Struct(f"<qqq{method}{timestamp}20s")
        self._has_blocks = version >= PakVersion.BLOCKS
        self._absolute_blocks = version < PakVersion.RELATIVE_BLOCKS
        self._delete_flag = DELETE_FLAG if version >= PakVersion.DELETE_RECORDS else 0
        self.fixed_size = self.head.size + _TAIL.size * self._has_blocks

    def length(self, method: int, blocks: int) -> int:
        return self.fixed_size + 4 + 16 * blocks if method and self._has_blocks else self.fixed_size

    def read(self, reader: Reader, at: int | None = None, blocks: bool = True) -> PakEntry:
        """Read a record, with or without `blocks`. A local one lacks its offset, so that comes as `at`."""
        offset, stored_size, size, method, digest = reader.unpack(self.head)
        record = PakEntry(offset if at is None else at, stored_size, size, method, False, 0, (), (), digest)
        if self._has_blocks:
            if (method and not blocks) or (self._empty_has_table and not size and at is None):
                reader.skip(16 * reader.i32())
            elif method:
                _check_block_count(count := reader.count(16), size)
                bounds = list(_BOUNDS.iter_unpack(reader.take(16 * count)))
                origin = record.offset if self._absolute_blocks else 0
                record.starts = [start - origin for start, _ in bounds]
                record.lengths = [end - start for start, end in bounds]
            flags, record.block_size = reader.unpack(_TAIL)
            record.encrypted = bool(flags & ENCRYPTED_FLAG)
            record.deleted = bool(flags & self._delete_flag)
        return record

    def end_of(self, record: PakEntry) -> int:
        """Return the position after an entry's data."""
        stored_size = up16(record.stored_size) if record.encrypted else record.stored_size
        return record.offset + self.length(record.method, len(record.lengths)) + stored_size

    def local_digest(self, record: PakEntry, local: bytes) -> bytes:
        """Check the start of a local record against the index's record, and return the hash in it."""
        _, stored_size, size, method, digest = self.head.unpack_from(local)
        if (stored_size, size, method) != (record.stored_size, record.size, record.method):
            raise CorruptError("its local record differs from the index; the pak is damaged")
        return bytes(digest)

    def skip(self, reader: Reader) -> int:
        """Step over a record and return its file's size, or DELETED or DAMAGED."""
        _, _, size, method, _ = reader.unpack(self.head)
        if self._has_blocks:
            if method or (self._empty_has_table and not size):
                reader.skip(16 * reader.i32())
            if reader.data[reader.skip(_TAIL.size)] & self._delete_flag:
                return DELETED
        return size if size >= 0 else DAMAGED

    def pack(self, record: PakEntry, local: bool) -> bytes:
        """Encode a record of version 3 or later."""
        offset = 0 if local else record.offset
        data = self.head.pack(offset, record.stored_size, record.size, record.method, record.digest)
        if record.method:
            origin = record.offset if self._absolute_blocks else 0
            bounds = zip(record.starts, record.lengths, strict=True)
            data += U32.pack(len(record.lengths))
            data += b"".join(
                [_BOUNDS.pack(origin + start, origin + start + length) for start, length in bounds]
            )
        flags = ENCRYPTED_FLAG * record.encrypted | DELETE_FLAG * record.deleted
        return data + _TAIL.pack(flags, record.block_size)


def encoded_size(data: bytes, at: int) -> int:
    """Return just the file's size from an encoded entry. Raises struct.error past the end."""
    (bits,) = U32.unpack_from(data, at)
    at += 8 if bits & _CODE_MASK == _CODE_MASK else 4
    size: int = _OFFSET_AND_SIZE[bits >> 30].unpack_from(data, at)[1]
    return size if size >= 0 else DAMAGED


def usual_sizes(data: memoryview, starts: Sequence[int]) -> list[int] | None:
    """Return `encoded_size` of many entries at once, if all have 32-bit fields and no block size."""
    try:
        heads = list(map(_USUAL_HEAD.unpack_from, repeat(data), starts))
    except struct.error:
        return None
    both = _OFFSET_IS_32 | _SIZE_IS_32
    if all(bits & both == both and bits & _CODE_MASK != _CODE_MASK for bits in set(map(_FIRST, heads))):
        return list(map(_SECOND, heads))
    return None


def encoded_length(data: bytes, at: int, record: PakEntry) -> int:
    """Return how many bytes the encoded entry has that `record` was read from."""
    (bits,) = U32.unpack_from(data, at)
    length = 4 + 4 * (bits & _CODE_MASK == _CODE_MASK) + _OFFSET_AND_SIZE[bits >> 30].size + len(record.iv)
    count = bits >> _COUNT_SHIFT & _MOST_ENCODED_BLOCKS
    if record.method:
        length += _STORED_SIZE[bits >> 29 & 1].size + 4 * count * (count > 1 or record.encrypted)
    return int(length)


def read_encoded(data: bytes, at: int, has_ivs: bool, blocks: bool = True) -> PakEntry:
    """Decode an encoded entry, with or without its `blocks`. Raises struct.error past the end."""
    (bits,) = U32.unpack_from(data, at)
    at += 4
    block_size = (bits & _CODE_MASK) * _CODE_UNIT
    if bits & _CODE_MASK == _CODE_MASK:
        (block_size,) = U32.unpack_from(data, at)
        at += 4
    layout = _OFFSET_AND_SIZE[bits >> 30]
    offset, size = layout.unpack_from(data, at)
    at += layout.size
    encrypted = bits & _ENCRYPTED_BIT != 0
    iv = b""
    if encrypted and has_ivs:
        (iv,) = struct.unpack_from(f"{IV_SIZE}s", data, at)
        at += IV_SIZE
    method = bits >> _METHOD_SHIFT & 0x3F
    if not method:
        return PakEntry(offset, size, size, 0, encrypted, 0, (), (), ZERO_HASH, iv)
    layout = _STORED_SIZE[bits >> 29 & 1]
    (stored_size,) = layout.unpack_from(data, at)
    count = bits >> _COUNT_SHIFT & _MOST_ENCODED_BLOCKS
    first = 57 + 16 * count  # the length of the local record
    if count == 1 and not encrypted:
        return PakEntry(offset, stored_size, size, method, False, block_size, (first,), (stored_size,))
    if not blocks:
        return PakEntry(offset, stored_size, size, method, encrypted, block_size, (), (), ZERO_HASH, iv)
    _check_block_count(count, size)
    lengths = struct.unpack_from(f"<{count}I", data, at + layout.size)
    starts = block_starts(first, lengths, encrypted) if count else []
    return PakEntry(offset, stored_size, size, method, encrypted, block_size, starts, lengths, ZERO_HASH, iv)


def pack_encoded(record: PakEntry) -> bytes | None:
    """Encode an entry whose blocks lie back to back; None if it has too many for this form."""
    count = len(record.lengths)
    if count > _MOST_ENCODED_BLOCKS:
        return None
    code, rest = divmod(record.block_size, _CODE_UNIT)
    if count == 1:
        code = 32  # readers ignore it here, and early v11 engines are said not to know code 63
    elif rest or code >= _CODE_MASK:
        code = _CODE_MASK
    bits = record.method << _METHOD_SHIFT | count << _COUNT_SHIFT | code | _ENCRYPTED_BIT * record.encrypted
    widths = (
        (record.offset, _OFFSET_IS_32),
        (record.size, _SIZE_IS_32),
        (record.stored_size, _STORED_IS_32),
    )
    for value, is_32 in widths:
        bits |= is_32 * (value < 1 << 32)
    data = U32.pack(bits) + (U32.pack(record.block_size) if code == _CODE_MASK else b"")
    data += _OFFSET_AND_SIZE[bits >> 30].pack(record.offset, record.size)
    if record.method:
        data += _STORED_SIZE[bits >> 29 & 1].pack(record.stored_size)
        if count > 1 or record.encrypted:
            data += struct.pack(f"<{count}I", *record.lengths)
    return data

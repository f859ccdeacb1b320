"""Where payloads such as mips lie: a table in the header from 5.2 on, records in the exports before."""

import re
import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pakfs.unreal.binary import I64

# EBulkDataFlags
_AT_END = 0x1
COMPRESSED = 0x12
UNUSED = 0x20
_SIDE_FILE = 0x100
_OPTIONAL = 0x800
_MAPPED = 0x1000
WIDE_SIZES = 0x2000
DUPLICATED = 0x4000
BAD_VERSION = 0x8000
NO_OFFSET_FIXUP = 0x10000
_RECORD = struct.Struct("<I4xiq")
# Flags, a count of bytes that is not 0, the same again as the stored size, and a small offset.
_RECORD_START = re.compile(
    rb"[\x01\x09\x40\x48](?=[\x00-\x1f][\x00\x01]\x00(?!\x00{4})(....)\1....(?:\x00{4}|\xff{4}))", re.DOTALL
)


class BulkEntry(NamedTuple):
    """`FBulkDataMapEntry` in a Zen package, `FObjectDataResource` in a legacy one."""

    offset: int  # in the side file; for an inline payload, from the start of the export that owns it
    duplicate_offset: int
    size: int  # as stored
    flags: int
    cooked_index: int = 0  # n names the side file `.00n.ubulk`
    owner: int = 0  # the ref of its export, which only a legacy header stores

    @property
    def inline(self) -> bool:
        return not self.flags & (_AT_END | _SIDE_FILE)

    @property
    def suffix(self) -> str | None:
        """The side file that holds the payload, if one does."""
        if self.inline or not self.flags & (_SIDE_FILE | _OPTIONAL):
            return None
        if self.flags & (_OPTIONAL | _MAPPED):
            return ".uptnl" if self.flags & _OPTIONAL else ".m.ubulk"
        return f".{self.cooked_index:03}.ubulk" if self.cooked_index else ".ubulk"


def find_records(data: bytes) -> Iterator[tuple[int, BulkEntry]]:
    """Yield what looks like a bulk data record (`FByteBulkData`) of before 5.2, and where it ends.

    Exports are searched and not parsed, so the caller must test each offset against what it expects.
    """
    for match in _RECORD_START.finditer(data):
        flags, size, offset = _RECORD.unpack_from(data, match.start())
        if size > 0:
            yield match.start() + _RECORD.size, BulkEntry(offset, -1, size, flags)


def holds_own_position(data: bytes, offset: int) -> bool:
    """Tell whether an export at this offset has an inline payload whose record says where it lies."""
    return any(record.inline and record.offset == offset + end for end, record in find_records(data))


def position_of(record: BulkEntry, bulk_start: int) -> int:
    """Return where the payload of a record starts, in its side file or else in the package."""
    return record.offset if record.flags & NO_OFFSET_FIXUP else record.offset + bulk_start


def counts_from_bulk_start(data: bytes, bulk_start: int) -> bool:
    """Tell whether an export counts its place in a side file from the end of the legacy package's exports."""
    records = relative_records(data, bulk_start).values()
    return any(record.offset < 0 for record in records)


def relative_records(data: bytes, bulk_start: int) -> dict[int, BulkEntry]:
    """Return the records that count their place in a side file in that way, by where each ends."""
    return {
        end: record
        for end, record in find_records(data)
        if record.suffix and not record.flags & NO_OFFSET_FIXUP and record.offset + bulk_start >= 0
    }


def with_offsets(data: bytes, offsets: Mapping[int, int]) -> bytes:
    """Return an export with new offsets in the records that end at these positions."""
    if not offsets:
        return data
    patched = bytearray(data)
    for end, offset in offsets.items():
        I64.pack_into(patched, end - I64.size, offset)
    return bytes(patched)


def with_end_records_moved(data: bytes, tail: range, growth: int) -> bytes:
    """Correct the records of data in `tail`, past the exports, that count from the package's start."""
    offsets = {
        end: record.offset + growth
        for end, record in find_records(data)
        if record.flags & NO_OFFSET_FIXUP and not (record.inline or record.suffix) and record.offset in tail
    }
    return with_offsets(data, offsets)

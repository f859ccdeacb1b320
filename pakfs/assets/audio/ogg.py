"""Read and write Ogg pages (RFC 3533)."""

import struct
import zlib
from collections.abc import Iterable
from typing import NamedTuple

from pakfs.assets.source import EditError

MAGIC = b"OggS"
PAGE_HEADER = struct.Struct("<4sBBqIIIB")  # magic, version, flags, granule, stream, page, CRC, segments
CONTINUED, FIRST, LAST = 1, 2, 4
NO_GRANULE = -1  # no packet ends on the page
SEGMENT_BYTES = MAX_SEGMENTS = 255
_STREAM = 1
_SIDE_STREAMS = (b"\x80theora", b"fishead\0")
_CRC = slice(22, 26)
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Page(NamedTuple):
    flags: int
    granule: int
    segments: bytes
    body: bytes

    @property
    def size(self) -> int:
        return PAGE_HEADER.size + len(self.segments) + len(self.body)


def lacing(size: int) -> bytes:
    """Return the sizes of a packet's segments."""
    whole, rest = divmod(size, SEGMENT_BYTES)
    return bytes([SEGMENT_BYTES]) * whole + bytes([rest])


def page(number: int, flags: int, granule: int, segments: bytes, body: bytes, stream: int = _STREAM) -> bytes:
    data = bytearray(PAGE_HEADER.pack(MAGIC, 0, flags, granule, stream, number, 0, len(segments)))
    data += segments + body
    # Ogg's CRC is zlib's with the bits in the other order, and without the inversions.
    crc = zlib.crc32(data.translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    data[_CRC] = crc.to_bytes(4, "big").translate(_REVERSED_BITS)
    return bytes(data)


def padded_pages(number: int, packet: bytes, size: int) -> list[bytes]:
    """Return pages of exactly `size` bytes in all, which hold a header packet and zeros after it.

    `size` must exceed the packet by two segments and two page headers.
    """
    per_segment = SEGMENT_BYTES + 1
    count = -(-size // (MAX_SEGMENTS * per_segment))
    if (size - count * PAGE_HEADER.size) % per_segment == 0:  # no packet has that size with its lacing
        count += 1
    room = size - count * PAGE_HEADER.size
    packet = packet.ljust(room - room // per_segment - 1, b"\0")
    segments = lacing(len(packet))
    pages = []
    for n in range(count):
        start, end = len(segments) * n // count, len(segments) * (n + 1) // count
        body = packet[start * SEGMENT_BYTES : end * SEGMENT_BYTES]
        granule = 0 if n == count - 1 else NO_GRANULE
        pages.append(page(number + n, CONTINUED if n else 0, granule, segments[start:end], body))
    return pages


def without_side_streams(data: bytes) -> bytes:
    """Return a user's file without its index and its video, which is what ffmpeg makes of cover art."""
    kept, side_streams, position = [], set(), 0
    while data.startswith(MAGIC, position) and (start := position + PAGE_HEADER.size) <= len(data):
        _, _, flags, _, stream, _, _, count = PAGE_HEADER.unpack_from(data, position)
        end = start + count + sum(data[start : start + count])
        if flags & FIRST and data.startswith(_SIDE_STREAMS, start + count):
            side_streams.add(stream)
        if stream not in side_streams:
            kept.append(data[position:end])
        position = end
    return b"".join([*kept, data[position:]])


def read_pages(data: bytes) -> list[Page]:
    """Return the pages of a user's file, which must be one whole stream. A tag may follow it."""
    pages: list[Page] = []
    position = 0
    while not (pages and pages[-1].flags & LAST):
        start = position + PAGE_HEADER.size
        _, _, flags, granule, stream, number, _, count = PAGE_HEADER.unpack(
            data[position:start].ljust(PAGE_HEADER.size, b"\0")
        )
        segments = data[start : start + count]
        end = start + count + sum(segments)
        if end > len(data):
            raise EditError("it is cut short; copy it again")
        if pages and flags & FIRST:
            break
        pages.append(Page(flags, granule, segments, data[start + count : end]))
        if number != len(pages) - 1 or page(number, *pages[-1], stream) != data[position:end]:
            raise EditError(f"it is damaged at byte {position}; export it again")
        position = end
    if data.startswith(MAGIC, position):
        raise EditError("it holds more than one Ogg stream; export it again as one sound")
    return pages


def renumbered(pages: Iterable[Page]) -> bytes:
    """Return a file of these pages."""
    return b"".join(page(number, *each) for number, each in enumerate(pages))


def last_granule(data: bytes) -> int | None:
    """Return the position at the end of a file, given its last page or more."""
    start = len(data)
    while (start := data.rfind(MAGIC, 0, start)) >= 0:
        body = start + PAGE_HEADER.size
        if body <= len(data):
            _, _, _, granule, _, _, _, count = PAGE_HEADER.unpack_from(data, start)
            if body + count + sum(data[body : body + count]) == len(data):
                return int(granule)
    return None

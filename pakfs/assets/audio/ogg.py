"""Write Ogg pages (RFC 3533)."""

import struct
import zlib

PAGE_HEADER = struct.Struct("<4sBBqIIIB")  # magic, version, flags, granule, stream, page, CRC, segments
CONTINUED, FIRST, LAST = 1, 2, 4
NO_GRANULE = -1  # no packet ends on the page
SEGMENT_BYTES = MAX_SEGMENTS = 255
_STREAM = 1
_CRC = slice(22, 26)
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def lacing(size: int) -> bytes:
    """Return the sizes of a packet's segments."""
    whole, rest = divmod(size, SEGMENT_BYTES)
    return bytes([SEGMENT_BYTES]) * whole + bytes([rest])


def page(number: int, flags: int, granule: int, segments: bytes, body: bytes) -> bytes:
    data = bytearray(PAGE_HEADER.pack(b"OggS", 0, flags, granule, _STREAM, number, 0, len(segments)))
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

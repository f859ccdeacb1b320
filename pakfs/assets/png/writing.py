"""Write 8-bit PNGs: a stored one, whose every byte has a known place, and an ordinary compressed one.

The stored form has no filter, no compression and an IDAT chunk for each row. So a range of it needs
only its own rows, except the tail, which holds the Adler-32 of all of them.
"""

import struct
from collections.abc import Iterable
from typing import NamedTuple

import deflate

SIGNATURE = b"\x89PNG\r\n\x1a\n"
IHDR = struct.Struct(">IIBBBBB")
HEAD_SIZE = 47
TAIL_SIZE = 33
_CHUNK_OVERHEAD = 12
_STORED_BLOCK = struct.Struct("<xHH")
_MAX_STORED_BLOCK = 65535
_ADLER_MODULUS = 65521
_COLOUR_TYPES = {"L": 0, "RGB": 2, "RGBA": 6}
_NO_FILTER, _SUB_FILTER = b"\0", b"\1"
_LEVEL = 3


class Checksum(NamedTuple):
    """The Adler-32 of some rows, and the number of bytes that it covers."""

    adler: int = 1
    size: int = 0

    def then(self, following: "Checksum") -> "Checksum":
        """Return the sum of these rows and the next ones together."""
        (high, low), (next_high, next_low) = divmod(self.adler, 65536), divmod(following.adler, 65536)
        high = (high + next_high + following.size * (low - 1)) % _ADLER_MODULUS
        low = (low + next_low - 1) % _ADLER_MODULUS
        return Checksum(high << 16 | low, self.size + following.size)


class Canvas(NamedTuple):
    """All that decides the layout of a PNG."""

    width: int
    height: int
    mode: str  # L, RGB or RGBA: a letter to a channel

    @property
    def stride(self) -> int:
        return self.width * len(self.mode)

    @property
    def stored_row_size(self) -> int:
        line = 1 + self.stride
        return _CHUNK_OVERHEAD + _STORED_BLOCK.size * -(-line // _MAX_STORED_BLOCK) + line

    @property
    def stored_size(self) -> int:
        return HEAD_SIZE + self.height * self.stored_row_size + TAIL_SIZE

    def stored_head(self) -> bytes:
        return self._header() + chunk(b"IDAT", b"\x78\x01")

    def stored_rows(self, pixels: bytes) -> tuple[bytes, Checksum]:
        """Return the chunks of some whole rows of pixels."""
        rows, adler = self._rows(pixels), 1
        for row in rows:
            adler = deflate.adler32(row, deflate.adler32(_NO_FILTER, adler))
        checksum = Checksum(adler, len(pixels) + len(rows))
        if self.stride >= _MAX_STORED_BLOCK:
            return b"".join(chunk(b"IDAT", _stored_blocks(_NO_FILTER + row)) for row in rows), checksum
        # Every row starts alike. Making that start once, and copying pixels once, halves the time.
        start = chunk(b"IDAT", _stored_blocks(_NO_FILTER + rows[0]))[: -self.stride - 4]
        start_crc = deflate.crc32(start[4:])
        pieces: list[bytes | memoryview] = []
        for row in rows:
            pieces += start, row, deflate.crc32(row, start_crc).to_bytes(4)
        return b"".join(pieces), checksum

    @staticmethod
    def stored_tail(checksum: Checksum) -> bytes:
        return chunk(b"IDAT", b"\x01\x00\x00\xff\xff" + checksum.adler.to_bytes(4)) + chunk(b"IEND", b"")

    def compressed(self, bands: Iterable[bytes]) -> bytes:
        """Make a whole file from runs of rows, in which each pixel is its difference from the one before."""
        lines = bytearray()
        for band in bands:
            lines += _SUB_FILTER + _SUB_FILTER.join(self._rows(band))
        return self._header() + chunk(b"IDAT", deflate.zlib_compress(lines, _LEVEL)) + chunk(b"IEND", b"")

    def _header(self) -> bytes:
        return SIGNATURE + chunk(
            b"IHDR", IHDR.pack(self.width, self.height, 8, _COLOUR_TYPES[self.mode], 0, 0, 0)
        )

    def _rows(self, pixels: bytes) -> list[memoryview]:
        view, stride = memoryview(pixels), self.stride
        return [view[at : at + stride] for at in range(0, len(view), stride)]


def chunk(kind: bytes, data: bytes | bytearray) -> bytes:
    return b"".join((len(data).to_bytes(4), kind, data, deflate.crc32(data, deflate.crc32(kind)).to_bytes(4)))


def _stored_blocks(data: bytes) -> bytes:
    pieces = (data[at : at + _MAX_STORED_BLOCK] for at in range(0, len(data), _MAX_STORED_BLOCK))
    return b"".join(_STORED_BLOCK.pack(len(piece), len(piece) ^ 0xFFFF) + piece for piece in pieces)

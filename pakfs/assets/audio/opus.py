"""Rewrap the engine's bare Opus packets as an Ogg Opus file (RFC 7845), without decoding them.

The file's size must be known before any packet is read. So it is an upper bound, about 1% above
the payload's size, and padding in the comment header takes up what the pages leave.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from pakfs.assets.audio import ogg
from pakfs.assets.source import Blob
from pakfs.support.errors import CorruptError
from pakfs.unreal.binary import U16, U32, Reader

MAGIC = b"UEOPUS\0\0"
HEADER = struct.Struct("<8sxBI4xQ4xii4x")  # magic, channels, rate, frames, and two counts of samples to skip
MAX_BYTES = 256 << 20  # hours of music; the first read holds all of it for a moment
MAX_PACKETS = 2_000_000
_MAX_PACKET_BYTES = 48 << 10
_SEEK = b"SEEK"
_SEEK_COUNT_AT = 11
_RATE = 48_000  # of every position in Ogg Opus
_PAGE_BYTES = 4096
_OPUS_HEAD = struct.Struct("<8sBBHIhB")  # magic, version, channels, pre-skip, rate, gain, channel mapping
_OPUS_TAGS = b"OpusTags" + U32.pack(5) + b"pakfs" + U32.pack(0)
_HEADER_PAGES_BYTES = 1024
# The samples of a frame, by the configuration in a packet's first byte (RFC 6716, 3.1).
_FRAME_SAMPLES = [480, 960, 1920, 2880] * 3 + [480, 960] * 2 + [120, 240, 480, 960] * 4


class _Page(NamedTuple):
    position: int  # among the pages of audio
    start: int  # the range of the payload that has its packets
    end: int
    granule: int


class _Index(NamedTuple):
    pages: list[_Page]
    audio_start: int
    first_number: int  # of the first page of audio


def rewrap_opus(payload: Blob, head: bytes) -> "OggOpus | None":
    """Return the engine's Opus as Ogg; None past two channels, whose order is not known.

    `head` is the start of the payload.
    """
    if len(head) < HEADER.size or payload.size > MAX_BYTES:
        return None
    _, channels, rate, frames, codec_delay, silence = HEADER.unpack_from(head)
    skip = codec_delay + silence
    if channels not in (1, 2) or not rate or not frames or not 0 <= skip <= 0xFFFF:
        return None
    identification = _OPUS_HEAD.pack(b"OpusHead", 1, channels, skip, rate, 0, 0)
    return OggOpus(payload, identification, skip + frames * _RATE // rate)


class OggOpus:
    """The Ogg file, as a `Blob`. Its first read walks the packets, and keeps only where the pages lie."""

    __slots__ = ("_identification", "_index", "_last_sample", "_payload")

    def __init__(self, payload: Blob, identification: bytes, last_sample: int) -> None:
        self._payload = payload
        self._identification = identification
        self._last_sample = last_sample
        self._index: _Index | None = None

    @property
    def size(self) -> int:
        # A packet's last lacing byte is one less than its stored length. That pays for the header of a
        # page that runs out of segments before it has `_PAGE_BYTES`.
        stored = self._payload.size
        overhead = stored // ogg.SEGMENT_BYTES + stored // _PAGE_BYTES * ogg.PAGE_HEADER.size
        return _HEADER_PAGES_BYTES + stored + overhead

    def read(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.size)
        if offset >= end:
            return b""
        index = self._index = self._index or self._make_index()  # threads that race make equal ones
        data = b""
        if offset < index.audio_start:
            data = b"".join(self._header_pages(index.audio_start))[offset:end]
        if end > index.audio_start:
            data += self._read_audio(index, max(0, offset - index.audio_start), end - index.audio_start)
        return data

    def _header_pages(self, size: int) -> list[bytes]:
        first = ogg.page(0, ogg.FIRST, 0, ogg.lacing(len(self._identification)), self._identification)
        return [first, *ogg.padded_pages(1, _OPUS_TAGS, size - len(first))]

    def _read_audio(self, index: _Index, offset: int, end: int) -> bytes:
        pages = index.pages
        first, last = (
            bisect_right(pages, at, key=lambda page: page.position) - 1 for at in (offset, end - 1)
        )
        begin = pages[first].start
        stored = self._payload.read(begin, pages[last].end - begin)
        parts = []
        for n, page in enumerate(pages[first : last + 1], first):
            packets = [packet for packet, _ in _packets(stored[page.start - begin : page.end - begin], 0)]
            segments = b"".join(ogg.lacing(len(packet)) for packet in packets)
            flags = ogg.LAST if n == len(pages) - 1 else 0
            parts.append(ogg.page(index.first_number + n, flags, page.granule, segments, b"".join(packets)))
        return b"".join(parts)[offset - pages[first].position : end - pages[first].position]

    def _make_index(self) -> _Index:
        pages = []
        start = end = HEADER.size
        position = samples = segments = body = 0
        for count, (packet, packet_end) in enumerate(
            _packets(self._payload.read(0, self._payload.size), start)
        ):
            if count == MAX_PACKETS:
                raise CorruptError(f"the Opus sound has more packets than the limit of {MAX_PACKETS}")
            needed = len(packet) // ogg.SEGMENT_BYTES + 1
            if body >= _PAGE_BYTES or segments + needed > ogg.MAX_SEGMENTS:
                pages.append(_Page(position, start, end, samples))
                position += ogg.PAGE_HEADER.size + segments + body
                start, segments, body = end, 0, 0
            end, segments, body = packet_end, segments + needed, body + len(packet)
            samples += _samples(packet)
            if samples >= self._last_sample:  # only the last page may be trimmed
                break
        if not segments:
            raise CorruptError("the Opus sound has no packets; the file is damaged")
        pages.append(_Page(position, start, end, min(samples, self._last_sample)))
        audio_start = self.size - (position + ogg.PAGE_HEADER.size + segments + body)
        return _Index(pages, audio_start, len(self._header_pages(audio_start)))


def _packets(data: bytes, start: int) -> Iterator[tuple[bytes, int]]:
    """Yield each packet and where it ends, passing over the seek tables between them."""
    reader = Reader(data, "the Opus sound", start)
    while reader.remaining:
        if data.startswith(_SEEK, reader.position):
            reader.skip(_SEEK_COUNT_AT)
            reader.skip(U16.size * reader.u32())
            continue
        (size,) = reader.unpack(U16)
        if not 0 < size <= _MAX_PACKET_BYTES:
            raise reader.malformed(f"has a packet of {size} bytes")
        yield reader.take(size), reader.position


def _samples(packet: bytes) -> int:
    code = packet[0] & 3
    frames = (1, 2, 2)[code] if code < 3 else int.from_bytes(packet[1:2]) & 0x3F
    return frames * _FRAME_SAMPLES[packet[0] >> 3]

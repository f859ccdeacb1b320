"""Show Bink Audio as a WAV file that is decoded as it is read.

After the header come packets, with seek tables between them. A packet overlaps only the one before it,
so a run of them decodes to the same samples as in the whole sound, once that one has gone first.
"""

import struct
import threading
from typing import NamedTuple, Self

from pakfs.assets.audio import wav
from pakfs.assets.source import Blob
from pakfs.codecs import bink
from pakfs.support.cache import Cache
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import U16

MAGIC = b"ABEU"
_HEADER = struct.Struct("<4sBBHIIHHIHH")
_PACKET = struct.Struct("<HHH")  # sync, size; and after `_TRIMMED` the real size
_SYNC, _TRIMMED = 0x9999, 0xFFFF  # the last packet may state a count of frames too
_SEEK = struct.Struct("<4s7xI")  # with the number of its entries
_MAX_CHANNELS = 8
_RATES = range(1000, 192_001)
_MOST_SEEK_TABLES = 4  # in a row
_RUN_PACKETS = 32  # about a second


class Header(NamedTuple):
    magic: bytes
    version: int
    channels: int
    reserved: int
    rate: int
    frames: int
    largest_packet: int
    flags: int
    size: int
    seek_entries: int
    packets_per_entry: int

    @classmethod
    def of(cls, head: bytes) -> Self:
        return cls._make(_HEADER.unpack_from(head.ljust(_HEADER.size, b"\0")))

    @property
    def packet_frames(self) -> int:
        return 1920 if self.rate >= 44_100 else 960 if self.rate >= 22_050 else 480


class BinkWav:
    """The WAV file, as a `Blob` that any thread may read. Decoded runs of packets are kept in `cache`."""

    def __init__(self, audio: Blob, cache: Cache[bytes]) -> None:
        bink.check_installed()
        header = Header.of(audio.read(0, _HEADER.size))
        if (header.version, header.flags) != (1, 1):
            raise UnsupportedError("the sound is of a version of Bink Audio that pakfs does not read")
        self._frame_size = wav.SAMPLE_SIZE * header.channels
        data_size = header.frames * self._frame_size
        if not (
            0 < header.channels <= _MAX_CHANNELS
            and header.rate in _RATES
            and header.frames <= audio.size // _PACKET.size * header.packet_frames
            and data_size <= wav.MAX_DATA_BYTES
        ):
            raise _damaged("a header that does not fit it")
        self._audio, self._header, self._cache = audio, header, cache
        self._wav_header = wav.pcm_header(header.channels, header.rate, data_size)
        self.size = wav.HEADER_SIZE + data_size
        self._key = object()  # not `self`, which the cache would keep alive
        self._lock = threading.Lock()
        # Where the packets of each run start, as far as they have been walked.
        self._starts = [_HEADER.size + U16.size * header.seek_entries]

    def read(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.size)
        pieces = [self._wav_header[offset:end]]
        start, stop = max(0, offset - wav.HEADER_SIZE), end - wav.HEADER_SIZE
        run_size = _RUN_PACKETS * self._header.packet_frames * self._frame_size
        for run in range(start // run_size, -(-stop // run_size)) if start < stop else ():
            pieces.append(self._run(run)[max(0, start - run * run_size) : stop - run * run_size])
        return b"".join(pieces)

    def _run(self, run: int) -> bytes:
        with self._lock:  # read-ahead asks for both halves of a run at once
            samples = self._cache.get((self._key, run))
            if samples is None:
                samples = self._decode(run)
                self._cache.put((self._key, run), samples, len(samples))
            return samples

    def _decode(self, run: int) -> bytes:
        header = self._header
        while len(self._starts) <= run:
            self._packets(len(self._starts) - 1)
        lead = header.packet_frames if run else 0
        run_frames = _RUN_PACKETS * header.packet_frames
        frames = min(run_frames, header.frames - run * run_frames)
        stored = _HEADER.pack(*header._replace(frames=lead + frames, seek_entries=0)) + self._packets(run)
        return bink.decode(stored, (lead + frames) * self._frame_size)[lead * self._frame_size :]

    def _packets(self, run: int) -> bytes:
        """Return a run's packets, after the last one of the run before, and note where the next starts."""
        left = -(-self._header.frames // self._header.packet_frames) - run * _RUN_PACKETS
        packets: list[bytes] = []
        position = self._starts[run]
        for _ in range(min(left, _RUN_PACKETS) + bool(run)):
            last_start = position
            packet, position = self._packet_at(position)
            packets += U16.pack(_SYNC), U16.pack(len(packet)), packet
        if len(self._starts) == run + 1:
            self._starts.append(last_start)
        return b"".join(packets)

    def _packet_at(self, position: int) -> tuple[bytes, int]:
        """Return the next packet's data, and where it ends."""
        for _ in range(_MOST_SEEK_TABLES):
            head = self._audio.read(position, _SEEK.size).ljust(_SEEK.size, b"\0")
            tag, entries = _SEEK.unpack(head)
            if tag != b"SEEK":
                break
            position += _SEEK.size + U16.size * entries
        sync, size, trimmed_size = _PACKET.unpack_from(head)
        start, size = (position + 8, trimmed_size) if size == _TRIMMED else (position + 4, size)
        if sync != _SYNC or not 0 < size <= self._audio.size - start:
            raise _damaged("a packet that is missing or cut short")
        return self._audio.read(start, size), start + size


def _damaged(what: str) -> CorruptError:
    return CorruptError(f"the Bink sound has {what}; the file is damaged, or the game has its own layout")

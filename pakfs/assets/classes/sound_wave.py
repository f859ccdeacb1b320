"""Find the audio of a cooked `USoundWave` without reading its properties.

Properties and project settings decide whether it is inline (`FFormatContainer`) or streamed
(`FStreamedAudioPlatformData`). Both start with a count and a format's name, so that is searched for,
and the proof is that the records end where the export does.
"""

import contextlib
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from pakfs.assets.bulk import ExportReader, Payload, open_only_export
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, Blob
from pakfs.support.errors import CorruptError, PakError
from pakfs.unreal.binary import I32

CLASSES = frozenset({"SoundWave"})
MAX_CHUNKS = 16_384  # of 256 KiB each
MAX_BYTES = 4 << 30
_FORMATS = ("OGG", "PCM", "ADPCM", "OPUS", "BINKA", "RADA")  # a name may go on with its settings
_MAX_FORMATS = 16
_MAX_TRIES = 32
_SEARCH_SIZES = (4096, 1 << 18)  # the second is for subtitles, cue points and baked analysis
_GUID_SIZE = 16
_CHUNK_SIZES = struct.Struct("<ii")  # as stored, and of the audio in it
_COOKED, _HAS_FIRST_FRAME, _CHUNK_FLAGS = 1, 2, 7


class _Range(NamedTuple):
    file: Blob
    offset: int
    size: int


class JoinedRanges:
    """A `Blob` of ranges of other files, end to end."""

    __slots__ = ("_ranges", "_starts")

    def __init__(self, ranges: Sequence[_Range]) -> None:
        self._ranges = ranges
        self._starts = [0, *accumulate(part.size for part in ranges)]

    @property
    def size(self) -> int:
        return self._starts[-1]

    def read(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.size)
        pieces = []
        while offset < end:
            n = bisect_right(self._starts, offset) - 1
            part, wanted = self._ranges[n], min(end, self._starts[n + 1]) - offset
            pieces.append(part.file.read(part.offset + offset - self._starts[n], wanted))
            if len(pieces[-1]) != wanted:
                raise CorruptError("the file with the sound's audio has become shorter; open it again")
            offset += wanted
        return b"".join(pieces)


def find_audio(loader: PackageLoader, asset: Asset) -> Iterator[Blob]:
    """Yield the audio in each format that is wholly present, if the package holds one sound."""
    reader = open_only_export(loader, asset, CLASSES)
    for chunks in _find_formats(reader) if reader else ():
        ranges = [_Range(file, chunk.offset, chunk.size) for chunk in chunks if (file := chunk.file(asset))]
        audio = JoinedRanges(ranges)
        if len(ranges) == len(chunks) and audio.size <= MAX_BYTES:
            yield audio


def _find_formats(reader: ExportReader) -> list[list[Payload]]:
    """Return the chunks of each format."""
    for start in islice(_possible_starts(reader), _MAX_TRIES):
        for read_layout in (_read_inline, _read_streamed):
            reader.position = start
            with contextlib.suppress(PakError):
                formats = read_layout(reader)
                if reader.position == reader.size:
                    return formats
    return []


def _possible_starts(reader: ExportReader) -> Iterator[int]:
    positions = [n for n, name in enumerate(reader.package.names) if name.upper().startswith(_FORMATS)]
    if not positions:
        return
    names = b"|".join(re.escape(I32.pack(n)) for n in positions[:_MAX_TRIES])
    count_and_name = re.compile(rb"(?!\0\0)(?=..\0\0(?:%s)\0\0\0\0)" % names, re.DOTALL)
    searched = 0
    for size in _SEARCH_SIZES:
        reader.position = 0
        for match in count_and_name.finditer(reader.take(min(size, reader.size)), searched):
            searched = match.start() + 1
            yield match.start()


def _read_inline(reader: ExportReader) -> list[list[Payload]]:
    formats = []
    for _ in range(reader.count(8, _MAX_FORMATS)):
        reader.name()
        if payload := reader.payload():
            formats.append([payload])
    reader.skip(_GUID_SIZE)
    return formats


def _read_streamed(reader: ExportReader) -> list[list[Payload]]:
    count = reader.count(16, MAX_CHUNKS)
    reader.name()
    chunks = []
    for _ in range(count):
        flags = reader.i32()
        if flags & ~_CHUNK_FLAGS or not flags & _COOKED:
            raise CorruptError("a chunk of the sound has unknown flags")
        payload = reader.payload()
        _, audio_size = reader.unpack(_CHUNK_SIZES)
        if not 0 <= audio_size <= (payload.size if payload else 0):
            raise CorruptError("a chunk of the sound is shorter than its audio")
        if flags & _HAS_FIRST_FRAME:
            reader.i32()
        if payload and audio_size:
            chunks.append(payload._replace(size=audio_size))
    return [chunks]

"""Find and replace the audio of a cooked `USoundWave`, without reading its properties.

Properties and project settings decide whether it is inline (`FFormatContainer`) or streamed
(`FStreamedAudioPlatformData`). Both start with a count and a format's name, so that is searched for,
and the proof is that the records end where the export does.
"""

import contextlib
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pakfs.assets.audio import stored, vorbis, wav
from pakfs.assets.audio.stored import Encoding
from pakfs.assets.blobs import JoinedBlobs
from pakfs.assets.bulk import ExportReader, Payload, open_only_export
from pakfs.assets.package import Bulk, Package, PackageLoader
from pakfs.assets.package.bulk import BulkEntry
from pakfs.assets.source import Asset, Blob, EditError
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.unreal.binary import I32

CLASSES = frozenset({"SoundWave"})
MAX_CHUNKS = 16_384
MAX_BYTES = 4 << 30
GUID_SIZE = 16
_FORMATS = ("OGG", "PCM", "ADPCM", "OPUS", "BINKA", "RADA")  # a name may go on with its settings
_MAX_FORMATS = 16
_MAX_TRIES = 32
_SEARCH_SIZES = (4096, 1 << 18)  # the second is for subtitles, cue points and baked analysis
_CHUNK_SIZES = struct.Struct("<ii")  # as stored, and of the audio in it
_COOKED, _HAS_FIRST_FRAME, _CHUNK_FLAGS = 1, 2, 7
_CHUNK_SIZE = 256 << 10  # a project can lower it
_LONGEST_PACKET = 16 << 10  # a chunk that was cut between packets may be this much shorter
_LONGEST_HEADER = 8 << 10  # a larger first chunk is one like any other, as in UE4 with no stream cache
_UBULK, _UE4_UBULK = 0x10501, 0x501  # bulk flags; every UE4 release knows the second


class Chunk(NamedTuple):
    """`FStreamedAudioChunk`. An inline sound has one."""

    payload: Payload
    audio_size: int  # the rest is padding
    flags: int = _COOKED


class StoredAudio(NamedTuple):
    """A sound in one format."""

    name: str  # such as `OGG`, or `OGG10000-1-1-1-1-1`
    chunks: Sequence[Chunk]

    @property
    def format(self) -> str:
        return next(filter(self.name.upper().startswith, _FORMATS), self.name)

    def head(self, asset: Asset) -> bytes:
        """Return the start of the audio; nothing if its file is absent."""
        span = self.chunks[0].payload.span(asset)
        return span.read(0, stored.HEAD_SIZE) if span else b""

    def content(self, asset: Asset) -> Blob:
        """Return all of the audio, or raise if a part is missing."""
        spans = []
        for chunk in self.chunks:
            if (span := chunk.payload.span(asset)) is None:
                raise CorruptError(
                    f"the sound's {chunk.payload.suffix} is missing or cut short; copy it again"
                )
            spans.append(span._replace(size=chunk.audio_size))
        audio = JoinedBlobs(spans)
        if audio.size > MAX_BYTES:
            raise CorruptError(f"the sound is past the limit of {MAX_BYTES >> 30} GiB")
        return audio


class NewAudio(NamedTuple):
    """What takes the place of a `StoredAudio`."""

    name: str
    data: bytes


class SoundWave(NamedTuple):
    package: Package
    export: int
    is_streamed: bool
    start: int  # in the export: of the GUID if it is streamed, and else of the list of formats
    formats: Sequence[StoredAudio]  # at least one

    def preamble(self) -> bytes:
        """Return what comes before the audio: the properties, some flags, and from 5.4 the cue points."""
        return self.package.read(self.package.exports[self.export].offset, self.start)

    def guid(self) -> bytes:
        export = self.package.exports[self.export]
        at = self.start if self.is_streamed else export.size - GUID_SIZE
        return self.package.read(export.offset + at, GUID_SIZE)

    def pieces(
        self, audio: Sequence[NewAudio], guid: bytes, name: Callable[[str], bytes]
    ) -> list[bytes | Bulk]:
        """Return what follows the preamble, with new audio for each format, in the layout that it has."""
        if self.is_streamed:
            chunks = list(_cut(self, audio[0].data))
            start = guid + I32.pack(len(chunks)) + name(audio[0].name)
            return [start, *(piece for chunk in chunks for piece in chunk)]
        pieces: list[bytes | Bulk] = [I32.pack(len(audio))]
        for old, new in zip(self.formats, audio, strict=True):
            pieces += name(new.name), Bulk(new.data, old.chunks[0].payload.flags)
        return [*pieces, guid]


def find_sound(loader: PackageLoader, asset: Asset) -> SoundWave | None:
    """Return None unless the package holds one sound. Raises if that has no audio that can be found."""
    reader = open_only_export(loader, asset, CLASSES)
    return read_sound(reader) if reader else None


def read_sound(reader: ExportReader) -> SoundWave:
    for start in islice(_possible_starts(reader), _MAX_TRIES):
        for is_streamed in (False, True) if start >= GUID_SIZE else (False,):
            reader.position = start
            with contextlib.suppress(PakError):
                formats = _read_streamed(reader) if is_streamed else _read_inline(reader)
                if formats and reader.position == reader.size:
                    start -= GUID_SIZE * is_streamed
                    return SoundWave(reader.package, reader.index, is_streamed, start, formats)
    raise UnsupportedError(
        "the sound holds no audio that pakfs can find; it is empty, or the game has its own format"
    )


def sound_facts(package: Package, index: int) -> dict[str, str]:
    """Return the name of the stored format, for the JSON view."""
    if not package.cooked:
        return {}
    return {"$format": ", ".join(audio.format for audio in read_sound(ExportReader(package, index)).formats)}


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


def _read_inline(reader: ExportReader) -> list[StoredAudio]:
    formats = []
    for _ in range(reader.count(8, _MAX_FORMATS)):
        name = reader.name()
        if payload := reader.payload():
            formats.append(StoredAudio(name, [Chunk(payload, payload.size)]))
    reader.skip(GUID_SIZE)
    return formats


def _read_streamed(reader: ExportReader) -> list[StoredAudio]:
    count, name = reader.count(16, MAX_CHUNKS), reader.name()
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
            chunks.append(Chunk(payload, audio_size, flags))
    return [StoredAudio(name, chunks)] if chunks else []


def _cut(sound: SoundWave, audio: bytes) -> Iterator[tuple[bytes, Bulk, bytes]]:
    """Yield the chunks of PCM or Vorbis as the cooker cuts them: the headers, then even pieces."""
    old = sound.formats[0].chunks
    size, is_padded = _chunk_size(old)
    has_header_chunk = old[0].payload.size <= _LONGEST_HEADER
    header_size = wav.HEADER_SIZE if stored.encoding_of(audio) is Encoding.PCM else vorbis.HEADERS_SIZE
    starts = [0, *range(header_size if has_header_chunk else size, len(audio), size)]
    if len(starts) > MAX_CHUNKS:
        raise EditError(f"it needs more than the limit of {MAX_CHUNKS} chunks of {size} bytes; shorten it")
    first, later = old[0], old[1] if len(old) > 1 else _second_chunk(sound, old[0])
    for start, end in zip(starts, [*starts[1:], len(audio)], strict=True):
        model, data = later if start else first, audio[start:end]
        padded = data.ljust(size, b"\0") if is_padded and (start or not has_header_chunk) else data
        flags = I32.pack(model.flags & ~_HAS_FIRST_FRAME)
        yield flags, Bulk(padded, model.payload.flags), _CHUNK_SIZES.pack(len(padded), len(data))


def _chunk_size(old: Sequence[Chunk]) -> tuple[int, bool]:
    """Return the size of the game's chunks, as far as this sound shows it, and whether they are padded."""
    body = old if old[0].payload.size > _LONGEST_HEADER else old[1:]
    if any(chunk.audio_size < chunk.payload.size for chunk in old):
        sizes = {chunk.payload.size for chunk in body}
        if len(sizes) != 1 or (body is not old and old[0].audio_size < old[0].payload.size):
            raise EditError(
                "the game pads this sound's chunks in a way that pakfs does not know, and so cannot write"
            )
        return sizes.pop(), True
    if len(body) < 2 or _CHUNK_SIZE - _LONGEST_PACKET < body[0].audio_size <= _CHUNK_SIZE:
        return _CHUNK_SIZE, False
    return max(4, body[0].audio_size // 4 * 4), False  # whole frames of stereo PCM


def _second_chunk(sound: SoundWave, only: Chunk) -> Chunk:
    """Return a model for the later chunks of a sound that was too short to have any."""
    if BulkEntry(0, 0, 0, only.payload.flags).suffix:
        return only
    is_ue4_pak = sound.package.fits[0] < (5, 0) and not sound.package.is_zen
    return Chunk(only.payload._replace(flags=_UE4_UBULK if is_ue4_pak else _UBULK), 0)

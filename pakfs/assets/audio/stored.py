"""Tell what a sound's stored audio is. Its first bytes do, and its name does not: "ADPCM" can hold PCM."""

import struct
from enum import StrEnum

from pakfs.assets.audio import bink, ogg, opus, wav
from pakfs.assets.source import Blob

HEAD_SIZE = 64
_WAV_START = struct.Struct("<4s4x8s4xH10xH")  # magic, a chunk's name, format tag, frame size
_OLD_OPUS_FRAMES = struct.Struct("<10xI")
_LONGEST_OGG_PAGE = 1 << 16


class Encoding(StrEnum):
    VORBIS = "Ogg Vorbis"
    PCM = "PCM"
    ADPCM = "ADPCM"
    OPUS = "Opus"
    OLD_OPUS = "UE4 Opus"
    BINK = "Bink Audio"
    RAD = "RAD Audio"
    UNKNOWN = "an unknown format"


_MAGICS = {
    ogg.MAGIC: Encoding.VORBIS,
    opus.MAGIC: Encoding.OPUS,
    b"UE4OPUS\0": Encoding.OLD_OPUS,
    bink.MAGIC: Encoding.BINK,
    b"ADAR": Encoding.RAD,
}
_CHANNELS_AT = {Encoding.VORBIS: 39, Encoding.PCM: 22, Encoding.ADPCM: 22, Encoding.OPUS: 9, Encoding.BINK: 5}


def encoding_of(head: bytes) -> Encoding:
    if len(head) >= _WAV_START.size:
        magic, first_chunk, tag, _ = _WAV_START.unpack_from(head)
        if (magic, first_chunk) == (b"RIFF", b"WAVEfmt "):
            return {wav.PCM: Encoding.PCM, wav.ADPCM: Encoding.ADPCM}.get(tag, Encoding.UNKNOWN)
    return next((encoding for magic, encoding in _MAGICS.items() if head.startswith(magic)), Encoding.UNKNOWN)


def channel_count(head: bytes) -> int:
    """Return the number of channels that the audio's header states; 0 if its layout is not known."""
    at = _CHANNELS_AT.get(encoding_of(head), len(head))
    return int.from_bytes(head[at : at + 1])


def frame_count(audio: Blob) -> int | None:
    """Return the length of the audio in frames, where its header or its last page states it."""
    head = audio.read(0, HEAD_SIZE).ljust(HEAD_SIZE, b"\0")
    match encoding_of(head):
        case Encoding.VORBIS:
            return ogg.last_granule(audio.read(max(0, audio.size - _LONGEST_OGG_PAGE), _LONGEST_OGG_PAGE))
        case Encoding.PCM:
            return (audio.size - wav.HEADER_SIZE) // max(1, int(_WAV_START.unpack_from(head)[3]))
        case Encoding.OPUS:
            return int(opus.HEADER.unpack_from(head)[3])
        case Encoding.OLD_OPUS:
            return int(_OLD_OPUS_FRAMES.unpack_from(head)[0])
        case Encoding.BINK:
            return bink.Header.of(head).frames
    return None

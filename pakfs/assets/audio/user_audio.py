"""Read a user's audio file, whatever its name says, and encode it as the engine's PCM or as Ogg Vorbis."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray

from pakfs.assets.audio import mp3, ogg, vorbis, wav
from pakfs.assets.audio.properties import Shape
from pakfs.assets.source import EditError

MAX_PCM_BYTES = 1 << 30  # an hour and a half of stereo at 48 kHz
_MAX_RATE = 768_000
_VORBIS_RATES = range(4000, 200_001)  # libvorbis has no settings for others
_BLOCK_FRAMES = 16_384  # one large write crashes libsndfile's Vorbis encoder
_VORBIS_COMPRESSION = 0.4  # quality 6, about 190 kbit/s in stereo
_FULL_SCALE = 32_768
_UNKNOWN_LENGTH = 0x7FFF_0000  # a program that writes a WAV to a pipe states about this much, or more
_DATA_CHUNK = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)  # in the log
# Samples can look like MP3 frames. A WAV of format 0x55 does hold those.
_NO_MP3 = re.compile(rb"RIFF(?!.{8}fmt .{4}\x55\0)|RF64|RIFX|riff|FORM|fLaC|caff|\.snd|....ftyp", re.DOTALL)
_ID3V1_SIZE = 128
_UNKNOWN = "damaged, or no audio file that pakfs reads"
_CURE = "export it again as WAV, FLAC, Ogg or MP3"


class _Stream(soundfile.SoundFile):  # type: ignore[misc]
    """A file that is read straight through. soundfile would seek after each block, which makes MP3 click."""

    def seekable(self) -> bool:
        return False


def as_pcm(data: bytes) -> tuple[bytes, Shape]:
    """Return audio as a 16-bit WAV with the engine's header. Raises `EditError`."""
    with _open(_bare(data)) as file:
        blocks = [block.tobytes() for block in _blocks(file)]
        size = sum(map(len, blocks))
        encoded = b"".join([wav.pcm_header(file.channels, file.samplerate, size), *blocks])
        return encoded, Shape(file.channels, file.samplerate, size // (wav.SAMPLE_SIZE * file.channels))


def as_vorbis(data: bytes) -> tuple[bytes, Shape]:
    """Return audio as Ogg Vorbis. A Vorbis file that the engine can take is not encoded again."""
    data = _bare(data)
    with _open(data) as file:
        if file.subtype == "VORBIS" and (fitting := vorbis.fitted(data)):
            frames = sum(map(len, _blocks(file)))
            if frames == ogg.last_granule(fitting):  # or else it was cut out of a longer stream
                return fitting, Shape(file.channels, file.samplerate, frames)
    with _open(data) as file:
        return _encode_vorbis(file)


def _encode_vorbis(file: soundfile.SoundFile) -> tuple[bytes, Shape]:
    if file.samplerate not in _VORBIS_RATES:
        raise EditError(
            f"the game's sound is Ogg Vorbis, which cannot hold {file.samplerate} Hz; resample this"
        )
    encoded, frames = io.BytesIO(), 0
    settings = {"format": "OGG", "subtype": "VORBIS", "compression_level": _VORBIS_COMPRESSION}
    with soundfile.SoundFile(encoded, "w", file.samplerate, file.channels, **settings) as output:
        for block in _blocks(file):
            output.write(block)
            frames += len(block)
    # libsndfile draws the stream's number at random, and a build must give the same bytes each time.
    return ogg.renumbered(ogg.read_pages(encoded.getvalue())), Shape(file.channels, file.samplerate, frames)


def _bare(data: bytes) -> bytes:
    """Return a file without what libsndfile would stumble over, or raise where it would miss damage."""
    data = data[mp3.after_id3(data) :]
    if data.startswith(ogg.MAGIC):
        data = ogg.without_side_streams(data)
        ogg.read_pages(data)  # libsndfile passes over damage, and over all streams but the first
        return data
    if data.startswith(b"fLaC") and data[-_ID3V1_SIZE:].startswith(b"TAG"):
        return data[:-_ID3V1_SIZE]
    return data if _NO_MP3.match(data) else mp3.counted(data)


def _open(data: bytes) -> soundfile.SoundFile:
    try:
        file = _Stream(io.BytesIO(data))
    except soundfile.SoundFileError:
        what = "M4A, which pakfs does not read" if data[4:8] == b"ftyp" else _UNKNOWN
        raise EditError(f"it is {what}; {_CURE}") from None
    if file.channels > 2 or file.samplerate > _MAX_RATE:
        file.close()
        raise EditError(
            f"it has {file.channels} channels at {file.samplerate} Hz; "
            f"export it as mono or stereo, at no more than {_MAX_RATE} Hz"
        )
    return file


def _blocks(file: soundfile.SoundFile) -> Iterator[NDArray[Any]]:
    """Yield all frames as 16-bit samples, and raise if the file has fewer than it states."""
    frames = 0
    try:
        # libsndfile does not scale floats that are read as integers. This way is exact for 16 bits too.
        while len(block := file.read(_BLOCK_FRAMES, "float32")):
            frames += len(block)
            if frames * file.channels * wav.SAMPLE_SIZE > MAX_PCM_BYTES:
                raise EditError(f"it decodes to more than the limit of {MAX_PCM_BYTES >> 20} MiB; shorten it")
            scaled = np.nan_to_num(block).clip(-1, 1 - 1 / _FULL_SCALE) * _FULL_SCALE
            yield scaled.round().astype("<i2")
    except soundfile.SoundFileError:
        raise EditError(f"it is damaged after {frames / file.samplerate:.1f} seconds; {_CURE}") from None
    if _is_cut_short(file, frames):
        raise EditError(f"it is cut short after {frames / file.samplerate:.1f} seconds; copy it again")
    if not frames:
        raise EditError("it holds no samples; to mute a sound, use a short silent one")


def _is_cut_short(file: soundfile.SoundFile, frames: int) -> bool:
    if stated := _DATA_CHUNK.search(file.extra_info):
        return int(stated[2]) < int(stated[1]) < _UNKNOWN_LENGTH
    if file.format == "MP3":
        return False  # its frames were counted, or else its length is only an estimate
    return bool(frames < file.frames < _UNKNOWN_LENGTH)

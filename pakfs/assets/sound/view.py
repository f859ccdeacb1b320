"""A sound's `.ogg`, `.wav` or `.opus` view."""

import struct
from collections.abc import Callable
from typing import NamedTuple

from pakfs.assets.package import PackageLoader
from pakfs.assets.sound import opus
from pakfs.assets.sound.sound_wave import find_audio
from pakfs.assets.source import Asset, Blob
from pakfs.support.errors import PakError

_WAV_HEADER = struct.Struct("<4s4x8s4xHH")  # magic, the start of the first chunk, format tag, channels
_PCM, _ADPCM = 1, 2


class Sound(NamedTuple):
    """It holds no audio, and any thread may read it."""

    suffix: str
    content: Blob

    @property
    def size(self) -> int:
        return self.content.size

    def read(self, offset: int, size: int) -> bytes:
        return self.content.read(offset, size)


def find_sound(
    loader: PackageLoader, asset: Asset, report: Callable[[PakError], None] = lambda error: None
) -> Sound | None:
    """Return a package's audio view, or None if it has none."""
    try:
        return next(filter(None, map(_playable, find_audio(loader, asset))), None)
    except PakError as error:
        report(error)
        return None


def _playable(audio: Blob) -> Sound | None:
    """Go by the first bytes: a format named ADPCM can hold plain PCM."""
    head = audio.read(0, opus.HEADER.size)
    if head.startswith(b"OggS"):
        return Sound(".ogg", audio)
    if head.startswith(opus.MAGIC):
        rewrapped = opus.rewrap_opus(audio, head)
        return Sound(".opus", rewrapped) if rewrapped else None
    if len(head) >= _WAV_HEADER.size:
        magic, first_chunk, tag, channels = _WAV_HEADER.unpack_from(head)
        # The engine lays out the channels of ADPCM in its own way, which would play as noise.
        if (magic, first_chunk) == (b"RIFF", b"WAVEfmt ") and (tag == _PCM or (tag, channels) == (_ADPCM, 1)):
            return Sound(".wav", audio)
    return None

"""A sound as the `.ogg`, `.wav` or `.opus` file that players open. Nothing is decoded."""

import struct
from itertools import islice

from pakfs.assets.audio import opus
from pakfs.assets.classes import sound_wave
from pakfs.assets.source import Asset, Blob
from pakfs.assets.views.view import View, Viewer

_WAV_HEADER = struct.Struct("<4s4x8s4xHH")  # magic, the start of the first chunk, format tag, channels
_PCM, _ADPCM = 1, 2


class AudioView(View):
    def __init__(self, suffix: str, content: Blob) -> None:
        self.suffix, self.size = suffix, content.size
        self._content = content

    def read(self, offset: int, size: int) -> bytes:
        return self._content.read(offset, size)


class AudioViewer(Viewer):
    classes = sound_wave.CLASSES
    read_only = "pakfs cannot write sounds; remove this file, and cook the sound in the Unreal editor"

    def find(self, asset: Asset) -> list[View]:
        return list(
            islice(filter(None, map(_playable, sound_wave.find_audio(self.decoder.loader, asset))), 1)
        )


def _playable(audio: Blob) -> AudioView | None:
    """Return audio as a view, if players take it. Its first bytes tell: "ADPCM" can hold plain PCM."""
    head = audio.read(0, opus.HEADER.size)
    if head.startswith(b"OggS"):
        return AudioView(".ogg", audio)
    if head.startswith(opus.MAGIC):
        rewrapped = opus.rewrap_opus(audio, head)
        return AudioView(".opus", rewrapped) if rewrapped else None
    if len(head) >= _WAV_HEADER.size:
        magic, first_chunk, tag, channels = _WAV_HEADER.unpack_from(head)
        # The engine lays out the channels of ADPCM in its own way, which would play as noise.
        if (magic, first_chunk) == (b"RIFF", b"WAVEfmt ") and (tag == _PCM or (tag, channels) == (_ADPCM, 1)):
            return AudioView(".wav", audio)
    return None


VIEWER = AudioViewer

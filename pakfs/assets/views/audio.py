"""A sound as the `.ogg`, `.wav` or `.opus` file that players open, and any audio file as its replacement."""

import hashlib
from contextlib import suppress
from typing import TYPE_CHECKING

from pakfs.assets.audio import opus, stored
from pakfs.assets.audio.adpcm import StereoAdpcm
from pakfs.assets.audio.bink import BinkWav
from pakfs.assets.audio.stored import Encoding
from pakfs.assets.classes import sound_wave
from pakfs.assets.source import Asset, Blob, Compiled, EditError
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.new_assets import like_nearest
from pakfs.assets.views.view import Edit, View, Viewer
from pakfs.support.errors import PakError, UnsupportedError
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.assets.audio.replacing import SoundEdit


class AudioView(View):
    def __init__(self, suffix: str, content: Blob) -> None:
        self.suffix, self.size = suffix, content.size
        self._content = content

    def read(self, offset: int, size: int) -> bytes:
        return self._content.read(offset, size)


class AudioViewer(Viewer):
    classes = sound_wave.CLASSES

    def find(self, asset: Asset) -> list[View]:
        """Return the first of a sound's formats that can be shown."""
        sound = sound_wave.find_sound(self.decoder.loader, asset)
        if sound is None:
            return []
        for audio in sound.formats[:-1]:
            with suppress(PakError):
                return [self._playable(audio.content(asset), sound.is_streamed)]
        return [self._playable(sound.formats[-1].content(asset), sound.is_streamed)]

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        digest, original = hashlib.sha256(edit.data).hexdigest().encode(), (edit.original or b"").strip()
        if digest == original or digest == (now := self._original(edit.unedited)):
            return Compiled({})
        if others := [suffix for suffix in edit.earlier if suffix in KINDS["audio"].suffixes]:
            name = asset.path.rpartition("/")[2]
            raise EditError(f"{name}{others[0]} replaces the same sound; remove one of the two files")
        compiled = self._edit(asset, edit.unedited).replace(edit.data)
        if compiled.parts and original and now and now != original:
            warning = "the game's sound has changed since your edit; yours replaces it"
            return compiled._replace(warnings=[warning, *compiled.warnings])
        return compiled

    def create(self, path: str, data: bytes) -> Compiled:
        """Make a sound like the nearest one that does not loop and has no subtitles or cue points."""
        new = like_nearest(
            self.decoder, path, "sound", self.classes, lambda near: self._edit(near, near).is_plain()
        )
        guid = hashlib.sha256(fold(path).encode(errors="replace")).digest()[: sound_wave.GUID_SIZE]
        return new.finish(self._edit(new.asset, new.asset).replace(data, guid))

    def _edit(self, asset: Asset, unedited: Asset) -> "SoundEdit":
        from pakfs.assets.audio.replacing import SoundEdit

        return SoundEdit(self.decoder.loader, self.decoder.json, asset, unedited)

    def _original(self, asset: Asset) -> bytes | None:
        with suppress(PakError):  # a sound that cannot be shown can still be replaced
            return next((view.original().strip() for view in self.find(asset)), None)
        return None

    def _playable(self, audio: Blob, is_streamed: bool) -> AudioView:
        head = audio.read(0, stored.HEAD_SIZE)
        match encoding := stored.encoding_of(head):
            case Encoding.VORBIS:
                return AudioView(".ogg", audio)
            case Encoding.OPUS if rewrapped := opus.rewrap_opus(audio, head):
                return AudioView(".opus", rewrapped)
            case Encoding.BINK:
                return AudioView(".wav", BinkWav(audio, self.decoder.bands))
            case Encoding.ADPCM if stored.channel_count(head) != 1:
                woven = StereoAdpcm(audio, is_streamed)
                if woven.is_guessed:
                    self.decoder.say_once(
                        "the order of the channels' blocks in stereo ADPCM sounds is guessed"
                    )
                return AudioView(".wav", woven)
            case Encoding.PCM | Encoding.ADPCM:
                return AudioView(".wav", audio)
        form = " with more than two channels, or a damaged header" if encoding is Encoding.OPUS else ""
        raise UnsupportedError(f"the sound is {encoding}{form}, which pakfs cannot play")


VIEWER = AudioViewer

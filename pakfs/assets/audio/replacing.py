"""Give a sound the audio of a user's file. Ogg Vorbis stays Vorbis, and all else becomes PCM."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pakfs.assets.audio import properties, stored, user_audio, wav
from pakfs.assets.audio.properties import COMPRESSION_TYPE, PCM_TYPE, Shape
from pakfs.assets.audio.stored import Encoding
from pakfs.assets.classes.sound_wave import NewAudio, SoundWave, StoredAudio, find_sound
from pakfs.assets.document.documents import Documents
from pakfs.assets.package import PackageEdit, PackageLoader
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.support.errors import PakError

_KEPT_NAMES = ("OGG", "PCM", "ADPCM")  # the engine itself stores PCM under the last
# These can lie in a package of UE4 too: 5.0 Early Access has its header.
_UE5_ENCODINGS = (Encoding.BINK, Encoding.RAD, Encoding.OPUS)
_SILENCE = wav.pcm_header(1, 48_000, wav.SAMPLE_SIZE) + bytes(wav.SAMPLE_SIZE)
_LAYOUTS = {1: "mono", 2: "stereo"}


class SoundEdit:
    """The replacement of one sound's audio. `unedited` is the asset before any edit of its JSON view."""

    def __init__(self, loader: PackageLoader, documents: Documents, asset: Asset, unedited: Asset) -> None:
        self._loader, self._documents, self._asset, self._unedited = loader, documents, asset, unedited
        self._sound = self._open(asset)
        self._document = documents.document(asset)
        self._properties = _properties_of(self._document, self._sound)
        self._warnings: list[str] = []
        self._is_new = False
        self._is_ue4 = self._sound.package.fits[-1] < (5, 0)

    def timed_data(self) -> list[str]:
        """Name what the sound has that goes with its present audio, such as subtitles."""
        package = self._sound.package
        names = properties.timed_data(self._properties, self._sound.preamble(), package.fits[-1] >= (5, 4))
        return names or ["cue points"] * ("FramePosition" in package.names)

    def is_plain(self) -> bool:
        """Tell whether the sound can be a model for a new one. Raises if it cannot be written."""
        if self.timed_data() or (self._properties or {}).get("bLooping"):
            return False
        self.replace(_SILENCE)
        return True

    def replace(self, data: bytes, guid: bytes | None = None) -> Compiled:
        """Return the files that change. A `guid` is given for a new sound. Raises `EditError`."""
        old_formats, self._is_new = self._sound.formats, guid is not None
        audio, shapes = zip(*(self._encode(old, data) for old in old_formats), strict=True)
        if guid is None and all(map(self._is_stored, old_formats, audio)):
            return Compiled({})
        if timed := self.timed_data():
            self._warnings.append(f"the sound keeps its {' and '.join(timed)}, timed for the old audio")
        is_renamed = any(old.name != new.name for old, new in zip(old_formats, audio, strict=True))
        sets_type = is_renamed and not self._is_ue4  # which has no such property
        if self._properties is None:
            parts, sound, preamble = {}, self._sound, self._patch_bytes(shapes[0], sets_type)
        else:
            parts = self._set_properties(self._properties, shapes[0], sets_type)
            sound = self._open(self._asset.with_parts(parts))
            preamble = sound.preamble()
        edit = PackageEdit(sound.package)
        edit.set_pieces(sound.export, [preamble, *sound.pieces(audio, guid or sound.guid(), edit.name)])
        saved = edit.save()
        return Compiled(parts | saved.parts, [*self._warnings, *saved.warnings])

    def _open(self, asset: Asset) -> SoundWave:
        sound = find_sound(self._loader, asset)
        if sound is None:
            raise EditError(
                f"{asset.path.rpartition('/')[2]} is not a cooked sound; rename or remove this file"
            )
        return sound

    def _encode(self, old: StoredAudio, data: bytes) -> tuple[NewAudio, Shape]:
        encoding = stored.encoding_of(old.head(self._asset))
        if old.format not in _KEPT_NAMES and self._is_ue4:
            if encoding not in _UE5_ENCODINGS:
                raise EditError(
                    f"the game's sound is {old.format}, which pakfs cannot write, and a UE4 game takes no "
                    "other format for it; cook the sound in the Unreal editor"
                )
            self._warnings.append(
                "a UE4 game may not play PCM in place of the format that it was cooked with"
            )
        if old.format == "OGG":
            encoded, shape = user_audio.as_vorbis(data)
        else:
            encoded, shape = user_audio.as_pcm(data)
            if encoding is not Encoding.PCM and old.format != "PCM":
                was = old.format if encoding is Encoding.UNKNOWN else encoding
                self._warnings.append(
                    f"pakfs cannot write {was}, so the sound becomes PCM: {len(encoded):,} bytes, where the "
                    f"game has {sum(chunk.audio_size for chunk in old.chunks):,}"
                )
        name = old.name if old.format in _KEPT_NAMES else "PCM" + old.name[len(old.format) :]
        return NewAudio(name, encoded), shape

    def _is_stored(self, old: StoredAudio, new: NewAudio) -> bool:
        with suppress(PakError):
            content = old.content(self._asset)
            return content.size == len(new.data) and content.read(0, content.size) == new.data
        return False

    def _set_properties(self, now: dict[str, Any], shape: Shape, becomes_pcm: bool) -> dict[str, bytes]:
        """Compile the new values as an edit of the JSON view, and return the files that this changes."""
        self._note_channels(now.get("NumChannels"), shape)
        unedited = now
        if self._asset is not self._unedited:
            unedited = (
                _properties_of(self._documents.document(self._unedited), self._open(self._unedited)) or now
            )
        now |= properties.new_values(now, unedited, shape)
        if becomes_pcm:
            try:
                return self._compile(now | {COMPRESSION_TYPE: PCM_TYPE})
            except EditError:
                self._note_compression_type()
        return self._compile(now)

    def _compile(self, values: dict[str, Any]) -> dict[str, bytes]:
        document = list(self._document)
        document[self._sound.export] = document[self._sound.export] | {"Properties": values}
        return self._documents.compile(self._asset, document).parts

    def _patch_bytes(self, shape: Shape, becomes_pcm: bool) -> bytes:
        """Return the preamble with the new values, for properties that cannot be parsed."""
        preamble, old_frames = self._sound.preamble(), None
        with suppress(PakError):
            old_frames = stored.frame_count(self._sound.formats[0].content(self._asset))
        places = properties.find_places(preamble, old_frames)
        self._note_channels(places.channels(preamble), shape)
        if becomes_pcm:
            self._note_compression_type()
        if self._is_new:
            self._warnings.append("it loops if its model does, which only the game's mappings would tell")
        return places.patched(preamble, shape)

    def _note_channels(self, old: int | None, shape: Shape) -> None:
        old = old or stored.channel_count(self._sound.formats[0].head(self._asset))
        if old and old != shape.channels and not self._is_new:
            self._warnings.append(
                f"the game's sound is {_LAYOUTS.get(old, f'of {old} channels')} and yours is "
                f"{_LAYOUTS[shape.channels]}, which can change how it is placed in space"
            )

    def _note_compression_type(self) -> None:
        self._warnings.append(
            f"its property {COMPRESSION_TYPE} could not be set to PCM, which the game may need; "
            "pass the game's .usmap with --mappings"
        )


def _properties_of(document: Sequence[Any], sound: SoundWave) -> dict[str, Any] | None:
    """Return a sound's properties from its JSON view; None if they were not parsed, or by wrong mappings."""
    if sound.export >= len(document) or "$error" in document[sound.export]:
        return None
    values = dict(document[sound.export].get("Properties", {}))
    return None if sound.package.unversioned and not values.get("NumChannels") else values

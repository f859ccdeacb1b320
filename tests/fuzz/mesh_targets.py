"""Fuzz targets for meshes, and for the audio files that replace sounds."""

import io
import json
import struct

from pakfs.assets.source import Asset, EditError, Resolver
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.support.errors import PakError
from tests.fuzz.target import Target
from tests.helpers import makemesh, makesound
from tests.helpers.sounds import replace_audio

PART_MARK = b"<part>"  # an input of `mesh` has it between the .uasset, the .uexp and the .ubulk
_SUFFIXES = (".uasset", ".uexp", ".ubulk")


def mesh(data):
    parts = dict(zip(_SUFFIXES, data.split(PART_MARK), strict=False))
    try:
        views = Decoder(Resolver()).viewer(KINDS["glb"]).find(Asset.of("Game/Content/M.uasset", parts))
        if not views:
            return False
        size, glb = views[0].size, b"".join(views[0].pieces())
    except PakError as error:
        assert "\n" not in str(error)
        return False
    length, json_size = struct.unpack_from("<8xII", glb)
    assert size == length == len(glb) < 100 * len(data)
    document = json.loads(glb[20 : 20 + json_size], parse_constant=lambda word: 1 / 0)
    assert document["buffers"][0]["byteLength"] == size - 28 - json_size
    return True


def audio_file(data):
    try:
        return all(replace_audio(sound, data).parts for sound in _SOUNDS)
    except EditError as error:
        assert error.problems and all("\n" not in problem for problem in error.problems)
        return False


_SOUNDS = [
    Asset.of("Game/Content/S.uasset", makesound.sound("/Game/S", audio, chunk_size=99, shape=(1, 8000, 9)))
    for audio in (makesound.wav(9), b"OggS" + bytes(60))
]


def _mesh_seeds():
    forms = [{"engine": engine} for engine in ("4.14", "4.17", "4.22", "4.24")]
    forms += [{"engine": "4.27", "lods": ["removed", ".ubulk", "inline"], "variable": True, "cloth": True}]
    forms += [{"engine": "5.3", "zen": True, "wide_weights": True, "nanite": True}, {"engine": "5.8"}]
    for form in forms:
        for make in (makemesh.static_mesh, makemesh.skeletal_mesh):
            parts = make("/Game/M", side=2, **form)
            yield PART_MARK.join(parts.get(suffix, b"") for suffix in _SUFFIXES)


def _audio_seeds():
    import soundfile

    yield makesound.wav(50, channels=2)
    samples, _ = soundfile.read(io.BytesIO(makesound.wav(600)))
    for form in ("FLAC", "OGG", "MP3"):
        soundfile.write(file := io.BytesIO(), samples, 8000, format=form)
        yield file.getvalue()


TARGETS = [Target(mesh, _mesh_seeds), Target(audio_file, _audio_seeds, rounds=100)]

"""Listen to sounds, and replace them, through pakfs."""

import functools
import io

import numpy as np
import soundfile

from pakfs.assets.source import Resolver
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.view import Edit
from pakfs.support.errors import PakError


@functools.lru_cache(4)
def decoder_of(resolver):
    """One for each game, so that its mappings are parsed once."""
    return Decoder(resolver or Resolver())


def find_sound(asset, resolver=None):
    try:
        return next(iter(Decoder(resolver or Resolver()).viewer(KINDS["audio"]).find(asset)), None)
    except PakError:
        return None


def replace_audio(asset, data, resolver=None, **edit):
    """Compile an audio file onto a sound."""
    edit = Edit(**{"data": data, "original": None, "unedited": asset} | edit)
    return decoder_of(resolver).viewer(KINDS["audio"]).compile(asset, edit)


def tone(frames, channels=1):
    """16-bit samples, with another pitch in each channel."""
    levels = 9000 * np.sin(np.outer(np.arange(frames), [0.05, 0.08][:channels]))
    return levels.astype("int16")[:, 0] if channels == 1 else levels.astype("int16")


def audio_file(samples, rate, form, subtype=None):
    """A file as a user has it, in one of soundfile's formats."""
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", rate, samples.ndim, subtype, format=form) as output:
        for start in range(0, len(samples), 16_384):
            block = samples[start : start + 16_384]
            # libsndfile scales no integers for a file of floats, and garbles them in a stereo MP3.
            output.write(block / 32768 if subtype == "FLOAT" or form == "MP3" else block)
    return file.getvalue()

"""Audio files as encoders, taggers and cutters leave them."""

import io

import numpy as np
import pytest
import soundfile

from pakfs.assets.audio import ogg
from pakfs.assets.audio.user_audio import as_pcm, as_vorbis
from pakfs.assets.source import EditError
from tests.helpers.sounds import audio_file, tone

FRAMES = 96_000
PADDING = 3 * 1152  # what an encoder adds, and only a summary can take off again
# A comment with no text, of which the decoder complains, and then what looks like a frame.
ID3 = b"ID3\3\0\0\0\0\0\x14" + b"COMM\0\0\0\4\0\0\0eng" + b"\xff\xfb\x90\0\0\0"
ID3V1 = b"TAG".ljust(128, b"\0")


def mp3(rate=48_000, channels=1):
    """Loud noise and then silence, so that the first frames are far larger than the mean."""
    samples = tone(FRAMES, channels)
    samples[:9000] = np.random.default_rng(1).integers(-9000, 9000, samples[:9000].shape)
    samples[9000:] = 0
    return audio_file(samples, rate, "MP3")


def without_summary(data):
    return data[data.index(data[:2], data.index(b"LAME")) :]


@pytest.mark.parametrize(("rate", "channels"), [(48_000, 1), (44_100, 2), (22_050, 2), (8000, 1)])
def test_an_mp3_that_states_no_length_is_read_to_its_end(rate, channels):
    _, shape = as_pcm(without_summary(mp3(rate, channels)))
    assert shape[:2] == (channels, rate) and FRAMES <= shape.frames <= FRAMES + PADDING


@pytest.mark.parametrize("between", [b"", ID3V1 + ID3])
def test_joined_mp3s_are_both_read(between, capfd):
    assert 2 * FRAMES <= as_pcm(mp3() + between + mp3())[1].frames <= 2 * FRAMES + 2 * PADDING
    assert not capfd.readouterr().err


@pytest.mark.parametrize("before", [ID3, ID3 * 2, ID3 + bytes(700), bytes(300)])
def test_tags_and_padding_change_nothing(before, capfd):
    assert as_pcm(before + mp3() + ID3V1) == as_pcm(mp3())
    assert as_pcm(mp3())[1].frames == FRAMES and not capfd.readouterr().err


@pytest.mark.parametrize("form", ["FLAC", "OGG"])
def test_id3_tags_on_other_files_change_nothing(form):
    data = audio_file(tone(FRAMES), 48_000, form)
    assert as_pcm(ID3 + data + ID3V1) == as_pcm(data)


def test_damage_in_an_mp3_is_named(capfd):
    data = without_summary(mp3())
    with pytest.raises(EditError, match=r"damaged after 0\.\d seconds"):
        as_pcm(data[:2000] + bytes(999) + data[2000:])
    with pytest.raises(EditError, match="differ in their rate"):
        as_pcm(data + mp3(44_100))
    with pytest.raises(EditError, match="cut short"):
        as_pcm(mp3()[:-999])
    assert not capfd.readouterr().err


def test_samples_that_look_like_mp3_frames_stay_samples():
    samples = np.frombuffer(mp3()[:8000], "<i2")
    encoded, _ = as_pcm(audio_file(samples, 48_000, "WAV"))
    assert np.array_equal(soundfile.read(io.BytesIO(encoded), dtype="int16")[0], samples)


def test_cover_art_as_a_video_stream_is_dropped():
    data = audio_file(tone(9000), 48_000, "OGG")
    second = data.index(b"OggS", 1)
    start, end = (ogg.page(n, flags, 0, b"\7", b"\x80theora", 77) for n, flags in enumerate((2, 4)))
    assert as_vorbis(start + data[:second] + end + data[second:])[0] == data

"""The sounds that players cannot take as they are stored: Bink Audio and stereo ADPCM."""

import functools
import importlib.util
import io
import os
import random
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

from pakfs.assets.classes.sound_wave import find_sound as find_stored
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset
from pakfs.codecs import bink
from pakfs.support.errors import CorruptError
from tests.helpers import games, maketexture, real_assets
from tests.helpers.cli import invoke
from tests.helpers.makesound import engine_adpcm, sound
from tests.helpers.needs import missing
from tests.helpers.sounds import find_sound

VGMSTREAM = """
import os, pathlib, sys
if sys.platform == "linux":
    sys.setdlopenflags(os.RTLD_LAZY)
from pyvgmstream import DecodeConfig, SampleFormat, open_stream
for path in sys.argv[1:]:
    with open_stream(path, config=DecodeConfig(SampleFormat.PCM16)) as stream:
        pathlib.Path(path + ".pcm").write_bytes(stream.read_frames(stream.stream_samples))
"""


@pytest.fixture
def vgmstream(tmp_path):
    """Decodes whole files, as the program that knows games' files does."""
    if not importlib.util.find_spec("pyvgmstream"):
        missing("pyvgmstream")

    def decode(suffix, *files):
        paths = [tmp_path / f"{number}{suffix}" for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        subprocess.run([sys.executable, "-c", VGMSTREAM, *paths], check=True)
        return [np.fromfile(f"{path}.pcm", "<i2") for path in paths]

    return decode


def real(name, engine="5.8"):
    entry = next(e for e in real_assets.MEDIA if name in (e["member"] or "") and e["engine"] == engine)
    return real_assets.open_media(entry)[1]


@functools.cache
def real_packets():
    """The header and the 50 packets of the real Bink sound."""
    asset = real("SW_Format_BinkAudio")
    audio = find_stored(PackageLoader(), asset).formats[0].content(asset)
    data, at, packets = audio.read(0, audio.size), 28 + 15 + 2 * 50, []
    while at < len(data):
        packets.append(data[at : at + 4 + struct.unpack_from("<H", data, at + 2)[0]])
        at += len(packets[-1])
    return data[:28], packets


def long_bink(repeats, frames, trim=False):
    """The real sound again and again, each time after a seek table, as the chunks of a stream are."""
    header, packets = real_packets()
    table = struct.pack("<4sBHII", b"SEEK", 0, 1920, 0, 50) + bytes(100)
    body = (table + b"".join(packets)) * repeats
    if trim:
        last = packets[-1]
        body = (
            body[: -len(last)] + b"\x99\x99\xff\xff" + last[2:4] + struct.pack("<H", frames % 1920) + last[4:]
        )
    return header[:12] + struct.pack("<I", frames) + header[16:] + body


def view_of(audio, **options):
    return find_sound(Asset.of("Game/Content/S.uasset", sound("/Game/S", audio, "5.3", **options)))


def samples(view):
    return soundfile.read(io.BytesIO(b"".join(view.pieces())), dtype="int16")[0]


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_real_bink_sounds_like_its_pcm_twin(corpus, vgmstream, engine):
    view = find_sound(real("SW_Format_BinkAudio", engine))
    twin = find_sound(real("SW_Format_PCM", engine))
    assert (view.suffix, view.size, view.read(0, 46)) == (".wav", twin.size, twin.read(0, 46))
    heard, wanted = samples(view).astype(float), samples(twin).astype(float)
    assert 10 * np.log10((wanted**2).sum() / ((heard - wanted) ** 2).sum()) > 39


def test_any_range_of_bink_is_that_of_the_whole_sound(corpus, vgmstream):
    frames = 4 * 96_000 - 700
    (expected,) = vgmstream(".binka", long_bink(4, frames))
    view, chance = view_of(long_bink(4, frames, trim=True), chunk_size=30_000), random.Random(1)
    ranges = [
        (view.size - 9, 99),
        *((chance.randrange(view.size), chance.randrange(200_000)) for _ in range(9)),
    ]
    with ThreadPoolExecutor(3) as threads:
        pieces = list(threads.map(lambda span: view.read(*span), ranges))
    whole = view.read(0, 46) + expected.tobytes()
    assert len(whole) == view.size == 46 + 2 * frames
    assert pieces == [whole[offset : offset + size] for offset, size in ranges]


def channel_bits(packet):
    """The bits of a real packet's one channel, as a number, and how many they are."""
    bits, at, done = (
        int.from_bytes(packet[4:], "little") >> 2,
        2 * 29 + 25 * 7,
        2,
    )  # past two floats, 25 bands

    def take(count):
        nonlocal at
        at += count
        return bits >> at - count & (1 << count) - 1

    while done < 2048:
        run = min(2048 - done, 8 * (2, 3, 4, 5, 6, *range(8, 17), 32, 64)[take(4)] if take(1) else 8)
        width, done = take(4), done + run
        take(sum(bool(take(width)) for _ in range(run if width else 0)))  # the values, then their signs
    return bits & (1 << at) - 1, at


def test_stereo_bink_has_each_channel_as_it_sounds_alone(corpus, vgmstream):
    header, packets = real_packets()
    channels, stereo = list(map(channel_bits, packets)), header[:5] + b"\2" + header[6:]
    for (left, shift), (right, length) in zip(channels, channels[::-1], strict=True):
        data = ((left | right << shift) << 2).to_bytes(-(-(2 + shift + length) // 32) * 4, "little")
        stereo += b"\x99\x99" + struct.pack("<H", len(data)) + data
    alone = [samples(view_of(header + b"".join(order))) for order in (packets, packets[::-1])]
    assert np.array_equal(samples(view_of(stereo, chunk_size=9000)).T, alone)


def test_a_snapshot_made_with_no_decoder_shows_only_what_changed(corpus, vgmstream, tmp_path, monkeypatch):
    def game(frames):
        parts = sound("/Game/Audio/S_Hit", long_bink(1, frames), "5.3", chunk_size=9000)
        return games.make_game(tmp_path / str(frames), maketexture.files(games.SOUND, parts))

    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pyvgmstream", None)
        invoke("snapshot", game(96_000), snapshot := tmp_path / "s", "--decode")
    for sides in (snapshot, tmp_path / "96000"), (tmp_path / "96000", snapshot):
        result = invoke("diff", *sides, "--decode")
        assert (result.code, result.out) == (0, "")
    assert invoke("diff", snapshot, game(95_000), "--view", "audio").out == f"added   {games.SOUND}.wav\n"


def test_the_start_of_a_long_bink_sound_costs_little(corpus, vgmstream, monkeypatch):
    sizes = []
    monkeypatch.setattr(bink, "decode", lambda sound, size: sizes.append(size) or bytes(size))
    view = view_of(long_bink(100, 100 * 96_000), chunk_size=1 << 18)
    assert view.read(0, 46).startswith(b"RIFF") and not sizes
    view.read(0, 4096), view.read(4096, 65_536), view.read(view.size - 1, 1)
    assert len(sizes) == 2 and sum(sizes) < view.size / 50


def test_damaged_bink_is_named_and_reaches_no_decoder(corpus, vgmstream, monkeypatch):
    monkeypatch.setattr(bink, "decode", None)
    audio = long_bink(1, 96_000)
    for damaged in (
        audio[:9000],
        audio.replace(b"\x99\x99", b"\x99\x98", 1),
        audio[:39] + b"\xff" * 4 + audio[43:],
    ):
        with pytest.raises(CorruptError, match="the Bink sound has a packet that is missing"):
            view_of(damaged).read(0, 100)
    assert view_of(audio[:12] + b"\xff" * 4 + audio[16:]) is None


def test_without_the_extra_the_message_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvgmstream", None)
    audio = struct.pack("<4sBBHIIHHIHH", b"ABEU", 1, 1, 0, 48000, 1920, 9, 1, 41, 0, 1) + bytes(13)
    game = games.make_game(tmp_path, maketexture.files(games.SOUND, sound("/Game/Audio/S_Hit", audio, "5.3")))
    result = invoke("cat", game, games.SOUND + ".wav")
    assert result.code and 'Bink Audio, which needs an extra; run pip install "pakfs[bink]"' in result.err


@pytest.mark.linux
def test_a_crash_of_the_bink_decoder_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "pyvgmstream.py").write_text(
        "import os\nclass SampleFormat:\n    PCM16 = 1\n"
        "DecodeConfig = lambda *a, **k: None\nopen_stream_from_buffer = lambda *a, **k: os.abort()"
    )
    monkeypatch.setenv("PYTHONPATH", os.fspath(tmp_path))
    bink._native.pool.close()
    with pytest.raises(CorruptError, match=r"the Bink sound does not decode \(the decoder crashed"):
        bink.decode(b"ABEU", 2)


def adpcm_channel(seed):
    """Five mono blocks of noise. The last one is filled up with silence."""
    chance = random.Random(seed)
    nibbles = [bytes(chance.choices(b"\x22\xee\x2e\xe2\x31\xdf", k=505)) for _ in range(5)]
    nibbles[-1] = nibbles[-1][:100].ljust(505, b"\0")
    return [struct.pack("<B3h", 0, 230, 100 * seed, -7) + data for data in nibbles]


def test_stereo_adpcm_plays_as_vgmstream_hears_it(vgmstream):
    channels, frames = [adpcm_channel(1), adpcm_channel(2)], 4 * 1012 + 202
    forms = [
        engine_adpcm(channels, False),
        engine_adpcm(channels, False, frames),
        engine_adpcm(channels, True, frames),
    ]
    for audio, expected in zip(forms, vgmstream(".adpcm", *forms), strict=True):
        for options in ({}, {"chunk_size": 999}):
            view = view_of(audio, **options)
            heard, whole = samples(view), view.read(0, view.size)
            assert np.abs(heard[:frames].astype(int) - expected.reshape(-1, 2)[:frames]).max() <= 1
            assert heard[0].tolist() == [-7, -7] and heard[1].tolist() == [100, 200]
            assert all(view.read(at, 1500) == whole[at : at + 1500] for at in range(0, view.size, 777))

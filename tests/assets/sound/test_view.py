import array
import hashlib
import io
import math
import random
import struct
import subprocess
import wave
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pakfs.assets.audio import ogg
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError
from tests.helpers import real_assets
from tests.helpers.makeasset import PackageMaker
from tests.helpers.makesound import SILENT_OPUS_PACKET, engine_opus, sound, wav
from tests.helpers.needs import need_program
from tests.helpers.sounds import find_sound

NAME = "/Game/SW_Beep"
SUFFIXES = {"wav": ".wav", "ogg": ".ogg", "opus, after rewrapping": ".opus", None: None}


def find(parts):
    return find_sound(Asset.of("Game/Content/SW_Beep.uasset", parts))


def whole(view):
    data = view.read(0, view.size + 1)
    assert len(data) == view.size
    return data


def run(program, *arguments):
    done = subprocess.run([need_program(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0 and "WARNING" not in done.stdout + done.stderr, done


def played(data, suffix, folder):
    """Return the channels, the rate and the samples that a player gets."""
    if suffix != ".wav":
        source, result = folder / f"in{suffix}", folder / "out.wav"
        source.write_bytes(data)
        if suffix == ".opus":
            run("opusdec", "--no-dither", source, result)
        else:
            run("oggdec", "-o", result, source)
        data = result.read_bytes()
    with wave.open(io.BytesIO(data)) as file:
        return file.getnchannels(), file.getframerate(), array.array("h", file.readframes(file.getnframes()))


def ogg_packets(data):
    at, packets, number = 0, [b""], 0
    while at < len(data):
        magic, flags, page, count = struct.unpack_from("<4sxB12xI4xB", data, at)
        assert (magic, page, bool(flags & 1)) == (b"OggS", number, bool(packets[-1]))
        sizes, at, number = data[at + 27 : at + 27 + count], at + 27 + count, number + 1
        for size in sizes:
            packets[-1] += data[at : at + size]
            packets += [b""] * (size < 255)
            at += size
    assert at == len(data) and not packets.pop()
    return packets


@pytest.mark.parametrize(
    "entry",
    [entry for entry in real_assets.MEDIA if entry["kind"] == "sound" and entry["format"] != "BINKA"],
    ids=real_assets.label,
)
def test_real_sounds(corpus, entry, tmp_path):
    resolver, asset = real_assets.open_media(entry)
    view = find_sound(asset, resolver)
    assert (view and view.suffix) == SUFFIXES[entry["playable"]]
    if view:
        data, expected = whole(view), entry["reference"]
        channels, rate, samples = played(data, view.suffix, tmp_path)
        assert (channels, rate) == (expected["channels"], expected["rate"])
        # The answers are FFmpeg's, which trims the ends of a Vorbis stream otherwise than oggdec does.
        slack = 1024 if view.suffix == ".ogg" else 0
        assert len(samples) // channels == pytest.approx(expected["frames"], abs=slack)
        assert math.hypot(*samples) / math.sqrt(len(samples)) == pytest.approx(expected["rms"], rel=0.005)
        assert view.suffix == ".opus" or hashlib.sha256(data).hexdigest() == entry["sha256"]


@pytest.mark.parametrize(
    "form",
    [
        {"engine": "4.14"},
        {"engine": "4.25"},
        {"engine": "4.18", "stored_in": "end"},
        {"stored_in": ".ubulk"},
        {"chunk_size": 100, "padding": 9},
        {"zen": True, "chunk_size": 100},
        {"engine": "5.1", "zen": True},
        {"engine": "5.3", "chunk_size": 100, "stored_in": "inline"},
        {"engine": "5.5", "chunk_size": 100, "stored_in": ".uptnl"},
        {"engine": "6.0", "zen": True, "chunk_size": 100, "padding": 1},
        {"properties": struct.pack("<3i", 1, 1, 0) * 3 + b"subtitles" * 3000},
    ],
    ids=lambda form: str(form)[:70],
)
def test_every_layout_gives_every_range(form):
    view, audio = find(sound(NAME, **form)), wav()
    assert (view.suffix, whole(view)) == (".wav", audio)
    for offset in range(0, len(audio) + 30, 14):
        assert view.read(offset, 130) == audio[offset : offset + 130]


def test_mono_adpcm_has_a_view():
    assert whole(find(sound(NAME, wav(tag=2)))) == wav(tag=2)


@pytest.mark.parametrize(
    "audio",
    [
        b"",
        b"RIFF",
        b"UEOPUS\0\0",
        *(magic + bytes(99) for magic in (b"ABEU", b"ADAR", b"UE4OPUS\0")),
        wav(tag=2, channels=2),
        engine_opus([SILENT_OPUS_PACKET], 9, channels=6),
        engine_opus([SILENT_OPUS_PACKET], 9, silence=70_000),
    ],
    ids=lambda audio: repr(audio[:10]),
)
def test_what_players_cannot_open_has_no_view(audio):
    assert find(sound(NAME, audio)) is None


def test_missing_or_cut_files_give_no_view():
    parts = sound(NAME, chunk_size=300)
    for suffix, data in parts.items():
        assert find(parts | {suffix: data[: len(data) // 2]}) is None
    assert find(parts | {".ubulk": parts[".ubulk"][:-1]}) is None
    assert find({suffix: parts[suffix] for suffix in (".uasset", ".uexp")}) is None
    other = PackageMaker(NAME, ["OGG", "SoundWave"])
    other.export("Cue", "/Script/Engine.SoundCue", bytes(40))
    assert find(other.legacy()) is None


class Counted:
    def __init__(self, data):
        self.data, self.size, self.bytes_read = data, len(data), 0

    def read(self, offset, size):
        self.bytes_read += len(self.data[offset : offset + size])
        return self.data[offset : offset + size]


@pytest.mark.parametrize("chunk_size", [None, 1 << 18])
@pytest.mark.parametrize(
    "audio", [b"OggS" + b"x" * 10**6, engine_opus([b"\xf8" * 500] * 2000, 10**9)], ids=len
)
def test_the_size_is_known_from_headers(audio, chunk_size):
    files = {suffix: Counted(data) for suffix, data in sound(NAME, audio, chunk_size=chunk_size).items()}
    view = find_sound(Asset("Game/Content/SW_Beep.uasset", files[".uasset"], files.get))
    assert len(audio) <= view.size < 1.02 * len(audio)
    assert sum(file.bytes_read for file in files.values()) < 20_000


@pytest.mark.parametrize(("channels", "milliseconds"), [(1, "20"), (2, "60"), (2, "2.5")])
@pytest.mark.linux
def test_rewrapped_opus_plays_as_the_encoder_s_own_file(tmp_path, channels, milliseconds):
    (tmp_path / "tone.wav").write_bytes(wav(30_001, channels))
    run(
        "opusenc", "--framesize", milliseconds, "--bitrate=160", tmp_path / "tone.wav", tmp_path / "tone.opus"
    )
    original = (tmp_path / "tone.opus").read_bytes()
    head, _, *packets = ogg_packets(original)
    audio = engine_opus(packets * 2, 30_001, channels, skip=int.from_bytes(head[10:12], "little"))
    data = whole(find(sound(NAME, audio, chunk_size=999)))
    assert played(data, ".opus", tmp_path) == played(original, ".opus", tmp_path)


@pytest.mark.linux
def test_opus_whose_padding_fills_several_pages_plays(tmp_path):
    audio = engine_opus([SILENT_OPUS_PACKET] * 5000, 4800, seek_every=1)
    assert played(whole(find(sound(NAME, audio))), ".opus", tmp_path) == (
        1,
        48000,
        array.array("h", bytes(9600)),
    )


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.sampled_from([1, 3, 16, 254, 255, 510, 4095, 49152]), st.integers(1, 300)),
        min_size=1,
        max_size=5,
    )
)
def test_any_packets_fit_the_size_that_was_promised(runs):
    packets = [b"\xf8" * size for size, count in runs for _ in range(min(count, 100_000 // size))]
    view = find(sound(NAME, engine_opus(packets, 10**9, seek_every=10**9)))
    chance = random.Random(0)
    ranges = [(chance.randrange(view.size), chance.randrange(9000)) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        pieces = list(pool.map(lambda span: view.read(*span), ranges))
    data = whole(view)
    assert ogg_packets(data)[2:] == packets
    assert pieces == [data[offset : offset + size] for offset, size in ranges]


def test_a_header_is_padded_to_any_size():
    for size in [*range(600, 900), *range(65_270, 65_370)]:
        data = b"".join(ogg.padded_pages(0, b"tags", size))
        assert (len(data), [packet.rstrip(b"\0") for packet in ogg_packets(data)]) == (size, [b"tags"])


@pytest.mark.parametrize("length", [42, 50, -1])
def test_damaged_opus_packets_fail_the_read(length):
    view = find(sound(NAME, engine_opus([SILENT_OPUS_PACKET] * 3, 2500)[:length]))
    with pytest.raises(CorruptError, match="the Opus sound"):
        view.read(0, 10)

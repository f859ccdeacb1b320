"""Give sounds the audio of users' files."""

import io
import json
import struct
import subprocess

import numpy as np
import pytest
import soundfile

from pakfs.assets.classes.sound_wave import find_sound as find_stored
from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, EditError, Resolver
from tests.helpers import real_assets
from tests.helpers.judges import judge
from tests.helpers.makesound import SILENT_OPUS_PACKET, engine_opus, sound, wav
from tests.helpers.needs import need_program
from tests.helpers.sounds import audio_file, decoder_of, find_sound, replace_audio, tone

SOUNDS = [entry for entry in real_assets.MEDIA if entry["kind"] == "sound"]
FORMS = [
    {"engine": "4.14"},
    {"engine": "4.18", "stored_in": "end"},
    {"engine": "4.25", "stored_in": ".ubulk"},
    {"engine": "4.27", "zen": True, "unversioned": True},
    {"engine": "4.27", "zen": True, "chunk_size": 1 << 18},
    {"engine": "5.0", "chunk_size": 1 << 18, "unversioned": True},
    {"engine": "5.1", "zen": True, "chunk_size": 1 << 18, "unversioned": True},
    {"engine": "5.3", "chunk_size": 1 << 18, "stored_in": ".uptnl"},
    {"engine": "5.5", "zen": True, "unversioned": True},
]
VORBIS = audio_file(tone(9000), 48000, "OGG")


def made(audio=None, shape=(1, 48000, 400), **form):
    return Asset.of("Game/Content/S.uasset", sound("/Game/S", audio, shape=shape, **form))


def replaced(asset, data, resolver=None):
    return asset.with_parts(replace_audio(asset, data, resolver).parts)


def files(asset):
    blobs = {suffix: asset.part(suffix) for suffix in (".uexp", ".ubulk", ".uptnl")} | {
        ".uasset": asset.header
    }
    return {suffix: blob.read(0, blob.size) for suffix, blob in blobs.items() if blob and blob.size}


def content(asset):
    return b"".join(find_sound(asset).pieces())


def heard(asset):
    return soundfile.read(io.BytesIO(content(asset)), dtype="int16")


def shown(asset, resolver=None):
    return json.loads(decoder_of(resolver).json.render(asset).data)[0]


def chunk_sizes(asset):
    return [
        (chunk.payload.size, chunk.audio_size)
        for chunk in find_stored(PackageLoader(), asset).formats[0].chunks
    ]


def fixture(name, engine, mappings=False):
    """A real unversioned sound, and its resolver."""
    root = real_assets.ASSETS / "packages" / f"ue{engine}"
    usmap = root / "usmap/CUE4ParseFixtures-Uncompressed.usmap" if mappings else None
    resolver = real_assets.archive_resolver(
        root / "iostore/CUE4ParseFixtures-Minimal-Oodle-Windows.utoc", usmap
    )
    return resolver.asset(f"CUE4ParseFixtures/Content/Fixtures/Audio/{name}.uasset"), resolver


def export_of(asset, guid=None):
    stored = find_stored(PackageLoader(), asset)
    return stored.package.export_data(stored.export).replace(stored.guid(), guid or stored.guid())


@pytest.mark.parametrize(
    "entry", [e for e in SOUNDS if e["playable"] in ("ogg", "wav")], ids=real_assets.label
)
def test_a_real_sound_given_other_audio_and_then_its_own_is_itself_again(corpus, entry):
    asset = real_assets.open_media(entry)[1]
    for frames in (100, 150_000) if entry["playable"] == "wav" else (100, 30_000):
        other = replaced(asset, audio_file(tone(frames, 2), 43_863, "FLAC"))
        samples, rate = heard(other)
        assert (samples.shape, rate) == ((frames, 2), 43_863)
        assert files(replaced(other, content(asset))) == files(asset)
        if entry["form"] == "legacy":
            assert judge("check_package").problems(files(other)[".uasset"], files(other)[".uexp"]) == []


def test_a_real_sound_given_another_s_audio_has_that_one_s_bytes(corpus):
    by_name = {
        (entry["member"] or entry["paths"][0]).rpartition("/")[2]: real_assets.open_media(entry)[1]
        for entry in SOUNDS
        if entry["engine"] != "6.0" and (entry["member"] or entry["form"] == "legacy")
    }
    for first, second in [("SW_Inline", "SW_Format_PCM"), ("drop01", "MollyBreadcrumbA_1")]:
        for old, new in [(first, second), (second, first)]:
            old, new = by_name[old + ".uasset"], by_name[new + ".uasset"]
            result = replaced(old, content(new))
            assert shown(result)["Properties"] == shown(new)["Properties"]
            assert (content(result), chunk_sizes(result)) == (content(new), chunk_sizes(new))
            assert files(result).get(".ubulk") == files(new).get(".ubulk")
            assert len(export_of(result)) == len(export_of(new))


@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_with_no_mappings_a_real_sound_becomes_another_but_for_its_guid(corpus, engine):
    short, long = (fixture(name, engine)[0] for name in ("SW_Inline", "SW_Format_PCM"))
    for old, new in [(short, long), (long, short)]:
        result = replaced(old, content(new))
        assert export_of(result, bytes(16)) == export_of(new, bytes(16))
        assert files(result)[".ubulk"] == files(new)[".ubulk"]


@pytest.mark.parametrize("name", ["BinkAudio", "RADAudio", "Opus"])
@pytest.mark.parametrize("engine", ["5.8", "6.0"])
def test_real_bink_rad_and_opus_become_their_pcm_twin(corpus, engine, name):
    (asset, resolver), (twin, _) = (fixture(f"SW_Format_{n}", engine, mappings=True) for n in (name, "PCM"))
    compiled = replace_audio(asset, content(twin), resolver)
    (warning,) = compiled.warnings
    assert "so the sound becomes PCM: 192,046 bytes" in warning
    ours, theirs = export_of(asset.with_parts(compiled.parts), bytes(16)), export_of(twin, bytes(16))
    assert (
        len(ours) == len(theirs) and sum(a != b for a, b in zip(ours, theirs, strict=True)) <= 1
    )  # the name
    assert compiled.parts[".ubulk"] == files(twin)[".ubulk"]
    assert shown(asset.with_parts(compiled.parts), resolver)["$format"] == "PCM"

    blind = replace_audio(asset, wav(24_000, 2))
    assert [
        word in text for word, text in zip(["PCM", "stereo", "--mappings"], blind.warnings, strict=True)
    ] == [True] * 3
    values = shown(asset.with_parts(blind.parts), resolver)["Properties"]
    assert [values[key] for key in ("NumChannels", "Duration", "TotalSamples")] == [2, 0.5, 24_000]


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_every_layout_comes_out_as_if_it_was_cooked_so(form):
    for old, new, shape, first in [
        (wav(), wav(70_001, 2, 11_025), (2, 11_025, 70_001), 46),
        (audio_file(tone(400), 48000, "OGG"), VORBIS, (1, 48000, 9000), 6144),
    ]:
        result = replaced(made(old, first_chunk=first, **form), new)
        expected = made(new, shape, first_chunk=first, **form)
        assert (content(result), chunk_sizes(result)) == (new, chunk_sizes(expected))
        preambles = [find_stored(PackageLoader(), asset).preamble() for asset in (result, expected)]
        assert preambles[0] == preambles[1]


def test_chunks_keep_the_game_s_size_and_padding():
    assert chunk_sizes(replaced(made(chunk_size=300, first_chunk=46), wav(400, 2)))[:2] == [
        (46, 46),
        (300, 300),
    ]
    padded = made(wav(9000), chunk_size=16_384, first_chunk=16_384, padding=None)
    assert chunk_sizes(replaced(padded, wav(20_000))) == [(16_384, 16_384)] * 2 + [(16_384, 7278)]
    with pytest.raises(EditError, match="pads"):
        replace_audio(made(chunk_size=300, padding=5), wav(9))


@pytest.mark.parametrize(
    ("form", "subtype", "error"),
    [
        ("WAV", "PCM_24", 0),
        ("WAV", "FLOAT", 0),
        ("WAVEX", "PCM_32", 0),
        ("WAV", "PCM_U8", 256),
        ("AIFF", "PCM_16", 0),
        ("FLAC", "PCM_16", 0),
        ("MP3", None, 900),
        ("OGG", "VORBIS", 900),
        ("OGG", "OPUS", 900),
    ],
)
def test_a_file_counts_by_its_contents(form, subtype, error):
    samples = tone(24_000, 2)
    data = audio_file(samples, 48000, form, subtype)
    for asset, most in [(made(), error), (made(VORBIS), 900)]:
        result, rate = heard(replaced(asset, data))
        assert (result.shape, rate) == (samples.shape, 48000)
        assert np.abs(result.astype(int) - samples)[2000:-2000].max() <= most


def test_floats_past_full_scale_are_clipped():
    soundfile.write(file := io.BytesIO(), [2.0, -3.0, float("nan"), 0.5], 8000, "FLOAT", format="WAV")
    assert heard(replaced(made(), file.getvalue()))[0].tolist() == [32767, -32768, 0, 16384]


def test_a_wav_from_a_pipe_is_whole():
    data = wav(999)
    assert content(replaced(made(), data[:4] + b"\xff" * 4 + data[8:42] + b"\xff" * 4 + data[46:])) == data


def test_a_long_sound_is_encoded_and_alike_each_time():
    data = audio_file(tone(600_000), 48000, "WAV")
    assert heard(replaced(made(VORBIS, chunk_size=1 << 18), data))[0].shape == (600_000,)
    assert content(replaced(made(VORBIS), wav())) == content(replaced(made(VORBIS), wav()))


@pytest.mark.linux
def test_cover_art_is_dropped_and_the_audio_is_not_encoded_again(tmp_path):
    (tmp_path / "in.wav").write_bytes(wav(30_000))
    subprocess.run([need_program("oggenc"), "-Qc", "ART=" + "x" * 70_000, tmp_path / "in.wav"], check=True)
    data = (tmp_path / "in.ogg").read_bytes()
    result = replaced(made(VORBIS, chunk_size=1 << 18), data + b"TAG" + bytes(125))
    assert len(content(result)) < len(data) - 70_000
    assert np.array_equal(heard(result)[0], soundfile.read(io.BytesIO(data), dtype="int16")[0])


def test_the_same_audio_changes_nothing():
    assert not replace_audio(made(), audio_file(heard(made())[0], 48000, "FLAC")).parts
    opus = made(engine_opus([SILENT_OPUS_PACKET] * 3, 2000), engine="5.5")
    assert not replace_audio(opus, content(opus)).parts


def test_adpcm_becomes_pcm_under_its_own_name():
    compiled = replace_audio(asset := made(wav(tag=2)), wav(90))
    assert "ADPCM, so the sound becomes PCM: 226 bytes" in compiled.warnings[0]
    assert (content(result := asset.with_parts(compiled.parts)), shown(result)["$format"]) == (
        wav(90),
        "ADPCM",
    )


@pytest.mark.parametrize("unversioned", [False, True])
def test_bink_in_a_package_of_ue4_becomes_pcm_with_a_warning(unversioned):
    parts = sound("/Game/S", b"ABEU\1\1" + bytes(50), shape=(1, 48000, 9000), unversioned=unversioned)
    compiled = replace_audio(asset := Asset.of("Game/Content/S.uasset", parts), wav(90))
    assert content(asset.with_parts(compiled.parts)) == wav(90)
    assert len(compiled.warnings) == 2 and "a UE4 game may not play PCM" in compiled.warnings[0]


def test_a_sound_whose_ubulk_is_absent_can_be_replaced():
    parts = sound("/Game/S", VORBIS, chunk_size=1 << 18, shape=(1, 48000, 9000), unversioned=True)
    del parts[".ubulk"]
    assert heard(replaced(Asset.of("Game/Content/S.uasset", parts), wav(777)))[0].shape == (777,)


def test_what_was_timed_for_the_old_audio_is_named():
    def warnings(**form):
        return " ".join(replace_audio(made(engine="5.5", unversioned=True, **form), wav(9)).warnings)

    assert warnings() == ""
    assert "cue points" in warnings(cue_points=[4800])
    assert "subtitles" in warnings(properties=struct.pack("<i", 12) + b"Hello there\0")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no audio file"),
        (b"not audio" * 99, "no audio file"),
        (b"\0\0\0\x18ftypM4A " + bytes(99), "M4A"),
        (wav(0), "no samples"),
        (wav(999)[:-500], "cut short"),
        (wav(9, channels=6), "6 channels"),
        (VORBIS[:-9], "cut short"),
        (VORBIS[: VORBIS.rindex(b"OggS")], "cut short"),
        (VORBIS[:-9] + bytes(9), "damaged at byte"),
        (VORBIS * 2, "more than one Ogg stream"),
        (audio_file(tone(90_000), 48000, "FLAC")[:-9000], "damaged after|cut short"),
        (audio_file(tone(90_000), 48000, "MP3")[:-3000], "cut short"),
        (audio_file(tone(9000), 48000, "AIFF")[:-3000], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_audio_gets_a_clear_error(data, cause):
    for asset in (made(), made(audio_file(tone(99), 8000, "OGG"))):
        with pytest.raises(EditError, match=cause):
            replace_audio(asset, data)


def test_what_cannot_be_written_is_refused():
    with pytest.raises(EditError, match="UE4 game takes no other format"):
        replace_audio(made(b"UE4OPUS\0" + bytes(50), chunk_size=99), wav())
    with pytest.raises(EditError, match="cannot hold 384000 Hz"):
        replace_audio(made(VORBIS), wav(rate=384_000))
    with pytest.raises(EditError, match="cannot be found among its properties; pass the game"):
        replace_audio(made(shape=None, unversioned=True, properties=b"\0\3" + bytes(4)), wav(9), Resolver())

"""Replace and add sounds through the commands."""

import io
import json

import pytest
import soundfile

import pakfs
from tests.helpers import games, maketexture
from tests.helpers.cli import invoke
from tests.helpers.games import SOUND
from tests.helpers.judges import container_problems
from tests.helpers.makesound import sound, wav
from tests.helpers.sounds import audio_file, tone
from tests.helpers.trees import write_tree

NEW = "Game/Content/Audio/Steps/S_New.uasset"


def sound_files(path, audio=None, **options):
    name = "/Game/" + path.removeprefix("Game/Content/").removesuffix(".uasset")
    return maketexture.files(path, sound(name, audio, shape=(1, 48000, 400), **options))


@pytest.fixture
def game(tmp_path):
    return games.make_game(tmp_path / "game", games.game_files() | sound_files(SOUND, chunk_size=300))


def build(game, files):
    write_tree(game.parent / "edits", files)
    output = game.parent / "out" / "Mod_P.pak"
    output.parent.mkdir(exist_ok=True)
    return invoke("build", game.parent / "edits", output, "--game", game, "--force"), output.parent


def read(*sources, path):
    with pakfs.open(sources, views=["json", "audio"]) as opened:
        return opened.read_bytes(path)


def test_the_manual_s_recipe(follow, home):
    (home / "shout.mp3").write_bytes(audio_file(tone(24_000), 48000, "MP3"))
    (home / "step.flac").write_bytes(audio_file(tone(999), 22050, "FLAC"))
    follow("docs/guide.md", "Replace a sound")
    for name, frames in [("S_Hit", 24_000), ("S_Step", 999)]:
        data = read(home / "Games/X", home / "Loud_P.pak", path=f"Game/Content/Audio/{name}.uasset.wav")
        assert soundfile.info(io.BytesIO(data)).frames == frames


def test_an_mp3_over_the_wav_view_is_an_mp3(game):
    result, mod = build(game, {SOUND + ".wav": audio_file(tone(12_000, 2), 24000, "MP3")})
    assert result.code == 0 and "mono and yours is stereo" in result.err
    (shown,) = json.loads(read(game, mod, path=SOUND + ".json"))
    assert shown["$format"] == "PCM"
    assert shown["Properties"] == {
        "NumChannels": 2,
        "SampleRate": 24000,
        "Duration": 0.5,
        "TotalSamples": 12000,
    }


def test_two_edits_of_one_sound_are_an_error_unless_one_is_unchanged(game):
    files = {SOUND + ".flac": audio_file(tone(99), 8000, "FLAC"), SOUND + ".wav": wav()}
    assert build(game, files)[0].code == 0
    result, _ = build(game, {SOUND + ".wav": wav(77)})
    assert result.code == 5 and "S_Hit.uasset.wav: S_Hit.uasset.flac replaces the same sound" in result.err


@pytest.mark.parametrize(("changes", "duration"), [({"SampleRate": 8000}, 2.0), ({"Duration": 7.5}, 7.5)])
def test_only_a_duration_that_the_user_changed_stays(game, changes, duration):
    document = json.loads(read(game, path=SOUND + ".json"))
    document[0]["Properties"] |= changes
    result, mod = build(
        game, {SOUND + ".json": json.dumps(document).encode(), SOUND + ".wav": wav(200, rate=100)}
    )
    values = json.loads(read(game, mod, path=SOUND + ".json"))[0]["Properties"]
    assert (result.code, values["Duration"], values["SampleRate"]) == (0, duration, 100)


def test_a_new_sound_is_made_like_the_nearest_plain_one(tmp_path):
    with_cues = sound_files(
        "Game/Content/Audio/Steps/S_Cued.uasset", engine="5.5", cue_points=[9], unversioned=True
    )
    files = sound_files(SOUND, engine="5.5", unversioned=True) | sound_files("Game/Content/S_Far.uasset")
    files |= sound_files("Game/Content/Audio/Steps/S_Old.uasset", b"UE4OPUS\0" + bytes(50), chunk_size=99)
    game = games.make_game(tmp_path / "game", files | with_cues)
    result, mod = build(game, {NEW + ".ogg": wav(5000)})
    assert (
        result.code == 0 and f"made like {SOUND}" in result.err and "it loops if its model does" in result.err
    )
    assert read(game, mod, path=NEW + ".wav") == wav(5000)
    assert json.loads(read(game, mod, path=NEW + ".json"))[0]["Name"] == "S_New"


def test_sounds_in_a_container(tmp_path):
    game = games.make_container_game(tmp_path / "game")
    result, mod = build(game, {SOUND + ".wav": wav(9000), NEW + ".wav": wav(50)})
    assert result.code == 0, result.err
    assert [read(game, mod, path=path + ".wav") for path in (SOUND, NEW)] == [wav(9000), wav(50)]
    assert container_problems(mod / "Mod_P.utoc") == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({SOUND + ".mp3": b"ID3 and nothing else"}, "S_Hit.uasset.mp3: it is damaged, or no audio file"),
        ({games.TEXTURE + ".wav": wav()}, "T_Sword.uasset is not a cooked sound"),
    ],
)
def test_errors_name_the_file(game, files, cause):
    result, mod = build(game, files)
    assert result.code == 5 and cause in result.err and not any(mod.iterdir())

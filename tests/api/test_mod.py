"""`Game.load`, `Game.refs` and `Game.mod`."""

import io
import json
import logging
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import pakfs
from tests.helpers import maketexture
from tests.helpers.built import assert_sound, build, contents
from tests.helpers.cli import invoke
from tests.helpers.games import (
    INI,
    PAKS,
    ROWS,
    TABLE,
    TEXTURE,
    TRANSLATION,
    changed,
    game_files,
    make_container_game,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.trees import read_tree, write_tree

ITEMS = "/Game/Items/DT_Items"
INTRO = "Game/Content/Movies/Intro.mp4"


@pytest.fixture
def folder(tmp_path):
    return make_game(tmp_path / "X", game_files() | {INTRO: b"film", "Game/Content/a.json": b'{"a": 1}'})


@pytest.fixture
def game(folder):
    with pakfs.open(folder) as game:
        yield game


@pytest.fixture
def pak(tmp_path):
    return write_tree(tmp_path / "out", {}) / "Mod_P.pak"


@pytest.mark.parametrize("views", [None, "json", "png", "legacy"])
def test_load_gives_the_json_view_whatever_shows(folder, views):
    expected = json.loads(invoke("cat", folder, TABLE + ".json").out)
    with pakfs.open(folder, views=views) as game:
        for name in (ITEMS, f"DataTable'{ITEMS}.DT_Items'", TABLE.lower(), TABLE + ".json"):
            assert game.load(name) == expected
        game.load(ITEMS)[0]["Rows"].clear()
        assert (game.load(ITEMS), game.load("Game/Content/a.json")) == (expected, {"a": 1})
        for name, words in ((TABLE.replace("ms.", "m."), "no such file"), (TRANSLATION, "Game.locres.po")):
            with pytest.raises(FileNotFoundError, match=words):
                game.load(name)


def test_a_changed_fact_gets_a_warning(game, pak):
    with game.mod(pak) as mod:
        mod.edit(TEXTURE)[0]["$width"] = 1
    assert "T_Sword.$width: it only describes" in mod.warnings[0]


@pytest.mark.parametrize("make", [make_game, make_container_game])
def test_it_builds_the_bytes_that_the_command_builds(tmp_path, pak, make):
    folder, png = make(tmp_path / "Y"), maketexture.png_of(maketexture.picture(128, 128, 9))
    with pakfs.open(folder) as game, game.mod(pak) as mod:
        mod.edit(ITEMS)[0]["Rows"]["Sword"]["Damage"] = 99.5
        assert mod.edit(TABLE + ".json") is mod.edit(ITEMS)
        mod.edit("/Game/Audio/S_Hit")
        mod.write("/Game/UI/T_Sword.uasset.png", png)
        mod.write(INI.replace("/", "\\"), "Tempo=schön")
        view = json.dumps(mod.edit(ITEMS)).encode()
        assert os.listdir(pak.parent) == []
    work = write_tree(
        tmp_path / "work", {TABLE + ".json": view, TEXTURE + ".png": png, INI: "Tempo=schön".encode()}
    )
    build(work, write_tree(tmp_path / "cli", {}) / pak.name, "--patch", "--game", folder)
    assert read_tree(pak.parent) == read_tree(tmp_path / "cli")
    assert (mod.outputs[0], sorted(mod.outputs)) == (str(pak), sorted(map(str, pak.parent.iterdir())))
    assert (mod.warnings, rows_of(folder, pak)) == ([], changed(Sword_Damage=99.5))


@pytest.mark.parametrize("make", [make_game, make_container_game])
def test_a_copy_is_edited_under_its_new_name(tmp_path, pak, make):
    folder, picture = make(tmp_path / "Y"), maketexture.picture(128, 128, 9)
    with pakfs.open(folder) as game, game.mod(pak) as mod:
        mod.copy(ITEMS, "/Game/New/DT_More")
        [table] = mod.edit("/Game/New/DT_More")
        assert table["Name"] == "DT_More"
        del table["Rows"]["Shield"]
        mod.copy("/Game/UI/T_Sword", "Game/Content/UI/T_Axe.uasset")
        mod.copy("/Game/UI/T_Axe", "/Game/UI/T_Bow")
        mod.write("Game/Content/UI/T_Axe.uasset.png", maketexture.png_of(picture))
        mod.copy(INI, "Game/Config/Other.ini")
    assert ["nothing in the mod refers" in warning for warning in mod.warnings] == [True]
    if make is make_container_game:
        assert_sound(pak.with_suffix(".utoc"))
    with pakfs.open([folder, pak], views="raw,png") as modded:
        assert modded.load("/Game/New/DT_More")[0]["Rows"] == {"Sword": ROWS["Sword"]}
        assert modded.load("/Game/UI/T_Bow")[0]["Name"] == "T_Bow"
        sword, axe, bow = (modded.read_bytes(f"/Game/UI/T_{n}.uasset.png") for n in ("Sword", "Axe", "Bow"))
        assert bow == sword != axe
        assert Image.open(io.BytesIO(axe)).size == picture.size
        assert modded.read_bytes("Game/Config/Other.ini") == modded.read_bytes(INI)


def test_deleting_files_packages_and_folders(game, folder, pak):
    with game.mod(pak) as mod:
        mod.edit("/Game/UI/T_Sword")
        mod.write("Game/Content/New/a", b"a")
        for path in ("/Game/UI/T_Sword", "game/content/movies", "Game/Content/New", INI):
            mod.delete(path)
        mod.write(INI, b"back")
        for call in (mod.delete, mod.edit):
            with pytest.raises(FileNotFoundError):
                call("/Game/UI/T_Gone")
        with pytest.raises(FileNotFoundError):
            mod.edit("/Game/UI/T_Sword")
    gone = contents(folder).keys() - contents(folder, pak).keys()
    assert gone == {INTRO, *(path for path in game_files() if "T_Sword" in path)}
    assert contents(pak) == {INI: b"back"}


def test_every_problem_names_its_file_and_place(game, pak, caplog):
    with pytest.raises(pakfs.EditError) as caught, game.mod(pak) as mod:
        rows = mod.edit(ITEMS)[0]["Rows"]
        rows["Sword"]["Damage"] = rows["Shield"]["MaxHealth"] = "much"
        mod.write(TEXTURE + ".png", b"no picture")
    problems = pickle.loads(pickle.dumps(caught.value)).problems
    assert [problem.split(": ")[0] for problem in problems] == [TABLE + ".json"] * 2 + [TEXTURE + ".png"]
    assert ("Rows.Sword.Damage" in problems[0], "Rows.Shield.MaxHealth" in problems[1]) == (True, True)
    assert (os.listdir(pak.parent), mod.outputs, caplog.messages) == ([], [], [])


def test_values_that_json_lacks(game, pak):
    numpy = pytest.importorskip("numpy")
    with pytest.raises(pakfs.EditError) as caught, game.mod(pak) as mod:
        rows = mod.edit(ITEMS)[0]["Rows"]
        rows["Sword"]["Damage"], rows["Loop"] = {1}, rows
    assert [problem.split(": ")[1] for problem in caught.value.problems] == [
        "[0].Rows.Sword.Damage",
        "[0].Rows.Loop",
    ]
    with game.mod(pak) as mod:
        mod.edit(ITEMS)[0]["Rows"]["Sword"]["MaxHealth"] = numpy.int64(7)
    assert rows_of(pak) == changed(Sword_MaxHealth=7)


def test_a_block_that_raises_builds_nothing(game, pak):
    with pytest.raises(KeyError), game.mod(pak) as mod:
        mod.write(INI, b"x")
        raise KeyError
    with pytest.raises(ValueError, match="closed"):
        mod.write(INI, b"x")
    assert os.listdir(pak.parent) == []


def test_bad_calls_fail_at_once(game, pak):
    with game.mod(pak) as mod:
        for call in (
            lambda: mod.write("../x", b""),
            lambda: mod.edit(INI),
            lambda: mod.copy(ITEMS, "Game/Content/DT_NoEnding"),
        ):
            with pytest.raises(ValueError):
                call()
        with pytest.raises(TypeError):
            mod.write(INI, [1])
    assert "the pak is empty" in mod.warnings[0]
    with pytest.raises(FileExistsError):
        game.mod(pak)


def test_a_second_run_starts_from_the_game_and_not_from_the_first(folder):
    output = folder / PAKS / "~mods/Mod_P.pak"
    for _ in range(2):
        with pakfs.open(folder) as game:
            with game.mod(output, force=True) as mod:
                mod.edit(ITEMS)[0]["Rows"]["Sword"]["Damage"] *= 2
            if os.name != "nt":  # where an archive cannot be replaced and stay open
                assert game.load(ITEMS)[0]["Rows"]["Shield"] == ROWS["Shield"]
        assert rows_of(folder) == changed(Sword_Damage=25.0)


@pytest.mark.parametrize("name", ["~mods/A_P.pak", "A_P.pak"])
def test_an_edit_of_another_mods_asset_keeps_what_it_showed(folder, pak, name):
    make_pak(folder / PAKS / name, table_files(changed(Shield_MaxHealth=5)))
    with pakfs.open(folder) as game, game.mod(pak) as mod:
        assert mod.edit(ITEMS) == game.load(ITEMS)
        mod.edit(ITEMS)[0]["Rows"]["Sword"]["Damage"] = 1.5
    assert rows_of(pak) == changed(Sword_Damage=1.5, Shield_MaxHealth=5)
    assert not any("update" in warning for warning in mod.warnings)


def test_an_edit_starts_from_the_overlays(game, folder, tmp_path, pak):
    view = json.dumps(game.load(ITEMS)).replace("12.5", "1.5").encode()
    overlay = write_tree(tmp_path / "overlay", {TABLE + ".json": view, INI: b"not in the mod"})
    with pakfs.open(folder, overlay=overlay) as game, game.mod(pak) as mod:
        assert mod.edit(ITEMS) == game.load(ITEMS)
        mod.edit(ITEMS)[0]["Rows"]["Shield"]["MaxHealth"] = 5
    assert contents(pak).keys() == table_files().keys()
    assert rows_of(pak) == changed(Sword_Damage=1.5, Shield_MaxHealth=5)


def test_an_encrypted_relative_file_object(tmp_path, pak, monkeypatch):
    monkeypatch.chdir(pak.parent)
    files = {path.removeprefix("Game/Content/"): data for path, data in table_files().items()}
    made = make_pak(tmp_path / "a.pak", files, mount_point="../../../Game/Content/", key=KEY, encrypt=True)
    with pakfs.open(io.BytesIO(made.path.read_bytes()), KEY, relative=True) as game:
        with game.mod("Mod_P.zip") as mod:
            mod.edit("Items/DT_Items.uasset")[0]["Rows"]["Sword"]["Damage"] = 1.5
            mod.write("New.bin", b"new")
        assert game.load(ITEMS)[0]["Rows"] == ROWS
    assert (mod.outputs, os.listdir()) == (["Mod_P.zip"],) * 2
    assert (rows_of("Mod_P.zip"), contents("Mod_P.zip")["Game/Content/New.bin"]) == (
        changed(Sword_Damage=1.5),
        b"new",
    )


def test_each_of_several_mods_keeps_its_own_warnings(game, pak, caplog):
    caplog.set_level(logging.WARNING, "pakfs")

    def make(number):
        with game.mod(pak.with_stem(f"M{number}_P")) as mod:
            mod.write(f"stray{number}", b"x")
        return mod.warnings

    with ThreadPoolExecutor(4) as threads:
        assert [[line.split()[0] for line in lines] for lines in threads.map(make, range(8))] == [
            [f"stray{number}"] for number in range(8)
        ]


def test_edits_of_a_uasset_and_a_umap_of_one_name_are_refused(tmp_path):
    with pakfs.open(make_game(tmp_path / "Y")) as game:
        mod = game.mod(tmp_path / "Mod_P.pak")
        mod.edit(TABLE)[0]["Rows"]["Sword"]["Damage"] = 3.0
        mod.write(TABLE.replace(".uasset", ".umap.json"), "[]")
        with pytest.raises(pakfs.EditError, match=r"umap\.json: .* one package"):
            mod.close()

"""Loose cooked files as a SOURCE and as `--game`."""

import json
import os
import subprocess

import pytest

import pakfs
from tests.helpers import makeprops
from tests.helpers.built import build, contents, facts, refused
from tests.helpers.cli import invoke
from tests.helpers.games import (
    INI,
    ROWS,
    TABLE,
    TEXTURE,
    TRANSLATION,
    changed,
    game_files,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.needs import need_program
from tests.helpers.trees import read_tree, write_tree

FILES = game_files() | {"Game/Content/Empty.txt": b"", "Game/Content/Big.bin": bytes(range(251)) * 9000}


@pytest.fixture
def cooked(tmp_path):
    return write_tree(tmp_path / "cooked", FILES)


@pytest.fixture
def pak(tmp_path):
    return write_tree(tmp_path / "out", {}) / "Mod_P.pak"


def test_a_folder_shows_as_its_pak_would(cooked, tmp_path):
    write_tree(cooked, {".git/HEAD": b"x", TABLE + ".json": b"an old view"})
    packed = make_game(tmp_path / "X", FILES)
    assert contents(cooked) == FILES
    assert contents(cooked, views="all") == contents(packed, views="all")
    assert invoke("grep", "-l", "A sword", cooked, "--view", "json").out.split() == [TABLE + ".json"]
    assert json.loads(invoke("info", cooked, "--json").out)["archives"][0]["format"] == "loose"
    assert invoke("verify", cooked).code == 0


def test_only_a_folder_with_assets_and_no_archive_is_loose(cooked, tmp_path):
    assert invoke("list", write_tree(tmp_path / "other", {INI: b"x"})).code == 6
    make_game(cooked, {INI: b"packed"})
    assert contents(cooked) == {INI: b"packed"}


def test_a_loose_folder_is_not_its_own_overlay(cooked):
    assert invoke("list", cooked, "--overlay", cooked).code == 2


def test_loose_files_rank_beside_archives(tmp_path):
    mod = write_tree(tmp_path / "Mine_P", table_files(changed(Sword_Damage=1.5)))
    assert rows_of(make_game(tmp_path / "X"), mod) == changed(Sword_Damage=1.5)


def test_a_folder_that_was_extracted_with_relative_keeps_its_paths(tmp_path):
    with pakfs.create(tmp_path / "a.pak", "../../../Game/Content/") as new:
        for path, data in table_files().items():
            new.add(path.removeprefix("Game/Content/"), data)
    assert invoke("extract", tmp_path / "a.pak", tmp_path / "x", "--relative").code == 0
    assert contents(tmp_path / "x") == table_files()


def test_a_file_that_changes_while_open_is_an_error(cooked):
    with pakfs.open(cooked) as game:
        (cooked / INI).write_bytes(b"other")
        (cooked / TABLE).unlink()
        for path in (INI, TABLE):
            with pytest.raises(pakfs.CorruptError, match=path):
                game.read_bytes(path)


def test_one_asset_needs_no_path(cooked):
    assert invoke("list", cooked / TABLE).out.split() == ["DT_Items.uasset", "DT_Items.uexp"]
    for words in ([], ["--view", "json"], ["--decode"], ["DT_Items.uasset.json"]):
        assert json.loads(invoke("cat", cooked / TABLE, *words).out)[0]["Rows"] == ROWS
    assert invoke("cat", cooked / TABLE, "--view", "raw").raw == FILES[TABLE]
    assert invoke("cat", cooked / TEXTURE, "--view", "png").raw.startswith(b"\x89PNG")
    assert "Guten Tag" in invoke("cat", cooked / TRANSLATION).out
    assert invoke("cat", cooked).code == 2
    (cooked / TABLE).with_suffix(".uexp").unlink()
    result = invoke("cat", cooked / TABLE)
    assert (result.code, ".uexp is missing" in result.err) == (5, True)


def test_one_asset_finds_its_imports_in_the_content_folder(corpus, tmp_path):
    mod = corpus.parent / "assets/packages/mods/AkhiTookit/Z_AkhiTookit_P.pak"
    pytest.importorskip("ooz")
    assert invoke("extract", mod, tmp_path / "x").code == 0
    with pakfs.open(mod) as packed:
        for path in packed.glob("*.uasset"):
            assert json.loads(invoke("cat", tmp_path / "x" / path).out) == packed.load(path)


def test_a_raw_export_of_a_container_needs_only_mappings(corpus, tmp_path):
    fixtures = corpus.parent / "assets/packages/ue5.8"
    usmap = ["--mappings", fixtures / "usmap/CUE4ParseFixtures-Uncompressed.usmap"]
    table = "CUE4ParseFixtures/Content/Fixtures/DataTables/DT_AllProperties.uasset"
    pytest.importorskip("ooz")
    assert invoke("extract", fixtures / "iostore", tmp_path, "--filter", "DT_*").code == 0
    expected = invoke("cat", fixtures / "iostore", table + ".json", *usmap).out
    assert invoke("cat", tmp_path, table + ".json", *usmap).out == expected
    assert invoke("cat", tmp_path / table, *usmap).out == expected


def test_mappings_are_found_in_the_folder(tmp_path):
    write_tree(tmp_path, table_files(unversioned=True) | {"X.usmap": makeprops.table_mappings(ROWS)})
    assert rows_of(tmp_path) == ROWS


def edited_view(cooked, folder):
    view = invoke("cat", cooked, TABLE + ".json").raw.replace(b"12.5", b"99.5")
    return write_tree(folder, {TABLE + ".json": view, INI: FILES[INI]})


def test_a_loose_game(cooked, tmp_path, pak):
    work = edited_view(cooked, tmp_path / "work")
    assert "warning" not in build(work, pak, "--patch", "--game", cooked).err
    assert (contents(pak).keys(), rows_of(pak)) == (table_files().keys(), changed(Sword_Damage=99.5))
    assert invoke("check", pak, cooked).code == 0
    assert "both INPUT and --game" in refused(cooked, pak, "--force", "--patch", "--game", f"{cooked}/.")
    assert invoke("check", cooked, pak).code == invoke("build", cooked / TABLE, pak, "--force").code == 2


def test_a_loose_game_gives_the_version_by_its_packages(tmp_path, pak):
    cooked = write_tree(tmp_path / "cooked", game_files(engine="4.18") | {INI: FILES[INI]})
    build(edited_view(cooked, tmp_path / "work"), pak, "--patch", "--game", cooked)
    assert int(facts(pak).version) <= 4
    write_tree(tmp_path / "work", {"Game/Config/.wh.DefaultGame.ini": b""})
    (tmp_path / "work" / INI).unlink()
    build(tmp_path / "work", pak, "--patch", "--game", cooked, "--force")
    assert (facts(pak).version, facts(pak).deleted) == ("7", 1)


def test_loose_zen_packages_go_into_a_container(tmp_path, pak):
    cooked = write_tree(tmp_path / "cooked", game_files(engine="5.3", zen=True))
    result = build(
        edited_view(cooked, tmp_path / "work"), pak, "--patch", "--game", cooked, "--engine", "5.3"
    )
    assert ("warning" in result.err, pak.with_suffix(".utoc").exists()) == (False, True)
    assert rows_of(pak) == changed(Sword_Damage=99.5)


def test_mods_merge_over_a_loose_game(cooked, tmp_path, pak):
    for name, rows in (("A", changed(Sword_Damage=1.5)), ("B", changed(Shield_MaxHealth=5))):
        build(write_tree(tmp_path / name, table_files(rows)), tmp_path / f"{name}_P.pak")
    assert invoke("merge", tmp_path / "A_P.pak", tmp_path / "B_P.pak", pak, "--game", cooked).code == 0
    assert rows_of(pak) == changed(Sword_Damage=1.5, Shield_MaxHealth=5)
    assert invoke("merge", tmp_path / "A", tmp_path / "B_P.pak", pak, "--game", cooked, "--force").code == 6


def test_a_loose_folder_is_mounted_edited_and_built(mount, cooked, pak):
    mounted = mount(cooked, "--decode", "--overlay", cooked / "edits")
    assert (mounted / "Game/Content/Big.bin").read_bytes() == FILES["Game/Content/Big.bin"]
    view = mounted / f"{TABLE}.json"
    view.write_bytes(view.read_bytes().replace(b"12.5", b"99.5"))
    (mounted / INI).write_bytes(b"mine")
    build(mounted, pak, "--patch")
    assert (rows_of(pak), contents(pak)[INI]) == (changed(Sword_Damage=99.5), b"mine")
    assert read_tree(cooked / "Game") == {path.removeprefix("Game/"): data for path, data in FILES.items()}


def test_gits_textconv_line(follow, tmp_path):
    def git(*words):
        command = [need_program("git"), "-c", "user.name=a", "-c", "user.email=a@b", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=60).stdout

    git("init")
    follow("docs/guide.md", "Loose files")
    legacy = table_files(path=TABLE.replace("Items.", "Old."))
    write_tree(os.getcwd(), table_files(engine="5.3", zen=True) | legacy)
    git("add", "Game")
    write_tree(os.getcwd(), table_files(changed(Sword_Damage=99.5), engine="5.3", zen=True))
    assert '+        "Damage": 99.5,' in git("diff")
    os.unlink(min(legacy))
    assert ".uexp is missing" in git("diff", "--cached", "--", "*Old.uasset")

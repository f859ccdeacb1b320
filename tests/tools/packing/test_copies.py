"""A package that is copied to another path, or over another asset."""

import json
import shutil

import pytest

import pakfs
from tests.helpers import games
from tests.helpers.built import build, contents, refused
from tests.helpers.cli import invoke
from tests.helpers.judges import store_entries
from tests.helpers.makeasset import package_id
from tests.helpers.makepak import make_pak
from tests.helpers.modding import SHADER, container_game, legacy, maker
from tests.helpers.trees import write_tree

A, B, C = (f"Game/Content/{name}" for name in "ABC")
UNUSED = "nothing in the mod refers to this new asset"


@pytest.fixture
def paks(tmp_path):
    return tmp_path / "X/Game/Content/Paks"


@pytest.fixture
def mod(tmp_path):
    return write_tree(tmp_path / "mod", {})


def pak_game(paks, engine="4.27", data=b"data of A"):
    files = (
        legacy("/Game/A", engine, data) | legacy("/Game/B", engine, b"DATA OF B") | {B + ".ubulk": b"mips"}
    )
    (paks / "pakchunk0.pak").unlink(missing_ok=True)
    make_pak(paks / "pakchunk0.pak", files)
    return files


def names(*sources, path):
    with pakfs.open(sources, views=["json"]) as game:
        return [export["Name"] for export in json.loads(game.read_bytes(path + ".uasset.json"))]


@pytest.mark.parametrize("engine", ["4.27", "5.3"])
def test_a_header_alone_becomes_a_whole_new_asset(paks, mod, pak, engine):
    files = pak_game(paks, engine)
    write_tree(mod, {C + ".uasset": files[B + ".uasset"]})
    err = build(mod, pak, "--game", paks).err
    assert f"{C}.uasset: renamed from /Game/B to /Game/C" in err and UNUSED in err
    packed = contents(pak)
    assert (packed[C + ".uexp"], packed[C + ".ubulk"]) == (files[B + ".uexp"], b"mips")
    assert names(pak, path=C) == ["C"]
    assert invoke("check", pak, paks).code == 0
    write_tree(mod, legacy("/Game/User", engine, uses=["/Game/C"]))
    assert UNUSED not in build(mod, pak, "--game", paks, "--force").err


@pytest.mark.parametrize("is_extracted", [False, True])
def test_a_swap_takes_no_part_of_the_asset_that_it_replaces(paks, mod, pak, is_extracted):
    files = pak_game(paks)
    write_tree(mod, (files if is_extracted else {}) | {B + ".uasset": files[A + ".uasset"]})
    assert UNUSED not in build(mod, pak, "--patch", "--game", paks).err
    packed = contents(pak)
    assert (list(packed), packed[B + ".uexp"]) == ([B + ".uasset", B + ".uexp"], files[A + ".uexp"])
    assert names(paks, pak, path=B) == ["B"]


def test_a_copy_is_renamed_in_a_folder_that_lies_at_a_mount_point(paks, mod, pak):
    write_tree(mod, {"C.uasset": pak_game(paks)[A + ".uasset"]})
    build(mod, pak, "--game", paks, "--mount-point", "../../../Game/Content/")
    assert names(pak, path=C) == ["C"]


def test_a_copy_whose_original_an_update_took_away(paks, mod, pak):
    files = pak_game(paks)
    pak_game(paks, data=b"newer, longer data")
    for path in (B, C):
        copy = write_tree(mod / path[-1], {path + ".uasset": files[A + ".uasset"]})
        assert "copy all parts of the asset again" in refused(copy, pak, "--patch", "--game", paks, code=5)
        write_tree(copy, {path + ".uexp": files[A + ".uexp"]})
        build(copy, pak, "--patch", "--game", paks, "--force")
        assert contents(pak)[path + ".uexp"] == files[A + ".uexp"]


def test_data_like_the_games_is_a_twins_unless_it_was_extracted_there(paks, mod, pak, tmp_path):
    pak_game(paks)
    twin = legacy("/Game/Other", "4.27", b"DATA OF B")
    twin = {path.replace("Other", "B"): data for path, data in twin.items()}
    assert "its .uexp equals the one" in build(write_tree(mod, twin), pak, "--patch", "--game", paks).err
    assert names(pak, path=B) == ["B"]
    assert invoke("extract", paks, tmp_path / "all").code == 0
    swapped = write_tree(tmp_path / "all", {B + ".uasset": twin[B + ".uasset"]})
    assert "without its .uexp" in refused(swapped, pak, "--patch", "--game", paks, "--force", code=5)


def test_what_the_game_has_under_another_name_keeps_it(paks, mod, pak):
    files = {path.replace("/A.", "/C."): data for path, data in legacy("/Game/A", "4.27").items()}
    make_pak(paks / "pakchunk0.pak", files)
    files[C + ".uexp"] = files[C + ".uexp"].replace(b"old", b"new")
    assert build(write_tree(mod, files), pak, "--game", paks).err == ""
    assert contents(pak) == files


def test_a_merge_leaves_a_published_copy_as_it_is(paks, pak, tmp_path):
    files = pak_game(paks)
    blanked = {B + suffix: files[A + suffix] for suffix in (".uasset", ".uexp")}
    mods = [make_pak(tmp_path / "One_P.pak", blanked), make_pak(tmp_path / "Two_P.pak", {"Game/x.ini": b"x"})]
    assert invoke("merge", *mods, pak, "--game", paks).code == 0
    assert blanked.items() <= contents(pak).items()
    assert "a build renames it" in invoke("decompile", mods[0], tmp_path / "edits", "--game", paks).err


def test_with_no_game_a_container_refuses_a_copy(mod, pak):
    write_tree(mod, {C + ".uasset": maker("/Game/A").zen("5.3")[".uasset"]})
    assert "name the game with --game" in refused(mod, pak.with_suffix(".utoc"), "--engine", "5.3", code=5)


@pytest.mark.parametrize("view", [[], ["--view", "legacy"]])
@pytest.mark.parametrize("engine", ["4.27", "5.1", "5.6"])
def test_a_copy_in_a_container_takes_the_originals_store_entry(paks, mod, pak, tmp_path, engine, view):
    container_game(paks, engine)
    assert invoke("extract", paks, tmp_path / "all", *view).code == 0
    write_tree(mod, {C + "_2.uasset": (tmp_path / f"all/{A}.uasset").read_bytes()})
    build(mod, pak, "--patch", "--game", paks)
    entry = store_entries(pak.with_suffix(".utoc"))[package_id("/Game/C_2")]
    assert list(entry["imported_packages"]) == [package_id("/Game/B")]
    assert entry.get("shader_map_hashes", []) == [SHADER.hex()] * (engine != "4.27")
    assert entry.get("load_order", 7) == 7
    assert (contents(pak)[C + "_2.ubulk"], names(pak, path=C + "_2")) == (b"mips", ["C_2"])


@pytest.mark.parametrize("make", [games.make_game, games.make_container_game])
def test_the_mount_shows_a_copy_as_it_will_be_built(mount, mod, pak, tmp_path, make):
    game = make(tmp_path / "X")
    mounted = mount(game, "--overlay", mod, "--decode")
    table, texture = games.TABLE.replace("DT_Items", "DT_More"), games.TEXTURE.replace("Sword", "Axe")
    shutil.copyfile(mounted / games.TABLE, mounted / table)
    shutil.copyfile(mounted / games.TEXTURE, mounted / texture)
    assert (mounted / f"{texture}.png").read_bytes() == (mounted / f"{games.TEXTURE}.png").read_bytes()
    view = mounted / f"{table}.json"
    assert json.loads(view.read_bytes())[0]["Name"] == "DT_More"
    view.write_text(view.read_text().replace("12.5", "99.0"))
    build(mounted, pak, "--patch")
    assert games.rows_of(game, pak, path=table) == games.changed(Sword_Damage=99.0)
    assert games.rows_of(game, pak) == games.ROWS

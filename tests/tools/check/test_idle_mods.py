"""Mods that load and do nothing: what the build says of them, and what `check` reports."""

import json

import pytest

from pakfs.formats.iostore.store import StoreEntry
from tests.helpers import modding
from tests.helpers.built import build, contents
from tests.helpers.cli import invoke
from tests.helpers.containers import container_settings, write_container
from tests.helpers.games import (
    INI,
    PAKS,
    TABLE,
    TEXTURE,
    game_files,
    make_container_game,
    make_game,
    table_files,
)
from tests.helpers.makeasset import PackageMaker, package_id
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.trees import write_tree


def problems(mod, *game):
    result = invoke("check", mod, *game, "--json")
    found = json.loads(result.out)["problems"]
    assert result.code == bool(found), result.err
    return {problem["kind"]: problem for problem in found}


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "X")


@pytest.fixture
def pak(tmp_path):
    return tmp_path / "M_P.pak"


EXPORTS = {
    "Game/Content/Items/DT_Items.json": "DT_Items.uasset.json",
    "Game/Content/UI/t_sword.PNG": "T_Sword.uasset.png",
    "Game/Content/UI/T_Sword.tga": "T_Sword.uasset.png",
    "Game/Content/Audio/S_Hit.wav": "S_Hit.uasset.wav",
    "Game/Content/Localization/Game/de/Game.po": "Game.locres.po",
}


@pytest.mark.parametrize("make", [make_game, make_container_game])
def test_another_tools_export_gets_its_right_name(tmp_path, pak, make):
    others = ["Game/Content/Items/DT_Items.png", "Game/Content/UI/T_Sword.txt", "Game/Content/UI/Logo.png"]
    game, folder = (
        make(tmp_path / "X"),
        write_tree(tmp_path / "mod", dict.fromkeys([*EXPORTS, *others], b"x")),
    )
    said = build(folder, pak, "--game", game).err
    assert all(f"{path.rpartition('/')[2]} to {name}" in said for path, name in EXPORTS.items())
    assert {kind: found["paths"] for kind, found in problems(pak, game).items()} == {
        "source": sorted(EXPORTS)
    }


def test_an_export_beside_the_mods_own_asset_is_no_problem(game, pak):
    make_pak(pak, game_files(seed=1) | {"Game/Content/UI/T_Sword.png": b"x"})
    assert problems(pak, game) == {}


def copied(files, old, new):
    return {path.replace(old, new): data for path, data in files.items() if old in path}


@pytest.mark.parametrize("name", ["T_Shield", "T_New"])
def test_a_copy_that_keeps_its_object_name(tmp_path, pak, name):
    shield = modding.legacy("/Game/UI/T_Shield", "4.27")
    game = make_game(tmp_path / "X", game_files() | shield)
    make_pak(pak, copied(game_files(), "T_Sword", name))
    [problem] = problems(pak, game).values()
    assert (problem["kind"], problem["paths"]) == ("object_name", [TEXTURE.replace("T_Sword", name)])
    assert f"named T_Sword and not {name}" in problem["message"]


def test_objects_that_the_cooker_names_otherwise(tmp_path, pak):
    odd = copied(modding.legacy("/Game/Map", "4.27"), "Map", "Odd")
    game = make_game(tmp_path / "X", game_files() | odd)
    make_pak(pak, odd | copied(modding.legacy("/Game/Map", "4.27"), "Map", "Map/_Generated_/Cell"))
    assert problems(pak, game) == {}


def test_a_header_without_its_data(game, tmp_path, pak):
    files = game_files()
    folder = write_tree(tmp_path / "mod", {TABLE: files[TABLE]})
    for flags in ([], ["--game", game]):
        assert f"{TABLE}: packed without its .uexp" in build(folder, pak, "--force", *flags).err
    assert build(write_tree(folder, files), pak, "--force").err == ""


def test_a_header_that_the_games_data_does_not_fit(game, pak):
    header = table_files()[TABLE].replace(b"None", b"Nope")
    make_pak(pak, {TABLE: header})
    assert "without its .uexp" in problems(pak, game)["asset"]["message"]


@pytest.mark.parametrize("name", ["New_P.pak", "Over_P.pak"])
def test_an_uncooked_package(corpus, tmp_path, pak, name):
    case = corpus.parent / "asset-cases/uncooked-asset-in-pak"
    assert "not cooked" in problems(case / name, case / "game")["asset"]["message"]
    assert "not cooked" in build(write_tree(tmp_path / "mod", contents(case / name)), pak).err


def importer(*targets):
    maker = PackageMaker("/Game/User")
    for target in targets:
        maker.ref(target)
    maker.export("User", "/Script/Engine.DataAsset", b"data")
    return maker


PRESENT = ["/Game/B.B", "/Engine/Elsewhere.Elsewhere", "/OtherMod/Thing.Thing"]


@pytest.mark.parametrize("missing", [None, "/Game/Gone.Gone", "/Game/B.Other"])
@pytest.mark.parametrize("engine", ["pak", "4.27", "5.1", "5.4"])
def test_an_import_that_nobody_has(tmp_path, engine, missing):
    paks, mod = tmp_path / "X" / PAKS, tmp_path / "M_P.pak"
    targets = [*(PRESENT[:1] if engine == "5.1" else PRESENT), "/Game/Own.Own", *filter(None, [missing])]
    maker = importer(*targets)
    if engine == "pak":
        make_pak(paks / "pakchunk0.pak", modding.legacy("/Game/B", "4.27"))
        make_pak(mod, maker.files(maker.legacy("4.27")) | modding.legacy("/Game/Own", "4.27"))
    else:
        modding.container_game(paks, engine)
        ids = tuple(sorted({package_id(target.partition(".")[0]) for target in targets}))
        own = StoreEntry(export_count=1, export_bundle_count=1)
        entries = {
            package_id("/Game/User"): own._replace(imported_packages=ids),
            package_id("/Game/Own"): own,
        }
        files = maker.files(maker.zen(engine)) | modding.zen("/Game/Own", engine)
        inner = {path.removeprefix("Game/Content/"): data for path, data in files.items()}
        settings = container_settings(*modding.VERSIONS[engine])
        write_container(mod.with_suffix(".utoc"), inner, entries, settings, "../../../Game/Content/")
        make_pak(mod, {})
    found = problems(mod, paks)
    if engine == "4.27" and missing == "/Game/B.Other":
        missing = None  # UE4 keeps one hash of the whole path, which cannot be traced to its package
    assert {kind: problem["paths"] for kind, problem in found.items()} == (
        {"reference": ["Game/Content/User.uasset"]} if missing else {}
    )
    if missing and engine != "5.1":
        assert missing.partition(".")[0] in found["reference"]["message"]


def test_no_import_is_missed_that_a_locked_archive_or_the_game_itself_lacks(tmp_path, pak):
    maker, paks = importer("/Game/Gone.Gone"), tmp_path / "X" / PAKS
    make_pak(pak, files := maker.files(maker.legacy("4.27")))
    make_pak(paks / "pakchunk0.pak", modding.legacy("/Game/B", "4.27"))
    make_pak(paks / "pakchunk1.pak", {INI: b"x"}, key=KEY, encrypt_index=True)
    assert json.loads(invoke("check", pak, paks, "--json").out)["problems"] == []
    (paks / "pakchunk1.pak").unlink()
    make_pak(paks / "pakchunk1.pak", files)
    assert problems(pak, paks) == {}


def test_a_patch_leaves_out_a_repositorys_files_and_backups_of_views(tmp_path, pak):
    game = make_game(tmp_path / "X", game_files() | {"License.txt": b"the game's"})
    out = [
        "README.md",
        "readme.txt",
        "LICENSES/MIT.txt",
        "CHANGELOG.md",
        ".github/workflows/a.yml",
        ".vscode/a",
    ]
    out += [TABLE + ending for ending in (".json.bak", ".json.orig", ".JSON.2024-01-01.bak", ".json.bak1")]
    kept = ["License.txt", "Game/README.md", "Readme/Content/a", "notes.txt", INI + ".bak", TABLE + ".bak"]
    folder = write_tree(tmp_path / "mod", dict.fromkeys(out + kept, b"x"))
    result = build(folder, pak, "--patch", "--game", game, "--json")
    assert [file["path"] for file in json.loads(result.out)["skipped"]] == sorted(out)
    assert sorted(contents(pak)) == sorted(kept)
    for flags in (["--patch"], ["--game", game]):
        build(folder, pak, "--force", *flags)
        assert sorted(contents(pak)) == sorted(out + kept)

"""`pakfs check` on the faults of published mods, and on sound mods that look like them."""

import json
import os
import shutil
import zipfile

import pytest

import pakfs
from tests.helpers.chunkids import id_of, make_mod
from tests.helpers.cli import invoke
from tests.helpers.makeasset import PackageMaker
from tests.helpers.makepak import make_pak

INI = "Game/Config/DefaultGame.ini"
HERO, SWORD = "Game/Content/Data/Character/Hero", "Game/Content/Items/Sword"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(300)


def package(stem, form="legacy", engine="4.27", data=b"some export data", at=None):
    """Return the files of the package that was cooked for `stem`, under that path or under `at`."""
    maker = PackageMaker("/Game/" + stem.partition("Content/")[2])
    maker.export(stem.rpartition("/")[2], "/Script/Engine.DataAsset", data)
    return {(at or stem) + suffix: content for suffix, content in getattr(maker, form)(engine).items()}


def zen(stem, engine="5.3", **options):
    return package(stem, "zen", engine, **options)


@pytest.fixture
def paks(tmp_path):
    folder = tmp_path / "X/Game/Content/Paks"
    files = {INI: b"base", "Game/AssetRegistry.bin": b"r", "Game/Content/top.txt": b"t"}
    make_pak(folder / "pakchunk0.pak", files | package(HERO) | package(SWORD))
    return folder


@pytest.fixture
def boxes(tmp_path):
    folder = tmp_path / "Y/Game/Content/Paks"
    make_mod(folder / "pakchunk0.utoc", zen(HERO) | zen(SWORD), container_id=7)
    make_pak(folder / "pakchunk0.pak", {INI: b"base"})
    return folder


def check(mod, *arguments):
    result = invoke("check", mod, *arguments, "--json")
    report = json.loads(result.out)
    assert result.code == bool(report["problems"]), result.err
    return report


def kinds(mod, *arguments):
    return [problem["kind"] for problem in check(mod, *arguments)["problems"]]


def only_problem(mod, *arguments):
    (problem,) = check(mod, *arguments)["problems"]
    return problem


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({f"{HERO}.uasset": PNG}, "a PNG picture"),
        ({"Game/Content/New.umap": PNG}, "a PNG picture"),
        ({f"{HERO}.uasset": package(HERO)[f"{HERO}.uasset"][:100]}, "cut short"),
        ({f"{HERO}.uexp": package(HERO, data=bytes(99))[f"{HERO}.uexp"]}, ".uexp"),
        ({f"{HERO}.uasset": package(HERO, data=bytes(99))[f"{HERO}.uasset"]}, ".uexp"),
        ({"Game/Content/New.uasset": package(HERO)[f"{HERO}.uasset"]}, ".uexp is missing"),
        (package(HERO, engine="5.4"), "but the game is of"),
        (package("Game/Content/New", engine="5.4"), "but the game is of"),
    ],
    ids=range(8),
)
def test_a_package_that_cannot_load(paks, tmp_path, files, words):
    problem = only_problem(make_pak(tmp_path / "M_P.pak", files), paks)
    assert (problem["kind"], problem["paths"]) == ("asset", [min(files)])
    assert words in problem["message"]


@pytest.mark.parametrize(
    "files",
    [
        package(HERO, data=b"longer than the game's"),
        package("Game/Content/Mine/New"),
        {f"{HERO}.uexp": package(HERO, data=b"same size, other")[f"{HERO}.uexp"]},
        {f"{HERO}.uasset": package(HERO)[f"{HERO}.uasset"]},
        {f"{HERO}.ubulk": b"pixels"},
        package("Game/Content/Mine/Data/Character/Hero"),
        package(HERO, at="Game/Content/L10N/de/Data/Character/Hero"),
        {"Engine/Content/Mine/a.txt": b"", "readme.txt": b""},
    ],
    ids=range(8),
)
def test_sound_mods(paks, tmp_path, files):
    assert kinds(make_pak(tmp_path / "M_P.pak", files), paks) == []


def test_a_stated_engine_beats_the_sample(paks, tmp_path):
    mod = make_pak(tmp_path / "M_P.pak", package(HERO, engine="5.4"))
    assert kinds(mod, paks, "--engine", "5.4") == []


def test_a_game_whose_own_packages_do_not_parse_proves_nothing(tmp_path):
    game = make_pak(tmp_path / "game.pak", {f"{HERO}.uasset": b"scrambled" * 30})
    assert kinds(make_pak(tmp_path / "M_P.pak", {f"{SWORD}.uasset": b"scrambled" * 40}), game) == []
    assert kinds(make_pak(tmp_path / "N_P.pak", {f"{SWORD}.uasset": PNG}), game) == ["asset"]


def test_many_faults_are_summed_up(paks, tmp_path):
    whole = package(HERO)[f"{HERO}.uasset"]
    mod = make_pak(
        tmp_path / "M_P.pak", {f"Game/Content/N{size}.uasset": whole[:size] for size in range(20, 60)}
    )
    assert sum(len(problem["paths"]) for problem in check(mod, paks)["problems"]) == 40
    assert len(invoke("check", mod, paks).out.splitlines()) <= 12


@pytest.mark.parametrize(
    "path", ["Other/Content/A/b.txt", "Other/Config/x.ini", "Other/Mods/M/Content/a.ubulk"]
)
def test_a_mod_for_another_game(paks, tmp_path, path):
    make_pak(paks / "~mods/Stray_P.pak", {"Other/Content/c.txt": b""})
    problem = only_problem(make_pak(tmp_path / "M_P.pak", {path: b""}), paks)
    assert (problem["kind"], problem["paths"]) == ("project", [path])
    assert "no project Other, only Game" in problem["message"]


@pytest.mark.parametrize(
    ("mount_point", "entry", "expected", "surplus"),
    [
        ("../../../", "Content/Mine/new.txt", "../../../Game/", False),
        ("../../../", "MyMod/Game/Content/new.txt", "../../../", True),
        ("../../../MyMod/Game/Content/", "new.txt", "../../../Game/Content/", False),
        ("../../../", "Game/Content/Content/top.txt", "../../../Game/", True),
    ],
)
def test_a_folder_too_few_or_too_many(paks, tmp_path, mount_point, entry, expected, surplus):
    report = check(make_pak(tmp_path / "M_P.pak", {entry: b""}, mount_point=mount_point), paks)
    assert report["suggested_mount_point"] == expected
    assert ["itself" in problem["message"] for problem in report["problems"]] == [surplus]


@pytest.mark.parametrize("extra", ["data", "Mine"])
@pytest.mark.parametrize("depth", range(6))
def test_a_surplus_folder_at_any_depth_of_mount_point(paks, tmp_path, depth, extra):
    folders = ["Game", "Content", extra, "Data", "Character"]
    point, rest = ("".join(name + "/" for name in part) for part in (folders[:depth], folders[depth:]))
    files = package(HERO, at=rest + "Hero")
    report = check(make_pak(tmp_path / "M_P.pak", files, mount_point="../../../" + point), paks)
    assert [problem["kind"] for problem in report["problems"]] == ["mount_point"]
    assert report["suggested_mount_point"] == "../../../Game/Content/" + "".join(
        name + "/" for name in folders[3:depth]
    )


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (package(HERO, at="Hero"), ["mount_point"]),
        (package("Game/Content/Data/Character/Mine/Hero", at="Hero"), []),
        (package("Game/Content/Elsewhere/Hero", at="Hero"), []),
    ],
    ids=["cooked for the game's path", "for its own", "for neither"],
)
def test_a_package_says_where_it_belongs(paks, tmp_path, files, expected):
    mod = make_pak(tmp_path / "M_P.pak", files, mount_point="../../../Game/Content/Data/Character/Mine/")
    assert kinds(mod, paks) == expected


def test_a_surplus_folder_just_above_several_of_the_games_packages(tmp_path):
    game = make_pak(tmp_path / "game.pak", {f"Game/Content/Data/{name}.uasset": b"filler" for name in "AB"})
    files = {f"Mine/{name}.uasset": b"filler" for name in "AB"}
    assert kinds(make_pak(tmp_path / "M_P.pak", files, mount_point="../../../Game/Content/Data/"), game) == [
        "mount_point"
    ]


def test_another_games_plugin_gets_no_advice_to_move_it(paks, tmp_path):
    files = {"Hats.uplugin": b"{}", "AssetRegistry.bin": b""}
    assert kinds(make_pak(tmp_path / "Hats.pak", files, mount_point="../../../Other/Mods/Hats/"), paks) == [
        "project"
    ]


def test_another_games_mod_that_shares_one_asset(paks, tmp_path):
    files = package("Other/Content/Items/Sword") | package("Other/Content/A") | package("Other/Content/B")
    assert "project" in kinds(make_pak(tmp_path / "M_P.pak", files), paks)


@pytest.mark.parametrize(
    "plugin",
    ["Engine/Plugins/Hats/", "Game/Mods/Hats/", "Game/Plugins/Hats/", "Game/Mods/GameFeatures/Hats/"],
)
@pytest.mark.parametrize("deep", [False, True])
def test_a_plugin_has_files_named_like_the_games(paks, tmp_path, plugin, deep):
    files = {"AssetRegistry.bin": b"", "Config/DefaultGame.ini": b""} | package(
        SWORD, at="Content/Items/Sword"
    )
    files = files if deep else {plugin + name: data for name, data in files.items()}
    assert kinds(make_pak(tmp_path / "Hats.pak", files, mount_point="../../../" + plugin * deep), paks) == []


def test_a_mod_of_the_games_plugin_in_the_wrong_folder(paks, tmp_path):
    make_pak(paks / "pakchunk1.pak", {"Game/Plugins/Features/Hats/Content/a.txt": b""})
    assert kinds(make_pak(tmp_path / "M_P.pak", {"Game/Plugins/Hats/Content/a.txt": b""}), paks) == [
        "mount_point"
    ]


def test_losing_to_the_same_bytes_is_no_problem(paks):
    make_pak(paks / "~mods/B_P.pak", {"Game/Game.uproject": b"stub", INI: b"b"}, method="Zlib")
    assert kinds(make_pak(paks / "~mods/A_P.pak", {"Game/Game.uproject": b"stub"}), paks) == []
    problem = only_problem(make_pak(paks / "~mods/A_P.pak", {"Game/Game.uproject": b"stub", INI: b"a"}), paks)
    assert (problem["paths"], "pakfs merge" in problem["message"]) == ([INI], True)


def test_each_mod_may_have_its_own_note_at_the_root(paks):
    for name in "AB":
        make_pak(paks / f"~mods/{name}_P.pak", {"metadata.json": name.encode(), f"Game/Content/{name}": b""})
    assert kinds(paks / "~mods", paks) == []
    make_pak(paks / "pakchunk1.pak", {"metadata.json": b"the game reads it"})
    assert kinds(paks / "~mods", paks) == ["outranked"]


def test_a_sig_of_another_pak(paks, tmp_path):
    make_pak(paks / "pakchunk1.pak", {"Game/Content/b": b""}, sig="crc")
    mod = make_pak(tmp_path / "M_P.pak", {INI: b"mine"})
    shutil.copy(paks / "pakchunk1.sig", tmp_path / "M_P.sig")
    problem = only_problem(mod, paks)
    assert (problem["kind"], "another pak's" in problem["message"]) == ("signature", True)


@pytest.mark.parametrize("named", [".pak", ".utoc", ".ucas"])
def test_a_sound_container(boxes, tmp_path, named):
    toc = make_mod(tmp_path / "M_P.utoc", zen(HERO, data=b"mine") | zen("Game/Content/New"))
    report = check(toc.with_suffix(named), boxes)
    assert ([file["status"] for file in report["files"]], report["problems"]) == (["overrides", "new"], [])


def test_a_container_without_its_pak_or_its_data(boxes, tmp_path):
    assert kinds(make_mod(tmp_path / "M_P.utoc", zen(HERO), stub=False), boxes) == ["stub"]
    toc = make_mod(tmp_path / "N_P.utoc", zen(HERO))
    os.truncate(toc.with_suffix(".ucas"), 20)
    assert kinds(toc, boxes) == ["asset"]
    toc = make_mod(tmp_path / "O_P.utoc", zen(HERO), block_size=64, partition_size=128)
    (tmp_path / "O_P_s1.ucas").unlink()
    assert kinds(toc, boxes) == ["incomplete"]


def test_a_container_for_a_game_that_has_none(paks, tmp_path):
    assert kinds(make_mod(tmp_path / "M_P.utoc", zen("Game/Content/New", "4.27")), paks) == ["version"]


@pytest.mark.parametrize(
    "files", [package(HERO, engine="5.3"), {f"{HERO}.ubulk": b"b"}, {f"{HERO}.uexp": b"e"}], ids=range(3)
)
def test_a_pak_cannot_replace_a_containers_package(boxes, tmp_path, files):
    problem = only_problem(make_pak(tmp_path / "M_P.pak", files | {INI: b"mine"}), boxes)
    assert (problem["kind"], problem["paths"]) == ("container", sorted(files))
    assert "pakfs-build" in problem["message"]


@pytest.mark.parametrize("engine", ["4.27", "5.3"])
def test_a_zen_package_in_a_pak(boxes, tmp_path, engine):
    assert kinds(make_pak(tmp_path / "M_P.pak", zen("Game/Content/New", engine)), boxes) == ["zen"]


def test_container_ids(boxes, tmp_path):
    assert kinds(make_mod(tmp_path / "M_P.utoc", zen(HERO), container_id=7), boxes) == ["container_id"]
    installed = make_mod(boxes / "~mods/A_P.utoc", zen(SWORD), container_id=8)
    assert kinds(installed, boxes) == []
    assert kinds(make_mod(tmp_path / "A_P.utoc", zen(SWORD), container_id=8), boxes) == []
    assert (
        "A_P.utoc"
        in only_problem(make_mod(tmp_path / "B_P.utoc", zen(HERO), container_id=8), boxes)["message"]
    )


@pytest.mark.parametrize("installed", [False, True])
@pytest.mark.parametrize("path", [None, "Hero.uasset", "Other/Content/Copy.uasset"])
def test_a_chunk_overrides_by_its_id(boxes, tmp_path, path, installed):
    ((target, data),) = zen(HERO, data=b"mine").items()
    form = {"files": {path: data}, "ids": {path: target}} if path else {"pathless": {target: data}}
    mod = make_mod((boxes if installed else tmp_path) / "M_P.utoc", mount_point="C:/x/", **form)
    report = check(mod, boxes)
    assert report["files"] == [
        {"path": target, "status": "overrides", "archive": str(boxes / "pakchunk0.utoc")}
    ]
    assert report["problems"] == []
    make_mod(boxes / "~mods/Z_P.utoc", pathless=zen(HERO, data=b"theirs"))
    problem = only_problem(mod, boxes)
    assert (problem["kind"], problem["paths"]) == ("outranked", [target])


def test_a_new_chunk_without_a_path(boxes, tmp_path):
    mod = make_mod(tmp_path / "M_P.utoc", pathless={"New.uasset": b"mine"})
    assert check(mod, boxes)["files"] == [
        {"path": f"chunk {id_of('New.uasset').hex()}", "status": "new", "archive": None}
    ]
    make_mod(boxes / "~mods/Z_P.utoc", pathless={"New.uasset": b"them"})
    assert kinds(mod, boxes) == ["outranked"]


def test_the_games_path_with_another_id(boxes, tmp_path):
    mod = make_mod(tmp_path / "M_P.utoc", zen(HERO), ids={f"{HERO}.uasset": "Other.uasset"})
    assert kinds(mod, boxes) == ["chunk_id"]


@pytest.mark.parametrize("place", ["Y/Game/Content/Paks/~mods", "downloads"])
def test_a_folder_of_mods_is_checked_against_itself_too(boxes, tmp_path, place):
    folder = tmp_path / place
    make_mod(folder / "A_P.utoc", zen(HERO, data=b"a"))
    make_mod(folder / "B_P.utoc", pathless=zen(HERO, data=b"b"))
    make_pak(folder / "c/New.pak", {"Game/Content/new.txt": b""}, "12")
    make_pak(folder / "D_P.pak", {INI: b"d"})
    report = check(folder, boxes)
    found = [(os.path.basename(problem["mod"]), problem["kind"]) for problem in report["problems"]]
    assert found == [("New.pak", "version"), ("A_P.pak", "outranked")]
    assert [mod["suggested_name"] for mod in report["mods"]] == [None, "A_1_P.pak", None, None]
    assert (len(report["files"]), report["suggested_name"], report["suggested_mount_point"]) == (
        4,
        None,
        None,
    )
    text = invoke("check", folder, boxes)
    assert (len(text.out.splitlines()), text.err) == (6, "problems in 2 of 4 mods\n")


def test_the_games_own_folder_stands_for_its_mods(paks):
    make_pak(paks / "~mods/A_P.pak", {INI: b"a"})
    assert [mod["mod"] for mod in check(paks, paks)["mods"]] == [str(paks / "~mods/A_P.pak")]


def test_a_mod_that_does_not_open_does_not_hide_the_others(paks):
    make_pak(paks / "~mods/A_P.pak", {INI: b"a"})
    (paks / "~mods/B_P.pak").write_bytes(b"<html>" * 99)
    result = invoke("check", paks / "~mods", paks)
    assert (result.code != 0, result.out, result.err.count("B_P.pak")) == (
        True,
        "A_P.pak: 1 file (overrides 1)\n",
        1,
    )
    assert "no problem found" not in result.err


def test_a_folder_of_loose_files_is_no_mod(paks, tmp_path):
    (tmp_path / "loose").mkdir()
    result = invoke("check", tmp_path / "loose", paks)
    assert (result.code, "pakfs-build" in result.err) == (2, True)


@pytest.mark.parametrize(("left_out", "expected"), [("", []), (".pak", ["stub"])])
def test_a_mod_in_a_zip(boxes, tmp_path, left_out, expected):
    make_mod(tmp_path / "m/M_P.utoc", zen(HERO, data=b"mine"))
    with zipfile.ZipFile(tmp_path / "mod.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        for file in (tmp_path / "m").iterdir():
            if file.suffix != left_out:
                zipped.write(file, f"dir/{file.name}")
    assert kinds(tmp_path / "mod.zip", boxes) == expected


def test_published_mods(corpus, tmp_path):
    folder = corpus.parent / "assets/packages/mods/drg-mods"
    large, small = folder / "sandboxutilities_P.pak", folder / "missionselector_P.pak"
    assert (kinds(large, small), kinds(small, large)) == ([], [])
    assert kinds(small, corpus / "ue5.8/patch-pak") == ["project"]
    with pakfs.open(small) as mod:
        one, other, *_ = mod.glob("*.uexp")
        lone, swapped = {one: mod.read_bytes(one)}, {one: mod.read_bytes(other) + bytes(8)}
    assert kinds(make_pak(tmp_path / "Lone_1_P.pak", lone), small) == []
    assert kinds(make_pak(tmp_path / "Swapped_1_P.pak", swapped), small) == ["asset"]


def zip_up(folder):
    return shutil.make_archive(folder, "zip", folder)


@pytest.mark.parametrize("zipped", [False, True])
def test_a_plugins_builds_for_each_platform_do_not_clash(boxes, tmp_path, zipped):
    for platform in ("Windows", "WindowsServer", "LinuxServer"):
        path = tmp_path / f"Hats/{platform}/Content/Paks/{platform}/HatsGame-{platform}.utoc"
        make_mod(path, zen("Game/Mods/Hats/Content/Hat", data=platform.encode()), container_id=9)
    report = check(zip_up(tmp_path / "Hats") if zipped else tmp_path / "Hats", boxes)
    assert (len(report["mods"]), report["problems"]) == (3, [])


def test_the_list_of_files_names_the_installed_copy_of_another_alternative(paks, tmp_path):
    for platform in ("Windows", "Linux"):
        make_pak(tmp_path / f"mods/Hats-{platform}_P.pak", {INI: platform.encode()})
    make_pak(paks / "~mods/Hats-Windows_P.pak", {INI: b"older"})
    result = invoke("check", "-v", tmp_path / "mods", paks)
    assert result.code in (0, 1), result.err
    assert os.path.join("~mods", "Hats-Windows_P.pak") in result.out


def test_a_mod_that_loses_to_an_update_is_not_told_to_merge_with_it(paks, tmp_path):
    make_pak(paks / "pakchunk0_3_P.pak", {INI: b"update"})
    mod = make_pak(tmp_path / "A_P.pak", {INI: b"a"})
    assert "pakfs merge" not in only_problem(mod, paks)["message"]
    make_pak(paks / "B_4_P.pak", {INI: b"b"})
    assert "pakfs merge" in only_problem(mod, paks)["message"]


def test_mods_of_one_name_clash_in_a_folder_and_are_options_in_a_zip(paks, tmp_path):
    for name in ("A", "B"):
        make_pak(tmp_path / f"mods/{name}/pakchunk99_P.pak", {INI: name.encode()})
    problem = only_problem(tmp_path / "mods", paks)
    assert (problem["kind"], problem["mod"]) == ("outranked", str(tmp_path / "mods/A/pakchunk99_P.pak"))
    assert kinds(download := zip_up(tmp_path / "mods"), paks) == []
    assert len(check(f"{download}/B", paks)["mods"]) == 1


def test_a_mod_for_another_game_with_a_file_that_all_games_have(paks, tmp_path):
    files = {"Other/Config/DefaultGame.ini": b"o"} | package("Other/Content/Monster")
    assert "project" in kinds(make_pak(tmp_path / "M_P.pak", files), paks)


def test_no_other_name_is_advised_for_a_package_that_needs_a_container(boxes, tmp_path):
    report = check(make_pak(tmp_path / "a.pak", package(HERO, engine="5.3")), boxes)
    assert ([one["kind"] for one in report["problems"]], report["suggested_name"]) == (["container"], None)


def test_a_mod_that_lost_its_utoc(boxes, tmp_path):
    make_mod(tmp_path / "M_P.utoc", zen(HERO), container_id=9)
    make_pak(tmp_path / "M_P.pak", {"Game/Game.uproject": b"{}"})
    os.unlink(tmp_path / "M_P.utoc")
    assert kinds(tmp_path / "M_P.pak", boxes) == ["incomplete"]


def test_the_global_container_needs_no_pak(boxes, tmp_path):
    make_mod(tmp_path / "global.utoc", zen("Game/Content/New"), stub=False, container_id=9)
    assert kinds(tmp_path / "global.utoc", boxes) == []


def test_a_view_that_was_not_compiled(paks, tmp_path):
    files = {f"{HERO}.uasset.json": b"{}", "Game/Content/Own.uasset.json": b"{}"}
    problem = only_problem(make_pak(tmp_path / "M_P.pak", files), paks)
    assert (problem["kind"], problem["paths"]) == ("view", [f"{HERO}.uasset.json"])
    assert kinds(make_pak(tmp_path / "N_P.pak", files | package(HERO)), paks) == []


def test_downloads_that_were_not_unpacked_are_named(paks):
    make_pak(paks / "~mods/A_P.pak", {INI: b"a"})
    (paks / "~mods/Hats.rar").write_bytes(b"Rar!")
    assert "Hats.rar: not checked" in invoke("check", paks / "~mods", paks).err


def test_arguments_in_the_wrong_order(paks, tmp_path):
    first, second = (make_pak(tmp_path / f"{name}_P.pak", {INI: b"a"}) for name in "AB")
    swapped = invoke("check", tmp_path / "X", first)
    assert (swapped.code, "name the mod first" in swapped.err) == (2, True)
    assert "B_P.pak counts as installed and is not checked" in invoke("check", first, second, paks).err

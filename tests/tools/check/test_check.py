"""`pakfs check`."""

import json
import shutil
import struct

import pytest

import pakfs
from tests.helpers.built import contents
from tests.helpers.chunkids import make_mod
from tests.helpers.cli import invoke
from tests.helpers.corpus import MERGED, label
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.maketoc import make_container

PACKAGE = b"\xc1\x83\x2a\x9e" + bytes(60)
ZEN = struct.pack("<II", 0, 60) + bytes(90)
INI, ICON = "Game/Config/DefaultGame.ini", "Game/Content/UI/Icon.uasset"


@pytest.fixture
def paks(tmp_path):
    folder = tmp_path / "X/Game/Content/Paks"
    make_pak(folder / "pakchunk0.pak", {INI: b"base", ICON: PACKAGE, "Game/Content/readme.txt": b"r"})
    return folder


def check(mod, *sources):
    result = invoke("check", mod, *sources, "--json")
    report = json.loads(result.out)
    assert result.code == bool(report["problems"]), result.err
    report["kinds"] = [problem["kind"] for problem in report["problems"]]
    report["statuses"] = {file["path"]: file["status"] for file in report["files"]}
    return report


@pytest.mark.parametrize("place", ["", "X/Game/Content/Paks", "X/Game/Content/Paks/~mods"])
def test_a_sound_mod_wherever_it_lies(paks, tmp_path, place):
    files = {
        INI: b"mine",
        ICON: None,
        "Game/Content/Mine/Icon.uasset": PACKAGE,
        "readme.txt": b"",
        "gone": None,
    }
    mod = make_pak(tmp_path / place / "MyMod_P.pak", files, method="Zlib")
    report = check(mod, tmp_path / "X")
    assert report["statuses"] == dict(
        zip(files, ["overrides", "deletes", "new", "new", "absent"], strict=True)
    )
    assert (report["kinds"], report["files"][0]["archive"]) == ([], str(paks / "pakchunk0.pak"))
    assert f"overrides  {INI}  (in pakchunk0.pak)" in invoke("check", mod, paks, "-v").out
    assert (
        invoke("check", mod, paks).out == "MyMod_P.pak: 5 files (overrides 1, new 2, deletes 1, absent 1)\n"
    )


@pytest.mark.parametrize(
    ("name", "rival", "ours", "theirs", "advice"),
    [
        ("MyMod_P.pak", "pakchunk0_0_P.pak", b"m", b"t", "MyMod_1_P.pak"),
        ("zMod_P.pak", "pakchunk0_0_P.pak", b"m", b"t", None),
        ("zMod_P.pak", "pakchunk0_0_P.pak", None, b"t", "zMod_1_P.pak"),
        ("zMod.pak", "Game-Windows.pak", b"m", b"t", "zMod_1_P.pak"),
        ("MyMod_2_p.pak", "Game-Windows_7_P.pak", b"m", None, "MyMod_8_P.pak"),
        ("MyMod_P.pak", "~mods/A_P.pak", b"m", b"t", "MyMod_1_P.pak"),
    ],
)
def test_ranks_and_a_name_that_wins(paks, tmp_path, name, rival, ours, theirs, advice):
    make_pak(paks / rival, {INI: theirs})
    mod = make_pak(tmp_path / "zz" / name, {INI: ours})
    report = check(mod, paks)
    assert (report["suggested_name"], report["kinds"]) == (advice, ["outranked"] * bool(advice))
    assert report["statuses"] == {INI: "outranked" if advice else "overrides"}
    shutil.copy(mod, paks / (advice or name))
    assert contents(paks).get(INI) == ours


def test_an_older_build_of_the_same_name_is_replaced(paks, tmp_path):
    make_pak(paks / "pakchunk0_0_P.pak", {INI: b"patched"})
    make_pak(paks / "~mods/MyMod_P.pak", {INI: b"old", "Game/Content/New": b"old"})
    report = check(make_pak(tmp_path / "MyMod_P.pak", {INI: b"", "Game/Content/New": b""}), paks)
    assert report["statuses"] == {INI: "overrides", "Game/Content/New": "new"}


@pytest.mark.parametrize(
    ("mount_point", "entry", "expected", "advice"),
    [
        ("../../../", "Config/DefaultGame.ini", "../../../Game/", "build with"),
        ("../../../", "DefaultGame.ini", "../../../Game/Config/", "build with"),
        ("../../../Game/Content/", "Config/DefaultGame.ini", "../../../Game/", "build with"),
        ("C:/pr/Mods/", "UI/Icon.uasset", "../../../Game/Content/", "build with"),
        ("../../../", f"MyMod/{INI}", "../../../", "the folder MyMod/ itself"),
        ("../../../", "Wrong/Content/UI/Icon.uasset", "../../../Game/", "the folder Wrong/ itself"),
        ("../../../Game/Content/Mine/", "Icon.uasset", None, None),
        ("../../../", "Game/Content/Mine/UI/Icon.uasset", None, None),
    ],
)
@pytest.mark.parametrize("installed", [False, True])
def test_paths_that_match_by_their_endings(paks, tmp_path, mount_point, entry, expected, advice, installed):
    mod = make_pak((paks if installed else tmp_path) / "Mod_P.pak", {entry: PACKAGE}, mount_point=mount_point)
    report = check(mod, paks)
    assert (report["suggested_mount_point"], report["kinds"]) == (expected, ["mount_point"] * bool(expected))
    assert not expected or advice in report["problems"][0]["message"]


@pytest.mark.parametrize(
    ("files", "options", "kind"),
    [
        ({INI: b"x"}, {"version": "12"}, "version"),
        ({INI: b"x"}, {"method": "Zstd"}, "codec"),
        ({ICON: ZEN}, {}, "zen"),
        ({}, {}, "empty"),
        ({"unknown": b""}, {"mount_point": "D:/build/"}, "mount_point"),
    ],
)
def test_each_problem_of_form(paks, tmp_path, files, options, kind):
    make_pak(paks / "~mods/Other_P.pak", {"Game/Content/other": b"x"}, "12", method="Zstd")
    assert check(make_pak(tmp_path / "Mod_P.pak", files, **options), paks)["kinds"] == [kind]


@pytest.mark.parametrize("version", ["7", "11"])
def test_a_codec_that_the_game_uses_is_fine(tmp_path, version):
    game = make_pak(tmp_path / "game.pak", {INI: b"x"}, version, method="Gzip")
    assert check(make_pak(tmp_path / "Mod_P.pak", {INI: b"y"}, version, method="Gzip"), game)["kinds"] == []


def test_a_signed_game_and_a_wrong_extension(paks, tmp_path):
    make_pak(paks / "pakchunk1.pak", {"Game/Content/b": b""}, sig="crc")
    assert check(make_pak(tmp_path / "Mod_P.pak.off", {INI: b""}), paks)["kinds"][-2:] == [
        "name",
        "signature",
    ]
    assert check(make_pak(tmp_path / "Mod_P.pak", {INI: b""}, sig="crc"), paks)["kinds"] == []


def test_a_mod_with_a_container(paks, tmp_path):
    make_mod(paks / "pakchunk0_0_P.utoc", {"Game/Content/A.ubulk": b"theirs"})
    mod = make_mod(tmp_path / "Mod_P.utoc", {"Game/Content/A.ubulk": b"ours"}).with_suffix(".pak")
    report = check(mod, paks)
    assert (report["kinds"], report["suggested_name"]) == (["outranked"], "Mod_1_P.pak")
    assert ".utoc" in report["problems"][0]["message"]


def test_loose_files_count_among_the_games(paks, tmp_path):
    (tmp_path / "loose").mkdir()
    (tmp_path / "loose/a").touch()
    mod = make_pak(tmp_path / "Mod_P.pak", {"a": b""})
    assert check(mod, paks, "--overlay", tmp_path / "loose")["statuses"] == {"a": "overrides"}


def test_a_package_that_cannot_be_read_does_not_stop_the_report(paks, tmp_path):
    result = invoke("check", make_pak(tmp_path / "Mod_P.pak", {ICON: PACKAGE}, key=KEY, encrypt=True), paks)
    assert (result.code, result.out.split()[:2]) == (0, ["Mod_P.pak:", "1"])
    assert "not examined" in result.err


def test_what_cannot_be_checked(paks, tmp_path):
    mod = make_pak(tmp_path / "Mod_P.pak", {INI: b""}, "12")
    assert [invoke("check", *pair).code for pair in ((mod, mod), (paks, paks), (tmp_path / "no", paks))] == [
        2,
        2,
        6,
    ]
    locked = make_pak(tmp_path / "locked.pak", {INI: b""}, key=KEY, encrypt_index=True)
    assert [invoke("check", *pair).code for pair in ((mod, locked), (locked, paks))] == [4, 4]
    assert check(mod, locked, "-a", KEY.hex())["kinds"] == ["version"]


@pytest.mark.parametrize("merged", MERGED, ids=label)
def test_an_engine_made_patch_passes(corpus, merged):
    folder = corpus / merged["folder"]
    report = check(min(folder.glob("*_P.pak"), default=None) or min(folder.glob("*_P.utoc")), folder)
    assert (report["kinds"], set(report["statuses"].values())) == ([], {"overrides"})


def test_real_packages_of_both_kinds(corpus, tmp_path):
    pytest.importorskip("ooz")
    for folder, expected in (("patch-iostore", ["zen"]), ("patch-pak", [])):
        with pakfs.open(corpus / "ue5.8" / folder) as game:
            files = {path: game.read_bytes(path) for path in game.glob("*.uasset")}
        mod = make_pak(tmp_path / "Mod_9_P.pak", files)
        assert check(mod, corpus / "ue5.8/patch-pak")["kinds"] == expected


@pytest.mark.parametrize("mount_point", ["Game/", "../../Game/", "../../../../Game/"])
def test_a_mount_point_that_misses_the_games_root(paks, tmp_path, mount_point):
    mod = make_pak(tmp_path / "My_P.pak", {INI.removeprefix("Game/"): b"mine"}, mount_point=mount_point)
    report = check(mod, paks)
    assert (report["kinds"], report["suggested_mount_point"]) == (["mount_point"], "../../../Game/")


def test_a_build_from_an_extracted_container_warns_of_zen_packages(tmp_path):
    invoke("extract", make_container(tmp_path / "a.utoc", {ICON: ZEN}), tmp_path / "out")
    assert f"{ICON}: a Zen package" in invoke("build", tmp_path / "out", tmp_path / "a_P.pak").err


def test_the_root_without_its_last_slash_is_the_root(paks, tmp_path):
    assert check(make_pak(tmp_path / "My_P.pak", {INI: b"mine"}, mount_point="../../.."), paks)["kinds"] == []

import json
import os

import pytest

from tests.helpers.cli import invoke
from tests.helpers.makepak import flip, make_pak


@pytest.fixture
def paks(tmp_path, monkeypatch):
    folder = tmp_path / "Game/Content/Paks"
    make_pak(
        folder / "base.pak", dict.fromkeys(["clash", "same", "lone", "gone", "A.uasset", "A.uexp"], b"base")
    )
    make_pak(
        folder / "a_P.pak", {"clash": b"a", "same": b"s" * 99, "lone": b"a", "A.uasset": b"a", "gone": None}
    )
    make_pak(folder / "b_P.pak", {"CLASH": b"b", "same": b"s" * 99, "a.uexp": b"b"}, method="Zlib")
    monkeypatch.chdir(folder)
    return "."


def test_which(paks):
    assert invoke("which", paks, "clash", "gone").out.replace(
        " under the project's Content", ""
    ).splitlines() == [
        "CLASH",
        "*   103  b_P.pak: wins the tie, as its path sorts last (rank 3, +100 for _P)",
        "    103  a_P.pak: loses the tie, as its path sorts earlier (rank 3, +100 for _P)",
        "      3  base.pak: outranked (rank 3)",
        "gone (deleted)",
        "*   103  a_P.pak: a delete record, which hides the path in lower ranks (rank 3, +100 for _P)",
        "      3  base.pak: hidden by the delete record (rank 3)",
    ]
    assert invoke("which", paks, "nothing").code == 6


def test_which_takes_a_package_name(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"Game/Content/Items/DT.uasset": b""})
    assert invoke("which", pak, "/Game/Items/DT.DT").out.startswith("Game/Content/Items/DT.uasset\n")


def conflicts(*arguments):
    result = invoke("conflicts", "--json", *arguments)
    document = json.loads(result.out)
    clashes = {
        (os.path.basename(group["winner"]), os.path.basename(group["loser"]), file["path"], file["identical"])
        for group in document["conflicts"]
        for file in group["files"]
    }
    return result.code, clashes, document["split_assets"]


def test_conflicts(paks):
    between_mods = {("b_P.pak", "a_P.pak", "CLASH", False), ("b_P.pak", "a_P.pak", "same", True)}
    split = [{"asset": "A", "parts": {"A.uasset": f".{os.sep}a_P.pak", "a.uexp": f".{os.sep}b_P.pak"}}]
    assert conflicts(paks) == (1, between_mods, split)
    assert conflicts(paks, "--filter", "lone") == (0, set(), [])
    assert conflicts(paks, "--filter", "lone", "--all")[:2] == (1, {("a_P.pak", "base.pak", "lone", False)})
    assert conflicts("base.pak", "a_P.pak") == (0, set(), [])
    assert "  same (identical)\n" in invoke("conflicts", paks).out


def test_a_pak_in_a_mods_folder_is_a_mod_without_the_patch_ending(paks):
    make_pak("~mods/plain.pak", {"lone": b"m"})
    assert ("a_P.pak", "plain.pak", "lone", False) in conflicts(paks)[1]


def test_mods_clash_at_any_depth_and_by_their_real_contents(tmp_path):
    make_pak(tmp_path / "Paks/~mods/Author/One/a.pak", {"f": b"same"})
    edited = make_pak(tmp_path / "Paks/~mods/Author/Two/b.pak", {"f": b"same"})
    flip(edited, edited.entries["f"].payload[0])
    result = invoke("conflicts", tmp_path)
    assert (result.code, result.out.splitlines()[1:]) == (1, ["  f"])


def test_conflicts_says_when_nothing_counts_as_a_mod(tmp_path):
    for name in ("a.pak", "b.pak"):
        make_pak(tmp_path / name, {"f": b"x"})
    assert "--all" in invoke("conflicts", tmp_path).err


def test_text_names_archives_by_the_shortest_ending_that_differs(tmp_path):
    for name in ("One/v/a_P.pak", "Two/v/a_P.pak", "Two/b_P.pak"):
        make_pak(tmp_path / name, {"f": name.encode()})
    assert invoke("conflicts", tmp_path).out.replace(os.sep, "/").splitlines()[::2] == [
        "Two/v/a_P.pak wins over One/v/a_P.pak:",
        "Two/v/a_P.pak wins over b_P.pak:",
    ]
    assert str(tmp_path) not in invoke("which", tmp_path, "f").out
    assert json.dumps(str(tmp_path / "Two/b_P.pak")) in invoke("which", tmp_path, "f", "--json").out


@pytest.mark.parametrize("command", ["which", "cat"])
def test_a_path_that_is_right_only_with_or_without_relative(tmp_path, command):
    pak = make_pak(tmp_path / "a.pak", {"Config/a.ini": b""}, mount_point="../../../Game/")
    assert "did you mean Game/Config/a.ini? With --relative" in invoke(command, pak, "config/a.ini").err
    without = invoke(command, pak, "Game/Config/a.ini", "--relative")
    assert (without.code, "did you mean Config/a.ini? Without --relative" in without.err) == (6, True)
    assert "--relative" not in invoke(command, pak, "a.ini").err
    make_pak(tmp_path / "b.pak", {"Game/z": b""})
    assert "--relative" not in invoke(command, tmp_path, "Config/a.ini").err

"""What `list` says of deletions and views, and the hints for a --filter that matches nothing."""

import json
import shlex

import pytest

from pakfs.assets.views.view import WholeView
from tests.helpers import maketexture
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.trees import write_tree

ROCK = "X/Content/Textures/T_Rock.uasset"


@pytest.fixture
def pak(tmp_path):
    parts = maketexture.texture("/Game/Textures/T_Rock", maketexture.picture(8, 8))
    files = maketexture.files("Content/Textures/T_Rock.uasset", parts)
    files |= {"Config/Game.ini": b"a", "Content/Maps/Sub/A.txt": b"b"}
    return make_pak(tmp_path / "a.pak", files, mount_point="../../../X/")


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("Textures/*", "--filter '**/Textures/*'"),
        ("textures\\*", "--filter '**/textures/*'"),
        ("Maps/*", "--filter '**/Maps/**'"),
        ("X/Content/*", "--filter 'X/Content/**'"),
        ("*/Textures/*", "--filter '**/*/Textures/*', or with --relative"),
        ("Textures", "--filter '**/Textures/**'"),
        ("T_Rock", "--filter 'T_Rock.*'"),
        (".ini", "--filter '*.ini'"),
        ("rock", "--filter '*rock*'"),
        ("/Game/Textures/T_Rock", "--filter '*/Content/Textures/T_Rock.*'"),
        ("../../../X/Config/*", "--filter 'X/Config/*'"),
        ("Config/*.ini", "--filter '**/Config/*.ini', or with --relative"),
        ("*.json", "with --view json"),
        ("*.png", "with --view png"),
        ("Textures/*.png", "--filter '**/Textures/*.png' with --view png"),
    ],
)
def test_a_filter_that_matches_nothing_gets_a_hint_that_works(pak, typed, hint):
    result = invoke("list", pak, "--filter", typed)
    assert (result.code, result.out) == (0, "")
    assert result.err == f"warning: no file matches {typed}; try {hint}\n"
    for way in hint.split(", or "):
        assert invoke("list", pak, "--filter", typed, *shlex.split(way.replace("with ", ""))).out


def test_hints_that_take_an_option_back(pak):
    assert "try without --relative" in invoke("list", pak, "--relative", "--filter", "X/Config/*").err
    assert "try with --view raw" in invoke("list", pak, "--view", "png", "--filter", "*.uexp").err


@pytest.mark.parametrize("typed", ["*.ogg", "absent/*", "*.po"])
def test_no_hint_is_made_up(pak, typed):
    assert invoke("list", pak, "--filter", typed).err.endswith("; `pakfs list` shows the paths\n")


@pytest.mark.parametrize("line", ["list -l", "list --json", "grep a", "extract PAK OUT", "diff PAK"])
def test_every_command_with_a_filter_gives_the_hint(pak, tmp_path, line):
    words = [{"PAK": pak, "OUT": tmp_path / "out"}.get(word, word) for word in line.split()]
    result = invoke(*words, *([] if "OUT" in line else [pak]), "--filter", "Textures/*")
    assert "try --filter '**/Textures/*'" in result.err


def test_only_the_long_forms_make_views(pak, monkeypatch):
    listed = json.loads(invoke("list", pak, "--decode", "--json").out)["files"]
    sizes = {file["path"]: file["size"] for file in listed}
    assert sizes == {path: len(invoke("cat", pak, path).raw) for path in sizes}
    assert {f"{ROCK}.json", f"{ROCK}.png"} < sizes.keys()
    monkeypatch.setattr(WholeView, "made", None)
    assert invoke("list", pak, "--decode").out.splitlines() == list(sizes)


def test_deleted_lists_what_stays_deleted(tmp_path):
    game = make_pak(tmp_path / "a.pak", dict.fromkeys(["G/a.txt", "G/b.txt", "G/d/e.txt", "G/f.txt"], b"1"))
    mod = make_pak(tmp_path / "a_1_P.pak", {"G/b.txt": None, "G/a.txt": None, "G/new.txt": b"2"})
    later = make_pak(tmp_path / "a_2_P.pak", {"G/a.txt": b"3"})
    assert invoke("list", "--deleted", mod).out == "G/a.txt\nG/b.txt\n"
    assert invoke("list", "--deleted", game, mod, later).out == "G/b.txt\n"
    assert invoke("list", "--deleted", "-0", mod, "--filter", "a*").out == "G/a.txt\0"
    nothing = invoke("list", "--deleted", game)
    assert (nothing.code, nothing.out, nothing.err) == (0, "", "nothing is deleted\n")

    overlay = write_tree(tmp_path / "overlay", {"G/.wh.d": b"", "G/b.txt": b"back"})
    found = json.loads(invoke("list", "--deleted", "--json", game, mod, "--overlay", overlay).out)["files"]
    assert [(one["path"], one["archive"]) for one in found] == [("G/a.txt", str(mod)), ("G/d/e.txt", None)]

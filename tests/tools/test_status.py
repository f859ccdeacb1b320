"""`pakfs status`, also through the daily loop of building and installing a mod."""

import json
import shutil

import pytest

from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.overlays import GAME, editing, files_of, make_game, remove_all, write
from tests.helpers.trees import write_tree

INI, INPUT = "Game/Config/Default.ini", "Game/Config/Input.ini"
MAPS = ["Game/Content/Maps/A.umap", "Game/Content/Maps/B.umap"]
EDITS = {"added": ["New.txt"], "changed": [INI], "deleted": [*MAPS, "Readme.txt"], "unchanged": [INPUT]}


@pytest.fixture
def paks(tmp_path):
    return make_game(tmp_path).parent


@pytest.fixture
def overlay(tmp_path, paks):
    with editing(paks, tmp_path / "overlay") as tree:
        write(tree, INI, b"edited")
        write(tree, "New.txt", b"new")
        tree.chmod(INPUT, 0o600)
        tree.unlink("Readme.txt")
        remove_all(tree, "Game/Content/Maps")
    return tmp_path / "overlay"


def report(place):
    result = invoke("status", place, "--json")
    assert result.code == 0, result.err
    found = json.loads(result.out)
    return {kind: found[kind] for kind in (*EDITS, "game_changed") if found[kind]}


def test_it_lists_each_change_of_a_folder_or_a_mount(overlay, paks, mount):
    result = invoke("status", overlay)
    assert (result.code, result.err) == (0, "")
    lines = ["added    New.txt", f"changed  {INI}", *(f"deleted  {path}" for path in EDITS["deleted"])]
    assert result.out.splitlines() == lines
    mounted = mount(paks, "--overlay", overlay)
    assert report(mounted) == report(overlay) == EDITS
    assert invoke("status", mounted / "Game").code == invoke("status", mount(paks)).code == 2
    assert invoke("status", overlay / "missing").code == 6


@pytest.mark.linux
def test_it_warns_where_the_game_has_changed_but_not_where_it_was_only_repacked(overlay, paks, tmp_path):
    make_game(tmp_path, method=None)
    assert not {INI, INPUT} & set(report(overlay).get("game_changed", ()))
    make_game(tmp_path)
    make_pak(
        paks / "game_0_P.pak", {INI: GAME[INI].upper(), INPUT: None, "Readme.txt": b"longer than before"}
    )
    assert report(overlay) == EDITS | {"game_changed": [INI, INPUT, "Readme.txt"]}
    assert f"{INI}: the game's own file has changed" in invoke("status", overlay).err


@pytest.mark.linux
def test_it_works_without_the_game(overlay, paks, tmp_path):
    shutil.rmtree(paks)
    assert report(overlay) == EDITS
    assert "not compared" in invoke("status", overlay).err
    by_hand = write_tree(tmp_path / "by-hand", {"a.txt": b"", ".wh.b.txt": b"", ".wh.Maps": b""})
    assert report(by_hand) == {"added": ["a.txt"], "deleted": ["Maps/", "b.txt"]}


@pytest.mark.linux
def test_a_mod_that_another_tool_built_is_known_by_its_contents(overlay, paks):
    make_pak(paks / "Mod_P.pak", {INI: b"edited", "New.txt": b"new", **dict.fromkeys(EDITS["deleted"])})
    assert report(overlay) == EDITS


@pytest.mark.linux
def test_the_daily_loop_keeps_every_edit(overlay, paks, tmp_path):
    def build_and_install():
        result = invoke("build", "--patch", overlay, tmp_path / "Mod_P.pak", "--force")
        assert result.code == 0, result.err
        shutil.copy(tmp_path / "Mod_P.pak", paks)
        with editing(paks, overlay) as edited, editing(paks, tmp_path / "none") as installed:
            assert files_of(installed) == files_of(edited)
            return files_of(installed)

    first = build_and_install()
    assert report(overlay) == EDITS
    with editing(paks, overlay) as tree:
        write(tree, INI, b"edited again")
        write(tree, "New.txt", b"newer")
        write(tree, "Readme.txt", b"back for a moment")
        tree.unlink("Readme.txt")
        tree.mkdir("Game/Content/Maps", 0o755)
        tree.rmdir("Game/Content/Maps")
    assert report(overlay) == EDITS
    assert build_and_install() == first | {INI: b"edited again", "New.txt": b"newer"}
    with editing(paks, overlay) as tree:
        write(tree, INI, GAME[INI])
        tree.unlink("New.txt")
    assert report(overlay) == {"deleted": EDITS["deleted"], "unchanged": [INI, INPUT]}
    assert build_and_install() == {path: GAME[path] for path in GAME if path not in EDITS["deleted"]}

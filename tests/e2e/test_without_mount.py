"""Extract, edit and build, as on Windows. These tests run everywhere, and meet most of their traps there."""

import builtins
import json
import os

import pytest

import pakfs
from pakfs.support.long_paths import reachable
from tests.helpers import games
from tests.helpers.built import assert_sound
from tests.helpers.cli import invoke, run
from tests.helpers.makepak import make_pak
from tests.helpers.trees import write_tree

MAX_PATH = 260


def succeeds(*arguments):
    result = invoke(*arguments)
    assert (result.code, "warning" in result.err) == (0, False), result.err
    return result


def paths_in(pak):
    with pakfs.open(pak) as mod:
        return sorted(file.path for file in mod.files())


@pytest.mark.parametrize("make_game", [games.make_game, games.make_container_game])
def test_a_build_replaces_its_installed_forerunner_which_it_has_open(tmp_path, make_game):
    game, work = make_game(tmp_path / "Jeu é日本"), tmp_path / "work"
    succeeds("extract", game, work, "--view", "json,png,po")
    view = work / f"{games.TABLE}.json"
    document = json.loads(view.read_bytes())
    for damage, encoding in [(20.0, "utf-8-sig"), (30.0, "utf-16")]:
        document[0]["Rows"]["Sword"]["Damage"] = damage
        view.write_text(json.dumps(document, indent=1), encoding, newline="\r\n")
        succeeds("build", "--patch", work, game / games.PAKS / "Mod_P.pak", "--game", game, "--force")
        assert games.rows_of(game) == games.changed(Sword_Damage=damage)
        if make_game is games.make_container_game:
            assert_sound(game / games.PAKS / "Mod_P.utoc")


@pytest.fixture
def limit_of_windows(monkeypatch):
    """Wine has no MAX_PATH, and a real machine may have lifted it."""

    def limited(call):
        def checked(path, *arguments, **options):
            full = "" if isinstance(path, int) else os.path.abspath(os.fsdecode(path))
            if os.name == "nt" and len(full) >= MAX_PATH and not full.startswith("\\\\?\\"):
                raise FileNotFoundError(2, "The system cannot find the path specified", path)
            return call(path, *arguments, **options)

        return checked

    for module, name in [(os, "scandir"), (os, "stat"), (os, "lstat"), (os, "open"), (builtins, "open")]:
        monkeypatch.setattr(module, name, limited(getattr(module, name)))


@pytest.mark.parametrize("flags", [[], ["--patch"]])
def test_an_edit_at_a_long_path_is_packed(tmp_path, limit_of_windows, flags):
    path = "Game/Content/" + "/".join(["folder" * 10] * 5) + "/a.txt"
    game, work = games.make_game(tmp_path / "game", {path: b"old"}), tmp_path / "work"
    succeeds("extract", game, work)
    with open(reachable(str(work / path)), "wb") as file:
        file.write(b"new\r\n\x1a\n")
    assert path in invoke("diff", game, work).out
    succeeds("build", *flags, work, tmp_path / "Mod_P.pak", "--game", game)
    assert succeeds("cat", tmp_path / "Mod_P.pak", path).raw == b"new\r\n\x1a\n"


def test_what_explorer_and_the_finder_leave_is_not_packed(tmp_path):
    names = ["a.txt", "Thumbs.db", "Desktop.ini", ".DS_Store"]
    folder = write_tree(tmp_path / "mod", {f"Game/Content/{name}": b"x" for name in names})
    assert succeeds("build", folder, tmp_path / "Mod_P.pak").err.count("a file manager's own") == 3
    assert paths_in(tmp_path / "Mod_P.pak") == ["Game/Content/a.txt"]


def test_pipes_get_results_and_messages_in_utf_8(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"é日本.txt": b"a\nb\r\n"})
    result = run("cat", pak, "é日本.txt", "ö語")
    assert (result.raw, "ö語" in result.err) == (b"a\nb\r\n", True)

"""Archives that lie directly in `Paks/`, and that no record names, as after a fresh clone."""

import pytest

from tests.helpers.built import build, contents
from tests.helpers.cli import invoke
from tests.helpers.games import (
    INI,
    PAKS,
    TABLE,
    changed,
    make_container_game,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.makepak import make_pak
from tests.helpers.trees import write_tree


def extract(game, work):
    assert invoke("extract", game, work, "--view", "json").code == 0
    edit(work, b"12.5", b"99.5")


def edit(work, old, new):
    view = work / f"{TABLE}.json"
    view.write_bytes(view.read_bytes().replace(old, new))


@pytest.mark.parametrize("make", [make_game, make_container_game])
def test_a_renamed_build_hides_no_update_and_keeps_no_old_edit(tmp_path, make):
    game, work, mod = make(tmp_path / "X"), tmp_path / "work", tmp_path / "Mod_P.pak"
    extract(game, work)
    edit(work, b"A sword", b"A blade")
    build(work, mod, "--patch", "--game", game)
    for part in list(tmp_path.glob("Mod_P.*")):
        part.rename(game / PAKS / f"Renamed_P{part.suffix}")
    (work / ".pakfs/builds.jsonl").unlink()
    edit(work, b"A blade", b"A sword")
    make(game, rows=changed(Shield_MaxHealth=350))
    assert "game update" not in build(work, mod, "--patch", "--game", game).err
    for part in (game / PAKS).glob("Renamed_P.*"):
        part.unlink()
    assert rows_of(game, mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=350)


@pytest.mark.parametrize(("name", "warns"), [("Fix_P.pak", True), ("pakchunk0-Windows_0_P.pak", False)])
def test_an_update_counts_and_an_odd_name_is_pointed_out(tmp_path, name, warns):
    game, work, mod = make_game(tmp_path / "X"), tmp_path / "work", tmp_path / "Mod_9_P.pak"
    extract(game, work)
    make_pak(game / PAKS / name, table_files(changed(Shield_MaxHealth=350)))
    said = build(work, mod, "--patch", "--game", game).err
    assert (f"{name}: it is taken for a game update" in said) == warns
    assert rows_of(mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=350)


@pytest.mark.parametrize("name", ["~mods/Other.pak", "LogicMods/Other.pak", "Other_P.pak"])
@pytest.mark.parametrize("path", [INI, "Game/Content/New.bin"])
def test_a_file_that_only_equals_another_mods_is_packed(tmp_path, name, path):
    game, mod = make_game(tmp_path / "X"), tmp_path / "Mod_P.pak"
    make_pak(game / PAKS / name, {path: b"both"})
    (game / PAKS / "pakchunk0-Windows.pak").rename(game / PAKS / "A.pak")  # so that the other mod wins
    build(write_tree(tmp_path / "work", {path: b"both"}), mod, "--patch", "--game", game)
    assert contents(mod) == {path: b"both"}

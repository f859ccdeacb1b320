"""Two mods of one function's constants, through `merge` and `decompile`."""

import json

import pytest

from tests.helpers import games
from tests.helpers.cli import invoke
from tests.helpers.makecode import BlueprintMaker, say
from tests.helpers.makepak import make_pak

VIEW = "Game/Content/BP_Door.uasset.cpp"


def files(*values):
    maker = BlueprintMaker()
    maker.function("Knock", list(map(say, values)))
    return maker.files()


def merge(folder, game, *mods):
    """Return the places of the conflicts."""
    arguments = (*mods, folder / "Both_P.pak", "--game", game, "--json")
    return [conflict["where"] for conflict in json.loads(invoke("merge", *arguments).out)["conflicts"]]


@pytest.mark.parametrize("values", [(20, 30), (20, 10)])
def test_an_edit_stays_on_its_line_when_another_mod_gives_its_old_value_to_the_next(tmp_path, values):
    game = games.make_game(tmp_path / "X", games.game_files() | files(10, 20))
    make_pak(low := tmp_path / "A_P.pak", files(10, 99))
    make_pak(high := tmp_path / "B_P.pak", files(*values))
    assert merge(tmp_path, game, low, high) == ["Knock: 20"]
    assert invoke("cat", tmp_path / "Both_P.pak", VIEW).out == invoke("cat", high, VIEW).out


def test_decompile_takes_new_names_in_any_order(tmp_path):
    game = games.make_game(tmp_path / "X", games.game_files() | files(("name", "One"), ("name", "Two")))
    for name in ("One", "Two"):
        invoke("extract", game, tmp_path / name, "--view", "code")
        view = tmp_path / name / VIEW
        view.write_text(view.read_text().replace(name, f"{name}More"))
        invoke("build", "--patch", tmp_path / name, tmp_path / f"{name}_P.pak", "--game", game)
    assert merge(tmp_path, game, tmp_path / "One_P.pak", tmp_path / "Two_P.pak") == []
    result = invoke("decompile", tmp_path / "Both_P.pak", tmp_path / "both", "--game", game, "--json")
    assert json.loads(result.out)["edits"] == [VIEW]

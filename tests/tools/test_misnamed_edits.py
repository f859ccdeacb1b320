"""What lies in a mod's folder beside the edits, or in their place."""

import json

import pytest

from tests.helpers.cli import invoke
from tests.helpers.games import SOUND, TABLE, TEXTURE, TRANSLATION, make_game
from tests.helpers.maketexture import picture, png_of
from tests.helpers.translating import TARGET, build, path_of, po_file


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "game")


@pytest.mark.parametrize(
    ("path", "cure"),
    [
        (f"{TEXTURE}.jpg", "convert T_Sword.uasset.jpg to T_Sword.uasset.png"),
        ("Game/Content/UI/T_Sword.JPG", "convert T_Sword.JPG to T_Sword.uasset.png"),
        ("Game/Content/UI/T_New.uasset.dds", "convert T_New.uasset.dds to T_New.uasset.png"),
        (f"{SOUND}.m4a", "convert S_Hit.uasset.m4a to S_Hit.uasset.wav"),
        (f"{TABLE}.xlsx", "convert DT_Items.uasset.xlsx to DT_Items.uasset.csv"),
        (f"{TARGET}/uk/Game.po", "rename Game.po to Game.locres.po"),
    ],
)
def test_an_edit_in_another_format_or_under_another_name_gets_a_warning(game, path, cure):
    assert cure in build(game, {path: b"x"})[0].err


def test_the_files_of_poedit_and_of_spreadsheets_are_left_out(game):
    others = [f"{TRANSLATION}.mo", f"{TARGET}/de/.~lock.Game.locres.csv#", f"{TARGET}/de/~$Game.locres.csv"]
    edit = {f"{TRANSLATION}.po": po_file(("UI,Greeting", "Guten Tag", "Servus"))}
    assert list(build(game, edit | dict.fromkeys(others, b"x"))[1]) == [TRANSLATION]


def test_status_lists_a_new_asset_as_added(game):
    new = ["Game/Content/UI/T_New.uasset.png", path_of("uk") + ".po"]
    png = png_of(picture(seed=4))
    build(game, {f"{TEXTURE}.png": png, new[0]: png, new[1]: po_file(("UI,Greeting", "Guten Tag", "Привіт"))})
    status = json.loads(invoke("status", game.parent / "mod", "--game", game, "--json").out)
    assert (status["added"], status["changed"]) == (sorted(new), [f"{TEXTURE}.png"])

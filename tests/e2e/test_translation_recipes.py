"""The guide's recipes for a spreadsheet and for a new language."""

import pytest

import pakfs
from tests.helpers.games import changed, make_game, rows_of
from tests.helpers.makelocres import source_hash
from tests.helpers.needs import need_program
from tests.helpers.translating import judged, path_of, target_files

FONT = "Game/Content/Fonts/Main.ufont"
pytestmark = pytest.mark.linux


def test_a_table_in_a_spreadsheet(follow, home):
    follow("docs/guide.md", "Edit a table in a spreadsheet")
    assert rows_of(home / "Balance_P.pak") == changed(Sword_MaxHealth=999)


def test_a_new_language_with_its_font(follow, home, monkeypatch):
    need_program("msgmerge")
    make_game(home / "Games/X", target_files() | {FONT: b"\0\1\0\0old"})
    (home / "NotoSans.ttf").write_bytes(b"\0\1\0\0new")
    monkeypatch.setenv("EDITOR", 'sed -i /^msgid."Go"/{n;s/""/"Почати"/}')
    follow("docs/guide.md", "Translate a game")
    with pakfs.open(home / "Ukrainian_P.pak") as mod:
        assert judged(mod.read_bytes(path_of("uk"))) == [["UI", "Go", source_hash("Go"), "Почати"]]
        assert mod.read_bytes(FONT) == b"\0\1\0\0new"

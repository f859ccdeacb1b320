"""Views through the library and the commands that need no mount."""

import io
import json

import pytest
from PIL import Image

import pakfs
from tests.helpers import makeprops
from tests.helpers.cli import invoke
from tests.helpers.games import (
    INI,
    ROWS,
    SOUND,
    TABLE,
    TEXTURE,
    TRANSLATION,
    changed,
    game_files,
    make_container_game,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.makepak import make_pak
from tests.helpers.trees import write_tree

VIEWS = [
    TABLE + ".json",
    TEXTURE + ".json",
    SOUND + ".json",
    TEXTURE + ".png",
    SOUND + ".wav",
    TRANSLATION + ".po",
]


@pytest.fixture
def game(tmp_path):
    return make_game(tmp_path / "X")


@pytest.fixture
def unversioned(tmp_path):
    """A game whose tables need mappings, and those."""
    files = table_files(unversioned=True) | table_files(path="Game/Content/DT_More.uasset", unversioned=True)
    (tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    return make_game(tmp_path / "U", files), tmp_path / "X.usmap"


def listed(*arguments):
    result = invoke("list", *arguments)
    assert result.code == 0, result.err
    return result.out.splitlines()


def test_each_kind_shows_its_own_files(game):
    assert listed(game) == listed(game, "--view", "raw") == sorted(game_files())
    assert listed(game, "--decode") == sorted([*game_files(), *VIEWS])
    assert listed(game, "--view", "png", "--view", "PO,audio") == sorted([INI, TRANSLATION, *VIEWS[3:]])


@pytest.mark.parametrize("flags", [["--view", "jpeg"], ["--view", "raw,legacy"], ["--engine", "7.1"]])
def test_wrong_options_are_usage_errors(game, flags):
    assert invoke("list", game, *flags).code == 2


def test_sizes_and_ranges_are_exact(game):
    with pakfs.open(game, views="raw,json,png,audio,po", cache_size=0) as opened:
        for path in VIEWS:
            size, data = opened.stat(path).size, opened.read_bytes(path)
            with opened.open(path.upper()) as file:
                file.seek(size // 2)
                assert (size, file.read()) == (len(data), data[size // 2 :])
        assert Image.open(io.BytesIO(opened.read_bytes(TEXTURE + ".png"))).size == (128, 128)
        assert 'msgid "Tschüss"' in opened.read_text(TRANSLATION + ".po")
        assert TABLE + ".png" not in opened


def test_listing_decodes_nothing(game, monkeypatch):
    monkeypatch.setattr("pakfs.assets.document.documents.Documents.render", None)
    monkeypatch.setattr("pakfs.assets.classes.texture.picture.Picture.decode", None)
    assert set(VIEWS) < set(listed(game, "--decode"))


@pytest.mark.parametrize(
    "typed",
    [
        [TABLE + ".json"],
        ["/Game/Items/DT_Items", "--view", "json"],
        ["/game/items/dt_items.DT_Items", "--view", "json"],
        ["DataTable'/Game/Items/DT_Items.DT_Items'", "--view", "json"],
        ["/Game/Items/DT_Items.uasset.json"],
    ],
)
def test_cat_finds_a_view_by_its_name_or_its_package(game, typed):
    assert json.loads(invoke("cat", game, *typed).out)[0]["Rows"] == ROWS


def test_a_package_name_is_the_package_in_any_content_folder(tmp_path):
    files = {
        "Proj/Content/A.umap": b"game",
        "Engine/Content/A.uasset": b"engine",
        "Proj/Plugins/Group/Hats/Content/A.uasset": b"plugin",
        "Proj/Plugins/Folder/Content/A.uasset": b"named",
        "Proj/Plugins/Folder/Named.uplugin": b"{}",
    }
    pak = make_pak(tmp_path / "a.pak", files).path
    assert invoke("cat", pak, "/Game/A", "/Engine/A.A", "/Hats/A", "/Named/A").out == "gameenginepluginnamed"
    assert invoke("cat", pak, "/Game/B").code == 6
    deep = make_pak(tmp_path / "b.pak", {"A.uasset": b"deep"}, mount_point="../../../Proj/Content/Sub/").path
    assert invoke("cat", "--relative", deep, "/Game/Sub/A").out == "deep"


def test_a_stored_file_keeps_a_views_name(tmp_path):
    game = make_game(tmp_path, table_files() | {TABLE + ".JSON": b"stored"})
    assert listed(game, "--view", "json") == [TABLE + ".JSON"]
    assert invoke("cat", game, TABLE + ".json").out == "stored"


def test_a_package_in_an_overlay_has_views(game, tmp_path):
    overlay = write_tree(tmp_path / "mod", table_files(changed(Sword_Damage=2.0)))
    assert rows_of(game, overlay=overlay) == changed(Sword_Damage=2.0)


def test_a_broken_package_says_so_and_spares_its_neighbours(tmp_path):
    game = make_game(
        tmp_path / "X", table_files() | {"Game/Content/Items/Bad.uasset": b"\xc1\x83\x2a\x9e" + bytes(9)}
    )
    shown = invoke("cat", game, "Game/Content/Items/Bad.uasset.json")
    assert (shown.code, "$error" in json.loads(shown.out)[0], "Bad.uasset.json" in shown.err) == (
        5,
        True,
        True,
    )
    result = invoke("extract", game, tmp_path / "out", "--view", "json")
    assert (result.code, "Bad.uasset.json" in result.err) == (5, True)
    assert json.loads((tmp_path / "out" / (TABLE + ".json")).read_bytes())[0]["Rows"] == ROWS


def test_missing_mappings_are_named_once(unversioned, tmp_path):
    game, _ = unversioned
    result = invoke("extract", game, tmp_path / "out", "--view", "json")
    assert (result.code, result.err.count("--mappings"), "DT_More" in result.err) == (3, 1, True)
    searched = invoke("grep", "Sword", game, "--view", "json")
    assert (searched.code, searched.err.count("--mappings")) == (1, 1)


def test_mappings_are_given_or_found(unversioned):
    game, usmap = unversioned
    assert rows_of(game, mappings=usmap) == ROWS
    assert invoke("list", game, "--mappings", usmap.with_name("none.usmap")).code == 6
    assert invoke("list", game, "--mappings", next(game.rglob("*.pak"))).code == 3
    usmap.rename(game / "Game/Mappings.USMAP")
    assert rows_of(game) == ROWS


def test_a_view_of_a_damaged_file_fails_its_hash(tmp_path):
    pak = make_pak(tmp_path / "a.pak", table_files()).path
    pak.write_bytes(pak.read_bytes().replace(b"A sword", b"A swore"))
    assert invoke("cat", pak, TABLE + ".json").code == 5
    assert invoke("cat", "--no-verify", pak, TABLE + ".json").code == 0


def test_extract_compresses_pictures_and_equals_its_game(game, tmp_path):
    assert invoke("extract", game, tmp_path / "out", "--decode").code == 0
    stored, extracted = invoke("cat", game, TEXTURE + ".png").raw, tmp_path / "out" / (TEXTURE + ".png")
    assert extracted.stat().st_size < len(stored)
    assert Image.open(extracted).tobytes() == Image.open(io.BytesIO(stored)).tobytes()
    assert invoke("diff", game, tmp_path / "out", "--decode").code == 0


def test_grep_searches_views(game):
    found = invoke("grep", "-l", "MaxHealth|Guten", game, "--view", "json,po").out.splitlines()
    assert found == [INI, TABLE + ".json", TRANSLATION, TRANSLATION + ".po"]


@pytest.mark.parametrize("old_as", ["game", "snapshot", "folder"])
def test_diff_shows_an_update_value_by_value(game, tmp_path, old_as):
    old = game if old_as == "game" else tmp_path / "old"
    if old_as != "game":
        made = ["snapshot", "--decode", "--text"] if old_as == "snapshot" else ["extract"]
        assert invoke(*made, game, old).code == 0
    new = make_game(tmp_path / "new", rows=changed(Shield_MaxHealth=350))
    lines = invoke("diff", old, new, "--view", "json", "--text").out.splitlines()
    assert [line.split() for line in lines if line.startswith(("changed", "- ", "+ "))] == [
        ["changed", TABLE + ".json"],
        ["-", '"MaxHealth":', "300,"],
        ["+", '"MaxHealth":', "350,"],
    ]
    assert [line.split()[-1] for line in lines if line.startswith("@@")] == ["Rows.Shield"]


@pytest.mark.parametrize("mod_first", [False, True])
def test_a_mod_borrows_the_mappings_of_the_game_that_it_is_compared_with(unversioned, tmp_path, mod_first):
    game, mappings = unversioned
    mappings.rename(game / mappings.name)
    make_pak(mod := tmp_path / "Mod_P.pak", table_files(changed(Shield_MaxHealth=350), unversioned=True))
    sides = (mod, game) if mod_first else (game, mod)
    result = invoke("diff", *sides, "--view", "json", "--text", "--filter", TABLE + ".json")
    values = [line.split()[-1] for line in result.out.splitlines() if line.startswith(("- ", "+ "))]
    assert (sorted(values), result.err) == (["300,", "350,"], "")


def test_diff_skips_packages_whose_hashes_are_equal(game, tmp_path, monkeypatch):
    monkeypatch.setattr("pakfs.assets.document.documents.Documents.render", None)
    assert invoke("diff", game, make_game(tmp_path / "same"), "--view", "json").code == 0


def test_a_snapshot_cannot_be_compared_in_views_that_it_lacks(game, tmp_path):
    invoke("snapshot", game, tmp_path / "s")
    result = invoke("diff", tmp_path / "s", game, "--view", "json")
    assert (result.code, "--view raw" in result.err) == (2, True)


def test_legacy_shows_a_zen_package_as_a_pair(tmp_path):
    game = make_game(
        tmp_path / "X", table_files(engine="5.3", zen=True) | table_files(path="Game/Content/Old.uasset")
    )
    assert invoke("extract", game, tmp_path / "out", "--view", "legacy").code == 0
    pair = {path: (tmp_path / "out" / path).read_bytes() for path in listed(game, "--view", "legacy")}
    assert pair.keys() == table_files().keys() | table_files(path="Game/Content/Old.uasset").keys()
    assert pair[TABLE].startswith(b"\xc1\x83\x2a\x9e")
    assert rows_of(make_game(tmp_path / "Y", pair)) == ROWS


def test_cat_says_which_views_an_asset_has(game):
    for typed in ([TABLE + ".png"], ["/Game/Items/DT_Items", "--view", "png"]):
        result = invoke("cat", game, *typed)
        assert (result.code, "no such view; it has DT_Items.uasset.json" in result.err) == (6, True)


def test_the_cause_of_missing_pictures_is_said_once(tmp_path):
    result = invoke("list", make_container_game(tmp_path), "--view", "png,audio", "--engine", "4.27")
    assert (".png" in result.out, result.err.count("correct --engine")) == (False, 1)


def test_a_filter_spares_the_assets_that_it_leaves_out(game, monkeypatch):
    opened = []
    monkeypatch.setattr("pakfs.tree.decoded.tree.may_have_class", lambda one, _: not opened.append(one.path))
    assert listed(game, "--decode", "--filter", "Game/Content/UI/*.png") == [TEXTURE + ".png"]
    assert invoke("diff", game, game, "--decode", "--filter", "T_*.png").code == 0
    assert set(opened) == {TEXTURE}


def test_an_unreadable_loose_file_costs_only_its_own_views(game, tmp_path, monkeypatch):
    def refuse(node):
        raise PermissionError(13, "Permission denied")

    overlay = write_tree(tmp_path / "mod", game_files())
    with pakfs.open(game, overlay=overlay, views="json,png,audio,po") as opened:
        with monkeypatch.context() as patch:
            patch.setattr("pakfs.tree.overlay.files.LooseNode.descriptor", refuse)
            assert {INI, *VIEWS[:3]} <= set(opened.glob())
        assert set(VIEWS) <= set(opened.glob())


def test_loose_packages_are_compared_with_the_help_of_their_game(tmp_path):
    old = make_container_game(tmp_path / "old")
    new = make_container_game(tmp_path / "new", rows=changed(Shield_MaxHealth=350))
    assert invoke("extract", new, tmp_path / "out", "--view", "raw,png,po").code == 0
    assert invoke("diff", new, tmp_path / "out", "--view", "json").out == ""
    expected = invoke("diff", old, new, "--view", "json", "--text").out
    assert invoke("diff", old, tmp_path / "out", "--view", "json", "--text").out == expected != ""


def test_diff_decodes_no_package_that_was_only_packed_anew(game, tmp_path, monkeypatch):
    monkeypatch.setattr("pakfs.assets.document.documents.Documents.render", None)
    assert invoke("diff", game, make_pak(tmp_path / "a.pak", game_files()).path, "--view", "json").code == 0


def test_diff_of_a_table_whose_every_row_changed_shows_only_the_values(tmp_path):
    def table(name, more):
        rows = {
            f"Row{at}": {"Damage": at % 9 + more + 0.5, "Title": "Same", "MaxHealth": at + more}
            for at in range(1500)
        }
        return make_game(tmp_path / name, table_files(rows))

    lines = invoke("diff", table("old", 0), table("new", 1), "--view", "json", "--text").out.splitlines()
    removed = [line.split()[1] for line in lines if line.startswith("- ")]
    assert removed == ['"Damage":', '"MaxHealth":'] * 1500


def test_diff_names_a_changed_package_that_does_not_decode(tmp_path):
    old = make_game(tmp_path / "old", table_files(unversioned=True))
    new = make_game(tmp_path / "new", table_files(changed(Sword_Damage=2.0), unversioned=True))
    result = invoke("diff", old, new, "--view", "json", "--text")
    assert result.out.splitlines() == [
        f"changed {TABLE}.json",
        "(the package differs, but its view is incomplete)",
    ]
    assert (result.code, result.err.count("--mappings")) == (1, 1)
    assert invoke("diff", old, old, "--view", "json", "--deep").code == 0


def test_mappings_that_lack_many_types_are_named_once(tmp_path):
    (tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    files = {}
    for name in "ABC":
        files |= table_files(path=f"Game/Content/{name}.uasset", unversioned=True, row_struct=name)
    result = invoke("grep", "Sword", make_game(tmp_path, files), "--view", "json")
    assert (result.code, result.err.count("--mappings")) == (1, 1)

"""The code view through the commands."""

import json

import pytest

from pakfs.formats.iostore.store import StoreEntry
from tests.helpers import games
from tests.helpers.cli import invoke
from tests.helpers.containers import container_settings, write_container
from tests.helpers.corpus import CORPUS
from tests.helpers.makeasset import package_id, script_objects
from tests.helpers.makecode import door, say
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types

DOOR = "Game/Content/BP_Door.uasset"
VIEW = DOOR + ".cpp"


def door_files(*arguments, knock=1, **options):
    maker = door(*arguments, **options)
    maker.function("Knock", knock if isinstance(knock, list) else [say(knock)])
    tags = PropertyMaker(Types({}, {}))
    tags.package, tags.name = maker.package, maker.package.name
    maker.defaults = tags.tag("Uses", "Int", 7)
    return maker.files()


@pytest.fixture
def game(tmp_path):
    return games.make_game(tmp_path / "X", games.game_files() | door_files())


def succeeds(*arguments):
    result = invoke(*arguments)
    assert result.code == 0, result.err
    return result


def replace(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def edited(game, name, *changes):
    """Return a folder of the game's views, in which pairs of texts were replaced."""
    folder = game.parent / name
    succeeds("extract", game, folder, "--view", "json,code")
    for old, new in changes:
        replace(folder / (DOOR + ".json" if old.startswith('"Uses"') else VIEW), old, new)
    return folder


def built(game, folder):
    mod = folder.with_name(f"{folder.name}_P.pak")
    return mod, succeeds("build", "--patch", "--force", folder, mod, "--game", game)


def view_of(*sources, path=VIEW):
    return succeeds("cat", *sources, path).out


def test_only_blueprints_and_levels_with_a_script_have_the_view(tmp_path):
    files = games.game_files() | door_files() | door(name="/Game/Town", suffix=".umap").files()
    listed = succeeds("list", games.make_game(tmp_path, files), "--view", "code").out.split()
    assert [path for path in listed if path.endswith(".cpp")] == [VIEW, "Game/Content/Town.umap.cpp"]
    assert VIEW in succeeds("list", tmp_path, "--view", "all").out
    assert VIEW not in succeeds("list", tmp_path, "--decode").out


def test_grep_finds_a_text_in_code(corpus):
    case = CORPUS.parent / "asset-cases/text-in-blueprint-code"
    wanted = json.loads((case / "case.json").read_bytes())
    assert succeeds("grep", wanted["text"], case / "game", "--view", "code").out.startswith(
        wanted["path"] + ".cpp:"
    )


def test_a_class_shows_its_parent_in_json(game):
    assert json.loads(view_of(game, path=DOOR + ".json"))[0]["Super"] == "/Script/Engine.Actor"


def test_a_json_edit_without_super_still_builds(game):
    folder = edited(game, "Old", ('"Uses": 7', '"Uses": 8'))
    replace(folder / f"{DOOR}.json", '    "Super": "/Script/Engine.Actor",\n', "")
    mod, result = built(game, folder)
    assert '"Uses": 8' in view_of(mod, path=DOOR + ".json") and "warning" not in result.err


def test_a_hunk_is_headed_by_its_function_also_against_a_snapshot(game, tmp_path):
    succeeds("snapshot", game, tmp_path / "old.snapshot", "--view", "code", "--text")
    new = games.make_game(tmp_path / "New", games.game_files() | door_files(0.5, knock=2))
    for old in (game, tmp_path / "old.snapshot"):
        lines = invoke("diff", old, new, "--view", "code", "--text").out.splitlines()
        assert [line.rpartition("@@ ")[2] for line in lines if line.startswith("@@")] == ["Use, Knock"]
        assert "+        co_await Delay(0.5);" in lines


def test_code_and_json_edits_combine_and_survive_an_update(game):
    folder = edited(
        game,
        "Mod",
        ("Delay(5.0)", "Delay(.5) /* quick */"),
        ("is locked", "is shut"),
        ('"Uses": 7', '"Uses": 8'),
    )
    assert "warning" not in built(game, folder)[1].err
    games.make_game(game, door_files(before=[say("Creak")], knock=2))
    mod, _ = built(game, folder)
    assert view_of(mod) == view_of(game).replace("5.0", "0.5").replace("is locked", "is shut")
    assert '"Uses": 8' in view_of(mod, path=DOOR + ".json")


def test_an_edit_that_no_longer_fits_stops_the_build(game):
    folder = edited(game, "Mod", ("(this, 1)", "(this, 3)"))
    games.make_game(game, door_files(knock=[]))
    result = invoke("build", "--patch", folder, game.parent / "Mod_P.pak", "--game", game)
    assert result.code and "Knock, line 19: the change of 1 to 3 no longer fits" in result.err


def merged(game, *mods):
    result = invoke("merge", *mods, game.parent / "Both_P.pak", "--game", game, "--json", "--force")
    return view_of(game.parent / "Both_P.pak"), result


def test_mods_merge_function_by_function(game):
    first, _ = built(game, edited(game, "A", ("5.0", "0.5"), ("(this, 1)", "(this, 3)")))
    second, _ = built(game, edited(game, "B", ("is locked", "is shut for good"), ('"Uses": 7', '"Uses": 8')))
    view, result = merged(game, first, second)
    assert result.code == 0, result.out + result.err
    assert view == view_of(first).replace("is locked", "is shut for good")
    assert '"Uses": 8' in view_of(game.parent / "Both_P.pak", path=DOOR + ".json")


def test_constants_merge_into_a_recompiled_blueprint(game, tmp_path):
    first, _ = built(game, edited(game, "A", ("5.0", "0.5")))
    make_pak(tmp_path / "B_P.pak", door_files(before=[say("Creak")], knock=[say("Who?")]))
    view, result = merged(game, first, tmp_path / "B_P.pak")
    assert result.code == 0 and view == view_of(tmp_path / "B_P.pak").replace("5.0", "0.5")


def test_a_clash_is_a_conflict_that_names_the_function(game, tmp_path):
    first, _ = built(game, edited(game, "A", ("5.0", "0.5"), ("(this, 1)", "(this, 3)")))
    make_pak(tmp_path / "B_P.pak", door_files(9.0, knock=[]))
    view, result = merged(game, first, tmp_path / "B_P.pak")
    assert "Delay(9.0)" in view and "Use: 5.0" in result.out and "Knock: 1" in result.out


def test_decompile_gives_edited_constants_and_keeps_other_code(game, tmp_path):
    mod, _ = built(game, edited(game, "Shut", ("is locked", "is shut")))
    assert json.loads(succeeds("decompile", mod, tmp_path / "a", "--game", game, "--json").out)["edits"] == [
        VIEW
    ]
    assert (
        '+        ShowHint(Player, FText("The door is shut"));'
        in succeeds("status", tmp_path / "a", "--text").out
    )
    make_pak(tmp_path / "B_P.pak", door_files(knock=[]))
    report = json.loads(
        succeeds("decompile", tmp_path / "B_P.pak", tmp_path / "b", "--game", game, "--json").out
    )
    assert not report["edits"] and DOOR in [kept["path"] for kept in report["kept"]]


def test_refs_finds_a_soft_path_in_code(tmp_path):
    game = games.make_game(
        tmp_path, games.game_files() | door_files(knock=("soft", "/Game/UI/T_Sword.T_Sword"))
    )
    assert succeeds("refs", game, "/Game/UI/T_Sword").out.split() == ["/Game/BP_Door"]
    assert succeeds("refs", game, "/Game/BP_Door", "--uses").out.split() == ["/Game/UI/T_Sword"]


def test_a_removed_function_heads_its_own_hunk(game, tmp_path):
    new = games.make_game(tmp_path / "New", games.game_files() | door().files())
    assert "@@ Knock\n" in invoke("diff", game, new, "--view", "code", "--text").out


def test_the_recipe_for_changing_code(follow, home):
    games.make_game(home / "Games/X", door_files())
    follow("docs/guide.md", "Change a blueprint's code")
    assert "Delay(0.5)" in view_of(home / "QuickDoor_P.pak")


def test_a_container_game_with_no_mappings_takes_and_merges_edits(tmp_path):
    maker, paks = door(engine="5.3", zen=True, unversioned=True), tmp_path / "X" / games.PAKS
    game = games.make_game(tmp_path / "X", {games.INI: b""})
    chunks, entries = (
        {"BP_Door.uasset": maker.parts()[".uasset"]},
        {package_id("/Game/BP_Door"): StoreEntry()},
    )
    settings = container_settings(5, 3)
    write_container(paks / "pakchunk0-Windows.utoc", chunks, entries, settings, "../../../Game/Content/")
    games.make_global(paks, script_objects(maker.package.imports)[0])
    mods = []
    for name, old, new in [("A", "5.0", "0.5"), ("B", "is locked", "is shut for good")]:
        succeeds("extract", game, tmp_path / name, "--view", "code")
        replace(tmp_path / name / VIEW, old, new)
        mods.append(built(game, tmp_path / name)[0].with_suffix(".utoc"))
    succeeds("merge", *mods, both := paks / "Both_P.utoc", "--game", game)
    wanted = view_of(game).replace("5.0", "0.5").replace("is locked", "is shut for good")
    assert "co_await Delay(0.5);" in wanted and view_of(both) == wanted


def test_cat_ends_with_3_if_a_function_does_not_decode(tmp_path):
    result = invoke("cat", games.make_game(tmp_path, door_files(knock=[("raw", b"\x6e")])), VIEW)
    assert result.code == 3 and "Delay(5.0)" in result.out and "Knock cannot be decoded" in result.err

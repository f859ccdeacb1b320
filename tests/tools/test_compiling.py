"""Extract views, edit them and build, with no mount."""

import io
import json

import pytest
from PIL import Image

import pakfs
from tests.helpers import makeprops, maketexture
from tests.helpers.cli import invoke
from tests.helpers.games import (
    INI,
    PAKS,
    ROWS,
    TABLE,
    TEXTS,
    TEXTURE,
    TRANSLATION,
    changed,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.makepak import make_pak
from tests.helpers.samples import contents

VIEW = TABLE + ".json"


class Modder:
    def __init__(self, folder, game, *flags):
        self.game, self.folder, self.mod = game, folder / "work", folder / "Mod_P.pak"
        assert invoke("extract", game, self.folder, "--view", "json,png,audio,po", *flags).code == 0

    def edit(self, old, new, path=VIEW):
        (self.folder / path).write_bytes((self.folder / path).read_bytes().replace(old, new))

    def build(self, *flags):
        result = invoke("build", "--force", "--patch", self.folder, self.mod, "--game", self.game, *flags)
        assert result.code == 0, result.err
        return result


@pytest.fixture
def modder(tmp_path):
    return Modder(tmp_path, make_game(tmp_path / "X"))


def test_only_edited_views_enter_the_mod_even_after_an_update(modder):
    modder.edit(b"12.5", b"99.5")
    make_game(modder.game, seed=3, texts={("UI", "Greeting"): "Hallo"})
    modder.build()
    assert contents(modder.mod).keys() == table_files().keys()
    assert rows_of(modder.mod) == changed(Sword_Damage=99.5)


def test_views_that_were_not_edited_stay_out_of_every_later_build(modder):
    modder.edit(b"12.5", b"99.5")
    modder.build()
    make_game(modder.game, seed=3, texts={("UI", "Greeting"): "Hallo"})
    modder.build()
    assert contents(modder.mod).keys() == table_files().keys()


def test_a_build_that_is_installed_under_another_name_hides_no_update(modder):
    modder.edit(b"12.5", b"99.5")
    modder.build()
    modder.mod.rename(modder.game / PAKS / "Other_P.pak")
    make_game(modder.game, rows=changed(Shield_MaxHealth=350))
    modder.build()
    assert rows_of(modder.mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=350)


def install_unrecorded(modder, name):
    """As after a fresh clone, which does not know the builds that were made elsewhere."""
    (modder.game / PAKS / name).parent.mkdir(exist_ok=True)
    modder.mod.rename(modder.game / PAKS / name)
    (modder.folder / ".pakfs/builds.jsonl").unlink()


@pytest.mark.parametrize("name", ["Other_P.pak", "~mods/Other_P.pak"])
def test_an_edit_that_an_unknown_build_has_already_is_still_packed(modder, name):
    modder.edit(b"12.5", b"99.5")
    modder.edit(b"Guten Tag", b"Servus", TRANSLATION + ".po")
    modder.build()
    first = contents(modder.mod)
    install_unrecorded(modder, name)
    modder.build()
    assert contents(modder.mod) == first


def test_an_unknown_build_in_a_mod_folder_hides_no_update_and_keeps_no_old_edit(modder):
    modder.edit(b"12.5", b"99.5")
    modder.edit(b"A sword", b"A blade")
    modder.build()
    install_unrecorded(modder, "~mods/Other_P.pak")
    modder.edit(b"A blade", b"A sword")
    make_game(modder.game, rows=changed(Shield_MaxHealth=350))
    modder.build()
    assert rows_of(modder.mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=350)


@pytest.mark.parametrize("name", ["Theirs_P.pak", "Mod_P.pak"])
def test_a_view_that_was_made_from_a_mod_keeps_what_it_shows(tmp_path, name):
    game = make_game(tmp_path / "X")
    make_pak(game / PAKS / "~mods" / name, table_files(changed(Shield_MaxHealth=5)))
    modder = Modder(tmp_path, game)
    modder.edit(b"12.5", b"99.5")
    for _ in range(2):
        modder.build()
        assert rows_of(modder.mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=5)
        modder.mod.replace(game / PAKS / "~mods/Mod_P.pak")


@pytest.mark.parametrize("deleted", ["DT_Items.uasset", "DT_Items.uexp"])
def test_an_edited_view_of_a_deleted_asset_is_named(modder, deleted):
    modder.edit(b"12.5", b"99.5")
    (modder.folder / VIEW).with_name(".wh." + deleted).touch()
    result = invoke("build", "--patch", modder.folder, modder.mod, "--game", modder.game)
    assert (result.code, modder.mod.exists()) == (5, False)
    assert f"{VIEW}: the mod also deletes {deleted}" in result.err


def test_status_of_an_extracted_folder_lists_only_what_was_edited(modder):
    modder.edit(b"12.5", b"99.5")
    (modder.folder / "Game/new.txt").write_bytes(b"x")
    result = invoke("status", modder.folder)
    assert (result.out.split(), result.err) == (["added", "Game/new.txt", "changed", VIEW], "")


def test_a_reformatted_view_is_no_edit(modder):
    file = modder.folder / VIEW
    file.write_bytes(json.dumps(json.loads(file.read_bytes()), sort_keys=True).encode("utf-16"))
    modder.build()
    assert contents(modder.mod) == {}


def test_an_edit_that_was_built_once_survives_an_update(modder):
    modder.edit(b"12.5", b"99.5")
    modder.build("--dry-run")
    assert not (modder.folder / ".pakfs").exists()
    modder.build()
    make_game(modder.game, rows=changed(Shield_MaxHealth=350))
    assert "warning" not in modder.build().err
    assert rows_of(modder.mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=350)
    assert invoke("extract", modder.game, modder.folder, "--view", "json", "--force").code == 0
    modder.edit(b"350", b"300")
    modder.build()
    assert rows_of(modder.mod) == ROWS


def test_an_edit_survives_an_update_that_comes_before_the_first_build(modder):
    modder.edit(b"12.5", b"99.5")
    modder.edit(b"Guten Tag", b"Servus", TRANSLATION + ".po")
    assert invoke("extract", modder.game, modder.folder, "--view", "json").code == 0
    make_game(modder.game, rows=changed(Shield_MaxHealth=350), texts=TEXTS | {("UI", "Farewell"): "Ade"})
    assert "sets back" not in modder.build().err
    assert rows_of(modder.mod) == changed(Sword_Damage=99.5, Shield_MaxHealth=350)
    assert all(text in invoke("cat", modder.mod, TRANSLATION + ".po").out for text in ("Servus", "Ade"))


def test_extracting_again_shows_the_game_and_not_the_installed_build(modder):
    modder.edit(b"12.5", b"99.5")
    modder.build()
    modder.mod.rename(modder.game / PAKS / "Other_P.pak")
    assert invoke("extract", modder.game, modder.folder, "--view", "json", "--force").code == 0
    assert json.loads((modder.folder / VIEW).read_bytes())[0]["Rows"] == ROWS


def test_an_update_is_not_undone_silently_where_no_text_was_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("pakfs.tools.extract.files.MOST_TEXT_BYTES", 10)
    modder = Modder(tmp_path, make_game(tmp_path / "X"))
    modder.edit(b"12.5", b"99.5")
    make_game(modder.game, rows=changed(Shield_MaxHealth=350))
    assert "changed after this file was extracted" in modder.build().err


def test_two_views_of_one_asset_both_count(tmp_path):
    red = Image.new("RGB", (128, 128), "red")
    modder = Modder(tmp_path, make_game(tmp_path / "X"))
    (modder.folder / (TEXTURE + ".png")).write_bytes(maketexture.png_of(red))
    modder.edit(b"\n", b"\r\n", TEXTURE + ".json")
    modder.build()
    assert sorted(contents(modder.mod)) == [
        TEXTURE.replace(".uasset", one) for one in (".uasset", ".ubulk", ".uexp")
    ]
    assert Image.open(io.BytesIO(invoke("cat", modder.mod, TEXTURE + ".png").raw)).tobytes() == red.tobytes()


def test_the_folder_remembers_its_mappings(tmp_path):
    (usmap := tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    modder = Modder(tmp_path, make_game(tmp_path / "X", table_files(unversioned=True)), "--mappings", usmap)
    modder.edit(b"12.5", b"99.5")
    modder.build()
    assert rows_of(modder.mod, mappings=usmap) == changed(Sword_Damage=99.5)
    usmap.unlink()
    result = invoke("build", "--force", "--patch", modder.folder, modder.mod, "--game", modder.game)
    assert (result.code, "--mappings" in result.err) == (5, True)


def test_a_view_that_replaces_one_made_without_mappings_counts_whole(tmp_path):
    (usmap := tmp_path / "X.usmap").write_bytes(makeprops.table_mappings(ROWS))
    modder = Modder(tmp_path, make_game(tmp_path / "X", {INI: b""}))
    make_game(modder.game, table_files(unversioned=True))
    assert invoke("extract", modder.game, modder.folder, "--view", "json").code != 0
    document = json.loads(invoke("cat", modder.game, VIEW, "--mappings", usmap).raw)
    del document[0]["Rows"]["Shield"]
    (modder.folder / VIEW).write_text(json.dumps(document))
    modder.build("--mappings", usmap)
    assert rows_of(modder.mod, mappings=usmap) == {"Sword": ROWS["Sword"]}


def test_delete_records_survive_extract_and_show_in_diff(tmp_path):
    for name, deleted in ("A_P.pak", "Game/Content/a.txt"), ("B_P.pak", "Game/Content/b.txt"):
        with pakfs.create(tmp_path / name) as pak:
            pak.add("Game/Content/kept.txt", b"x")
            pak.delete(deleted)
    assert invoke("extract", tmp_path / "A_P.pak", tmp_path / "out").code == 0
    assert invoke("build", tmp_path / "out", tmp_path / "C_P.pak").code == 0
    assert invoke("diff", tmp_path / "A_P.pak", tmp_path / "C_P.pak").code == 0
    result = invoke("diff", tmp_path / "C_P.pak", tmp_path / "B_P.pak", "--json")
    found = json.loads(result.out)
    assert (result.code, found["restored"], found["deleted"]) == (
        1,
        ["Game/Content/a.txt"],
        ["Game/Content/b.txt"],
    )


def test_which_answers_for_a_view_with_its_asset(tmp_path):
    result = invoke("which", make_game(tmp_path / "X"), TABLE + ".json", "--json")
    assert [one["path"] for one in json.loads(result.out)["paths"]] == [TABLE]


def test_an_edit_survives_new_mappings_that_have_another_case(tmp_path):
    usmap = tmp_path / "X.usmap"
    usmap.write_bytes(makeprops.table_mappings(ROWS))
    modder = Modder(tmp_path, make_game(tmp_path / "X", table_files(unversioned=True)), "--mappings", usmap)
    modder.edit(b"12.5", b"99.5")
    make_game(modder.game, table_files(changed(Shield_Damage=2.0), unversioned=True))
    (newer := tmp_path / "New.usmap").write_bytes(usmap.read_bytes().replace(b"Damage", b"damage"))
    assert "Damage" not in modder.build("--mappings", newer).err
    assert rows_of(modder.mod, mappings=usmap) == changed(Sword_Damage=99.5, Shield_Damage=2.0)

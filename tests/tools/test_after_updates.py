"""What was made before an update, and meets the game only after it; or beside another mod."""

import json
import os

import pytest
from PIL import Image

from tests.helpers.built import build, contents
from tests.helpers.cli import invoke
from tests.helpers.games import PAKS, TABLE, TEXTURE, changed, game_files, make_game, rows_of, table_files
from tests.helpers.makecode import door
from tests.helpers.makepak import make_pak
from tests.helpers.modders import VIEW, Modder, tick, with_values
from tests.helpers.modding import legacy
from tests.helpers.overlays import write
from tests.helpers.trees import write_tree

UPDATE = f"{PAKS}/pakchunk0-Windows_0_P.pak"


@pytest.mark.linux
def test_an_old_edit_that_is_moved_into_a_mount_may_set_back_the_update(tmp_path):
    modder = Modder(tmp_path)
    old = with_values(modder.present_view(), Sword_Damage=9.0)
    modder.update(changed(Shield_MaxHealth=777))
    with modder.mounted() as tree:
        write(tree, VIEW, old)
        tree.set_times(VIEW, None, 10**18)  # as `mv`, `cp -p` and `rsync -a` do
    assert "may set back an update" in (err := modder.build()) and "Rows.Shield.MaxHealth" in err
    tick()
    os.utime(modder.file)
    assert "warning" not in modder.build()


def test_a_copy_gets_its_parts_from_under_an_update(tmp_path):
    game, pak, copy = make_game(tmp_path / "X"), tmp_path / "Mod_P.pak", "Game/Content/DT_Two.uasset"
    write_tree(tmp_path / "work", {copy: table_files()[TABLE]})
    make_pak(game / UPDATE, table_files(changed(Sword_Title="A much longer sword")))
    build(tmp_path / "work", pak, "--game", game)
    assert rows_of(pak, path=copy) == changed()


def merge_messages(folder, old, new, mods):
    make_pak(make_game(folder / "X", old) / UPDATE, new)
    paks = [folder / f"Mod{number}_P.pak" for number in range(len(mods))]
    for pak, files in zip(paks, mods, strict=True):
        make_pak(pak, files)
    return invoke("merge", *paks, folder / "Both_1_P.pak", "--game", folder / "X").err


def test_a_merge_says_that_it_sets_back_a_constant(tmp_path):
    def files(*values):
        maker = door(*values)
        return maker.package.files(maker.parts())

    err = merge_messages(tmp_path, files(5.0), files(9.0), [files(5.0, "Shut"), files(9.0, "Closed")])
    assert "sets back" in err and "1 place (Use.constant" in err and "as in Mod0_P.pak;" in err


def test_a_merge_says_that_it_sets_back_pixels(tmp_path):
    game, pak = make_game(tmp_path / "Old"), tmp_path / "Old_P.pak"
    view = invoke("cat", game, f"{TEXTURE}.json").raw.replace(b'"X": 128', b'"X": 64')
    build(write_tree(tmp_path / "work", {f"{TEXTURE}.json": view}), pak, "--game", game)
    err = merge_messages(tmp_path, game_files(), game_files(seed=1), [contents(pak), game_files(seed=2)])
    assert "sets back" in err and "such as pixels" in err and "as in Mod0_P.pak;" in err


def test_a_build_names_the_mod_whose_asset_it_refers_to(tmp_path):
    files = legacy("/Game/User", "4.27", uses=["/Game/Theirs"])
    game, pak = make_game(tmp_path / "X"), tmp_path / "Mod_P.pak"
    make_pak(game / PAKS / "~mods/Other_P.pak", files | legacy("/Game/Theirs", "4.27"))
    work = write_tree(tmp_path / "work", {"Game/Content/Mine.uasset": files["Game/Content/User.uasset"]})
    err = build(work, pak, "--game", game).err
    assert "refers to /Game/Theirs, which the game lacks; players need Other_P.pak too" in err
    write_tree(work, legacy("/Game/Theirs", "4.27", b"mine"))
    assert "players need" not in build(work, pak, "--game", game, "--force").err


def test_status_says_that_a_copy_has_lost_its_original(tmp_path):
    work = write_tree(tmp_path / "work", {"Game/Content/DT_Two.uasset": table_files()[TABLE]})
    game = make_game(tmp_path / "X", rows=changed(Sword_Title="A much longer sword"))
    assert "copy all parts of the asset again" in invoke("status", work, "--game", game).err


def test_an_edited_view_of_a_new_texture_follows_its_picture(tmp_path):
    game, pak, new = make_game(tmp_path / "X"), tmp_path / "Mod_P.pak", "Game/Content/UI/T_New.uasset"
    work = tmp_path / "work"
    (work / new).parent.mkdir(parents=True)
    Image.new("RGB", (16, 16)).save(work / f"{new}.png")
    build(work, pak, "--patch", "--game", game)
    (work / f"{new}.json").write_bytes(invoke("cat", pak, f"{new}.json").raw.replace(b'"X": 16', b'"X": 5'))
    build(work, pak, "--patch", "--game", game, "--force")
    Image.new("RGB", (32, 32)).save(work / f"{new}.png")
    assert "Properties.ImportedSize.Y" in build(work, pak, "--patch", "--game", game, "--force").err
    assert json.loads(invoke("cat", pak, f"{new}.json").raw)[0]["Properties"]["ImportedSize"]["Y"] == 32

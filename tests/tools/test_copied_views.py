"""Views that came along with an asset: with a copy of it, or inside an archive."""

import json
import shutil

import pytest

import pakfs
from tests.helpers.built import build
from tests.helpers.cli import invoke
from tests.helpers.games import TABLE, changed, make_container_game, make_game, rows_of, table_files
from tests.helpers.makepak import make_pak
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.modders import VIEW, with_values
from tests.helpers.trees import write_tree

COPY = TABLE.replace("DT_Items", "DT_Two")


@pytest.mark.parametrize("make", [make_game, make_container_game])
def test_a_view_that_is_copied_with_its_asset_is_renamed_too(tmp_path, make):
    game, work, pak = make(tmp_path / "X"), tmp_path / "work", tmp_path / "Mod_P.pak"
    invoke("extract", game, work, "--view", "raw,json")
    shutil.copy(work / TABLE, work / COPY)
    (work / f"{COPY}.json").write_bytes(with_values((work / VIEW).read_bytes(), Sword_Damage=9.0))
    assert "renamed too" in build(work, pak, "--patch", "--game", game).err
    with pakfs.open([game, pak]) as modded:
        [table] = modded.load("/Game/Items/DT_Two")
    assert (table["Name"], table["Rows"]) == ("DT_Two", changed(Sword_Damage=9.0))
    assert invoke("check", pak, game).code == 0


@pytest.mark.parametrize("name", ["B", "Other/A"])
def test_the_sub_objects_of_such_a_view_follow(tmp_path, name):
    maker = PropertyMaker(Types({"Thing": {"Size": "Int"}}), "/Game/A", "4.27")
    maker.export("A", "/Script/Game.Thing", {"Size": 1})
    maker.export("Part", "/Script/Game.Thing", {"Size": 2}, outer=1)
    files = maker.package.files(maker.parts())
    game, pak = make_game(tmp_path / "X", files), tmp_path / "Mod_P.pak"
    view = invoke("cat", game, "Game/Content/A.uasset.json").raw.replace(b'"Size": 2', b'"Size": 3')
    path = f"Game/Content/{name}.uasset"
    write_tree(tmp_path / "work", {path: files["Game/Content/A.uasset"], f"{path}.json": view})
    build(tmp_path / "work", pak, "--game", game)
    part = json.loads(invoke("cat", pak, f"{path}.json").raw)[1]
    assert (part["Outer"], part["Properties"]) == (f"/Game/{name}.{name[-1]}", {"Size": 3})


def test_a_view_that_changes_an_asset_of_its_own_archive_is_named(tmp_path):
    game, old, new = make_game(tmp_path / "X"), tmp_path / "Old_P.pak", tmp_path / "New_P.pak"
    make_pak(old, table_files(changed(Sword_Damage=9.0)) | {VIEW: invoke("cat", game, VIEW).raw})
    assert "compiled over the asset beside it" in build(old, new, "--game", game).err
    assert "warning" not in build(old, new, "--game", game, "--force", "--exclude", "*.json").err
    assert rows_of(new) == changed(Sword_Damage=9.0)

"""Structural edits of real packages, and the manual's recipe for a new item."""

import json
import random
import shutil

import pytest

import pakfs
from pakfs.assets.document.documents import Documents
from pakfs.assets.package import PackageLoader
from tests.helpers import games, maketexture, manual, real_assets
from tests.helpers.cli import invoke
from tests.helpers.json_cases import Case
from tests.helpers.judges import container_problems, judge, shared, store_entries
from tests.helpers.makeasset import package_id
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.needs import need_program


def by_name(document):
    return sorted(document, key=lambda each: (each.get("Outer", ""), each["Name"]))


def judged(case, document):
    """Return the case after an edit, which must read back and pass the judge."""
    parts = case.compile(document).parts
    after = Case(case.codec, case.asset.with_parts(parts))
    assert by_name(after.document()) == by_name(document)
    files = parts[".uasset"], parts[".uexp"]
    assert judge("check_package").problems(*files) == judge("check_package").unlike_cooker(*files) == []
    return after


def without(value, path):
    if isinstance(value, dict):
        return {key: without(member, path) for key, member in value.items()}
    if isinstance(value, list):
        return [without(element, path) for element in value if element != path]
    return None if value == path else value


def test_widgets_are_removed_from_real_blueprints_and_added_again():
    resolver = real_assets.archive_resolver(shared("assets/packages/mods/drg-mods/sandboxutilities_P.pak"))
    documents, chance, count = Documents(PackageLoader(resolver)), random.Random(23), 0
    for path in chance.sample(sorted(path for path in resolver.files if path.endswith(".uasset")), 40):
        case = Case(documents, resolver.asset(path))
        document = case.document()
        texts = [each for each in document if each["Type"] == "TextBlock"]
        if texts and len(document) < 60:
            text = chance.choice(texts)
            rest = [each for each in document if each is not text]
            judged(judged(case, without(rest, f"{text['Outer']}.{text['Name']}")), document)
            count += 1
    assert count >= 8


def test_a_sound_cue_of_a_container_gains_a_node_with_another_sound(tmp_path):
    pytest.importorskip("ooz")
    game = shared("assets/packages/ue5.8/iostore")
    mappings = min(shared("assets/packages/ue5.8/usmap").glob("CUE*.usmap"))
    path, sound = "CUE4ParseFixtures/Content/Fixtures/Audio/SC_Fixture.uasset.json", "SW_Format_PCM"
    cue = json.loads(invoke("cat", game, path, "--mappings", mappings).raw)
    nodes, outer = cue[1]["Properties"]["ChildNodes"], cue[1]["Outer"]
    del cue[2], nodes[0]
    for name in ("Left", "Right"):
        nodes.append(f"{outer}:{name}")
        values = {"SoundWaveAssetPtr": f"/Game/Fixtures/Audio/{sound}.{sound}"}
        cue.append({"Type": "SoundNodeWavePlayer", "Name": name, "Outer": outer, "Properties": values})
    (tmp_path / "mod" / path).parent.mkdir(parents=True)
    (tmp_path / "mod" / path).write_text(json.dumps(cue))
    utoc = tmp_path / "Cue_P.utoc"
    result = invoke("build", tmp_path / "mod", utoc, "--game", game, "--mappings", mappings)
    assert result.code == 0, result.err
    with pakfs.open([game, utoc], views=["json"], mappings=mappings) as modded:
        assert by_name(json.loads(modded.read_bytes(path))) == by_name(cue)
    assert container_problems(utoc) == []
    (entry,) = store_entries(utoc).values()
    assert package_id(f"/Game/Fixtures/Audio/{sound}") in entry["imported_packages"]


def test_the_case_of_a_reference_to_another_asset(tmp_path):
    folder = shutil.copytree(shared("asset-cases/reference-to-another-asset"), tmp_path / "case")
    case = json.loads((folder / "case.json").read_bytes())
    assert invoke("build", folder / "mod", tmp_path / "M_P.pak", "--game", folder / "game").code == 0
    assert games.rows_of(tmp_path / "M_P.pak", path=case["path"]) == case["rows"]


def test_an_edit_may_refer_to_what_other_edits_of_the_mod_make(tmp_path):
    types = Types({"Item": {"Icon": "Object", "Picture": "SoftObject"}})
    files, new = games.game_files(), "/Game/UI/T_New.T_New"
    for name in "AB":
        maker = PropertyMaker(types, f"/Game/{name}")
        maker.export(name, "/Script/Game.Item", {"Icon": None, "Picture": None})
        files |= maker.package.files(maker.parts())
    game, content = games.make_game(tmp_path / "game", files), tmp_path / "mod/Game/Content"
    (content / "UI").mkdir(parents=True)
    (content / "UI/T_New.uasset.png").write_bytes(maketexture.png_of(manual.PAINTED))
    edits = {
        "A": [{"Type": "Item", "Name": "A", "Properties": {"Icon": "/Game/B.Second", "Picture": new}}],
        "B": [{"Type": "Item", "Name": name, "Properties": {"Icon": new}} for name in ("B", "Second")],
    }
    for name, document in edits.items():
        (content / f"{name}.uasset.json").write_text(json.dumps(document))
    result = invoke("build", tmp_path / "mod", tmp_path / "M_P.pak", "--game", game)
    assert result.code == 0 and "neither" not in result.err, result.err
    for name, document in edits.items():
        assert (
            json.loads(invoke("cat", tmp_path / "M_P.pak", f"Game/Content/{name}.uasset.json").raw)
            == document
        )


def test_the_manuals_recipe_for_a_new_item(follow, home):
    need_program("jq")
    types = Types({"DataTable": {"RowStruct": "Object"}, "ItemRow": {"Damage": "Float", "Icon": "Object"}})
    maker, sword = PropertyMaker(types, "/Game/Items/DT_Items"), "/Game/UI/T_Sword.T_Sword"
    maker.package.ref(sword, "/Script/Engine.Texture2D")
    rows = maker.rows("ItemRow", {"Sword": {"Damage": 12.5, "Icon": sword}})
    maker.export("DT_Items", "/Script/Engine.DataTable", {"RowStruct": "/Script/Game.ItemRow"}, rows)
    game = games.make_game(home / "Games/X", manual.GAME | maker.package.files(maker.parts()))
    (home / "axe.png").write_bytes((home / "sword.png").read_bytes())
    follow("docs/guide.md", "Add an item")
    assert games.rows_of(game, home / "Axe_P.pak")["Axe"] == {"Damage": 20, "Icon": "/Game/UI/T_Axe.T_Axe"}
    assert invoke("check", home / "Axe_P.pak", game).code == 0
    assert invoke("cat", home / "Axe_P.pak", "Game/Content/UI/T_Axe.uasset.png").code == 0

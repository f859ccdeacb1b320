"""Edits as published mods have them, compiled onto a game of which little is at hand."""

import struct

import pytest

from pakfs.assets.document.donors import class_of_import
from pakfs.assets.package import PackageLoader, to_zen
from pakfs.assets.source import Asset
from pakfs.unreal.engine import Engine
from tests.helpers.json_cases import Case, case_of, table
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.weapons import GUN, HIT, TYPES, asset, blueprint, built, gun, upgrade, with_values


def last_import(case, typed):
    """Return the path and the class of what a typed reference imports, and the warnings."""
    compiled = case.compile(with_values(case, Icon=typed))
    package = PackageLoader().parse(case.asset.with_parts(compiled.parts))
    ref = -package.import_count
    return package.object_path(ref), class_of_import(package, ref), " ".join(compiled.warnings)


@pytest.mark.parametrize(
    ("typed", "path", "class_path"),
    [
        ("Blueprint'/Game/B.B'", "/Game/B.B_C", "/Script/Engine.BlueprintGeneratedClass"),
        (
            "/Script/UMGEditor.WidgetBlueprint'/Game/B.B'",
            "/Game/B.B_C",
            "/Script/UMG.WidgetBlueprintGeneratedClass",
        ),
        ("Class'/Game/B.B_C'", "/Game/B.B_C", "/Script/Engine.BlueprintGeneratedClass"),
        ("B_C'/Game/B.Default__B_C'", "/Game/B.Default__B_C", "/Game/B.B_C"),
        ("Perk'/Script/Game.Default__Perk'", "/Script/Game.Default__Perk", "/Script/Game.Perk"),
        ("Weapon'/Game/B.B'", "/Game/B.B", "/Script/Game.Weapon"),
    ],
)
def test_an_absent_target_gets_the_class_that_the_cooker_would_write(typed, path, class_path):
    *imported, warnings = last_import(gun(), typed)
    assert imported == [path, class_path] and "taken to be" not in warnings


def test_a_guessed_module_gets_a_warning():
    assert "its class is taken to be /Script/Engine.Perk" in last_import(gun(), "Perk'/Game/B.B'")[2]


def test_a_copied_blueprint_is_its_class():
    path, _, warnings = last_import(gun(blueprint("B", {})), "/Script/Engine.Blueprint'/Game/B.B'")
    assert path == "/Game/B.B_C" and "neither" not in warnings


def test_an_asset_is_never_imported_as_a_package():
    case = gun()
    assert "neither the game nor the mod" in case.problems(with_values(case, Icon="Package'/Game/B'"))[0]


def test_a_row_struct_with_its_class_is_no_change():
    case = table()
    document = with_values(case, RowStruct="ScriptStruct'/Script/Game.ItemRow'")
    assert case.compile(document).parts == {}


@pytest.mark.parametrize("name", ["G\0n", "\0\0\0", "...", "/un", "None"])
def test_an_asset_is_switched_off_by_any_garbled_name(name):
    case = gun()
    document = case.document()
    document[0]["Name"] = name
    assert "no longer find it" in case.compile(document).warnings[0]
    assert case.patched(document).document()[0]["Name"] == name


def test_new_objects_keep_their_order():
    case = gun()
    document = [*case.document(), upgrade("Lens", f"{GUN}:Scope"), upgrade("Laser")]
    assert case.patched(document).document() == document


def test_an_import_whose_package_is_lost_on_the_way_to_ue4_gets_a_warning():
    maker = PropertyMaker(TYPES, "/Game/Gun")
    maker.export("Gun", "/Script/Game.Weapon", {"Icon": "/Unknown.#af65802fee93509a"})
    legacy = Asset.of(maker.package.path, maker.parts())
    (warning,) = to_zen(PackageLoader(), legacy, Engine(4, 27)).warnings
    assert "#af65802fee93509a: its package is not known" in warning


def test_classes_whose_names_start_alike_look_related():
    types = Types({"SoundNodeMixer": {"Children": "Int"}, "SoundNodeDelay": {"Children": "Int"}})
    own, other = PropertyMaker(types, "/Game/A"), PropertyMaker(types, "/Game/B")
    own.export("A", "/Script/Engine.SoundNodeMixer", {})
    other.export("B", "/Script/Engine.SoundNodeDelay", {"Children": 1})
    case = case_of(own, other)
    assert "only looks related" in built(case, with_values(case, Children=2))[0]


def test_an_object_of_another_class_keeps_what_only_its_old_class_shows():
    case = gun(asset("/Game/Luck.Luck", "Perk", {"Cost": 9}))
    document = case.document()
    document[1]["Type"] = "Perk"
    (warning,) = built(case, document)
    assert warning.startswith("Scope: Properties.Icon: its type is taken from a Upgrade")


def test_a_value_that_does_not_fit_a_doubtful_type_is_told_where_that_is_from():
    case = gun(asset("/Game/Pump.Pump", "Shotgun", {"Ammo": 2, "Sound": HIT}))
    doubt, problem = case.problems(with_values(case, Ammo=0.5))
    assert "taken from a Shotgun" in doubt and "expected a whole number" in problem


def test_an_object_is_removed_from_a_mod_whose_exports_share_dependencies():
    case = gun()
    header = PackageLoader().parse(case.asset).header
    first = header.layouts.exports.pack(*header.exports[0])
    counts = struct.pack("<5i", 0, 0, header.summary["dependency_count"], 0, 0)
    shared = header.data.replace(first, first[:-20] + counts)
    case = Case(case.codec, case.asset.with_parts({".uasset": shared}))
    document = with_values(case, Upgrades=[f"{GUN}:Scope"])[:2]
    assert case.patched(document).document() == document


@pytest.mark.parametrize("path", ["Gun_2.uasset", "Game/Plugins/Folder/Content/Far/Gun_2.uasset"])
def test_a_package_with_a_number_knows_its_name_where_its_path_does_not(path):
    maker = PropertyMaker(TYPES, "/Plugin/Far/Gun_2")
    maker.export("Gun_2", "/Script/Game.Weapon", {})
    assert PackageLoader().parse(Asset.of(path, maker.parts())).name == "/Plugin/Far/Gun_2"

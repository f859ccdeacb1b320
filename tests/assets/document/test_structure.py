"""Edits of a JSON view that change a package's structure: references, objects and new properties."""

import copy
import random
import struct

import pytest

from pakfs.assets.document.decoding import DecodedPackage
from tests.helpers.json_cases import FORMS, case_of, every_form
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.weapons import (
    GUN,
    HIT,
    NEW,
    OLD,
    TYPES,
    asset,
    blueprint,
    built,
    gun,
    upgrade,
    with_values,
)

tagged_forms = pytest.mark.parametrize("form", [FORMS["4.27"], FORMS["5.1-zen"], FORMS["5.5"]], ids=str)


@every_form
@pytest.mark.parametrize(
    "typed", [NEW, NEW.lower(), "/Game/UI/T_New", f"Texture2D'{NEW}'", f"/Script/Engine.Texture2D'\"{NEW}\"'"]
)
def test_a_reference_may_point_at_any_asset(form, typed):
    case = gun(**form)
    assert built(case, with_values(case, Icon=typed), with_values(case, Icon=NEW)) == []


def test_a_package_that_is_imported_stands_for_itself_with_a_warning():
    case = gun()
    (warning,) = built(case, with_values(case, Icon="/Game/UI/T_Old"))
    assert warning.endswith(f'the asset would be "{OLD}"')


def test_a_missing_target_is_an_error_with_offers_or_with_its_class_a_warning():
    case = gun()
    for typed in ("/Game/UI/T_Nwe.T_Nwe", "/Game/Icons/T_New.T_New", "/Game/UI/T_New.T_Nwe"):
        (problem,) = case.problems(with_values(case, Icon=typed))
        assert problem.startswith("Gun: Properties.Icon: neither the game nor") and f"mean {NEW}" in problem
    path = "/Game/DLC/T_Far.T_Far"
    (warning,) = built(case, with_values(case, Icon=f"Texture2D'{path}'"), with_values(case, Icon=path))
    assert warning.startswith(f"Gun: Properties.Icon: neither the game nor the mod has {path}")


@every_form
def test_a_target_that_is_not_at_hand_is_found_once_it_is(form):
    case, path = gun(**form), "/Game/DLC/T_Far.Picture"
    compiled = case.compile(with_values(case, Icon=f"Texture2D'{path}'"))
    assert "neither the game nor the mod has" in compiled.warnings[0]
    complete = gun(asset(path, "Texture2D", **form), **form)
    assert complete.codec.document(complete.asset.with_parts(compiled.parts))[0]["Properties"]["Icon"] == path


@every_form
def test_a_target_of_another_class_gets_a_warning(form):
    case = gun(**form)
    assert built(case, with_values(case, Icon=HIT)) == [
        "Gun: Properties.Icon: S_Hit is of the class SoundWave, but the old value was of Texture2D"
    ]


def test_only_a_changed_soft_path_to_nowhere_gets_a_warning():
    case = gun(values={"Sound": "/Game/Cut/S_Gone.S_Gone"})
    assert built(case, with_values(case, Icon=None)) == []
    assert (
        built(case, with_values(case, Sound=f"SoundWave'{HIT}'"), with_values(case, Icon=OLD, Sound=HIT))
        == []
    )
    (warning,) = built(case, with_values(case, Sound="/Game/S_Hti.S_Hti"))
    assert warning.endswith('has the package "/Game/S_Hti"')


@every_form
def test_the_order_of_objects_is_no_edit(form):
    case = gun(**form)
    assert case.compile(case.document()[::-1]).parts == {}


@every_form
def test_objects_are_added_with_the_hidden_data_of_their_class(form):
    case = gun(**form)
    document = with_values(case, Upgrades=[f"{GUN}:Laser", f"{GUN}:Scope", f"{GUN}:Grip"])
    inner = upgrade("Lens_0", f"{GUN}:Laser", Cost=4, Icon=OLD)
    document = [inner, upgrade("Laser", Cost=3, Icon=NEW, Next=f"{GUN}:Laser.Lens_0"), *document]
    assert built(case, document) == []
    decoded = DecodedPackage.of(case.codec._library, case.patched(document).asset)
    assert [decoded.own_data(index) for index in (3, 4)] == [b"\5\0"] * 2


@every_form
def test_an_object_is_removed_once_nothing_refers_to_it(form):
    case = gun(**form)
    document = case.document()
    del document[1]
    assert case.problems(document) == [
        f'Gun: Properties.Upgrades[0]: refers to "{GUN}:Scope", which the edit removes; '
        "remove this too, or make it null"
    ]
    del document[0]["Properties"]["Upgrades"][0]
    assert built(case, document) == []


@every_form
def test_a_lone_removed_and_added_object_are_a_rename(form):
    case = gun(**form)
    document = case.document()
    document[2]["Name"] = "Stock"
    wanted = copy.deepcopy(document)
    wanted[0]["Properties"]["Upgrades"][1] = wanted[2]["Properties"]["Next"] = f"{GUN}:Stock"
    assert built(case, wanted) == built(case, document, wanted) == []  # references may follow, or stay


def test_renaming_an_asset_takes_its_objects_along_and_warns():
    case = gun()
    document = case.document()
    document[0]["Name"] = "Off"
    assert [each.get("Outer") for each in case.patched(document).document()] == [None, *["/Game/Gun.Off"] * 2]
    assert "other assets no longer find it" in case.compile(document).warnings[0]


@every_form
def test_a_class_that_only_another_package_has_is_added_or_replaces_one(form):
    case = gun(asset("/Game/Far/Perk.Perk", "Perk", {"Cost": 9}, bytes(4), **form), **form)
    document = [*case.document(), upgrade("Luck", type_="Perk", Cost=1)]
    document[1] = upgrade("Scope", type_="Perk", Cost=2)
    assert built(case, document) == [f"Luck: nothing refers to this new object; its path is {GUN}:Luck"]


def test_a_zen_package_finds_a_class_of_the_engine_with_no_global_container():
    form = {"engine": "5.3", "zen": True}
    case = gun(asset("/Game/Cue.Cue", "SoundCue", **form), **form)
    case.codec._library.loader.resolver._script_objects = None
    case.codec._library.loader._script_objects = None
    document = [*case.document(), upgrade("Click", type_="SoundCue")]
    assert case.patched(document).document() == document


def test_hidden_data_with_another_packages_numbers_is_refused_by_name():
    def after(maker):
        return maker.name("Secret") + struct.pack("<i", maker.package.ref(NEW))

    case = gun(asset("/Game/Perk.Perk", "Perk", after=after))
    (problem,) = case.problems([*case.document(), upgrade("Luck", type_="Perk")])
    assert problem.startswith("Luck: a Perk has data beyond its properties") and "/Game/Perk.Perk" in problem


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (upgrade("Run", type_="Function"), "Run: a Function cannot be added"),
        (upgrade("B_C", type_="BlueprintGeneratedClass"), "B_C: a BlueprintGeneratedClass cannot be added"),
        (upgrade("A", type_="Upgarde"), 'A: no object in the package or the game is a "Upgarde"'),
        (upgrade("scope"), "scope: Name: another object of the same outer has this name"),
        (upgrade("A.B"), "A.B: an object cannot be named"),
        (upgrade("A", "Gun"), f'A: Outer: no object here has the path "Gun"; did you mean "{GUN}"?'),
        ({"Name": "A"}, "A: Type: is missing"),
        (upgrade("A") | {"Rows": {}}, "A: Rows: cannot be added"),
        (3, "object 3: expected an object, got 3"),
    ],
)
def test_what_cannot_be_added_is_refused_with_its_place(new, message):
    case = gun()
    (problem,) = case.problems([*case.document(), new])
    assert problem.startswith(message)


@every_form
def test_a_wave_players_hidden_reference_follows_its_sound(form):
    maker = PropertyMaker(TYPES, "/Game/Cue", **form)
    maker.export("Cue", "/Script/Engine.SoundCue", {"FirstNode": 2})
    wave = b"\1\0" + struct.pack("<i", maker.package.ref(HIT, "/Script/Engine.SoundWave"))
    maker.export("Player", "/Script/Engine.SoundNodeWavePlayer", {"SoundWaveAssetPtr": HIT}, wave, outer=1)
    maker.package.ref("/Script/Engine.Default__SoundNodeWavePlayer", "/Script/Engine.SoundNodeWavePlayer")
    miss = "/Game/S_Miss.S_Miss"
    case = case_of(maker, asset(HIT, "SoundWave", **form), asset(miss, "SoundWave", **form))
    document = case.document()
    document.append(document[1] | {"Name": "Second"})
    document[1]["Properties"] = {"SoundWaveAssetPtr": miss}
    decoded = DecodedPackage.of(case.codec._library, case.patched(document).asset)
    refs = [struct.unpack("<2xi", decoded.own_data(index))[0] for index in (1, 2)]
    assert list(map(decoded.package.object_path, refs)) == [miss, HIT]


@tagged_forms
def test_a_new_property_takes_its_type_from_another_package(form):
    stats = {"Power": 2.0, "Note": "a"}
    values = {"Ammo": 6, "Automatic": True, "Offset": {"X": 1.0, "Y": 2.0, "Z": 3.0}, "Slots[2]": 1}
    values |= {"Stats": [stats], "Tints": [{"Key": "Day", "Value": stats}]}
    car = asset("/Game/Car.Car", "Vehicle", {"Ammo": 0.5}, **form)
    case = gun(car, asset("/Game/Far/Rifle.Rifle", "Weapon", values, **form), **form)
    assert built(case, with_values(case, **values | {"Automatic": False})) == []
    assert "expected a whole number" in case.problems(with_values(case, Ammo=0.5))[0]


@tagged_forms
def test_an_empty_array_gains_structs_whose_members_only_another_package_has(form):
    stats = [{"Power": 2.0, "Note": "a"}]
    case = gun(asset("/Game/Far.Far", "Shotgun", {"Stats": stats}, **form), values={"Stats": []}, **form)
    assert built(case, with_values(case, Stats=stats)) == []


def test_a_class_that_only_looks_related_gets_a_warning_and_a_stranger_is_refused():
    car = asset("/Game/Car.Car", "Vehicle", {"Ammo": 0.5, "Wheels": 4})
    case = gun(car, asset("/Game/Pump.Pump", "Shotgun", {"Ammo": 2, "Sound": HIT}))
    (warning,) = built(case, with_values(case, Ammo=8))
    assert warning.startswith("Gun: Properties.Ammo: its type is taken from a Shotgun in /Game/Pump")
    assert "its type is unknown" in case.problems(with_values(case, Wheels=3))[0]


def test_of_classes_that_look_related_the_one_with_most_in_common_counts():
    types = Types(TYPES.structs | {"Cart": {"Ammo": "Float", "Icon": "Object", "Sound": "SoftObject"}})
    cart = PropertyMaker(types, "/Game/Cart")
    cart.export("Cart", "/Script/Game.Cart", {"Ammo": 0.5, "Icon": None})
    case = gun(cart, asset("/Game/Pump.Pump", "Shotgun", {"Ammo": 2, "Sound": HIT, "Icon": None}))
    assert "taken from a Shotgun" in built(case, with_values(case, Ammo=8))[0]
    case = gun(cart, asset("/Game/Pump.Pump", "Shotgun", {"Ammo": 2, "Sound": HIT}))
    assert "its type is unknown" in case.problems(with_values(case, Ammo=8))[0]


@pytest.mark.parametrize(
    "values", [{"Stats": [{"Power": 2.0, "Note": "a"}]}, {"Tints": [{"Key": "Day", "Value": {"Note": "a"}}]}]
)
def test_a_maps_unnamed_struct_gains_a_member_that_a_like_struct_has(values):
    tints = [{"Key": "Day", "Value": {"Power": 1.0}}]
    case = gun(asset("/Game/Pump.Pump", "Shotgun", values), values={"Tints": tints})
    tints[0]["Value"]["Note"] = "b"
    assert any("only looks related" in warning for warning in built(case, with_values(case, Tints=tints)))


def test_a_blueprint_inherits_from_its_cpp_parent_but_not_from_its_siblings():
    case = case_of(blueprint("A", {}), blueprint("B", {"Ammo": 3, "Own": 1}, {"Own": "Int"}))
    document = case.document()
    document[1]["Properties"] = {"Ammo": 9}
    assert built(case, document) == []
    document[1]["Properties"] = {"Own": 9}
    (problem,) = case.problems(document)
    assert "no such property" not in problem and "mappings would tell" in problem
    assert "cannot be removed" in case.problems(case.document()[:1])[0]
    document = case.document()
    document[0]["Name"] = "Off_C"
    assert case.patched(document).document()[1]["Type"] == "Off_C"
    document[1] |= {"Type": "Off_C", "Name": "Default__Off_C"}
    assert case.patched(document).document() == document


def test_before_4_25_a_blueprints_variables_tell_the_types_of_its_defaults():
    types = Types({"A_C": {}})
    maker, parent = PropertyMaker(types, "/Game/A", engine="4.18"), "/Script/Game.Weapon"
    definition = struct.pack("<7i", maker.package.ref(parent), 1, 3, 0, 0, 0, 0)
    maker.export("A_C", "/Script/Engine.BlueprintGeneratedClass", {}, definition, parent=parent)
    maker.export("Default__A_C", 1, {}, flags=0x39)
    variable = struct.pack("<iQ", 1, 5) + maker.name("None") + b"\0"
    maker.export("Speed", "/Script/CoreUObject.FloatProperty", {}, variable, outer=1)
    case = case_of(maker)
    document = case.document()
    document[1]["Properties"] = {"Speed": 1.5}
    assert built(case, document) == []


def edit_structure(document, chance):
    """Add, remove or rename an object, or point a reference elsewhere."""
    paths = {GUN: document[0]}
    for each in document[1:]:
        paths[each["Outer"] + ":."[":" in each["Outer"]] + each["Name"]] = each
    path, name = chance.choice(list(paths)), f"Part_{chance.randrange(10**6)}"
    action = chance.choice(["add", "add", "point", "remove", "rename"] if path != GUN else ["add"])
    if action == "add":
        document.append(upgrade(name, path, Cost=chance.randrange(9), Next=chance.choice(list(paths))))
        document[0]["Properties"]["Upgrades"].append(path + ":."[":" in path] + name)
    elif action == "point":
        paths[path]["Properties"]["Icon"] = chance.choice([OLD, NEW, HIT, None, *paths])
    else:
        renamed = path.removesuffix(paths[path]["Name"]) + name if action == "rename" else None

        def moved(value):
            if isinstance(value, list):
                return list(map(moved, value))
            is_inside = isinstance(value, str) and f"{value}.".startswith(f"{path}.")
            return (renamed and renamed + value.removeprefix(path)) if is_inside else value

        paths[path]["Name"] = name
        document[:] = [each for at, each in paths.items() if moved(at)]
        for each in document:
            each["Properties"] = {key: moved(value) for key, value in each["Properties"].items()}
            each |= {"Outer": moved(each["Outer"])} if "Outer" in each else {}


@every_form
def test_random_structural_edits_read_back_equal(form):
    chance, case = random.Random(23), gun(**form)
    for _ in range(25):
        document = case.document()
        for _ in range(chance.randint(1, 6)):
            edit_structure(document, chance)
        chance.shuffle(document)
        built(case, document)

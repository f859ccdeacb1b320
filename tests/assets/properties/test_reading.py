import copy
import json
import math
import random
import struct

import pytest

from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.engine import Engine
from tests.helpers.json_cases import ROWS, TYPES, Case, case_of, every_form, one_value, table, table_maker
from tests.helpers.makeprops import PropertyMaker, Types, data_table, table_mappings
from tests.helpers.wire import fstring


def pack(layout, *values):
    return struct.pack("<" + layout, *values)


def value_of(case):
    rendered = case.render()
    assert rendered.error is None
    properties = json.loads(rendered.data)[0]["Properties"]
    assert properties["Next"] == 7
    return properties["Value"]


@every_form
def test_a_table_shows_its_rows_one_value_a_line(form):
    rendered = table(**form).render()
    properties = {"RowStruct": "/Script/Game.ItemRow"}
    document = [{"Type": "DataTable", "Name": "DT_Items", "Properties": properties, "Rows": ROWS}]
    assert rendered == (json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n", None, ())


def test_the_simple_table_maker():
    rows = {"A": {"Damage": 1.5, "Tags": ["x"], "At": {"X": 1.0, "Y": 0.0, "Z": 0.0}, "More": {"On": True}}}
    path = "Game/Content/Items/DT.uasset"
    codec = table(mappings=table_mappings(rows)).codec
    for unversioned in (False, True):
        assert (
            codec.document(Asset.of(path, data_table(path, rows, unversioned=unversioned)))[0]["Rows"] == rows
        )


@pytest.mark.parametrize(
    "engine", ["4.14", "4.17", "4.18", "4.22", "4.23", "5.0", "5.1", "5.3", "5.6", "6.0"]
)
def test_the_release_is_found_by_trial(engine):
    rows = {
        "A": {
            "Title": {"CultureInvariantString": None},
            "Icon": "/Game/A.A:B",
            "Offset": ROWS["Sword"]["Offset"],
        }
    }
    assert table(rows, engine=engine).document()[0]["Rows"] == rows


def test_values_do_not_depend_on_what_was_read_before():
    old, new = (one_value("SoftObject", "/Game/A.A", engine=engine) for engine in ("4.17", "4.27"))
    assets = [new.asset, old.asset, new.asset, old.asset]
    assert [value_of(Case(old.codec, asset)) for asset in assets] == ["/Game/A.A"] * 4


def test_a_stated_release_is_not_second_guessed():
    maker = table_maker({"A": {"Icon": "/Game/A.A"}}, engine="4.17")
    row = case_of(maker, engine=Engine(4, 27)).document()[0]["Rows"]["A"]
    assert row == {"Icon": {"$undecoded": "SoftObjectProperty", "$bytes": 14}}


def test_an_f32_has_the_fewest_digits_that_keep_it():
    chance = random.Random(1)
    edges = [0.1, 1 / 3, 1e-45, 1e-40, 3.4028235e38, 16777216.0, 1e10, -0.0, math.inf, -math.inf, math.nan]
    data = pack("11f", *edges) + b"".join(pack("I", chance.randrange(0x7F80_0000)) for _ in range(500))
    shown = value_of(one_value(("Array", "Float"), pack("i", 511) + data))
    assert list(map(repr, shown[:8])) == [
        *("0.1", "0.33333334", "1e-45", "1e-40", "3.4028235e+38", "16777216.0", "10000000000.0", "-0.0")
    ]
    assert shown[8:11] == ["Infinity", "-Infinity", "NaN"]
    assert pack("500f", *shown[11:]) == data[44:]


def test_controls_and_lone_surrogates_are_escaped():
    case = one_value("Str", "a\x1b\x7f\x9b\u2028\udc80 \ud800é")
    assert '"a\\u001b\\u007f\\u009b\\u2028\\udc80 \\ufffdé"' in case.render().data.decode()
    assert case.compile(case.document()).parts == {}


_XYZ = {"X": 1.0, "Y": 2.0, "Z": 3.0}
_NATIVES = [
    ("4.27", "Plane", pack("4f", 1, 2, 3, 4), {**_XYZ, "W": 4.0}),
    ("5.3", "Sphere", pack("4d", 1, 2, 3, 4), {"Center": _XYZ, "W": 4.0}),
    ("5.3", "TwoVectors", pack("6d", 1, 2, 3, 1, 2, 3), {"v1": _XYZ, "v2": _XYZ}),
    ("5.3", "Box3f", pack("6fB", 1, 2, 3, 1, 2, 3, 1), {"Min": _XYZ, "Max": _XYZ, "IsValid": 1}),
    ("4.27", "Vector3d", pack("3d", 1, 2, 3), _XYZ),
    ("4.27", "Vector_NetQuantize10", pack("3f", 1, 2, 3), _XYZ),
    ("5.3", "Rotator3f", pack("3f", 1, 2, 3), {"Pitch": 1.0, "Yaw": 2.0, "Roll": 3.0}),
    ("5.3", "IntVector4", pack("4i", 1, 2, 3, 4), {"X": 1, "Y": 2, "Z": 3, "W": 4}),
    ("4.27", "Color", bytes([1, 2, 3, 4]), {"B": 1, "G": 2, "R": 3, "A": 4}),
    ("4.27", "NavAgentSelector", pack("I", 5), {"PackedBits": 5}),
    ("4.27", "StringCurveKey", pack("f", 1) + fstring("a"), {"Time": 1.0, "Value": "a"}),
    (
        "5.3",
        "PerQualityLevelInt",
        pack("5i", 1, 2, 1, 3, 4),
        {"Default": 2, "PerQuality": [{"Key": 3, "Value": 4}]},
    ),
    ("5.3", "PerPlatformFrameRate", pack("3i", 1, 30, 1), {"Default": {"Numerator": 30, "Denominator": 1}}),
    ("4.27", "PerPlatformBool", pack("2i", 1, 1), {"Default": True}),
]


@pytest.mark.parametrize("unversioned", [False, True])
@pytest.mark.parametrize(("engine", "name", "data", "shown"), _NATIVES, ids=[row[1] for row in _NATIVES])
def test_native_structs_read_and_write(engine, name, data, shown, unversioned):
    case = one_value(("Array", ("Struct", name)), [data], engine=engine, unversioned=unversioned)
    assert value_of(case) == [shown]
    document = case.document()
    document[0]["Properties"]["Value"].append(shown)
    assert 2 * data in case.compile(document).parts[".uexp"]


def test_a_struct_that_is_native_elsewhere_may_be_tagged():
    types = Types({"Vector_NetQuantize": {"X": "Float"}})
    assert value_of(one_value(("Struct", "Vector_NetQuantize"), {"X": 2.0}, types)) == {"X": 2.0}


def test_an_unknown_value_fails_alone_when_tagged_and_takes_its_export_otherwise():
    kind = "Struct", "ClothLODData"
    assert value_of(one_value(kind, b"\xff" * 9)) == {"$undecoded": "ClothLODData", "$bytes": 9}
    assert value_of(one_value("Own", b"\xff" * 3)) == {"$undecoded": "OwnProperty", "$bytes": 3}
    case = one_value(kind, b"\xff" * 9, unversioned=True)
    assert case.document() == [
        {"Type": "Thing", "Name": "Asset", "$error": "pakfs does not know the layout of a ClothLODData"}
    ]


def test_old_maps_do_not_name_their_structs_so_mappings_or_sizes_tell():
    turn = {"Pitch": 1.0, "Yaw": 2.0, "Roll": 3.0}
    rows = {"A": {"Places": [{"Key": "Hand", "Value": turn}]}}
    assert table(rows, mappings=TYPES.usmap()).document()[0]["Rows"] == rows
    assert table(rows).document()[0]["Rows"]["A"]["Places"][0]["Value"] == _XYZ
    assert table(rows, engine="4.14", mappings=TYPES.usmap()).document()[0]["Rows"] == rows


def test_an_old_array_of_bytes_may_hold_the_names_of_an_enum():
    assert value_of(one_value(("Array", "Byte"), [1, 2])) == [1, 2]
    assert value_of(one_value(("Array", "Byte"), lambda maker: [maker.name("E::A")])) == ["E::A"]


def test_wide_and_sparse_structs():
    types = Types({**TYPES.structs, "ItemRow": {f"P{n}": "Int" for n in range(700)}})
    rows = {
        "Full": {f"P{n}": n % 3 for n in range(300)},
        "Sparse": {"P127": 1, "P256": 0, "P699": 2},
        "Empty": {},
    }
    case = table(rows, types, unversioned=True)
    document = case.document()
    assert document[0]["Rows"] == rows
    document[0]["Rows"]["Sparse"] |= {"P256": 4, "P511": 5}
    assert case.patched(document).document() == document


def test_a_masked_struct_shows_each_members_zero():
    zero = {"Power": 0, "Note": "", "Rare": False}
    case = one_value(("Struct", "Stats"), b"\0", unversioned=True)
    assert value_of(case) == zero
    document = case.document()
    document[0]["Properties"]["Value"]["Power"] = 1
    assert case.patched(document).document() == document


def test_without_mappings_the_view_says_how_to_get_them():
    rendered = table(unversioned=True, mappings=False).render()
    assert isinstance(rendered.error, UnsupportedError) and "--mappings" in str(rendered.error)
    assert json.loads(rendered.data) == [
        {"Type": "DataTable", "Name": "DT_Items", "$error": str(rendered.error)}
    ]


def test_malformed_mappings_are_named():
    case = table(unversioned=True, mappings=TYPES.usmap()[:-9])
    assert str(case.render().error).startswith("Game.usmap: ")
    with pytest.raises(CorruptError, match="these mappings are damaged"):
        case.codec.prepare()


@pytest.mark.parametrize(
    "change",
    [
        lambda structs: structs.pop("Stats"),
        lambda structs: structs["ItemRow"].pop("Level"),
        lambda structs: structs["Base"].update(Id="Int"),
        lambda structs: structs["Stats"].update(Power="Int64"),
        lambda structs: structs.update(ItemRow={"New": "Int", **structs["ItemRow"]}),
    ],
)
def test_mappings_that_do_not_fit_give_no_rows(change):
    other = copy.deepcopy(TYPES)
    change(other.structs)
    case = table(unversioned=True, mappings=other.usmap())
    error = case.render().error
    assert isinstance(error, UnsupportedError) and "Game.usmap" in str(error) and "--mappings" in str(error)
    assert "Rows" not in case.document()[0]


def test_zeros_that_a_short_type_leaves_over_do_not_pass():
    real = Types({"Pair": {"A": "Int64", "B": ("Struct", "Stats")}, "Stats": TYPES.structs["Stats"]})
    short = Types({**real.structs, "Pair": {"A": "Int16", "B": ("Struct", "Stats")}})
    short.structs["Thing"] = {"Value": ("Struct", "Pair"), "Next": "Int"}
    case = one_value(("Struct", "Pair"), {"A": 1, "B": {"Power": 1}}, real, short.usmap(), unversioned=True)
    assert "does not fit" in str(case.render().error)


def test_notes_on_mappings_that_may_mislead():
    assert "labels may be wrong" in table(unversioned=True, mappings=TYPES.usmap(3)).render().notes[0]
    grown = copy.deepcopy(TYPES)
    grown.structs["Base"]["More"] = "Int"
    assert "another version" in table({"A": {}}, unversioned=True, mappings=grown.usmap()).render().notes[0]


def test_an_integer_that_is_read_as_a_float_is_noticed():
    other = Types({"Thing": {"Value": "Float", "Next": "Int"}}).usmap()
    assert "look misread" in one_value("Int", 5, mappings=other, unversioned=True).render().notes[0]
    assert one_value("Float", 1e-30, unversioned=True).render().notes == ()


@pytest.mark.parametrize("name", ["CurveFloat", "UserDefinedStruct", "WidgetBlueprintGeneratedClass"])
def test_a_schema_that_stops_early_at_zeros_does_not_pass(name):
    maker = PropertyMaker(Types({name: {"Value": ("Struct", "Guid")}}), unversioned=True)
    maker.export("Asset", f"/Script/Engine.{name}", {"Value": "00000001" + "0" * 8 + "7" * 16})
    case = case_of(maker, mappings=Types({name: {"Value": "Int"}}).usmap())
    assert "does not fit" in case.document()[0]["$error"]


def blueprints(form, parent="/Game/BP_Base.BP_Base_C"):
    """A class with its defaults, its parent, a struct and an enum, each in a package of its own."""
    script = {
        "Actor": {"Life": "Float"},
        "BlueprintGeneratedClass": {},
        "UserDefinedStruct": {},
        "UserDefinedEnum": {},
    }
    own = {"BP_C": {"Loot": ("Array", ("Struct", "S_Loot"))}, "BP_Base_C": {"Speed": ("Fixed", "Int", 2)}}
    own["S_Loot"] = {"Count_2_E856": "Int", "Kind": ("Enum", "E_Kind"), "On": "Bool"}
    types = Types(
        script | own, {"E_Kind": {"NewEnumerator4": 1}}, {"BP_C": "BP_Base_C", "BP_Base_C": "Actor"}
    )
    paths = {"S_Loot": "/Game/S_Loot.S_Loot", "E_Kind": "/Game/E_Kind.E_Kind"}
    child, base, loot, kind = (PropertyMaker(types, f"/Game/{n}", **form) for n in ("BP", "BP_Base", *paths))
    generated = "/Script/Engine.BlueprintGeneratedClass"
    base.export("BP_Base_C", generated, {}, base.definition("BP_Base_C", "/Script/Engine.Actor"))
    loot.export("S_Loot", "/Script/Engine.UserDefinedStruct", {}, loot.definition("S_Loot", paths=paths))
    members = (
        pack("i", 1)
        + kind.name("E_Kind::NewEnumerator4")
        + pack("q", 1)
        + bytes(1 + (kind.release >= (5, 8)))
    )
    kind.export("E_Kind", "/Script/Engine.UserDefinedEnum", {}, members)
    values = {"Loot": [{"Count_2_E856": 3, "Kind": "E_Kind::NewEnumerator4"}], "Speed[1]": 2, "Life": 9.0}
    child.export(
        "Default__BP_C",
        child.export("BP_C", generated, {}, child.definition("BP_C", parent, paths)),
        values,
        flags=0x39,
    )
    return (child, base, loot, kind), Types(script).usmap(), values


@every_form
def test_blueprint_defaults_take_their_schemas_from_other_packages(form):
    makers, mappings, values = blueprints(form)
    case = case_of(*makers, mappings=mappings)
    document = case.document()
    assert document[1] == {"Type": "BP_C", "Name": "Default__BP_C", "Properties": values}
    assert case_of(makers[3], mappings=mappings).document()[0]["Names"] == {"E_Kind::NewEnumerator4": 1}
    document[1]["Properties"]["Speed"] = 5
    document[1]["Properties"]["Loot"][0]["On"] = True
    assert case.patched(document).document() == document
    document[1]["Properties"]["Loot"][0]["Kind"] = "NewEnumerator5"
    assert case.problems(document) == [
        'Default__BP_C: Properties.Loot[0].Kind: E_Kind has no member "NewEnumerator5"; '
        "it has E_Kind::NewEnumerator4"
    ]


def test_a_blueprint_that_is_absent_or_its_own_parent_fails_one_export():
    makers, mappings, _ = blueprints({"unversioned": True})
    case = case_of(makers[0], mappings=mappings)
    assert str(case.render().error).startswith(
        "Default__BP_C: the type /Game/BP_Base.BP_Base_C is in another package"
    )
    assert case.document()[0]["Properties"] == {}
    makers, mappings, _ = blueprints({"unversioned": True}, parent=1)
    assert "its own parent" in str(case_of(*makers, mappings=mappings).render().error)


def test_a_class_that_is_its_own_class_ends():
    maker = PropertyMaker(Types(), unversioned=True)
    maker.package.export("Loop", 1, b"\0\x03" + bytes(40))
    assert "needed to read itself" in str(case_of(maker).render().error)


def test_what_is_no_package_still_has_a_view():
    rendered = table().codec.render(Asset.of("a.uasset", {".uasset": b"\xc1\x83\x2a\x9e" + b"junk" * 99}))
    assert rendered.error and json.loads(rendered.data) == [{"$error": str(rendered.error)}]


def test_a_damaged_export_leaves_the_others():
    maker = table_maker()
    maker.package.export("Broken", "/Script/Game.Thing", b"\xff" * 40)
    case = case_of(maker)
    assert isinstance(case.render().error, CorruptError) and str(case.render().error).startswith("Broken: ")
    assert case.document()[0]["Rows"] == ROWS


@pytest.mark.parametrize("unversioned", [False, True])
def test_large_exports_read_whole(unversioned):
    assert value_of(one_value("Str", "a" * 300_000, unversioned=unversioned)) == "a" * 300_000
    rows = {f"Row{n}": {"Label": "b" * 1000} for n in range(300)}
    assert table(rows, unversioned=unversioned).document()[0]["Rows"] == rows


def nested(depth, **form):
    value = {}
    for _ in range(depth):
        value = {"More": [value]}
    return one_value(
        ("Struct", "Tree"), value, Types({"Tree": {"More": ("Array", ("Struct", "Tree"))}}), **form
    )


@pytest.mark.parametrize("unversioned", [False, True])
def test_nesting_has_a_limit_and_works_up_to_it(unversioned):
    case = nested(49, unversioned=unversioned)
    document = case.document()
    inner = document[0]["Properties"]["Value"]
    while inner:
        inner = inner["More"][0]
    inner["More"] = []
    assert case.patched(document).document() == document
    error = nested(51, unversioned=unversioned).render().error
    assert isinstance(error, CorruptError) and "nest deeper" in str(error)


def test_masked_structs_make_no_bomb():
    structs = {f"S{n}": {f"M{m}": ("Struct", f"S{n + 1}") for m in range(20)} for n in range(9)}
    case = one_value(("Struct", "S0"), b"\0", Types(structs | {"S9": {"A": "Int"}}), unversioned=True)
    assert "more values than the limit" in str(case.render().error)
    case = one_value(("Struct", "S"), b"\0", Types({"S": {"Self": ("Struct", "S")}}), unversioned=True)
    assert "nest deeper" in str(case.render().error)


def test_elements_of_no_size_make_no_bomb():
    case = one_value(("Array", ("Struct", "KeyHandleMap")), pack("i", 2**31 - 1), unversioned=True)
    assert "no room" in str(case.render().error)


def test_a_long_path_that_is_used_often_makes_no_bomb():
    path = "/Game/" + "a" * 1000 + "." + "b" * 1000
    case = one_value(
        ("Array", "Object"), lambda maker: pack("i", 40_000) + pack("i", maker.package.ref(path)) * 40_000
    )
    assert "larger than the limit" in str(case.render().error)

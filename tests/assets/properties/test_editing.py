import copy
import json
import random
import struct
import subprocess

import pytest

from pakfs.assets.document.parsing import parse_document
from pakfs.assets.source import Asset, EditError
from tests.helpers.json_cases import (
    ROWS,
    TYPES,
    Case,
    case_of,
    edit_randomly,
    every_form,
    one_value,
    table,
    table_maker,
)
from tests.helpers.makeprops import PropertyMaker, Types
from tests.helpers.needs import need_program
from tests.helpers.wire import counted, fstring

CURVE_KEYS = ("Array", ("Struct", "SimpleCurveKey"))


def with_rows(case, **changes):
    """Return the case's document with some members of its rows replaced."""
    document = case.document()
    for name, members in changes.items():
        document[0]["Rows"].setdefault(name, {}).update(copy.deepcopy(members))
    return document


@every_form
def test_an_unedited_view_changes_nothing(form):
    case = table(**form)
    assert case.compile(case.document())[:2] == ({}, ())


@pytest.mark.parametrize("engine", ["4.27", "5.5"])
@pytest.mark.parametrize("unversioned", [False, True])
def test_an_edit_gives_the_bytes_of_a_table_made_that_way(engine, unversioned):
    rows = copy.deepcopy(ROWS)
    rows["Sword"] |= {"Damage": 3.25, "Label": "longer than before", "Kind": "EKind::Ranged", "Limit": None}
    rows["Sword"]["Upgrades"].insert(0, {"Power": 4, "Note": "new", "Rare": True})
    rows["Sword"]["Prices"].append({"Key": "Metal", "Value": 2})
    rows["Sword"]["Extra"]["Note"] = "more"
    rows["Row_7"] |= {"Sharp": True, "Damage": 1.0, "Bonuses": [{"Key": 2, "Value": {"Power": 1}}]}
    del rows["Sword"]["Weight"]
    rows["Metal"] = {"Damage": 2.0, "Upgrades": [{"Power": 3}]}
    form = {"engine": engine, "unversioned": unversioned}
    maker, wanted = table_maker(**form), PropertyMaker(TYPES, **form)
    wanted.package.names, wanted.package.imports = maker.package.names, maker.package.imports
    values = {"RowStruct": "/Script/Game.ItemRow"}
    wanted.export("DT_Items", "/Script/Engine.DataTable", values, wanted.rows("ItemRow", rows))
    case = case_of(maker)
    document = case.document()
    document[0]["Rows"] = rows
    assert case.compile(document).parts[".uexp"] == wanted.parts()[".uexp"]


@every_form
def test_every_kind_of_value_can_be_changed_added_and_removed(form):
    case = table(**form)
    changes = {
        "Level": 0,
        "Sharp": False,
        "Slots[2]": -300,
        "Socket": "Füße_12",
        "Kinds": ["EKind::Magic", "EKind::Melee"],
        "Title": {"TableId": "/Game/ST.ST", "Key": "K"},
        "Icon": "/Game/New/T_Axe.T_Axe",
        "Class": "/Script/Game.ItemRow",
        "Offset": {"X": "NaN", "Y": "-Infinity", "Z": 0.25},
        "Guid": "0" * 31 + "1",
        "Tags": ["New"],
        "Extra": None,
        "Id": -(2**63),
    }
    seventh = {"Title": {"CultureInvariantString": "Plain"}, "Limit": 0, "Extra": ROWS["Sword"]["Extra"]}
    document = with_rows(case, Sword=changes, Row_7=seventh, Copy=ROWS["Sword"])
    assert case.patched(document).document() == document
    document[0]["Rows"] = {}
    assert case.patched(document).document() == document


@every_form
def test_mappings_give_the_type_of_a_property_that_no_row_has(form):
    case = table({"A": {}}, mappings=TYPES.usmap(), **form)
    members = {key: value for key, value in ROWS["Sword"].items() if key not in ("Class", "Extra")}
    members |= {
        "Unused": [ROWS["Sword"]["Offset"]],
        "Places": [{"Key": "A", "Value": {"Pitch": 1, "Yaw": 2, "Roll": 3}}],
    }
    document = with_rows(case, A=members)
    assert case.patched(document).document() == document


def test_with_no_sibling_and_no_mappings_a_new_property_is_refused():
    case = table({"A": {"Damage": 1.0, "Upgrades": [], "Bonuses": []}})
    new = {"Weight": 1.0, "Damge": 1.0, "Upgrades": [{"Power": 1}], "Bonuses": [{"Key": 1, "Value": {}}]}
    unknown = "in the package or the game has this property, so its type is unknown"
    mappings = "mappings are needed; give the game's .usmap file with --mappings"
    assert case.problems(with_rows(case, A=new)) == [
        f"Rows.A.Upgrades[0].Power: no other Stats {unknown}: {mappings}",
        "Rows.A.Bonuses: nothing in the game tells the type of its elements; try --mappings",
        f'Rows.A.Damge: no other ItemRow {unknown}; did you mean "Damage"?',
        f"Rows.A.Weight: no other ItemRow {unknown}: {mappings}",
    ]


@every_form
def test_all_problems_come_at_once_with_their_places(form):
    case = table(mappings=TYPES.usmap(), **form)
    wrong = {
        "Damage": ("high", ': expected a number, got "high"'),
        "Weight": (True, ": expected a number, got true"),
        "Level": (256, ": expected a number from 0 to 255, got 256"),
        "Sharp": (1, ": expected true or false, got 1"),
        "Slots": (1.5, ": expected a whole number, got 1.5"),
        "Slots[3]": (1, ": ItemRow has no such property"),
        "Label": (None, ": expected a string, got null"),
        "Socket": ("", ": a name cannot be empty"),
        "Kind": ("EKind::Blunt", ': EKind has no member "EKind::Blunt"; it has EKind::Melee, EKind::Ranged'),
        "Title": ("Words", ": expected a text, such as"),
        "Icon": ("T_Axe", ": expected a path such as"),
        "Class": ("/Game/B.B_C", ': neither the game nor the mod has "/Game/B.B_C"'),
        "Offset": ({"X": 0, "Y": 0}, ".Z: is missing"),
        "Guid": ("12", ": expected 32 hex digits"),
        "Stats": ([], ": expected an object, got a list"),
        "Upgrades": ([{"Power": "1"}], '[0].Power: expected a number, got "1"'),
        "Tags": (["Metal", "METAL"], '[1]: repeats "METAL" of element 0'),
        "Prices": (
            [{"Key": "a", "Value": 1}, {"Key": "A", "Value": 2}],
            '[1]: repeats the key "A" of element 0',
        ),
        "Extra": ({"$struct": "/Script/Game.ItemRow"}, ': "$struct" cannot be changed'),
    }
    document = with_rows(
        case, Sword={key: value for key, (value, _) in wrong.items()}, Row_7={"Damage": 1e39}, SWORD={}
    )
    starts = [f"Rows.Sword.{key}{message}" for key, (_, message) in wrong.items()]
    starts += [
        'Rows.SWORD: repeats "Sword"',
        "Rows.Row_7.Damage: expected a number that fits",
    ]
    problems = case.problems(document)
    assert [start for start in starts if not any(problem.startswith(start) for problem in problems)] == []
    assert len(problems) == len(starts)


def test_the_parts_of_an_export_cannot_be_added_or_removed():
    case = table()
    assert "has this name" in case.problems(case.document() * 2)[0]
    assert case.problems([3]) == ["object 0: expected an object, got 3"]
    assert case.problems([case.document()[0] | {"Properties": {}}])[0].startswith(
        "Properties.RowStruct: cannot"
    )
    export = case.document()[0]
    export["rows"] = export.pop("Rows")
    assert case.problems([export]) == ["Rows: cannot be removed", "rows: cannot be added"]


@every_form
def test_other_spellings_of_a_value_are_taken(form):
    case = table(mappings=TYPES.usmap(), **form)
    guid = "deadbeef-0123-4567-89ab-cdef13579bd0"
    given = {
        "Damage": 0.123456789,
        "Level": 5.0,
        "Kind": "magic",
        "Guid": guid,
        "Icon": "",
        "Class": "/script/game.itemrow",
    }
    shown = {"Damage": 0.12345679, "Level": 5, "Kind": "EKind::Magic", "Guid": guid.replace("-", "").upper()}
    shown |= {"Icon": None, "Class": "/Script/Game.ItemRow"}
    assert case.patched(with_rows(case, Sword=given)).document() == with_rows(case, Sword=shown)
    assert case.compile(with_rows(case, Sword={"Damage": 12.30000001})).parts == {}


def test_an_unversioned_enum_takes_a_number():
    case = table(unversioned=True)
    rows = case.patched(with_rows(case, Sword={"Kind": 9}, Row_7={"Kind": 3})).document()[0]["Rows"]
    assert [row["Kind"] for row in rows.values()] == ["EKind::Magic", 3]


@pytest.mark.parametrize("old", [3, "EKind::Magic"])
def test_an_unversioned_enum_cannot_be_null(old):
    case = table(unversioned=True)
    case = case.patched(with_rows(case, Sword={"Kind": old}))
    problems = case.problems(with_rows(case, Sword={"Kind": None}))
    assert problems == ["Rows.Sword.Kind: expected a member of EKind, got null"]


@pytest.mark.parametrize(
    "kind, element, edited",
    [
        (("Map", "Int", "Int"), {"Key": 1, "Value": 2}, {"$undecoded": "Pair", "$bytes": 8}),
        (CURVE_KEYS, {"Time": 1.0, "Value": 2.0}, {"$undecoded": "Key", "$bytes": 8}),
        (CURVE_KEYS, {"Time": 1.0, "Value": 2.0}, {"Time": {"$undecoded": "Float", "$bytes": 4}, "Value": 2}),
    ],
)
def test_an_undecoded_element_keeps_its_value_in_a_list_that_is_checked_as_a_whole(kind, element, edited):
    case = one_value(kind, [element], engine="5.5")
    document = case.document()
    document[0]["Properties"]["Value"] = [edited]
    assert case.compile(document).parts == {}


def test_an_old_array_of_structs_that_the_view_shows_undecoded_is_kept():
    case = one_value(("Array", ("Struct", "Stats")), [{"Power": 1}], engine="4.27")
    document = case.document()
    document[0]["Properties"] = {"Value": {"$undecoded": "ArrayProperty", "$bytes": 90}, "Next": 8}
    assert case.patched(document).document()[0]["Properties"] == {"Value": [{"Power": 1}], "Next": 8}


def test_what_cannot_be_checked_is_warned_about():
    case = table({"A": {"Kind": "EKind::Melee", "Places": [{"Key": "A", "Value": {"P": 1, "Y": 2, "R": 3}}]}})
    document = with_rows(case, A={"Kind": "EKind::Magic"})
    document[0]["Rows"]["A"]["Places"][0]["Value"]["X"] = 5
    enum, guess = case.compile(document).warnings
    assert "not checked against its enum" in enum and "guessed from their size" in guess
    assert "expected a member of EKind" in case.problems(with_rows(case, A={"Kind": "EOther::Magic"}))[0]


def test_a_layout_that_the_package_gives_no_evidence_for_is_warned_about():
    case = one_value(("Array", "SoftObject"), [], engine="4.17")
    document = case.document()
    document[0]["Properties"]["Next"] = 8
    assert case.compile(document).warnings == []
    document[0]["Properties"]["Value"] = ["/Game/Asset.A"]
    assert case.compile(document).warnings == [
        "the edit is written for Unreal Engine 4.27; if the game is of 4.16 to 4.17, say so with --engine"
    ]


@every_form
@pytest.mark.linux
def test_jq_changes_nothing(form):
    case = table(**form)

    def through_jq(program):
        command = [need_program("jq"), "--sort-keys", "--compact-output", program]
        return parse_document(
            subprocess.run(command, input=case.render().data, capture_output=True, check=True).stdout
        )

    assert case.compile(through_jq(".")).parts == {}
    edited = through_jq(".[0].Rows.Sword.Damage = 2 | .[0].Rows.Axe = .[0].Rows.Row_7")
    assert case.compile(edited) == case.compile(with_rows(case, Sword={"Damage": 2.0}, Axe=ROWS["Row_7"]))


def test_a_rounded_integer_is_no_edit_but_its_neighbour_is():
    case = table()
    for rounded in (1234605616436508700, 1.2346056164365087e18, int(float(ROWS["Sword"]["Id"]))):
        assert case.compile(with_rows(case, Sword={"Id": rounded})).parts == {}
    document = with_rows(case, Sword={"Id": ROWS["Sword"]["Id"] + 1})
    assert case.patched(document).document() == document


def test_odd_encodings_and_hidden_data_stay_with_their_values():
    types = Types(
        {"Part": {"Id": "Int", "Blob": ("Struct", "Own"), "Odd": "Str", "NaN": "Float", "Words": "Text"}}
    )
    odd = {"Odd": struct.pack("<ib", 1, 0), "NaN": b"\x01\x02\xc0\xff"}
    parts = [
        {"Id": n, "Blob": bytes([0xF0 + n]) * 9, **odd, "Words": {"CultureInvariantString": f"w{n}"}}
        for n in range(3)
    ]
    case = one_value(("Array", ("Struct", "Part")), parts, types)
    document = case.document()
    value = document[0]["Properties"]["Value"]
    del value[:2]
    value[0]["Id"] = 9
    data = case.compile(document).parts[".uexp"]
    assert [piece in data for piece in (b"\xf0" * 9, b"\xf1" * 9, b"\xf2" * 9, *odd.values())] == [
        False
    ] * 2 + [True] * 3
    value.append(copy.deepcopy(value[0]))
    value[0]["Blob"]["$bytes"] = 1
    assert any("Blob: this Own is not decoded" in problem for problem in case.problems(document))


def test_an_export_that_would_not_come_back_the_same_is_refused():
    case = table({"A": b"\x00\x02\x00\x03" + struct.pack("<fd", 1, 2)}, unversioned=True)
    assert case.document()[0]["Rows"] == {"A": {"Damage": 1.0, "Weight": 2.0}}
    assert "does not encode back to its own bytes" in case.problems(with_rows(case, A={"Damage": 3}))[0]


def test_an_export_that_does_not_decode_stays_and_cannot_be_edited():
    known, unknown = (table(unversioned=True, mappings=mappings) for mappings in (None, False))
    assert unknown.compile(unknown.document()).parts == known.compile(unknown.document()).parts == {}
    assert "--mappings" in unknown.problems(known.document())[0]


@every_form
def test_string_tables(form):
    maker = PropertyMaker(Types({"StringTable": {}}), **form)
    entries = (
        fstring("NS") + counted([fstring("a") + fstring("One"), fstring("b") + fstring("Two")]) + bytes(4)
    )
    maker.export("ST", "/Script/Engine.StringTable", {}, entries)
    case = case_of(maker, mappings=False)
    document = case.document()
    assert document[0]["StringTable"] == {"TableNamespace": "NS", "KeysToEntries": {"a": "One", "b": "Two"}}
    document[0]["StringTable"] |= {
        "KeysToEntries": {"b": "Zwö", "B": ""},
        "KeysToMetaData": {"b": {"Comment": "x"}},
    }
    assert case.patched(document).document() == document


@every_form
def test_curve_tables(form):
    types = Types({"CurveTable": {}, "SimpleCurve": {"Keys": ("Array", ("Struct", "SimpleCurveKey"))}})
    maker = PropertyMaker(types, **form)
    rows = maker.rows("SimpleCurve", {"Up": {"Keys": [{"Time": 1.0, "Value": 2.0}]}})
    maker.export("CT", "/Script/Engine.CurveTable", {}, rows[:4] + b"\x01" + rows[4:])
    case = case_of(maker)
    document = case.document()
    document[0]["Rows"]["Up"]["Keys"].append({"Time": 2.0, "Value": 0.5})
    document[0]["Rows"]["Down"] = {"Keys": [{"Time": 3.0, "Value": 0.0}, {"Time": 0.0, "Value": 1.0}]}
    assert case.patched(document).document() == document
    (warning,) = case.compile(document).warnings
    assert warning.startswith("Rows.Down.Keys: the keys are not in order of Time")


@every_form
def test_random_edits_read_back_equal(form):
    chance, case, taken = random.Random(str(form)), table(**form), 0
    for _ in range(40):
        document = case.document()
        edit_randomly(document[0]["Rows"], chance)
        try:
            patched = case.patched(document)
        except EditError as error:
            assert "would read back" not in str(error) and "safely" not in str(error)
            continue
        assert patched.document() == document
        case = patched if document[0]["Rows"].get("Sword") else case
        taken += 1
    assert taken > 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_json_is_taken_as_people_save_it(encoding):
    case = table()
    assert (
        parse_document(case.render().data.decode().replace("\n", "\r\n").encode(encoding)) == case.document()
    )


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        (b'[\n{"a": 1\n"b": 2}]', ["line 3, column 1: not valid JSON: Expecting ',' delimiter"]),
        (b'[\n{"a": 1,\n}]', ["line 2: not valid JSON: a comma after the last element"]),
        (b"[\n// why\n]", ["line 2, column 1: not valid JSON: JSON has no comments"]),
        (b'[\n"\xe9"]', ["line 2: not UTF-8 text; save the file as UTF-8"]),
        (b"", ["the file is empty; remove it to get the unedited view back"]),
        (b"{}", ["expected a list of the package's objects, got an object"]),
        (b"[" * 100_000, ["the JSON nests too deeply, or has a number with thousands of digits"]),
        (
            b'[{"a": "}",\n"b": {"a": 1,\n"a": 2},\n"\\u0061": 3}]',
            ['line 3: the key "a" is already on line 2', 'line 4: the key "a" is already on line 1'],
        ),
    ],
    ids=range(8),
)
def test_bad_json_is_refused_with_its_line(text, problems):
    with pytest.raises(EditError) as caught:
        parse_document(text)
    assert list(caught.value.problems) == problems


def test_a_package_that_is_none_keeps_its_view_and_takes_no_edit():
    case = Case(table().codec, Asset.of("a.uasset", {".uasset": b"junk" * 99}))
    assert case.compile(case.document()).parts == {}
    assert case.problems(table().document())[0].startswith("the asset cannot be edited: ")


def test_names_cannot_break_a_message_into_lines():
    case = one_value("Own\n\x1b", b"abc")
    document = case.document()
    document[0]["Properties"]["Value"] = 1
    assert case.problems(document)[0].startswith("Properties.Value: this Own\\n\\x1bProperty is not decoded")


def test_a_deep_document_is_refused():
    case = table()
    document = case.document()
    document[0]["Rows"]["Sword"]["Upgrades"] = json.loads("[" * 800 + "]" * 800)
    assert len(case.problems(document)) == 1


def test_a_copy_of_a_large_number_that_jq_rounded_gets_a_warning():
    case = one_value(("Array", "Int64"), [1234605616436508552])
    document = case.document()
    numbers = document[0]["Properties"]["Value"]
    numbers.append(1234605616436508553)
    assert not case.compile(document).warnings
    numbers[1] = 1234605616436508700
    [warning] = case.compile(document).warnings
    assert "[1]: 1234605616436508700 looks like 1234605616436508552" in warning


@every_form
def test_properties_are_taken_in_any_case(form):
    case = table(**form)
    document, wanted = case.document(), with_rows(case, Sword={"Damage": 2.0}, Row_7={"Level": 3})
    sword = document[0]["Rows"]["Sword"]
    sword["Extra"]["POWER"] = sword["Extra"].pop("Power")
    sword["stats"] = {key.lower(): value for key, value in sword.pop("Stats").items()}
    assert case.compile(document).parts == {}
    del sword["Damage"]
    sword["damage"], document[0]["Rows"]["Row_7"]["level"] = 2.0, 3
    assert case.patched(document).document() == wanted
    sword["Damage"] = 4.0
    assert case.problems(document)[0].startswith("Rows.Sword.damage: ")


FLAGS = Types({}, enums={"EMask": {"None": 0, "A": 1, "B": 2, "C": 8}})


@pytest.mark.parametrize("new", ["A | C", "EMask::A|EMask::C", 9])
@pytest.mark.parametrize(("unversioned", "shown"), [(False, "EMask::A | EMask::C"), (True, 9)])
def test_flags_are_taken_as_names_or_as_a_number(unversioned, shown, new):
    types = copy.deepcopy(FLAGS)
    types.structs["Thing"] = {"Value": ("Enum", "EMask"), "Next": "Int"}
    case = one_value(("Enum", "EMask"), "EMask::B", FLAGS, types.usmap(), unversioned=unversioned)
    document = case.document()
    document[0]["Properties"]["Value"] = new
    assert case.patched(document).document()[0]["Properties"]["Value"] == shown


def test_a_number_that_is_no_set_of_flags_is_refused_where_a_name_is_stored():
    case = table(mappings=TYPES.usmap())
    assert "expected the name" in case.problems(with_rows(case, Sword={"Kind": 8}))[0]


@every_form
def test_an_enum_in_its_other_spelling_is_no_edit(form):
    case = table(**form)
    assert case.compile(with_rows(case, Sword={"Kind": "Ranged"}, Row_7={"Kind": "Melee"})).parts == {}


@pytest.mark.parametrize("rounded", [1234605616436508400, 1234605616436508416, 1.2346056164365084e18])
def test_every_rounding_of_a_large_integer_is_no_edit(rounded):
    case = one_value("Int64", 1234605616436508417)
    document = case.document()
    document[0]["Properties"]["Value"] = rounded
    assert case.compile(document).parts == {}


def test_an_edit_of_a_data_asset_with_data_left_over_is_warned_of():
    types = Types({"DataAsset": {}, "Thing": {"Value": "Int"}}, parents={"Thing": "DataAsset"})
    for rest in (b"", b"more"):
        maker = PropertyMaker(types, unversioned=True)
        maker.export("Asset", "/Script/Game.Thing", {"Value": 1}, rest)
        document = case_of(maker).document()
        document[0]["Properties"]["Value"] = 2
        assert ["misread" in one for one in case_of(maker).compile(document).warnings] == [True] * bool(rest)

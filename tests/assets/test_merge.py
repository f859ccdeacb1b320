import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pakfs.assets.translations.locres import read_locres
from pakfs.assets.values.changes import differences, missing_changes
from pakfs.assets.values.comparing import MAX_DEPTH, same
from pakfs.assets.values.merging import Conflict, merge_mods, rebase
from pakfs.assets.values.spelling import spelled_like
from pakfs.support.errors import CorruptError
from pakfs.tools.merging.translations import merge_locres
from tests.helpers.makelocres import locres
from tests.helpers.translating import texts


def table(**rows):
    return [{"Type": "DataTable", "Name": "DT", "Properties": {}, "Rows": rows}]


def export(name, outer=None, **properties):
    return {"Type": "Thing", "Name": name, **({"Outer": outer} if outer else {}), "Properties": properties}


def item(name, count=1, price=0):
    return {"Id": name, "Count": count, "Price": price}


def entries(*pairs):
    return [{"Key": key, "Value": value} for key, value in pairs]


def two(base, low, high):
    return merge_mods(base, [("low", low), ("high", high)])[:2]


def places(messages):
    return [message.split(": ")[0] for message in messages]


@pytest.mark.parametrize(
    ("original", "saved", "expected"),
    [
        (1.0, 1, True),
        (1, True, False),
        ([0], [False], False),
        (None, 0, False),
        ("1", 1, False),
        (2**53 + 1, 2**53, True),
        (2**53 + 1, 2**53 + 2, False),
        (2**63 - 1, 9223372036854776000, True),
        (2**63 - 1, 2**63 - 2, False),
        (2**64 - 1, 1.8446744073709552e19, True),
        (2**24, 2**24 + 1, False),
        (0.10000000149011612, 0.1, False),  # the property may be a double
        ("a\ud800", "a\ufffd", True),
        (1e22, 10**22, True),
        (0.1, 0.1000000001, False),
        (1e8, 100000001, False),
        (1e300, 10**400, False),
        (float("nan"), float("nan"), True),
        ({"a": 1, "b": 2}, {"b": 2.0, "a": 1}, True),
    ],
)
def test_what_counts_as_an_edit(original, saved, expected):
    assert same(original, saved) is expected
    assert (rebase({"x": original}, {"x": saved}, {"x": "new"}) == ({"x": "new"}, [], [])) is expected


def test_an_edit_survives_an_update_of_other_values():
    base = table(Sword={"Damage": 1, "Weight": 2}, Bow={"Damage": 3}, Old={})
    mine = table(Sword={"Weight": 2, "Damage": 9}, Bow={"Damage": 3}, Old={}, Mine={"Damage": 7})
    theirs = table(Bow={"Damage": 4}, Sword={"Damage": 1, "Weight": 5}, New={})
    expected = table(Bow={"Damage": 4}, Sword={"Damage": 9, "Weight": 5}, New={}, Mine={"Damage": 7})
    assert json.dumps(rebase(base, mine, theirs)) == json.dumps([expected, [], []])


def test_an_update_that_meets_the_edits():
    base = table(Sword={"Damage": 1, "Old": 1, "At": {"X": 1}}, Bow={"Damage": 1}, Axe={"Damage": 1}, Club={})
    mine = table(Sword={"Damage": 2, "Old": 2, "At": {"X": 2}}, Bow={"Damage": 2})
    theirs = table(Sword={"Damage": 3, "At": None}, Axe={"Damage": 3})
    document, warnings, errors = rebase(base, mine, theirs)
    assert document == table(Sword={"Damage": 2, "At": None})
    assert places(warnings) == ["Rows.Sword.Damage", "Rows.Axe"]
    assert sorted(places(errors)) == ["Rows.Bow", "Rows.Sword.At", "Rows.Sword.Old"]


def test_exports_are_matched_by_name_outer_and_type():
    base = [export("A", "/G.X", N=1), export("A", "/G.Y", N=1), export("Gone"), export("B", N=1)]
    mine = [export("A", "/G.X", N=2), export("A", "/G.Y", N=1), export("Gone"), export("B", N=2)]
    theirs = [export("New"), export("B", N=3), export("A", "/G.Y", N=4), export("A", "/G.X", N=1)]
    document, warnings, errors = rebase(base, mine, theirs)
    assert document == [export("New"), export("B", N=2), export("A", "/G.Y", N=4), export("A", "/G.X", N=2)]
    assert (places(warnings), errors) == (["B.Properties.N"], [])
    assert places(rebase(base[3:], mine[3:], [export("C")]).errors) == ["B"]


def test_dollar_keys_follow_the_game_but_names_that_start_so_do_not():
    def version(size, value):
        return table(**{"$row": value, "Row": {"Cloth": {"$undecoded": "Cloth", "$bytes": size}}})

    assert rebase(version(1, 1), version(2, 2), version(3, 1)) == (version(3, 2), [], [])
    assert rebase({"$schema": 1}, {"$schema": 2}, {"$schema": 1}).document == {"$schema": 2}


@pytest.mark.parametrize("key", ["$value", "$Cost"])
def test_an_edit_under_a_dollar_key_that_holds_data_survives_an_update(key):
    def version(tag, level):
        return table(Row={"Extra": {"$struct": "/Script/Game.Tags", key: [tag]}, "Level": level})

    assert rebase(version("A", 1), version("B", 1), version("A", 2)) == (version("B", 2), [], [])
    assert differences(version("A", 1), version("B", 1)) == [f"Rows.Row.Extra.{key}[0]"]


def test_two_kinds_of_text_or_struct_are_not_mixed():
    base = [export("A", T={"Namespace": "", "Key": "k", "SourceString": "a"}, S={"$struct": "P", "N": 1})]
    low = [export("A", T={"CultureInvariantString": "b"}, S={"$struct": "Q", "M": 1})]
    high = [export("A", T={"Namespace": "", "Key": "k", "SourceString": "c"}, S={"$struct": "P", "N": 2})]
    for mods in ((low, high), (high, low)):
        document, conflicts = two(base, *mods)
        assert (document, [one.where for one in conflicts]) == (mods[1], ["Properties.T", "Properties.S"])


A, B, C, D = item("a", 1), item("b", 2), item("c", 3), item("d", 4)


@pytest.mark.parametrize(
    ("base", "low", "high", "expected"),
    [
        ([1, 2], [1, 2, 3], [1, 2, 4], [1, 2, 3, 4]),
        ([], ["x"], ["y", "x"], ["y", "x"]),
        ([1, 2, 3], [2, 3, 3], [1, 2, 9], [2, 3, 9]),
        ([0, 0, 0, 0], [0, 5, 0, 0, 9], [0, 0, 0, 7], [0, 5, 0, 7, 9]),
        ([0, 1, 0, 1, 0, 1], [1, 0, 1, 0, 1, 5, 6], [0, 1, 0, 9, 0, 1], [1, 0, 9, 0, 1, 5, 6]),
        (list("--a"), list("-a-"), list("x-a"), list("xa-")),
        (list("abc"), list("bcd"), list("aXc"), list("Xcd")),
        (list("abc"), list("bc"), list("ab"), ["b"]),
        ([A, B, C], [B, C, D], [A, item("b", 9), C], [item("b", 9), C, D]),
        ([A, B, C], [C, B, A], [item("a", 9), B, C, D], [C, B, item("a", 9), D]),
        (
            [A, B],
            [D, item("a", 1, 5), item("b", 2, 5)],
            [A, item("b", 9)],
            [D, item("a", 1, 5), item("b", 9, 5)],
        ),
        ([A, B], [item("a", 2), item("b", 1)], [item("a", 1, 7), B], [item("a", 2, 7), item("b", 1)]),
        (entries(("a", 1)), entries(("b", 2), ("a", 1)), entries(("a", 3)), entries(("b", 2), ("a", 3))),
        (entries((2**60 + 1, 1)), entries((2**60 + 1, 2)), entries((2**60, 1)), entries((2**60 + 1, 2))),
        ([], entries((2**60 + 1, 1)), entries((2**60 + 2, 1)), entries((2**60 + 1, 1), (2**60 + 2, 1))),
        (entries((1, 1), (1, 2)), entries((1, 5), (1, 2)), entries((1, 1), (1, 6)), entries((1, 5), (1, 6))),
    ],
)
def test_lists_merge(base, low, high, expected):
    assert two(base, low, high) == (expected, [])
    assert rebase(base, high, low)[::2] == (expected, [])
    assert missing_changes(base, low, expected) == missing_changes(base, high, expected) == []


def tiers(*values, off=None):
    return {"Tiers": [{"Value": value, "On": at != off} for at, value in enumerate(values)]}


def test_numbers_do_not_identify_an_element():
    document, warnings, _ = rebase(tiers(100, 200, 400), tiers(50, 100, 200), tiers(100, 200, 400, off=1))
    assert (document, places(warnings)) == (tiers(50, 100, 200, off=1), ["Tiers"])


@pytest.mark.parametrize(
    ("edited", "is_sure"),
    [
        ((100, 250, 400), True),
        ((100, 200, 400, 800), True),
        ((400, 200, 100), True),
        ((200, 400), True),
        ((150, 400), False),
        ((50, 100, 200, 999), False),
    ],
)
def test_a_pairing_that_is_a_guess_is_reported(edited, is_sure):
    original, updated = tiers(100, 200, 400), tiers(100, 200, 400, off=1)
    rebased = rebase(original, tiers(*edited), updated)
    merged = merge_mods(original, [("low", updated), ("high", tiers(*edited))])
    assert any("certainty" in line for line in rebased.warnings) == bool(merged.warnings) != is_sure


def test_added_removed_and_renamed_objects_merge():
    root, lamp = export("Root", N=1), export("Lamp", "/G.Root", N=1)
    bulb = export("Bulb", "/G.Root:Lamp", N=1) | {"Type": "Bulb"}
    renamed = [bulb | {"Outer": "/G.Root:Torch"}, lamp | {"Name": "Torch"}, root]
    horn = {"Type": "Horn", "Name": "Horn", "Outer": "/G.Root"}
    updated = [root, export("Lamp", "/G.Root", N=2), bulb | {"Properties": {"N": 3}}, export("New")]
    document, warnings, errors = rebase([root, lamp, bulb], [*renamed, horn], updated)
    assert {(each.get("Outer"), each["Name"]): each.get("Properties") for each in document} == {
        (None, "Root"): {"N": 1},
        ("/G.Root", "Torch"): {"N": 2},
        ("/G.Root:Torch", "Bulb"): {"N": 3},
        ("/G.Root", "Horn"): None,
        (None, "New"): {},
    }
    assert (warnings, errors) == ([], [])
    assert two([root], [root, lamp], [root, lamp | {"Type": "Horn"}])[1] == [
        Conflict("Lamp", "high", ("low",))
    ]


def test_an_edit_does_not_land_on_another_element():
    assert places(rebase([A, B], [item("a", 1, 9), B], [B, item("z", 1)]).errors) == ["[0]"]
    assert places(rebase([A, B], [A, item("b", 2, 9)], [A, C, D]).errors) == ["[1]"]


def test_conflicts_name_the_place_the_winner_and_all_losers():
    def version(count, gold, order="abc"):
        return [
            export("A", Items=[A, B, item("c", count)], Prices=entries(("Gold", gold)), Order=list(order))
        ]

    mods = {"w": version(4, 2, "bac"), "x": version(6, 1), "y": version(5, 3, "acb"), "z": version(6, 1)}
    assert merge_mods(version(3, 1), list(mods.items()))[:2] == (
        version(6, 3, "acb"),
        [
            Conflict("Properties.Items[2].Count", "z", ("w", "y")),
            Conflict('Properties.Prices[Key="Gold"].Value', "y", ("w",)),
            Conflict("Properties.Order", "y", ("w",)),
        ],
    )


def test_delete_against_edit_is_a_conflict():
    base, edited, deleted = table(Sword={"N": 1}), table(Sword={"N": 2}), table()
    conflicts = [Conflict("Rows.Sword", "high", ("low",))]
    assert two(base, edited, deleted) == (deleted, conflicts)
    assert two(base, deleted, edited) == (edited, conflicts)
    assert two(base, deleted, table(Sword={"N": 1.0})) == (deleted, [])


def test_a_file_that_the_game_lacks():
    document, conflicts = two(None, {"a": 1, "v": [1, 2], "x\n": 1}, {"b": 2, "v": [1, 3], "x\n": 2})
    assert document == {"a": 1, "b": 2, "v": [1, 3], "x\n": 2}
    assert [conflict.where for conflict in conflicts] == ["v", "x\\n"]
    assert two(None, table(A=1), table(B=2)) == (table(A=1, B=2), [])


@pytest.mark.parametrize("wrap", [lambda value: [value], lambda value: {"a": value}])
def test_nesting_is_bounded(wrap):
    versions = [1, 2, 3]
    for _ in range(MAX_DEPTH):
        versions = [wrap(value) for value in versions]
    assert two(*versions)[0] == rebase(versions[0], versions[2], versions[1]).document == versions[2]
    with pytest.raises(CorruptError, match="nested deeper"):
        rebase(*map(wrap, versions))


def test_long_tables_and_arrays():
    """Quadratic work would run into the time limit of the tests."""
    count = 30_000
    base = {"rows": {f"r{n}": n for n in range(count)}, "bits": [n % 2 for n in range(count)]}
    low = {"rows": base["rows"] | {"r5": -1}, "bits": [7, *base["bits"][1:], 8]}
    high = {"rows": base["rows"] | {"new": 1}, "bits": [*base["bits"], 9]}
    assert two(base, low, high) == ({"rows": low["rows"] | {"new": 1}, "bits": [*low["bits"], 9]}, [])


def test_translations_merge_with_the_keys_that_mods_add():
    base = {("N", "a"): "A", ("N", "b"): "B", ("N", "c"): "C"}
    low = base | {("N", "a"): "Ä", ("N", "c"): "1", ("Mod", "x"): "X"}
    high = base | {("N", "b"): "ß", ("N", "c"): "2", ("N", "y"): "Y"}
    expected = base | low | high | {("N", "a"): "Ä"}
    merged, conflicts = merge_locres(locres(base), [("low", locres(low)), ("high", locres(high))])
    assert (merged, conflicts) == (locres(expected), [Conflict("N,c", "high", ("low",))])
    mixed, _ = merge_locres(locres(base), [("low", locres(low, 2)), ("high", locres(high))])
    assert (read_locres(mixed).version, texts(mixed)) == (1, texts(merged))
    assert merge_locres(None, [("low", locres(low)), ("high", locres(high))])[0] == locres(low | high)


_leaves = st.sampled_from([None, True, False, 0, 1, 2, 0.5, "a", "b", "c"])
_values = st.recursive(
    _leaves,
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(st.sampled_from("abc"), inner)
        | st.dictionaries(st.sampled_from("abc"), inner).map(lambda found: entries(*found.items()))
    ),
    max_leaves=12,
)


def edited(value, chance):
    if chance.random() < 0.15:
        return chance.choice([None, True, 1, 3, "a", "z", [], {}])
    if isinstance(value, dict):
        added = {chance.choice("cde"): 5} if chance.random() < 0.2 else {}
        return {key: edited(one, chance) for key, one in value.items() if chance.random() < 0.9} | added
    if isinstance(value, list):
        value = [edited(one, chance) for one in value if chance.random() < 0.85]
        if chance.random() < 0.3:
            value.insert(chance.randint(0, len(value)), chance.choice([*value, 4, "y"]))
        if chance.random() < 0.15:
            chance.shuffle(value)
    return value


@settings(max_examples=200)
@given(st.lists(_values, max_size=5), st.randoms(use_true_random=True))
def test_the_laws(base, chance):
    one, other = edited(base, chance), edited(base, chance)
    untouched = copy.deepcopy([base, one, other])
    for document, *remarks in (
        rebase(base, one, base),
        rebase(base, base, one),
        rebase(base, one, copy.deepcopy(one)),
        two(base, one, base),
        two(base, base, one),
        two(base, one, copy.deepcopy(one)),
    ):
        assert same(one, document) and not any(remarks)
    assert same(
        {"x": one, "y": other},
        two(*({"x": x, "y": y} for x, y in [(base, base), (one, base), (base, other)]))[0],
    )
    merged, conflicts = two(base, one, other)
    rebased, warnings, errors = rebase(base, other, one)
    assert conflicts or not ([line for line in warnings if "certainty" not in line] or errors)
    assert (
        conflicts
        or warnings
        or not (missing_changes(base, one, merged) + missing_changes(base, other, merged))
    )
    assert bool(differences(base, one)) != same(base, one)
    assert errors or same(merged, rebased)
    assert repr([base, one, other]) == repr(untouched)


@given(st.lists(st.sampled_from(["keep", "low", "high", "both", "remove", "insert"])))
def test_edits_of_named_elements_all_arrive(fates):
    base, low, high, expected = [], [], [], []
    for n, fate in enumerate(fates):
        count, price = 2 if fate in ("low", "both") else 1, 5 if fate in ("high", "both") else 0
        base.append(item(f"i{n}"))
        high.append(item(f"i{n}", 1, price))
        added = [item(f"new{n}")] if fate == "insert" else []
        if fate != "remove":
            low += [*added, item(f"i{n}", count)]
            expected += [*added, item(f"i{n}", count, price)]
    assert two(base, low, high) == (expected, [])


def test_spelling_that_the_engine_ignores_is_taken_out():
    model = [{"Min": 1, "Mode": "EMode::Fast", "Kind": "EKind::A", "KeysToEntries": {"ok": "OK"}}]
    other = [{"min": 1, "Mode": "Fast", "Kind": "B", "KeysToEntries": {"OK": "OK"}}]
    wanted = {"Min": 1, "Mode": "Fast", "Kind": "B", "KeysToEntries": {"OK": "OK"}}
    assert spelled_like(model, other) == [wanted]
    assert spelled_like(model, other, enums_too=True) == [wanted | {"Mode": "EMode::Fast"}]


def test_structs_that_repeat_keep_their_positions():
    def switches(*states):
        return {"L": [{"On": state} for state in states]}

    mods = [("a", switches(0, 0, 0, 1)), ("b", switches(1, 0, 1, 1))]
    merged = merge_mods(switches(1, 0, 0, 0), mods)
    assert (merged.document, merged.conflicts) == (switches(0, 0, 1, 1), [])
    mods = [("a", switches(0, 0, 1)), ("b", switches(1, 0, 0, 1, 0))]
    assert merge_mods(switches(1, 0, 0), mods).document == switches(0, 0, 1, 1, 0)

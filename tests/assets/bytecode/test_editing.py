"""Edit the constants of made blueprints."""

import pytest

from pakfs.assets.source import EditError
from tests.helpers import makesound, maketexture
from tests.helpers.blueprints import made
from tests.helpers.makecode import BlueprintMaker, door, say
from tests.helpers.runcode import differences

SOUND = maketexture.files("Game/Content/S_New.uasset", makesound.sound("/Game/S_New"))


def function(*statements, name="F", **options):
    maker = BlueprintMaker(**options)
    maker.function(name, statements)
    return made(maker, SOUND)


def problems(code, text, original=None):
    with pytest.raises(EditError) as refusal:
        code.compile(text, original)
    return "\n".join(refusal.value.problems)


@pytest.mark.parametrize(
    "form",
    [
        *({"engine": engine} for engine in ("4.14", "4.20", "4.27", "5.4", "5.8")),
        *({"engine": engine, "zen": True, "unversioned": True} for engine in ("4.27", "5.1", "5.6")),
    ],
    ids=str,
)
def test_an_edit_gives_the_functions_that_the_compiler_would(form):
    code, wanted = made(door(**form)), made(door(0.5, "Заперто, and it stays so", **form))
    result = code.edited(wanted.text)
    assert result.text == wanted.text
    for ours, theirs in zip(result.blueprint().scripts, wanted.blueprint().scripts, strict=True):
        assert ours.function == theirs.function
    assert result.edited(code.text).asset.header.read(0, 1 << 20) == code.asset.header.read(0, 1 << 20)


@pytest.mark.parametrize(
    ("value", "old", "new", "shown"),
    [
        (7, "7", "-2147483648", None),
        (7, "7", "0x10", "16"),
        (7, "7", "3.0", "3"),
        (("raw", b"\x25"), "0", "300", None),
        (("byte", 7), "7", "255", None),
        (7.0, "7.0", ".5f", "0.5"),
        (7.0, "7.0", "3", "3.0"),
        (7.0, "7.0", "-INFINITY", None),
        (("vector", 1, 7, 3), "7.0", "1e+20", None),
        (True, "true", "false", None),
        ("a", '"a"', '""', None),
        ("é", '"é"', '"say \\"hi\\" // not a comment\\n"', None),
        (("name", "Old"), '"Old"', '"New_3"', None),
        (("name", "Old"), '"Old"', '""', '"None"'),
        (("text",), '""', '"Now with words"', None),
        (("text", "Old"), '"Old"', '"New"', None),
        (("table_text", "/Game/S.S", "Key"), '"Key"', '"Other"', None),
        (("soft", "/Game/A.A"), '"/Game/A.A"', "\"SoundWave'/Game/S_New.S_New'\"", '"/Game/S_New.S_New"'),
        (("object", "/Game/A.A"), "/Game/A.A", "/Game/S_New.S_New", None),
        (("object", "/Game/A.A"), 'UObject("/Game/A.A")', "nullptr", None),
        (("null",), "nullptr", 'UObject("/Game/S_New")', 'UObject("/Game/S_New.S_New")'),
    ],
)
def test_each_kind_of_constant_can_change(value, old, new, shown):
    code = function(("unless", ("member", "Flag"), "past"), say(value), "past", ("call", "Last"))
    result = code.edited(code.text.replace(old, new))
    assert result.text == code.text.replace(old, shown or new) != code.text
    assert not code.compile(code.text.replace(old, new)).warnings
    assert "INF" in new or not list(differences(result.blueprint().scripts, result.text))


@pytest.mark.parametrize(
    ("value", "old", "new", "message"),
    [
        (7, "7", "7.5", "F, line 5: expected a whole number from -2147483648 to 2147483647, got 7.5"),
        (("byte", 7), "7", "256", "from 0 to 255"),
        (7, "7", "true", "expected a whole number"),
        (7, "7", "9" * 5000, "line 5: the number has too many digits"),
        (7.0, "7.0", "1e39", "fits a 32-bit float"),
        (7.0, "7.0", "1e999", "fits a 32-bit float"),
        (True, "true", "1", "expected true or false"),
        ("a", '"a"', "5", "expected a string"),
        ("a", '"a"', '"\\u0000"', "cannot hold"),
        ("a", '"a"', '"C:\\Games"', "line 5: a string is written as in JSON"),
        (("table_text", "/Game/S.S", "Key"), "/Game/S.S", "/Game/T.T", "not a constant that can be changed"),
        (("object", "/Game/A.A"), "/Game/A.A", "/Game/S_Neu.S_Neu", "neither the game nor the mod has"),
        (7, "7", "7 + 1", "line 5: `+` stands where the original has `)`"),
        (7, "PrintString", "Destroy", "line 5: `Destroy` stands where the original has `PrintString`"),
        (7, "    Print", "//  Print", "line 6: `}` stands where"),
        (7, "7);\n}", "7);", "the end of the file stands where the original has `}`"),
        (7, "public Actor", "public Pawn", "line 1: `Pawn`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_any_other_change_is_refused_with_its_line(value, old, new, message):
    code = function(say(value))
    assert message in problems(code, code.text.replace(old, new))


def test_a_soft_path_that_nobody_has_gets_a_warning():
    code = function(say(("soft", "/Game/A.A")))
    (warning,) = code.compile(code.text.replace("/Game/A.A", "/Game/B.B")).warnings
    assert warning.startswith("F, line 5: neither the game nor the mod has")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_be_saved_in_any_form(encoding):
    code = made(door())
    saved = code.text.replace("    ", "\t").replace(") {", ")\n{ /* mine */").replace("90.0", "90")
    assert code.compile(saved.replace("\n", "\r\n").encode(encoding)).parts == {}
    assert code.edited(saved.replace("5.0", "1.5").encode(encoding)).text == made(door(1.5)).text
    assert "line 9: this is not UTF-8" in problems(
        code, code.text.replace("door is", "Tür").encode("latin-1")
    )


def test_an_offset_outside_the_code_follows_too():
    def graph(text):
        maker = BlueprintMaker()
        maker.graph(
            ["One", say(text), ("pop",), "Two", say(2), ("pop",)], {"One": {}, "Two": {}}, shortcuts=True
        )
        return made(maker)

    result, wanted = graph("a").edited(graph("longer").text), graph("longer")
    assert [one.function for one in result.blueprint().scripts] == [
        one.function for one in wanted.blueprint().scripts
    ]


def test_the_graph_keeps_its_size_while_a_function_does_not_decode():
    maker = door()
    maker.function("Odd", [("raw", b"\x6e")])
    code = made(maker)
    assert "cannot tell where Odd enters" in problems(code, code.text.replace("is locked", "is shut"))
    assert "Delay(1.0)" in code.edited(code.text.replace("5.0", "1.0")).text


def calls(*values):
    return [("call", value[1:]) if str(value).startswith("@") else say(value) for value in values]


@pytest.mark.parametrize(
    ("before", "edited", "update", "after"),
    [
        ((1, 2), (1, 9), ("@New", 1, "@More", 2), ("@New", 1, "@More", 9)),
        ((1, 2), (1, 9), (3, 2), (3, 9)),
        ((1, 2), (1, 9), (2, 1), (9, 1)),
        ((1, 2), (1, 9), (1, 3, 2), (1, 3, 9)),
        (("@A", 1, "@B", 1), ("@A", 1, "@B", 9), (1, "@A", 1, "@B", 1), (1, "@A", 1, "@B", 9)),
        ((1, 1, 1), (1, 9, 1), (1, 1, 1, "@New"), (1, 9, 1, "@New")),
        ((1, 2), (1, 9), (1, 9), (1, 9)),
    ],
)
def test_an_edit_survives_an_update(before, edited, update, after):
    original, text, game = (function(*calls(*values)) for values in (before, edited, update))
    assert not game.compile(text.text, original.text).warnings
    assert game.edited(text.text, original.text).text == function(*calls(*after)).text


def test_an_edit_replaces_a_value_that_the_update_changed_and_says_so():
    original, text, game = (function(*calls(*values)) for values in [(1, "@A"), (9, "@A"), ("@B", 4, "@A")])
    assert game.compile(text.text, original.text).warnings == [
        "F, line 5: the game changed 1 to 4; your 9 replaces it"
    ]
    assert game.edited(text.text, original.text).body("F")[1] == "PrintString(this, 9);"


def test_an_edit_stays_on_its_line_when_the_update_gives_its_old_value_to_another():
    original, text, game = (function(*calls(*values)) for values in [(10, 20), (10, 99), (20, 30)])
    assert game.compile(text.text, original.text).warnings == [
        "F, line 6: the game changed 20 to 30; your 99 replaces it"
    ]
    assert game.edited(text.text, original.text).text == function(*calls(20, 99)).text


def test_an_edit_of_a_line_that_the_update_repeats_gets_a_warning():
    original, text, game = (function(*calls(*values)) for values in [(1, 2, 3), (1, 9, 3), (1, 2, 4, 2)])
    assert game.compile(text.text, original.text).warnings == [
        "F, line 6: the game added an equal line; check that your 9 is on the right one"
    ]
    assert game.edited(text.text, original.text).text == function(*calls(1, 9, 4, 2)).text


def test_an_operator_needs_no_space_before_its_number():
    code = made(door())
    assert "Uses = Uses + 5;" in code.edited(code.text.replace("Uses + 1", "Uses+5")).text


def test_an_edit_of_a_line_whose_other_value_changed_gets_a_warning():
    original, text, game = (function(("call", "Give", *it)) for it in [("Hp", 1), ("Hp", 9), ("Ammo", 1)])
    assert game.compile(text.text, original.text).warnings == [
        'F, line 5: the game changed "Hp" to "Ammo"; check that your 9 still fits there'
    ]


def test_an_endless_loop_has_no_constant_of_its_own():
    code = function("again", say(True), ("goto", "again"))
    edited = code.edited(code.text.replace("true", "false"))
    assert edited.body("F") == ["for (;;) {", "    PrintString(this, false);", "}"]


@pytest.mark.parametrize(
    ("before", "edited", "update"),
    [
        ((1, 2), (1, 9), (1,)),
        (("@A", 1, "@B"), ("@A", 9, "@B"), ("@A", 1, 1, "@B")),
        (("@A", 1, "@B", "@C"), ("@A", 9, "@B", "@C"), ("@A", "@B", "@C", 5, "@D")),
    ],
)
def test_an_edit_that_no_longer_fits_says_which(before, edited, update):
    original, text, game = (function(*calls(*values)) for values in (before, edited, update))
    assert " to 9 no longer fits" in problems(game, text.text, original.text)


def test_an_edit_of_a_function_that_is_gone_says_so():
    message = problems(function(say(1), name="G"), function(say(9)).text, function(say(1)).text)
    assert message == "F, line 5: the change of 1 to 9 no longer fits, as F is gone"

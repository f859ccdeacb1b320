"""How made blueprints show."""

import random

import pytest

from pakfs.assets.bytecode import flow, reading
from pakfs.assets.bytecode.constants import code_soft_paths, code_texts
from tests.helpers import manual
from tests.helpers.blueprints import made
from tests.helpers.makecode import OUT, RESULT, BlueprintMaker, delay, door, math, say
from tests.helpers.runcode import differences

FORMS = [
    *(
        {"engine": engine}
        for engine in ("4.14", "4.16", "4.18", "4.24", "4.25", "5.0", "5.3", "5.4", "5.7", "6.0")
    ),
    *({"engine": engine, "unversioned": True} for engine in ("4.26", "5.4", "5.8")),
    *(
        {"engine": engine, "zen": True, "unversioned": True}
        for engine in ("4.27", "5.1", "5.4", "5.6", "5.8")
    ),
    {"engine": "5.5", "zen": True},
    {"engine": "5.0", "doubles": False},  # its early access
]
A, B, C = (("local", f"CallFunc_{name}_ReturnValue") for name in "ABC")
FLAG, COUNT = ("member", "Flag"), ("member", "Count")


def native(name, *arguments):
    return ("native", f"/Script/Engine.Actor:{name}", *arguments)


def body(*statements, **options):
    maker = BlueprintMaker()
    maker.function("Test", statements, **options)
    code = made(maker)
    assert code.made.problem is None
    assert not list(differences(code.blueprint().scripts, code.text))
    return code.body("Test")


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_blueprint_in_the_readme_shows_so_in_every_release(form):
    assert made(door(**form)).text == manual.examples("README.md", "cpp")[0]


@pytest.mark.parametrize("engine", ["4.14", "4.20", "4.27", "5.8"])
def test_a_class_has_its_parent_interfaces_and_typed_variables(engine):
    variables = {
        "Max Health": "Float",
        "Kind": ("Class", "/Script/Engine.Pawn"),
        "Spots": ("Array", ("Struct", "/Script/CoreUObject.Vector")),
        "Prices": ("Map", "Name", "Int"),
        "Mode": ("Byte", "/Game/E_Mode.E_Mode"),
    }
    maker = BlueprintMaker(engine=engine, variables=variables, interfaces=["/Game/I_Use.I_Use_C"])
    parameters = {"In": "Str", "Out": ("Text", OUT), "ReturnValue": ("Bool", RESULT)}
    maker.function("Ask", [("let", ("out", "ReturnValue"), True)], parameters, {"Tries": "Byte"}, 0x10040000)
    maker.function("Sent", [], flags=0x2000C0, overrides="/Script/Engine.Actor:Sent")
    assert made(maker).text.splitlines() == [
        "class BP_Door_C : public Actor, public I_Use_C {  // /Script/Engine.Actor, /Game/I_Use.I_Use_C",
        '    float $"Max Health";',
        "    TSubclassOf<Pawn> Kind;",
        "    TArray<Vector> Spots;",
        "    TMap<FName, int32> Prices;",
        "    E_Mode Mode;",
        "};",
        "",
        "[[private, pure]] bool Ask(FString In, FText& Out) {",
        "    bool ReturnValue;",
        "    uint8 Tries;",
        "    ReturnValue = true;",
        "    return ReturnValue;",
        "}",
        "",
        "[[server, reliable]] void Sent() override {",
        "}",
    ]


def test_a_class_may_have_many_variables_of_its_parents_type():
    code = made(BlueprintMaker(variables={f"A{n}": ("Object", "/Script/Engine.Actor") for n in range(200)}))
    assert code.text.count("    Actor* A") == 200


def test_a_text_takes_no_more_strings_than_in_its_own_release():
    maker = BlueprintMaker(engine="5.7", zen=True, variables={"Flag": "Bool"})  # with the header of 5.8
    maker.function("Test", [("call", "Take", ("text", "T"), "a", "b", "c")])
    assert made(maker).body("Test") == ['Take(FText("T"), "a", "b", "c");']


def test_each_kind_of_constant_has_its_own_look():
    constants = [
        *('a "b"\n\u2028é', ("name", "N"), ("text", "T", "K"), ("text",), ("table_text", "/Game/S.S", "K")),
        *(("soft", "/Game/A.A"), ("object", "/Game/B.B"), ("null",), -3, 0.1, ("vector", 1, 2, 3.5), False),
    ]
    assert body(("call", "Take It", *constants)) == [
        '$"Take It"("a \\"b\\"\\n\\u2028é", FName("N"), FText("T"), FText(""), LOCTABLE("/Game/S.S", "K"), '
        'FSoftObjectPath("/Game/A.A"), UObject("/Game/B.B"), nullptr, -3, 0.1, Vector{1.0, 2.0, 3.5}, false);'
    ]


def test_operators_get_the_parentheses_that_they_need():
    total = math("Multiply_IntInt", math("Add_IntInt", COUNT, 1), math("Divide_IntInt", 4, 2))
    near = math("EqualEqual_VectorVector", ("member", "P"), ("member", "Q"), 0.5)
    test = math("Not_PreBool", math("BooleanOR", FLAG, near))
    assert body(say(total), say(test), say(math("Add_IntInt", ("select", FLAG, {False: 1, True: 2}), 3))) == [
        "PrintString(this, (Count + 1) * (4 / 2));",
        "PrintString(this, !(Flag || EqualEqual_VectorVector(P, Q, 0.5)));",
        "PrintString(this, (Flag ? 2 : 1) + 3);",
    ]


@pytest.mark.parametrize(
    ("statements", "lines"),
    [
        ([("let", A, native("A")), ("let", B, native("B")), native("F", A, B)], ["F(A(), B());"]),
        ([("let", A, native("A")), ("let", B, native("B")), native("F", B, A)], ["_A = A();", "F(B(), _A);"]),
        ([("let", A, native("A")), native("F", A, A)], ["_A = A();", "F(_A, _A);"]),
        ([("let", A, native("A")), native("G"), native("F", A)], ["_A = A();", "G();", "F(_A);"]),
        ([("let", A, native("A"))], ["A();"]),
        (  # the call would become conditional
            [("let", A, native("A")), native("F", ("select", FLAG, {False: A, True: 2}))],
            ["_A = A();", "F(Flag ? 2 : _A);"],
        ),
        ([("let", A, native("A", B)), native("F", B, A)], ["_A = A(_B);", "F(_B, _A);"]),  # it sets B
        (
            [("let", A, ("call", "A")), native("F", COUNT, A)],
            ["_A = A();", "F(Count, _A);"],
        ),  # it may set Count
        ([("let", A, COUNT), native("F", A)], ["_A = Count;", "F(_A);"]),  # F may change only the copy
        ([("let", A, COUNT), ("let", ("part", A, "X"), 1)], ["_A = Count;", "_A.X = 1;"]),
        (
            [("let", A, math("Add_IntInt", COUNT, 1)), ("let", COUNT, 5), say(A)],
            ["_A = Count + 1;", "Count = 5;", "PrintString(this, _A);"],
        ),
        (  # another block reads it
            [("let", A, native("A")), ("unless", A, "end"), native("F", A)],
            ["_A = A();", "if (_A) {", "    F(_A);", "}"],
        ),
    ],
)
def test_a_temporary_is_inlined_only_where_that_changes_nothing(statements, lines):
    assert body(*statements) == lines


def test_a_loop_on_the_flow_stack_is_a_while():
    assert body(
        *(("push", "end"), "test", ("unless", math("Less_IntInt", COUNT, 3), "done"), ("push", "next")),
        *(("pop_unless", FLAG), native("Step"), ("pop",)),
        *("next", ("let", COUNT, math("Add_IntInt", COUNT, 1)), ("goto", "test"), "done", native("Done")),
    ) == [
        "while (Count < 3) {",
        "    if (Flag) {",
        "        Step();",
        "    }",
        "    Count = Count + 1;",
        "}",
        "Done();",
    ]


def test_a_switch_is_a_chain_of_else_if():
    tests = [
        (("let", A, math("NotEqual_IntInt", COUNT, case)), ("unless", A, f"case{case}")) for case in (1, 2)
    ]
    cases = [(f"case{case}", native(f"Do{case}"), ("return",)) for case in (1, 2)]
    assert body(*sum(tests, ()), native("Other"), ("return",), *sum(cases, ())) == [
        *(
            "if (Count == 1) {",
            "    Do1();",
            "} else if (Count == 2) {",
            "    Do2();",
            "} else {",
            "    Other();",
            "}",
        )
    ]


def test_a_pop_with_two_destinations_shows_with_its_pushes():
    assert body(
        ("push", "two"), "both", native("Both"), ("pop",), "two", native("Two"), ("goto", "both")
    ) == [*("push(L1);", "goto L2;", "L1:", "Two();", "L2:", "Both();", "goto pop();")]


def test_code_that_events_share_is_printed_once_and_dead_code_last():
    maker, key = BlueprintMaker(), ("local", "K2Node_Event_Key")
    maker.graph(
        [
            *("Press", ("push", "both"), delay(1.0, "late"), ("pop",), "late", native("Late"), ("pop",)),
            *("Tap", "both", native("Both", key), ("pop",), native("Dead"), ("goto", "late")),
        ],
        {"Press": {"Key": "Name"}, "Tap": {}},
        {"K2Node_Event_Key": "Name"},
    )
    code = made(maker)
    assert "    FName graph_Key;\n};" in code.text
    assert code.body("Press") == [
        *("graph_Key = Key;", "Delay(1.0) then {", "  L1:", "    Late();", "}", "goto Shared_Press;")
    ]
    assert "shared Shared_Press() {  // reached from Press, Tap\n    Both(graph_Key);\n}" in code.text
    assert code.body("Unreached") == ["Dead();", "goto Press::L1;"]
    assert not list(differences(code.blueprint().scripts, code.text))


def test_pieces_of_shared_code_have_different_names():
    maker = BlueprintMaker()
    maker.graph(
        [
            *("Go", "Hop", native("First"), "Jump", native("Second"), ("pop",)),
            *("Go_2", "Leap", native("Third"), ("pop",)),
        ],
        {name: {} for name in ("Go", "Go_2", "Hop", "Jump", "Leap")},
    )
    code = made(maker)
    names = "Shared_Go", "Shared2_Go", "Shared_Go_2"
    assert [code.body(name)[0] for name in names] == ["First();", "Second();", "Third();"]


def test_a_new_statement_moves_no_other_line():
    before, after = made(door()).text.splitlines(), made(door(before=[say("Knock")])).text.splitlines()
    assert [line for line in after if "Knock" not in line] == before


def random_statements(chance, count, is_graph):
    def value(depth=2):
        if not depth or chance.random() < 0.5:
            return chance.choice([A, B, C, COUNT, FLAG, chance.randrange(9)])
        if chance.random() < 0.15:
            return "select", value(0), {False: value(0), True: value(0)}
        make = chance.choice([native, native, lambda name, *both: math("Add_IntInt", *both)])
        return make(f"Get{chance.randrange(99)}", value(depth - 1), value(depth - 1))

    def label():
        return f"at{chance.randrange(count)}"

    def inlined_pair():
        target = ("local", f"CallFunc_T{chance.randrange(4)}_ReturnValue")
        return [("let", target, value()), native("Use", *chance.sample([target, value(1)], 2))]

    kinds = [
        *[lambda: [native(f"Do{chance.randrange(99)}", value())], inlined_pair] * 2,
        lambda: [("let", chance.choice([A, B, C, COUNT]), value())],
        *[lambda: [("unless", native("Ask"), label())]] * 2,
        *(lambda: [("goto", label())], lambda: [("push", label())], lambda: [("pop",)]),
        lambda: [("pop_unless", native("Ask"))],
        lambda: [delay(1.0, label()) if is_graph else ("return",)],
    ]
    return [statement for at in range(count) for statement in (f"at{at}", *chance.choice(kinds)())]


@pytest.mark.parametrize("seed", range(4))
def test_random_code_does_as_its_text_says(seed):
    chance = random.Random(seed)
    for _ in range(25):
        maker = BlueprintMaker()
        maker.function("F", random_statements(chance, chance.randint(1, 20), False))
        statements = random_statements(chance, chance.randint(3, 24), True)
        for event in ("One", "Two"):
            statements.insert(chance.randrange(len(statements)), event)
        maker.graph(statements, {"One": {}, "Two": {}})
        code = made(maker)
        assert code.made.problem is None
        assert not list(differences(code.blueprint().scripts, code.text, range(3))), code.text
        calls = [part for script in code.blueprint().scripts for part in script.parts() if part.op == 0x1C]
        assert code.text.count("Ask(") == sum(call.operands[0].text.endswith(":Ask") for call in calls)


def nested(depth):
    return math("Abs", nested(depth - 1)) if depth else 1


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (("raw", b"\x6e"), "pakfs does not know the opcode 0x6E"),
        (("raw", b"\x06\x02\0\0\0"), "a jump leads to no statement"),
        (say(("pop",)), "the opcode 0x4D stands where a value belongs"),
        (nested(70), "expressions nest deeper than the limit of 64"),
    ],
    ids=range(4),
)
def test_a_function_that_does_not_decode_says_so_and_the_others_show(statement, cause):
    maker = door()
    maker.function("Odd", [statement])
    code = made(maker)
    assert code.body("Odd") == [f"// This function does not decode: {cause}"]
    assert "co_await Delay(5.0);" in code.text and str(code.made.problem) == f"Odd cannot be decoded: {cause}"


def test_the_events_of_a_graph_that_does_not_decode_say_so():
    code = made(door(before=[("raw", b"\x6e")]))
    assert code.body("Use") == ["// This function does not decode: its code is in ExecuteUbergraph_BP_Door"]
    assert "opcode 0x6E" in code.text and "int32 Uses;" in code.text


@pytest.mark.parametrize(("module", "limit"), [(reading, "MAX_EXPRESSIONS"), (flow, "MAX_STEPS")])
def test_code_past_a_limit_is_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 9)
    assert "the limit of 9" in made(door()).text


def test_very_deep_and_very_long_code_shows():
    tests = [statement for at in range(300) for statement in (("unless", native("Ask"), "end"), say(at))]
    assert body(*tests).count("return;") < 5
    chain = [("let", A, math("Abs", A)) for _ in range(2000)]
    assert "".join(body(("let", A, 1), *chain, say(A))).count("Abs(") == 2000


def test_texts_and_soft_paths_are_found_with_their_event():
    maker = door(before=[say(("soft", "/Game/A.A")), say(("text",)), say(("table_text", "/Game/S.S", "K"))])
    maker.function("Hint", [say(("text", "Plain"))])
    package = made(maker).blueprint().package
    assert list(code_texts(package)) == [("Use", "", "A1", "The door is locked"), ("Hint", "", "", "Plain")]
    assert list(code_soft_paths(package)) == ["/Game/A.A"]

"""Real blueprints, against other readers' answers and against their own bytecode."""

import functools
import json
import re
import struct

import pytest

from pakfs.assets.bytecode.writing import write_code
from pakfs.assets.source import Asset
from tests.helpers import blueprints, real_assets
from tests.helpers.blueprints import ANSWERS, Code
from tests.helpers.real_assets import ASSETS, FilesResolver
from tests.helpers.runcode import differences

pytestmark = pytest.mark.usefixtures("corpus")
STRING = r'"(?:[^"\\]|\\.)*"'
OPERATORS = re.compile(
    "(Add|Subtract|Multiply|Divide|Percent|(Less|Greater)(Equal)?|(Equal|Not)Equal|And|Or|Xor)_"
    "|Boolean(AND|OR)$|Not_PreBool"
)


@functools.cache
def all_code():
    codes = map(blueprints.real, ANSWERS)
    return [(answer, code, code.blueprint()) for answer, code in zip(ANSWERS, codes, strict=True)]


def named(answer):
    return answer["member"] or answer["paths"][0]


def test_every_call_and_constant_shows():
    count = 0
    for answer, code, _ in all_code():
        assert code.made.problem is None and "ExecuteUbergraph" not in code.text, named(answer)
        strings = set(map(json.loads, re.findall(STRING, code.text)))
        words = set(re.findall(r"\w+", code.text))
        for cls in answer["classes"]:
            assert re.search(rf"^class {cls['name']} : .*// {cls['super']}\b", code.text, re.MULTILINE)
        for function in answer["functions"]:
            count += 1
            calls = [name for name in function.get("math_calls", ()) if not OPERATORS.match(name)]
            names = [*calls, *function.get("calls", ())]
            if not function["name"].startswith("ExecuteUbergraph"):
                names += [function["name"], *function.get("params", ())]
            assert set(names) <= words | strings, named(answer)
            for key in ("strings", "names", "texts", "table_keys", "soft_paths"):
                assert set(function.get(key, ())) <= strings, named(answer)
    assert count == 923


def test_every_function_writes_back_byte_for_byte():
    for answer, _, blueprint in all_code():
        assert [script.name for script in blueprint.scripts] == [one["name"] for one in answer["functions"]]
        for script in blueprint.scripts:
            code, function = write_code(script.statements), script.function
            written = function.with_code(code.data, code.memory_size, function.graph_offset)
            assert written == blueprint.package.export_data(script.export), script.name


def test_the_text_does_what_the_bytecode_does():
    for answer, code, blueprint in all_code():
        assert not list(differences(blueprint.scripts, code.text, range(2))), named(answer)


def test_each_call_is_printed_once():
    for answer, code, blueprint in all_code():
        calls = [part for script in blueprint.scripts for part in script.parts() if part.op in (0x1C, 0x68)]
        stored = [call.operands[0].text.rpartition(":")[2] for call in calls]
        statements = "\n".join(line for line in code.text.splitlines() if line.startswith(" "))
        printed = re.findall(r"(\w+)\(", re.sub(STRING, "", statements))
        by_name = {
            part.operands[0].text for one in blueprint.scripts for part in one.parts() if part.op == 0x1B
        }
        for name in set(stored) & set(printed) - by_name - {script.name for script in blueprint.scripts}:
            assert OPERATORS.match(name) or printed.count(name) == stored.count(name), (named(answer), name)


def longer_strings(text):
    """Lengthen every string and text, and make every second one wide."""
    count = 0

    def longer(match):
        nonlocal count
        count += 1
        return match[0] if match[1] else match[0][:-1] + (' and more"', ' ещё"')[count % 2]

    return re.sub(rf"(\$|FName\(|UObject\(|FSoftObjectPath\(|LOCTABLE\()?{STRING}", longer, text)


def starts_of_targets(blueprint):
    """Return the number of the statement that each offset leads to. One that starts none is a KeyError."""
    numbers = {
        script.name: {statement.offset: number for number, statement in enumerate(script.statements)}
        for script in blueprint.scripts
    }
    targets = []
    for script in blueprint.scripts:
        for part in script.parts():
            if part.op in (0x06, 0x07, 0x4C, 0x5B):
                targets.append(numbers[script.name][part.operands[0]])
            elif part.op in (0x1B, 0x1C, 0x46) and "ExecuteUbergraph" in part.operands[0].text:
                offset = struct.unpack("<i", part.operands[1][0].operands[0])[0]
                targets.append(numbers[part.operands[0].text.rpartition(":")[2]][offset])
    return targets


def test_with_every_string_longer_each_offset_starts_the_same_statement():
    edited = 0
    for answer, code, blueprint in all_code():
        if len(code.text) < 14_000 and (text := longer_strings(code.text)) != code.text:  # for time
            result = code.edited(text)
            assert result.text == text, named(answer)
            assert starts_of_targets(result.blueprint()) == starts_of_targets(blueprint)
            edited += 1
    assert edited > 35


def test_a_zen_package_shows_and_takes_what_its_legacy_twin_does():
    answer = next(answer for answer in ANSWERS if answer.get("zen_twin", "").endswith("TestModUI.zen"))
    table = real_assets.script_objects(ASSETS / "packages/retoc/UE4.27/LoaderInitialLoadMeta_1.bin")
    asset = Asset.of(
        "Game/Content/TestModUI.uasset", {".uasset": (ASSETS.parent / answer["zen_twin"]).read_bytes()}
    )
    zen, legacy = Code(FilesResolver({}, table), asset), blueprints.real(answer)
    assert zen.made.problem is None
    assert re.findall(r"^\S.*?(\w+)\(", zen.text, re.MULTILINE) == re.findall(
        r"^\S.*?(\w+)\(", legacy.text, re.MULTILINE
    )
    assert zen.text.count("PrintString(") == legacy.text.count("PrintString(")
    assert zen.edited(text := longer_strings(zen.text)).text == text

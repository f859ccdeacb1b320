"""How names, strings, numbers and types are written in the text."""

import functools
import re
from collections.abc import Collection, Sequence
from json.encoder import encode_basestring

from pakfs.assets.mappings import PropertyType

MARK = "\x01"  # around the number before each constant, in a text whose constants are collected
WORD = r"[^\W\d]\w*"
STRING = r'"(?:[^"\\\n]|\\.)*+"?'  # one with no end is taken too, or the search would start over inside it
NAME = rf"(?:\${STRING}|{WORD})"
NOT_FINITE = {"NaN": "NAN", "Infinity": "INFINITY", "-Infinity": "-INFINITY"}

_IS_WORD = re.compile(WORD).fullmatch
_HEADING = re.compile(rf"^class {NAME}|(?<!\w)(?:{NAME}::)?{NAME}(?=\()")
_LONGEST_HEADING = 4096
_RESERVED = frozenset(
    """true false nullptr this NAN INFINITY UObject class event shared void if else while goto break continue
    return co_await then push pop""".split()  # noqa: SIM905
)
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_NO_LETTER = re.compile(r"\W")
_MEMBER_ID = re.compile(r"_\d+_[0-9A-F]{32}$")
# The compiler's names, such as `Temp_int_Loop_Counter_Variable_2`, without what says nothing or shifts.
_TEMPORARY = re.compile(
    r"(?:CallFunc_|K2Node_(?:[^_]+_(?=\D))?|(?:Temp_|___)(?:[a-z\d]+_(?!Variable))?)?"
    r"(.+?)(?:_ReturnValue|_Variable)?(?:_?\d+)?"
)
_PLAIN_TYPES = {
    "Bool": "bool",
    "Byte": "uint8",
    "Int": "int32",
    "Float": "float",
    "Double": "double",
    **{kind: kind.lower() for kind in ("Int8", "Int16", "Int64", "UInt16", "UInt32", "UInt64")},
    "Str": "FString",
    "Name": "FName",
    "Text": "FText",
}
_TEMPLATES = {
    "Array": "TArray",
    "Set": "TSet",
    "Map": "TMap",
    "Optional": "TOptional",
    "Class": "TSubclassOf",
    "ClassPtr": "TSubclassOf",
    "Interface": "TScriptInterface",
    "SoftObject": "TSoftObjectPtr",
    "AssetObject": "TSoftObjectPtr",
    "WeakObject": "TWeakObjectPtr",
    "SoftClass": "TSoftClassPtr",
    "AssetClass": "TSoftClassPtr",
    "LazyObject": "TLazyObjectPtr",
}


def quoted(text: str) -> str:
    """Write a string as JSON does, with nothing in it that could break a line or steer a terminal."""
    literal = encode_basestring(text)
    return literal if literal.isprintable() else _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", literal)


def comment(text: str) -> str:
    return "// " + quoted(text)[1:-1].rstrip("\\")


@functools.lru_cache(8192)
def identifier(name: str) -> str:
    """Write a name. One that C++ would not take, such as one with a space, is `$"Spawn Enemy"`."""
    return name if _IS_WORD(name) and name not in _RESERVED else "$" + quoted(name)


@functools.lru_cache(4096)
def member_name(name: str) -> str:
    """Write the member of a struct as the editor shows it, without the id that a blueprint's struct adds."""
    return identifier(_MEMBER_ID.sub("", name))


def number(value: float | str) -> str:
    return NOT_FINITE[value] if isinstance(value, str) else repr(value)


def type_name(type_: PropertyType) -> str:
    name = identifier(type_.name) if type_.name else ""
    if type_.kind in _TEMPLATES:
        return f"{_TEMPLATES[type_.kind]}<{name or ', '.join(map(type_name, type_.inner)) or 'Object'}>"
    if type_.kind in ("Object", "ObjectPtr"):
        return f"{name or 'Object'}*"
    return name or _PLAIN_TYPES.get(type_.kind) or identifier(type_.kind)


def section_names(lines: Sequence[str]) -> list[str]:
    """Return for each line of a view the name of its function or class. A blank line goes with the next."""
    names: list[str] = []
    name = ""
    for number, line in enumerate(lines):
        if line[:1] not in " \t\r\n/}" and (heading := _HEADING.search(line, 0, _LONGEST_HEADING)):
            name = heading[0]
            if number and not lines[number - 1].strip():
                names[-1] = name
        names.append(name)
    return names


class Temporaries(dict[str, str]):
    """Short names for the compiler's temporaries, numbered in the order in which they are first asked for.

    Their stored numbers count through the whole function or event graph, so that one new node shifts many.
    """

    def __init__(self, prefix: str, taken: Collection[str]) -> None:
        self._prefix = prefix
        self._taken = taken
        self._given: set[str] = set()
        self._last: dict[str, int] = {}

    def __missing__(self, stored: str) -> str:
        return self.name(stored, "")

    def name(self, stored: str, function: str) -> str:
        """Name a temporary. If it is an output of `function`, it is named after the parameter."""
        plain = name = self._prefix + _stem(stored, function)
        while name in self._given or name in self._taken:
            self._last[plain] = self._last.get(plain, 1) + 1
            name = f"{plain}_{self._last[plain]}"
        self._given.add(name)
        self[stored] = name
        return name


@functools.lru_cache(8192)
def _stem(stored: str, function: str) -> str:
    plain, output = _NO_LETTER.sub("_", stored), _NO_LETTER.sub("_", f"CallFunc_{function}_")
    if plain.startswith(output) and not plain.startswith("ReturnValue", len(output)):
        plain = plain.removeprefix(output) or plain
    match = _TEMPORARY.fullmatch(plain)
    return match[1] if match else plain

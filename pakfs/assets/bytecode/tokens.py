"""Split the text of code into tokens, lines and sections. An edit needs no more of a parser than this."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from pakfs.assets.bytecode.spelling import MARK, NAME, STRING, section_names
from pakfs.assets.source import EditError

# A tuple holds the path of a reference, which is empty for null.
Value = bool | int | float | str | tuple[str]

_NUMBER = (
    r"(?:(?<![\w)\]])[-+])?"  # straight after a value, a sign is an operator
    r"(?:0[xX][0-9a-fA-F]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?[fF]?|(?:INFINITY|NAN)\b)"
)
_TOKEN = re.compile(
    rf"""(?P<blank>[\s\ufeff\x1a]++|//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))
    |(?:{MARK}(?P<mark>[0-9]{{1,9}}){MARK})?
     (?P<literal>UObject\s*+\(\s*+{STRING}\s*+\)|{STRING}|{_NUMBER}|(?:true|false|nullptr)\b)
    |{NAME}|.""",
    re.VERBOSE,
)
_NUMBERED = re.compile(r"(L)[0-9]+|((?:graph)?_\w+?)(?:_[0-9]+)?")  # labels and temporaries
_WORDS: dict[str, Value] = {"true": True, "false": False, "nullptr": ("",)}


class Token(NamedTuple):
    text: str
    line: int  # from 1
    is_literal: bool
    constant: int | None  # its number, in a text whose constants are marked


class Line(NamedTuple):
    """A line that has tokens, less what a change elsewhere can shift: its margin and the view's numbers."""

    number: int
    shape: tuple[str, ...]  # with an empty string for each literal
    literals: tuple[Token, ...]

    @property
    def key(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return self.shape, tuple(literal.text for literal in self.literals)


def tokens_of(text: str) -> Iterator[Token]:
    """Yield all but blanks and comments."""
    line = 1
    for match in _TOKEN.finditer(text):
        if literal := match["literal"]:
            yield Token(literal, line, True, int(match["mark"]) if match["mark"] else None)
        elif not match["blank"]:
            yield Token(match[0], line, False, None)
        line += match[0].count("\n")


def sections_in(view: str) -> dict[str, list[Line]]:
    """Return the lines of a view, as pakfs printed it, by section."""
    names = section_names(view.split("\n"))
    by_number: dict[int, list[Token]] = {}
    for token in tokens_of(view):
        by_number.setdefault(token.line, []).append(token)
    sections: dict[str, list[Line]] = {}
    for number, tokens in by_number.items():
        shape = tuple("" if token.is_literal else _unnumbered(token.text) for token in tokens)
        literals = tuple(token for token in tokens if token.is_literal)
        sections.setdefault(names[number - 1], []).append(Line(number, shape, literals))
    return sections


def _unnumbered(word: str) -> str:
    match = _NUMBERED.fullmatch(word)
    return match[1] or match[2] if match else word


def value_of(literal: str) -> Value:
    """Return what a literal means, or raise EditError."""
    if literal in _WORDS:
        return _WORDS[literal]
    try:
        if literal.startswith("UObject"):
            return (json.loads(literal[literal.index('"') : -1], strict=False),)
        if literal.startswith('"'):
            return str(json.loads(literal, strict=False))
        if "x" in literal.lower():
            return int(literal, 16)
        return int(literal) if literal.lstrip("+-").isdigit() else float(literal.rstrip("fF"))
    except json.JSONDecodeError:
        raise EditError(
            'a string is written as in JSON: on one line, with \\" and \\\\ for " and \\'
        ) from None
    except ValueError:
        raise EditError("the number has too many digits") from None


def same_value(first: str, second: str) -> bool:
    """Tell whether two literals mean the same, as `5.0` and `5` do."""
    if first == second:
        return True
    values = value_of(first), value_of(second)
    return values[0] == values[1] and isinstance(values[0], bool) == isinstance(values[1], bool)

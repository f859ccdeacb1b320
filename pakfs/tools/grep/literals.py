"""Find the plain strings that a regular expression cannot match without."""

import importlib
import re
from typing import Any

_MOST_ALTERNATIVES = 16
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")


def required_strings(regex: re.Pattern[str]) -> tuple[list[str], bool]:
    """Return strings of which every match holds one, if any are known, and whether case is ignored."""
    finder = _Finder(bool(regex.flags & re.IGNORECASE))
    try:
        # Python has no public parser. Should this one change, a search is slower but still right.
        strings = finder.in_sequence(importlib.import_module("re._parser").parse(regex.pattern, regex.flags))
    except (ImportError, AttributeError, TypeError, ValueError, RecursionError):
        strings = []
    return strings, finder.ignores_case


class _Finder:
    def __init__(self, ignores_case: bool) -> None:
        self.ignores_case = ignores_case

    def in_sequence(self, items: Any) -> list[str]:
        choices = []
        run = ""
        for operation, argument in items:
            if operation.name == "LITERAL" and _has_own_bytes(argument):
                run += chr(argument)
            else:
                choices += [[run], self._in_item(operation.name, argument)]
                run = ""
        usable = [strings for strings in (*choices, [run]) if strings and all(strings)]
        return max(usable, key=lambda strings: min(map(len, strings)) / len(strings), default=[])

    def _in_item(self, operation: str, argument: Any) -> list[str]:
        if operation == "SUBPATTERN":
            _, added_flags, _, items = argument
            self.ignores_case |= bool(added_flags & re.IGNORECASE)
            return self.in_sequence(items)
        if operation == "ATOMIC_GROUP":
            return self.in_sequence(argument)
        if operation in _REPEATS and argument[0] > 0:
            return self.in_sequence(argument[2])
        if operation == "BRANCH":
            branches = [self.in_sequence(items) for items in argument[1]]
            if all(branches) and sum(map(len, branches)) <= _MOST_ALTERNATIVES:
                return [string for strings in branches for string in strings]
        return []


def _has_own_bytes(code: int) -> bool:
    """Surrogates and U+FFFD stand in for bytes that did not decode."""
    return not 0xD800 <= code <= 0xDFFF and code != 0xFFFD

"""A user's pattern, with a quick test on undecoded bytes for the strings that it cannot match without."""

import importlib
import re
import sys
import warnings
from array import array
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

from pakfs.support.errors import UsageError

_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")
_END_OF_CASED_LETTERS = 0x20000
# A string to find in the bytes and, if that is only a part of what is needed, an expression for the whole.
_Needle = tuple[bytes, re.Pattern[bytes] | None]
_MOST_ALTERNATIVES = 16
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_LEADING_FLAGS = re.compile(r"(?:\(\?[a-zA-Z]+\))*")


class Pattern:
    """One or more patterns. Each is compiled by itself, so that it keeps its own flags and group numbers."""

    def __init__(
        self, texts: str | Sequence[str], ignore_case: bool = False, fixed: bool = False, words: bool = False
    ) -> None:
        texts = [texts] if isinstance(texts, str) else texts
        self.is_ascii = all(text.isascii() and (fixed or not re.search(r"\\[uUN]", text)) for text in texts)
        if fixed:  # the longest first, as that is the match which grep takes
            lines = sorted("\n".join(texts).split("\n"), key=len, reverse=True)
            texts = ["|".join(map(re.escape, lines))]
        with warnings.catch_warnings(action="ignore"):
            self._regexes = [_compile(text, re.IGNORECASE if ignore_case else 0, words) for text in texts]
            required = [required_strings(regex) for regex in self._regexes]
        self.search: Callable[[str], object] = (
            self._regexes[0].search if len(texts) == 1 else self._search_all
        )
        self._lowers = any(lowers for _, lowers in required)
        self.has_strings = all(own for own, _ in required)  # of which any match holds one
        self.strings = strings = [string for own, _ in required for string in own] if self.has_strings else []
        spellings = _spellings(set("".join(strings)), self._lowers)
        self._needles = {
            encoding: [self._needle([spellings[letter] for letter in string], encoding) for string in strings]
            for encoding in _ENCODINGS
        }

    def _search_all(self, line: str) -> bool:
        return any(regex.search(line) for regex in self._regexes)

    def spans(self, line: str, start: int = 0) -> Iterator[tuple[int, int]]:
        """Yield where each match lies. Of several patterns the leftmost counts, and then the longest."""
        ahead = [match for regex in self._regexes if (match := regex.search(line, start))]
        while ahead:
            first, stop = min(ahead, key=lambda match: (match.start(), -match.end())).span()
            yield first, stop
            start = stop + (first == stop)
            if start > len(line):
                return
            later = (match if match.start() >= start else match.re.search(line, start) for match in ahead)
            ahead = list(filter(None, later))

    def _needle(self, letters: list[list[str]], encoding: str) -> _Needle:
        forms = [
            sorted({self.haystack(spelling.encode(encoding)) for spelling in letter}) for letter in letters
        ]
        runs = [
            b"".join(form[0] for form in run)
            for certain, run in groupby(forms, lambda form: len(form) == 1)
            if certain
        ]
        needle = max(runs, key=len, default=b"").rstrip(b"\0")  # a search skips by the needle's last byte
        if all(len(form) == 1 for form in forms):
            return needle, None
        return needle, re.compile(b"".join(b"(?:%s)" % b"|".join(map(re.escape, form)) for form in forms))

    def haystack(self, data: bytes) -> bytes:
        """Return data in the form that `may_match` takes."""
        return data.lower() if self._lowers else data

    def may_match(self, haystack: bytes, encoding: str) -> bool:
        needles = self._needles[encoding]
        for needle, whole in needles:
            if needle in haystack and (whole is None or whole.search(haystack)):
                return True
        return not needles


def _compile(text: str, flags: int, words: bool) -> re.Pattern[str]:
    try:
        regex = re.compile(text, flags)
        if words:  # flags must stay in front, and a comment of a verbose pattern ends only with its line
            body = _LEADING_FLAGS.sub("", text, count=1) + ("\n" if regex.flags & re.VERBOSE else "")
            regex = re.compile(rf"(?<!\w)(?:{body})(?!\w)", regex.flags)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise UsageError(f"{text}: not a regular expression ({error}); -F takes it as plain text") from None
    if posix := re.search(r"(?<!\\)\[\^?\[:[a-z]+:\]", text):
        raise UsageError(rf"{text}: Python has no classes like {posix[0]}]; use \d, \s, \w or [a-z]")
    return regex


def _spellings(letters: set[str], any_case: bool) -> dict[str, list[str]]:
    """Return the characters that each letter matches. `re` is asked, as `k` also matches the kelvin sign."""
    if not (any_case and letters):
        return {letter: [letter] for letter in letters}
    codes = array("I", range(0xD800)) + array("I", range(0xE000, _END_OF_CASED_LETTERS))
    characters = codes.tobytes().decode(f"utf-32-{sys.byteorder[0]}e")
    alike = "".join(re.findall(f"(?i)[{re.escape(''.join(letters))}]", characters))
    return {letter: [letter, *re.findall(f"(?i){re.escape(letter)}", alike)] for letter in letters}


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
    """Tell whether a character is stored as itself. Surrogates and U+FFFD stand for bad bytes."""
    return not 0xD800 <= code <= 0xDFFF and code != 0xFFFD

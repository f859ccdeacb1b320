"""What is shown of a file: whole lines, the lines around them, the matches alone, or UTF-16 strings."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

Span = tuple[int, int]
Picker = Callable[[str, Iterable[Span]], Iterator[str]]  # gives the parts of a line that show its matches
_LONGEST_STRING = 4096  # characters on each side of a match
_NO_TEXT = r"\x00-\x08\x0a-\x1f\x7f-\x9f\ud800-\uf8ff\ufffd-\uffff"
_TEXT = re.compile(f"[^{_NO_TEXT}]*")
# Other data that is read as UTF-16 gives mostly Chinese and Korean letters, and seldom one of these.
_UNMISTAKABLE = re.compile(r"[\t -~\xa0-\u06ff\u2010-\u2027\U0001f000-\U0001faff]*")
_END_OF_LENGTH = "\uffff"  # a wide `FString` follows its length, which is negative


class Showing(NamedTuple):
    numbered: bool = False  # without it, the numbers of lines may be wrong
    only_matching: bool = False
    strings: bool = False  # of UTF-16 inside binary data, give each string and not the whole line
    before: int = 0
    after: int = 0


class Hit(NamedTuple):
    number: int  # 0 for a string inside other data
    text: str
    binary: bool = False
    matches: bool = True  # false for a line of context


def matches_alone(line: str, spans: Iterable[Span]) -> Iterator[str]:
    return (line[start:stop] for start, stop in spans)


def strings_around(line: str, spans: Iterable[Span]) -> Iterator[str]:
    """Yield each string that has a match, once, without the data on both sides of it."""
    done = -1
    for start, stop in spans:
        if stop > done:
            is_plain = bool(_UNMISTAKABLE.fullmatch(line, start, stop))
            left = line[max(start - _LONGEST_STRING, 0) : start][::-1]
            done = stop + _length_of_text(line[stop : stop + _LONGEST_STRING], "\0", is_plain)
            yield line[start - _length_of_text(left, _END_OF_LENGTH, is_plain) : done]


def _length_of_text(beside: str, bound: str, is_plain: bool) -> int:
    """Measure the text beside a match: to the string's bound, or else while it looks like the match."""
    length = _run(_TEXT, beside)
    return length if beside.startswith(bound, length) or not is_plain else _run(_UNMISTAKABLE, beside)


def _run(letters: re.Pattern[str], text: str) -> int:
    return match.end() if (match := letters.match(text)) else 0


def near_matches(lines: Iterable[Hit], showing: Showing) -> Iterator[Hit]:
    """Drop the lines of context that are too far from a match."""
    waiting: deque[Hit] = deque()
    last_shown = 0
    for line in lines:
        if not line.number:
            yield line
        elif line.matches:
            yield from (hit for hit in waiting if hit.number >= line.number - showing.before)
            yield line
            waiting.clear()
            last_shown = line.number + showing.after
        elif line.number <= last_shown:
            yield line
        else:
            waiting.append(line)
            if len(waiting) > showing.before:
                waiting.popleft()

"""Patience diff, for views. On a table whose every row changed, difflib alone takes hours."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import pairwise

from pakfs.support.subsequence import longest_rising

_MOST_ROUNDS = 6
_SMALL = 1000  # pairs of lines, which difflib compares quickly
_Lines = Sequence[Hashable]
_Pair = tuple[int, int]  # a line's number in the old text and in the new


class PatienceMatcher(SequenceMatcher[Hashable]):
    def __init__(self, old: _Lines, new: _Lines) -> None:
        super().__init__(None, (), ())
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for old, new in _equal_lines(self._old, self._new, _MOST_ROUNDS):
            last = blocks[-1] if blocks else None
            if last and (last.a + last.size, last.b + last.size) == (old, new):
                blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                blocks.append(Match(old, new, 1))
        return [*blocks, Match(len(self._old), len(self._new), 0)]


def _equal_lines(old: _Lines, new: _Lines, rounds: int) -> Iterator[_Pair]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    yield from ((at, at) for at in range(head))
    for at, to in _in_middle(old[head : len(old) - tail], new[head : len(new) - tail], rounds):
        yield head + at, head + to
    yield from ((len(old) - left, len(new) - left) for left in range(tail, 0, -1))


def _common_start(old: _Lines, new: _Lines) -> int:
    unequal = (at for at, (left, right) in enumerate(zip(old, new, strict=False)) if left != right)
    return next(unequal, min(len(old), len(new)))


def _in_middle(old: _Lines, new: _Lines, rounds: int) -> Iterator[_Pair]:
    if not (old and new and rounds):
        return
    if len(old) * len(new) <= _SMALL:
        for block in SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks():
            yield from ((block.a + at, block.b + at) for at in range(block.size))
    elif anchors := longest_rising(_candidates(old, new)):
        for (old_at, new_at), (old_end, new_end) in pairwise([(-1, -1), *anchors, (len(old), len(new))]):
            if old_end > old_at + 1 and new_end > new_at + 1:
                between = _equal_lines(old[old_at + 1 : old_end], new[new_at + 1 : new_end], rounds - 1)
                yield from ((old_at + 1 + at, new_at + 1 + to) for at, to in between)
            if old_end < len(old):
                yield old_end, new_end


def _candidates(old: _Lines, new: _Lines) -> list[_Pair]:
    """Pair the lines that each side has once; failing those, the nth use of a line with its nth."""
    in_old, in_new = Counter(old), Counter(new)
    unique = {line for line, count in in_old.items() if count == 1 == in_new[line]}
    positions: dict[Hashable, list[int]] = {}
    for at in reversed(range(len(new))):
        if not unique or new[at] in unique:
            positions.setdefault(new[at], []).append(at)
    return [(at, positions[line].pop()) for at, line in enumerate(old) if positions.get(line)]

"""Find the constants that an edit changed, and their places in code that has changed since."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pakfs.assets.bytecode.tokens import Line, Token, same_value, sections_in, tokens_of
from pakfs.assets.source import EditError
from pakfs.support.text import one_line

_CONTEXT = 32  # lines on each side, by which equal lines are told apart
_MOST_RIVALS = 2000
_LONGEST_SHOWN = 60
_END = Token("", 0, False, None)


class Change(NamedTuple):
    """One literal with a new value."""

    section: str
    lines: Sequence[Line]  # all of that section, before the change
    line: int  # a position among them
    literal: int  # a position in that line
    new: Token
    keeps_place: bool = False  # two lines that have each other's values were edited, and not moved

    @property
    def old(self) -> Token:
        return self.lines[self.line].literals[self.literal]

    @property
    def place(self) -> str:
        return one_line(f"{self.section}, line {self.new.line}")

    def __str__(self) -> str:
        return f"{shown(self.old.text)} to {shown(self.new.text)}"


def shown(text: str) -> str:
    """Return a token for a message."""
    return one_line(text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 3]}...")


def find_changes(original: str, edited: str) -> list[Change]:
    """Return the literals that differ. Any other change but of blanks or comments raises EditError."""
    by_line = {
        line.number: (name, lines, at)
        for name, lines in sections_in(original).items()
        for at, line in enumerate(lines)
    }
    changes: list[Change] = []
    problems: list[str] = []
    line = position = 0
    for old, new in itertools.zip_longest(tokens_of(original), tokens_of(edited), fillvalue=_END):
        if not (old.is_literal and new.is_literal):
            if old.text != new.text:
                raise EditError(*problems, _refusal(old, new, edited))
            continue
        line, position = old.line, position + 1 if old.line == line else 0
        try:
            if not same_value(old.text, new.text):
                changes.append(Change(*by_line[line], position, new))
        except EditError as error:
            problems.append(f"line {new.line}: {error}")
    if problems:
        raise EditError(*problems)
    return changes


def _refusal(old: Token, new: Token, edited: str) -> str:
    line = new.line or edited.rstrip().count("\n") + 1
    was, now = (f"`{shown(token.text)}`" if token.text else "the end of the file" for token in (old, new))
    return (
        f"line {line}: {now} stands where the original has {was}; only numbers, booleans, strings, names, "
        "texts and references can be changed, so undo this"
    )


def literal_changes(name: str, before: Sequence[Line], after: Sequence[Line]) -> Iterator[Change]:
    """Yield the changes between two forms of a section that differ only in their literals."""
    for at, (old, new) in enumerate(zip(before, after, strict=True)):
        for position, (first, second) in enumerate(zip(old.literals, new.literals, strict=True)):
            if first.text != second.text:
                yield Change(name, before, at, position, second, keeps_place=True)


class Locator:
    """Finds the place of a change in the present code. It looks only in the function of the same name."""

    def __init__(self, view: str) -> None:
        self.sections = sections_in(view)
        self._pairings: dict[int, _Pairing] = {}

    def find(self, change: Change) -> Token:
        """Return the literal that a change is to, or raise EditError."""
        return self.line_of(change).literals[change.literal]

    def is_guess(self, change: Change) -> bool:
        """Tell whether the line that was found for a change could as well be an equal one that is new."""
        return self._pairings[id(change.lines)].is_guess(change.line)

    def line_of(self, change: Change) -> Line:
        if change.section not in self.sections:
            raise EditError(f"the change of {change} no longer fits, as {change.section} is gone")
        if id(change.lines) not in self._pairings:
            present = self.sections[change.section]
            self._pairings[id(change.lines)] = _Pairing(change.lines, present, change.keeps_place)
        line = self._pairings[id(change.lines)].partner(change.line)
        if line is None:
            raise EditError(
                f"the change of {change} no longer fits, as its line is gone or cannot be told from others"
            )
        return line


class _Pairing:
    """Pairs the lines of two forms of a section, where that is certain.

    Two lines pair if they have the same shape, and each is more like the other than any of its rivals is.
    """

    def __init__(self, old: Sequence[Line], new: Sequence[Line], keeps_place: bool) -> None:
        self._sides = old, new
        self._keys = [[line.key for line in lines] for lines in self._sides]
        self._by_shape: list[dict[tuple[str, ...], list[int]]] = [defaultdict(list), defaultdict(list)]
        for by_shape, lines in zip(self._by_shape, self._sides, strict=True):
            for at, line in enumerate(lines):
                by_shape[line.shape].append(at)
        # If only values changed, each line is still in its place, unless the same lines have a new order.
        before, after = self._keys
        is_reordered = not keeps_place and before != after and Counter(before) == Counter(after)
        self._is_in_place = [line.shape for line in old] == [line.shape for line in new] and not is_reordered

    def partner(self, at: int) -> Line | None:
        other = self._position(at)
        return None if other is None else self._sides[1][other]

    def is_guess(self, at: int) -> bool:
        """Tell whether more lines now equal this one, and its partner has other neighbours."""
        before, after = self._keys
        if after.count(before[at]) <= before.count(before[at]) or (other := self._position(at)) is None:
            return False
        return not all(_run(before, at, after, other, step) for step in (-1, 1))

    def _position(self, at: int) -> int | None:
        if self._is_in_place:
            return at
        other = self._best(0, at)
        return other if other is not None and self._best(1, other) == at else None

    def _best(self, side: int, at: int) -> int | None:
        """Return the line of the other side that is clearly most like this one."""
        rivals = self._by_shape[1 - side][self._sides[side][at].shape]
        if not 0 < len(rivals) <= _MOST_RIVALS:
            return None
        own, others = self._keys[side], self._keys[1 - side]
        contexts = {
            rival: (_run(own, at, others, rival, -1), _run(own, at, others, rival, 1)) for rival in rivals
        }
        # Equal values count for more than one equal neighbour, and for less than two.
        scores = {
            rival: 3 * (own[at] == others[rival]) + 2 * sum(map(bool, context))
            for rival, context in contexts.items()
        }
        top = max(scores.values())
        best = [contexts[rival] for rival in rivals if scores[rival] == top]
        widest = tuple(map(max, zip(*best, strict=True)))
        if not top or best.count(widest) != 1:
            return None
        return next(rival for rival in rivals if scores[rival] == top and contexts[rival] == widest)


def _run(first: Sequence[object], at: int, second: Sequence[object], other: int, step: int) -> int:
    """Count the equal lines that come before two lines, or after them."""
    for count in range(_CONTEXT):
        at, other = at + step, other + step
        if not (0 <= at < len(first) and 0 <= other < len(second) and first[at] == second[other]):
            return count
    return _CONTEXT

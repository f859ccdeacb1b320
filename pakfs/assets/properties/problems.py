"""Collect what is wrong with edited values, and word the messages."""

import difflib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TypeVar

from pakfs.assets.properties.cursor import Json
from pakfs.assets.values.spelling import spellings
from pakfs.support.text import one_line

Step = str | int
Place = tuple[Step, ...]  # starts with the object's position in the document
_Type = TypeVar("_Type")
_JSON_TYPES = {dict: "an object", list: "a list", str: "a string", bool: "true or false"}


class BadValueError(Exception):
    """An edited value cannot be stored. The editor adds its place."""


class Report:
    """The problems and warnings of an edit, and the values that will read back in another spelling."""

    def __init__(self) -> None:
        self.place: list[Step] = []  # of the value that is being written
        self.problems: list[tuple[Place, str]] = []
        self.warnings: list[tuple[Place, str]] = []
        self.normalized: dict[Place, Json] = {}  # values that will show in another spelling
        self.respelled: dict[Place, str] = {}  # keys that will show in another case

    def problem(self, message: str, *steps: Step) -> None:
        self.problems.append(((*self.place, *steps), message))

    def warn(self, message: str) -> None:
        self.warnings.append((tuple(self.place), message))

    def will_show(self, value: Json, *steps: Step) -> None:
        self.normalized[(*self.place, *steps)] = value

    def as_shown(self, written: Json, *steps: Step) -> Json:
        """Return a value that was written at some steps from here, as it will read back."""
        return self.normalized.get((*self.place, *steps), written)

    def respell(self, new: dict[str, Json], known: Collection[str]) -> dict[str, Json]:
        """Give properties their known case. The engine ignores it, so tags and mappings differ in it."""
        if all(key in known for key in new):
            return new
        spelled = spellings(new, known)
        self.respelled |= {(*self.place, key): spelling for key, spelling in spelled.items()}
        return {spelled.get(key, key): value for key, value in new.items()}

    def refuse_repeats(self, keys: Iterable[str], stored: Iterable[str] = ()) -> None:
        """Record each new key that differs from another only in case, which the engine ignores."""
        kept = set(stored)
        seen: dict[str, str] = {}
        for key in sorted(keys, key=lambda key: key not in kept):
            first = seen.setdefault(key.lower(), key)
            if first != key and key not in kept:
                self.problem(f"repeats {show(first)}; the engine ignores case", key)


def show(value: Json) -> str:
    """Return a value as an error message names it."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = one_line(json.dumps(value[:200] if isinstance(value, str) else value, ensure_ascii=False))
    return text if len(text) <= 100 else f"{text[:97]}..."


def expected(what: str, value: Json) -> BadValueError:
    return BadValueError(f"expected {what}, got {show(value)}")


def checked(value: Json, kind: type[_Type]) -> _Type:
    if not isinstance(value, kind):
        raise expected(_JSON_TYPES[kind], value)
    return value


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" with the nearest known word, or nothing if none is near."""
    by_lower_case = {other.lower(): other for other in known}
    close = difflib.get_close_matches(word[:200].lower(), by_lower_case, 1, 0.7)
    return f"; did you mean {show(by_lower_case[close[0]])}?" if close else ""


def leaves(value: Json, place: Place = ()) -> Iterator[tuple[Place, Json]]:
    """Yield each value that is no list or object, with its place."""
    if isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(member, (*place, step))
    else:
        yield place, value


def place_text(steps: Sequence[Step]) -> str:
    """Return a place as `Rows.Sword.Tags[2]`."""
    return "".join(
        f"[{step}]" if isinstance(step, int) else f".{step if step.isprintable() and step else show(step)}"
        for step in steps
    ).removeprefix(".")

"""Give the members of objects, exports, maps and arrays identities that hold across versions."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from pakfs.assets.values.comparing import fingerprint, same
from pakfs.assets.values.elements import match_elements
from pakfs.support.text import one_line

Members = dict[Any, Any]  # by key, by index in the original, or by one of the classes below
Place = tuple[Hashable, ...]  # the identities that lead to a value


class ExportKey(NamedTuple):
    name: str
    type: str
    outer: str
    repeat: int


class MapKey(NamedTuple):
    text: str


class NewElement(NamedTuple):
    """An added element, known by its value, so that two versions which add the same one add it once."""

    text: str
    repeat: int


def is_exports(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(item, dict)
        and isinstance(item.get("Type"), str)
        and isinstance(item.get("Name"), str)
        and ("Properties" in item or "Rows" in item or "$error" in item)
        for item in value
    )


def export_members(exports: list[Any]) -> Members:
    repeats: Counter[tuple[str, str, str]] = Counter()
    members = {}
    for export in exports:
        key = export["Name"], export["Type"], fingerprint(export.get("Outer"))
        members[ExportKey(*key, repeats[key])] = export
        repeats[key] += 1
    return members


def map_members(original: list[Any], versions: Sequence[list[Any]]) -> list[Members] | None:
    """Return the entries of the original and of each version, or None if the lists are no maps."""
    lists = [original, *versions]
    if not all(
        isinstance(entry, dict) and entry.keys() == {"Key", "Value"} for side in lists for entry in side
    ):
        return None
    known = {fingerprint(entry["Key"]) for entry in original}
    by_rough = {fingerprint(entry["Key"], rough=True): entry["Key"] for entry in original}

    def identify(key: Any) -> MapKey:
        text = fingerprint(key)
        if text not in known:
            stored = by_rough.get(fingerprint(key, rough=True), key)
            text = fingerprint(stored) if same(stored, key) else text
        return MapKey(text)

    members: list[Members] = [{identify(entry["Key"]): entry for entry in side} for side in lists]
    return members if list(map(len, members)) == list(map(len, lists)) else None


def array_members(original: list[Any], version: list[Any]) -> Members:
    origins = match_elements(original, version)
    repeats: Counter[str] = Counter()
    members: Members = {}
    for index, element in enumerate(version):
        if index in origins:
            members[origins[index]] = element
        else:
            text = fingerprint(element)
            members[NewElement(text, repeats[text])] = element
            repeats[text] += 1
    return members


def in_same_order(left: Members, right: Members) -> bool:
    return [key for key in left if key in right] == [key for key in right if key in left]


def interleave(leader: Members, others: Iterable[Members]) -> list[Any]:
    """Return all identities. One that the leader lacks goes before the member that follows it."""
    order = list(leader)
    for members in others:
        placed = set(order)
        before: dict[Any, list[Any]] = {}
        waiting: list[Any] = []
        for key in members:
            if key not in placed:
                waiting.append(key)
            elif waiting:
                before[key], waiting = waiting, []
        order = [item for key in order for item in (*before.get(key, ()), key)] + waiting
    return order


def place_text(place: Place, name_exports: bool) -> str:
    """Spell a place as `Properties.Items[2].Count` or `Properties.Prices[Key="Gold"].Value`."""
    parts = []
    for step in place:
        if isinstance(step, ExportKey):
            parts.append(f".{step.name}" if name_exports or len(place) == 1 else "")
        elif isinstance(step, MapKey):
            parts.append(f"[Key={step.text}]")
        else:
            parts.append(f".{step}" if isinstance(step, str) else f"[{step}]")
    return one_line("".join(parts).removeprefix("."))

"""Give the members of objects, exports, maps and arrays identities that hold across versions."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pakfs.assets.values.comparing import ABSENT, check_depth, fingerprint, same
from pakfs.assets.values.elements import match_elements
from pakfs.support.text import one_line

Members = dict[Any, Any]  # by key, by index in the original, or by one of the classes below
Place = tuple[Hashable, ...]  # the identities that lead to a value
_DERIVED = ("$error", "$undecoded", "$bytes", "$struct", "$history")  # `$value` holds data, and can be edited
_NAMED_BY_THE_GAME = ("Rows", "KeysToEntries", "KeysToMetaData", "Names")  # a `$` in these is part of a name


@dataclass(frozen=True, slots=True)
class ExportKey:
    """An object of a package, by its outer and name in lower case. `name` is for messages alone."""

    path: str
    repeat: int
    name: str = field(compare=False)


class MapKey(NamedTuple):
    text: str


class NewElement(NamedTuple):
    """An added element, known by its value, so that two versions which add the same one add it once."""

    text: str
    repeat: int


def is_view(documents: Sequence[Any]) -> bool:
    """Tell whether all of these are lists of a package's objects. An added one may lack `Properties`."""
    return all(
        isinstance(document, list) and all(map(_is_export, document)) for document in documents
    ) and all({"Properties", "Rows", "$error"} & export.keys() for export in documents[0])


def survey(*versions: Any) -> tuple[bool, bool]:
    """Return whether these are views, and whether places must name their objects. Raise if too deep."""
    documents = [version for version in versions if version is not ABSENT]
    for document in documents:
        check_depth(document)
    are_views = is_view(documents)
    return are_views, are_views and any(len(document) > 1 for document in documents)


def _is_export(value: Any) -> bool:
    return (
        isinstance(value, dict) and isinstance(value.get("Type"), str) and isinstance(value.get("Name"), str)
    )


def export_members(exports: list[Any], original: Members | None = None) -> Members:
    """Return a package's objects by outer and name. A renamed one keeps the key that it has in `original`.

    A lone removed and a lone added object of one type and outer are a rename. Those inside it keep their
    names and get another outer.
    """
    repeats: Counter[str] = Counter()
    members = {}
    for export in exports:
        path = f"{export.get('Outer')}\0{export['Name']}".lower()
        members[ExportKey(path, repeats[path], export["Name"])] = export
        repeats[path] += 1
    if not original:
        return members
    for shared in ("Outer", "Name"):
        removed, added = _alone_in(original, members, shared), _alone_in(members, original, shared)
        old_keys = {key: removed[mark] for mark, key in added.items() if mark in removed}
        members = {old_keys.get(key, key): export for key, export in members.items()}
    return members


def _alone_in(members: Members, others: Members, shared: str) -> dict[str, ExportKey]:
    """Return the objects that `others` lacks, by their type and one more key, where only one has these."""
    keys = defaultdict(list)
    for key, export in members.items():
        if key not in others:
            keys[fingerprint([export["Type"], export.get(shared)])].append(key)
    return {mark: alike[0] for mark, alike in keys.items() if len(alike) == 1}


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


def array_members(original: list[Any], version: list[Any]) -> tuple[Members, set[int]]:
    """Return a version's elements, and the indexes of the original's that may have been paired wrongly."""
    origins, unsure = match_elements(original, version)
    repeats: Counter[str] = Counter()
    members: Members = {}
    for index, element in enumerate(version):
        if index in origins:
            members[origins[index]] = element
        else:
            text = fingerprint(element)
            members[NewElement(text, repeats[text])] = element
            repeats[text] += 1
    return members, unsure


def is_derived(place: Place) -> bool:
    """Tell whether a key of a view describes the asset and cannot be edited, as `$error` and `$bytes` do."""
    return bool(place) and place[-1] in _DERIVED and place[-2] not in _NAMED_BY_THE_GAME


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
        elif isinstance(step, NewElement):
            parts.append("[added]")
        elif isinstance(step, MapKey):
            parts.append(f"[Key={step.text}]")
        else:
            parts.append(f".{step}" if isinstance(step, str) else f"[{step}]")
    return one_line("".join(parts).removeprefix("."))

"""The three-way merge of JSON views, dicts of texts and other JSON documents.

The arguments are never changed, and the result shares parts with them.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from pakfs.assets.values.changes import missing_changes
from pakfs.assets.values.comparing import ABSENT, identical, is_container, mixes, same
from pakfs.assets.values.members import (
    Members,
    Place,
    array_members,
    export_members,
    in_same_order,
    interleave,
    is_derived,
    map_members,
    place_text,
    survey,
)

_USER = "the user"
_UNSURE = (
    "elements were added, removed or changed so that they cannot be paired with certainty, "
    "and a change to one may have landed on another; check this array"
)


class Conflict(NamedTuple):
    where: str  # empty for the whole document
    winner: str
    losers: tuple[str, ...]


class Merged(NamedTuple):
    document: Any
    conflicts: list[Conflict]
    warnings: list[str]


class Rebased(NamedTuple):
    document: Any
    warnings: list[str]
    errors: list[str]  # with any, the document lacks those edits and must not be built


def merge_mods(original: Any, mods: Sequence[tuple[str, Any]]) -> Merged:
    """Apply each mod's changes, lowest rank first. With no file in the game, `original` is None."""
    original = ABSENT if original is None else original
    merger = _ModMerger(original, [_Version(*mod) for mod in mods])
    document = merger.run()
    unmet = _unmet(original, mods, document, merger.conflicts)
    return Merged(document, merger.conflicts + unmet, merger.warnings)


def _unmet(
    original: Any, mods: Sequence[tuple[str, Any]], merged: Any, reported: list[Conflict]
) -> list[Conflict]:
    """Check a merge: return a conflict for each change of a mod that is neither in it nor reported."""
    lost = defaultdict(set)
    for conflict in reported:
        for name in conflict.losers:
            lost[name].add(conflict.where)
    losers = defaultdict(list)
    for name, version in reversed(mods):
        for where, _ in missing_changes(original, version, merged):
            enclosing = {"", where, *(where[:at] for at, letter in enumerate(where) if letter in ".[")}
            if enclosing.isdisjoint(lost[name]):
                losers[where].append(name)
    highest = [name for name, _ in reversed(mods)]
    return [
        Conflict(where, next((name for name in highest if name not in names), highest[0]), tuple(names))
        for where, names in losers.items()
    ]


def rebase(original: Any, edited: Any, updated: Any) -> Rebased:
    """Apply the changes from `original` to `edited` to `updated`, the document of the updated game."""
    merger = _UpdateMerger(original, [_Version("the game", updated), _Version(_USER, edited)])
    return Rebased(merger.run(), merger.warnings, merger.errors)


class _Version(NamedTuple):
    name: str
    value: Any


class _ModMerger:
    """Merges versions by walking them together. They come lowest rank first."""

    def __init__(self, original: Any, versions: list[_Version]) -> None:
        self._original, self._versions = original, versions
        self._is_view, self._name_exports = survey(original, *(version.value for version in versions))
        self.conflicts: list[Conflict] = []
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def run(self) -> Any:
        return self._merge(self._original, self._versions, ())

    def _merge(self, original: Any, versions: list[_Version], place: Place) -> Any:
        changed = self._changed(original, versions)
        return self._resolve(original, changed, place) if changed else original

    def _changed(self, original: Any, versions: list[_Version]) -> list[_Version]:
        """Return the versions that differ. Containers get a quick test, as their members are next."""
        changed = [version for version in versions if not identical(original, version.value)]
        if changed and all(self._same_kind(original, version.value) for version in changed):
            return changed
        return [version for version in changed if not same(original, version.value)]

    def _same_kind(self, left: Any, right: Any) -> bool:
        return mixes(left, right, self._is_view)

    def _resolve(self, original: Any, changed: list[_Version], place: Place) -> Any:
        winner = changed[-1]
        if not is_container(winner.value):
            return self._take_whole(changed, place)
        peers = [version for version in changed if self._same_kind(winner.value, version.value)]
        losers = [version for version in changed if not self._same_kind(winner.value, version.value)]
        self._conflict(place, winner, losers)
        if self._same_kind(original, winner.value):
            return self._merge_members(original, peers, place)
        return self._merge_members(ABSENT, peers, place) if len(peers) > 1 else winner.value

    def _take_whole(self, changed: list[_Version], place: Place) -> Any:
        winner = changed[-1]
        self._conflict(place, winner, [side for side in changed[:-1] if not same(side.value, winner.value)])
        return winner.value

    def _merge_members(self, original: Any, versions: list[_Version], place: Place) -> Any:
        values = [version.value for version in versions]
        is_object = isinstance(values[0], dict)
        start = type(values[0])() if original is ABSENT else original
        if is_object or (self._is_view and not place):
            old = start if is_object else export_members(start)
            new = values if is_object else [self._exports(version, old) for version in versions]
            leader = self._leader(old, new)
        elif maps := map_members(start, values):
            old, *new = maps
            leader = next((side for side in reversed(new) if not in_same_order(old, side)), old)
        elif original is ABSENT:  # nothing tells an added element from a changed one
            return self._take_whole(versions, place)
        else:
            old, new = dict(enumerate(original)), self._pair_elements(original, values, place)
            leader = self._array_leader(old, new, versions, place)
        merged = {}
        for key in interleave(leader, [old, *new]):
            members = [_Version(side.name, new[n].get(key, ABSENT)) for n, side in enumerate(versions)]
            value = self._merge(old.get(key, ABSENT), members, (*place, key))
            if value is not ABSENT:
                merged[key] = value
        return merged if is_object else list(merged.values())

    def _exports(self, version: _Version, old: Members) -> Members:
        return export_members(version.value, old)

    def _pair_elements(self, original: list[Any], arrays: list[list[Any]], place: Place) -> list[Members]:
        """Return each array's members. Warn if one changes an element that another may have mispaired."""
        paired = [array_members(original, array) for array in arrays]
        if any(
            not same(original[index], others.get(index, ABSENT))
            for array, (_, unsure) in zip(arrays, paired, strict=True)
            for other, (others, _) in zip(arrays, paired, strict=True)
            if unsure and not same(array, other)
            for index in unsure
        ):
            self.warnings.append(self._at(place, _UNSURE))
        return [members for members, _ in paired]

    def _at(self, place: Place, message: str) -> str:
        return f"{place_text(place, self._name_exports)}: {message}" if place else message

    def _leader(self, old: Members, new: list[Members]) -> Members:
        """Choose whose order of keys or exports holds; another order is no edit."""
        return old

    def _array_leader(
        self, old: Members, new: list[Members], versions: list[_Version], place: Place
    ) -> Members:
        movers = [n for n, members in enumerate(new) if not in_same_order(old, members)]
        if not movers:
            return old
        leader = new[movers[-1]]
        losers = [versions[n] for n in movers if not in_same_order(leader, new[n])]
        self._conflict(place, versions[movers[-1]], losers)
        return leader

    def _conflict(self, place: Place, winner: _Version, losers: list[_Version]) -> None:
        if losers:
            where = place_text(place, self._name_exports)
            self.conflicts.append(Conflict(where, winner.name, tuple(loser.name for loser in losers)))


class _UpdateMerger(_ModMerger):
    """Merges two versions: the updated game's, and the user's, which ranks higher."""

    def _merge(self, original: Any, versions: list[_Version], place: Place) -> Any:
        game, user = versions
        if identical(original, user.value) or (self._is_view and is_derived(place)):
            return game.value
        if self._same_kind(original, user.value) and type(game.value) is type(original):
            return self._merge_members(original, versions, place)
        if same(original, user.value):
            return game.value
        was_removed = game.value is ABSENT and original is not ABSENT and user.value is not ABSENT
        if was_removed or self._same_kind(original, user.value):
            self.errors.append(
                self._at(place, "you edited this, but the game no longer has it; remove the edit")
            )
            return game.value
        return self._resolve(original, self._changed(original, versions), place)

    def _exports(self, version: _Version, old: Members) -> Members:
        """Take only the user's objects for renamed, or an edit could land on one that replaced its own."""
        return export_members(version.value, old if version.name == _USER else None)

    def _leader(self, old: Members, new: list[Members]) -> Members:
        return new[0]

    def _conflict(self, place: Place, winner: _Version, losers: list[_Version]) -> None:
        if losers:
            kept = "it stays removed" if winner.value is ABSENT else "your value is kept"
            self.warnings.append(self._at(place, f"the game has changed this too; {kept}"))

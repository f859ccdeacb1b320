"""Merge versions of a JSON view, of a dict of texts or of any JSON document against their base.

The arguments are never changed, and the result shares parts with them.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pakfs.assets.values.comparing import ABSENT, check_depth, identical, is_container, kind_of, same
from pakfs.assets.values.members import (
    Members,
    Place,
    array_members,
    export_members,
    in_same_order,
    interleave,
    is_exports,
    map_members,
    place_text,
)

_NAMED_BY_THE_GAME = ("Rows", "KeysToEntries", "KeysToMetaData", "Names")  # a `$` in these is part of a name


class Conflict(NamedTuple):
    where: str  # empty for the whole document
    winner: str
    losers: tuple[str, ...]


class Merged(NamedTuple):
    document: Any
    conflicts: list[Conflict]


class Rebased(NamedTuple):
    document: Any
    warnings: list[str]
    errors: list[str]  # with any, the document lacks those edits and must not be built


def merge_mods(base: Any, mods: Sequence[tuple[str, Any]]) -> Merged:
    """Apply each mod's changes, lowest rank first. `base` is None or `ABSENT` if the game lacks the file."""
    merger = _ModMerger(ABSENT if base is None else base, [_Version(*mod) for mod in mods])
    return Merged(merger.run(), merger.conflicts)


def rebase(base: Any, mine: Any, theirs: Any) -> Rebased:
    """Apply the changes from `base` to `mine` to `theirs`, the document of the updated game."""
    merger = _UpdateMerger(base, [_Version("the game", theirs), _Version("the user", mine)])
    return Rebased(merger.run(), merger.warnings, merger.errors)


class _Version(NamedTuple):
    name: str
    value: Any


class _ModMerger:
    """Walks all versions together. They come lowest rank first."""

    def __init__(self, base: Any, versions: list[_Version]) -> None:
        self._base, self._versions = base, versions
        documents = [one for one in (base, *(version.value for version in versions)) if one is not ABSENT]
        for document in documents:
            check_depth(document)
        self._is_view = all(map(is_exports, documents))
        self._name_exports = self._is_view and any(len(document) > 1 for document in documents)
        self.conflicts: list[Conflict] = []

    def run(self) -> Any:
        return self._merge(self._base, self._versions, ())

    def _merge(self, base: Any, versions: list[_Version], place: Place) -> Any:
        changed = self._changed(base, versions)
        return self._resolve(base, changed, place) if changed else base

    def _changed(self, base: Any, versions: list[_Version]) -> list[_Version]:
        """Containers of the base's kind are kept on a quick test, since their members are compared anyway."""
        changed = [version for version in versions if not identical(base, version.value)]
        if changed and all(self._same_kind(base, version.value) for version in changed):
            return changed
        return [version for version in changed if not same(base, version.value)]

    def _same_kind(self, one: Any, other: Any) -> bool:
        """Tell whether both are containers whose members may be mixed."""
        if isinstance(one, dict) and isinstance(other, dict):
            return not self._is_view or kind_of(one) == kind_of(other)
        return isinstance(one, list) and isinstance(other, list)

    def _resolve(self, base: Any, changed: list[_Version], place: Place) -> Any:
        winner = changed[-1]
        if not is_container(winner.value):
            return self._take_whole(changed, place)
        peers = [version for version in changed if self._same_kind(winner.value, version.value)]
        losers = [version for version in changed if not self._same_kind(winner.value, version.value)]
        self._conflict(place, winner, losers)
        if self._same_kind(base, winner.value):
            return self._merge_members(base, peers, place)
        return self._merge_members(ABSENT, peers, place) if len(peers) > 1 else winner.value

    def _take_whole(self, changed: list[_Version], place: Place) -> Any:
        winner = changed[-1]
        self._conflict(place, winner, [one for one in changed[:-1] if not same(one.value, winner.value)])
        return winner.value

    def _merge_members(self, base: Any, versions: list[_Version], place: Place) -> Any:
        values = [version.value for version in versions]
        is_object = isinstance(values[0], dict)
        original = type(values[0])() if base is ABSENT else base
        if is_object or (self._is_view and not place):
            old, *new = [one if is_object else export_members(one) for one in (original, *values)]
            leader = self._leader(old, new)
        elif maps := map_members(original, values):
            old, *new = maps
            leader = next((one for one in reversed(new) if not in_same_order(old, one)), old)
        elif base is ABSENT:  # nothing tells an added element from a changed one
            return self._take_whole(versions, place)
        else:
            old, new = dict(enumerate(base)), [array_members(base, value) for value in values]
            leader = self._array_leader(old, new, versions, place)
        merged = {}
        for key in interleave(leader, [old, *new]):
            members = [_Version(one.name, new[n].get(key, ABSENT)) for n, one in enumerate(versions)]
            value = self._merge(old.get(key, ABSENT), members, (*place, key))
            if value is not ABSENT:
                merged[key] = value
        return merged if is_object else list(merged.values())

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
    """The versions are always the game's and the user's, which ranks higher."""

    def __init__(self, base: Any, versions: list[_Version]) -> None:
        super().__init__(base, versions)
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def _merge(self, base: Any, versions: list[_Version], place: Place) -> Any:
        game, user = versions
        if identical(base, user.value) or (self._is_view and _is_derived(place)):
            return game.value
        if self._same_kind(base, user.value) and type(game.value) is type(base):
            return self._merge_members(base, versions, place)
        if same(base, user.value):
            return game.value
        was_removed = game.value is ABSENT and base is not ABSENT and user.value is not ABSENT
        if was_removed or self._same_kind(base, user.value):
            self.errors.append(
                self._at(place, "you edited this, but the game no longer has it; remove the edit")
            )
            return game.value
        return self._resolve(base, self._changed(base, versions), place)

    def _leader(self, old: Members, new: list[Members]) -> Members:
        return new[0]

    def _conflict(self, place: Place, winner: _Version, losers: list[_Version]) -> None:
        if losers:
            kept = "it stays removed" if winner.value is ABSENT else "your value is kept"
            self.warnings.append(self._at(place, f"the game has changed this too; {kept}"))

    def _at(self, place: Place, message: str) -> str:
        return f"{place_text(place, self._name_exports)}: {message}" if place else message


def _is_derived(place: Place) -> bool:
    """Tell a key such as `$error` or `$bytes`, which describes the asset and cannot be edited."""
    key = place[-1] if place else None
    return isinstance(key, str) and key.startswith("$") and place[-2] not in _NAMED_BY_THE_GAME

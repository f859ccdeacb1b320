"""List the places where a version differs from its original, to report on a merge and to check one."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from pakfs.assets.values.comparing import ABSENT, fingerprint, identical, is_container, mixes, same
from pakfs.assets.values.members import (
    MapKey,
    Members,
    Place,
    array_members,
    export_members,
    in_same_order,
    is_derived,
    map_members,
    place_text,
    survey,
)


class Change(NamedTuple):
    where: str  # empty for the whole document
    is_reverted: bool  # the third document has the original's value there, and not one of its own


def missing_changes(original: Any, changed: Any, other: Any) -> list[Change]:
    """Return the changes from `original`, which may be `ABSENT`, to `changed` that `other` does not have."""
    of_view, name_exports = survey(original, changed, other)
    return [
        Change(place_text(place, name_exports), is_reverted)
        for place, is_reverted in _missing(original, changed, other, (), of_view)
    ]


def differences(original: Any, changed: Any) -> list[str]:
    """Return the places where two documents differ."""
    return [change.where for change in missing_changes(original, changed, original)]


def _missing(
    original: Any, changed: Any, other: Any, place: Place, of_view: bool
) -> Iterator[tuple[Place, bool]]:
    if identical(original, changed) or identical(changed, other) or (of_view and is_derived(place)):
        return
    start = type(changed)() if original is ABSENT and is_container(changed) else original
    if not (mixes(changed, other, of_view) and (original is ABSENT or mixes(changed, start, of_view))):
        if not (same(original, changed) or same(changed, other)):
            yield place, same(original, other)
        return
    are_exports = of_view and not place
    old, new, others = _members(start, changed, other, are_exports)
    has_order = isinstance(changed, list) and not are_exports
    is_array = has_order and not any(isinstance(key, MapKey) for key in old | new)
    if is_array and _has_elements(start, changed, other):
        return
    if has_order and not in_same_order(old, new) and not in_same_order(new, others):
        yield place, in_same_order(old, others)
    gains = _gains(start, other) if is_array else None
    for key in old | new:
        # The third array may pair otherwise with the original, so a change counts wherever it shows.
        if gains and (gains[fingerprint(new[key])] > 0 if key in new else gains[fingerprint(old[key])] < 0):
            continue
        inner = (*place, key)
        yield from _missing(
            old.get(key, ABSENT), new.get(key, ABSENT), others.get(key, ABSENT), inner, of_view
        )


def _has_elements(original: list[Any], changed: list[Any], other: list[Any]) -> bool:
    """Tell whether `other` has what `changed` adds and lacks what it removes, at whatever position."""
    if len(original) == len(changed) == len(other) or same(original, other):
        return False
    old, new, others = (set(map(fingerprint, array)) for array in (original, changed, other))
    return new - old <= others and others.isdisjoint(old - new)


def _gains(original: list[Any], version: list[Any]) -> Counter[str]:
    """Count how many more of each element a version has than the original."""
    gains = Counter(map(fingerprint, version))
    gains.subtract(map(fingerprint, original))
    return gains


def _members(original: Any, changed: Any, other: Any, are_exports: bool) -> list[Members]:
    if isinstance(original, dict):
        return [original, changed, other]
    if are_exports:
        old = export_members(original)
        return [old, export_members(changed, old), export_members(other, old)]
    return map_members(original, [changed, other]) or [
        dict(enumerate(original)),
        *(array_members(original, version)[0] for version in (changed, other)),
    ]

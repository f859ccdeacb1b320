"""Find which stored element each element of an edited list was.

It matters because a stored element has more than its JSON shows: flags, masks and undecoded bytes.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence

from pakfs.assets.properties.codec import Json

_MOST_COMPARISONS = 100_000


def fingerprint(value: Json) -> Hashable:
    """Return a key that two values share if they are the same, whatever `jq` did to them."""
    if isinstance(value, dict):
        return frozenset((key, fingerprint(member)) for key, member in value.items())
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return float(value) if isinstance(value, int) and abs(value) < 1 << 65 else value


def match(olds: Sequence[Json], news: Sequence[Json]) -> list[int | None]:
    """Return the position in `olds` of each of `news`, or None for an added one."""
    old_prints, new_prints = list(map(fingerprint, olds)), list(map(fingerprint, news))
    found: list[int | None] = [None] * len(news)
    # Equal elements may differ in what is hidden, so those that did not move are matched first.
    in_place = len(olds) == len(news)
    unused: dict[Hashable, deque[int]] = defaultdict(deque)
    for old, mark in enumerate(old_prints):
        if in_place and new_prints[old] == mark:
            found[old] = old
        else:
            unused[mark].append(old)
    for new, mark in enumerate(new_prints):
        if found[new] is None and unused.get(mark):
            found[new] = unused[mark].popleft()

    gone = sorted(old for left in unused.values() for old in left)
    edited = [new for new, old in enumerate(found) if old is None]
    if len(gone) * len(edited) > _MOST_COMPARISONS:
        pairs = list(zip(gone, edited, strict=False))
    else:
        pairs = [(old, new) for new in edited for old in gone]
        pairs.sort(
            key=lambda pair: (-_likeness(old_prints[pair[0]], new_prints[pair[1]]), abs(pair[0] - pair[1]))
        )
    taken = set()
    for old, new in pairs:
        if found[new] is None and old not in taken and _kind(olds[old]) == _kind(news[new]):
            found[new] = old
            taken.add(old)
    return found


def _likeness(old: Hashable, new: Hashable) -> int:
    """Count the members that two objects share. A map entry's key counts for more than its value."""
    if isinstance(old, frozenset) and isinstance(new, frozenset):
        return sum(2 if key == "Key" else 1 for key, _ in old & new)
    return 0


def _kind(value: Json) -> Json:
    if isinstance(value, dict) and value.keys() == {"Key", "Value"}:
        value = value["Value"]
    return value.get("$struct") if isinstance(value, dict) else None

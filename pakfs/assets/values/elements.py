"""Work out which element of an edited array was which in the original, in about linear time."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from pakfs.assets.values.comparing import fingerprint, is_container, is_number
from pakfs.support.subsequence import longest_rising

_LONGEST_DIFF = 100  # difflib is quadratic or worse, so a longer run of repeating elements pairs by position
_Pair = tuple[int, int]  # an index in the original, and one in the edited array


class Pairing(NamedTuple):
    origins: dict[int, int]  # the index in the original by that in the edited array, unless it is new
    unsure: set[int]  # the indexes in the original whose fate is a guess


def match_elements(old: list[Any], new: list[Any]) -> Pairing:
    """Pair the elements of an edited array with the original's.

    Only a string that no sibling has identifies an element: a changed number may come to equal its
    neighbour's. So unless named elements have moved, arrays of one length pair by position.
    """
    old_prints, new_prints = ([fingerprint(value, rough=True) for value in side] for side in (old, new))
    in_place = {index: index for index in range(min(len(old), len(new)))}
    is_slots = len(old) == len(new) and (_is_slots(old, old_prints) or _is_slots(new, new_prints))
    unchanged = next((at for at in in_place if old_prints[at] != new_prints[at]), len(in_place))
    if is_slots or unchanged == len(old):
        return Pairing(in_place, set())
    origins = _match_by_likeness(old, new, old_prints, new_prints)
    old_counts, new_counts = Counter(old_prints), Counter(new_prints)
    old_names, new_names = _names(old), _names(new)
    named = {before for after, before in origins.items() if old_names[before] & new_names[after]}
    is_reordered = old_counts == new_counts and len(old_counts) == len(old)  # equal elements show no move
    if len(old) == len(new) and not is_reordered and all(origins.get(at) == at for at in named):
        replaced = {
            at for at in in_place if old_names[at] and at not in named and not _alike(old[at], new[at])
        }
        return Pairing(in_place, replaced | {at for at in in_place if origins.get(at) != at})
    every_name, paired = set().union(*new_names), set(origins.values())
    removed = {at for at, names in enumerate(old_names) if at not in paired and names - every_name}
    only_moves = old_counts <= new_counts or new_counts <= old_counts  # no element was changed
    unique = {at for at, text in enumerate(old_prints) if only_moves and old_counts[text] == 1}
    return Pairing(origins, set(range(unchanged, len(old))) - named - removed - unique)


def _names(elements: list[Any]) -> list[set[str]]:
    """Return for each element the strings in it that no other has."""

    def strings(value: Any) -> set[str]:
        if is_container(value):
            return set().union(*map(strings, value.values() if isinstance(value, dict) else value))
        return {value} if isinstance(value, str) else set()

    each = list(map(strings, elements))
    owners = _unique((text, index) for index, texts in enumerate(each) for text in texts)
    return [{text for text in texts if text in owners} for texts in each]


def _match_by_likeness(
    old: list[Any], new: list[Any], old_prints: list[str], new_prints: list[str]
) -> dict[int, int]:
    """Pair equal elements, then those that share members, then those that lie between the same pairs."""
    in_new = _unique((text, index) for index, text in enumerate(new_prints))
    in_old = _unique((text, index) for index, text in enumerate(old_prints))
    origins = {in_new[text]: index for text, index in in_old.items() if text in in_new}
    _match_by_members(old, new, origins)
    anchors = longest_rising(sorted((before, after) for after, before in origins.items()))
    origins = {after: before for after, before in origins.items() if not is_number(new[after])}  # none moves
    origins.update((after, before) for before, after in anchors)
    taken = set(origins.values())
    old_start = new_start = 0
    for old_end, new_end in [*anchors, (len(old), len(new))]:
        olds = [index for index in range(old_start, old_end) if index not in taken]
        news = [index for index in range(new_start, new_end) if index not in origins]
        if olds and news:
            for before, after, sure in _match_run(
                [old_prints[i] for i in olds], [new_prints[i] for i in news]
            ):
                if sure or _alike(old[olds[before]], new[news[after]]):
                    origins[news[after]] = olds[before]
        old_start, new_start = old_end + 1, new_end + 1
    return origins


def nearest_elements(old: Sequence[Any], new: Sequence[Any]) -> list[int | None]:
    """Return for each element of `new` the index of the old one to model it on, or None if none is left.

    A stored element has more than its JSON shows, such as flags and undecoded bytes. So equal elements pair
    first, and those that `match_elements` leaves over pair with any other of their struct.
    """
    old_prints, new_prints = ([fingerprint(value, rough=True) for value in side] for side in (old, new))
    in_place = range(len(old) if len(old) == len(new) else 0)
    origins = {index: index for index in in_place if old_prints[index] == new_prints[index]}
    _pair_in_order(old_prints, new_prints, origins)
    olds = sorted(set(range(len(old))).difference(origins.values()))
    news = [index for index in range(len(new)) if index not in origins]
    if olds and news:
        old_structs, new_structs = list(map(_struct_of, old)), list(map(_struct_of, new))
        likely = match_elements([old[i] for i in olds], [new[i] for i in news]).origins
        for after, before in likely.items():
            if old_structs[olds[before]] == new_structs[news[after]]:
                origins[news[after]] = olds[before]
        _pair_in_order(old_structs, new_structs, origins)
    return [origins.get(index) for index in range(len(new))]


def _pair_in_order(old_marks: list[str], new_marks: list[str], origins: dict[int, int]) -> None:
    """Add to `origins` the unpaired elements that have the same mark, first with first."""
    taken = set(origins.values())
    unused: dict[str, deque[int]] = defaultdict(deque)
    for before, mark in enumerate(old_marks):
        if before not in taken:
            unused[mark].append(before)
    for after, mark in enumerate(new_marks):
        if after not in origins and unused[mark]:
            origins[after] = unused[mark].popleft()


def _struct_of(value: Any) -> str:
    """Return a mark for the type of an instanced struct, which may be the value of a map's entry."""
    if isinstance(value, dict) and value.keys() == {"Key", "Value"}:
        value = value["Value"]
    return repr(value.get("$struct") if isinstance(value, dict) else None)


def _is_slots(values: list[Any], prints: list[str]) -> bool:
    """Tell whether elements are known by their position alone: numbers, or plain values that repeat."""
    return all(map(is_number, values)) or (
        len(set(prints)) < len(prints) and not any(map(is_container, values))
    )


def _unique(features: Iterable[tuple[Hashable, int]]) -> dict[Any, int]:
    """Return the index for each feature that only one element has."""
    owners: dict[Hashable, int] = {}
    for feature, index in features:
        owners[feature] = -1 if feature in owners else index
    return {feature: index for feature, index in owners.items() if index >= 0}


def _match_by_members(old: list[Any], new: list[Any], origins: dict[int, int]) -> None:
    """Add the objects that changed, but kept at least half of what tells them from their siblings."""
    if len(origins) == min(len(old), len(new)):
        return
    in_old, in_new = (
        _unique(
            ((key, fingerprint(member, rough=True)), index)
            for index, value in enumerate(side)
            if isinstance(value, dict)
            for key, member in value.items()
        )
        for side in (old, new)
    )
    possible: Counter[int] = Counter()
    votes: Counter[_Pair] = Counter()
    for feature, before in in_old.items():
        key = feature[0]
        # A name says more than a number.
        weight = 2 if key == "Key" or isinstance(old[before][key], str) else 1
        possible[before] += weight
        if feature in in_new:
            votes[before, in_new[feature]] += weight
    taken = set(origins.values())
    for before, after in sorted(votes, key=lambda pair: (-votes[pair], abs(pair[0] - pair[1]))):
        if before not in taken and after not in origins and 2 * votes[before, after] >= possible[before]:
            origins[after] = before
            taken.add(before)


def _match_run(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, bool]]:
    """Pair the elements between two anchors, and say of each pair whether its place vouches for it."""
    shortest = min(len(old), len(new))
    head = next((n for n in range(shortest) if old[n] != new[n]), shortest)
    tail = next((n for n in range(shortest - head) if old[-1 - n] != new[-1 - n]), shortest - head)
    old_end, new_end = len(old) - tail, len(new) - tail
    blocks = [(head, old_end, head, new_end)]
    if len(old) != len(new) and max(old_end, new_end) - head <= _LONGEST_DIFF:
        matcher = SequenceMatcher(None, old[head:old_end], new[head:new_end], autojunk=False)
        in_place = sum(old[n] == new[n] for n in range(head, shortest - tail))
        if sum(block.size for block in matcher.get_matching_blocks()) > in_place:
            blocks = [(head + a, head + b, head + c, head + d) for _, a, b, c, d in matcher.get_opcodes()]
    for a, b, c, d in [(0, head, 0, head), *blocks, (old_end, len(old), new_end, len(new))]:
        for before, after in zip(range(a, b), range(c, d), strict=False):
            yield before, after, b - a == d - c or old[before] == new[after]


def _alike(old: Any, new: Any) -> bool:
    """Tell whether two elements share enough to be paired where others came or went around them."""
    if isinstance(old, dict) and isinstance(new, dict):
        return 2 * sum(key in new and new[key] == member for key, member in old.items()) >= len(old)
    return not is_container(old) and not is_container(new)

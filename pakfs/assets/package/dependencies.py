"""What must be created or read before each export is, and the load order that follows from it."""

import heapq
import itertools
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pakfs.assets.package.legacy_header import LegacyHeader
from pakfs.assets.package.limits import MAX_ITEMS, damaged
from pakfs.assets.package.model import Export
from pakfs.assets.package.zen_header import CREATE, SERIALIZE, ZenHeader
from pakfs.assets.source import EditError

_HEAD = struct.Struct("<i4I")  # `FDependencyBundleHeader`
_MOST_ENTRIES = 16 * MAX_ITEMS
_MOST_USES = 8  # of an entry, on average

Step = tuple[int, int]  # an export's index, and `CREATE` or `SERIALIZE`


class Dependencies(NamedTuple):
    """The refs that one export waits for, in the order of Zen packages. Legacy ones have the reverse."""

    create_before_create: tuple[int, ...] = ()
    serialize_before_create: tuple[int, ...] = ()
    create_before_serialize: tuple[int, ...] = ()
    serialize_before_serialize: tuple[int, ...] = ()

    @classmethod
    def implied_by(cls, export: Export) -> "Dependencies":
        """Return those that follow from an export's outer, class and template."""
        made_from = export.class_ref, export.template_ref
        return cls((export.outer_ref,), made_from).only(bool)

    def only(self, keeps: Callable[[int], bool]) -> "Dependencies":
        return Dependencies(*(tuple(filter(keeps, refs)) for refs in self))

    def joined(self, more: "Dependencies") -> "Dependencies":
        return Dependencies(
            *(tuple(dict.fromkeys(refs + others)) for refs, others in zip(self, more, strict=True))
        )

    def renumbered(self, new_refs: Mapping[int, int]) -> "Dependencies":
        """Return the lists with other refs for some exports; 0 drops one."""
        return Dependencies(*(tuple(new_refs.get(ref, ref) for ref in refs) for refs in self)).only(bool)

    def needs(self, command: int) -> list[tuple[int, int]]:
        """Return each ref that a step of the export waits for, with the command that must be done for it."""
        created, serialized = self[:2] if command == CREATE else self[2:]
        return [*((ref, CREATE) for ref in created), *((ref, SERIALIZE) for ref in serialized)]

    def steps_before(self, step: Step) -> list[Step]:
        """Return the steps in its own package that a step of the export waits for."""
        steps = [(ref - 1, command) for ref, command in self.needs(step[1]) if ref > 0]
        return [*steps, (step[0], CREATE)] if step[1] == SERIALIZE else steps


def _cut(stored: bytes, heads: Sequence[Sequence[int]], imports: int) -> list[list[tuple[int, ...]]]:
    """Cut the entries into each export's four lists. A head is a first entry and four counts."""
    count = len(stored) // 4
    # Mod tools give a new export the head of the one that it is a copy of, so entries may be used again.
    if count > _MOST_ENTRIES or sum(sum(head[1:]) for head in heads) > min(_MOST_USES * count, _MOST_ENTRIES):
        raise damaged("has more dependencies than room for them")
    refs = struct.unpack_from(f"<{count}i", stored)
    lists = []
    for first, *counts in heads:
        if min(counts) < 0 or (any(counts) and not 0 <= first <= count - sum(counts)):
            raise damaged("has dependencies outside their table")
        bounds = itertools.accumulate(counts, initial=first)
        lists.append([refs[start:stop] for start, stop in itertools.pairwise(bounds)])
        if not all(-imports <= ref <= len(heads) for part in lists[-1] for ref in part):
            raise damaged("depends on an object that does not exist")
    return lists


def zen_dependencies(header: ZenHeader) -> list[Dependencies]:
    if len(header.dependency_headers) != _HEAD.size * len(header.exports):
        raise damaged("has dependencies that do not match its exports")
    heads = list(_HEAD.iter_unpack(header.dependency_headers))
    return [Dependencies(*lists) for lists in _cut(header.dependency_entries, heads, len(header.imports))]


def legacy_dependencies(header: LegacyHeader) -> list[Dependencies]:
    start = max(0, header.summary["dependency_offset"])
    stored = header.data[start : start + 4 * max(0, header.summary["dependency_count"])]
    heads = [
        (
            export.first_dependency,
            export.serialize_before_serialize,
            export.create_before_serialize,
            export.serialize_before_create,
            export.create_before_create,
        )
        for export in header.exports
    ]
    return [Dependencies(*reversed(lists)) for lists in _cut(stored, heads, len(header.imports))]


def pack_zen_dependencies(exports: Sequence[Dependencies]) -> tuple[bytes, bytes]:
    """Return the table of heads and that of entries."""
    heads, refs = bytearray(), list[int]()
    for lists in exports:
        heads += _HEAD.pack(len(refs), *map(len, lists))
        refs += itertools.chain(*lists)
    return bytes(heads), struct.pack(f"<{len(refs)}i", *refs)


def waits_for(lists_of: Callable[[int], Dependencies], step: Step, other: Step) -> bool:
    """Tell whether a step cannot be done before another is."""
    seen, waiting = {step}, [step]
    while waiting and other not in seen:
        step = waiting.pop()
        needs = set(lists_of(step[0]).steps_before(step)) - seen
        seen |= needs
        waiting += needs
    return other in seen


def load_order(exports: Sequence[Dependencies], rank: Callable[[Step], tuple[int, ...]]) -> list[Step]:
    """Order all steps. Of those that are ready, the one of the lowest rank comes first."""
    waiting: dict[Step, int] = {}
    followers: dict[Step, list[Step]] = {}
    for step in itertools.product(range(len(exports)), (CREATE, SERIALIZE)):
        needs = set(exports[step[0]].steps_before(step))
        waiting[step] = len(needs)
        for need in needs:
            followers.setdefault(need, []).append(step)

    ready = sorted((rank(step), step) for step, count in waiting.items() if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for step in followers.get(order[-1], ()):
            waiting[step] -= 1
            if not waiting[step]:
                heapq.heappush(ready, (rank(step), step))
    if stuck := [index for (index, _), count in waiting.items() if count]:
        raise EditError(
            f"export {stuck[0] + 1} waits for exports that wait for each other, so no game could load it; "
            "correct their dependencies"
        )
    return order

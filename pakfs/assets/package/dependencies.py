"""What must be created or read before each export is, and the load order that follows from it."""

import heapq
import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from pakfs.assets.package.legacy_header import LegacyHeader
from pakfs.assets.package.limits import MAX_ITEMS, damaged
from pakfs.assets.package.model import Export
from pakfs.assets.package.zen_header import CREATE, SERIALIZE, ZenHeader
from pakfs.assets.source import EditError

_HEAD = struct.Struct("<i4I")  # `FDependencyBundleHeader`
_MOST_ENTRIES = 16 * MAX_ITEMS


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
        return cls((export.outer_ref,) * bool(export.outer_ref), tuple(filter(None, made_from)))


def _cut(stored: bytes, heads: Sequence[Sequence[int]], imports: int) -> list[list[tuple[int, ...]]]:
    """Cut the entries into each export's four lists. A head is a first entry and four counts."""
    count = len(stored) // 4
    if not sum(sum(head[1:]) for head in heads) <= count <= _MOST_ENTRIES:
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


def load_order(exports: Sequence[Dependencies], public: Sequence[bool]) -> list[tuple[int, int]]:
    """Order the steps as the cooker does: of those that are ready, public exports first, then creations."""
    waiting: dict[tuple[int, int], int] = {}
    followers: dict[tuple[int, int], list[tuple[int, int]]] = {}
    for index, lists in enumerate(exports):
        for command, created, serialized in (
            (CREATE, lists.create_before_create, lists.serialize_before_create),
            (SERIALIZE, (*lists.create_before_serialize, index + 1), lists.serialize_before_serialize),
        ):
            needs = {(ref - 1, CREATE) for ref in created if ref > 0}
            needs |= {(ref - 1, SERIALIZE) for ref in serialized if ref > 0}
            waiting[index, command] = len(needs)
            for need in needs:
                followers.setdefault(need, []).append((index, command))

    ready = sorted((not public[index], command, index) for (index, command), n in waiting.items() if not n)
    order = []
    while ready:
        _, command, index = heapq.heappop(ready)
        order.append((index, command))
        for step in followers.get(order[-1], ()):
            waiting[step] -= 1
            if not waiting[step]:
                heapq.heappush(ready, (not public[step[0]], step[1], step[0]))
    if stuck := [index for (index, _), count in waiting.items() if count]:
        raise EditError(
            f"export {stuck[0] + 1} waits for exports that wait for each other, so no game could load it; "
            "correct their dependencies"
        )
    return order

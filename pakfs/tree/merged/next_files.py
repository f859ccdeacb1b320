"""Guess which files a program that walks the tree reads next, and have them decoded meanwhile.

A guess starts after a few neighbours were read in the order of their listing, as by `grep -r`, `cp -r`
or `tar`, or in reverse, as by `rg`. It goes on only while at least half of each batch is asked for.
"""

import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from pakfs.tree.base import Node
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.merged.prefetcher import LARGEST_FILE, SLOT_BYTES, SLOTS, Prefetcher

_STARTS_AFTER = 4  # files
_LONGEST_STEP = 2  # between neighbours, since an empty file is not read
_FIRST_BATCH = 32 << 10
_LARGEST_BATCH = SLOT_BYTES - LARGEST_FILE  # its last file may overshoot
_FILE_COST = 4 << 10
_BATCHES_AHEAD = 4
_MOST_RUNS = 64
_NAME = attrgetter("name")
Children = Callable[[Node], Mapping[str, Node]]


@dataclass(slots=True)
class _Walk:
    following: Iterator[Entry]
    batch_size: int = _FIRST_BATCH
    ahead: int = 0  # batches that its reader has not got halfway through


@dataclass(slots=True)
class _Batch:
    number: int
    walk: _Walk
    entries: list[Entry]
    until_half: int


class NextFiles:
    def __init__(self, layers: Sequence[Layer], children: Children) -> None:
        self._children = children
        self._lock = threading.Lock()
        self._planned: dict[Entry, tuple[_Batch, int]] = {}  # with each file's place in its batch
        self._batches: deque[_Batch] = deque()
        self._runs: dict[Folder, tuple[int, int]] = {}  # the last position, and the steps that led there
        self._prefetcher = Prefetcher(layers)

    def take(self, entry: Entry, offset: int, size: int) -> bytes | None:
        """Note a read, and return its bytes if the file is decoded."""
        planned = self._planned.get(entry)
        if planned is None:
            if not offset:
                with self._lock:
                    self._note_miss(entry)
            return None
        batch, start = planned
        if not offset:
            batch.until_half -= 1
            if not batch.until_half:
                with self._lock:
                    self._go_on(batch.walk)
        if entry.size > LARGEST_FILE:
            return None
        return self._prefetcher.read(batch.number, start + offset, start + min(offset + size, entry.size))

    def _note_miss(self, entry: Entry) -> None:
        if len(self._runs) > _MOST_RUNS:
            self._runs.clear()
        last, steps = self._runs.pop(entry.folder, (entry.position, 0))
        step = entry.position - last
        in_order = 0 < abs(step) <= _LONGEST_STEP and step * steps >= 0
        steps = steps + (1 if step > 0 else -1) if in_order else 0
        if abs(steps) < _STARTS_AFTER - 1:
            self._runs[entry.folder] = entry.position, steps
            return
        walk = _Walk(_walk_on(entry, self._children, backwards=step < 0))
        for _ in range(2):
            self._submit(walk)

    def _go_on(self, walk: _Walk) -> None:
        walk.ahead -= 1
        walk.batch_size = min(2 * walk.batch_size, _LARGEST_BATCH)
        for _ in range(_BATCHES_AHEAD - walk.ahead):
            self._submit(walk)

    def _submit(self, walk: _Walk) -> None:
        entries = self._next_files(walk)
        small = [entry for entry in entries if entry.size <= LARGEST_FILE]
        number = self._prefetcher.submit(small) if entries else None
        if number is None:
            return
        if len(self._batches) == SLOTS:
            for entry in self._batches.popleft().entries:
                del self._planned[entry]
        self._batches.append(batch := _Batch(number, walk, entries, (len(entries) + 1) // 2))
        walk.ahead += 1
        start = 0
        for entry in entries:
            self._planned[entry] = batch, start
            start += entry.size if entry.size <= LARGEST_FILE else 0

    def _next_files(self, walk: _Walk) -> list[Entry]:
        """A walk ends where it meets another, so that no ground is covered twice."""
        entries, total = [], 0
        for entry in walk.following:
            if entry in self._planned:
                walk.following = iter(())
                break
            entries.append(entry)
            total += min(entry.size, LARGEST_FILE) + _FILE_COST
            if total >= walk.batch_size:
                break
        return entries

    def close(self) -> None:
        self._prefetcher.close()


def _walk_on(entry: Entry, children: Children, backwards: bool) -> Iterator[Entry]:
    """Yield the files that are not empty, in the order in which a walk would meet them after `entry`."""

    def listing(folder: Folder) -> list[Entry | Folder]:
        children(folder)
        return sorted(
            [*folder.files, *(inner for inner in folder.folders.values() if inner.shown)], key=_NAME
        )

    name = entry.name
    folder: Folder | None = entry.folder
    while folder:
        nodes = listing(folder)
        here = bisect_left(nodes, name, key=_NAME)
        pending = nodes[:here] if backwards else nodes[:here:-1]
        while pending:
            node = pending.pop()
            if node.is_dir is True:
                pending += listing(node)[:: 1 if backwards else -1]
            elif node.size:
                yield node
        name, folder = folder.name, folder.parent

"""Decode the next files in another thread while a program that walks the tree is busy with this one.

It starts after a few neighbours were read in the order of their listing, as by `grep -r`, `cp -r` or
`tar`, and goes on only while at least half of each batch is asked for.
"""

import threading
from bisect import bisect_left
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from operator import attrgetter
from typing import cast

from pakfs import blocks, threads
from pakfs.errors import PakError
from pakfs.view.nodes import Entry, Folder
from pakfs.view.tree import Node

_STARTS_AFTER = 4  # files
_LONGEST_STEP = 2  # between neighbours, since an empty file is not read
_LARGEST_FILE = 256 << 10
_FIRST_BATCH = 32 << 10
_LARGEST_BATCH = 512 << 10
_FILE_COST = 4 << 10
_BATCHES_AHEAD = 4
_MOST_BATCHES = 24  # over all walks, which bounds the memory
_MOST_REMEMBERED = 4096  # files
Children = Callable[[Node], Mapping[str, Node]]
Contents = dict[Entry, bytes | None]


class _Batch:
    def __init__(self, entries: list[Entry], size: int, following: Iterator[Entry], worker: Executor) -> None:
        self.size = size
        self.following = following
        self.until_half = (len(entries) + 1) // 2
        self.future = worker.submit(lambda: {entry: _load(entry) for entry in entries})
        self.contents: Contents | None = None


class NextFiles:
    def __init__(self, children: Children) -> None:
        self._children = children
        self._worker = ThreadPoolExecutor(1)  # with two, the fight for the GIL costs more than they gain
        self._lock = threading.Lock()
        self._patience = threads.Patience()
        self._planned: OrderedDict[Entry, _Batch] = OrderedDict()
        self._batches: deque[_Batch] = deque()
        self._last: Entry | None = None
        self._run = 0  # files read in order

    def take(self, entry: Entry, offset: int, size: int) -> bytes | None:
        """Note a read, and return its bytes if the file is decoded or under way."""
        batch = self._planned.get(entry)
        if batch is None:
            if not offset:
                with self._lock:
                    self._note_miss(entry)
            return None
        if not offset:
            batch.until_half -= 1
            if not batch.until_half:
                with self._lock:
                    self._go_on_after(batch)
        contents = batch.contents
        if contents is None:
            contents = batch.contents = self._patience.result(batch.future)
            if contents is None:
                return None
        data = contents.get(entry) if offset + size < entry.size else contents.pop(entry, None)
        return data and data[offset : offset + size]

    def _go_on_after(self, batch: _Batch) -> None:
        """Counting the batches of all walks keeps several that cover the same ground from running away."""
        for newer, other in enumerate(reversed(self._batches)):
            if other is batch:
                for _ in range(_BATCHES_AHEAD - newer):
                    self._submit(batch.following, min(2 * batch.size, _LARGEST_BATCH))
                return

    def _note_miss(self, entry: Entry) -> None:
        last, self._last = self._last, entry
        step = entry.position - last.position if last and last.folder is entry.folder else 0
        self._run = self._run + 1 if 0 < step <= _LONGEST_STEP else 1
        if self._run >= _STARTS_AFTER:
            self._last = None
            following = _walk_on(entry, self._children)
            for _ in range(2):
                self._submit(following, _FIRST_BATCH)

    def _submit(self, following: Iterator[Entry], size: int) -> None:
        entries, total = [], 0
        for entry in following:
            if entry not in self._planned:
                entries.append(entry)
                total += min(entry.size, _LARGEST_FILE) + _FILE_COST
                if total >= size:
                    break
        if entries:
            self._batches.append(_Batch(entries, size, following, self._worker))
            self._remember(entries, self._batches[-1])
        if len(self._batches) > _MOST_BATCHES:
            self._batches.popleft().future.add_done_callback(lambda done: done.result().clear())

    def _remember(self, entries: list[Entry], batch: _Batch) -> None:
        for entry in entries:
            self._planned[entry] = batch
        while len(self._planned) > _MOST_REMEMBERED:
            self._planned.popitem(last=False)


def _walk_on(entry: Entry, children: Children) -> Iterator[Entry]:
    """Yield the files that are not empty, in the order in which a walk would meet them after `entry`."""
    name, folder = entry.name, cast(Folder | None, entry.folder)
    while folder:
        nodes = list(children(folder).values())
        here = bisect_left(nodes, name, key=attrgetter("name"))
        pending = nodes[:here:-1]
        while pending:
            node = pending.pop()
            if node.is_dir:
                pending += list(children(node).values())[::-1]
            elif node.size:
                yield cast(Entry, node)
        name, folder = folder.name, folder.parent


def _load(entry: Entry) -> bytes | None:
    """A failure is left for the reader to meet."""
    if entry.size > _LARGEST_FILE:
        return None
    try:
        layout = entry.layer.archive.layout(entry.ref)
        return None if layout.block_size > _LARGEST_FILE else blocks.whole(layout)
    except (PakError, OSError):
        return None

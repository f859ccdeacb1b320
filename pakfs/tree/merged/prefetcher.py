"""Guess which files a program that walks the tree reads next, and decode them meanwhile in a process.

A guess starts after a few neighbours were read in the order of their listing, as by `grep -r`, or in reverse,
as by `rg`. It goes on only while at least half of each batch is asked for. Nobody waits for the process:
if it is late, stuck or gone, the reader decodes for itself.
"""

import mmap
import os
import pickle
import signal
import socket
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pakfs.formats import blocks
from pakfs.support.errors import PakError
from pakfs.tree.base import Tree
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.prefetching import fork_worker, kill_worker, walk_on

LARGEST_FILE = 256 << 10
SLOT_BYTES = 2 * LARGEST_FILE
SLOTS = 24  # each takes memory only as far as it is used
_LONGEST_REQUEST = 16 << 10
_STUCK_SECONDS = 30
_Request = tuple[int, int, int]  # the number of its layer, its ref and its size
_STARTS_AFTER = 4  # files
_LONGEST_STEP = 2  # between neighbours, since an empty file is not read
_FIRST_BATCH = 32 << 10
_LARGEST_BATCH = SLOT_BYTES - LARGEST_FILE  # its last file may overshoot
_FILE_COST = 4 << 10
_BATCHES_AHEAD = 4
_MOST_RUNS = 64


class Prefetcher:
    """The process that decodes batches of files. A batch takes the slot of the one `SLOTS` before it."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._numbers = {layer: number for number, layer in enumerate(layers)}
        self._window = mmap.mmap(-1, SLOTS * SLOT_BYTES)
        self._decoded = bytearray(SLOTS)  # whether a slot's finished batch came out whole
        self._submitted = self._finished = 0
        self._lock = threading.Lock()
        self._process: tuple[int, socket.socket] | None = None

    def submit(self, entries: Sequence[Entry]) -> int | None:
        """Have files decoded, end to end, and return the batch's number; None if that cannot be now."""
        files = [(self._numbers[entry.layer], entry.ref, entry.size) for entry in entries]
        self._collect()
        with self._lock:
            batch = self._submitted
            if batch - self._finished == SLOTS:
                return None
            self._submitted += 1
            try:
                self._process = self._process or _start(list(self._numbers), self._window)
                self._process[1].send(pickle.dumps((batch % SLOTS, files)))
            except OSError:
                self._submitted = batch
                return None
            return batch

    def read(self, batch: int, start: int, stop: int) -> bytes | None:
        """Return a range of a batch, if that is decoded and still has its slot."""
        if batch >= self._finished and batch >= self._collect():
            return None
        slot = batch % SLOTS
        data = self._window[slot * SLOT_BYTES + start : slot * SLOT_BYTES + stop]
        # Only now, since another thread may have given the slot away meanwhile.
        return data if self._decoded[slot] and batch + SLOTS >= self._submitted else None

    def _collect(self) -> int:
        with self._lock, suppress(BlockingIOError, ConnectionError):
            while self._process and (reply := self._process[1].recv(1)):
                self._decoded[self._finished % SLOTS] = reply[0]
                self._finished += 1
        return self._finished

    def close(self) -> None:
        if self._process:
            pid, channel = self._process
            channel.close()
            kill_worker(pid)


def _start(layers: Sequence[Layer], window: mmap.mmap) -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with theirs:
        pid = fork_worker(partial(_serve, layers, window, theirs), theirs.fileno())
    ours.setblocking(False)
    return pid, ours


def _serve(layers: Sequence[Layer], window: mmap.mmap, channel: socket.socket) -> None:
    """Answer each request with one byte, until the parent is gone."""
    while request := channel.recv(_LONGEST_REQUEST):
        signal.alarm(_STUCK_SECONDS)
        slot, files = pickle.loads(request)
        window.seek(slot * SLOT_BYTES)
        channel.send(bytes([all(_decode(layers, file, window) for file in files)]))
        signal.alarm(0)


def _decode(layers: Sequence[Layer], file: _Request, window: mmap.mmap) -> bool:
    """Write a file into the window, and return whether that worked. A reader will meet any error itself."""
    layer, ref, size = file
    try:
        layout = layers[layer].archive.layout(ref)
        fits = layout.size == size and layout.block_size <= LARGEST_FILE
        return fits and window.write(blocks.whole(layout)) == size
    except (PakError, OSError):
        return False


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
    def __init__(self, layers: Sequence[Layer], tree: Tree) -> None:
        self._tree = tree
        self._lock = threading.Lock()
        self._planned: dict[Entry, tuple[_Batch, int]] = {}  # with each file's place in its batch
        self._batches: deque[_Batch] = deque()
        self._runs: dict[Folder, tuple[int, int]] = {}  # the last position, and the steps that led there
        self._prefetcher = Prefetcher(layers)
        self._owner = os.getpid()

    def take(self, entry: Entry, offset: int, size: int) -> bytes | None:
        """Note a read, and return its bytes if the file is decoded."""
        if os.getpid() != self._owner:  # a forked worker shares the window, but not what its slots hold now
            return None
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
        nodes = walk_on(self._tree, entry.path, backwards=step < 0)
        walk = _Walk(node for node in nodes if isinstance(node, Entry) and node.size)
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
        """Return a walk's next batch. It ends where it meets another walk, so no file is decoded twice."""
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

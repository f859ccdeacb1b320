"""A process that decodes batches of small files into shared memory. A thread would fight for the GIL.

Nobody ever waits for it. If it is late, stuck or gone, the reader decodes for itself.
"""

import logging
import mmap
import os
import pickle
import signal
import socket
import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NoReturn

from pakfs.formats import blocks
from pakfs.support import tuning
from pakfs.support.errors import PakError
from pakfs.support.storage import held_descriptors
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry

LARGEST_FILE = 256 << 10
SLOT_BYTES = 2 * LARGEST_FILE
SLOTS = 24  # each takes memory only as far as it is used
_LONGEST_REQUEST = 16 << 10
_STUCK_SECONDS = 30
_Request = tuple[int, int, int]  # the number of its layer, its ref and its size


class Prefetcher:
    """Starts on first need. Batches are numbered, and each takes the slot of the one `SLOTS` before it."""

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
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _start(layers: Sequence[Layer], window: mmap.mmap) -> tuple[int, socket.socket]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    # The child may inherit a lock that another thread holds. It is then stuck, which does no harm.
    with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if not (pid := os.fork()):
            _serve(layers, window, theirs)
    ours.setblocking(False)
    return pid, ours


def _serve(layers: Sequence[Layer], window: mmap.mmap, channel: socket.socket) -> NoReturn:
    """Answer each request with one byte, until the parent is gone."""
    try:
        _release_inherited(keep=[channel.fileno(), *held_descriptors()])
        while request := channel.recv(_LONGEST_REQUEST):
            signal.alarm(_STUCK_SECONDS)
            slot, files = pickle.loads(request)
            window.seek(slot * SLOT_BYTES)
            channel.send(bytes([all(_decode(layers, file, window) for file in files)]))
            signal.alarm(0)
    finally:
        os._exit(0)


def _release_inherited(keep: list[int]) -> None:
    """Hold nothing else of the parent's: with its FUSE device open here, a killed mount would hang."""
    tuning.after_fork()
    logging.disable()
    for number in (signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for kept, next_kept in pairwise(sorted([2, *keep, os.sysconf("SC_OPEN_MAX")])):
        if kept >= 2 and next_kept > kept + 1:
            os.closerange(kept + 1, next_kept)


def _decode(layers: Sequence[Layer], file: _Request, window: mmap.mmap) -> bool:
    """A failure is left for the reader to meet."""
    layer, ref, size = file
    try:
        layout = layers[layer].archive.layout(ref)
        fits = layout.size == size and layout.block_size <= LARGEST_FILE
        return fits and window.write(blocks.whole(layout)) == size
    except (PakError, OSError):
        return False

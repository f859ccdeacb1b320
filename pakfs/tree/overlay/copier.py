"""Copy a packed file to a draft, which shows nowhere until it is whole and on disk."""

import contextlib
import hashlib
import os
import threading
from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakValueDictionary

from pakfs.support.interruption import checkpoint
from pakfs.tree.base import Node
from pakfs.tree.overlay.disk import Disk


class Draft(NamedTuple):
    path: str
    descriptor: int
    sha256: str | None  # of the packed file, if all of it was read


class Copier:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._lock = threading.Lock()
        self._locks: WeakValueDictionary[int, threading.RLock] = WeakValueDictionary()

    def lock_for(self, original: Node) -> threading.RLock:
        """Return the lock that lets one thread copy a file while others wait for that file alone."""
        with self._lock:
            return self._locks.setdefault(original.inode, threading.RLock())

    @contextlib.contextmanager
    def draft(self, original: Node, keep: int | None) -> Iterator[Draft]:
        """Copy a file, or only its first `keep` bytes. The draft is removed unless it gets renamed."""
        with self._disk.draft(original.path) as (path, descriptor):
            sha256 = None if keep == 0 else _copy(original, keep, descriptor)
            if keep is None:
                os.utime(descriptor, ns=(original.mtime_ns, original.mtime_ns))
            yield Draft(path, descriptor, sha256)


def _copy(original: Node, keep: int | None, descriptor: int) -> str | None:
    whole = keep is None or keep >= original.size
    left = original.size if keep is None else keep
    hasher = hashlib.sha256()
    for piece in original.stream(verify=whole):
        checkpoint()
        hasher.update(piece)
        data = memoryview(piece)[:left]
        left -= len(data)
        write_all(descriptor, data)
        if not (left or whole):
            break
    os.fsync(descriptor)
    return hasher.hexdigest() if whole else None


def write_all(descriptor: int, data: memoryview) -> None:
    while data:
        data = data[os.write(descriptor, data) :]

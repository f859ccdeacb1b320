"""Renames that hold nobody up, although the kernel locks their folders for as long as they take.

It all rests on one habit of the kernel's: after ESTALE it walks the path again, and repeats the call once.
"""

import contextlib
import errno
import os
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from pakfs.mount.requests import Requests
from pakfs.support.interruption import checked_by
from pakfs.tree.base import Tree, os_error
from pakfs.tree.overlay.names import is_unlinked

CHANGING_SECONDS = 0.5  # how long the kernel trusts us; a file put in by hand shows within a second
_LOCKED_SECONDS = CHANGING_SECONDS + 0.05
_REPEAT_SECONDS = 2  # the most that the kernel is expected to need to repeat a call


@dataclass(slots=True)
class _Rename:
    old: str
    new: str
    repeat_by: float = 0.0  # set once it is postponed
    unlocked: threading.Event = field(default_factory=threading.Event)


class Renames:
    """A rename with much to copy is postponed, and copies during the second walk, which locks nothing."""

    def __init__(self, tree: Tree, requests: Requests) -> None:
        self._tree = tree
        self._requests = requests
        self.under_way: dict[int, _Rename] = {}  # by caller
        self.made_up: set[str] = set()  # the names that libfuse has given to removed files that are open

    def rename(self, old: str, new: str, replace: bool) -> None:
        requests = self._requests
        if is_unlinked(name := new.rpartition("/")[2]):
            if not requests.is_marked:  # libfuse asks whether its name is free in the same request
                raise os_error(errno.EPERM)
            self.made_up.add(name)
            return self._tree.rename(old, new, replace)
        if requests.is_marked:  # the target is gone already, so there is no stopping
            return self._tree.rename(old, new, replace)
        before = self.under_way.pop(caller := requests.caller, None)
        if before and (before.old, before.new) == (old, new):
            before.unlocked.set()
            with checked_by(requests.stop_if_interrupted):
                return self._tree.rename(old, new, replace)
        return self._try_briefly(caller, _Rename(old, new), replace)

    def _try_briefly(self, caller: int, rename: _Rename, replace: bool) -> None:
        def check() -> None:
            self._requests.stop_if_interrupted()
            if time.monotonic() > deadline and caller:  # 0 stands for anyone in another namespace
                rename.repeat_by = time.monotonic() + _REPEAT_SECONDS
                raise os_error(errno.ESTALE)

        deadline = time.monotonic() + _LOCKED_SECONDS
        self.under_way[caller] = rename
        try:
            with checked_by(check):
                self._tree.rename(rename.old, rename.new, replace)
        finally:
            if not rename.repeat_by:
                self.under_way.pop(caller, None)
                rename.unlocked.set()

    def before_getattr(self, path: str) -> None:
        """Copy for a postponed rename if this is its second walk."""
        caller = self._requests.caller
        for owner, rename in self.under_way.copy().items():
            if rename.repeat_by and time.monotonic() > rename.repeat_by:  # its caller was killed
                self.under_way.pop(owner, None)
            elif owner != caller:
                # Fresh attributes of the folder would let the second walk pass without asking us.
                if path == rename.old.rpartition("/")[0]:
                    rename.unlocked.wait(_REPEAT_SECONDS)
            elif not rename.unlocked.is_set():
                rename.unlocked.set()
                if path not in (rename.old, rename.new):  # or else the kernel has its locks again
                    self._copy(rename)

    def _copy(self, rename: _Rename) -> None:
        rename.repeat_by = float("inf")
        try:
            with checked_by(self._requests.stop_if_interrupted):
                for path in self._packed_files(rename.old):
                    with contextlib.suppress(FileNotFoundError):
                        self._tree.open(path, os.O_WRONLY).close()
                    self._requests.stop_if_interrupted()
        finally:
            rename.repeat_by = time.monotonic() + _REPEAT_SECONDS

    def _packed_files(self, path: str) -> Iterable[str]:
        top = self._tree.lookup(path)
        files = self._tree.files(path, top) if top.is_dir else [(path, top)]
        return (inner for inner, node in files if node.archive)

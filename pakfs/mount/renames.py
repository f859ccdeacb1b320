"""Renames that hold nobody up, although the kernel locks their folders for as long as they take.

It all rests on one habit of the kernel's: after ESTALE it walks the path again, and repeats the call once.
"""

import contextlib
import errno
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from pakfs.mount.requests import Requests
from pakfs.mount.saves import Saves
from pakfs.support.errors import PakError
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
    is_long: bool = True  # or else it only gives way to readers
    unlocked: threading.Event = field(default_factory=threading.Event)


class Renames:
    """Carries out renames. One with much to copy does that in the second walk, which locks nothing."""

    def __init__(self, tree: Tree, requests: Requests) -> None:
        self._tree = tree
        self._requests = requests
        self.saves = Saves()
        self.under_way: dict[int, _Rename] = {}  # by caller
        self.made_up: deque[str] = deque(maxlen=256)  # the last names that libfuse gave to removed files

    def rename(self, old: str, new: str, replace: bool) -> None:
        requests, caller = self._requests, self._requests.caller
        hides = is_unlinked(name := new.rpartition("/")[2])
        if hides and not requests.is_marked:  # libfuse asks whether its name is free in the same request
            raise os_error(errno.EPERM)
        rename, replaced = _Rename(old, new), old if hides else new
        if requests.is_marked and not hides:  # the target is gone already, so there is no stopping
            return self._rename(rename, replace, None)
        if before := self.under_way.pop(caller, None):
            before.unlocked.set()
        is_last_try = not caller or (before and before.new == replaced)  # 0 is anyone in another namespace
        if not is_last_try and self.saves.is_wanted(replaced, caller):
            self.under_way[caller] = _Rename(old, replaced, time.monotonic() + _REPEAT_SECONDS, is_long=False)
            raise os_error(errno.ESTALE)
        if hides:
            self.made_up.append(name)
            with self.saves.replacing(old, caller):
                return self._tree.rename(old, new, replace)
        if is_last_try:
            return self._rename(rename, replace, requests.stop_if_interrupted)
        return self._try_briefly(caller, rename, replace)

    def _rename(self, rename: _Rename, replace: bool, check: Callable[[], None] | None) -> None:
        with checked_by(check), self.saves.replacing(rename.new, self._requests.caller):
            self._tree.rename(rename.old, rename.new, replace)

    def _try_briefly(self, caller: int, rename: _Rename, replace: bool) -> None:
        def check() -> None:
            self._requests.stop_if_interrupted()
            if time.monotonic() > deadline:
                rename.repeat_by = time.monotonic() + _REPEAT_SECONDS
                raise os_error(errno.ESTALE)

        deadline = time.monotonic() + _LOCKED_SECONDS
        self.under_way[caller] = rename
        try:
            self._rename(rename, replace, check)
        finally:
            if not rename.repeat_by:
                self.under_way.pop(caller, None)
                rename.unlocked.set()

    def before_getattr(self, path: str) -> None:
        """If this is the second walk of a postponed rename, do what it was postponed for."""
        caller = self._requests.caller
        for owner, rename in self.under_way.copy().items():
            if rename.repeat_by and time.monotonic() > rename.repeat_by:  # its caller was killed
                self.under_way.pop(owner, None)
            elif owner != caller:
                # Fresh attributes of the folder would let the second walk pass without asking us.
                if rename.is_long and path == rename.old.rpartition("/")[0]:
                    rename.unlocked.wait(_REPEAT_SECONDS)
            elif not rename.is_long:
                if not is_unlinked(path.rpartition("/")[2]):  # or else libfuse keeps the readers out by now
                    self.saves.let_readers_through(rename.new, caller)
            elif not rename.unlocked.is_set():
                rename.unlocked.set()
                if path not in (rename.old, rename.new):  # or else the kernel has its locks again
                    self._copy(rename)
        self.saves.note_lookup(path, caller)

    def _copy(self, rename: _Rename) -> None:
        """Copy a rename's packed files up. A failure is left for the rename, whose error it is."""
        rename.repeat_by = float("inf")
        try:
            with checked_by(self._requests.stop_if_interrupted), contextlib.suppress(OSError, PakError):
                for path in self._packed_files(rename.old):
                    self._tree.open(path, os.O_WRONLY).close()
                    self._requests.stop_if_interrupted()
            self._requests.stop_if_interrupted()
        finally:
            rename.repeat_by = time.monotonic() + _REPEAT_SECONDS

    def _packed_files(self, path: str) -> Iterable[str]:
        top = self._tree.lookup(path)
        files = self._tree.files(path, top) if top.is_dir else [(path, top)]
        return (inner for inner, node in files if node.archive)

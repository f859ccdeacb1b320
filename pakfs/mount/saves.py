"""Let readers through while a file is saved by rename, again and again.

libfuse fails an open that a rename has overtaken. The kernel then looks the name up and tries once more,
and that second try must not be overtaken too.
"""

import contextlib
import errno
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pakfs.tree.base import os_error

_WATCHED_SECONDS = 2
_MOST_WATCHED = 64
_OPENS_WITHIN = 0.1  # of its lookup; a `stat` looks the same, and no open follows it


@dataclass(slots=True)
class _Saved:
    watched_until: float = 0.0
    is_being_replaced: bool = False
    about_to_open: dict[int, float] = field(default_factory=dict)  # callers, and until when they are expected


class Saves:
    def __init__(self) -> None:
        self.recent: dict[str, _Saved] = {}  # by path
        self._changed = threading.Condition()

    def note_lookup(self, path: str, caller: int) -> None:
        with self._changed:
            if (saved := self.recent.get(path)) and saved.is_being_replaced:
                # The kernel only checks a name that it knows. It now waits for the rename, and asks again.
                raise os_error(errno.ESTALE)
            if saved:
                saved.about_to_open[caller] = time.monotonic() + _OPENS_WITHIN
            self._forget_old()

    def note_open(self, path: str, caller: int) -> None:
        with self._changed:
            if saved := self.recent.get(path):
                saved.about_to_open.pop(caller, None)
                self._changed.notify_all()
            self._forget_old()

    def _forget_old(self) -> None:
        for path, saved in list(self.recent.items()):
            if saved.watched_until > time.monotonic():
                break
            del self.recent[path]

    def is_wanted(self, path: str, caller: int) -> bool:
        """Tell whether anyone but the caller is about to open a path."""
        with self._changed:
            expected = saved.about_to_open if (saved := self.recent.get(path)) else {}
            return any(one != caller and time.monotonic() < until for one, until in expected.items())

    def let_readers_through(self, path: str, caller: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.is_wanted(path, caller), _OPENS_WITHIN)

    @contextlib.contextmanager
    def replacing(self, path: str) -> Iterator[None]:
        with self._changed:
            self.recent.pop(path, None)
            saved = self.recent[path] = _Saved(float("inf"), is_being_replaced=True)
            if len(self.recent) > _MOST_WATCHED:
                del self.recent[next(iter(self.recent))]
        try:
            yield
        finally:
            saved.watched_until, saved.is_being_replaced = time.monotonic() + _WATCHED_SECONDS, False

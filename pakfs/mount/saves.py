"""Let readers through while a file is saved by rename, again and again.

libfuse fails an open that a rename has overtaken. The kernel then looks the name up and tries once more,
and that second try must not be overtaken too. We never see the first try fail, so the next rename waits
for all who may be on their second: the file's last readers, and whoever has looked it up since.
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
_SETTLES_WITHIN = 0.005  # libfuse gives the name to the new file only after our rename has returned


@dataclass(slots=True)
class _Saved:
    saver: int = 0
    replaced_at: float = float("inf")  # as long as the rename is under way
    readers: set[int] = field(default_factory=set)  # the callers who have opened it since
    about_to_open: dict[int, float] = field(default_factory=dict)  # callers, and until when they are expected

    def expected(self) -> set[int]:
        return {caller for caller, until in self.about_to_open.items() if time.monotonic() < until}


class Saves:
    def __init__(self) -> None:
        self.recent: dict[str, _Saved] = {}  # by path
        self._changed = threading.Condition()

    def note_lookup(self, path: str, caller: int) -> None:
        unsettled = 0.0
        with self._changed:
            if saved := self.recent.get(path):
                now = time.monotonic()
                if caller not in saved.readers:
                    saved.about_to_open[caller] = now + _OPENS_WITHIN
                if saved.replaced_at > now:
                    # The kernel only checks a name that it knows. It waits for the rename, and asks again.
                    raise os_error(errno.ESTALE)
                if caller != saved.saver and not saved.readers:
                    unsettled = saved.replaced_at + _SETTLES_WITHIN - now
            self._forget_old()
        if unsettled > 0:
            time.sleep(unsettled)

    def note_open(self, path: str, caller: int) -> None:
        with self._changed:
            if saved := self.recent.get(path):
                saved.readers.add(caller)
                saved.about_to_open.pop(caller, None)
                self._changed.notify_all()
            self._forget_old()

    def _forget_old(self) -> None:
        for path, saved in list(self.recent.items()):
            if saved.replaced_at + _WATCHED_SECONDS > time.monotonic():
                break
            del self.recent[path]

    def is_wanted(self, path: str, caller: int) -> bool:
        """Tell whether anyone but the caller is about to open a path."""
        with self._changed:
            return bool((saved := self.recent.get(path)) and saved.expected() - {caller})

    def let_readers_through(self, path: str, caller: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.is_wanted(path, caller), _OPENS_WITHIN)

    @contextlib.contextmanager
    def replacing(self, path: str, caller: int) -> Iterator[None]:
        with self._changed:
            before = self.recent.pop(path, _Saved())
            overtaken = (before.readers | before.expected()) - {caller}
            saved = self.recent[path] = _Saved(caller)
            if len(self.recent) > _MOST_WATCHED:
                del self.recent[next(iter(self.recent))]
        try:
            yield
        finally:
            with self._changed:
                saved.replaced_at = now = time.monotonic()
                saved.about_to_open = dict.fromkeys([*overtaken, *saved.about_to_open], now + _OPENS_WITHIN)

"""Notice that a package which others import has changed, as their views then change too."""

import threading
import time
from collections.abc import Hashable

from pakfs.tree.decoded.resolver import TreeResolver

_RECHECK_SECONDS = 0.5
_MOST_WATCHED = 2000
_REST_FACTOR = 10  # looking takes at most a tenth of the time


class WatchedImports:
    """Remembers the packages that views have imported, since an overlay can replace them at any time."""

    def __init__(self, resolver: TreeResolver) -> None:
        self._resolver = resolver
        self._stamps: dict[str, Hashable] = {}  # by package name
        self.generation = 0  # counted up by the caller, once it has dropped the views that a change outdates
        self._due = 0.0
        self._looking = threading.Lock()
        resolver.watchers.append(self._watch)

    def have_changed(self) -> bool:
        """Tell whether an import has changed, looking at most twice a second. Too many count as changed."""
        started = time.monotonic()
        if started < self._due or not self._looking.acquire(blocking=False):
            return False
        try:
            stamps = self._stamps.copy()
            changed = len(stamps) > _MOST_WATCHED or any(
                self._stamp_of(name) != stamps[name] for name in stamps
            )
            if changed:
                self._stamps.clear()
            return changed
        finally:
            now = time.monotonic()
            self._due = now + max(_RECHECK_SECONDS, _REST_FACTOR * (now - started))
            self._looking.release()

    def _watch(self, name: str) -> None:
        """Record an import's version. The first stays, since views that were made with it are still about."""
        if name not in self._stamps:
            self._stamps[name] = self._stamp_of(name)

    def _stamp_of(self, name: str) -> Hashable:
        header = self._resolver.file(self._resolver.path_of(name) or "")
        return tuple(part.version for part in self._resolver.parts(header)) if header else None

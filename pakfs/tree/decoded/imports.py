"""Notice that a package which others import has changed, as their views then change too."""

import threading
import time
from collections.abc import Hashable

from pakfs.assets.source import Asset, Resolver, ScriptObjectChunks
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.unreal.packages import package_name, split_part

_RECHECK_SECONDS = 0.5
_MOST_WATCHED = 2000
_REST_FACTOR = 10  # looking takes at most a tenth of the time


class WatchedImports(Resolver):
    """Remembers the packages that views have imported, since an overlay can replace them at any time."""

    def __init__(self, resolver: TreeResolver) -> None:
        self.engine = resolver.engine
        self._resolver = resolver
        self._stamps: dict[str, Hashable] = {}  # by package name
        self._due = 0.0
        self._looking = threading.Lock()

    def by_name(self, name: str) -> Asset | None:
        self._watch(name)
        return self._resolver.by_name(name)

    def by_id(self, package_id: int) -> Asset | None:
        asset = self._resolver.by_id(package_id)
        if asset and (name := package_name(asset.path)):
            self._watch(name)
        return asset

    def script_objects(self) -> ScriptObjectChunks | None:
        return self._resolver.script_objects()

    def mappings(self) -> tuple[str, bytes] | None:
        return self._resolver.mappings()

    def have_changed(self) -> bool:
        """Look at most twice a second. Starting afresh costs less than watching very many."""
        started = time.monotonic()
        if started < self._due or not self._looking.acquire(blocking=False):
            return False
        try:
            stamps = self._stamps.copy()
            changed = len(stamps) > _MOST_WATCHED or any(self._stamp_of(one) != stamps[one] for one in stamps)
            if changed:
                self._stamps.clear()
            return changed
        finally:
            now = time.monotonic()
            self._due = now + max(_RECHECK_SECONDS, _REST_FACTOR * (now - started))
            self._looking.release()

    def _watch(self, name: str) -> None:
        """The first stamp stays, since the views that were made with that version are still about."""
        if name not in self._stamps:
            self._stamps[name] = self._stamp_of(name)

    def _stamp_of(self, name: str) -> Hashable:
        path = self._resolver.path_of(name)
        files = (
            (self._resolver.file(path), self._resolver.file(split_part(path)[0] + ".uexp")) if path else ()
        )
        return tuple(file.version for file in files if file)

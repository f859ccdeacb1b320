"""What the views of one game share: the asset layer's state, the cache of their bytes, and notices."""

import mmap
import time
import zlib
from collections import deque
from collections.abc import Callable
from functools import cached_property
from operator import methodcaller
from typing import TYPE_CHECKING

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, Resolver
from pakfs.assets.views.kinds import Kind
from pakfs.assets.views.view import Made, Viewer, WholeView
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError, log, root_cause

if TYPE_CHECKING:
    from pakfs.assets.document.documents import Documents

_NOTICE_SLOTS = 1 << 16
_MOST_NOTICES = 10
_KEPT_PAST_THE_CACHE = 2  # the latest views, however large: `cmp` reads two by turns
_HELD_SECONDS = 60


class Decoder:
    """Makes one game's views. `reports_problems` is off for a caller that names incomplete views itself."""

    def __init__(
        self, resolver: Resolver, cache_size: int = 128 << 20, reports_problems: bool = False
    ) -> None:
        self.reports_problems = reports_problems
        self.reports_lacking = True
        self.make: Callable[[WholeView], Made] = methodcaller("make")  # a mount has workers do it
        self.loader = PackageLoader(resolver, cache_size // 4)
        self.bands: Cache[bytes] = Cache(max(cache_size // 4, 4 << 20))  # of pictures; a read needs two
        self._made: Cache[Made] = Cache(cache_size // 2)
        self._latest: deque[tuple[WholeView, Made]] = deque(maxlen=_KEPT_PAST_THE_CACHE)
        self._held: dict[WholeView, tuple[Made, float]] = {}  # each until a time
        self._viewers: dict[Kind, Viewer] = {}
        self._said = mmap.mmap(-1, _NOTICE_SLOTS)  # shared with forked workers
        self._said_here = 0

    @cached_property
    def json(self) -> "Documents":
        from pakfs.assets.document.documents import Documents

        return Documents(self.loader)

    def viewer(self, kind: Kind) -> Viewer:
        return self._viewers.get(kind) or self._viewers.setdefault(kind, kind.viewer(self))

    def made(self, view: WholeView) -> Made | None:
        """Return a view's bytes, if they were kept."""
        if held := self._held.get(view):
            return held[0]
        return self._made.get(view) or next((made for of, made in tuple(self._latest) if of is view), None)

    def keep(self, view: WholeView, made: Made) -> None:
        self._made.put(view, made, len(made.data))
        self._latest.append((view, made))
        for held, (_, until) in self._held.copy().items():
            if until < time.monotonic():
                self.hold(held, None)

    def hold(self, view: WholeView, made: Made | None) -> None:
        """Keep a view's bytes, whatever the cache drops, while someone is reading them. None lets them go.

        A mount that cannot change is told of no `open` or `close`, so a reader shows only by its reads.
        """
        if made:
            self._held[view] = made, time.monotonic() + _HELD_SECONDS
        else:
            self._held.pop(view, None)

    def is_held(self, view: WholeView) -> bool:
        return view in self._held

    def share_notices(self, other: "Decoder") -> None:
        """Say nothing that the other has said, as when two games are compared."""
        self._said = other._said

    def say_lacking(self, asset: Asset, error: PakError | OSError) -> None:
        """Warn that an asset lacks a view, unless another was named for the same cause."""
        cause = root_cause(error) if isinstance(error, PakError) else error.strerror or str(error)
        if self.reports_lacking:
            self.say_once(f"{asset.path} lacks a view, as may others: {cause}", cause)

    def say_once(self, notice: str, cause: str = "") -> None:
        slot = zlib.crc32((cause or notice).encode(errors="replace")) % _NOTICE_SLOTS
        if not self._said[slot] and self._said_here < _MOST_NOTICES:
            self._said[slot] = 1
            self._said_here += 1
            log.warning("%s", notice)

    def forget(self) -> None:
        """Drop all that was learnt from packages, after one that others import has changed."""
        self.loader.forget()
        self._made.clear()
        self._latest.clear()
        self._held.clear()

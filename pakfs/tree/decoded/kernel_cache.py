"""What the kernel still holds of a view's name, which can come to show something else: a size, and pages."""

import functools
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from pakfs.support.cache import Cache
from pakfs.tree.base import Handle, Node

_SIZES_BYTES = 1 << 20  # some thousand names; the kernel forgets a size within seconds
_PAGES_BYTES = 8 << 20  # more names than there are nodes of views


class _Shown(NamedTuple):
    node: Node
    earlier_sizes: frozenset[int] = frozenset()  # since the name was last opened


@dataclass(slots=True)
class _Pages:
    """The view that was last opened under a name."""

    node: weakref.ref[Node]
    are_its_own: bool = False  # sure only once a handle closes: the kernel drops old pages after our reply


class KernelCache:
    """Tells an open whether the kernel must ask for a name's size again, and may keep its pages."""

    def __init__(self) -> None:
        self._sizes: Cache[_Shown] = Cache(_SIZES_BYTES)
        self._pages: Cache[_Pages] = Cache(_PAGES_BYTES)
        self._lock = threading.Lock()

    def note(self, path: str, node: Node) -> None:
        """Record what a look-up or a listing has told the kernel."""
        if not node.is_view:
            self.spoil(path)
        if (shown := self._sizes.get(path)) and shown.node is node:
            return
        with self._lock:
            last, sizes = self._sizes.get(path) or _Shown(node)
            # The overlay itself sees to one loose file after another.
            if last is not node and (last.is_view or node.is_view) and last.has_size:
                sizes |= {last.size}
            self._put(path, _Shown(node, sizes))

    def open_view(self, path: str, view: Node, handle: Handle) -> Callable[[], None]:
        """Let a handle keep the kernel's pages if they are all this view's. Return what `close` calls."""
        self._check_size(path, handle)
        with self._lock:
            pages = self._pages.get(path)
            if not (pages and pages.node() is view) or handle.was_resized:
                self.spoil(path)
                pages = _Pages(weakref.ref(view))
                if not handle.was_resized:  # or the mount may refuse this open, and the old pages stay
                    self._pages.put(path, pages, 0)
        handle.keeps_cache = pages.are_its_own
        return functools.partial(setattr, pages, "are_its_own", True)

    def open_file(self, path: str, handle: Handle) -> Handle:
        """Note that a name was opened as a stored or loose file, and return the handle."""
        self.spoil(path)
        self._check_size(path, handle)
        return handle

    def spoil(self, path: str) -> None:
        """Note that other bytes than its view's may enter the pages of a name."""
        self._pages.discard(path)

    def renamed_to(self, path: str, is_dir: bool) -> None:
        """Note that a rename has put a file, whose size the kernel knows, or a whole folder at a name."""
        if is_dir:
            self._pages.clear()
        self.spoil(path)
        with self._lock:
            self._sizes.discard(path)

    def _check_size(self, path: str, handle: Handle) -> None:
        """Mark a handle whose reads the kernel would cut off at an old size."""
        with self._lock:
            if not ((shown := self._sizes.get(path)) and shown.earlier_sizes):
                return
            self._put(path, _Shown(shown.node))
        handle.was_resized |= shown.earlier_sizes != {shown.node.size}

    def _put(self, path: str, shown: _Shown) -> None:
        self._sizes.discard(path)
        self._sizes.put(path, shown, 0)

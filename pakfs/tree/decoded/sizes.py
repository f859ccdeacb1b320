"""Notice that a view's name has come to show something else, while the kernel may still hold the old size."""

import threading
from typing import NamedTuple

from pakfs.support.cache import Cache
from pakfs.tree.base import Handle, Node

_BYTES = 1 << 20  # some thousand names; the kernel forgets a size within seconds


class _Shown(NamedTuple):
    node: Node
    earlier_sizes: frozenset[int] = frozenset()  # since the name was last opened


class ShownSizes:
    """The sizes that the kernel may hold for the names of views."""

    def __init__(self) -> None:
        self._by_path: Cache[_Shown] = Cache(_BYTES)
        self._lock = threading.Lock()

    def note(self, path: str, node: Node) -> None:
        with self._lock:
            last, sizes = self._by_path.get(path) or _Shown(node)
            # The overlay itself sees to one loose file after another.
            if last is not node and (last.is_view or node.is_view) and last.has_size:
                sizes |= {last.size}
            self._put(path, _Shown(node, sizes))

    def check(self, path: str, handle: Handle) -> Handle:
        """Mark a handle whose reads the kernel would cut off at an old size."""
        with self._lock:
            if not ((shown := self._by_path.get(path)) and shown.earlier_sizes):
                return handle
            self._put(path, _Shown(shown.node))
        handle.was_resized |= shown.earlier_sizes != {shown.node.size}
        return handle

    def forget(self, path: str) -> None:
        """Forget a name after a rename has put another file there, whose size the kernel knows."""
        with self._lock:
            self._by_path.discard(path)

    def _put(self, path: str, shown: _Shown) -> None:
        self._by_path.discard(path)
        self._by_path.put(path, shown, 0)

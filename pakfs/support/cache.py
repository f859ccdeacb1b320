"""A thread-safe cache that is bounded in bytes and drops what was used longest ago.

It does not load anything, and does not keep two threads from computing the same value.
"""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")
_ITEM_OVERHEAD = 256


class Cache(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._items: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> Value | None:
        if key not in self._items:
            return None
        with self._lock:
            item = self._items.get(key)
            if item is None:
                return None
            self._items.move_to_end(key)
            return item[0]

    def put(self, key: Hashable, value: Value, size: int) -> None:
        size += _ITEM_OVERHEAD
        with self._lock:
            if size > self.capacity or key in self._items:
                return
            self._items[key] = (value, size)
            self.used += size
            while self.used > self.capacity:
                self.used -= self._items.popitem(last=False)[1][1]

    def discard(self, key: Hashable) -> None:
        with self._lock:
            if item := self._items.pop(key, None):
                self.used -= item[1]

    def clear(self) -> None:
        with self._lock:
            self._items.clear()
            self.used = 0

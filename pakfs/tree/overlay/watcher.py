"""Learn from inotify which names of a large folder have changed, so that it need not be listed again."""

import contextlib
import ctypes
import os
import struct

_EVENT = struct.Struct("iIII")  # watch, mask, cookie and the length of the name that follows
_CLOSE_WRITE, _MOVE, _CREATE, _DELETE, _ONLY_FOLDER = 0x8, 0xC0, 0x100, 0x200, 0x1000000
_MOST_NAMES = 50_000


class Watcher:
    """Watches folders, where the system allows it. The caller holds the overlay's lock."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._queue = -1
        self._changed: dict[int, set[str]] = {}

    def watch(self, folder: str) -> int | None:
        if self._queue < 0:
            self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._drain()
        events = _CLOSE_WRITE | _MOVE | _CREATE | _DELETE | _ONLY_FOLDER
        number: int = self._libc.inotify_add_watch(self._queue, os.fsencode(folder), events)
        if number < 0:
            return None
        self._changed[number] = set()
        return number

    def take(self, watch: int | None) -> set[str] | None:
        """Return the names that have changed since the last call, or None if that is not known."""
        self._drain()
        if watch not in self._changed:
            return None
        names, self._changed[watch] = self._changed[watch], set()
        return names

    def _drain(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._queue >= 0:
                data, position = os.read(self._queue, 1 << 16), 0
                while position < len(data):
                    watch, _, _, length = _EVENT.unpack_from(data, position)
                    position += _EVENT.size + length
                    self._note(watch, os.fsdecode(data[position - length : position].rstrip(b"\0")))

    def _note(self, watch: int, name: str) -> None:
        if watch < 0:  # the queue ran over
            self._changed.clear()
        elif name and len(self._changed.get(watch, ())) < _MOST_NAMES:
            self._changed.get(watch, set()).add(name)
        else:  # the folder is gone, or as cheap to list again
            self._changed.pop(watch, None)

    def close(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
        self._queue = -1

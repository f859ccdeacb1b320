"""A part of a file, seen as a file of its own."""

from pakfs.support.storage import Storage


class StorageSlice(Storage):
    """A range of a storage. Closing it leaves the whole open, since other slices may share that."""

    def __init__(self, whole: Storage, start: int, size: int, path: str = "") -> None:
        self._whole = whole
        self._start = start
        self.path = path or whole.path
        self.size = size
        self.mtime_ns = whole.mtime_ns

    def read(self, position: int, size: int) -> bytes:
        if position < 0 or position + size > self.size:
            raise self._past_the_end()
        return self._whole.read(self._start + position, size)

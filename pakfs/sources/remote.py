"""Archives on a file system of fsspec. Only `pakfs.fsspec` imports this, as fsspec is optional."""

import errno
import os
import posixpath
import threading
from contextlib import ExitStack, suppress
from typing import IO, Any

from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.cached import CachingFileSystem
from fsspec.spec import AbstractBufferedFile

from pakfs.sources.discovery import is_archive, is_resource_fork, nothing_found
from pakfs.support.storage import Storage, StreamStorage
from pakfs.unreal.paths import fold


class Store:
    """A file system, and the files that are open on it. `streams` closes them."""

    def __init__(self, system: Any, streams: ExitStack) -> None:
        # `blockcache::` cannot wrap a member of a zip or tar, which is read directly instead.
        is_futile = type(system) is CachingFileSystem and isinstance(system.fs, AbstractArchiveFileSystem)
        self._system = system.fs if is_futile else system
        self._streams = streams
        self._lock = threading.Lock()
        streams.callback(lambda: system)  # a zip or tar closes its file once nothing refers to it

    def find(self, path: str) -> list[Storage]:
        """Open what a source names: a file, a pak with its container, or the archives in a folder."""
        stem, suffix = posixpath.splitext(path)
        if fold(suffix) == ".ucas":
            return [self.open_beside(stem, ".utoc")]
        if not is_archive(path) and self._is_folder(path):
            seen = [name for name in self._system.find(path) if not is_resource_fork(name)]
            if not any(map(is_archive, seen)):
                raise nothing_found(path, seen)
            return [self.open(name) for name in seen if is_archive(name)]
        storages = [self.open(path)]
        if fold(suffix) == ".pak":
            # Some stores answer "forbidden" for a file that does not exist.
            with suppress(FileNotFoundError, PermissionError):
                storages.append(self.open_beside(stem, ".utoc"))
        return storages

    def open_beside(self, stem: str, suffix: str) -> Storage:
        """Open a file by its stem and suffix. Games come from Windows, so that may be in capitals."""
        try:
            return self.open(stem + suffix)
        except FileNotFoundError as error:
            with suppress(FileNotFoundError, PermissionError):
                return self.open(stem + suffix.upper())
            raise error

    def open(self, path: str) -> Storage:
        # No read-ahead, as pakfs asks for just the ranges that it needs. A cache sets that itself.
        options = {} if isinstance(self._system, CachingFileSystem) else {"cache_type": "none"}
        try:
            stream = self._streams.enter_context(self._system.open(path, "rb", **options))
        except (FileNotFoundError, KeyError):  # a zip or tar raises the second
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path) from None
        try:
            stream.seek(1)
            stream.read(1)
        except ValueError:
            cause = "the server does not serve ranges of it; download it first"
            raise OSError(errno.ESPIPE, cause, path) from None
        # The members of a tar share one position.
        lock = threading.Lock() if isinstance(stream, AbstractBufferedFile) else self._lock
        return _RemoteStorage(self, path, stream, lock)

    def _is_folder(self, path: str) -> bool:
        return not path or bool(self._system.info(path)["type"] == "directory")


class _RemoteStorage(StreamStorage):
    """A remote file, named by its path in the store, whatever a cache calls its copy."""

    def __init__(self, store: Store, path: str, stream: IO[bytes], lock: threading.Lock) -> None:
        super().__init__(stream)
        self.path = path
        self._store = store
        self._lock = lock

    def sibling(self, suffix: str) -> Storage:
        return self._store.open_beside(posixpath.splitext(self.path)[0], suffix)

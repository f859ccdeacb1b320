"""The `pak://` file system of fsspec: `pak://Game/Config/DefaultGame.ini::https://example.org/game.pak`."""

import contextlib
import errno
import io
import os
import posixpath
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import IO, Any, NoReturn

import fsspec

import pakfs
from pakfs.api.game import StrPath
from pakfs.sources.opening import ARCHIVE_SUFFIXES, Source
from pakfs.unreal import paths

__all__ = ["PakFileSystem"]


class PakFileSystem(fsspec.AbstractFileSystem):  # type: ignore[misc]
    """Archives as a read-only file system. They open on first use, in each process that unpickles it.

    `fo` is a path, URL or binary file object, or a list of them. `target_protocol` and `target_options`
    choose the file system that holds it. The other options are those of `pakfs.open`.
    """

    protocol = "pak"
    root_marker = ""
    cachable = False  # a shared instance would go on showing an archive that has been replaced

    def __init__(
        self,
        fo: Source | Iterable[Source] = "",
        target_protocol: str | None = None,
        target_options: dict[str, Any] | None = None,
        *,
        keys: str | bytes | Iterable[str | bytes] | None = None,
        key_files: StrPath | Iterable[StrPath] | None = None,
        overlay: StrPath | None = None,
        relative: bool = False,
        strict: bool = False,
        cache_size: int | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if isinstance(fo, str) and not fo:
            raise ValueError("name the archive, as in pak://Game/Config/DefaultGame.ini::game.pak")
        single = isinstance(fo, str | os.PathLike | fsspec.core.OpenFile) or hasattr(fo, "read")
        self._sources: list[Any] = [fo] if single else list(fo)  # type: ignore[arg-type]
        self._target = target_protocol, target_options or {}
        self._options: dict[str, Any] = {
            "keys": keys,
            "key_files": key_files,
            "overlay": overlay,
            "relative": relative,
            "strict": strict,
        }
        if cache_size is not None:
            self._options["cache_size"] = cache_size
        self._lock = threading.Lock()
        self._opened: pakfs.Game | None = None
        self._streams = contextlib.ExitStack()

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(one) for one in path]
        return "/".join(paths.split(super()._strip_protocol(path)))

    @property
    def _game(self) -> pakfs.Game:
        with self._lock:
            if self._opened is None:
                with contextlib.ExitStack() as streams:
                    sources = [one for source in self._sources for one in self._resolve(source, streams)]
                    self._opened = pakfs.open(sources, **self._options)
                    self._streams = streams.pop_all()
            return self._opened

    def _resolve(self, source: Any, streams: contextlib.ExitStack) -> list[Source]:
        if isinstance(source, fsspec.core.OpenFile):
            store, path = source.fs, source.path
        elif hasattr(source, "read"):
            return [source]
        elif self._target[0]:
            store = fsspec.filesystem(self._target[0], **self._target[1])
            path = store._strip_protocol(os.fspath(source))
        else:
            store, path = fsspec.core.url_to_fs(os.fspath(source), **self._target[1])
        if isinstance(store, fsspec.get_filesystem_class("file")):
            return [path]
        streams.callback(lambda: store)  # a zip or tar store closes its file once nothing refers to it
        return list(_open_remote(store, path, streams))

    def close(self) -> None:
        """Let go of the archives. The next use opens them afresh."""
        with self._lock, self._streams:
            game, self._opened = self._opened, None
            if game:
                game.close()

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        file = self._game.stat(self._strip_protocol(path))
        facts = {"name": file.path, "size": file.size, "mtime": file.mtime}
        if file.is_dir:
            return {**facts, "type": "directory"}
        packing = {
            name: getattr(file, name) for name in ("stored_size", "compression", "encrypted", "archive")
        }
        return {**facts, "type": "file", **packing}

    # fsspec's own versions of these would answer False to a missing key or a damaged archive.
    def exists(self, path: str, **_: Any) -> bool:
        return self._game.exists(self._strip_protocol(path))

    def isdir(self, path: str) -> bool:
        return self.exists(path) and self.info(path)["type"] == "directory"

    def isfile(self, path: str) -> bool:
        return self.exists(path) and self.info(path)["type"] == "file"

    def ls(self, path: str, detail: bool = True, **_: Any) -> list[Any]:
        found = self._game.stat(self._strip_protocol(path))
        names = self._game.listdir(found.path) if found.is_dir else None
        listed = [found.path] if names is None else [paths.join(found.path, name) for name in names]
        return [self.info(one) for one in listed] if detail else listed

    def walk(self, path: str, *arguments: Any, **options: Any) -> Any:
        self._game  # noqa: B018 - fsspec's walk would show a missing archive as an empty one
        return super().walk(path, *arguments, **options)

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], UTC)

    def cat_file(self, path: str, start: int | None = None, end: int | None = None, **_: Any) -> bytes:
        """Return a range of a file, or all of it with its hash checked."""
        path = self._strip_protocol(path)
        if start is None and end is None:
            return self._game.read_bytes(path)
        first, stop, _step = slice(start, end).indices(self._game.stat(path).size)
        with self._game.open(path) as file:
            file.seek(first)
            return file.read(max(0, stop - first))

    def _open(self, path: str, mode: str = "rb", **_: Any) -> io.BufferedReader:
        if mode != "rb":
            self._refuse(path)
        file = self._game.open(path)
        # What fsspec's own files have, and its caches and callers look for.
        vars(file).update(fs=self, path=path, size=self._game.stat(path).size)
        return file

    def _refuse(self, path: Any, *_: Any, **__: Any) -> NoReturn:
        raise OSError(errno.EROFS, "pak:// is read-only; pakfs.create writes a pak", path)

    mkdir = makedirs = rmdir = rm = rm_file = cp_file = mv = touch = pipe_file = _refuse


def _open_remote(store: Any, path: str, streams: contextlib.ExitStack) -> list[IO[bytes]]:
    def open_one(name: str) -> IO[bytes]:
        # No read-ahead: pakfs asks for just the ranges that it needs.
        stream: IO[bytes] = streams.enter_context(store.open(name, "rb", cache_type="none"))
        try:
            stream.seek(1)
            stream.read(1)
        except ValueError:
            cause = "the server does not serve ranges of it; download it first"
            raise OSError(errno.ESPIPE, cause, name) from None
        return stream

    stem, suffix = posixpath.splitext(path)
    if paths.fold(suffix) not in ARCHIVE_SUFFIXES and store.info(path)["type"] == "directory":
        names = [name for name in store.find(path) if paths.fold(name).endswith(ARCHIVE_SUFFIXES)]
        if not names:
            raise FileNotFoundError(errno.ENOENT, "no Unreal .pak or .utoc file was found there", path)
        return [open_one(name) for name in names]
    found = [open_one(path)]
    if paths.fold(suffix) == ".pak":
        # Some stores answer "forbidden" for a file that does not exist.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            found.append(open_one(stem + ".utoc"))
    return found

"""The `pak://` file system of fsspec: `pak://Game/Config/DefaultGame.ini::https://example.org/game.pak`."""

import contextlib
import errno
import os
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from glob import has_magic
from itertools import takewhile
from typing import Any, NoReturn

import fsspec

import pakfs
from pakfs.api.game import StrPath
from pakfs.sources.opening import Source
from pakfs.sources.remote import Store
from pakfs.tree.base import FileAtPath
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
        views: str | Iterable[str] | None = None,
        mappings: StrPath | None = None,
        engine: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(**settings)
        if isinstance(fo, str) and not fo and target_protocol in (None, "file"):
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
            "views": views,
            "mappings": mappings,
            "engine": engine,
        }
        if cache_size is not None:
            self._options["cache_size"] = cache_size
        self._lock = threading.Lock()
        self._opened: pakfs.Game | None = None
        self._streams = contextlib.ExitStack()

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(item) for item in path]
        return "/".join(paths.split(super()._strip_protocol(path)))

    @property
    def _game(self) -> pakfs.Game:
        with self._lock:
            if self._opened is None:
                with contextlib.ExitStack() as streams:
                    sources = [
                        archive for source in self._sources for archive in self._resolve(source, streams)
                    ]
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
        return list(Store(store, streams).find(path))

    def _find(self, path: str) -> FileAtPath:
        """Return a path and its node. Unlike `Game.stat`, this asks for no size, which may take a decode."""
        return self._game._tree.find(self._strip_protocol(path))

    def _as_listed(self, path: Any) -> Any:
        """Respell a path, or a pattern up to its first wildcard, as `ls` does."""
        if isinstance(path, list):
            return [self._as_listed(item) for item in path]
        names = paths.split(self._strip_protocol(path))
        fixed = names if self.exists(path) else list(takewhile(lambda name: not has_magic(name), names))
        if fixed and self.exists(known := "/".join(fixed)):
            names[: len(fixed)] = [self._find(known)[0]]
        return "/".join(names) + ("/" if os.fspath(path).endswith("/") else "")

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
        return self.exists(path) and self._find(path)[1].is_dir

    def isfile(self, path: str) -> bool:
        return self.exists(path) and not self._find(path)[1].is_dir

    def ls(self, path: str, detail: bool = True, *, _sizes: bool = True, **_: Any) -> list[Any]:
        path, node = self._find(path)
        listed = [paths.join(path, name) for name in self._game.listdir(path)] if node.is_dir else [path]
        if not detail:
            return listed
        if _sizes:
            return [self.info(inner) for inner in listed]
        return [
            {"name": inner, "type": "directory" if self._find(inner)[1].is_dir else "file"}
            for inner in listed
        ]

    # fsspec's own versions of these mix the caller's spelling with the listed one, show a missing archive
    # as an empty one, and ask for every size though only names are wanted.
    def walk(self, path: str, *arguments: Any, **options: Any) -> Any:
        options.setdefault("_sizes", options.get("detail", False))
        return super().walk(self._as_listed(path), *arguments, **options)

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **options: Any,
    ) -> Any:
        options.setdefault("_sizes", detail)
        return super().find(self._as_listed(path), maxdepth, withdirs, detail, **options)

    def glob(self, path: str, maxdepth: int | None = None, **options: Any) -> Any:
        options.setdefault("_sizes", options.get("detail", False))
        return super().glob(self._as_listed(path), maxdepth, **options)

    def expand_path(self, path: Any, recursive: bool = False, *arguments: Any, **options: Any) -> Any:
        # `cat` takes a single path that comes back changed for a pattern, and returns a dict.
        path = self._as_listed(path) if recursive else path
        return super().expand_path(path, recursive, *arguments, **options)

    def get(self, rpath: Any, lpath: Any, *arguments: Any, **options: Any) -> Any:
        return super().get(self._as_listed(rpath), lpath, *arguments, **options)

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

    def _open(self, path: str, mode: str = "rb", **options: Any) -> Any:
        if mode != "rb":
            self._refuse(path)
        if "cache_type" in options:  # as from `blockcache::`, which works only on fsspec's own kind of file
            self._game.open(path).close()
            wanted = {name: options.get(name) for name in ("cache_type", "cache_options", "block_size")}
            return _CachedFile(self, path, **wanted)
        file = self._game.open(path)
        # What fsspec's own files have, and its caches and callers look for.
        vars(file).update(fs=self, path=path, size=self._game.stat(path).size)
        return file

    def _refuse(self, path: Any, *_: Any, **__: Any) -> NoReturn:
        raise OSError(errno.EROFS, "pak:// is read-only; pakfs.create writes a pak", path)

    mkdir = makedirs = rmdir = rm = rm_file = cp_file = mv = touch = pipe_file = _refuse


class _CachedFile(fsspec.spec.AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        data: bytes = self.fs.cat_file(self.path, start, end)
        return data

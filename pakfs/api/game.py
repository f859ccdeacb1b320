"""`pakfs.open`, the tree of files that it returns, and its file objects."""

import errno
import io
import json
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pakfs.api.info import ArchiveInfo, FileInfo, archive_info, file_info
from pakfs.assets.views.kinds import parse_views
from pakfs.keys import load_keys
from pakfs.sources.opening import Source
from pakfs.sources.session import OpenOptions, Session, open_session
from pakfs.support.errors import PakError
from pakfs.support.text import decode_text
from pakfs.tools.which import with_suggestion
from pakfs.tree.base import FileAtPath, Node, Tree, os_error
from pakfs.tree.merged.reader import DEFAULT_CACHE_SIZE
from pakfs.unreal import paths
from pakfs.unreal.engine import parse_engine

if TYPE_CHECKING:
    from pakfs.api.mod import Mod

StrPath = str | os.PathLike[str]
_BUFFER = 1 << 16


class Game:
    """One or more archives as one tree of files. Safe to share between threads.

    Paths match without regard to ASCII case, with either slash.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._closed = False

    @property
    def _open_session(self) -> Session:
        if self._closed:
            raise ValueError("the archives are closed")
        return self._session

    @property
    def _tree(self) -> Tree:
        return self._open_session.tree

    @cached_property
    def archives(self) -> tuple[ArchiveInfo, ...]:
        """The archives that opened, lowest rank first."""
        return tuple(archive_info(layer.archive, layer.rank) for layer in self._session.merged.layers)

    @property
    def errors(self) -> tuple[PakError | OSError, ...]:
        """Why each skipped archive did not open, and each damaged index entry that was met so far."""
        return self._session.merged.errors

    def exists(self, path: StrPath) -> bool:
        return self._tree.get(os.fspath(path)) is not None

    def __contains__(self, path: StrPath) -> bool:
        return self.exists(path)

    def stat(self, path: StrPath) -> FileInfo:
        return file_info(*self._tree.find(os.fspath(path)))

    def listdir(self, path: StrPath = "") -> list[str]:
        return list(self._tree.children(self._folder(path)[1]))

    def walk(self, path: StrPath = "") -> Iterator[tuple[str, list[str], list[str]]]:
        """Yield (folder, subfolders, files) from the top down, as `os.walk` does."""
        pending = [self._folder(path)]
        while pending:
            folder, node = pending.pop()
            children = self._tree.children(node)
            subfolders = [name for name, child in children.items() if child.is_dir]
            yield folder, subfolders, [name for name, child in children.items() if not child.is_dir]
            pending += [(paths.join(folder, name), children[name]) for name in reversed(subfolders)]

    def glob(self, *patterns: str) -> list[str]:
        """Return the paths of the files that match any pattern, sorted; with none, of all files."""
        return [path for path, _ in self._open_session.files(patterns)]

    def files(self, *patterns: str) -> Iterator[FileInfo]:
        """Like `glob`, with each file's facts."""
        return (file_info(path, node) for path, node in self._open_session.files(patterns))

    def read_chunks(self, path: StrPath, *, verify: bool = True) -> Iterator[bytes]:
        """Yield a file in pieces. If its hash does not match, CorruptError follows the last one."""
        return map(bytes, self._file(path)[1].stream(verify))

    def read_bytes(self, path: StrPath, *, verify: bool = True) -> bytes:
        return b"".join(self._file(path)[1].stream(verify))

    def read_text(
        self, path: StrPath, encoding: str | None = None, errors: str = "strict", *, verify: bool = True
    ) -> str:
        """Return a file as text. With no `encoding`, it may be UTF-8 or UTF-16, with or without a mark."""
        data = self.read_bytes(path, verify=verify)
        return decode_text(data, errors) if encoding is None else data.decode(encoding, errors)

    def open(self, path: StrPath) -> io.BufferedReader:
        """Return a seekable binary file. It reads only what is asked for, so it checks no hash."""
        return io.BufferedReader(_RawFile(self, *self._file(path)), _BUFFER)

    def load(self, path: StrPath) -> Any:
        """Return a package's JSON view as lists and dicts, whatever `views` is; or a `.json` file's value."""
        session, text = self._open_session, os.fspath(path)
        name = session.path_of(text)
        try:
            _, file = session.named_file(name + ".json" * (not paths.fold(name).endswith(".json")))
        except FileNotFoundError:
            raise session.lack_of_view(name) or with_suggestion(session, text) from None
        return json.loads(decode_text(b"".join(file.stream())))

    def refs(self, path: StrPath, uses: bool = False) -> list[str]:
        """Return the sorted names of the packages that refer to one, or with `uses` that it refers to."""
        from pakfs.tools.refs import find_refs

        return [ref.package for ref in find_refs(self._open_session, os.fspath(path), uses)]

    def mod(self, output: StrPath, *, force: bool = False) -> "Mod":
        """Start a mod for this game. `output` is as for `pakfs-build`, and `force` replaces its files."""
        from pakfs.api.mod import Mod

        return Mod(self._open_session, os.fspath(output), force)

    def close(self) -> None:
        closed, self._closed = self._closed, True
        if not closed:
            self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _folder(self, path: StrPath) -> FileAtPath:
        path, node = self._tree.find(os.fspath(path))
        if not node.is_dir:
            raise os_error(errno.ENOTDIR, path)
        return path, node

    def _file(self, path: StrPath) -> FileAtPath:
        return self._open_session.file(self._open_session.path_of(os.fspath(path)))


def open(
    sources: Source | Iterable[Source],
    keys: str | bytes | Iterable[str | bytes] | None = None,
    overlay: StrPath | None = None,
    *,
    key_files: StrPath | Iterable[StrPath] | None = None,
    relative: bool = False,
    strict: bool = False,
    cache_size: int = DEFAULT_CACHE_SIZE,
    views: str | Iterable[str] | None = None,
    mappings: StrPath | None = None,
    engine: str | None = None,
) -> Game:
    """Open paks, containers, folders of them, loose cooked files or binary file objects as one tree.

    An archive that will not open is logged, put in `Game.errors` and skipped, unless `strict` is set
    or no archive opens. `views` names the kinds of view to show, such as `["raw", "json"]`.
    """
    options = OpenOptions(
        keys=load_keys(_several(keys), _several(key_files)),
        overlay=None if overlay is None else os.fspath(overlay),
        relative=relative,
        strict=strict,
        cache_size=cache_size,
        views=parse_views(views),
        mappings=None if mappings is None else os.fspath(mappings),
        engine=None if engine is None else parse_engine(str(engine)),
    )
    return Game(open_session(_several(sources), options))


def _several(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | os.PathLike) or hasattr(value, "read"):
        return [value]
    return [] if value is None else list(value)


class _RawFile(io.RawIOBase):
    mode = "rb"

    def __init__(self, game: Game, name: str, node: Node) -> None:
        self.name = name
        self._game = game
        self._node = node
        self._size = node.size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence not in (os.SEEK_SET, os.SEEK_CUR, os.SEEK_END):
            raise OSError(errno.EINVAL, "can seek only from the start, the position or the end", self.name)
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "cannot seek before the start", self.name)
        self._position = position
        return position

    def tell(self) -> int:
        return self._position

    def _take(self, size: int) -> bytes:
        self._game._open_session  # noqa: B018 - raises if the file object has outlived the game
        data = self._node.read(self._position, size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        # Stopping at a block's edge keeps a small read from decoding the next block as well.
        size = len(target) if len(target) > _BUFFER else min(len(target), _BUFFER - self._position % _BUFFER)
        data = self._take(size)
        target[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self._take(max(0, self._size - self._position))

"""`pakfs.open`, and the tree of files that it returns."""

import errno
import io
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from pakfs.api.file import open_file
from pakfs.api.info import ArchiveInfo, FileInfo, archive_info, file_info
from pakfs.keys import KeyRing, load_keys
from pakfs.sources.opening import open_layers
from pakfs.support.errors import PakError
from pakfs.tree.base import Node, Tree, os_error
from pakfs.tree.merged.layers import Source
from pakfs.tree.merged.reader import DEFAULT_CACHE_SIZE
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal import globs, paths

_log = logging.getLogger("pakfs")
StrPath = str | os.PathLike[str]


class Game:
    """One or more archives as one tree of files. Safe to share between threads.

    Paths match without regard to ASCII case, with either slash.
    """

    def __init__(self, merged: MergedTree, tree: Tree, relative: bool) -> None:
        self._merged = merged
        self._relative = relative
        self._open_tree: Tree | None = tree

    @property
    def _tree(self) -> Tree:
        if self._open_tree is None:
            raise ValueError("the archives are closed")
        return self._open_tree

    @cached_property
    def archives(self) -> tuple[ArchiveInfo, ...]:
        """The archives that opened, lowest rank first."""
        return tuple(archive_info(layer.archive, layer.rank) for layer in self._merged.layers)

    @property
    def errors(self) -> tuple[PakError | OSError, ...]:
        """Why each skipped archive did not open, and each damaged index entry that was met so far."""
        return tuple(self._merged.errors)

    def exists(self, path: StrPath) -> bool:
        try:
            self._find(path)
        except FileNotFoundError:
            return False
        return True

    def stat(self, path: StrPath) -> FileInfo:
        return file_info(*self._find(path))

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
        return [path for path, _ in matching(self, patterns)]

    def files(self, *patterns: str) -> Iterator[FileInfo]:
        """Like `glob`, with each file's facts."""
        return (file_info(path, node) for path, node in matching(self, patterns))

    def read_chunks(self, path: StrPath, *, verify: bool = True) -> Iterator[bytes]:
        """Yield a file in pieces. If its hash does not match, CorruptError follows the last one."""
        return map(bytes, self._tree.stream(self._file(path)[1], verify))

    def read_bytes(self, path: StrPath, *, verify: bool = True) -> bytes:
        return b"".join(self._tree.stream(self._file(path)[1], verify))

    def open(self, path: StrPath) -> io.BufferedReader:
        """Return a seekable binary file. It reads only what is asked for, so it checks no hash."""
        path, node = self._file(path)
        return open_file(path, node.size, lambda offset, size: self._tree.read(node, offset, size))

    def close(self) -> None:
        tree, self._open_tree = self._open_tree, None
        if tree:
            tree.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find(self, path: StrPath) -> tuple[str, Node]:
        return self._tree.find(os.fspath(path))

    def _folder(self, path: StrPath) -> tuple[str, Node]:
        path, node = self._find(path)
        if not node.is_dir:
            raise os_error(errno.ENOTDIR, path)
        return path, node

    def _file(self, path: StrPath) -> tuple[str, Node]:
        path, node = self._find(path)
        if node.is_dir:
            raise IsADirectoryError(errno.EISDIR, "is a folder; name a file in it", path or "/")
        return path, node


def open(
    sources: Source | Iterable[Source],
    keys: str | bytes | Iterable[str | bytes] | None = None,
    overlay: StrPath | None = None,
    *,
    key_files: StrPath | Iterable[StrPath] | None = None,
    relative: bool = False,
    strict: bool = False,
    cache_size: int = DEFAULT_CACHE_SIZE,
) -> Game:
    """Open paks, containers, folders of them or binary file objects as one tree.

    An archive that will not open is logged, put in `Game.errors` and skipped, unless `strict` is set
    or no archive opens.
    """
    ring = load_keys(_several(keys), _several(key_files))
    return open_game(
        _several(sources), ring, overlay, relative=relative, strict=strict, cache_size=cache_size
    )


def open_game(
    sources: Sequence[Source],
    keys: KeyRing,
    overlay: StrPath | None,
    *,
    relative: bool = False,
    strict: bool = False,
    cache_size: int = DEFAULT_CACHE_SIZE,
    writable: bool = False,
) -> Game:
    """`open`, with the overlay writable if a mount asks for that."""
    overlay = None if overlay is None else os.fspath(overlay)
    merged = open_merged(sources, keys, relative, overlay, cache_size)
    named = [os.path.abspath(one) for one in sources if isinstance(one, str | os.PathLike)]
    try:
        _pass_over_failures(merged, strict)
        if overlay is None:
            return Game(merged, merged, relative)
        from pakfs.tree.overlay.opening import open_overlay

        return Game(merged, open_overlay(merged, overlay, named, relative, writable), relative)
    except BaseException:
        merged.close()
        raise


def open_merged(
    sources: Sequence[Source],
    keys: KeyRing,
    relative: bool = False,
    overlay: str | None = None,
    cache_size: int = DEFAULT_CACHE_SIZE,
) -> MergedTree:
    """The first step of `open`, for the commands that have something to say of a locked or damaged archive.

    It reports no failure, and lays no overlay: that folder is only kept out of the search.
    """
    return MergedTree(open_layers(sources, keys, relative, overlay), cache_size)


def _pass_over_failures(merged: MergedTree, strict: bool) -> None:
    skipped = list(merged.failures)
    fatal = skipped.pop() if skipped and (strict or not merged.layers) else None
    for failure in skipped:
        _log.warning("%s", failure.warning)
    if fatal:
        raise fatal.error
    for error in (error for layer in merged.layers for error in layer.missing):
        if strict:
            raise error
        _log.warning("%s", error)
        merged.errors.append(error)


def _several(value: Any) -> list[Any]:
    if isinstance(value, str | bytes | os.PathLike) or hasattr(value, "read"):
        return [value]
    return [] if value is None else list(value)


def tree_of(game: Game) -> Tree:
    """Return the tree that a game reads from, for the tools that work on nodes and not on paths."""
    return game._tree


def merged_of(game: Game) -> MergedTree:
    """Return a game's archives without its overlay."""
    return game._merged


def is_relative(game: Game) -> bool:
    return game._relative


def matching(game: Game, patterns: Iterable[str]) -> Iterator[tuple[str, Node]]:
    matches = globs.matcher(patterns)
    return (file for file in game._tree.files() if matches(file[0]))

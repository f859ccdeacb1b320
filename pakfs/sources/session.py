"""An open game. The tools and the mount work on it, and `pakfs.Game` wraps it."""

import errno
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self

from pakfs.keys import KeyRing
from pakfs.sources.opening import Source, open_layers
from pakfs.support.errors import log
from pakfs.support.processes import Advance, Result, map_files, no_progress
from pakfs.tree.base import FileAtPath, Tree
from pakfs.tree.merged.reader import DEFAULT_CACHE_SIZE
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.unreal import globs


@dataclass(frozen=True, slots=True)
class OpenOptions:
    keys: KeyRing = field(default_factory=KeyRing)
    overlay: str | None = None
    relative: bool = False
    strict: bool = False  # an archive that does not open is an error, and not a warning
    cache_size: int = DEFAULT_CACHE_SIZE
    writable: bool = False  # this and the next two are for a mount
    verify_on_open: bool = False
    prefetch: bool = False


class Session:
    def __init__(self, merged: MergedTree, tree: Tree, options: OpenOptions) -> None:
        self.merged = merged  # the archives alone
        self.tree = tree  # what the user sees
        self.options = options

    @property
    def origin(self) -> Origin:
        return Origin.of(self.merged.archives, self.options.relative)

    def file(self, path: str) -> FileAtPath:
        path, node = self.tree.find(path)
        if node.is_dir:
            raise IsADirectoryError(errno.EISDIR, "is a folder; name a file in it", path or "/")
        return path, node

    def files(self, patterns: Iterable[str] = ()) -> Iterator[FileAtPath]:
        """Yield the files that match any pattern, or with none all files, sorted by path."""
        matches = globs.matcher(patterns)
        return (file for file in self.tree.files() if matches(file[0]))

    def prepare_workers(self) -> None:
        """Choose each archive's key now, or every worker would try the keys, and warn, for itself."""
        for archive in self.merged.archives:
            archive.resolve_key()

    def map_files(
        self,
        work: Callable[[list[FileAtPath]], Iterable[Result]],
        files: Iterable[FileAtPath],
        advance: Advance = no_progress,
    ) -> Generator[Result, None, None]:
        self.prepare_workers()
        return map_files(work, files, lambda file: file[1].weight, advance)

    def close(self) -> None:
        self.tree.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_session(sources: Sequence[Source], options: OpenOptions) -> Session:
    merged = open_archives(sources, options)
    try:
        _report_failures(merged, options.strict)
        if options.overlay is None:
            return Session(merged, merged, options)
        from pakfs.tree.overlay.opening import open_overlay

        named = [os.path.abspath(one) for one in sources if isinstance(one, str | os.PathLike)]
        overlay = open_overlay(merged, options.overlay, named, options.relative, options.writable)
        return Session(merged, overlay, options)
    except BaseException:
        merged.close()
        raise


def open_archives(sources: Sequence[Source], options: OpenOptions) -> MergedTree:
    """The first step of `open_session`, for a tool that reports on locked and damaged archives itself."""
    layers = open_layers(sources, options.keys, options.relative, options.overlay)
    return MergedTree(layers, options.cache_size, options.verify_on_open, options.prefetch)


def _report_failures(merged: MergedTree, strict: bool) -> None:
    skipped = list(merged.failures)
    fatal = skipped.pop() if skipped and (strict or not merged.layers) else None
    for failure in skipped:
        log.warning("%s", failure.warning)
    if fatal:
        raise fatal.error
    for error in (error for layer in merged.layers for error in layer.missing):
        if strict:
            raise error
        log.warning("%s", error)

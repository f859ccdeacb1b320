"""The merged archives as a read-only tree."""

import errno
import logging
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, cast

from pakfs.support import threads
from pakfs.support.errors import PakError, about
from pakfs.tree.base import Handle, Node, Space, Tree, os_error
from pakfs.tree.merged import merge
from pakfs.tree.merged.layers import FailedArchive, Layer
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.merged.reader import DEFAULT_CACHE_SIZE, EntryReader
from pakfs.unreal import paths

if TYPE_CHECKING:
    from pakfs.tree.merged.next_files import NextFiles

_log = logging.getLogger("pakfs")
_QUICK_LOOK = 20_000  # entries


class MergedTree(Tree):
    def __init__(self, ranked: Sequence[Layer | FailedArchive], cache_size: int = DEFAULT_CACHE_SIZE) -> None:
        self.ranked = ranked  # lowest rank first
        self.layers = [one for one in ranked if isinstance(one, Layer)]
        self.failures = [one for one in ranked if isinstance(one, FailedArchive)]
        self.folders = merge.merge_folders(self.layers)
        self.errors = [failure.error for failure in self.failures]  # and the damaged entries met so far
        self.verify_on_open = False
        self._by_path = {folder.path: folder for folder in self.folders if folder.shown}
        self._by_path[""] = self.root
        self._reader = EntryReader(cache_size)
        self._next_files: NextFiles | None = None
        self._lock = threading.Lock()
        self._checks: dict[int, _Check] = {}

    @property
    def root(self) -> Folder:
        return self.folders[0]

    def children(self, folder: Node) -> Mapping[str, Node]:
        folder = cast(Folder, folder)
        if folder.children is None:
            with self._lock:
                if folder.children is None:
                    folder.children = merge.children(folder, _log.warning, self._report)
        return folder.children

    def _report(self, error: PakError) -> None:
        _log.warning("%s", error)
        self.errors.append(error)

    def child(self, folder: Node, name: str) -> Node | None:
        folder = cast(Folder, folder)
        inner = folder.folders.get(key := paths.fold(name))
        if inner and inner.shown:
            return inner
        if folder.folded is None:
            folder.folded = {paths.fold(name): node for name, node in self.children(folder).items()}
        return folder.folded.get(key)

    def lookup(self, path: str) -> Node:
        if folder := self._by_path.get(path):
            return folder
        parent, _, name = path.rpartition("/")
        folder = self._by_path.get(parent)
        node = folder and (folder.children or self.children(folder)).get(name)
        if node is None:
            raise os_error(errno.ENOENT, path)
        return node

    def folder(self, path: str) -> Folder | None:
        """Return a folder without regard to ASCII case, even if all its files are deleted."""
        folder: Folder | None = self.root
        for key in paths.fold(path).split("/") if path else ():
            folder = folder and folder.folders.get(key)
        return folder

    def read(self, file: Node, offset: int, size: int) -> bytes:
        entry = cast(Entry, file)
        if self._next_files and (data := self._next_files.take(entry, offset, size)):
            return data
        return self._reader.read(entry, offset, size)

    def read_files_ahead(self) -> None:
        """For a mount. It starts a process on first need, which a library should not do to its caller."""
        if threads.pool_size() > 1:
            from pakfs.tree.merged.next_files import NextFiles

            self._next_files = NextFiles(self.layers, self.children)

    def stream(self, file: Node, verify: bool = True) -> Iterator[bytes | bytearray]:
        return self._reader.stream(cast(Entry, file), verify)

    def open(self, path: str, flags: int) -> Handle:
        if flags & (os.O_WRONLY | os.O_RDWR | os.O_TRUNC):
            self._refuse(path)
        return self.open_entry(cast(Entry, self.lookup(path)))

    def open_entry(self, entry: Entry) -> Handle:
        """Open a file, first checking its hash if `verify_on_open` is set. That holds no shared lock."""
        if self.verify_on_open:
            self._checks.setdefault(entry.inode, _Check()).run(self, entry)
        return _EntryHandle(self, entry)

    def obstacles(self) -> list[PakError]:
        """Return what will fail reads of some files, and warn of names that a file and a folder share."""
        budget = _QUICK_LOOK
        for folder in self.folders:
            files = sum(part.listing.files for part in folder.parts) if folder.folders else 0
            if 0 < files <= budget:
                budget -= files
                self.children(folder)
        found: dict[str, PakError] = {}
        for layer in self.layers:
            for error in layer.archive.obstacles():
                found.setdefault(str(error), about(layer.archive.path, error))
        return list(found.values())

    def space(self) -> Space:
        files = sum(listing.files for layer in self.layers for listing in layer.archive.listings)
        return Space(
            sum(layer.archive.disk_size for layer in self.layers), 0, 0, files + len(self._by_path), 0
        )

    def close(self) -> None:
        next_files, self._next_files = self._next_files, None
        if next_files:
            next_files.close()
        self._reader.close()
        for layer in self.layers:
            layer.archive.close()


class _Check:
    """One file's hash check, which runs once however many threads wait for it."""

    __slots__ = ("_lock", "_passed")

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._passed = False

    def run(self, merged: MergedTree, entry: Entry) -> None:
        with self._lock:
            if not self._passed:
                for _ in merged.stream(entry):
                    pass
                self._passed = True


class _EntryHandle(Handle):
    def __init__(self, merged: MergedTree, entry: Entry) -> None:
        self._merged = merged
        self._entry = entry

    def node(self) -> Node:
        return self._entry

    def read(self, offset: int, size: int) -> bytes:
        return self._merged.read(self._entry, offset, size)

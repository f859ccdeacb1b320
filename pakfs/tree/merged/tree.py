"""The merged archives as a read-only tree."""

import errno
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain

from pakfs.formats.archive import DELETED, Archive
from pakfs.support import threads
from pakfs.support.errors import CorruptError, PakError, ReadError, about, log
from pakfs.support.processes import forked_map
from pakfs.tree.base import WRITING, FileAtPath, Handle, Node, Space, Tree, os_error
from pakfs.tree.merged import merge
from pakfs.tree.merged.chunks import package_chunks
from pakfs.tree.merged.layers import FailedArchive, Layer
from pakfs.tree.merged.nodes import Entry, Folder
from pakfs.tree.merged.reader import DEFAULT_CACHE_SIZE, EntryReader
from pakfs.tree.merged.short_names import short_names
from pakfs.unreal.paths import first_of, fold

_QUICK_LOOK = 20_000  # entries
_FILES_A_JOB = 20_000
_FEWEST_KEPT = 64  # folders, so that a few very large ones do not push each other out


class MergedTree(Tree):
    """The tree of all archives. `prefetch` starts a process on first need, which suits only a mount.

    Past `most_nodes`, the files of the folders that were opened first are dropped, and made anew when needed.
    """

    def __init__(
        self,
        ranked: Sequence[Layer | FailedArchive],
        cache_size: int = DEFAULT_CACHE_SIZE,
        verify_on_open: bool = False,
        prefetch: bool = False,
        most_nodes: int | None = None,
    ) -> None:
        self.ranked = ranked  # lowest rank first
        self.layers = [item for item in ranked if isinstance(item, Layer)]
        self.archives = [layer.archive for layer in self.layers]
        self.failures = [item for item in ranked if isinstance(item, FailedArchive)]
        self._errors = [failure.error for failure in self.failures]
        self._errors += [error for layer in self.layers for error in layer.missing]
        next_files = None
        if prefetch and threads.pool_size() > 1:
            from pakfs.tree.merged.prefetcher import NextFiles

            next_files = NextFiles(self.layers, self)
        self._reader = EntryReader(cache_size, verify_on_open, next_files)
        self.folders = merge.merge_folders(self.layers, self._reader)
        self._by_path = {folder.path: folder for folder in self.folders}
        self._claims: dict[Folder, dict[str, list[Entry]]] = {}
        self._room = most_nodes  # how many more may be kept
        self._kept: deque[Folder] = deque()
        self._lock = threading.Lock()

    @property
    def root(self) -> Folder:
        return self.folders[0]

    @property
    def errors(self) -> tuple[ReadError, ...]:
        """Why each archive or data file did not open, and each damaged index entry that was met so far."""
        return tuple(self._errors)

    @cached_property
    def short_names(self) -> dict[str, str]:
        """For each archive's path, the shortest name that tells it from the others."""
        return short_names(archive.path for archive in self.ranked)

    def children(self, folder: Node) -> Mapping[str, Node]:
        own = self._by_path[folder.path]
        if (children := own.children) is None:
            with self._lock:
                children = self._open_folder(own) if own.children is None else own.children
        return children

    def _open_folder(self, folder: Folder) -> dict[str, Node]:
        problems: list[str | CorruptError] = []
        children = merge.children(folder, problems.append)
        self._errors += [problem for problem in problems if isinstance(problem, CorruptError)]
        folder.children = children
        for problem in problems:
            log.warning("%s", problem)
        if folder is self.root:
            self._explain_no_paths()
        elif self._room is not None and not problems:  # or else they would be reported again
            self._kept.append(folder)
            self._room -= len(folder.files)
            while self._room < 0 and len(self._kept) > _FEWEST_KEPT:
                oldest = self._kept.popleft()
                self._room += len(oldest.files)
                oldest.files, oldest.children, oldest.folded = [], None, None
        return children

    def _explain_no_paths(self) -> None:
        if any(archive.listings for archive in self.archives):
            return
        # global.utoc has no packages, and never has paths.
        if nameless := [layer.path for layer in self.layers if any(package_chunks(layer))]:
            log.warning(
                "%s: the container has no directory index, so its chunks have no paths and nothing shows;"
                " if it is a mod, open it together with the game, whose containers give the paths",
                first_of(nameless),
            )

    def child(self, folder: Node, name: str) -> Node | None:
        own = self._by_path[folder.path]
        inner = own.folders.get(key := fold(name))
        if inner and inner.shown:
            return inner
        if (folded := own.folded) is None:
            own.folded = folded = {fold(name): node for name, node in self.children(own).items()}
        return folded.get(key)

    def lookup(self, path: str) -> Node:
        if not path:
            return self.root
        if (folder := self._by_path.get(path)) and folder.shown:
            return folder
        parent, _, name = path.rpartition("/")
        folder = self._by_path.get(parent)
        node = folder and (folder.children or self.children(folder)).get(name)
        if node is None:
            raise os_error(errno.ENOENT, path)
        return node

    def files(self, path: str = "", folder: Node | None = None, keep: bool = True) -> Iterator[FileAtPath]:
        """Yield files by path. Without `keep`, no node is stored, so one pass takes little memory."""
        if keep:
            return super().files(path, folder)
        return self._stream_files(self._by_path[folder.path] if folder else self.root)

    def _stream_files(self, folder: Folder) -> Iterator[FileAtPath]:
        files = merge.plain_files(folder) if _worth_streaming(folder) else None
        # The slash makes a subfolder sort as the paths below it do.
        nodes: dict[str, Entry | Folder] = {
            inner.name + "/": inner for inner in folder.folders.values() if inner.shown
        }
        nodes.update((entry.name, entry) for entry in (self._kept_files(folder) if files is None else files))
        prefix = _prefix(folder)
        for name in sorted(nodes):
            if (node := nodes[name]).is_dir:
                yield from self._stream_files(node)
            else:
                yield prefix + name, node

    def paths(self) -> Iterator[str]:
        """Yield the paths of `files`, in its order, on all cores and in little memory."""
        return chain.from_iterable(self._runs_of_paths())

    def _runs_of_paths(self) -> Iterator[Iterable[str]]:
        order = [self.root, *sorted((folder for folder in self.folders[1:] if folder.shown), key=_prefix)]
        size = 1 + _FILES_A_JOB * len(order) // max(self._entry_count(), 1)
        jobs = [order[start : start + size] for start in range(0, len(order), size)]
        waiting: list[str] = []  # the paths that may have to follow a subfolder's, last first
        with closing(forked_map(_joined_names, jobs)) as results:
            for folder, text in zip(order, chain.from_iterable(results), strict=True):
                names = text.split("/") if text else [entry.name for entry in self._kept_files(folder)]
                prefix = _prefix(folder)
                first_due = bisect_left(waiting, True, key=prefix.__gt__)  # the rest sort before this folder
                yield reversed(waiting[first_due:])
                waiting[first_due:] = map(prefix.__add__, reversed(names))
        yield reversed(waiting)

    def _entry_count(self) -> int:
        return sum(listing.files for archive in self.archives for listing in archive.listings)

    def _kept_files(self, folder: Folder) -> list[Entry]:
        return [node for node in self.children(folder).values() if isinstance(node, Entry)]

    def folder(self, path: str) -> Folder | None:
        """Return a folder without regard to ASCII case, even if all its files are deleted."""
        folder: Folder | None = self.root
        for key in fold(path).split("/") if path else ():
            folder = folder and folder.folders.get(key)
        return folder

    def claims(self, path: str) -> list[Entry]:
        """Return each archive's file or delete record at a path, in any ASCII case, lowest rank first."""
        parent, _, name = path.rpartition("/")
        folder = self.folder(parent)
        return self._claims_in(folder).get(fold(name), []) if folder else []

    def winner(self, path: str, without: Container[Archive] = ()) -> Entry | None:
        """Return the file that shows at a path, or that would if some archives were not there."""
        return merge.winner(entry for entry in self.claims(path) if entry.archive not in without)

    def any_file(self, path: str) -> Entry | None:
        """Return a file that some archive has at a path, even if a delete record hides it."""
        return _last_file(self.claims(path))

    def files_at(self, path: str) -> Iterator[Entry]:
        """Yield `any_file` of a path and of each path below it."""
        if entry := self.any_file(path):
            yield entry
        pending = [top] if (top := self.folder(path)) else []
        while pending:
            folder = pending.pop()
            pending += folder.folders.values()
            yield from filter(None, map(_last_file, self._claims_in(folder).values()))

    def entries(self) -> Iterator[Entry]:
        """Yield every file and delete record of every archive, folder by folder."""
        return (entry for folder in self.folders for entry in merge.claims(folder))

    def deletions(self) -> Iterator[Entry]:
        """Yield the delete records that no file overrides."""
        for folder in self.folders:
            if any(part.listing.may_delete for part in folder.parts):
                claims = self._claims_in(folder).values()
                yield from (entries[-1] for entries in claims if not merge.winner(entries))

    def open_deletions(self) -> list[str]:
        """Return the deleted paths that a copy of this tree must go on deleting: those of a game it lacks."""
        return sorted(
            record.path
            for record in self.deletions()
            if all(claim.size == DELETED or claim.layer.rank.is_patch for claim in self.claims(record.path))
        )

    def _claims_in(self, folder: Folder) -> dict[str, list[Entry]]:
        if folder not in self._claims:
            self._claims[folder] = merge.by_name(merge.claims(folder))
        return self._claims[folder]

    def open(self, path: str, flags: int) -> Handle:
        if flags & WRITING:
            self._refuse(path)
        return self.lookup(path).open()

    def obstacles(self) -> list[PakError]:
        """Return what will fail reads of some files, and warn of names that a file and a folder share."""
        if not self.root.shown:
            self.children(self.root)  # which says why there is nothing
        budget = _QUICK_LOOK
        for folder in self.folders:
            files = sum(part.listing.files for part in folder.parts) if folder.folders else 0
            if 0 < files <= budget:
                budget -= files
                self.children(folder)
        errors: dict[str, PakError] = {}
        for archive in self.archives:
            for error in archive.obstacles():
                errors.setdefault(str(error), about(archive.path, error))
        return list(errors.values())

    def space(self) -> Space:
        nodes = self._entry_count() + 1 + sum(folder.shown for folder in self.folders[1:])
        return Space(sum(archive.disk_size for archive in self.archives), 0, 0, nodes, 0)

    def close(self) -> None:
        self._reader.close()
        for archive in self.archives:
            archive.close()


def _worth_streaming(folder: Folder) -> bool:
    return folder.children is None and bool(folder.parts)


def _prefix(folder: Folder) -> str:
    return f"{folder.path}/" if folder.path else ""


def _joined_names(folders: list[Folder]) -> Iterator[list[str | None]]:
    """Yield each folder's sorted names as one text, which pickles quickly. None: the parent must look."""
    listings = (merge.plain_names(folder) if _worth_streaming(folder) else None for folder in folders)
    yield ["/".join(sorted(names)) if names else None for names in listings]


def _last_file(claims: list[Entry]) -> Entry | None:
    return next((entry for entry in reversed(claims) if entry.size != DELETED), None)

"""Extract on all cores: small files in worker processes, large ones here, with threads."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

from pakfs.formats.blocks import Data
from pakfs.sources.session import Session
from pakfs.sources.sidecar import SIDECAR_NAME, encode_sidecar, join_origins, read_sidecar
from pakfs.support.atomic import replace_file, temporary_name
from pakfs.support.errors import CorruptError, HashMismatchError, PakError, ReadError, log
from pakfs.support.processes import Advance, no_progress
from pakfs.tree.base import FileAtPath, Node
from pakfs.unreal.paths import fold

# With descriptors, a folder that is swapped for a link after the check still leads nowhere else.
HAS_DESCRIPTORS = {os.open, os.mkdir, os.stat, os.rename, os.unlink} <= os.supports_dir_fd
_FOLDER_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0)
_JUNCTION = 0xA0000003
# On Windows these name a drive, a stream, a device or another file.
_SPECIAL_ON_WINDOWS = re.compile(r":|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_LARGE = 16 << 20
_WRITE_BYTES = 1 << 20
# After one of these, every other file would fail too.
_FATAL = {errno.ENOSPC, getattr(errno, "EDQUOT", errno.ENOSPC), errno.EROFS}


class BlockedFolderError(NotADirectoryError):
    """A link or a file has the name of a folder that is needed."""


class Destination:
    """A folder that is never written through a link. The last path's folders stay open. For one thread."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._names: list[str] = []
        self._folder = ""
        self._descriptors = [os.open(directory, _FOLDER_FLAGS) if HAS_DESCRIPTORS else None]
        self._temporary = temporary_name()
        self._is_new = False  # whether this object has just made the current folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # a signal can cut the first attempt to remove it short
            os.unlink(self._local(self._temporary), dir_fd=self._descriptors[-1])
        self._leave(-1)

    def full_path(self, path: str) -> str:
        return os.path.join(self._directory, "") + path.replace("/", os.sep)

    def status(self, path: str) -> os.stat_result | None:
        """Return what is at a path, without following a link or making a folder."""
        folder, _, name = path.rpartition("/")
        # In a new folder only names outside ASCII can clash, where the file system ignores their case.
        if folder == self._folder and self._is_new and name.isascii():
            return None
        try:
            self._enter(folder, create=False)
            return os.lstat(self._local(name), dir_fd=self._descriptors[-1])
        except FileNotFoundError:
            return None

    def write(self, path: str, pieces: Iterable[Data]) -> None:
        """Write a file under a temporary name, then put it in place of whatever has its own."""
        folder, _, name = path.rpartition("/")
        self._enter(folder, create=True)
        replace_file(self._local(name), pieces, self._local(self._temporary), self._descriptors[-1])

    def _local(self, name: str) -> str:
        """Return how the system calls name something in the current folder."""
        if HAS_DESCRIPTORS:
            return name
        if os.name == "nt" and _SPECIAL_ON_WINDOWS.search(name):
            raise OSError(errno.EINVAL, "Windows does not allow this name; `pakfs cat` reads the file")
        return self.full_path("/".join([*self._names, name]))

    def _enter(self, folder: str, create: bool) -> None:
        if folder == self._folder:
            return
        names = folder.split("/") if folder else []
        depth = min(len(names), len(self._names))
        while self._names[:depth] != names[:depth]:
            depth -= 1
        self._is_new = False
        try:
            self._leave(depth)
            for name in names[depth:]:
                made = create and self._make_folder(name)
                self._descriptors.append(self._open_folder(name))
                self._names.append(name)
                self._is_new = made
        finally:
            self._folder = "/".join(self._names)

    def _leave(self, depth: int) -> None:
        del self._names[max(depth, 0) :]
        while len(self._descriptors) > depth + 1:
            if (descriptor := self._descriptors.pop()) is not None:
                os.close(descriptor)

    def _make_folder(self, name: str) -> bool:
        try:
            os.mkdir(self._local(name), dir_fd=self._descriptors[-1])
        except FileExistsError:
            return False
        return True

    def _open_folder(self, name: str) -> int | None:
        here, local = self._descriptors[-1], self._local(name)
        status = os.lstat(local, dir_fd=here)
        is_link = stat.S_ISLNK(status.st_mode) or getattr(status, "st_reparse_tag", 0) == _JUNCTION
        if is_link or not stat.S_ISDIR(status.st_mode):
            what = "a link, which extract does not follow" if is_link else "a file"
            raise BlockedFolderError(
                errno.ENOTDIR,
                f"is {what}, so the folder of this name is left out; move it away",
                self.full_path("/".join([*self._names, name])),
            )
        return os.open(local, _FOLDER_FLAGS | os.O_NOFOLLOW, dir_fd=here) if HAS_DESCRIPTORS else None


@dataclass(slots=True)
class Tally:
    written: int = 0
    size: int = 0  # of the files written
    kept: int = 0


@dataclass(slots=True)
class _Outcome(Tally):
    failures: list[ReadError] = field(default_factory=list)


def extract(
    session: Session,
    files: Sequence[FileAtPath],
    directory: str,
    report: Callable[[ReadError], None],
    *,
    force: bool = False,
    verify: bool = True,
    advance: Advance = no_progress,
) -> Tally:
    """Write files and the sidecar. A file that fails goes to `report`; a full disk is raised."""
    files = [file for file in files if not _shadows_sidecar(file[0])]
    _start_folder(session, directory, force)
    writer = _Writer(directory, force, verify, _identities(session))
    total = Tally()
    blocked: set[str] = set()

    def add(outcome: _Outcome) -> None:
        total.written += outcome.written
        total.size += outcome.size
        total.kept += outcome.kept
        for failure in outcome.failures:
            if isinstance(failure, BlockedFolderError):
                if failure.filename in blocked:
                    continue
                blocked.add(failure.filename)
            report(failure)

    small = (file for file in files if file[1].size < _LARGE)
    with contextlib.closing(
        session.map_files(lambda batch: [writer.write(batch)], small, advance)
    ) as outcomes:
        for outcome in outcomes:
            add(outcome)
    for file in files:
        if file[1].size >= _LARGE:
            add(writer.write([file], advance))
    return total


def _shadows_sidecar(path: str) -> bool:
    """A build would take such a file for ours, and so let the archive choose its settings."""
    if not path.startswith(".") or fold(path.partition("/")[0]) != SIDECAR_NAME:
        return False
    log.warning("%s: left out, as pakfs keeps its own note under this name; `pakfs cat` reads it", path)
    return True


def _start_folder(session: Session, directory: str, force: bool) -> None:
    """The sidecar goes first, so that even a part of the files builds to the right paths."""
    sidecar = session.origin
    try:
        earlier = read_sidecar(directory)
    except CorruptError:
        if not force:
            raise
        earlier = None
    if earlier:
        sidecar = join_origins(earlier, sidecar, directory)
    if os.path.lexists(directory) and not os.path.isdir(directory):
        raise FileExistsError(
            errno.EEXIST, "is not a folder; name the folder to extract into last", directory
        )
    if sidecar != earlier:
        os.makedirs(directory, exist_ok=True)
        with Destination(directory) as destination:
            try:
                destination.write(SIDECAR_NAME, [encode_sidecar(sidecar)])
            except OSError as error:
                raise _named(error, destination.full_path(SIDECAR_NAME)) from None


def _identities(session: Session) -> set[tuple[int, int]]:
    """Return the device and inode of each archive's files, and of the links that name them."""
    paths = [storage.path for archive in session.merged.archives for storage in archive.storages()]
    statuses = [look(path) for path in paths if os.path.exists(path) for look in (os.stat, os.lstat)]
    return {(status.st_dev, status.st_ino) for status in statuses}


def _named(error: OSError | UnicodeEncodeError, path: str) -> OSError:
    if isinstance(error, UnicodeEncodeError):
        return OSError(errno.EILSEQ, "the locale cannot spell this name; use a UTF-8 one", path)
    if isinstance(error, BlockedFolderError):
        return error
    way_out = (
        "; make room and run it again to extract the rest" if error.errno in _FATAL - {errno.EROFS} else ""
    )
    named = OSError(f"{path}: {error.strerror}{way_out}")  # plain, as no errno here means a missing source
    named.errno = error.errno
    return named


@dataclass(frozen=True, slots=True)
class _Writer:
    directory: str
    force: bool
    verify: bool
    archives: set[tuple[int, int]]

    def write(self, files: Sequence[FileAtPath], advance: Advance = no_progress) -> _Outcome:
        outcome = _Outcome()
        with Destination(self.directory) as destination:
            for path, node in files:
                try:
                    if self._keeps(destination.status(path)):
                        outcome.kept += 1
                        continue
                    pieces = self._pieces(node, outcome, advance)
                    # Reading starts first, so that a file which cannot be read leaves no folder either.
                    destination.write(path, chain([next(pieces)], pieces))
                    outcome.written += 1
                    outcome.size += node.size
                except PakError as error:
                    outcome.failures.append(error)
                except (OSError, UnicodeEncodeError) as error:
                    failure = _named(error, destination.full_path(path))
                    if failure.errno in _FATAL:
                        raise failure from None
                    outcome.failures.append(failure)
        return outcome

    def _keeps(self, existing: os.stat_result | None) -> bool:
        if existing is None:
            return False
        if stat.S_ISDIR(existing.st_mode):
            raise OSError(errno.EEXIST, "a folder has this file's name; move it away")
        if self.force and (existing.st_dev, existing.st_ino) in self.archives:
            raise OSError(errno.EEXIST, "is an archive that is being read; extract into another folder")
        return not self.force

    def _pieces(self, node: Node, outcome: _Outcome, advance: Advance) -> Iterator[Data]:
        """Yield a file in one or more pieces that are worth a system call each."""
        waiting: list[Data] = []
        size = 0
        try:
            for piece in node.stream(self.verify):
                waiting.append(piece)
                size += len(piece)
                if size >= _WRITE_BYTES:
                    yield b"".join(waiting)
                    advance(size)
                    waiting, size = [], 0
        except HashMismatchError as error:
            outcome.failures.append(error)
        yield waiting[0] if len(waiting) == 1 else b"".join(waiting)

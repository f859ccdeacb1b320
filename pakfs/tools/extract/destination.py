"""A folder that files are written into, whole or not at all, and never through a link."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterable
from typing import Self

from pakfs.formats.blocks import Data
from pakfs.support.atomic import replace_file, temporary_name
from pakfs.support.long_paths import extended_path

# With descriptors, a folder that is swapped for a link after the check still leads nowhere else.
HAS_DESCRIPTORS = {os.open, os.mkdir, os.stat, os.rename, os.unlink} <= os.supports_dir_fd
_FOLDER_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | getattr(os, "O_DIRECTORY", 0)
_JUNCTION = 0xA0000003
_ON_WINDOWS = os.name == "nt"
# On Windows these are no names, or name a drive, a stream, a device or another file.
_SPECIAL_ON_WINDOWS = re.compile(
    r'[\x00-\x1f:?*"|<>]|[. ]$|^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)', re.IGNORECASE
)


class BlockedFolderError(NotADirectoryError):
    """A link or a file has the name of a folder that is needed."""


class Destination:
    """Keeps the folders of the last path open, so sorted paths cost few system calls. For one thread."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._top = extended_path(os.path.abspath(directory)) if os.name == "nt" else directory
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
        if _ON_WINDOWS and _SPECIAL_ON_WINDOWS.search(name):
            raise OSError(errno.EINVAL, "Windows does not allow this name; `pakfs cat` reads the file")
        return os.path.join(self._top, *self._names, name)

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

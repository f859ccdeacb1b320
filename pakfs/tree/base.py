"""The interface of a tree of files, which the merged archives and whatever stacks on them offer.

A path is names joined by `/`, with none in front; the root is the empty string.
"""

import errno
import hashlib
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple, NoReturn

from pakfs.formats.archive import STORED, Archive, Packing
from pakfs.support.errors import PakError
from pakfs.unreal import paths

FILE_MODE = stat.S_IFREG | 0o644
WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC
FOLDER_MODE = stat.S_IFDIR | 0o755
_PIECE = 1 << 20


def os_error(code: int, path: str | None = None) -> OSError:
    return OSError(code, os.strerror(code), path)


class Node:
    """A file or a folder. A file answers for itself, whichever tree it came from."""

    __slots__ = ()
    name: str
    size: int
    inode: int
    mtime_ns: int
    mode: int
    links: int
    is_dir: bool
    path: str  # in the tree, but for ASCII case
    is_view = False
    has_size = True  # false if `size` takes a decode, which a listing must not wait for

    @property
    def archive(self) -> Archive | None:
        """The archive that stores these very bytes."""
        return None

    def read(self, offset: int, size: int) -> bytes:
        """Return a range of a file; less than `size` bytes only at its end."""
        raise os_error(errno.EISDIR, self.path)

    def stream(self, verify: bool = True) -> Iterator[bytes | bytearray]:
        """Yield a whole file in pieces. HashMismatchError comes after the last piece."""
        return (self.read(offset, _PIECE) for offset in range(0, self.size, _PIECE))

    def extracted(self, verify: bool = True) -> Iterator[bytes | bytearray]:
        """Like `stream`, for a copy on disk, whose size need not be known beforehand."""
        return self.stream(verify)

    def check_hash(self) -> None:
        """Raise HashMismatchError if the file's archive has a hash for it, and that does not match."""

    def problem(self) -> PakError | None:
        """Return why a readable file is incomplete, such as a JSON view with an `$error`."""
        return None

    def open(self) -> "Handle":
        """Open a file that cannot change, for reading."""
        return _NodeHandle(self)

    def stored_hash(self) -> bytes:
        """Return a hash that costs no reading, if any. Equal ones mean equal files; unequal ones, nothing."""
        return b""

    def packing(self) -> Packing:
        return Packing(self.size, STORED, False)

    @property
    def version(self) -> Hashable:
        """A value that changes whenever the file's contents may have."""
        return self.inode, self.size, self.mtime_ns, self.archive

    @property
    def weight(self) -> int:
        """About how many bytes of work reading it is. Unlike `size`, this is always known."""
        return self.size

    def sha256(self, verify: bool = True) -> bytes:
        hasher = hashlib.sha256()
        for piece in self.stream(verify):
            hasher.update(piece)
        return hasher.digest()


FileAtPath = tuple[str, Node]  # with the path as it is listed


class Space(NamedTuple):
    total_bytes: int
    free_bytes: int
    available_bytes: int
    files: int
    free_files: int


class Handle(ABC):
    """An open file. It stays usable after its name is changed or removed."""

    keeps_cache = True  # whether what the kernel has cached of the file is still good
    was_resized = False  # whether the size has changed, behind the tree, since it was last looked up

    @abstractmethod
    def node(self) -> Node: ...

    @abstractmethod
    def read(self, offset: int, size: int) -> bytes: ...

    def write(self, offset: int, data: bytes) -> int:
        raise os_error(errno.EBADF)

    def append(self, offset: int, data: bytes) -> int:
        """Write at the end, which the caller believes to be at `offset`."""
        return self.write(offset, data)

    def truncate(self, size: int) -> None:
        raise os_error(errno.EBADF)

    def sync(self) -> None:  # noqa: B027
        """Put what was written on disk."""

    def close(self) -> None:  # noqa: B027
        """Release the file. This is called once, when the last user is gone."""


class _NodeHandle(Handle):
    def __init__(self, file: Node) -> None:
        self._file = file

    def node(self) -> Node:
        return self._file

    def read(self, offset: int, size: int) -> bytes:
        return self._file.read(offset, size)


class Tree(ABC):
    """Folders and files, for use from many threads. Changes are refused unless a subclass takes them."""

    changes = False  # whether its contents can ever change
    writable = False
    is_slow = False  # whether a request may take so long that others should not wait for it

    @property
    @abstractmethod
    def root(self) -> Node: ...

    @abstractmethod
    def children(self, folder: Node) -> Mapping[str, Node]:
        """Return a folder's files and folders by name, sorted."""

    @abstractmethod
    def child(self, folder: Node, name: str) -> Node | None:
        """Return a folder's child, without regard to ASCII case."""

    @abstractmethod
    def lookup(self, path: str) -> Node:
        """Return the node at a path that is spelled exactly as listed."""

    @abstractmethod
    def open(self, path: str, flags: int) -> Handle: ...

    @abstractmethod
    def space(self) -> Space: ...

    @abstractmethod
    def close(self) -> None: ...

    def prepare_workers(self) -> None:  # noqa: B027
        """Do now what each forked worker would otherwise do for itself."""

    def is_packed(self, folder: str) -> bool:
        """Tell whether a folder is known, with no look at the disk, to show just what is packed."""
        return not self.changes

    def refresh(self, path: str) -> None:  # noqa: B027
        """Have the next lookup of a path see all that was changed behind the tree until now."""

    def stand_in(self, path: str, node: Node) -> None:  # noqa: B027
        """Have the open handles of a path read a node that a tree above this one shows there."""

    def find(self, path: str) -> tuple[str, Node]:
        """Return a path as it is listed, and its node. Takes any ASCII case, and either slash."""
        node = self.root
        names = []
        for name in paths.split(path):
            child = self.child(node, name) if node.is_dir else None
            if child is None:
                raise FileNotFoundError(errno.ENOENT, "no such file in the archives", path)
            node = child
            names.append(node.name)
        return "/".join(names), node

    def get(self, path: str) -> Node | None:
        """Like `find`, with None for a path that the tree lacks."""
        try:
            return self.find(path)[1]
        except FileNotFoundError:
            return None

    def files(self, path: str = "", folder: Node | None = None) -> Iterator[FileAtPath]:
        """Yield every file in the tree, or under one folder, sorted by path."""
        nodes = self.children(folder or self.root).values()
        for node in sorted(nodes, key=lambda node: node.name + "/" if node.is_dir else node.name):
            inner = f"{path}/{node.name}" if path else node.name
            if node.is_dir:
                yield from self.files(inner, node)
            else:
                yield inner, node

    def _refuse(self, path: str) -> NoReturn:
        raise os_error(errno.EROFS, path)

    def create(self, path: str, flags: int, mode: int) -> Handle:
        self._refuse(path)

    def install(
        self, path: str, pieces: Iterable[bytes | bytearray], mtime_ns: int, inode: int | None = None
    ) -> None:
        """Make a file that appears whole or not at all. Raises FileExistsError if the name is taken."""
        self._refuse(path)

    def keep_original(self, path: str, text: bytes | None) -> None:
        """Store the text that the edit of a view starts from, for a three-way merge; None forgets it."""
        self._refuse(path)

    def mkdir(self, path: str, mode: int) -> None:
        self._refuse(path)

    def unlink(self, path: str) -> None:
        self._refuse(path)

    def rmdir(self, path: str) -> None:
        self._refuse(path)

    def rename(self, old: str, new: str, replace: bool = True) -> None:
        self._refuse(old)

    def truncate(self, path: str, size: int) -> None:
        self._refuse(path)

    def chmod(self, path: str, mode: int) -> None:
        self._refuse(path)

    def set_times(self, path: str, atime_ns: int | None, mtime_ns: int | None) -> None:
        """Set a file's or folder's times; None leaves one as it is."""
        self._refuse(path)

    def sync_folder(self, path: str) -> None:  # noqa: B027
        """Put the changes to a folder's names on disk."""

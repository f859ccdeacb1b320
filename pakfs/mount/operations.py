"""The file system's operations, in fusepy's form. They serve any tree, from any number of threads.

Attributes travel as nodes and not as dicts; the binding writes them into the kernel's structure.
"""

import contextlib
import errno
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pakfs.mount.renames import Renames
from pakfs.mount.requests import Requests
from pakfs.support.interruption import checked_by
from pakfs.support.limits import MAX_NAME_BYTES
from pakfs.tree.base import WRITING, Handle, Node, Tree, os_error
from pakfs.tree.overlay.names import UNLINKED, is_unlinked
from pakfs.unreal.paths import join

_BLOCK = 4096
_MOST = (1 << 63) - 1
_MOST_IN_A_REPLY = 256  # the kernel takes fewer, and asks again for the rest
_Listed = tuple[str, Node, int]
_TRASH = re.compile(r"/\.Trash-\d+")


class FuseFileInfo(Protocol):
    flags: int
    fh: int
    keep_cache: int
    direct_io: int


class Operations:
    use_ns = True
    flag_utime_omit_ok = True

    def __init__(
        self,
        tree: Tree,
        requests: Requests,
        attributes: dict[str, bytes],
        on_ready: Callable[[], None],
        sees_opens: bool,
    ) -> None:
        self.tree = tree
        self.requests = requests
        self._renames = Renames(tree, requests)
        self._saves = self._renames.saves
        self._reopening: set[int] = set()  # the callers whom `open` has sent back
        self._attributes = attributes
        self._on_ready = on_ready
        self._sees_opens = sees_opens or tree.changes
        self._numbers = itertools.count(1)
        self._files: dict[int, Handle] = {}
        self._folders: dict[int, _OpenFolder] = {}
        # A file that is open can lose its path, so in a tree that changes the handle has to do.
        self.flag_nullpath_ok = self.flag_nopath = tree.changes

    def __call__(self, operation: str, *arguments: Any) -> Any:
        return getattr(self, operation)(*arguments)

    def init(self, can_skip_opens: bool) -> None:
        self._sees_opens |= not can_skip_opens
        self._on_ready()

    def getattr(self, path: str, info: FuseFileInfo | None = None) -> Node:
        if handle := info and self._files.get(info.fh):
            return handle.node()
        if self._renames.under_way or self._saves.recent:
            self._renames.before_getattr(path[1:])
        try:
            return self.tree.lookup(path[1:])
        except FileNotFoundError:
            if UNLINKED in path and is_unlinked(name := path.rpartition("/")[2]):
                if name in self._renames.made_up:  # it was closed a moment ago
                    raise os_error(errno.ESTALE) from None
                self.requests.mark()
            raise

    def statfs(self, path: str) -> dict[str, int]:
        space = self.tree.space()
        return {
            "f_bsize": _BLOCK,
            "f_frsize": _BLOCK,
            "f_blocks": -(-space.total_bytes // _BLOCK),
            "f_bfree": space.free_bytes // _BLOCK,
            "f_bavail": space.available_bytes // _BLOCK,
            "f_files": min(space.files, _MOST),
            "f_ffree": min(space.free_files, _MOST),
            "f_namemax": MAX_NAME_BYTES,
        }

    def getxattr(self, path: str, name: str, position: int = 0) -> bytes:
        if path == "/" and name in self._attributes:
            return self._attributes[name]
        raise os_error(errno.EOPNOTSUPP)  # tells `ls -l` not to ask again for each file

    def opendir(self, path: str) -> int:
        number = next(self._numbers)
        self._folders[number] = _OpenFolder(path[1:])
        return number

    def readdir(self, path: str | None, number: int, offset: int = 0) -> Iterable[_Listed]:
        """Return names from `offset` on, each with its node and the offset of the next."""
        folder, tree = self._folders[number], self.tree
        if not offset or not folder.entries:
            node = tree.lookup(folder.path)
            children = tree.children(node)
            nodes = (node, tree.lookup(folder.path.rpartition("/")[0]), *children.values())
            folder.entries = list(zip((".", "..", *children), nodes, itertools.count(1)))
        if offset and tree.changes:
            return self._as_of_now(folder, offset)
        return folder.entries[offset : offset + _MOST_IN_A_REPLY]

    def _as_of_now(self, folder: "_OpenFolder", offset: int) -> Iterator[_Listed]:
        """Look the rest of a listing up again, or the kernel would take old attributes as current."""
        for index in range(offset, len(folder.entries)):
            name, node, following = folder.entries[index]
            with contextlib.suppress(FileNotFoundError):
                yield name, self.tree.lookup(join(folder.path, name)) if index > 1 else node, following

    def fsyncdir(self, path: str | None, datasync: int, number: int) -> None:
        self.tree.sync_folder(self._folders[number].path)

    def releasedir(self, path: str | None, number: int) -> None:
        self._folders.pop(number, None)

    def open(self, path: str, info: FuseFileInfo) -> None:
        if not self._sees_opens:
            raise os_error(errno.ENOSYS)  # Linux then opens and closes files without asking
        flags = info.flags
        try:
            if flags & WRITING:
                with checked_by(self.requests.stop_if_interrupted):
                    handle = self.tree.open(path[1:], flags)
            else:
                handle = self.tree.open(path[1:], flags)
        except FileNotFoundError:
            raise os_error(errno.ESTALE) from None  # the kernel looks again, and may find or create another
        if handle.was_resized or self._reopening:
            self._refresh_size(handle, info)
        if self._saves.recent:
            self._saves.note_open(path[1:], self.requests.caller)
        self._keep(handle, info)

    def _refresh_size(self, handle: Handle, info: FuseFileInfo) -> None:
        """Make the kernel look a resized file up again, or it would cut it off at the old size."""
        if (caller := self.requests.caller) in self._reopening:
            self._reopening.discard(caller)
            info.direct_io = handle.was_resized  # there is no third try, and direct reads heed no size
        elif handle.was_resized:
            self._reopening.add(caller)
            handle.close()
            raise os_error(errno.ESTALE)

    def create(self, path: str, mode: int, info: FuseFileInfo) -> None:
        self._keep(self.tree.create(path[1:], info.flags, mode), info)

    def _keep(self, handle: Handle, info: FuseFileInfo) -> None:
        info.fh = number = next(self._numbers)
        info.keep_cache = handle.keeps_cache
        self._files[number] = handle

    def read(self, path: str, size: int, offset: int, info: FuseFileInfo) -> bytes:
        if self._sees_opens:
            return self._files[info.fh].read(offset, size)
        return self.tree.lookup(path[1:]).read(offset, size)

    def write(self, path: str | None, data: bytes, offset: int, info: FuseFileInfo) -> int:
        """Write, or append at the real end, as the kernel's may be old. Mapped pages have no flags."""
        handle = self._files[info.fh]
        return handle.append(offset, data) if info.flags & os.O_APPEND else handle.write(offset, data)

    def truncate(self, path: str, size: int, info: FuseFileInfo | None = None) -> None:
        if handle := info and self._files.get(info.fh):
            handle.truncate(size)
        else:
            self.tree.truncate(path[1:], size)

    def fsync(self, path: str | None, datasync: int, info: FuseFileInfo) -> None:
        if handle := self._files.get(info.fh):
            handle.sync()

    def release(self, path: str | None, info: FuseFileInfo) -> None:
        if handle := self._files.pop(info.fh, None):
            handle.close()

    def mkdir(self, path: str, mode: int) -> None:
        if _TRASH.fullmatch(path):  # a file manager would keep deleted files there, and so in the mod
            raise os_error(errno.EPERM)
        self.tree.mkdir(path[1:], mode)

    def unlink(self, path: str) -> None:
        self.tree.unlink(path[1:])

    def rmdir(self, path: str) -> None:
        self.tree.rmdir(path[1:])

    def rename(self, old: str, new: str, replace: bool = True) -> None:
        self._renames.rename(old[1:], new[1:], replace)
        for folder in self._folders.copy().values():
            if f"/{folder.path}/".startswith(f"{old}/"):
                folder.path = new[1:] + folder.path.removeprefix(old[1:])

    def chmod(self, path: str | None, mode: int) -> None:
        if path:
            self.tree.chmod(path[1:], mode)

    def chown(self, path: str | None, uid: int, gid: int) -> None:
        if uid not in (-1, os.getuid()) or gid not in (-1, os.getgid()):
            raise os_error(errno.EPERM)

    def utimens(self, path: str | None, times: tuple[int | None, int | None]) -> None:
        if path:
            self.tree.set_times(path[1:], *times)

    def _refuse_special_file(self, *_: object) -> None:
        raise os_error(errno.EPERM)  # what link(2), symlink(2) and mknod(2) say of such a file system

    link = symlink = mknod = _refuse_special_file


@dataclass(slots=True)
class _OpenFolder:
    path: str
    entries: Sequence[_Listed] = ()

"""Every write to the overlay folder. Paths start there, and no link is followed on the way."""

import contextlib
import errno
import fcntl
import hashlib
import os
import secrets
import stat
import threading
import time
from collections.abc import Iterator

from pakfs.support.atomic import replace_file, sync_and_close, temporary_name
from pakfs.support.errors import log
from pakfs.support.interruption import checkpoint
from pakfs.tree.base import Node, os_error
from pakfs.tree.overlay.names import METADATA, UNLINKED, WHITEOUT
from pakfs.tree.overlay.overlayfs import is_device_whiteout

WORK = f"{METADATA}/work"
_SET_ASIDE = f"{METADATA}/set-aside"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PASSAGE = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
_LAST_DAEMON_SECONDS = 2  # it may still be closing just after its unmount


class Disk:
    """The overlay folder, locked until closed. The kernel frees the lock if the process is killed.

    If another folder is put at its path, that one is locked and written from then on.
    """

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._root = self._open_and_lock(_LAST_DAEMON_SECONDS)
        self._identity = os.fstat(self._root)
        self._swapping = threading.Lock()
        self._unsynced: set[str] = set()
        try:
            self._clear_work()
        except BaseException:
            self.close()
            raise

    def _open_and_lock(self, patience: float) -> int:
        root = os.open(self.directory, os.O_RDONLY | os.O_DIRECTORY)
        deadline = time.monotonic() + patience
        try:
            while True:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(root, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return root
                if time.monotonic() >= deadline:
                    cause = "another mount already writes to this overlay; unmount it, or pass --read-only"
                    raise OSError(errno.EBUSY, cause, self.directory)
                time.sleep(0.02)
        except BaseException:
            os.close(root)
            raise

    def _top(self) -> int:
        """Return the descriptor of the folder that is at the overlay's path now."""
        try:
            with self._swapping:
                if self._root >= 0 and not os.path.samestat(os.stat(self.directory), self._identity):
                    root = self._open_and_lock(patience=0)
                    os.dup2(root, self._root, inheritable=False)  # other threads may be using the number
                    os.close(root)
                    self._identity = os.fstat(self._root)
                    log.warning(
                        "%s: the folder was replaced, and edits now go to the new one", self.directory
                    )
        except (FileNotFoundError, NotADirectoryError):
            raise OSError(errno.EIO, "the overlay folder is gone; put it back", self.directory) from None
        except OSError as error:
            raise OSError(errno.EIO, error.strerror, self.directory) from None
        return self._root

    def _clear_work(self) -> None:
        try:
            with self.folder(WORK, make=True) as work:
                for name in os.listdir(work):
                    os.unlink(name, dir_fd=work)
        except OSError as error:
            cure = "make it a folder that you can write to, or pass --read-only"
            where = os.path.join(self.directory, WORK)
            raise OSError(error.errno, f"{error.strerror}; {cure}", where) from None

    def close(self) -> None:
        if self._root >= 0:
            os.close(self._root)
        self._root = -1

    def _descend(self, path: str, flags: int, make: bool = False) -> int:
        """Open a path one name at a time; the last one with `flags`."""
        steps = path.split("/") if path else ["."]
        descriptor = self._top()
        for left, name in zip(reversed(range(len(steps))), steps, strict=True):
            parent = descriptor
            try:
                if make:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, 0o755, dir_fd=parent)
                        self._unsynced.add("/".join(steps[: -left - 1]))
                descriptor = os.open(name, _PASSAGE if left else flags, dir_fd=parent)
            finally:
                if parent != self._root:
                    os.close(parent)
        return descriptor

    @contextlib.contextmanager
    def folder(self, path: str, make: bool = False) -> Iterator[int]:
        """Open a folder in order to change its names.

        The kernel has checked the user's rights, and a file in a read-only folder may still be edited.
        """
        descriptor = self._descend(path, _FOLDER, make)
        try:
            mode = stat.S_IMODE(os.fstat(descriptor).st_mode)
            if not mode & stat.S_IWUSR:
                os.fchmod(descriptor, mode | stat.S_IWUSR)
            try:
                yield descriptor
            finally:
                self._unsynced.add(path)
                if not mode & stat.S_IWUSR:
                    os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)

    def pin(self, path: str) -> int:
        """Return a descriptor that stands for a file or folder, wherever it goes. See `through`."""
        descriptor = self._descend(path, os.O_PATH | os.O_NOFOLLOW)
        if stat.S_IFMT(os.fstat(descriptor).st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
            os.close(descriptor)
            raise os_error(errno.ENOENT, path)
        return descriptor

    def status(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(path, dir_fd=self._top())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def create(self, path: str, flags: int, mode: int) -> int:
        folder, _, name = path.rpartition("/")
        with self.folder(folder, make=folder == WORK) as parent:
            descriptor = os.open(name, flags | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)
        with contextlib.suppress(OSError):  # FAT has no modes
            os.fchmod(descriptor, mode)  # the caller's umask counts, not the daemon's
        return descriptor

    @contextlib.contextmanager
    def draft(self, shown_as: str) -> Iterator[tuple[str, int]]:
        """Yield the path and descriptor of a file that shows nowhere, and is removed unless it is renamed."""
        path = f"{WORK}/{secrets.token_hex(8)}"
        descriptor = self.create(path, os.O_RDWR, 0o644)
        try:
            yield path, descriptor
        except OSError as error:
            error.filename = error.filename or os.path.join(self.directory, shown_as)
            raise
        finally:
            os.close(descriptor)
            with contextlib.suppress(OSError):
                self.unlink(path)

    def put(self, path: str, data: bytes = b"", make_folder: bool = False) -> None:
        """Make a small file in one step."""
        if not data:
            with contextlib.suppress(FileExistsError):
                os.close(self.create(path, os.O_WRONLY, 0o644))
            return
        folder, _, name = path.rpartition("/")
        with self.folder(WORK, make=True) as work, self.folder(folder, make_folder) as parent:
            replace_file(name, [data], f"/proc/self/fd/{work}/{temporary_name()}", parent, sync=True)

    def mkdir(self, path: str, mode: int) -> None:
        folder, _, name = path.rpartition("/")
        with self.folder(folder) as parent:
            os.mkdir(name, mode, dir_fd=parent)
        with contextlib.suppress(OSError), through(self.pin(path)) as made:
            os.chmod(made, mode)

    def unlink(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        with contextlib.suppress(FileNotFoundError), self.folder(folder) as parent:
            os.unlink(name, dir_fd=parent)

    def rmdir(self, path: str) -> None:
        folder, _, name = path.rpartition("/")
        with self.folder(folder) as parent:
            os.rmdir(name, dir_fd=parent)
        self._unsynced.discard(path)

    def rename(self, old: str, new: str) -> None:
        (old_folder, _, old_name), (new_folder, _, new_name) = old.rpartition("/"), new.rpartition("/")
        with self.folder(old_folder) as origin, self.folder(new_folder) as target:
            os.rename(old_name, new_name, src_dir_fd=origin, dst_dir_fd=target)
            if stat.S_ISDIR(os.lstat(new_name, dir_fd=target).st_mode):
                moved = {path for path in self._unsynced.copy() if f"{path}/".startswith(f"{old}/")}
                self._unsynced -= moved
                self._unsynced |= {new + path.removeprefix(old) for path in moved}

    def set_aside(self, path: str) -> None:
        """Move something that the mount does not show out of an edit's way. It is the user's, so it stays."""
        folder = f"{_SET_ASIDE}/{secrets.token_hex(4)}"
        os.close(self._descend(folder, _FOLDER, make=True))
        self.rename(path, f"{folder}/{path.rpartition('/')[2]}")
        log.warning("%s: it was in the way, and is now in %s", os.path.join(self.directory, path), folder)

    def clear_markers(self, path: str, and_unshown: bool = False) -> None:
        """Remove a folder's markers, and perhaps set aside whatever else in it does not show."""
        with self.folder(path) as folder, os.scandir(folder) as entries:
            for entry in list(entries):
                is_dir = entry.is_dir(follow_symlinks=False)
                special = not (is_dir or entry.is_file(follow_symlinks=False))
                device = special and is_device_whiteout(entry.stat(follow_symlinks=False))
                if device or (entry.name.startswith(WHITEOUT) and not is_dir):
                    os.unlink(entry.name, dir_fd=folder)
                elif and_unshown and (special or entry.name.startswith((WHITEOUT, UNLINKED))):
                    self.set_aside(f"{path}/{entry.name}")

    def merge(self, twin: str, into: str) -> None:
        """Move all of one folder into another, whose own files win."""
        with self.folder(twin) as folder:
            names = os.listdir(folder)
        for name in names:
            old, new = f"{twin}/{name}", f"{into}/{name}"
            ours, theirs = self.status(old), self.status(new)
            if theirs is None:
                self.rename(old, new)
            elif ours and stat.S_ISDIR(ours.st_mode) and stat.S_ISDIR(theirs.st_mode):
                self.merge(old, new)
            else:
                self.set_aside(old)
        self.rmdir(twin)

    def take_unsynced(self) -> set[str]:
        """Return the folders whose names have changed since the last call."""
        taken, self._unsynced = self._unsynced, set()
        return taken

    def sync(self, path: str) -> None:
        """Put a file or a folder's names on disk, if it is still there."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            sync_and_close(self._descend(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK))


def copy_to_draft(original: Node, keep: int | None, descriptor: int) -> str | None:
    """Copy a packed file, or only its first `keep` bytes. Return its SHA-256, if all of it was read."""
    if keep == 0:
        return None
    whole = keep is None or keep >= original.size
    left = original.size if keep is None else keep
    hasher = hashlib.sha256()
    for piece in original.stream(verify=whole):
        checkpoint()
        hasher.update(piece)
        data = memoryview(piece)[:left]
        left -= len(data)
        write_all(descriptor, data)
        if not (left or whole):
            break
    os.fsync(descriptor)
    if keep is None:
        os.utime(descriptor, ns=(original.mtime_ns, original.mtime_ns))
    return hasher.hexdigest() if whole else None


def write_all(descriptor: int, data: memoryview) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


@contextlib.contextmanager
def through(pinned: int) -> Iterator[str]:
    """Yield a path that leads to a pinned file even if it has no name, and close the descriptor after."""
    try:
        yield f"/proc/self/fd/{pinned}"
    finally:
        os.close(pinned)

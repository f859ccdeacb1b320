"""The overlay's edits: what is allowed, and the copy-up that comes first. `editor` changes the names."""

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Iterable, Iterator

from pakfs.support.limits import MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_LEVELS
from pakfs.tree.base import WRITING, Handle, Node, os_error
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import names
from pakfs.tree.overlay.copier import Copier, write_all
from pakfs.tree.overlay.directories import DirEntry
from pakfs.tree.overlay.disk import Disk, through
from pakfs.tree.overlay.editor import Editor
from pakfs.tree.overlay.files import LooseNode, OpenFile
from pakfs.tree.overlay.journal import Journal
from pakfs.tree.overlay.metadata import Baseline, Metadata
from pakfs.tree.overlay.record_log import RecordLog
from pakfs.tree.overlay.tree import Overlay


class WritableOverlay(Overlay):
    writable = True

    def __init__(self, merged: MergedTree, disk: Disk, metadata: Metadata, sources: list[str]) -> None:
        super().__init__(merged, disk.directory)
        baseline = Baseline(merged, metadata)
        self._disk = disk
        self._copier = Copier(disk)
        self._log = RecordLog(disk, metadata, Origin.of(baseline.archives, metadata.origin.relative))
        self._journal = Journal(self._log, baseline)
        self._editor = Editor(disk, self._dirs, self._inodes, merged, self._journal)
        self._syncing = threading.Lock()
        self._log.start(sources)

    def open(self, path: str, flags: int) -> Handle:
        if not (flags & WRITING or self._unlinked(path)):
            return super().open(path, flags)
        with self._loose(path, keep=0 if flags & os.O_TRUNC else None) as (file, inode):
            return self._handle(path, inode, os.open(file, _on_disk(flags) | flags & os.O_TRUNC))

    def create(self, path: str, flags: int, mode: int) -> Handle:
        with self._lock:
            entry = self._new(path)
            if not entry.exists:
                descriptor = self._editor.create(entry, _on_disk(flags), stat.S_IMODE(mode))
                file = self._handle(path, entry.directory.inodes[entry.key], descriptor)
        if not entry.exists:
            self._journal.complete(path)
            return file
        if flags & os.O_EXCL:
            raise os_error(errno.EEXIST, path)
        return self.open(path, flags)  # put there by hand since the kernel last looked

    def _handle(self, path: str, inode: int, descriptor: int) -> Handle:
        file = self._open.add(
            LooseNode(path.rpartition("/")[2], "", "", inode, os.fstat(descriptor)), descriptor
        )
        file.keeps_cache = False
        return file

    def install(self, path: str, pieces: Iterable[bytes | bytearray], mtime_ns: int) -> None:
        with self._lock:
            self._free(path)  # before the work of making the pieces
        with self._disk.draft(path) as (draft, descriptor):
            for piece in pieces:
                write_all(descriptor, memoryview(piece))
            os.utime(descriptor, ns=(mtime_ns, mtime_ns))
            os.fsync(descriptor)
            with self._lock:
                self._editor.install(self._free(path), draft)
        self._journal.complete(path)

    def keep_base(self, path: str, text: bytes | None) -> None:
        self._log.keep_base(path, text)

    def mkdir(self, path: str, mode: int) -> None:
        with self._lock:
            self._editor.mkdir(self._free(path), stat.S_IMODE(mode))

    def unlink(self, path: str) -> None:
        if self._unlinked(path):
            return  # it goes with its last handle
        with self._lock:
            entry = self._existing(path, to_write=True)
            if entry.is_dir:
                raise os_error(errno.EISDIR, path)
            self._editor.remove(entry)

    def rmdir(self, path: str) -> None:
        with self._lock:
            entry = self._existing(path, to_write=True)
            self._require_empty_folder(entry)
            self._editor.remove(entry)

    def rename(self, old: str, new: str, replace: bool = True) -> None:
        if names.is_unlinked(name := new.rpartition("/")[2]):
            return self._unlink_open_file(old, name)
        return self._move(old, new, replace) if old != new else None

    def _move(self, old: str, new: str, replace: bool) -> None:
        """Copy up with the lock let go, until a look under the lock finds nothing packed."""
        while True:
            with self._lock:
                source, target = self._check_rename(old, new, replace)
                if source.is_dir and source.directory is target.directory and source.key == target.key:
                    return self._editor.respell_folder(source, target.name)
                packed = self._packed_files(source)
                if not packed:
                    self._editor.move(source, target)
                    arrived = [entry.path for entry in self._editor.walk(self._existing(new))]
                    break
            if sum(original.size for _, original in packed) > self.space().free_bytes:
                raise os_error(errno.ENOSPC, self.directory)  # before any of the disk is filled in vain
            for path, original in packed:
                self._copy_up(path, original, keep=None)
        for path in arrived:
            self._journal.complete(path)
        return None

    def _check_rename(self, old: str, new: str, replace: bool) -> tuple[DirEntry, DirEntry]:
        source = self._existing(old, to_write=True)
        if new.startswith(old + "/"):
            raise os_error(errno.EINVAL, new)
        target = self._new(new, spelled_otherwise=source)
        if target.exists and not replace:
            raise os_error(errno.EEXIST, new)
        if target.exists and source.is_dir:
            self._require_empty_folder(target)
        elif target.is_dir:
            raise os_error(errno.EISDIR, new)
        return source, target

    def _packed_files(self, top: DirEntry) -> list[tuple[str, Node]]:
        found = []
        for entry in self._editor.walk(top):
            if not entry.loose:
                self._check_name(entry.path)
                if entry.packed_file:
                    found.append((entry.path, entry.packed_file))
        return found

    def _unlink_open_file(self, path: str, made_up_name: str) -> None:
        with self._lock:
            entry = self._existing(path, to_write=True)
            if entry.is_dir:
                raise os_error(errno.EPERM, made_up_name)
            node = self._shown(entry)
            pinned = self._disk.pin(entry.loose.path) if entry.loose else None
            try:
                self._editor.remove(entry)
            except BaseException:
                if pinned is not None:
                    os.close(pinned)
                raise
            self._open.keep_unlinked(made_up_name, node, pinned)

    def truncate(self, path: str, size: int) -> None:
        with self._loose(path, keep=size) as (file, _):
            os.truncate(file, size)

    def chmod(self, path: str, mode: int) -> None:
        if stat.S_IMODE(mode) != stat.S_IMODE(self.lookup(path).mode):
            with self._loose(path) as (file, _):
                os.chmod(file, stat.S_IMODE(mode))

    def set_times(self, path: str, atime_ns: int | None, mtime_ns: int | None) -> None:
        if mtime_ns is not None:  # the mount shows no other time
            with self._loose(path) as (file, _):
                os.utime(file, ns=(os.stat(file).st_atime_ns if atime_ns is None else atime_ns, mtime_ns))

    def sync_folder(self, path: str) -> None:
        """Sync every changed folder: a copy-up makes names that the caller cannot know of."""
        with self._syncing:
            with self._lock:
                folders = self._disk.take_unsynced()
            self._log.sync()
            for folder in folders:
                self._disk.sync(folder)

    def close(self) -> None:
        self._journal.close()
        self._disk.close()
        super().close()

    def _new(self, path: str, spelled_otherwise: DirEntry | None = None) -> DirEntry:
        """Return the entry for a name that is to be made. No other may differ from it only in case."""
        self._check_name(path)
        parent, _, name = path.rpartition("/")
        entry = self._dirs.entry(self._dirs.folder(parent, to_write=True), name)
        if entry.name == name:
            return entry
        if (
            spelled_otherwise
            and spelled_otherwise.directory is entry.directory
            and spelled_otherwise.key == entry.key
        ):
            return DirEntry(entry.directory, entry.key, name, None, None)
        raise os_error(errno.EEXIST, path)

    def _free(self, path: str) -> DirEntry:
        entry = self._new(path)
        if entry.exists:
            raise os_error(errno.EEXIST, path)
        return entry

    def _check_name(self, path: str) -> None:
        steps = path.split("/")
        if any(names.is_reserved(name, at_top=not level) for level, name in enumerate(steps)):
            raise os_error(errno.EPERM, path)
        if "\\" in path:  # the engine takes it for a slash
            raise os_error(errno.EINVAL, path)
        on_disk = os.fsencode(f"{self.directory}/{path}")
        too_deep = len(steps) > MAX_PATH_LEVELS or len(on_disk) + MAX_NAME_BYTES >= MAX_PATH_BYTES
        if too_deep or len(os.fsencode(steps[-1])) > MAX_NAME_BYTES:
            raise os_error(errno.ENAMETOOLONG, path)

    def _require_empty_folder(self, entry: DirEntry) -> None:
        if not entry.is_dir:
            raise os_error(errno.ENOTDIR, entry.path)
        if self._editor.entries(self._dirs.enter(entry, to_write=True)):
            raise os_error(errno.ENOTEMPTY, entry.path)

    def _unlinked(self, path: str) -> OpenFile | None:
        return self._open.unlinked.get(path.rpartition("/")[2])

    @contextlib.contextmanager
    def _loose(self, path: str, keep: int | None = None) -> Iterator[tuple[str, int]]:
        """Yield a path that leads to the file or folder on disk, and its inode number. Copies it up first."""
        unlinked = self._unlinked(path)
        pinned, inode = self._pin_unlinked(unlinked, keep) if unlinked else self._pin(path, keep)
        with through(pinned) as file:
            yield file, inode

    def _pin(self, path: str, keep: int | None) -> tuple[int, int]:
        while path:
            with self._lock:
                entry = self._existing(path, to_write=True)
                if entry.loose:
                    entry.directory.cached[entry.key] = None
                    return self._disk.pin(entry.loose.path), self._inodes.of(entry)
                self._check_name(path)
                if not (packed := entry.packed_file):
                    self._editor.on_disk(self._dirs.enter(entry))
                    continue
            self._copy_up(path, packed, keep)
        return self._disk.pin(""), self.merged.root.inode

    def _pin_unlinked(self, file: OpenFile, keep: int | None) -> tuple[int, int]:
        if (original := file.opened).archive:
            with self._copier.lock_for(original):
                if file.descriptor is None:
                    with self._copier.draft(original, keep) as draft:
                        self._open.redirect(original.inode, draft.descriptor)
        if file.descriptor is None:
            raise os_error(errno.ENOENT)
        return os.dup(file.descriptor), file.opened.inode

    def _copy_up(self, path: str, original: Node, keep: int | None) -> None:
        """Make a packed file loose, unless someone else has meanwhile replaced or removed it."""
        with self._copier.lock_for(original):
            if not self._still_packed(path, original):
                return
            with self._copier.draft(original, keep) as draft, self._lock:
                if entry := self._still_packed(path, original):
                    self._journal.shadow(original, draft.sha256)
                    self._editor.install(entry, draft.path)
                    self._open.redirect(original.inode, draft.descriptor)
        self._journal.complete(path)

    def _still_packed(self, path: str, original: Node) -> DirEntry | None:
        with self._lock, contextlib.suppress(FileNotFoundError, NotADirectoryError):
            entry = self._existing(path, to_write=True)
            if entry.packed is original and not entry.loose:
                return entry
        return None


def _on_disk(flags: int) -> int:
    """Return the flags to open a loose file with.

    The kernel's idea of the end may be half a second old, so an append is left to the disk; but not for a
    file that can be mapped, whose pages come back through any of its handles.
    """
    access = flags & os.O_ACCMODE
    return access | (flags & os.O_APPEND if access == os.O_WRONLY else 0)

"""The overlay's edits: what is allowed, and the copy-up that comes first. `editor` changes the names."""

import contextlib
import errno
import os
import stat
import threading
from collections.abc import Iterable
from weakref import WeakValueDictionary

from pakfs.assets.views.kinds import kind_of_view
from pakfs.support.errors import log
from pakfs.support.interruption import checkpoint
from pakfs.support.limits import MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_LEVELS
from pakfs.tree.base import WRITING, Handle, Node, os_error
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import names
from pakfs.tree.overlay.directories import DirEntry, OpenName
from pakfs.tree.overlay.disk import Disk, copy_to_draft, through, write_all
from pakfs.tree.overlay.editor import OverlayEditor
from pakfs.tree.overlay.files import LooseFile, LooseNode
from pakfs.tree.overlay.journal import Journal
from pakfs.tree.overlay.metadata import Metadata, Mounted
from pakfs.tree.overlay.record_log import RecordLog
from pakfs.tree.overlay.tree import Overlay, ReadHandle
from pakfs.tree.overlay.watcher import Watcher
from pakfs.tree.overlay.write_handle import WriteHandle
from pakfs.unreal.paths import join


class WritableOverlay(Overlay):
    writable = True

    def __init__(self, merged: MergedTree, disk: Disk, metadata: Metadata, mounted: Mounted) -> None:
        super().__init__(merged, disk.directory)
        game = GameInstall(merged, metadata.is_own_build)
        archives = [archive for archive in merged.archives if archive not in game.recorded_builds]
        self._disk = disk
        self._copy_locks: WeakValueDictionary[int, threading.RLock] = WeakValueDictionary()  # by inode
        self._log = RecordLog(disk, metadata, Origin.of(archives, metadata.origin.relative))
        self._journal = Journal(disk.directory, self._log, game)
        self._editor = OverlayEditor(disk, self._dirs, self._inodes, merged, self._journal)
        self._dirs.watcher = self._watcher = Watcher()
        self._syncing = threading.Lock()
        self._log.start(mounted)

    def open(self, path: str, flags: int) -> Handle:
        if self._unlinked and (unlinked := self._unlinked_at(path)):
            return self._open_unlinked(unlinked, path, flags)
        if not flags & WRITING:
            return super().open(path, flags)
        self._see_edit(path)
        while True:
            file = self._open_to_write(path, flags)
            with self._lock:
                entry = self._existing(path)
                if entry.loose and file.is_at(join(self.directory, entry.loose.path)):
                    return self._writer(entry, file, flags)

    def _open_to_write(self, path: str, flags: int) -> LooseFile:
        with self._loose(path, keep=0 if flags & os.O_TRUNC else None) as pinned:
            return LooseFile(os.open(pinned, flags & (os.O_ACCMODE | os.O_TRUNC)))

    def _open_unlinked(self, opened: OpenName, path: str, flags: int) -> Handle:
        file = self._open_to_write(path, flags) if flags & WRITING else None
        with self._lock:
            if not opened.users:
                raise os_error(errno.ENOENT, path)
            handle = WriteHandle(self, opened, file, self.before_write) if file else ReadHandle(self, opened)
        handle.keeps_cache = False
        return handle

    def create(self, path: str, flags: int, mode: int) -> Handle:
        with self._lock:
            entry = self._new(path)
            if not entry.exists:
                file = LooseFile(self._editor.create(entry, flags & os.O_ACCMODE, stat.S_IMODE(mode)))
                handle = self._writer(self._dirs.entry(entry.directory, entry.name), file, flags)
        if not entry.exists:
            self._journal.complete(path)
            self._see_edit(path)
            return handle
        if flags & os.O_EXCL:
            raise os_error(errno.EEXIST, path)
        return self.open(path, flags)  # put there by hand since the kernel last looked

    def _writer(self, entry: DirEntry, file: LooseFile, flags: int) -> WriteHandle:
        assert entry.loose
        node = LooseNode(entry.name, self.directory, entry.loose.path, self._inodes.of(entry), file.status)
        opened = self._open_name(entry, node)
        if flags & os.O_ACCMODE != os.O_WRONLY:
            opened.backing_file = file
        elif opened.backing_file:
            self.follow(opened)
        handle = WriteHandle(self, opened, file, self.before_write)
        handle.was_resized = not flags & os.O_TRUNC and self._was_resized(entry, node.size)
        entry.directory.cached[entry.key] = None
        return handle

    def before_write(self, opened: OpenName, file: LooseFile, or_reopen: bool) -> LooseFile:
        """Return an open file if it is still the one that shows at its name, or perhaps the one that does."""
        if (directory := opened.directory) is None:
            return file
        # The kernel keeps the bytes of a write in its cache even if it fails.
        directory.sizes[opened.key] = directory.cached[opened.key] = None
        if file.is_at(join(self.directory, opened.node.path)):
            return file
        with self._lock:
            entry = self.follow(opened, to_write=True)
            if not opened.directory or (entry and file.is_at(join(self.directory, opened.node.path))):
                return file
            path = entry.path if entry else join(opened.directory.path, opened.node.name)
        if entry and or_reopen:
            with self._loose(path) as pinned:
                return LooseFile(os.open(pinned, os.O_WRONLY))
        cause = "a write was refused, as the file was replaced or removed by hand while open; open it again"
        log.warning("%s: %s", join(self.directory, path), cause)
        raise os_error(errno.ESTALE, path)

    def install(
        self, path: str, pieces: Iterable[bytes | bytearray], mtime_ns: int, inode: int | None = None
    ) -> None:
        with self._lock:
            self._free(path)  # before the work of making the pieces
        with self._disk.draft(path) as (draft, descriptor):
            for piece in pieces:
                write_all(descriptor, memoryview(piece))
            os.utime(descriptor, ns=(mtime_ns, mtime_ns))
            os.fsync(descriptor)
            with self._lock:
                self._put_in(self._free(path), draft, inode)
        self._journal.complete(path)

    def _put_in(self, entry: DirEntry, draft: str, inode: int | None = None) -> None:
        self._editor.install(entry, draft, inode)
        if opened := entry.directory.opened.get(entry.key):
            self.follow(opened)

    def keep_original(self, path: str, text: bytes | None) -> None:
        self._journal.start_edit(path, text)

    def _see_edit(self, path: str, is_leaving: bool = False) -> None:
        """Have the journal look at the file at a path, if it is an edited view."""
        if kind_of_view(path):
            loose = None
            with self._lock, contextlib.suppress(FileNotFoundError, NotADirectoryError):
                loose = self._existing(path, to_write=True).loose
            if loose and not loose.is_dir:
                self._journal.see_edit(path, loose.path, is_leaving)

    def mkdir(self, path: str, mode: int) -> None:
        with self._lock:
            self._editor.mkdir(self._free(path), stat.S_IMODE(mode))

    def unlink(self, path: str) -> None:
        if names.is_unlinked(path.rpartition("/")[2]):
            return  # it goes with its last handle
        self._see_edit(path, is_leaving=True)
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
        self._see_edit(old, is_leaving=True)
        if names.is_unlinked(name := new.rpartition("/")[2]):
            self._unlink_open_file(old, name)
        elif old != new:
            self._see_edit(new)
            self._move(old, new, replace)
            self._see_edit(new)

    def _move(self, old: str, new: str, replace: bool) -> None:
        """Rename a file or folder. What is packed in it is first copied up, with the lock let go."""
        while True:
            with self._lock:
                moved, target = self._check_rename(old, new, replace)
                if moved.is_dir and moved.directory is target.directory and moved.key == target.key:
                    return self._editor.respell_folder(moved, target.name)
                packed = self._packed_files(moved)
                if not packed:
                    self._editor.move(moved, target)
                    arrived = [entry.path for entry in self._editor.walk(self._existing(new))]
                    break
            if sum(original.size for _, original in packed) > self.space().free_bytes:
                raise os_error(errno.ENOSPC, self.directory)  # before any of the disk is filled in vain
            for path, original in packed:
                checkpoint()
                self._copy_up(path, original, keep=None)
        for path in arrived:
            self._journal.complete(path)
        return None

    def _check_rename(self, old: str, new: str, replace: bool) -> tuple[DirEntry, DirEntry]:
        moved = self._existing(old, to_write=True)
        if new.startswith(old + "/"):
            raise os_error(errno.EINVAL, new)
        target = self._new(new, spelled_otherwise=moved)
        if target.exists and not replace:
            raise os_error(errno.EEXIST, new)
        if target.exists and moved.is_dir:
            self._require_empty_folder(target)
        elif target.is_dir:
            raise os_error(errno.EISDIR, new)
        return moved, target

    def _packed_files(self, top: DirEntry) -> list[tuple[str, Node]]:
        files = []
        for entry in self._editor.walk(top):
            if not entry.loose:
                self._check_name(entry.path)
                if entry.packed_file:
                    files.append((entry.path, entry.packed_file))
        return files

    def _unlink_open_file(self, path: str, made_up_name: str) -> None:
        with self._lock:
            entry = self._existing(path, to_write=True)
            if entry.is_dir:
                raise os_error(errno.EPERM, made_up_name)
            opened = entry.directory.opened.get(entry.key)
            if opened and opened.backing_file is None and entry.loose:
                with through(self._disk.pin(entry.loose.path)) as pinned:
                    readable = os.access(pinned, os.R_OK)
                    opened.backing_file = LooseFile(os.open(pinned, os.O_RDONLY if readable else os.O_PATH))
            self._editor.remove(entry)
            if opened:
                self._unlinked[made_up_name] = opened

    def truncate(self, path: str, size: int) -> None:
        self._see_edit(path)
        with self._loose(path, keep=size) as file:
            os.truncate(file, size)

    def chmod(self, path: str, mode: int) -> None:
        if stat.S_IMODE(mode) != stat.S_IMODE(self.lookup(path).mode):
            with self._loose(path) as file:
                os.chmod(file, stat.S_IMODE(mode))

    def set_times(self, path: str, atime_ns: int | None, mtime_ns: int | None) -> None:
        if mtime_ns is not None:  # the mount shows no other time
            with self._loose(path) as file:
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
        self._watcher.close()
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

    def _unlinked_at(self, path: str) -> OpenName | None:
        return self._unlinked.get(path.rpartition("/")[2])

    def _loose(self, path: str, keep: int | None = None) -> contextlib.AbstractContextManager[str]:
        """Give a path that leads to the file or folder on disk. Copies it up first."""
        unlinked = self._unlinked_at(path)
        return through(self._pin_unlinked(unlinked, keep) if unlinked else self._pin(path, keep))

    def _pin(self, path: str, keep: int | None) -> int:
        while path:
            with self._lock:
                entry = self._existing(path, to_write=True)
                if entry.loose:
                    entry.directory.cached[entry.key] = None
                    if keep is not None:
                        entry.directory.sizes[entry.key] = None
                    return self._disk.pin(entry.loose.path)
                self._check_name(path)
                if not (packed := entry.packed_file):
                    self._editor.on_disk(self._dirs.enter(entry))
                    continue
            self._copy_up(path, packed, keep)
        return self._disk.pin("")

    def _pin_unlinked(self, opened: OpenName, keep: int | None) -> int:
        if isinstance(original := opened.backing_file, Node):
            with self._copy_lock(original):
                if opened.backing_file is original:
                    with self._disk.draft(original.path) as (_, descriptor):
                        copy_to_draft(original, keep, descriptor)
                        opened.backing_file = LooseFile(os.dup(descriptor))
        if not isinstance(file := opened.backing_file, LooseFile):
            raise os_error(errno.ENOENT)
        return os.dup(file.number)

    def _copy_up(self, path: str, original: Node, keep: int | None) -> None:
        """Make a packed file loose, unless someone else has meanwhile replaced or removed it."""
        with self._copy_lock(original):
            if not self._still_packed(path, original):
                return
            with self._disk.draft(original.path) as (draft, descriptor):
                sha256 = copy_to_draft(original, keep, descriptor)
                with self._lock:
                    if entry := self._still_packed(path, original):
                        self._journal.shadow(original, sha256)
                        self._put_in(entry, draft)
        self._journal.complete(path)

    def _copy_lock(self, original: Node) -> threading.RLock:
        """Return the lock that lets one thread copy a file while others wait for that file alone."""
        with self._lock:
            return self._copy_locks.setdefault(original.inode, threading.RLock())

    def _still_packed(self, path: str, original: Node) -> DirEntry | None:
        with self._lock, contextlib.suppress(FileNotFoundError, NotADirectoryError):
            entry = self._existing(path, to_write=True)
            if entry.packed and entry.packed.inode == original.inode and not entry.loose:
                return entry
        return None

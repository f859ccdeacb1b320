"""Changes to names, in an order that leaves the old tree or the new one after each step.

All of it rests on one rule: a marker hides only what is packed. A loose file shows in spite of a whiteout
of its name, and a loose folder with one is opaque. So a whiteout goes in first and comes out last.
The caller holds the overlay's lock, and has checked that the change is allowed.
"""

import contextlib
import errno
import stat
from collections.abc import Iterator

from pakfs.tree.base import os_error
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay import names
from pakfs.tree.overlay.directories import DirEntry, Inodes, MergedDir, MergedDirs
from pakfs.tree.overlay.disk import Disk
from pakfs.tree.overlay.journal import Journal
from pakfs.tree.overlay.listing import Loose, LooseListing, Whiteout
from pakfs.tree.overlay.overlayfs import is_device_whiteout
from pakfs.unreal.paths import fold, join


class OverlayEditor:
    def __init__(
        self, disk: Disk, dirs: MergedDirs, inodes: Inodes, merged: MergedTree, journal: Journal
    ) -> None:
        self._disk = disk
        self._dirs = dirs
        self._inodes = inodes
        self._merged = merged
        self._journal = journal

    def create(self, entry: DirEntry, flags: int, mode: int) -> int:
        path = self._free_path(entry)
        descriptor = self._disk.create(path, flags, mode)
        self._note_added(entry, path, is_dir=False, inode=None)
        entry.directory.sizes[entry.key] = None
        return descriptor

    def mkdir(self, entry: DirEntry, mode: int) -> None:
        path = self._free_path(entry)
        self._disk.mkdir(path, mode)
        self._note_added(entry, path, is_dir=True, inode=None)

    def install(self, entry: DirEntry, draft: str, inode: int | None = None) -> None:
        """Put a finished copy over the packed file, or at a free name."""
        inode = self._inodes.of(entry) if entry.exists else inode
        path = self._free_path(entry)
        self._disk.rename(draft, path)
        self._note_added(entry, path, is_dir=False, inode=inode)

    def remove(self, entry: DirEntry) -> None:
        """Remove a file or an empty folder."""
        entry = self._add_whiteout(entry)
        if entry.loose and entry.is_dir:
            self._empty(entry, entry.loose)
            self._disk.rmdir(entry.loose.path)
        elif entry.loose:
            self._disk.unlink(entry.loose.path)
        self._note_removed(entry)

    def move(self, moved: DirEntry, target: DirEntry) -> None:
        """Rename something whose files are all loose, perhaps over a file or an empty folder."""
        inode = self._inodes.of(moved)
        inner = self._copy_up_subtree(moved) if moved.is_dir else []
        moved = self._add_whiteout(self._refetch(moved))
        assert moved.loose
        for directory in inner:
            self._dirs.invalidate(directory)
            self._disk.clear_markers(directory.on_disk[0])
        same = moved.directory is target.directory and moved.key == target.key
        path = self._free_path(target) if same else self._prepare_target(target)
        if inner and target.key in target.directory.listing.whiteouts:
            self._disk.put(join(moved.loose.path, names.OPAQUE))
        self._disk.rename(moved.loose.path, path)
        opened = moved.directory.opened.get(moved.key)
        self._note_removed(moved)
        self._detach(target)
        target.directory.sizes[target.key] = None
        if opened:
            opened.move_to(target)
        if inner:
            target.directory.subdirs[target.key] = inner[0]
        self._note_added(target, path, moved.is_dir, inode)

    def respell_folder(self, moved: DirEntry, name: str) -> None:
        """Change only the case of a folder's name, which needs no copy of what is in it."""
        directory = self._dirs.enter(moved)
        self.on_disk(directory)
        moved = self._merge_spellings(self._refetch(moved))
        assert moved.loose
        self._dirs.invalidate(directory)
        self._dirs.invalidate(moved.directory)
        packed = directory.lower  # even if an installed mod has emptied it
        if packed:
            self._disk.put(join(moved.loose.path, names.RESPELLED))
        path = self._free_path(moved._replace(name=name))
        self._disk.rename(moved.loose.path, path)
        if packed and packed.name == name:
            with contextlib.suppress(OSError):
                self._disk.unlink(join(path, names.RESPELLED))
        self._dirs.invalidate(moved.directory)

    def entries(self, directory: MergedDir) -> list[DirEntry]:
        """Return all that shows in a folder."""
        keys = set(map(fold, self._merged.children(directory.lower))) if directory.lower else set()
        keys = keys - directory.listing.whiteouts.keys() | directory.listing.loose.keys()
        return [self._dirs.entry(directory, key) for key in sorted(keys)]

    def walk(self, top: DirEntry) -> Iterator[DirEntry]:
        """Yield an entry and all under it. The caller may respell a folder before it is entered."""
        pending = [top]
        while pending:
            yield (entry := pending.pop())
            if entry.is_dir:
                pending += self.entries(self._dirs.enter(self._refetch(entry), to_write=True))

    def on_disk(self, directory: MergedDir) -> str:
        """Return a folder's path on disk, making it and its parents if they are only packed."""
        if not directory.on_disk:
            assert directory.parent
            entry = self._dirs.entry(directory.parent, directory.name)
            path = self._free_path(entry)
            self._disk.mkdir(path, 0o755)
            entry.directory.listing.loose[entry.key] = [Loose(entry.name, path, True)]
            directory.on_disk, directory.listing = [path], LooseListing()
            directory.listed_until = directory.expires
            self._dirs.changed(entry.directory)
            self._dirs.changed(directory)
        return directory.on_disk[0]

    def _refetch(self, entry: DirEntry) -> DirEntry:
        return self._dirs.entry(entry.directory, entry.name)

    def _copy_up_subtree(self, top: DirEntry) -> list[MergedDir]:
        """Make all of a folder loose, so that it can leave the packed one. Return it and its subfolders."""
        dirs = []
        for entry in self.walk(top):
            self._inodes.give(entry, self._inodes.of(entry))
            entry = self._merge_spellings(entry)
            if entry.is_dir:
                dirs.append(self._dirs.enter(entry))
                self.on_disk(dirs[-1])
        return dirs

    def _merge_spellings(self, entry: DirEntry) -> DirEntry:
        """Leave just one spelling of a name on disk: the one that shows."""
        if not entry.loose:
            return entry
        first, *others = entry.directory.listing.loose[entry.key]
        if first.name == entry.name and not others:
            return entry
        try:
            for other in others:
                if first.is_dir and other.is_dir:
                    self._disk.merge(other.path, first.path)
                else:
                    self._disk.set_aside(other.path)
            path = join(first.path.rpartition("/")[0], entry.name)
            if path != first.path:
                self._clear(entry, path)
                self._disk.rename(first.path, path)
            entry.directory.listing.loose[entry.key] = [Loose(entry.name, path, first.is_dir)]
        finally:
            self._dirs.invalidate(entry.directory, and_below=entry.key)
        return self._refetch(entry)

    def _add_whiteout(self, entry: DirEntry) -> DirEntry:
        """Hide whatever is packed at an entry, even if it is an installed delete record that hides it now."""
        entry = self._merge_spellings(entry)
        directory, path = entry.directory, entry.path
        if directory.opaque or entry.key in directory.listing.whiteouts:
            return entry
        if (
            entry.packed
            or self._merged.folder(path)
            or self._merged.any_file(path)
            or self._journal.knows(path)
        ):
            if entry.packed_file and not entry.loose:
                self._journal.shadow(entry.packed_file)
            try:
                self._journal.hide(path)
            except OSError:
                if entry.is_dir or not entry.loose:  # a full disk must not stop a deletion that frees it
                    raise
            self._put_whiteout(entry)
            if entry.is_dir:
                self._dirs.recent.clear()
        return entry

    def _put_whiteout(self, entry: DirEntry) -> None:
        marker, contents = names.whiteout_for(entry.name)
        path = join(self.on_disk(entry.directory), marker)
        self._disk.put(path, contents)
        entry.directory.listing.whiteouts.setdefault(entry.key, []).append(Whiteout(entry.name, path))
        self._dirs.changed(entry.directory)

    def _empty(self, entry: DirEntry, loose: Loose) -> None:
        self._dirs.invalidate(self._dirs.enter(entry))
        self._disk.clear_markers(loose.path, and_unshown=True)

    def _prepare_target(self, target: DirEntry) -> str:
        """Prepare a rename's target, and return its path on disk."""
        target = self._merge_spellings(self._refetch(target))
        if target.is_dir:
            self.on_disk(self._dirs.enter(target))  # so that it still shows once it has a whiteout
            target = self._add_whiteout(self._refetch(target))
            assert target.loose
            self._empty(target, target.loose)
        elif target.packed_file and not target.loose:
            self._journal.shadow(target.packed_file)
        return target.loose.path if target.loose else self._free_path(target)

    def _free_path(self, entry: DirEntry) -> str:
        """Return the path on disk for a new loose name, with nothing there."""
        path = join(self.on_disk(entry.directory), entry.name)
        self._clear(entry, path)
        return path

    def _clear(self, entry: DirEntry, path: str) -> None:
        status = self._disk.status(path)
        if status is None:
            return
        if is_device_whiteout(status):
            self._put_whiteout(entry)
            self._disk.unlink(path)
            whiteouts = entry.directory.listing.whiteouts
            whiteouts[entry.key] = [marker for marker in whiteouts[entry.key] if marker.path != path]
        elif not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            self._disk.set_aside(path)
        elif not self._is_alias(entry, path):
            self._dirs.invalidate(entry.directory)  # put there by hand a moment ago
            raise os_error(errno.EEXIST, entry.path)

    def _is_alias(self, entry: DirEntry, path: str) -> bool:
        """Tell whether a new spelling finds the old file, on a disk that ignores case such as an SD card."""
        return any(
            loose.path != path and self._disk.status(loose.path)
            for loose in entry.directory.listing.loose.get(entry.key, ())
        )

    def _note_removed(self, entry: DirEntry) -> None:
        directory = entry.directory
        directory.listing.loose.pop(entry.key, None)
        directory.cached.pop(entry.key, None)
        directory.sizes.pop(entry.key, None)
        self._detach(entry)
        self._inodes.take(entry)
        self._dirs.changed(directory)
        if directory.subdirs.pop(entry.key, None):
            self._dirs.recent.clear()

    def _detach(self, entry: DirEntry) -> None:
        if opened := entry.directory.opened.pop(entry.key, None):
            opened.directory = None

    def _note_added(self, entry: DirEntry, path: str, is_dir: bool, inode: int | None) -> None:
        directory = entry.directory
        directory.listing.loose[entry.key] = [Loose(entry.name, path, is_dir)]
        directory.cached[entry.key] = None
        self._inodes.give(entry, inode)
        if is_dir:
            self._dirs.recent.clear()
        if entry.key in directory.listing.whiteouts:
            with contextlib.suppress(OSError):  # the edit is done, and the tree is the same either way
                self._remove_whiteout(entry, path, is_dir)
        self._dirs.changed(directory)

    def _remove_whiteout(self, entry: DirEntry, path: str, is_dir: bool) -> None:
        """Remove a whiteout that a new loose name has made needless."""
        if is_dir:
            self._disk.put(join(path, names.OPAQUE))
        elif (packed := self._merged.any_file(entry.path)) and packed.name != entry.name:
            return  # it keeps the packed spelling from showing
        for whiteout in entry.directory.listing.whiteouts[entry.key]:
            self._disk.unlink(whiteout.path)
        del entry.directory.listing.whiteouts[entry.key]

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
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay import names
from pakfs.tree.overlay.directories import DirEntry, MergedDir, MergedDirs
from pakfs.tree.overlay.disk import Disk
from pakfs.tree.overlay.inodes import Inodes
from pakfs.tree.overlay.journal import Journal
from pakfs.tree.overlay.listing import Loose, LooseListing, Whiteout, is_device_whiteout
from pakfs.tree.overlay.packed import Packed
from pakfs.unreal.paths import fold, join


class Editor:
    def __init__(
        self, disk: Disk, places: MergedDirs, inodes: Inodes, packed: Packed, journal: Journal
    ) -> None:
        self._disk = disk
        self._places = places
        self._inodes = inodes
        self._packed = packed
        self._journal = journal

    def create(self, spot: DirEntry, flags: int, mode: int) -> int:
        path = self._vacate(spot)
        descriptor = self._disk.create(path, flags, mode)
        self._arrived(spot, path, is_dir=False, inode=None)
        return descriptor

    def mkdir(self, spot: DirEntry, mode: int) -> None:
        path = self._vacate(spot)
        self._disk.mkdir(path, mode)
        self._arrived(spot, path, is_dir=True, inode=None)

    def install(self, spot: DirEntry, draft: str) -> None:
        """Put a finished copy over the packed file."""
        inode = self._inodes.of(spot)
        path = self._vacate(spot)
        self._disk.rename(draft, path)
        self._arrived(spot, path, is_dir=False, inode=inode)

    def remove(self, spot: DirEntry) -> None:
        """Remove a file or an empty folder."""
        spot = self._add_whiteout(spot)
        if spot.loose and spot.is_dir:
            self._empty(spot, spot.loose)
            self._disk.rmdir(spot.loose.path)
        elif spot.loose:
            self._disk.unlink(spot.loose.path)
        self._left(spot)

    def move(self, source: DirEntry, target: DirEntry) -> None:
        """Rename something whose files are all loose, perhaps over a file or an empty folder."""
        inode = self._inodes.of(source)
        inner = self._copy_up_subtree(source) if source.is_dir else []
        source = self._add_whiteout(self._again(source))
        assert source.loose
        for place in inner:
            self._places.invalidate(place)
            self._disk.clear_markers(place.on_disk[0])
        same = source.place is target.place and source.key == target.key
        path = self._vacate(target) if same else self._make_way(target)
        if inner and target.key in target.place.listing.whiteouts:
            self._disk.put(join(source.loose.path, names.OPAQUE))
        self._disk.rename(source.loose.path, path)
        self._left(source)
        if inner:
            target.place.places[target.key] = inner[0]
        self._arrived(target, path, source.is_dir, inode)

    def respell_folder(self, source: DirEntry, name: str) -> None:
        """Change only the case of a folder's name, which needs no copy of what is in it."""
        place = self._places.enter(source)
        self.on_disk(place)
        source = self._tidy(self._again(source))
        assert source.loose
        self._places.invalidate(place)
        self._places.invalidate(source.place)
        packed = place.lower  # even if an installed mod has emptied it
        if packed:
            self._disk.put(join(source.loose.path, names.RESPELLED))
        path = self._vacate(source._replace(name=name))
        self._disk.rename(source.loose.path, path)
        if packed and packed.name == name:
            with contextlib.suppress(OSError):
                self._disk.unlink(join(path, names.RESPELLED))
        self._places.invalidate(source.place)

    def spots(self, place: MergedDir) -> list[DirEntry]:
        """Return all that shows in a folder."""
        keys = set(map(fold, self._packed.merged.children(place.lower))) if place.lower else set()
        keys = keys - place.listing.whiteouts.keys() | place.listing.loose.keys()
        return [self._places.spot(place, key) for key in sorted(keys)]

    def below(self, top: DirEntry) -> Iterator[DirEntry]:
        """Yield a spot and all under it. The caller may tidy a folder before it is entered."""
        pending = [top]
        while pending:
            yield (spot := pending.pop())
            if spot.is_dir:
                pending += self.spots(self._places.enter(self._again(spot), to_write=True))

    def on_disk(self, place: MergedDir) -> str:
        """Return a folder's path on disk, making it and its parents if they are only packed."""
        if not place.on_disk:
            assert place.parent
            spot = self._places.spot(place.parent, place.name)
            path = self._vacate(spot)
            self._disk.mkdir(path, 0o755)
            spot.place.listing.loose[spot.key] = [Loose(spot.name, path, True)]
            place.on_disk, place.listing = [path], LooseListing()
            place.listed_until = place.expires
            self._places.changed(spot.place)
            self._places.changed(place)
        return place.on_disk[0]

    def _again(self, spot: DirEntry) -> DirEntry:
        return self._places.spot(spot.place, spot.name)

    def _copy_up_subtree(self, top: DirEntry) -> list[MergedDir]:
        """Have a folder look the same without the packed one under it. Return it and those below."""
        places = []
        for spot in self.below(top):
            self._inodes.give(spot, self._inodes.of(spot))
            spot = self._tidy(spot)
            if spot.is_dir:
                places.append(self._places.enter(spot))
                self.on_disk(places[-1])
        return places

    def _tidy(self, spot: DirEntry) -> DirEntry:
        """Leave just one spelling of a name on disk: the one that shows."""
        if not spot.loose:
            return spot
        first, *others = spot.place.listing.loose[spot.key]
        if first.name == spot.name and not others:
            return spot
        try:
            for other in others:
                if first.is_dir and other.is_dir:
                    self._disk.merge(other.path, first.path)
                else:
                    self._disk.set_aside(other.path)
            path = join(first.path.rpartition("/")[0], spot.name)
            if path != first.path:
                self._clear(spot, path)
                self._disk.rename(first.path, path)
            spot.place.listing.loose[spot.key] = [Loose(spot.name, path, first.is_dir)]
        finally:
            self._places.invalidate(spot.place, and_below=spot.key)
        return self._again(spot)

    def _add_whiteout(self, spot: DirEntry) -> DirEntry:
        """Hide whatever is packed at a spot, even if it is an installed delete record that hides it now."""
        spot = self._tidy(spot)
        place, path = spot.place, spot.path
        if place.covered or spot.key in place.listing.whiteouts:
            return spot
        if (
            spot.packed
            or self._packed.merged.folder(path)
            or self._packed.file(path)
            or self._journal.knows(path)
        ):
            if isinstance(spot.packed, Entry) and not spot.loose:
                self._journal.shadow(spot.packed)
            try:
                self._journal.hide(path)
            except OSError:
                if spot.is_dir or not spot.loose:  # a full disk must not stop a deletion that frees it
                    raise
            self._put_whiteout(spot)
            if spot.is_dir:
                self._places.recent.clear()
        return spot

    def _put_whiteout(self, spot: DirEntry) -> None:
        marker, contents = names.whiteout_for(spot.name)
        path = join(self.on_disk(spot.place), marker)
        self._disk.put(path, contents)
        spot.place.listing.whiteouts.setdefault(spot.key, []).append(Whiteout(spot.name, path))
        self._places.changed(spot.place)

    def _empty(self, spot: DirEntry, loose: Loose) -> None:
        self._places.invalidate(self._places.enter(spot))
        self._disk.clear_markers(loose.path, and_unshown=True)

    def _make_way(self, target: DirEntry) -> str:
        """Prepare a rename's target, and return its path on disk."""
        target = self._tidy(self._again(target))
        if target.is_dir:
            self.on_disk(self._places.enter(target))  # so that it still shows once it is covered
            target = self._add_whiteout(self._again(target))
            assert target.loose
            self._empty(target, target.loose)
        elif isinstance(target.packed, Entry) and not target.loose:
            self._journal.shadow(target.packed)
        return target.loose.path if target.loose else self._vacate(target)

    def _vacate(self, spot: DirEntry) -> str:
        """Return the path on disk for a new loose name, with nothing there."""
        path = join(self.on_disk(spot.place), spot.name)
        self._clear(spot, path)
        return path

    def _clear(self, spot: DirEntry, path: str) -> None:
        status = self._disk.status(path)
        if status is None:
            return
        if is_device_whiteout(status):
            self._put_whiteout(spot)
            self._disk.unlink(path)
            whiteouts = spot.place.listing.whiteouts
            whiteouts[spot.key] = [one for one in whiteouts[spot.key] if one.path != path]
        elif not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            self._disk.set_aside(path)
        elif not self._is_alias(spot, path):
            self._places.invalidate(spot.place)  # put there by hand a moment ago
            raise os_error(errno.EEXIST, spot.path)

    def _is_alias(self, spot: DirEntry, path: str) -> bool:
        """On a disk that ignores case, such as an SD card, the new spelling finds the old file."""
        return any(
            loose.path != path and self._disk.status(loose.path)
            for loose in spot.place.listing.loose.get(spot.key, ())
        )

    def _left(self, spot: DirEntry) -> None:
        place = spot.place
        place.listing.loose.pop(spot.key, None)
        place.cached.pop(spot.key, None)
        self._inodes.take(spot)
        self._places.changed(place)
        if place.places.pop(spot.key, None):
            self._places.recent.clear()

    def _arrived(self, spot: DirEntry, path: str, is_dir: bool, inode: int | None) -> None:
        place = spot.place
        place.listing.loose[spot.key] = [Loose(spot.name, path, is_dir)]
        place.cached[spot.key] = None
        self._inodes.give(spot, inode)
        if is_dir:
            self._places.recent.clear()
        if spot.key in place.listing.whiteouts:
            with contextlib.suppress(OSError):  # the edit is done, and the tree is the same either way
                self._remove_whiteout(spot, path, is_dir)
        self._places.changed(place)

    def _remove_whiteout(self, spot: DirEntry, path: str, is_dir: bool) -> None:
        """Remove a whiteout that a new loose name has made needless."""
        if is_dir:
            self._disk.put(join(path, names.OPAQUE))
        elif (packed := self._packed.file(spot.path)) and packed.name != spot.name:
            return  # it keeps the packed spelling from showing
        for whiteout in spot.place.listing.whiteouts[spot.key]:
            self._disk.unlink(whiteout.path)
        del spot.place.listing.whiteouts[spot.key]

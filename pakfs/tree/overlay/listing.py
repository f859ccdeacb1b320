"""Read what one folder of an overlay holds. The tree and the scan both do it here, so they agree.

Several folders on disk whose names differ only in case are one folder. Links are never followed.
"""

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from pakfs.support.limits import MAX_NAME_BYTES
from pakfs.support.long_paths import reachable
from pakfs.tree.overlay import names, overlayfs
from pakfs.tree.overlay.overlayfs import is_device_whiteout
from pakfs.unreal.paths import fold, join


class Loose(NamedTuple):
    """A file or folder on disk. Its `path` starts at the overlay folder."""

    name: str
    path: str
    is_dir: bool


class Whiteout(NamedTuple):
    name: str  # of what it deletes
    path: str


_OnDisk = TypeVar("_OnDisk", Loose, Whiteout)


@dataclass(slots=True)
class LooseListing:
    """What a folder holds on disk, by folded name. Of several loose spellings, the first one counts."""

    loose: dict[str, list[Loose]] = field(default_factory=dict)
    whiteouts: dict[str, list[Whiteout]] = field(default_factory=dict)
    opaque: bool = False
    respelled: bool = False
    doubtful: dict[str, str] = field(default_factory=dict)  # a warning for each of these paths

    def folders(self, key: str) -> list[str]:
        """Return the paths on disk that make up a subfolder."""
        spellings = self.loose.get(key)
        return [each.path for each in spellings if each.is_dir] if spellings and spellings[0].is_dir else []

    def warnings(self, keys: Iterable[str] | None = None) -> Iterator[str]:
        """Yield a line, starting with its path, for each thing on disk that may not show as it is meant."""
        for path, warning in self.doubtful.items():
            yield f"{path}: {warning}"
        for first, *others in (
            self.loose.values() if keys is None else filter(None, map(self.loose.get, keys))
        ):
            for other in others:
                if not (first.is_dir and other.is_dir):
                    yield f"{other.path}: ignored, as {first.path} differs only in case; remove one"


def read_listing(directory: str, folders: Sequence[str]) -> LooseListing:
    listing = LooseListing()
    is_blind = overlayfs.may_hide_attributes(directory)
    for folder in folders:
        full = reachable(os.path.join(directory, folder))
        try:
            with os.scandir(full) as listed:
                entries = sorted(listed, key=lambda entry: entry.name)
            listing.opaque |= overlayfs.is_opaque(full)
        except (FileNotFoundError, NotADirectoryError):
            continue  # removed by hand a moment ago
        for entry in entries:
            is_dir = entry.is_dir(follow_symlinks=False)
            kind = stat.S_IFDIR if is_dir else stat.S_IFREG if entry.is_file(follow_symlinks=False) else 0
            try:
                _add(listing, folder, entry.name, entry.path, kind, is_blind)
            except FileNotFoundError:
                continue
    return listing


def update_listing(listing: LooseListing, directory: str, folder: str, changed: set[str]) -> bool:
    """Look again at some names of a folder that has one spelling. Tell whether that was enough."""
    if any(name.startswith(names.WHITEOUT * 2) or name in names.OPAQUE_MARKERS for name in changed):
        return False
    for name in changed:
        path, key = join(folder, name), fold(name)
        listing.doubtful.pop(path, None)
        _forget(listing.loose, key, path)
        _forget(listing.whiteouts, fold(name.removeprefix(names.WHITEOUT)), path)
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            full = os.path.join(directory, path)
            _add(listing, folder, name, full, stat.S_IFMT(os.lstat(full).st_mode), is_blind=False)
        listing.loose.get(key, []).sort()
    return True


def _forget(table: dict[str, list[_OnDisk]], key: str, path: str) -> None:
    if left := [item for item in table.get(key, ()) if item.path != path]:
        table[key] = left
    else:
        table.pop(key, None)


def _add(listing: LooseListing, folder: str, name: str, full: str, kind: int, is_blind: bool) -> None:
    """Enter one name in a listing. `is_blind` says that we cannot see overlayfs's attributes."""
    path = join(folder, name)
    deleted = None
    if names.is_reserved(name, at_top=not folder):
        listing.opaque |= name in names.OPAQUE_MARKERS
        listing.respelled |= name == names.RESPELLED
        if name.startswith(names.NAMED_INSIDE) and kind == stat.S_IFREG:
            with open(full, "rb") as marker:
                deleted = os.fsdecode(marker.read(MAX_NAME_BYTES))
        else:
            deleted = names.deleted_by(name)
    elif kind in (stat.S_IFDIR, stat.S_IFREG):
        overlayfs.refuse_incomplete(full)
        if is_blind and kind == stat.S_IFREG and overlayfs.is_all_hole(full):
            listing.doubtful[path] = overlayfs.MAY_BE_METACOPY
        listing.loose.setdefault(fold(name), []).append(Loose(name, path, kind == stat.S_IFDIR))
    elif is_device_whiteout(os.lstat(full)):
        deleted = name
        if is_blind and overlayfs.MAY_BE_REDIRECT not in listing.doubtful.values():
            listing.doubtful[path] = overlayfs.MAY_BE_REDIRECT
    else:
        listing.doubtful[path] = "ignored, as it is a link or a special file; put a copy in its place"
    if deleted and deleted not in (".", "..") and "/" not in deleted:
        listing.whiteouts.setdefault(fold(deleted), []).append(Whiteout(deleted, path))

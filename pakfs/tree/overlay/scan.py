"""The changes that an overlay folder holds, for a patch or a report. It needs no mount and writes nothing."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.support.errors import PakError, UsageError, log
from pakfs.support.long_paths import reachable
from pakfs.tree.base import Node
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.listing import read_listing
from pakfs.tree.overlay.metadata import Metadata, Original
from pakfs.tree.overlay.names import METADATA
from pakfs.unreal.paths import first_of, fold, join

_LEFT_OUT = (".git", METADATA)


@dataclass(slots=True)
class Changes:
    """What an overlay folder holds. Paths are sorted, and spelled as on disk."""

    files: dict[str, str] = field(default_factory=dict)  # the absolute path on disk of each
    deleted: list[str] = field(default_factory=list)  # each of a file or of a whole folder
    opaque: list[str] = field(default_factory=list)  # folders that hide what is packed under them
    folders: list[str] = field(default_factory=list)


class Deletions(NamedTuple):
    files: list[str]
    folders: list[str]  # whose files are not known
    opaque: list[str]  # folders that may hide something; fuse-overlayfs marks every new one so


def scan(directory: str | os.PathLike[str]) -> Changes:
    """Read an overlay folder, or an upper directory of overlayfs or fuse-overlayfs."""
    top = os.path.abspath(directory)
    os.scandir(top).close()  # raises if it is missing or no folder
    changes = Changes()
    pending = [("", [""], False, False)]
    while pending:
        path, on_disk, whited_out, covered = pending.pop()
        listing = read_listing(top, on_disk)
        for line in listing.warnings():
            log.warning("%s", os.path.join(top, line))
        if not covered and (whited_out or listing.opaque):
            changes.opaque.append(path)
            covered = True
        if not covered:
            markers = (spelled[0] for key, spelled in listing.whiteouts.items() if key not in listing.loose)
            changes.deleted += (join(path, marker.name) for marker in markers)
        for key, (loose, *_) in listing.loose.items():
            if key in _LEFT_OUT:
                continue
            inner, full = join(path, loose.name), os.path.join(top, loose.path)
            if loose.is_dir:
                changes.folders.append(inner)
                pending.append((inner, listing.folders(key), key in listing.whiteouts, covered))
            else:
                changes.files[inner] = reachable(full)
    files = dict(sorted(changes.files.items()))
    return Changes(files, sorted(changes.deleted), sorted(changes.opaque), sorted(changes.folders))


def deleted_files(
    changes: Changes, merged: MergedTree | None, metadata: Metadata | None, complete: bool = True
) -> list[str]:
    """Return the packed files that the overlay takes away, for which a patch needs delete records.

    `merged` is the game without the overlay. Where it is missing or not `complete`, the records have
    to do. A whiteout that nothing is known of is taken for a file's if its name has an extension.
    """
    gone = deletions(changes, merged, metadata, complete)
    cure = "mount the game with this overlay, and use the mount"
    if gone.folders:
        cause = "only the game's archives can say which files its deletion took away"
        raise UsageError(f"{gone.folders[0]}: {cause}; {cure}")
    if gone.opaque:
        cause = "taken for new, so the patch deletes nothing there"
        folders = first_of([f"{folder}/" for folder in gone.opaque])
        log.warning("%s: %s; if you emptied it, %s", folders, cause, cure)
    return gone.files


def deletions(
    changes: Changes, merged: MergedTree | None, metadata: Metadata | None, complete: bool = True
) -> Deletions:
    """As `deleted_files`, but return the folders that nothing is known of instead of objecting to them."""
    metadata = metadata or Metadata()
    files = set(map(fold, changes.files))
    # A file in place of a folder, or a folder in place of a file, hides it without a marker.
    hiding = {*map(fold, changes.deleted), *map(fold, changes.opaque), *files}
    folders = set(map(fold, changes.folders))
    hidden = {
        fold(path): path
        for path in metadata.games_paths()
        if fold(path) in folders or not hiding.isdisjoint(_with_parents(fold(path)))
    }
    if merged:
        entries = [entry for path in hiding for entry in merged.files_at(path)]
        entries += filter(None, map(merged.any_file, folders))
        hidden |= {fold(entry.path): entry.path for entry in entries}
    unknown, opaque = [], []
    if not merged or merged.errors or not complete:
        known = {step for key in hidden for step in _with_parents(key)} if merged else set()
        known |= {*metadata.originals, *metadata.hidden}
        opaque = [path for path in changes.opaque if fold(path) not in known]
        for path in changes.deleted:
            if fold(path) in known:
                continue
            if os.path.splitext(path)[1]:
                hidden[fold(path)] = path
            else:
                unknown.append(path)
    return Deletions(sorted(path for key, path in hidden.items() if key not in files), unknown, opaque)


def is_unchanged(path: str, file: str, metadata: Metadata | None, game: GameInstall | None = None) -> bool:
    """Tell whether the loose `file`, which shows at `path`, equals its recorded original or the game's."""
    original = metadata.originals.get(fold(path)) if metadata else None
    versions = game.versions(path, past_updates=original is not None) if game else []
    return _equals_record(file, original) or (
        bool(versions) and all(equals_packed(file, version) for version in versions)
    )


def equals_packed(file: str, packed: Node) -> bool:
    """Tell whether a file on disk has the contents of a packed one."""
    if os.path.getsize(file) != packed.size:
        return False
    try:
        with open(file, "rb") as data:
            return all(data.read(len(piece)) == piece for piece in packed.stream())
    except PakError:
        return False  # as without its key: the file then counts as an edit, which loses nothing


def _equals_record(file: str, original: Original | None) -> bool:
    if original is None or os.path.getsize(file) != original.size:
        return False
    if original.sha256:
        return _file_hash(file) == original.sha256
    # A pak's own hash of a file that is not compressed is the SHA-1 of its contents.
    return bool(original.stored_hash) and _file_hash(file, "sha1") == original.stored_hash


def _file_hash(file: str, kind: str = "sha256") -> str:
    with open(file, "rb") as data:
        return hashlib.file_digest(data, kind).hexdigest()


def _with_parents(path: str) -> Iterator[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]
    yield ""

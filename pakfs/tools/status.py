"""What an overlay changes, and where the game has moved on under it."""

import errno
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from pakfs.api import game as library
from pakfs.sources.live_mount import find_mount, read_live_mount
from pakfs.support.errors import PakError, UsageError, describe
from pakfs.tools.content import content_hash
from pakfs.tree.merged import merge
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.metadata import Metadata, Original, read_metadata
from pakfs.tree.overlay.packed import Packed, stored_hash
from pakfs.tree.overlay.scan import Changes, deletions, file_hash, is_unchanged, scan
from pakfs.unreal.paths import fold

_log = logging.getLogger("pakfs")


@dataclass(slots=True)
class Status:
    overlay: str
    sources: list[str]
    compared: bool = False  # with all of the game's archives; or else the metadata had to do
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # a folder whose files are not known ends in `/`
    unchanged: list[str] = field(default_factory=list)  # loose, but equal to their recorded originals
    game_changed: list[str] = field(default_factory=list)


def status(place: str, keys: Sequence[str] = (), key_files: Sequence[str] = ()) -> Status:
    """Report on an overlay folder, or on the overlay of a live mount."""
    live = read_live_mount(place)
    if live and not live.overlay:
        raise UsageError(f"{place}: this mount has no overlay, so nothing is edited; mount it with --overlay")
    directory = (live and live.overlay) or os.path.abspath(place)
    if not live:
        _require_overlay_folder(place)
    changes = scan(directory)
    metadata = read_metadata(directory) or Metadata()
    sources, relative = (live.sources, live.relative) if live else (metadata.sources, metadata.relative)
    report = Status(directory, sources)
    if not sources:
        _log.warning("%s: it records no game to compare with; mount one with this overlay first", place)
        return _fill(report, changes, metadata, None)
    try:
        game = library.open(sources, keys, directory, key_files=key_files, relative=relative)
    except (PakError, OSError) as error:
        if isinstance(error, OSError) and error.filename in key_files:
            raise
        _log.warning("%s (so the overlay is not compared with the game)", describe(error))
        return _fill(report, changes, metadata, None)
    with game:
        report.compared = not game.errors
        return _fill(report, changes, metadata, Packed(library.merged_of(game), metadata))


def _require_overlay_folder(place: str) -> None:
    if not os.path.exists(place):
        raise FileNotFoundError(errno.ENOENT, "no such overlay folder or mount", place)
    if not os.path.isdir(place):
        raise UsageError(f"{place}: it is not a folder; name an overlay folder or its mount")
    if mount := find_mount(place):
        raise UsageError(f"{place}: it lies inside a mount; name the mount itself, {mount[1]}")


def _fill(report: Status, changes: Changes, metadata: Metadata, packed: Packed | None) -> Status:
    for path, file in changes.files.items():
        original = metadata.originals.get(fold(path))
        games = _games_file(packed, path, file, original) if packed else None
        if is_unchanged(path, file, metadata):
            report.unchanged.append(path)
        elif original or games:
            report.changed.append(path)
        else:
            report.added.append(path)
        if packed and original and _differs(packed, games, original, report.compared):
            report.game_changed.append(path)
    files, folders, _ = deletions(changes, packed.merged if packed else None, metadata)
    for path in files:
        original = metadata.originals.get(fold(path))
        games = packed.games_file(path) if packed else None
        if original or games or not packed or not packed.is_only_own(path):
            report.deleted.append(path)
        if packed and original and games and _differs(packed, games, original, report.compared):
            report.game_changed.append(path)
    report.deleted = sorted(report.deleted + [f"{folder}/" for folder in folders])
    report.game_changed.sort()
    return report


def _games_file(packed: Packed, path: str, file: str, original: Original | None) -> Entry | None:
    """Return the game's file under a loose one. A patch that has this very edit is taken for the user's."""
    claims = [entry for entry in packed.claims(path) if entry.layer not in packed.own]
    while claims and (top := claims[-1]).layer.rank.is_patch and top.size == os.path.getsize(file):
        if (original and not _differs(packed, top, original, True)) or _hash(packed, top) != file_hash(file):
            break
        claims.pop()
    return next(iter(merge.winners(claims).values()), None)


def _differs(packed: Packed, games: Entry | None, original: Original, all_opened: bool) -> bool:
    if games is None:
        return all_opened
    if games.size != original.size:
        return True
    stored = stored_hash(games)
    if stored and stored == original.stored_hash:
        return False
    if original.sha256:  # the stored hash also changes when a file is only compressed otherwise
        return _hash(packed, games) not in (None, original.sha256)
    return bool(stored and original.stored_hash)


def _hash(packed: Packed, entry: Entry) -> str | None:
    try:
        return content_hash(packed.merged, entry).hex()
    except PakError as error:
        _log.warning("%s (so it is not compared)", error)
        return None

"""What an overlay changes, and where the game has moved on under it."""

import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pakfs.assets.views.kinds import kind_of_view
from pakfs.formats.content import FileContent
from pakfs.keys import KeyRing
from pakfs.sources.kinds import classify
from pakfs.sources.mappings import check_mappings
from pakfs.sources.session import OpenOptions, Session, open_session
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError, UsageError, describe, log
from pakfs.tree.merged import merge
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.metadata import Metadata, Original
from pakfs.tree.overlay.scan import Changes, deletions, equals_packed, is_unchanged, scan
from pakfs.unreal.engine import Engine
from pakfs.unreal.paths import fold


@dataclass(slots=True)
class Status:
    overlay: str
    sources: list[str]
    compared: bool = False  # with all of the game's archives; or else the metadata had to do
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # a folder whose files are not known ends in `/`
    unchanged: list[str] = field(default_factory=list)  # loose, but equal to the game's or to the original
    game_changed: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)  # the edited ones, which are among `changed` too
    errors: list[dict[str, str]] = field(default_factory=list)  # why views would not compile: path and reason


def status(place: str, keys: KeyRing, mappings: str | None = None, engine: Engine | None = None) -> Status:
    """Report on an overlay folder, or on the overlay of a live mount."""
    if os.path.isfile(place):
        raise UsageError(f"{place}: it is not a folder; name an overlay folder or its mount")
    folder = classify(place)
    if not os.path.exists(place):
        raise FileNotFoundError(errno.ENOENT, "no such overlay folder or mount", place)
    if folder.subfolder:
        raise UsageError(f"{place}: it lies inside a mount; name the mount itself, {folder.mount_root}")
    if folder.live and not folder.overlay:
        raise UsageError(f"{place}: this mount has no overlay, so nothing is edited; mount it with --overlay")
    directory = os.path.abspath(folder.overlay or place)
    changes, metadata = scan(directory), folder.metadata or Metadata()
    report = Status(directory, folder.sources)
    if folder.digests:
        return _fill_extracted(report, changes, folder.digests)
    if not (folder.sources and folder.origin):
        log.warning("%s: it records no game to compare with; mount one with this overlay first", place)
        return _fill(report, changes, metadata, None)
    mappings = check_mappings(mappings) if mappings else folder.mappings
    try:
        session = open_session(
            folder.sources,
            OpenOptions(
                keys, directory, folder.origin.relative, mappings=mappings, engine=engine or folder.engine
            ),
        )
    except (PakError, OSError) as error:
        log.warning("%s (so the overlay is not compared with the game)", describe(error))
        return _fill(report, changes, metadata, None)
    with session:
        report.compared = not session.merged.errors
        _fill(report, changes, metadata, GameInstall(session.merged, metadata.is_own_build))
        if any(map(kind_of_view, report.added)):
            _try_edits(report, changes, session)
        return report


def _fill_extracted(report: Status, changes: Changes, digests: Mapping[str, str]) -> Status:
    """Compare an extracted folder's files with the digests that `extract` noted."""
    extracted = {fold(path): digest for path, digest in digests.items()}
    for path, file in changes.files.items():
        if fold(path) not in extracted:
            report.added.append(path)
        elif extracted[fold(path)] == digest_of(FileContent(file, os.path.getsize(file)).pieces()):
            report.unchanged.append(path)
        else:
            report.changed.append(path)
    report.views = list(filter(kind_of_view, report.changed))
    return _fill(report, replace(changes, files={}), Metadata(), None)


def _try_edits(report: Status, changes: Changes, session: Session) -> None:
    """Compile the edited views as a build would, and keep only the verdicts."""
    from pakfs.tools.compiling import Compiler, History, find_sources

    files = {path: changes.files[path] for path in find_sources(report.added, session.merged)}
    sources = {path: FileContent(file, os.path.getsize(file)) for path, file in files.items()}
    compiler = Compiler(session.resolver, session.merged, History(report.overlay), report.deleted)
    for asset in compiler.compile_all(sources):
        report.views += {*asset.edited, *(path for path, _ in asset.problems)}
        report.unchanged += asset.unchanged
        report.errors += ({"path": path, "reason": reason} for path, reason in asset.problems)
        for path, warning in asset.warnings:
            log.warning("%s: %s", path, warning)
    report.added = [path for path in report.added if path not in sources]
    report.changed = sorted(report.changed + report.views)
    report.views.sort()
    report.unchanged.sort()


def _fill(report: Status, changes: Changes, metadata: Metadata, game: GameInstall | None) -> Status:
    files, folders, _ = deletions(changes, game.installed if game else None, metadata)
    for path in sorted([*changes.files, *files]):
        original, file = metadata.originals.get(fold(path)), changes.files.get(path)
        games = _games_file(game, path, file, original) if game else None
        if file and is_unchanged(path, file, metadata, game):
            report.unchanged.append(path)
        elif file:
            (report.changed if original or games else report.added).append(path)
        elif original or not game or game.claims(path) or not game.installed.claims(path):
            report.deleted.append(path)  # or else only the overlay's own builds have it
        if original and (original.is_outdated(games) if games else file and report.compared):
            report.game_changed.append(path)
    report.deleted = sorted(report.deleted + [f"{folder}/" for folder in folders])
    return report


def _games_file(game: GameInstall, path: str, file: str | None, original: Original | None) -> Entry | None:
    """Return the game's file at a path. A patch that has the very edit in `file` is taken for the user's."""
    claims = game.claims(path)
    while file and claims and (top := claims[-1]).layer.rank.is_patch and equals_packed(file, top):
        if original and not original.is_outdated(top):
            break
        claims.pop()
    return merge.winner(claims)

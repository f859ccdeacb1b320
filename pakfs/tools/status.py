"""What an overlay changes, and where the game has moved on under it."""

import errno
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pakfs.assets.views.kinds import kind_of_view
from pakfs.formats.content import BytesContent, Content, FileContent
from pakfs.sources.install import open_install
from pakfs.sources.kinds import NamedFolder, classify
from pakfs.sources.mappings import check_mappings
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError, UsageError, describe, log
from pakfs.tools.compiling import CompiledAsset
from pakfs.tools.diff.compare import Change
from pakfs.tools.history import MOST_EDIT_BYTES
from pakfs.tools.mod_resolver import ContentNode
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.stages.compile_edits import try_edits, warn_of
from pakfs.tools.packing.stages.complete_assets import complete_assets
from pakfs.tools.packing.stages.rename_copies import rename_copies
from pakfs.tree.base import Node
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.metadata import Metadata, Original
from pakfs.tree.overlay.scan import Changes, deletions, equals_packed, is_unchanged, scan
from pakfs.unreal.paths import fold, prefix_of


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
    views: list[str] = field(default_factory=list)  # the edited ones; also in `changed` or `added`
    errors: list[dict[str, str]] = field(default_factory=list)  # why views would not compile: path and reason


class Report(NamedTuple):
    status: Status
    notes: list[str]
    changes: list[Change]  # each file as it was and as it is, if they were asked for


def status(request: Request, with_changes: bool = False) -> Report:
    """Report on the `input` of a build: an overlay, the overlay of a live mount, or an extracted folder."""
    folder = _named_folder(request.input)
    if request.mappings:
        check_mappings(request.mappings)
    directory = os.path.abspath(folder.overlay or request.input)
    changes, metadata = scan(directory), folder.metadata or Metadata()
    sources = list(map(os.path.abspath, request.game)) or folder.sources
    report = Status(directory, sources)
    request = replace(request, input=directory, engine=request.engine or folder.engine)
    is_relative = bool(folder.origin and folder.origin.relative)
    if folder.digests:
        _fill_extracted(report, changes, folder.digests)
        is_needed = with_changes or any(map(kind_of_view, report.changed + report.added))
        sources = sources or list(folder.extracted_from)
        game = _open_game(request, sources) if is_needed else None
    else:
        game = _open_game(request, sources)
        below = game and (_open_game(request, sources, relative=True) if is_relative else game)
        report.compared = bool(below and below.is_complete and not below.installed.errors)
        _fill(report, changes, metadata, below)
    prefix = prefix_of(folder.origin.mount_point) if folder.origin and is_relative else ""
    on_disk = {path: changes.files[path] for path in report.added + report.changed}
    files = {prefix + path: FileContent(file, os.path.getsize(file)) for path, file in on_disk.items()}
    input = Input(replace(request, game=sources), folder, overlay=directory, prefix=prefix)
    mod = ModFiles(input, files, [prefix + path for path in report.deleted])
    assets = _try_edits(report, mod, game, with_changes) if game and files else []
    notes = [f"{path[len(prefix) :]}: {note}" for asset in assets for path, note in asset.notes]
    return Report(report, notes, list(_changes(report, mod, game, assets)) if with_changes else [])


def _named_folder(place: str) -> NamedFolder:
    if os.path.isfile(place):
        raise UsageError(f"{place}: it is not a folder; name an overlay folder or its mount")
    folder = classify(place)
    if not os.path.exists(place):
        raise FileNotFoundError(errno.ENOENT, "no such overlay folder or mount", place)
    if folder.subfolder:
        raise UsageError(f"{place}: it lies inside a mount; name the mount itself, {folder.mount_root}")
    if folder.live and not folder.overlay:
        raise UsageError(f"{place}: this mount has no overlay, so nothing is edited; mount it with --overlay")
    return folder


def _open_game(request: Request, sources: list[str], relative: bool = False) -> GameInstall | None:
    if not sources:
        cure = "name one with --game, or mount one with this overlay first"
        log.warning("%s: it records no game to compare with; %s", request.input, cure)
        return None
    try:
        return open_install(
            sources, request.keys, overlay=request.input, relative=relative, named=True, loose=True
        )
    except (PakError, OSError) as error:
        if request.game:
            raise
        log.warning("%s (so the folder is not compared with the game)", describe(error))
        return None


def _fill_extracted(report: Status, changes: Changes, digests: Mapping[str, str]) -> None:
    """Compare an extracted folder's files with the digests that `extract` noted."""
    extracted = {fold(path): digest for path, digest in digests.items()}
    for path, file in changes.files.items():
        content = FileContent(file, os.path.getsize(file))
        is_too_large = kind_of_view(path) and content.size > MOST_EDIT_BYTES
        if fold(path) not in extracted:
            report.added.append(path)
        elif is_too_large or extracted[fold(path)] != digest_of(content.pieces()):
            report.changed.append(path)
        else:
            report.unchanged.append(path)
    report.views = list(filter(kind_of_view, report.changed))
    _fill(report, replace(changes, files={}), Metadata(), None)


def _try_edits(report: Status, mod: ModFiles, game: GameInstall, keep_views: bool) -> list[CompiledAsset]:
    """Compile the edited views as a build would, and file each under its verdict."""
    try:
        mod = complete_assets(rename_copies(mod, game), game)
    except PakError as error:
        log.warning("%s (so the build would fail)", error)
    others, assets = try_edits(mod, game, keep_views)
    warn_of(assets, game)
    cut = len(mod.input.prefix)
    problems = [(path[cut:], reason) for asset in assets for path, reason in asset.problems]
    edited = {path[cut:] for asset in assets for path in asset.edited} | {path for path, _ in problems}
    unchanged = {path[cut:] for asset in assets for path in asset.unchanged}
    unchanged.update(path[cut:] for path, _ in others.skipped)
    report.errors = [{"path": path, "reason": reason} for path, reason in problems]
    new = {path[cut:] for asset in assets if asset.is_new for path in asset.edited}
    report.added = sorted(set(report.added) - edited - unchanged | new)
    report.changed = sorted({*report.changed, *edited} - unchanged - new)
    report.unchanged = sorted({*report.unchanged, *unchanged})
    report.views = sorted(edited)
    return assets


def _changes(
    report: Status, mod: ModFiles, game: GameInstall | None, assets: list[CompiledAsset]
) -> Iterator[Change]:
    """Yield the game's file or view, and the mod's, for each path that is added or changed."""
    views = {path: pair for asset in assets for path, pair in asset.views.items()}
    for path in report.added + report.changed:
        new: Content = mod.files[in_game := mod.input.prefix + path]
        old: Node | None = game.file(in_game, Role.GAME, Role.IN_DOUBT) if game else None
        if in_game in views:
            before, after = views[in_game]
            old, new = ContentNode(path, BytesContent(before)), BytesContent(after)
        elif not game and (kind := kind_of_view(path)) and kind.is_text:
            kept = mod.input.history.original(in_game)
            old = ContentNode(path, BytesContent(kept.text)) if kept else None
        yield Change(
            "changed" if old else "added", path, (path, old) if old else None, (path, ContentNode(path, new))
        )


def _fill(report: Status, changes: Changes, metadata: Metadata, game: GameInstall | None) -> None:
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


def _games_file(game: GameInstall, path: str, file: str | None, original: Original | None) -> Entry | None:
    """Return the game's file at a path. A patch that has the very edit in `file` is taken for the user's."""

    def is_users(entry: Entry) -> bool:
        return bool(file and equals_packed(file, entry) and (not original or original.is_outdated(entry)))

    return game.file_below(path, is_users)

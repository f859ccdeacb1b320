"""The things that can be compared. Each gives file nodes."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

from pakfs.assets.views.kinds import AS_STORED, kind_of_view, shows_stored
from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import NamedFolder, classify
from pakfs.sources.mappings import find_mappings
from pakfs.sources.session import OpenOptions, Session
from pakfs.sources.sidecar import NOTES
from pakfs.support.errors import UsageError
from pakfs.tools.snapshot import Snapshot, is_snapshot
from pakfs.tree.asset_files import find_asset
from pakfs.tree.base import FileAtPath, Node
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.files import LooseNode
from pakfs.tree.overlay.scan import deletions, scan
from pakfs.tree.overlay.tree import Overlay
from pakfs.unreal import paths
from pakfs.unreal.globs import PathTest
from pakfs.unreal.paths import prefix_of


class Side(NamedTuple):
    # A folder gives what a build would pack of it, and any file of a tool's name that the other side `has`.
    # It takes that side, and a test for the paths that will be compared.
    files: Callable[["Side", PathTest], Iterable[FileAtPath]]
    has: PathTest = lambda path: False  # whether an archive had this file or folder
    deleted: Sequence[str] | None = None  # the paths of its delete records; None if it cannot tell
    session: Session | None = None
    is_one_file: bool = False
    is_readable: bool = True  # a snapshot has only hashes of packages
    recorded: Mapping[str, Node] = MappingProxyType({})  # all of a snapshot's files, by folded path


def open_side(
    source: str, options: OpenOptions, open_game: Callable[[list[str]], Session], stack: ExitStack
) -> Side:
    """Open OLD or NEW. A mount, an overlay, an extraction and a folder with no archive count as loose."""
    if os.path.isfile(source) and is_snapshot(source):
        return _snapshot_side(Snapshot(stack.enter_context(open(source, "rb")), source), options)
    if os.path.isdir(source) and (folder := classify(source)).origin and not folder.subfolder:
        return _folder_side(source, folder, options)
    try:
        session = open_game([source])
    except FileNotFoundError as error:
        if error.filename != source or not os.path.isdir(source):
            raise
        return _folder_side(source, NamedFolder(), options)
    if os.path.isdir(source) and all(archive.is_loose for archive in session.merged.archives):
        return _folder_side(source, NamedFolder(), options)  # which also has its edited views
    has = session.tree.get
    return Side(
        lambda _, wanted: session.files_where(wanted),
        lambda path: has(path) is not None,
        session.deletions(),
        session,
        os.path.isfile(source),
    )


def kinds_in_snapshots(sources: Iterable[str]) -> frozenset[str]:
    """Return the kinds of view that all the snapshots among some sources have; empty if there are none."""
    recorded = []
    for source in sources:
        if os.path.isfile(source) and is_snapshot(source):
            with open(source, "rb") as file:
                recorded.append(frozenset(Snapshot(file, source, header_only=True).header.kinds) or AS_STORED)
    return frozenset.intersection(*recorded) if recorded else frozenset()


def pair_up(old: Side, new: Side) -> None:
    """Prepare two sides for decoding. An archive beside a folder is a mod, and decodes with that game."""
    if old.session and new.session:
        new.session.share_notices(old.session)
        if new.session.kinds and old.is_one_file != new.is_one_file:
            mod, game = (old.session, new.session) if old.is_one_file else (new.session, old.session)
            mod.resolver.fallback = game.resolver
    for session in filter(None, (old.session, new.session)):
        session.prepare_workers()


def _snapshot_side(snapshot: Snapshot, options: OpenOptions) -> Side:
    recorded = frozenset(snapshot.header.kinds) or AS_STORED
    if not options.views <= recorded:
        cause = f"the snapshot was made with --view {','.join(sorted(recorded))}"
        raise UsageError(f"{snapshot.name}: {cause}, and can be compared only in those views")

    def is_wanted(path: str) -> bool:
        kind = kind_of_view(path)
        return (
            kind.name in options.views
            if kind and kind.name in recorded
            else shows_stored(path, options.views)
        )

    respell = _respeller(snapshot.name, snapshot.header.origin, options.relative)
    files = [(respell(file.path), file) for file in snapshot.files if is_wanted(file.path)]
    deleted = snapshot.header.deleted
    return Side(
        lambda *_: files,
        lambda path: any(f"{listed}/".startswith(f"{path}/") for listed, _ in files),
        None if deleted is None else list(map(respell, deleted)),
        is_readable=False,
        recorded={paths.fold(respell(file.path)): file for file in snapshot.files},
    )


def _folder_side(directory: str, folder: NamedFolder, options: OpenOptions) -> Side:
    respell = _respeller(directory, folder.origin or Origin(relative=options.relative), options.relative)

    def is_other_view(path: str) -> bool:
        """Tell whether a path is a view that was not asked for. With no --view, an edit is a file."""
        kind, live = kind_of_view(path), folder.live
        if kind is None or kind.name in options.views:
            return False
        if options.views == AS_STORED and live and kind.name in live.views:
            return not (live.overlay and os.path.lexists(os.path.join(live.overlay, path)))
        return options.views != AS_STORED

    def files(other: Side, wanted: PathTest) -> Iterable[FileAtPath]:
        excluder = Excluder()
        excluder.game_has = lambda path: path not in NOTES and other.has(respell(path))
        nodes: dict[str, Node] = {}
        for path, file, status in excluder.list_folder(directory):
            if shows_stored(path, options.views) and (not is_other_view(path) or other.has(respell(path))):
                parent, name = os.path.split(os.path.realpath(file) if os.path.islink(file) else file)
                nodes[path] = LooseNode(name, parent, name, 0, status)
        if options.views != AS_STORED:
            nodes |= _views_in(directory, folder, options, other.session, lambda path: wanted(respell(path)))
        return [(respell(path), file) for path, file in nodes.items()]

    deleted = folder.deleted if folder.sidecar else None
    if folder.metadata and not folder.live:
        deleted = deletions(scan(directory), None, folder.metadata).files
    return Side(files, deleted=None if deleted is None else list(map(respell, deleted)))


def _views_in(
    directory: str, folder: NamedFolder, options: OpenOptions, game: Session | None, wanted: PathTest
) -> dict[str, Node]:
    """Return the views of loose packages, made with the other side's classes, blueprints and mappings."""
    mappings = (
        options.mappings or folder.mappings or find_mappings([directory]) or (game.mappings if game else None)
    )
    options = replace(options, mappings=mappings, engine=options.engine or folder.engine, overlay=None)
    top, nothing = os.path.realpath(directory), MergedTree([])
    spelled_alike = not folder.origin or folder.origin.relative == options.relative
    merged = game.merged if game and spelled_alike else nothing
    loose = Overlay(nothing, top)
    session = Session([], merged, Overlay(merged, top), options)
    session.share_notices(game)
    session.prepare_workers()

    def is_loose(path: str) -> bool:
        asset = find_asset(path, loose.get)
        return bool(asset.header if asset.is_package else asset.parts) and wanted(path)

    return {path: file for path, file in session.files_where(is_loose) if file.is_view}


def _respeller(source: str, origin: Origin, relative: bool) -> Callable[[str], str]:
    """Return what puts the mount point before a side's paths, or takes it off, to match `relative`."""
    if origin.relative == relative:
        return lambda path: path
    if origin.mount_point is None and relative:
        raise UsageError(f"{source}: --relative needs one archive, and this was made from several")
    prefix = prefix_of(origin.mount_point)
    if not relative:
        return lambda path: prefix + path
    folded = paths.fold(prefix)
    up = "../" * prefix.count("/")
    return lambda path: path[len(prefix) :] if paths.fold(path).startswith(folded) else up + path

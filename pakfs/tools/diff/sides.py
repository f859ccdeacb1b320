"""The things that can be compared: archives, folders of loose files and snapshots. Each gives file nodes."""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import NamedTuple

from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import classify
from pakfs.sources.session import Session
from pakfs.sources.sidecar import NOTES
from pakfs.support.errors import UsageError
from pakfs.tools.snapshot import Snapshot, is_snapshot
from pakfs.tree.base import FileAtPath
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.files import LooseNode
from pakfs.unreal import paths
from pakfs.unreal.mount_points import prefix_of

PathTest = Callable[[str], bool]


class Side(NamedTuple):
    # A folder gives what a build would pack of it, and any file of a tool's name that the other side `has`.
    files: Callable[[PathTest], Iterable[FileAtPath]]
    has: PathTest = lambda path: False  # whether an archive had this file or folder
    session: Session | None = None


def open_side(source: str, relative: bool, open_game: Callable[[str], Session], stack: ExitStack) -> Side:
    """A folder is loose if it is a mount or an overlay, was extracted into, or holds no archive."""
    if os.path.isfile(source) and is_snapshot(source):
        snapshot = Snapshot(stack.enter_context(open(source, "rb")), source)  # noqa: SIM115
        respell = _respeller(source, snapshot.origin, relative)
        files = [(respell(file.path), file) for file in snapshot.files]
        return Side(lambda _: files, lambda path: any(f"{one}/".startswith(f"{path}/") for one, _ in files))
    if os.path.isdir(source) and (folder := classify(source)).origin and not folder.subfolder:
        return _folder_side(source, _respeller(source, folder.origin, relative))
    try:
        session = open_game(source)
    except FileNotFoundError as error:
        if error.filename != source or not os.path.isdir(source):
            raise
        return _folder_side(source, lambda path: path)
    session.prepare_workers()
    return Side(lambda _: session.files(), lambda path: session.tree.get(path) is not None, session)


def _folder_side(directory: str, respell: Callable[[str], str]) -> Side:
    def files(other_has: PathTest) -> Iterable[FileAtPath]:
        excluder = Excluder()
        excluder.game_has = lambda path: path not in NOTES and other_has(respell(path))
        for path, file, status in excluder.list_folder(directory):
            folder, name = os.path.split(os.path.realpath(file) if os.path.islink(file) else file)
            yield respell(path), LooseNode(name, folder, name, 0, status)

    return Side(files)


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

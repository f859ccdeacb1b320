"""Tell which kind of input a folder is, and read it as that."""

import errno
import logging
import os
import stat
from dataclasses import replace

from pakfs.formats.content import FileContent
from pakfs.keys import KeyRing
from pakfs.sources.live_mount import LiveMount, find_mount
from pakfs.sources.origin import FOREIGN_SIDECAR_NAME, Sidecar, read_foreign_sidecar, read_sidecar
from pakfs.support.errors import UsageError
from pakfs.tools.packing.exclude import Excluder
from pakfs.tools.packing.folder import list_folder
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.model import Input, Request
from pakfs.tools.packing.mounted import list_mount
from pakfs.tools.packing.patch import read_patch
from pakfs.tree.overlay.metadata import Metadata, read_metadata

_log = logging.getLogger("pakfs")


def read_input(request: Request, keys: KeyRing, excluder: Excluder, method: str) -> Input:
    """`method` is the output's codec."""
    top = request.input
    if not stat.S_ISDIR(os.stat(top).st_mode):
        raise UsageError(f"{top}: INPUT must be a folder; to repack an archive, mount or extract it first")
    if mount := find_mount(top):
        # A level is honoured by compressing everything again.
        return _read_mount(request, *mount, keys, excluder, method if request.level is None else None)
    if metadata := read_metadata(top):
        origin = Sidecar(metadata.mount_point, metadata.relative, metadata.version)
        game = KnownGame(metadata.sources, keys, origin.relative, top)
        return read_patch(top, metadata, _without_own_builds(origin, game, metadata), game, excluder)
    noted = read_sidecar(top)
    if not noted and (noted := read_foreign_sidecar(top)):
        excluder.note = FOREIGN_SIDECAR_NAME
    if request.patch:
        return read_patch(top, None, noted, None, excluder)
    if noted:
        excluder.is_games = lambda path: _is_no_backup(os.path.join(top, path))
    listed = list_folder(top, excluder)
    return Input({path: FileContent(file, status.st_size) for path, file, status in listed}, noted)


def _is_no_backup(file: str) -> bool:
    """An editor's `a~` lies beside `a`. In an extracted folder, one that lies alone is the archive's."""
    name = os.path.basename(file)
    if not name.endswith("~") or name.startswith(".") or (name != "~" and os.path.lexists(file[:-1])):
        return False
    _log.warning("%s: packed, as no file lies beside it that it could be a backup of; see --exclude", file)
    return True


def _read_mount(
    request: Request,
    live: LiveMount,
    root: str,
    subfolder: str,
    keys: KeyRing,
    excluder: Excluder,
    copied_method: str | None,
) -> Input:
    if request.patch and not live.overlay:
        raise UsageError(f"{request.input}: the mount has no overlay, so no changes; mount it with --overlay")
    game = KnownGame(live.sources, keys, live.relative, live.overlay)
    metadata = read_metadata(live.overlay) if live.overlay else None
    origin = _without_own_builds(Sidecar(live.mount_point, live.relative, live.version), game, metadata)
    output = os.path.realpath(request.output)
    if live.overlay and output.startswith(root + "/"):
        excluder.add_output(live.overlay + output[len(root) :])
    start = subfolder and subfolder + "/"
    if request.patch and live.overlay:
        found = read_patch(live.overlay, metadata, origin, game, excluder, start)
    else:
        files = list_mount(live, root, subfolder, game, excluder, copied_method)
        found = Input(files, origin, game, subfolder=start)
    found.is_live = True
    return found


def _without_own_builds(origin: Sidecar, game: KnownGame, metadata: Metadata | None) -> Sidecar:
    """A game of one archive stays one after the user has installed the mod beside it."""
    if origin.mount_point is not None or metadata is None:
        return origin
    if game.merged.errors:  # as without the key; the mount that wrote the metadata could count the archives
        same_game = metadata.sources == game.sources
        return replace(origin, mount_point=metadata.mount_point) if same_game else origin
    archives = [layer.archive for layer in game.merged.layers if layer.archive.listings]
    theirs = [archive for archive in archives if not metadata.is_own_build(archive)]
    return replace(origin, mount_point=theirs[0].mount_point) if len(theirs) == 1 else origin


def refuse_source_as_output(request: Request, found: Input) -> None:
    sources = [request.like] if request.like else []
    if found.game:
        # Replacing the installed mod from its own overlay folder is the daily round.
        metadata = read_metadata(found.overlay) if found.overlay and not found.is_live else None
        archives = [layer.archive for layer in found.game.merged.layers]
        own = {archive.path for archive in archives if metadata and metadata.is_own_build(archive)}
        sources += [path for path in found.game.files() if path not in own]
    if os.path.exists(request.output) and any(
        os.path.exists(source) and os.path.samefile(source, request.output) for source in sources
    ):
        way_out = "write the pak elsewhere, and move it there once nothing is mounted"
        raise PermissionError(errno.EPERM, f"the build reads this archive; {way_out}", request.output)

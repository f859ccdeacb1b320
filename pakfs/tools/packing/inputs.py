"""Read a build's input, whatever its kind, into files and deletions by their paths in the game."""

import os
import stat
from dataclasses import replace

from pakfs.formats.content import FileContent
from pakfs.formats.names import with_slash
from pakfs.keys import KeyRing
from pakfs.sources.discovery import ARCHIVE_SUFFIXES, file_on_disk, is_zip
from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import NamedFolder, classify
from pakfs.support.errors import NotAnArchiveError, UsageError, log
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.mounted import list_archives, list_mount
from pakfs.tools.packing.outputs import files_named_like
from pakfs.tools.packing.placing import in_one_spelling
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.packing.response import is_response_file, read_response_file
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.scan import deleted_files, is_unchanged, scan
from pakfs.unreal.paths import fold, prefix_of


def read_input(request: Request, keys: KeyRing) -> Input:
    excluder = Excluder(request.exclude, files_named_like(request.output, bool(request.chunk)))
    found = Input({}, is_patch=request.patch)
    is_folder = stat.S_ISDIR(os.stat(file_on_disk(request.input)).st_mode)
    if is_folder:
        found.folder = classify(request.input)
    _open_games(request, keys, found)
    if not is_folder and is_response_file(request.input):
        read_response_file(request, found, excluder)
    elif not is_folder:
        _read_archive(request, keys, found, excluder)
    elif found.folder.live:
        _read_mount(request, found, excluder)
    elif found.folder.metadata:
        _read_changes(request.input, found, excluder)
    else:
        _read_folder(request, found, excluder)
    found.skipped += excluder.skipped
    present = set(map(fold, [*found.files, *found.deleted]))
    found.carried = [
        path for path in found.carried if fold(path) not in present and _is_wanted(path, found, excluder)
    ]
    _start_at_root(request, found)
    return found


def _open_games(request: Request, keys: KeyRing, found: Input) -> None:
    folder, output = found.folder, request.output
    found.origin = folder.origin
    if request.game:
        was_built = os.path.isdir(os.path.join(request.input, METADATA))
        home = folder.overlay or (request.input if was_built else None)
        found.game = KnownGame(request.game, keys, output=output, overlay=home, named=True)
    if not (folder.origin and (folder.live or folder.metadata)):
        return
    relative = folder.origin.relative
    if found.game and not folder.live and not relative:
        found.source = found.game
    else:
        found.source = KnownGame(
            folder.sources, keys, output=output, overlay=folder.overlay, relative=relative
        )
    found.game = found.game or (
        KnownGame(folder.sources, keys, output=output, overlay=folder.overlay) if relative else found.source
    )
    found.origin = _without_own_builds(folder.origin, found.source, folder)


def _without_own_builds(origin: Origin, source: KnownGame, folder: NamedFolder) -> Origin:
    """A game of one archive stays one after the user has installed the mod beside it."""
    metadata = folder.metadata
    if origin.mount_point is not None or metadata is None:
        return origin
    if (
        not source.is_complete
    ):  # as without the key; the mount that wrote the metadata could count the archives
        same_game = metadata.sources == source.sources
        return replace(origin, mount_point=metadata.origin.mount_point) if same_game else origin
    archives = [layer.archive for layer in source.layers if layer.archive not in source.recorded_builds]
    return replace(origin, mount_point=Origin.of(archives, False).mount_point)


def _read_archive(request: Request, keys: KeyRing, found: Input, excluder: Excluder) -> None:
    try:
        found.source = KnownGame([request.input], keys, named=True)
    except NotAnArchiveError:
        if fold(request.input).endswith(ARCHIVE_SUFFIXES) or is_zip(file_on_disk(request.input)):
            raise
        raise UsageError(
            f"{request.input}: INPUT must be a folder, an archive or a response file (.txt)"
        ) from None
    found.origin, found.is_archive = Origin.of(found.source.installed.archives, False), True
    found.files = list_archives(found.source, excluder)
    found.carried = found.source.installed.open_deletions()


def _read_folder(request: Request, found: Input, excluder: Excluder) -> None:
    top = request.input
    excluder.sidecar = found.folder.sidecar or excluder.sidecar
    found.carried = list(found.folder.deleted)
    if request.patch:
        _read_changes(top, found, excluder)
        return
    if found.origin:
        excluder.game_has = lambda path: _is_no_backup(os.path.join(top, path))
    found.files = {
        path: FileContent(file, status.st_size) for path, file, status in excluder.list_folder(top)
    }


def _is_no_backup(file: str) -> bool:
    """An editor's `a~` lies beside `a`. In an extracted folder, one that lies alone is the archive's."""
    name = os.path.basename(file)
    if not name.endswith("~") or name.startswith(".") or (name != "~" and os.path.lexists(file[:-1])):
        return False
    log.warning("%s: packed, as no file lies beside it that it could be a backup of; see --exclude", file)
    return True


def _read_mount(request: Request, found: Input, excluder: Excluder) -> None:
    mount, source = found.folder, found.source
    assert source is not None
    if request.patch and not mount.overlay:
        raise UsageError(f"{request.input}: the mount has no overlay, so no changes; mount it with --overlay")
    for output in map(os.path.realpath, files_named_like(request.output, bool(request.chunk))):
        if mount.overlay and output.startswith(mount.mount_root + "/"):
            excluder.add_output(mount.overlay + output[len(mount.mount_root) :])
    found.subfolder = mount.subfolder and mount.subfolder + "/"
    if request.patch and mount.overlay:
        _read_changes(mount.overlay, found, excluder)
        return
    found.carried = source.installed.open_deletions()
    if not (mount.live and mount.live.views):
        found.files = list_mount(mount, source, excluder)
        return
    # Views add files that are no part of the game, and hide or convert some that are.
    changes = Input({}, folder=mount, source=source, subfolder=found.subfolder)
    if mount.overlay:
        _read_changes(mount.overlay, changes, excluder)
    hidden = set(map(fold, [*changes.files, *changes.deleted]))
    packed = list_archives(source, excluder, mount.subfolder)
    found.files = {
        path: content for path, content in packed.items() if fold(path) not in hidden
    } | changes.files
    respell(found)


def _is_wanted(path: str, found: Input, excluder: Excluder) -> bool:
    return fold(path).startswith(fold(found.subfolder)) and not excluder.by_user(path)


def _read_changes(overlay: str, found: Input, excluder: Excluder) -> None:
    """Read an overlay, or any folder as if it were one."""
    metadata = found.folder.metadata
    # The game's paths are a plain folder's too, unless they start elsewhere.
    source = found.source or (None if found.origin and found.origin.relative else found.game)
    recorded = metadata.originals if metadata else {}
    excluder.game_has = lambda path: fold(path) in recorded or bool(source and source.has(path))
    changes = scan(overlay)
    changes.deleted = [path for path in changes.deleted if not excluder.by_user(path)]
    for path, file in changes.files.items():
        status = os.stat(file)
        if (
            _is_wanted(path, found, excluder)
            and not excluder.is_tool_file(path, path.rpartition("/")[2])
            and not excluder.is_git_setting(path)
            and not excluder.is_output(path, file, status)
        ):
            found.files[path] = FileContent(file, status.st_size)
            if is_unchanged(path, file, metadata):
                found.untouched.add(fold(path))
    merged = source.installed if source and source.layers else None
    deleted = deleted_files(changes, merged, metadata, complete=not source or source.is_complete)
    found.deleted = [path for path in deleted if _is_wanted(path, found, excluder)]
    found.overlay, found.is_patch = overlay, True
    respell(found)


def respell(found: Input) -> None:
    found.deleted = in_one_spelling(found.deleted)
    found.files = dict(
        zip(in_one_spelling(found.files, like=found.deleted), found.files.values(), strict=True)
    )


def _start_at_root(request: Request, found: Input) -> None:
    """Put the mount point in front of paths that lack it."""
    if found.origin is None and request.mount_point is not None:
        found.origin = Origin(with_slash(request.mount_point), relative=True)
    if found.origin is None or not found.origin.relative:
        return
    found.origin = replace(found.origin, relative=False)
    found.prefix = prefix = prefix_of(found.origin.mount_point)
    found.files = {prefix + path: content for path, content in found.files.items()}
    found.deleted = [prefix + path for path in found.deleted]
    found.carried = [prefix + path for path in found.carried]
    found.untouched = {fold(prefix) + path for path in found.untouched}
    found.subfolder = found.subfolder and prefix + found.subfolder

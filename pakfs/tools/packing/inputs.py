"""Read a build's input as the kind of folder that it is. Of an overlay, only the changes count."""

import errno
import os
import stat
from dataclasses import replace

from pakfs.formats.content import Content, FileContent
from pakfs.formats.pak.version import PakVersion
from pakfs.keys import KeyRing
from pakfs.sources.exclude import Excluder
from pakfs.sources.kinds import NamedFolder, classify
from pakfs.support.errors import UsageError, log
from pakfs.tools.packing.mounted import list_mount
from pakfs.tools.packing.request import Input, KnownGame, Request
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import Baseline, Metadata, read_metadata
from pakfs.tree.overlay.scan import deleted_files, is_unchanged, scan
from pakfs.unreal.paths import fold, join


def read_input(request: Request, keys: KeyRing, excluder: Excluder, method: str) -> Input:
    """`method` is the output's codec."""
    top = request.input
    if not stat.S_ISDIR(os.stat(top).st_mode):
        raise UsageError(f"{top}: INPUT must be a folder; to repack an archive, mount or extract it first")
    folder = classify(top)
    if folder.origin and (folder.live or folder.metadata):
        game = KnownGame(folder.sources, keys, folder.origin.relative, folder.overlay)
        origin = _without_own_builds(folder.origin, game, folder.metadata)
        if not folder.live:
            return read_patch(top, folder.metadata, origin, game, excluder)
        # A level is honoured by compressing everything again.
        return _read_mount(request, folder, origin, game, excluder, method if request.level is None else None)
    excluder.sidecar = folder.sidecar or excluder.sidecar
    if request.patch:
        return read_patch(top, None, folder.origin, None, excluder)
    if folder.origin:
        excluder.game_has = lambda path: _is_no_backup(os.path.join(top, path))
    listed = excluder.list_folder(top)
    return Input({path: FileContent(file, status.st_size) for path, file, status in listed}, folder.origin)


def _is_no_backup(file: str) -> bool:
    """An editor's `a~` lies beside `a`. In an extracted folder, one that lies alone is the archive's."""
    name = os.path.basename(file)
    if not name.endswith("~") or name.startswith(".") or (name != "~" and os.path.lexists(file[:-1])):
        return False
    log.warning("%s: packed, as no file lies beside it that it could be a backup of; see --exclude", file)
    return True


def _read_mount(
    request: Request,
    mount: NamedFolder,
    origin: Origin,
    game: KnownGame,
    excluder: Excluder,
    copied_method: str | None,
) -> Input:
    if request.patch and not mount.overlay:
        raise UsageError(f"{request.input}: the mount has no overlay, so no changes; mount it with --overlay")
    output = os.path.realpath(request.output)
    if mount.overlay and output.startswith(mount.mount_root + "/"):
        excluder.add_output(mount.overlay + output[len(mount.mount_root) :])
    start = mount.subfolder and mount.subfolder + "/"
    if request.patch and mount.overlay:
        found = read_patch(mount.overlay, mount.metadata, origin, game, excluder, start)
    else:
        found = Input(list_mount(mount, game, excluder, copied_method), origin, game, subfolder=start)
    found.is_live = True
    return found


def _without_own_builds(origin: Origin, game: KnownGame, metadata: Metadata | None) -> Origin:
    """A game of one archive stays one after the user has installed the mod beside it."""
    if origin.mount_point is not None or metadata is None:
        return origin
    if not game.is_complete:  # as without the key; the mount that wrote the metadata could count the archives
        same_game = metadata.sources == game.sources
        return replace(origin, mount_point=metadata.origin.mount_point) if same_game else origin
    return replace(origin, mount_point=Origin.of(Baseline(game.merged, metadata).archives, False).mount_point)


def refuse_source_as_output(request: Request, found: Input) -> None:
    sources = [request.like] if request.like else []
    if found.game:
        # Allow overwriting a pak that this overlay built earlier.
        metadata = read_metadata(found.overlay) if found.overlay and not found.is_live else None
        own = {archive.path for archive in Baseline(found.game.merged, metadata).own_builds}
        sources += [path for path in found.game.files() if path not in own]
    if os.path.exists(request.output) and any(
        os.path.exists(source) and os.path.samefile(source, request.output) for source in sources
    ):
        way_out = "write the pak elsewhere, and move it there once nothing is mounted"
        raise PermissionError(errno.EPERM, f"the build reads this archive; {way_out}", request.output)


def read_patch(
    overlay: str,
    metadata: Metadata | None,
    origin: Origin | None,
    game: KnownGame | None,
    excluder: Excluder,
    subfolder: str = "",
) -> Input:
    def wanted(path: str) -> bool:
        return fold(path).startswith(fold(subfolder)) and not excluder.by_user(path)

    recorded = metadata.originals if metadata else {}
    excluder.game_has = lambda path: fold(path) in recorded or bool(game and game.has(path))
    changes = scan(overlay)
    changes.deleted = [path for path in changes.deleted if not excluder.by_user(path)]
    files: dict[str, Content] = {}
    for path, file in changes.files.items():
        status = os.stat(file)
        if (
            not wanted(path)
            or excluder.is_tool_file(path, path.rpartition("/")[2])
            or excluder.is_git_setting(path)
        ):
            continue
        if is_unchanged(path, file, metadata):
            excluder.skipped.append((path, "unchanged"))
        elif not excluder.is_output(path, status):
            files[path] = FileContent(file, status.st_size)
    merged = game.merged if game and game.merged.layers else None
    deleted = filter(wanted, deleted_files(changes, merged, metadata, complete=not game or game.is_complete))
    spellings: dict[str, str] = {}
    deleted_paths = [_respell(path, spellings) for path in deleted]
    files = {_respell(path, spellings): content for path, content in files.items()}
    return Input(files, origin, game, deleted_paths, overlay, subfolder)


def needed_deletions(found: Input, output: str, version: PakVersion) -> list[str]:
    """A file that the user added and took back needs a record only if an older build of it stays."""
    metadata = read_metadata(found.overlay) if found.overlay and found.deleted else None
    if not (metadata and found.game):
        return found.deleted
    baseline = Baseline(found.game.merged, metadata)
    recorded = set(map(fold, metadata.games_paths()))

    def is_needed(path: str) -> bool:
        if fold(path) in recorded or not baseline.is_only_own(path):
            return True
        builds = {fold(os.path.basename(entry.layer.path)) for entry in baseline.merged.claims(path)}
        return version >= PakVersion.DELETE_RECORDS and builds != {fold(os.path.basename(output))}

    return list(filter(is_needed, found.deleted))


def _respell(path: str, spellings: dict[str, str]) -> str:
    """A loose folder overrides whatever its case, but a pak must have one spelling of each."""
    folder, _, name = path.rpartition("/")
    if folder and fold(folder) not in spellings:
        spellings[fold(folder)] = _respell(folder, spellings)
    return join(folder and spellings[fold(folder)], name)

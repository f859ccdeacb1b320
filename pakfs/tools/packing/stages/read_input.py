"""Read a build's input, whatever its kind, into files and deletions by their paths in the game."""

import os
import re
import stat
from dataclasses import replace
from functools import partial

from pakfs.assets.views.kinds import kind_of_view
from pakfs.formats.content import Content, FileContent
from pakfs.formats.names import with_slash
from pakfs.sources.discovery import ARCHIVE_SUFFIXES, file_on_disk, is_zip
from pakfs.sources.exclude import Excluder
from pakfs.sources.install import NO_GAME, all_files, open_install
from pakfs.sources.kinds import NamedFolder, classify
from pakfs.support.errors import NotAnArchiveError, UsageError, log
from pakfs.support.journal import mend
from pakfs.tools.packing.containers import pathless_chunks, warn_of_pathless
from pakfs.tools.packing.contents import EntryContent
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.names import files_named_like
from pakfs.tools.packing.response import is_response_file, read_response_file
from pakfs.tree.merged.install import GameInstall, Role
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.metadata import read_builds
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.scan import deleted_files, scan
from pakfs.unreal.paths import fold, is_game_path, prefix_of

_PROJECT_FILE = re.compile(r"readme|licen[cs]e|changelog|\.github/|\.vscode/")
_BACKUP_ENDING = re.compile(
    r"(?:[._-][0-9][0-9_.t-]*)?\.(?:bak|backup|bk|bkp|old|orig|rej|save|autosave|tmp)\.?[0-9]*$"
    r"|___jb_(?:old|tmp)___$|(?<=\.csv)#$"  # JetBrains' editors, and LibreOffice's lock
)


def read_input(request: Request) -> tuple[ModFiles, GameInstall]:
    """Return the input's files, and the game that they are for, which may have no archives."""
    if not request.dry_run:
        mend(request.output)  # it may lie among the game's archives
    excluder = Excluder(request.exclude, files_named_like(request.output, bool(request.chunk)))
    is_folder = stat.S_ISDIR(os.stat(file_on_disk(request.input)).st_mode)
    folder = classify(request.input) if is_folder else NamedFolder()
    request = replace(request, engine=request.engine or folder.engine)
    game, archives = _open_games(request, folder)
    excluder.earlier_outputs = read_builds(folder.overlay or request.input).builds if is_folder else ()
    subfolder = folder.subfolder and folder.subfolder + "/"
    input = Input(request, folder, archives, _origin(folder, archives), subfolder=subfolder)
    if not is_folder:
        mod = (read_response_file if is_response_file(request.input) else _read_archive)(input, excluder)
    elif folder.live:
        mod = _read_mount(input, excluder)
    elif folder.metadata:
        mod = _read_changes(input, request.input, archives, excluder)
    else:
        mod = _read_folder(input, game, excluder)
    present = set(map(fold, [*mod.files, *mod.deleted])) if mod.carried else ()
    carried = [
        path for path in mod.carried if fold(path) not in present and _is_wanted(path, input, excluder)
    ]
    mod = _start_at_root(replace(mod, carried=carried, skipped=excluder.skipped))
    return _without_authors_files(mod, game) if mod.input.is_patch and game.layers else mod, game


def _without_authors_files(mod: ModFiles, game: GameInstall) -> ModFiles:
    """Leave out a repository's own files at the top of the input, and editors' backups of views."""
    top = len(mod.input.subfolder or mod.input.prefix)
    own, backups = set(), set()
    for path in mod.files:
        inner = fold(path[top:])
        # A project or a folder of the game may be named so.
        if _PROJECT_FILE.match(inner) and not is_game_path(inner):
            if not game.tree(Role.GAME).get(path[: top + len(inner.partition("/")[0])]):
                own.add(path)
        elif (ending := _BACKUP_ENDING.search(inner)) and kind_of_view(inner[: ending.start()]):
            backups.add(path)
    backups = {path for path in backups if not game.file(path, Role.GAME)}
    return mod.without(own, "not for the game").without(backups, "an editor's backup of a view")


def _open_games(request: Request, folder: NamedFolder) -> tuple[GameInstall, GameInstall]:
    """Return the game, and the archives under a mount or overlay, with its spelling of the paths."""
    was_built = os.path.isdir(os.path.join(request.input, METADATA))
    home, replaced = folder.overlay or (request.input if was_built else None), [request.output]
    sources = request.game or folder.sources
    open_game = partial(open_install, keys=request.keys, replaced=replaced, overlay=home, loose=True)
    game = open_game(sources, named=bool(request.game))
    for archive in game.installed.archives:
        if archive.is_loose and os.path.samefile(archive.path, file_on_disk(request.input)):
            cause = "it is both INPUT and --game, so no edit can be told from the game"
            raise UsageError(f"{request.input}: {cause}; keep the edits in a folder of their own")
    if not (folder.origin and (folder.live or folder.metadata)):
        return game, NO_GAME
    if not (relative := folder.origin.relative) and not (request.game and folder.live):
        return game, game
    return game, open_game(folder.sources, relative=relative)


def _origin(folder: NamedFolder, archives: GameInstall) -> Origin | None:
    """Return a folder's origin. A game of one archive stays one after the mod is installed beside it."""
    origin, metadata = folder.origin, folder.metadata
    if origin is None or origin.mount_point is not None or metadata is None:
        return origin
    if archives.is_complete:
        others = [
            archive for archive in archives.installed.archives if archive not in archives.recorded_builds
        ]
        return replace(origin, mount_point=Origin.of(others, False).mount_point)
    # As without the key. The mount that wrote the metadata could count the archives.
    is_same_game = metadata.sources == folder.sources
    return replace(origin, mount_point=metadata.origin.mount_point) if is_same_game else origin


def _is_wanted(path: str, input: Input, excluder: Excluder) -> bool:
    return fold(path).startswith(fold(input.subfolder)) and not excluder.by_user(path)


def _read_archive(input: Input, excluder: Excluder) -> ModFiles:
    name = input.request.input
    try:
        archives = open_install([name], input.request.keys, named=True)
    except NotAnArchiveError:
        if fold(name).endswith(ARCHIVE_SUFFIXES) or is_zip(file_on_disk(name)):
            raise
        raise UsageError(f"{name}: INPUT must be a folder, an archive or a response file (.txt)") from None
    tree = archives.installed
    input = replace(input, archives=archives, origin=Origin.of(tree.archives, False), is_archive=True)
    files = _packed_files(input, excluder)
    pathless = {raw: chunk for layer in tree.layers for raw, chunk in pathless_chunks(layer)}
    for archive in tree.archives:
        archive.prepare_reads()
    return ModFiles(input, files, carried=tree.open_deletions(), pathless=pathless)


def _packed_files(input: Input, excluder: Excluder) -> dict[str, Content]:
    return {
        path: EntryContent(node)
        for path, node in all_files(input.archives, input.folder.subfolder)
        if isinstance(node, Entry) and not excluder.by_user(path)
    }


def _read_folder(input: Input, game: GameInstall, excluder: Excluder) -> ModFiles:
    top, origin, carried = input.request.input, input.origin, input.folder.deleted
    excluder.sidecar = input.folder.sidecar or excluder.sidecar
    if input.is_patch:
        # The game's paths are a plain folder's too, unless they start elsewhere.
        below = NO_GAME if origin and origin.relative else game
        return replace(_read_changes(input, top, below, excluder), carried=carried)
    if origin:
        excluder.game_has = lambda path: _is_no_backup(os.path.join(top, path))
    files = {path: FileContent(file, status.st_size) for path, file, status in excluder.list_folder(top)}
    return ModFiles(input, files, carried=carried)


def _is_no_backup(file: str) -> bool:
    """Tell whether an extracted `a~` is the archive's own. An editor's backup lies beside `a`."""
    name = os.path.basename(file)
    if not name.endswith("~") or name.startswith(".") or (name != "~" and os.path.lexists(file[:-1])):
        return False
    log.warning("%s: packed, as no file lies beside it that it could be a backup of; see --exclude", file)
    return True


def _read_mount(input: Input, excluder: Excluder) -> ModFiles:
    request, mount, archives = input.request, input.folder, input.archives
    for output in map(os.path.realpath, files_named_like(request.output, bool(request.chunk))):
        if mount.overlay and output.startswith(mount.mount_root + "/"):
            excluder.add_output(mount.overlay + output[len(mount.mount_root) :])
    if request.patch:
        if not mount.overlay:
            cause = "the mount has no overlay, so no changes; mount it with --overlay"
            raise UsageError(f"{request.input}: {cause}")
        return _read_changes(input, mount.overlay, archives, excluder)
    warn_of_pathless(archives, "to keep them, give the archives as INPUT")
    carried = archives.installed.open_deletions()
    if not (mount.live and mount.live.views):
        return ModFiles(input, _mounted_files(mount, archives.installed, excluder), carried=carried)
    # Views add files that are no part of the game, and hide or convert some that are.
    changes = (
        _read_changes(input, mount.overlay, archives, excluder) if mount.overlay else ModFiles(input, {})
    )
    hidden = set(map(fold, [*changes.files, *changes.deleted]))
    packed = {path: file for path, file in _packed_files(input, excluder).items() if fold(path) not in hidden}
    return ModFiles(input, {**packed, **changes.files}, carried=carried).respelled()


def _mounted_files(mount: NamedFolder, merged: MergedTree, excluder: Excluder) -> dict[str, Content]:
    """List a mount with no views. It says which files there are; the archives give the bytes if they can."""
    overlay, root, subfolder = mount.overlay, mount.mount_root, mount.subfolder
    loose = {fold(path): file for path, file in scan(overlay).files.items()} if overlay else {}
    excluder.game_has = lambda path: (
        not (overlay and os.path.lexists(f"{overlay}/{path}")) or merged.get(path) is not None
    )
    files: dict[str, Content] = {}
    unchecked = 0
    for path, mounted, status in excluder.list_folder(os.path.join(root, subfolder), subfolder):
        if file := loose.get(fold(path)):
            if not excluder.is_output(path, file, os.stat(file)):
                files[path] = FileContent(mounted, status.st_size)
        elif entry := _entry_behind(merged, path, status):
            files[path] = EntryContent(entry, mounted)
        else:
            files[path] = FileContent(mounted, status.st_size)
            unchecked += 1
    if unchecked:
        cause = "read with no hash check, as an archive needs a key, or has changed since it was mounted"
        cure = "to check them, pass the key or mount with --verify"
        log.warning("%s: %d of the files are %s; %s", root, unchecked, cause, cure)
    return files


def _entry_behind(merged: MergedTree, path: str, status: os.stat_result) -> Entry | None:
    """Return the entry that the mount shows at a path, unless there is reason to doubt it."""
    entry, failures = merged.winner(path), merged.failures
    if entry is None or (failures and failures[-1].rank > entry.layer.rank):
        return None
    return entry if (entry.size, entry.mtime_ns) == (status.st_size, status.st_mtime_ns) else None


def _read_changes(input: Input, overlay: str, below: GameInstall, excluder: Excluder) -> ModFiles:
    """Read an overlay, or any folder as if it were one over the archives `below`."""
    excluder.game_has = lambda path: bool(input.original(path) or below.file(path))
    changes = scan(overlay)
    changes.deleted = [path for path in changes.deleted if not excluder.by_user(path)]
    files = {}
    for path, file in changes.files.items():
        status = os.stat(file)
        if (
            _is_wanted(path, input, excluder)
            and not excluder.is_tool_file(path, path.rpartition("/")[2])
            and not excluder.is_git_setting(path)
            and not excluder.is_output(path, file, status)
        ):
            files[path] = FileContent(file, status.st_size)
    merged = below.installed if below.installed.layers else None
    deleted = deleted_files(changes, merged, input.folder.metadata, complete=below.is_complete)
    deleted = [path for path in deleted if _is_wanted(path, input, excluder)]
    return ModFiles(replace(input, overlay=overlay), files, deleted).respelled()


def _start_at_root(mod: ModFiles) -> ModFiles:
    """Put the mount point in front of paths that lack it."""
    origin, given = mod.input.origin, mod.input.request.mount_point
    if origin is None and given is not None:
        origin = Origin(with_slash(given), relative=True)
    if origin is None or not origin.relative:
        return mod
    prefix = prefix_of(origin.mount_point)
    moved = mod.moved(0, prefix)
    return replace(moved, input=replace(moved.input, origin=replace(origin, relative=False), prefix=prefix))

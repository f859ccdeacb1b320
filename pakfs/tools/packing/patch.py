"""An overlay folder as input: its files that differ from the game's, and its deletions."""

import os

from pakfs.formats.content import Content, FileContent
from pakfs.formats.pak.version import PakVersion
from pakfs.sources.exclude import Excluder
from pakfs.tools.packing.request import Input, KnownGame
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.baseline import Baseline
from pakfs.tree.overlay.metadata import Metadata, read_metadata
from pakfs.tree.overlay.scan import deleted_files, is_unchanged, scan
from pakfs.unreal.paths import fold, join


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

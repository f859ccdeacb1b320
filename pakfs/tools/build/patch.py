"""An overlay folder as input: its files that differ from the game's, and its deletions."""

import os

from pakfs.overlay.metadata import Metadata
from pakfs.overlay.scan import deleted_files, is_unchanged, scan
from pakfs.pak.writing.content import Content, FileContent
from pakfs.paths import fold, join
from pakfs.tools.build.exclude import Excluder
from pakfs.tools.build.game import KnownGame
from pakfs.tools.build.model import Input, Origin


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
    excluder.is_games = lambda path: fold(path) in recorded or bool(game and game.has(path))
    changes = scan(overlay)
    changes.deleted = [path for path in changes.deleted if not excluder.by_user(path)]
    files: dict[str, Content] = {}
    for path, file in changes.files.items():
        status = os.stat(file)
        if not wanted(path) or excluder.is_litter(path, path.rpartition("/")[2]):
            continue
        if is_unchanged(path, file, metadata):
            excluder.named.append((path, "unchanged"))
        elif not excluder.is_output(path, status):
            files[path] = FileContent(file, status.st_size)
    view = game.view if game and game.view.layers else None
    deleted = filter(wanted, deleted_files(changes, view, metadata))
    spellings: dict[str, str] = {}
    deleted_paths = [_respell(path, spellings) for path in deleted]
    files = {_respell(path, spellings): content for path, content in files.items()}
    return Input(files, origin, game, deleted_paths, overlay, subfolder)


def _respell(path: str, spellings: dict[str, str]) -> str:
    """A loose folder overrides whatever its case, but a pak must have one spelling of each."""
    folder, _, name = path.rpartition("/")
    if folder and fold(folder) not in spellings:
        spellings[fold(folder)] = _respell(folder, spellings)
    return join(folder and spellings[fold(folder)], name)

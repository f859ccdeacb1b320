"""Keep the mods that are installed in a game from passing for the game when sources are compiled.

Any of them may be an earlier build that nothing has recorded, as after a fresh clone, or a merge with one.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from pakfs.formats.archive import Archive
from pakfs.formats.content import Content
from pakfs.tools.compiling import Compiler
from pakfs.tools.packing.changes import GameParts, by_asset
from pakfs.tools.packing.game import KnownGame
from pakfs.tree.merged.layers import is_in_mod_folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.overlay.metadata import Baseline
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of

CompilerFor = Callable[[MergedTree], Compiler]


def made_from_replaced_mod(
    sources: Iterable[str], game: KnownGame, compiler_for: CompilerFor
) -> dict[str, str]:
    """Return the sources that started from a mod which this build replaces, each with that mod's path."""
    namesakes = game.earlier_builds - game.recorded_builds
    if not namesakes:
        return {}
    compiler = compiler_for(game.installed)
    return {
        path: entry.layer.path
        for path in sources
        if (entry := game.installed.winner(path.rpartition(".")[0])) and entry.archive in namesakes
        if compiler.started_from_game(path)
    }


def leave_out_unrelated_mods(
    sources: Mapping[str, Content], files: Mapping[str, Content], game: KnownGame, compiler_for: CompilerFor
) -> list[str]:
    """Take out of the game each mod that hides the asset of a source, unless the input builds on it.

    Return a warning for each archive that stays, though it may be a mod.
    """
    while True:
        compiler, baseline = compiler_for(game.merged), Baseline(game.merged, None)
        hiding: set[Archive] = set()
        doubtful: dict[Archive, list[str]] = defaultdict(list)
        needed = _completing(files, game.merged)
        for path, content in sources.items():
            entry = game.merged.winner(asset := path.rpartition(".")[0])
            if entry is None or (baseline.is_surely_games(entry) and not is_in_mod_folder(entry.layer)):
                continue
            is_new = game.merged.winner(asset, without={entry.archive}) is None
            if is_new or compiler.started_from_game(path) is not False:
                needed.add(entry.archive)
            elif is_in_mod_folder(entry.layer) or _has_edit(game.merged, compiler, path, content):
                hiding.add(entry.archive)
            else:
                doubtful[entry.archive].append(path)
        if not hiding - needed:
            return [
                f"{archive.path}: it is taken for a game update, so its changes to {first_of(paths)} are"
                " kept; if it is an earlier build or another mod, move it to a folder ~mods, and build again"
                for archive, paths in doubtful.items()
            ]
        game.leave_out(hiding - needed)


def _has_edit(game: MergedTree, compiler: Compiler, path: str, content: Content) -> bool:
    """Tell whether the installed asset has all of a source's edits already, as only a build of it would."""
    [asset] = compiler.compile_all({path: content})
    return bool(asset.edited) and all(
        (entry := game.winner(part)) and entry.sha256() == hashlib.sha256(data).digest()
        for part, data in asset.files.items()
    )


def _completing(files: Mapping[str, Content], game: MergedTree) -> set[Archive]:
    """Return the archives that the input's own packages need a part or a store entry of."""
    in_game = GameParts(game)
    return {
        entry.archive
        for paths in by_asset(path for path in files if split_part(path)[1]).values()
        for suffix, entry in in_game.of(paths[0]).items()
        if entry.chunk_id or suffix not in (split_part(path)[1] for path in paths)
    }

"""Keep the mods that are installed in a game from passing for the game when sources are compiled.

Any of them may be an earlier build that nothing has recorded, as after a fresh clone, or a merge with one.
"""

from collections.abc import Callable, Iterable, Mapping

from pakfs.formats.archive import Archive
from pakfs.formats.content import Content
from pakfs.tools.compiling import Compiler
from pakfs.tools.packing.changes import GameParts, by_asset
from pakfs.tools.packing.game import KnownGame
from pakfs.tree.merged.layers import is_in_mod_folder
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.packages import split_part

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
    sources: Iterable[str], files: Mapping[str, Content], game: KnownGame, compiler_for: CompilerFor
) -> None:
    """Take out of the game each mod that hides the asset of a source, unless the input builds on it."""
    while True:
        compiler = compiler_for(game.merged)
        hiding: set[Archive] = set()
        needed = _completing(files, game.merged)
        for path in sources:
            entry = game.merged.winner(asset := path.rpartition(".")[0])
            if entry and is_in_mod_folder(entry.layer):
                is_new = game.merged.winner(asset, without={entry.archive}) is None
                is_unrelated = not is_new and compiler.started_from_game(path) is False
                (hiding if is_unrelated else needed).add(entry.archive)
        if not hiding - needed:
            return
        game.leave_out(hiding - needed)


def _completing(files: Mapping[str, Content], game: MergedTree) -> set[Archive]:
    """Return the archives that the input's own packages need a part or a store entry of."""
    in_game = GameParts(game)
    return {
        entry.archive
        for paths in by_asset(path for path in files if split_part(path)[1]).values()
        for suffix, entry in in_game.of(paths[0]).items()
        if entry.chunk_id or suffix not in (split_part(path)[1] for path in paths)
    }

"""Find the mount point under which a mod's paths would be the game's."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from pakfs.formats.names import with_slash
from pakfs.formats.pak.writing.settings import DEFAULT_MOUNT_POINT
from pakfs.tree.merged.layers import Layer
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.paths import fold, is_game_path, is_machine_path, prefix_of


class Move(NamedTuple):
    mount_point: str
    surplus: str  # leading folders of the entries' names that have to go, with a slash
    paths: list[str]


def suggest_move(
    game: MergedTree, ignored: Collection[Layer], unmatched: list[Entry], total: int
) -> Move | None:
    """`unmatched` are those of the mod's `total` entries whose paths the game does not have."""
    nothing_matches = len(unmatched) == total
    misplaced = {entry for entry in unmatched if not _is_plausible(game, ignored, entry.path)}
    by_name = defaultdict(list)
    for entry in unmatched:
        if nothing_matches or entry in misplaced:
            by_name[fold(entry.name)].append(entry)
    votes: dict[tuple[str, str], dict[Entry, int]] = defaultdict(dict)
    for theirs in _game_files(game, ignored) if by_name else ():
        for entry in by_name.get(fold(theirs.name), ()):
            mount_point, surplus, depth = _align(entry, theirs)
            # A new file often has the name of one of the game's, so a name alone is weak evidence.
            if (depth > 1 or nothing_matches) if entry in misplaced else (depth > 1 and not surplus):
                votes[mount_point, surplus][entry] = depth
    convincing = [move for move, voters in votes.items() if len(voters) == total or misplaced & voters.keys()]
    best = max(convincing, key=lambda move: (len(votes[move]), sum(votes[move].values())), default=None)
    return best and Move(*best, sorted(entry.path for entry in votes[best]))


def _is_plausible(game: MergedTree, ignored: Collection[Layer], path: str) -> bool:
    """Tell whether a new file lies where the game could look for one."""
    parent = game.folder(path.rpartition("/")[0])
    if parent and any(part.layer not in ignored for part in parent.parts):
        return True
    pending = [top] if is_game_path(path) and (top := game.folder(path.partition("/")[0])) else []
    while pending:
        folder = pending.pop()
        if any(part.layer not in ignored for part in folder.parts):
            return True
        pending += folder.folders.values()
    return False


def _game_files(game: MergedTree, ignored: Collection[Layer]) -> Iterator[Entry]:
    """Yield the game's files, less those whose real place is known only when it runs."""
    layers = game.layers
    skipped = {*ignored, *(layer for layer in layers if is_machine_path(layer.archive.mount_point))}
    return (entry for entry in game.entries() if entry.layer not in skipped)


def _align(ours: Entry, theirs: Entry) -> tuple[str, str, int]:
    """Return the mount point and surplus that turn one path into the other, and how many names they share."""
    own_prefix = prefix_of(ours.archive.mount_point)
    names, wanted = ours.path.removeprefix(own_prefix).split("/"), theirs.path.split("/")
    depth = sum(takewhile(bool, map(eq, map(fold, reversed(names)), map(fold, reversed(wanted)))))
    surplus, front = ("".join(name + "/" for name in path[:-depth]) for path in (names, wanted))
    games_point = theirs.archive.mount_point or ""
    games_prefix = prefix_of(games_point)
    if games_point.startswith("../") and fold(front).startswith(fold(games_prefix)):
        return with_slash(games_point) + front[len(games_prefix) :], surplus, depth
    return DEFAULT_MOUNT_POINT + front, surplus, depth

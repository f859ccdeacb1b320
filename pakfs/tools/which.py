"""Say which archives have a path, which of them wins and why, or else which path was meant."""

import errno
from dataclasses import dataclass
from itertools import islice

from pakfs.formats.archive import DELETED
from pakfs.sources.session import Session
from pakfs.tree.base import Tree
from pakfs.tree.merged import merge
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal import paths

OVERLAY = "(overlay)"
_MOST_SEARCHED = 200_000


@dataclass(frozen=True, slots=True)
class Claimant:
    archive: str
    rank: int | None  # None for the overlay
    size: int | None  # None for a deletion
    deleted: bool
    wins: bool
    reason: str


@dataclass(frozen=True, slots=True)
class PathClaims:
    path: str
    winner: str | None  # None if the path is deleted
    archives: list[Claimant]  # the winner first


def which(tree: Tree, merged: MergedTree, path: str) -> PathClaims:
    """Return every archive that has a path, with why it wins or loses. `tree` may add an overlay."""
    claims = merged.claims("/".join(paths.split(path)))
    try:
        listed, shown = tree.find(path)
    except FileNotFoundError:
        if not claims:
            raise
        listed, shown = claims[-1].path, None
    if not claims and shown and shown.is_dir:
        raise IsADirectoryError(errno.EISDIR, "is a folder; name a file in it", listed or "/")
    if not claims and shown and shown.archive:  # a file that had to give its name to a folder
        parent = merged.folder(listed.rpartition("/")[0])
        claims = [entry for entry in (parent.files if parent else ()) if entry is shown]
    packed = merge.winner(claims)
    top = packed or (claims[-1] if claims else None)
    claimants = []
    if shown and not shown.is_dir and not shown.archive:
        claimants.append(
            Claimant(OVERLAY, None, shown.size, False, True, "a loose file overrides every archive")
        )
    elif packed and not shown:
        claimants.append(Claimant(OVERLAY, None, None, True, True, "deleted in the overlay"))
    overlaid = bool(claimants)
    claims.sort(key=lambda entry: entry is top)
    for entry in reversed(claims):
        assert top
        rank = entry.layer.rank
        outcome = "overridden by the overlay" if overlaid else _outcome(entry, top, claims)
        deleted = entry.size == DELETED
        size = None if deleted else max(entry.size, 0)
        wins = entry is top and not overlaid
        outcome += ", by its chunk id" * entry.by_id
        reason = f"{outcome} (rank {rank.reason})"
        claimants.append(Claimant(entry.layer.path, rank.value, size, deleted, wins, reason))
    return PathClaims(listed, None if claimants[0].deleted else claimants[0].archive, claimants)


def _outcome(entry: Entry, top: Entry, claims: list[Entry]) -> str:
    rank = entry.layer.rank.value
    if entry is top:
        if entry.size == DELETED:
            return "a delete record, which hides the path in lower ranks"
        rivals = [other for other in claims if other is not entry and other.size != DELETED]
        if any(other.layer.rank.value == rank for other in rivals):
            return "wins the tie, as its path sorts last"
        return "wins with the highest rank" if rivals else "wins as the only file"
    if entry.size == DELETED:
        return "a delete record, which does not hide files of equal or higher rank"
    if top.size == DELETED:
        return "hidden by the delete record"
    if entry.layer is top.layer:
        return "repeated later in the same archive"
    return "loses the tie, as its path sorts earlier" if rank == top.layer.rank.value else "outranked"


def with_suggestion(session: Session, path: str) -> FileNotFoundError:
    """Return the error for a path that the tree lacks."""
    names = paths.split(path)
    cure = _relative_hint(session, "/".join(names))
    if not cure:
        guess = _by_ending(session.tree, names) or _by_spelling(session.tree, names)
        guess = guess or _by_package_name(session, path)
        cure = f"did you mean {guess}?" if guess else "`pakfs list` shows the paths"
    return FileNotFoundError(errno.ENOENT, f"no such file in the archives; {cure}", path)


def _relative_hint(session: Session, path: str) -> str | None:
    """Tell if the path would be right with `--relative` switched."""
    prefix, tree = session.sole_prefix, session.tree
    if not prefix or (session.options.relative and not paths.fold(path).startswith(paths.fold(prefix))):
        return None
    other, switch = (path[len(prefix) :], "Without") if session.options.relative else (prefix + path, "With")
    if not tree.get(other):
        return None
    return f"did you mean {tree.find(other)[0]}? {switch} --relative, the path is right as it is"


def _by_package_name(session: Session, path: str) -> str | None:
    from pakfs.assets.references import nearest_packages

    names = nearest_packages(session.resolver, path.partition(".")[0]) if path.startswith("/") else []
    return names[0] if names else None


def _by_spelling(tree: Tree, names: list[str]) -> str | None:
    from difflib import get_close_matches

    node, spelled = tree.root, []
    for name in names:
        children = (
            {paths.fold(key): child for key, child in tree.children(node).items()} if node.is_dir else {}
        )
        close = get_close_matches(paths.fold(name), children, n=1)
        if not close:
            return None
        node = children[close[0]]
        spelled.append(node.name)
    return "/".join(spelled)


def _by_ending(tree: Tree, names: list[str]) -> str | None:
    """Find a file of the same name elsewhere, as when the mount point was left out."""
    from difflib import SequenceMatcher

    wanted = paths.fold("/".join(names))
    name = wanted.rpartition("/")[2]
    alike = [path for path, node in islice(tree.files(), _MOST_SEARCHED) if paths.fold(node.name) == name]
    return max(
        alike[:100], key=lambda path: SequenceMatcher(None, wanted, paths.fold(path)).ratio(), default=None
    )

"""Guess which path was meant."""

import errno
from itertools import islice

from pakfs.tree.base import Tree
from pakfs.unreal import paths

_MOST_SEARCHED = 200_000


def with_suggestion(tree: Tree, path: str) -> FileNotFoundError:
    """Return the error for a path that the tree lacks."""
    names = paths.split(path)
    guess = _by_ending(tree, names) or _by_spelling(tree, names)
    way_out = f"did you mean {guess}?" if guess else "`pakfs list` shows the paths"
    return FileNotFoundError(errno.ENOENT, f"no such file in the archives; {way_out}", path)


def _by_spelling(tree: Tree, names: list[str]) -> str | None:
    from difflib import get_close_matches

    node, found = tree.root, []
    for name in names:
        children = (
            {paths.fold(key): child for key, child in tree.children(node).items()} if node.is_dir else {}
        )
        close = get_close_matches(paths.fold(name), children, n=1)
        if not close:
            return None
        node = children[close[0]]
        found.append(node.name)
    return "/".join(found)


def _by_ending(tree: Tree, names: list[str]) -> str | None:
    """Find a file of the same name elsewhere, as when the mount point was left out."""
    from difflib import SequenceMatcher

    wanted = paths.fold("/".join(names))
    name = wanted.rpartition("/")[2]
    alike = [path for path, node in islice(tree.files(), _MOST_SEARCHED) if paths.fold(node.name) == name]
    return max(
        alike[:100], key=lambda path: SequenceMatcher(None, wanted, paths.fold(path)).ratio(), default=None
    )

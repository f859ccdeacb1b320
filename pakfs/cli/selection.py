"""The files that --filter selects."""

from collections.abc import Sequence

from pakfs.api.game import Game, matching
from pakfs.cli import messages
from pakfs.tree.base import Node


def selected(game: Game, filters: Sequence[str]) -> list[tuple[str, Node]]:
    files = list(matching(game, filters))
    if not files:
        warn_of_no_match(filters)
    return files


def total_size(files: Sequence[tuple[str, Node]]) -> int:
    return sum(node.size for _, node in files)


def warn_of_no_match(filters: Sequence[str]) -> None:
    if filters:
        messages.log.warning("no file matches %s; `pakfs list` shows the paths", " or ".join(filters))

"""Get a game's files ready for worker processes."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from pakfs.api.game import Game, merged_of

Item = TypeVar("Item")
_BATCH_BYTES = 2 << 20
_FILE_COST = 8 << 10  # what opening one file is worth in bytes


def in_batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> list[list[Item]]:
    """Group files, in order, into jobs of about equal work."""
    batches: list[list[Item]] = []
    load = _BATCH_BYTES
    for item in items:
        if load >= _BATCH_BYTES:
            batches.append([])
            load = 0
        batches[-1].append(item)
        load += size_of(item) + _FILE_COST
    return batches


def prepare(game: Game) -> None:
    """Choose each archive's key now, or every worker would try the keys, and warn, for itself."""
    for layer in merged_of(game).layers:
        for _ in layer.archive.obstacles():
            pass

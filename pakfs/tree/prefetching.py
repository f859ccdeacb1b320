"""What a mount's prefetchers of files and of views share: the order of a walk, and forked workers."""

import logging
import os
import signal
import warnings
from collections.abc import Callable, Iterator
from itertools import pairwise

from pakfs.support import tuning
from pakfs.support.storage import held_descriptors
from pakfs.tree.base import Node, Tree


def walk_on(tree: Tree, path: str, backwards: bool) -> Iterator[Node]:
    """Yield files and folders in the order in which a walk would meet them after the file at `path`."""

    def last_first(folder: Node) -> list[Node]:
        return list(tree.children(folder).values())[:: 1 if backwards else -1]

    while path:
        path, _, name = path.rpartition("/")
        nodes = last_first(tree.find(f"/{path}")[1])  # with the slash, no name is taken for a drive
        pending = nodes[: next((at for at, node in enumerate(nodes) if node.name == name), None)]
        while pending:
            yield (node := pending.pop())
            if node.is_dir:
                pending += last_first(node)


def fork_worker(serve: Callable[[], None], channel: int) -> int:
    """Run `serve` in a child that keeps only the descriptor `channel` and the archives'. Return its pid."""
    # The child may inherit a lock that another thread holds. It is then stuck, and readers do without it.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        if pid := os.fork():
            return pid
        try:
            _release_inherited(keep=[channel, *held_descriptors()])
            serve()
        finally:
            os._exit(0)


def kill_worker(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def _release_inherited(keep: list[int]) -> None:
    """Close the parent's files and reset its signals: its FUSE device would hang a killed mount."""
    tuning.after_fork()
    logging.disable()
    for number in (signal.SIGALRM, signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for kept, next_kept in pairwise(sorted([2, *keep, os.sysconf("SC_OPEN_MAX")])):
        if kept >= 2 and next_kept > kept + 1:
            os.closerange(kept + 1, next_kept)

"""Make the text views that a walk of a mount will ask for next, in forked workers.

A walk is taken to have begun once a few views were made in quick succession. It goes on for as long as its
batches are asked for. Workers see the archives alone, so a view of theirs counts only if the overlay has
replaced none of the files that it was made from.
"""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import NamedTuple, TypeGuard

from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import kind_of_view
from pakfs.assets.views.view import Made, View, WholeView
from pakfs.support import threads
from pakfs.support.errors import PakError, log
from pakfs.tree.base import Node, Tree
from pakfs.tree.decoded.node import ViewNode
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.prefetching import fork_worker, kill_worker, walk_on

_STARTS_AFTER = 4  # views, each made within `_GAP_SECONDS` of the one before
_GAP_SECONDS = 0.25
_LARGEST_BATCH = 16  # views
_BATCHES_A_WORKER = 2  # that a walk is ahead by
_MOST_WALKS = 4
_LONGEST_GAP = 500  # names with no view to make; then a walk ends, or a reader would wait for the whole game
_LARGEST_VIEW = 4 << 20
_IDLE_SECONDS = 20  # then a worker ends, and gives its memory back
_STUCK_SECONDS = 60
_Files = list[int]  # an asset's files by inode, with 0 for a loose one


class _Reply(NamedTuple):
    views: dict[str, tuple[_Files, Made]]  # by path
    imports: dict[str, _Files]  # the packages that the worker has newly opened, by name
    notices: list[str]


@dataclass(slots=True)
class _Batch:
    walk: Iterator[ViewNode]
    nodes: list[ViewNode]
    reply: "Future[dict[str, tuple[_Files, Made]]]"
    is_begun: bool = False


class NextViews:
    def __init__(self, tree: Tree, resolver: TreeResolver, decoder: Decoder) -> None:
        self._tree = tree
        self._resolver = resolver
        self._decoder = decoder
        self._lock = threading.Lock()
        self._workers: _Workers | None = None
        self._planned: dict[View, tuple[_Batch, ViewNode]] = {}
        self._batches: deque[_Batch] = deque()
        self._waiter = threads.ReadAheadWaiter()
        self._streak, self._last_path, self._last_time = 0, "", 0.0

    def make(self, view: WholeView) -> Made:
        """Return a view's bytes, from a worker if one has made them."""
        # A folder may be gone or damaged, the workers stopped meanwhile, or no process or thread to be had.
        with self._lock, suppress(OSError, PakError, RuntimeError):
            if planned := self._planned.pop(view, None):
                if not (batch := planned[0]).is_begun:
                    batch.is_begun = True
                    self._submit(batch.walk, min(2 * len(batch.nodes), _LARGEST_BATCH))
            elif isinstance(header := view.asset.header, Node):
                self._note_miss(header.path + view.suffix)
        if planned:
            batch, node = planned
            files, made = (self._waiter.result(batch.reply) or {}).pop(node.path, (None, None))
            if made and files == _files(node.parts):
                return made
        made = view.make()
        self._last_time = time.monotonic()
        return made

    def stop(self) -> None:
        """End the workers and drop what they made. The next walk starts new ones."""
        workers, self._workers, self._planned = self._workers, None, {}
        if workers:
            workers.close()

    def _note_miss(self, path: str) -> None:
        self._streak = self._streak + 1 if time.monotonic() < self._last_time + _GAP_SECONDS else 1
        backwards, self._last_path = path < self._last_path, path  # `rg` takes a listing from its end
        if self._streak < _STARTS_AFTER or not _is_text(path):
            return
        self._streak = 0
        if self._workers and time.monotonic() > self._workers.last_used + _IDLE_SECONDS / 2:
            self.stop()
        self._workers = self._workers or _Workers(self._resolver, self._decoder)
        walk = _views_to_make(walk_on(self._tree, path, backwards))
        for _ in range(_BATCHES_A_WORKER * threads.pool_size()):
            self._submit(walk, 2)

    def _submit(self, walk: Iterator[ViewNode], count: int) -> None:
        if not ((workers := self._workers) and workers.are_usable):
            return
        nodes = list(islice(walk, count))
        # A walk ends where it meets another. Listing may also have shown that an import has changed.
        if not nodes or nodes[0].view in self._planned or workers is not self._workers:
            return
        if len(self._batches) == _MOST_WALKS * _BATCHES_A_WORKER * threads.pool_size():
            for node in self._batches.popleft().nodes:
                self._planned.pop(node.view, None)
        self._batches.append(batch := _Batch(walk, nodes, workers.submit([node.path for node in nodes])))
        self._planned.update({node.view: (batch, node) for node in nodes})


def _is_text(path: str) -> bool:
    return bool((kind := kind_of_view(path)) and kind.is_text)


def _views_to_make(nodes: Iterator[Node]) -> Iterator[ViewNode]:
    """Yield the text views of packed assets that nobody has made yet, for as long as they lie close."""
    while view := next(filter(_is_to_make, islice(nodes, _LONGEST_GAP)), None):
        yield view


def _is_to_make(node: Node) -> TypeGuard[ViewNode]:
    return (
        isinstance(node, ViewNode) and not node.has_size and _is_text(node.path) and all(_files(node.parts))
    )


def _files(parts: Sequence[Node]) -> _Files:
    return [part.inode if part.archive else 0 for part in parts]


class _Workers:
    """A process for each core, and a thread to wait for each."""

    def __init__(self, resolver: TreeResolver, decoder: Decoder) -> None:
        # Until one ends, or imports a package that is not the one that the mount shows.
        self.are_usable = True
        self.last_used = time.monotonic()
        self._resolver = resolver
        self._pids: list[int] = []
        self._idle: SimpleQueue[Connection] = SimpleQueue()
        self._pool = ThreadPoolExecutor(threads.pool_size(), thread_name_prefix="pakfs-views")
        try:
            for _ in range(threads.pool_size()):
                ours, theirs = Pipe()
                with theirs:
                    serve = partial(_serve, resolver, decoder, theirs)
                    self._pids.append(fork_worker(serve, theirs.fileno()))
                self._idle.put(ours)
            threading.Thread(target=self._close_once_ended, name="pakfs-reaper", daemon=True).start()
        except (OSError, RuntimeError):
            self.close()
            raise

    def submit(self, paths: list[str]) -> "Future[dict[str, tuple[_Files, Made]]]":
        self.last_used = time.monotonic()
        return self._pool.submit(self._ask, paths)

    def _ask(self, paths: list[str]) -> dict[str, tuple[_Files, Made]]:
        channel = self._idle.get()
        try:
            channel.send(paths)
            reply: _Reply = channel.recv()
            for name, files in reply.imports.items() if self._resolver.watchers else ():
                if files != _files_of(self._resolver, name):
                    self.are_usable = False
        except (OSError, EOFError, PakError):
            self.are_usable = False
            return {}
        finally:
            self._idle.put(channel)
        for notice in reply.notices:
            log.warning("%s", notice)
        return reply.views if self.are_usable else {}

    def _close_once_ended(self) -> None:
        """Wait until the workers have ended, as idle ones do. Only `close` reaps, so it kills no stranger."""
        with suppress(ChildProcessError):  # `close` came first
            for pid in self._pids:
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        self.close()

    def close(self) -> None:
        self.are_usable = False
        pids, self._pids = self._pids, []
        for pid in pids:
            kill_worker(pid)
        self._pool.shutdown(wait=False)


def _files_of(resolver: TreeResolver, name: str) -> _Files:
    """Return an imported package's files. Asking for it by name has the mount watch it from now on."""
    asset = resolver.by_name(name)
    return _files(resolver.parts(asset.header)) if asset and isinstance(asset.header, Node) else []


def _serve(resolver: TreeResolver, decoder: Decoder, channel: Connection) -> None:
    """Answer each list of paths with a `_Reply`, until none has come for a while."""
    logging.disable(logging.NOTSET)
    log.handlers = [notices := BufferingHandler(1000)]
    imported: set[str] = set()
    if resolver.watchers:
        decoder.forget()
        resolver.leave_overlay(imported.add)
    while channel.poll(_IDLE_SECONDS):
        paths = channel.recv()
        signal.alarm(_STUCK_SECONDS)
        views = {path: made for path in paths if (made := _make(resolver, decoder, path))}
        imports = {name: _files_of(resolver, name) for name in list(imported)}
        channel.send(_Reply(views, imports, [record.getMessage() for record in notices.buffer]))
        notices.flush()
        imported.clear()
        signal.alarm(0)


def _make(resolver: TreeResolver, decoder: Decoder, path: str) -> tuple[_Files, Made] | None:
    """Make one view. A reader will meet any error itself."""
    kind, header = kind_of_view(path), resolver.file(path.rpartition(".")[0])
    if not (kind and header):
        return None
    with suppress(PakError, OSError):
        for view in decoder.viewer(kind).find(resolver.asset_of(header)):
            if isinstance(view, WholeView) and len((made := view.make()).data) <= _LARGEST_VIEW:
                return _files(resolver.parts(header, kind.reads_bulk)), made
    return None

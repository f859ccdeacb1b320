"""Edits to views. The first one copies the view into the overlay, where it is a plain file from then on."""

import errno
import os
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple
from weakref import WeakSet

from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS, Kind, asset_of_view, kind_of_view, shows_packages, shows_stored
from pakfs.support.atomic import temporary_name
from pakfs.support.errors import PakError
from pakfs.tree.asset_files import find_asset
from pakfs.tree.base import FILE_MODE, WRITING, Handle, Node, Tree, os_error
from pakfs.tree.decoded.node import ViewNode
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.decoded.tree import DecodedTree, FollowingHandle
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import join

# `mv` from another disk, and some editors, remove a file and then create it with O_EXCL.
_GONE_SECONDS = 0.5
# `rm *` comes to a view after its asset, and would complain that the view is gone.
_LINGER_SECONDS = 0.4
_NEXT_INODE = 1 << 40  # above the bits that tell an asset's views apart
_PACKAGES_STAY = (
    "a removed folder keeps the packages that this mount hides; to delete them, add raw to --view"
)
_Originals = Mapping[ViewNode, bytes | None]


def _original_of(view: ViewNode) -> bytes | None:
    if kind_of_view(view.path):
        with suppress(PakError):  # a view that cannot be read can still be replaced
            return view.view.original()
    return None


def _by_path(folder: str, views: Iterable[ViewNode]) -> dict[str, ViewNode]:
    """Key a folder's views by their paths as they show. Their own `path` may differ from that in case."""
    return {join(folder, view.name): view for view in views}


class _Removal(NamedTuple):
    until: float
    was_edited: bool


class _Lingering(Node):
    """A view whose asset has just been removed."""

    is_dir, mode, links, size = False, FILE_MODE, 1, 0

    def __init__(self, view: Node) -> None:
        self.name, self.path, self.inode, self.mtime_ns = view.name, view.path, view.inode, view.mtime_ns

    def read(self, offset: int, size: int) -> bytes:
        raise os_error(errno.ENOENT, self.path)


class WritableDecodedTree(DecodedTree):
    """Lets views be edited. Removing one takes its edit back, and the game's view soon shows again."""

    writable = True

    def __init__(self, lower: Tree, views: frozenset[str], resolver: TreeResolver, decoder: Decoder) -> None:
        super().__init__(lower, views, resolver, decoder)
        self._editing = threading.RLock()
        self._handles: WeakSet[FollowingHandle] = WeakSet()
        self._removed: dict[str, _Removal] = {}
        self._hides_packages = not shows_packages(views)
        self._dismissed: set[str] = set()  # removed, and so no obstacle to `rmdir` though they show again
        self._lingering: dict[str, _Lingering] = {}
        self._linger_until = 0.0
        self._given_away: set[int] = set()  # inodes

    def children(self, folder: Node) -> Mapping[str, Node]:
        """List views first, so that `rm -r` meets each while its asset is still there."""
        nodes = super().children(folder)
        views = {name: node for name, node in nodes.items() if isinstance(node, ViewNode)}
        ordered = views | dict(nodes)
        if not self._removed:
            return ordered
        parent = self._listed_path(folder)
        return {
            name: node for name, node in ordered.items() if not self._seems_gone(join(parent, name), node)
        }

    def lookup(self, path: str) -> Node:
        try:
            node = super().lookup(path)
        except FileNotFoundError:
            if time.monotonic() < self._linger_until and (lingering := self._lingering.get(path)):
                return lingering
            raise
        if self._seems_gone(path, node):
            raise os_error(errno.ENOENT, path)
        return node

    def open(self, path: str, flags: int) -> Handle:
        if flags & WRITING:
            self._copy_up(path, empty=bool(flags & os.O_TRUNC))
            return self.kernel.open_file(path, self.lower.open(path, flags))
        handle = super().open(path, flags)
        if isinstance(handle, FollowingHandle):
            with self._lock:
                self._handles.add(handle)
        return handle

    def create(self, path: str, flags: int, mode: int) -> Handle:
        originals = self._original_at(path)
        with self._editing:
            self._expect_file(path, originals)
            return self.lower.create(path, flags, mode)

    def mkdir(self, path: str, mode: int) -> None:
        with self._editing:
            self._dismissed.discard(path)
            if self._is_gone(path) and (folder := self.lower.get(path)) and folder.is_dir:
                del self._removed[path]  # it only seemed to be gone
            else:
                self.lower.mkdir(path, mode)

    def rmdir(self, path: str) -> None:
        """Remove a folder. One that holds hidden packages only seems to go, and soon shows again."""
        try:
            self.lower.rmdir(path)
        except OSError as error:
            if error.errno != errno.ENOTEMPTY or not self._hides_packages:
                raise
            shown = {join(path, name) for name in super().children(self.lower.lookup(path))}
            with self._editing:
                if not shown <= self._dismissed:
                    raise
                self._dismissed -= shown
                self._dismiss(path, was_edited=False)
            self.decoder.say_once(_PACKAGES_STAY)

    def unlink(self, path: str) -> None:
        with self._editing:
            self._forget_removals()
            node = self.lookup(path)
            if self._lingering.pop(path, None) is node:
                self._linger({})
            elif isinstance(node, ViewNode) and kind_of_view(path):
                self._note_removal(path, was_edited=False)
            else:
                views = self._views_beside(path)
                self._copy_up(path)  # of a legacy pair, the other half must stay
                self.lower.unlink(path)
                self._note_removal(path, was_edited=True)
                self._linger(views)

    def rename(self, old: str, new: str, replace: bool = True) -> None:
        with suppress(FileNotFoundError):
            if not replace and self.lookup(new):
                raise os_error(errno.EEXIST, new)
        self._copy_up(old)
        is_dir = self.lookup(old).is_dir
        if kind_of_view(old) or kind_of_view(new) or split_part(new)[1]:
            originals = self._original_at(new)
            with self._editing:
                if not is_dir:
                    self._expect_file(new, originals)
                self.lower.rename(old, new, replace)
                self._note_removal(old, was_edited=True)
        else:  # a folder can take long, and others need not wait
            self.lower.rename(old, new, replace)
        self.kernel.renamed_to(new, is_dir)

    def truncate(self, path: str, size: int) -> None:
        self._copy_up(path, empty=not size)
        self.lower.truncate(path, size)

    def chmod(self, path: str, mode: int) -> None:
        if not self.view_at(path) or mode & 0o7777 != FILE_MODE & 0o7777:
            self._copy_up(path)
            self.lower.chmod(path, mode)

    def set_times(self, path: str, atime_ns: int | None, mtime_ns: int | None) -> None:
        if mtime_ns is not None:
            self._copy_up(path)
            self.lower.set_times(path, atime_ns, mtime_ns)

    def sync_folder(self, path: str) -> None:
        self.lower.sync_folder(path)

    def _copy_up(self, path: str, empty: bool = False) -> None:
        """Make the view at a path a file of the overlay. Both halves of a legacy pair go together.

        `empty` spares making a view that is about to be overwritten.
        """
        if not (path and (first := self.view_at(path))):
            return
        folder = path.rpartition("/")[0]
        # Decoding comes before the lock, for which every other edit waits.
        made, originals = [] if empty else list(first.stream()), {first: _original_of(first)}
        with self._editing:
            parts = find_asset(path, self.get).parts.values() if split_part(path)[1] else [self.get(path)]
            # The header goes last: once it is loose, the package is no Zen one and has no such view.
            views = _by_path(folder, (view for view in reversed([*parts]) if isinstance(view, ViewNode)))
            contents = [made if view is first else list(view.stream()) for view in views.values()]
            for (target, view), content in zip(views.items(), contents, strict=True):
                self._keep_original(view, originals)
                if self.lower.get(target):  # the Zen package
                    draft = join(folder, temporary_name())
                    self.lower.install(draft, content, view.mtime_ns, view.inode)
                    self.lower.rename(draft, target)
                else:
                    self.lower.install(target, content, view.mtime_ns, view.inode)
                self.kernel.spoil(target)
                self._given_away.add(view.inode)
                self._dismissed.discard(target)
                self._renumber(view)
            with self._lock:
                handles = list(self._handles)
            for handle in handles:
                if handle.path in views:
                    handle.follow()

    def _find(self, listed: Node, parts: list[Node], kinds: list[Kind]) -> dict[Kind, Sequence[ViewNode]]:
        nodes = super()._find(listed, parts, kinds)
        for view in chain.from_iterable(nodes.values()):
            self._renumber(view)
        return nodes

    def _renumber(self, view: ViewNode) -> None:
        """Give a view a new inode if a copy, for Vim's sake, took its own: `diff` would call them equal."""
        while view.inode in self._given_away:
            view.inode += _NEXT_INODE

    def _expect_file(self, path: str, originals: _Originals) -> None:
        """Get ready for a new file that may take a view's place."""
        if not shows_stored(path, self._views):
            raise PermissionError(errno.EPERM, "this mount hides packages; add raw to its --view", path)
        self._forget_removals()
        removal = self._removed.pop(path, None)
        self.kernel.spoil(path)
        self._lingering.pop(path, None)
        self._dismissed.discard(path)
        view = None
        with suppress(FileNotFoundError):
            view = self.view_at(path)
        if view and not kind_of_view(path):
            self._copy_up(path)
        elif view and not (removal and removal.was_edited):  # or else it goes on from the same original
            self._keep_original(view, originals)

    def _original_at(self, path: str) -> _Originals:
        """Work out, before the lock is taken, the original that a new file at this path may need."""
        with suppress(FileNotFoundError):
            if kind_of_view(path) and isinstance(view := super().lookup(path), ViewNode):
                return {view: _original_of(view)}
        return {}

    def _keep_original(self, view: ViewNode, originals: _Originals) -> None:
        if kind_of_view(view.path):
            self.lower.keep_original(view.path, originals[view] if view in originals else _original_of(view))

    def _is_gone(self, path: str) -> bool:
        removal = self._removed.get(path)
        return removal is not None and time.monotonic() < removal.until

    def _seems_gone(self, path: str, node: Node) -> bool:
        return bool(self._removed) and (node.is_dir or isinstance(node, ViewNode)) and self._is_gone(path)

    def _note_removal(self, path: str, was_edited: bool) -> None:
        if asset_of_view(path):
            self._dismiss(path, was_edited)

    def _dismiss(self, path: str, was_edited: bool) -> None:
        self._removed.pop(path, None)  # which keeps them in order of time
        self._removed[path] = _Removal(time.monotonic() + _GONE_SECONDS, was_edited)
        if self._hides_packages:
            self._dismissed.add(path)

    def _forget_removals(self) -> None:
        while self._removed and not self._is_gone(path := next(iter(self._removed))):
            del self._removed[path]

    def _views_beside(self, path: str) -> dict[str, ViewNode]:
        """Return the views that may vanish with a stored file."""
        folder, _, name = path.rpartition("/")
        beside = partial(self.lower.child, self.lower.lookup(folder))
        assets = find_asset(name, beside).paths.values()
        names = (asset + added for asset in assets for kind in KINDS.values() for added in kind.suffixes)
        views = (self._view_named(name, beside, beside(name)) for name in names)
        return _by_path(folder, filter(None, views))

    def _linger(self, views: dict[str, ViewNode]) -> None:
        """Keep a removed asset's views while removals keep coming: `rm` may take files in any order."""
        if time.monotonic() >= self._linger_until:
            self._lingering = {}
        self._lingering |= {path: _Lingering(view) for path, view in views.items() if not self._is_gone(path)}
        self._linger_until = time.monotonic() + _LINGER_SECONDS

"""A tree with views beside its assets. This part only reads."""

import copy
import errno
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

from pakfs.assets.package import may_have_class
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS, RAW, Kind, kind_of_view, shows_stored
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError, root_cause
from pakfs.tree.base import WRITING, Handle, Node, Space, Tree, os_error
from pakfs.tree.decoded.imports import WatchedImports
from pakfs.tree.decoded.kernel_cache import KernelCache
from pakfs.tree.decoded.node import ViewNode
from pakfs.tree.decoded.resolver import Beside, TreeResolver
from pakfs.unreal.globs import PathTest
from pakfs.unreal.packages import HEADER_SUFFIXES, is_package, split_part
from pakfs.unreal.paths import fold, join

if TYPE_CHECKING:
    from pakfs.tree.decoded.next_views import NextViews

_NODE_BYTES = 24 << 20  # for the nodes of views, which keep their sizes
_BYTES_A_VIEW = 1200


class DecodedTree(Tree):
    """Adds views to the tree below. A view shows only where that has no file of its name."""

    is_slow = True

    def __init__(self, lower: Tree, views: frozenset[str], resolver: TreeResolver, decoder: Decoder) -> None:
        self.lower = lower
        self.changes = lower.changes
        self._views = views
        self._kinds = [kind for kind in KINDS.values() if kind.name in views]
        self._in_place = next((kind for kind in self._kinds if not kind.suffixes), None)
        self._resolver = resolver
        self._imports = WatchedImports(resolver) if lower.changes else None
        self.decoder = decoder
        self._nodes: Cache[Sequence[ViewNode]] = Cache(_NODE_BYTES)
        # A short cut to the views of folders that nothing lies over, which is most of a game.
        self._packed: WeakValueDictionary[tuple[str, int], Node] = WeakValueDictionary()
        self._lock = threading.Lock()
        self.kernel = KernelCache()
        self._next_views: NextViews | None = None
        self._wanted: PathTest | None = None

    def narrowed(self, wanted: PathTest) -> Self:
        """Return this tree for a walk that drops other paths: it opens no asset in search of their views."""
        narrow = copy.copy(self)
        narrow._wanted = wanted
        return narrow

    @property
    def root(self) -> Node:
        return self.lower.root

    def prepare_workers(self) -> None:
        for kind in self._kinds:
            self.decoder.viewer(kind).prepare()

    def prefetch(self) -> None:
        """Have forked workers make the views that a walk will ask for next. That suits only a mount."""
        from pakfs.tree.decoded.next_views import NextViews

        self._next_views = NextViews(self, self._resolver, self.decoder)
        self.decoder.make = self._next_views.make

    def children(self, folder: Node) -> Mapping[str, Node]:
        stored, parent = self.lower.children(folder), self._listed_path(folder)
        by_key = {fold(name): node for name, node in stored.items()}
        shown = {
            name: node for name, node in stored.items() if node.is_dir or shows_stored(name, self._views)
        }
        for key, node in by_key.items():
            kinds = [kind for kind in self._kinds if key.endswith(kind.applies_to)]
            if self._wanted and kinds:
                path = join(parent, node.name)
                kinds = [kind for kind in kinds if any(map(self._wanted, kind.paths_for(path)))]
            for view in self._views_of(node, kinds, lambda name: by_key.get(fold(name))) if kinds else ():
                if by_key.get(fold(view.name), node) is node:
                    shown[view.name] = view
                    if self.changes:
                        self.kernel.note(join(parent, view.name), view)
        return {name: shown[name] for name in sorted(shown)}

    def child(self, folder: Node, name: str) -> Node | None:
        return self._shown(name, partial(self.lower.child, folder))

    def lookup(self, path: str) -> Node:
        parent, _, name = path.rpartition("/")
        if self._is_stored_name(name):
            return self.lower.lookup(path)
        self._follow_imports()
        key = path, self._imports.generation if self._imports else 0
        was_packed = self.lower.is_packed(parent)
        if not (node := self._packed.get(key) if was_packed else None):
            folder = self.lower.lookup(parent)
            node = self.child(folder, name) if folder.is_dir else None
            if node is None or node.name != name:
                raise os_error(errno.ENOENT, path)
            if was_packed and node.is_view and self.lower.is_packed(parent):
                self._packed[key] = node
        if self.changes:
            self.kernel.note(path, node)
        return node

    def open(self, path: str, flags: int) -> Handle:
        if flags & WRITING:
            self._refuse(path)
        if self._is_stored_name(path):
            return self.lower.open(path, flags)
        view = self.view_at(path)
        if view is None:
            return self.kernel.open_file(path, self.lower.open(path, flags))
        self.lower.stand_in(path, view)  # for those who still hold an edit that was undone by hand
        return FollowingHandle(self, path, view) if self.changes else view.open()

    def space(self) -> Space:
        return self.lower.space()

    def close(self) -> None:
        if self._next_views:
            self._next_views.stop()
        self.lower.close()

    def view_at(self, path: str) -> ViewNode | None:
        """Return the view that shows at a path, and None if a stored or loose file does."""
        self.lower.refresh(path)
        node = self.lookup(path)
        return node if isinstance(node, ViewNode) else None

    def why_no_view(self, path: str) -> str | None:
        """Return the reason why an asset lacks a view that its class should have."""
        kind, asset = kind_of_view(path), self._resolver.asset(path.rpartition(".")[0])
        try:
            if kind and asset:
                self.decoder.viewer(kind).find(asset)
        except PakError as error:
            return root_cause(error)
        return None

    def _listed_path(self, folder: Node) -> str:
        """Return a folder's path as it shows. Under an overlay, its node may spell it in another case."""
        return self.lower.find(f"/{folder.path}")[0] if self.changes else folder.path

    def _is_stored_name(self, name: str) -> bool:
        """Tell whether a name can only show what the tree below has there."""
        return not kind_of_view(name) and (RAW in self._views or not split_part(name)[1])

    def _follow_imports(self) -> None:
        """Drop all views if a package that some of them import has changed."""
        if self._imports and self._imports.have_changed():
            if self._next_views:
                self._next_views.stop()
            self.decoder.forget()
            self._nodes.clear()
            self._imports.generation += 1  # last, or another thread could file a dropped node under it

    def _shown(self, name: str, beside: Beside) -> Node | None:
        """Return the view, file or folder that shows under a name."""
        stored = beside(name)
        if stored and stored.is_dir:
            return stored
        if view := self._view_named(name, beside, stored):
            return view
        return stored if shows_stored(name, self._views) else None

    def _view_named(self, name: str, beside: Beside, stored: Node | None = None) -> ViewNode | None:
        stem, suffix = split_part(name)
        asset = None
        if (kind := kind_of_view(name)) and kind.name in self._views and not stored:
            asset = beside(name.rpartition(".")[0])
        elif self._in_place and suffix in HEADER_SUFFIXES:
            kind, asset = self._in_place, stored
        elif self._in_place and suffix == ".uexp" and not stored:
            kind, asset = self._in_place, beside(stem + ".uasset") or beside(stem + ".umap")
        views = self._views_of(asset, [kind], beside) if kind and asset else ()
        return next((view for view in views if fold(view.name) == fold(name)), None)

    def _views_of(self, listed: Node, kinds: Sequence[Kind], beside: Beside) -> Iterator[ViewNode]:
        """Yield an asset's views, from the cache of nodes if its files have not changed."""
        header = self._resolver.in_game(listed)
        if header is None:
            return
        self._follow_imports()
        parts = self._resolver.parts(header, beside=beside) if self.changes else None
        state = (listed.path, *(part.version for part in parts)) if parts else listed.inode
        known = {kind: self._nodes.get((kind.name, state)) for kind in kinds}
        if missing := [kind for kind, views in known.items() if views is None]:
            fresh = self._find(listed, parts or self._resolver.parts(header, beside=beside), missing)
            with self._lock:  # all threads must get the same nodes, which key the cache of their bytes
                for kind, views in fresh.items():
                    known[kind] = self._nodes.get((kind.name, state)) or views
                    self._nodes.put((kind.name, state), views, _BYTES_A_VIEW * len(views))
        for cached in known.values():
            yield from cached or ()

    def _find(self, listed: Node, parts: list[Node], kinds: list[Kind]) -> dict[Kind, Sequence[ViewNode]]:
        """Find an asset's views. A kind is left out if a loose file could not be read, to be tried again."""
        asset = self._resolver.asset_of(parts[0])
        viewers = {kind: self.decoder.viewer(kind) for kind in kinds}
        # One look at the header rules most packages out, for all the kinds that go by class.
        classes = [name for viewer in viewers.values() for name in viewer.classes]
        has_class = True
        with suppress(OSError):
            has_class = not (classes and is_package(asset.path)) or may_have_class(asset, classes)
        nodes: dict[Kind, Sequence[ViewNode]] = {}
        for kind, viewer in viewers.items():
            try:
                views = viewer.find(asset) if has_class or not viewer.classes else ()
            except (PakError, OSError) as error:
                self.decoder.say_lacking(asset, error)
                if isinstance(error, OSError):
                    continue
                views = ()
            numbered = enumerate(views, 1 + 2 * list(KINDS).index(kind.name))
            nodes[kind] = [ViewNode(kind, view, listed, parts, number) for number, view in numbered]
        return nodes


class FollowingHandle(Handle):
    """An open view, in a tree that changes.

    The kernel has one page cache for a name. So that an old handle cannot refill it with old bytes, each read
    is of what the name shows now, and the handle stays with a loose file once there is one.
    """

    def __init__(self, tree: DecodedTree, path: str, view: ViewNode) -> None:
        self.path = path
        self._tree = tree
        self._handle = view.open()
        self._follows = True
        self._lock = threading.Lock()
        self._note_close = tree.kernel.open_view(path, view, self)

    def follow(self) -> Handle:
        with self._lock, suppress(FileNotFoundError, NotADirectoryError):
            if self._follows:
                view = self._tree.view_at(self.path)
                if view is not self._handle.node():
                    self._tree.kernel.spoil(self.path)
                    self._handle = view.open() if view else self._tree.lower.open(self.path, 0)
                    self._follows = view is not None
        return self._handle

    def node(self) -> Node:
        return self.follow().node()

    def read(self, offset: int, size: int) -> bytes:
        return self.follow().read(offset, size)

    def close(self) -> None:
        with self._lock:
            self._follows = False
            self._handle.close()
        self._note_close()

"""Answer the asset layer's questions from a tree: a package's files, imports, script objects, mappings."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial

from pakfs.assets.package import PackageLoader, store_facts
from pakfs.assets.source import Asset, Blob, Resolver, ScriptObjectChunks
from pakfs.formats.archive import Archive
from pakfs.formats.iostore import chunk_id
from pakfs.formats.iostore.archive import Container
from pakfs.keys import KeyRing
from pakfs.support.errors import CorruptError, PakError
from pakfs.support.storage import FileStorage
from pakfs.tree.asset_files import find_asset
from pakfs.tree.base import Node, Tree
from pakfs.tree.decoded.copies import Copies
from pakfs.tree.decoded.neighbours import LooseNeighbours
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import BULK_SUFFIXES, HEADER_SUFFIXES, is_package
from pakfs.unreal.paths import fold, prefix_of

_MOST_MAPPINGS_BYTES = 256 << 20
_FOLDERS_UP_TO_PAKS = 3
Beside = Callable[[str], Node | None]  # finds a file in a folder, in any ASCII case


class TreeResolver(Resolver):
    """A game as a tree shows it, in which the files of `ignored` archives give way to the game's own.

    `mappings` is the path of a `.usmap`, or a function that finds it on first need.
    """

    def __init__(
        self,
        tree: Tree,
        merged: MergedTree,
        mappings: str | Callable[[], str | None] | None = None,
        engine: Engine | None = None,
        *,
        ignored: Collection[Archive] = (),
        relative: bool = False,
        keys: KeyRing | None = None,
    ) -> None:
        self.engine = engine
        loose = [archive for archive in merged.archives if archive.is_loose]
        # Or else the caller sets it to the game of a mod that is opened alone.
        self.fallback = LooseNeighbours(loose, self) if loose else Resolver()
        self.watchers: list[Callable[[str], None]] = []  # each is told the name of every imported package
        self._tree = tree
        self._merged = merged
        self._mappings = mappings
        self._ignored = ignored
        self._keys = keys or KeyRing()
        points = (archive.mount_point for archive in merged.archives if relative and archive.listings)
        self._prefix = prefix_of(next(points, None))  # what the tree's paths lack of the game's

    def leave_overlay(self, watcher: Callable[[str], None]) -> None:
        """From now on see the archives alone, as a forked worker must: its copy of an overlay goes stale."""
        self._tree, self.watchers = self._merged, [watcher]

    def file(self, path: str) -> Node | None:
        """Return the file that views of this path are made from."""
        return self.in_game(self._tree.get(path))

    def in_game(self, file: Node | None) -> Node | None:
        """Return the game's own file in place of an installed build's, and None for a folder."""
        if file is None or file.is_dir:
            return None
        if self._ignored and file.archive in self._ignored:
            return self._merged.winner(file.path, without=self._ignored) or file
        return file

    def parts(self, header: Node, with_bulk: bool = True, beside: Beside | None = None) -> list[Node]:
        """Return an asset's files, the header first. `beside` is a quicker way to those of its folder."""
        get = (lambda path: self.in_game(beside(path.rpartition("/")[2]))) if beside else self.file
        parts = find_asset(header.path, get).parts
        sides = (
            suffix for suffix in parts if suffix == ".uexp" or (with_bulk and suffix.endswith(BULK_SUFFIXES))
        )
        return [header, *map(parts.__getitem__, sides)]

    def asset(self, path: str) -> Asset | None:
        header = self.file(path)
        return self.asset_of(header) if header else None

    def asset_of(self, header: Node) -> Asset:
        """Return the asset of a file. A loose copy of a package is as it will be built: whole and renamed."""
        path, archive = header.path, header.archive
        stem = path.rpartition(".")[0]

        def part(suffix: str) -> Blob | None:
            return self.file(stem + suffix)

        # A loose package is most likely of the same release as the game.
        model = archive or next(iter(self._merged.archives), None)
        engines = model.engines if model else ()
        asset = Asset(self._prefix + path, header, part, engines, archive, partial(self._imports_of, path))
        return self._copies.as_built(path, asset) if archive is None and is_package(path) else asset

    @cached_property
    def _install(self) -> GameInstall:
        return GameInstall(self._merged, self._ignored.__contains__)

    @cached_property
    def _copies(self) -> Copies:
        merged = self._merged
        game = TreeResolver(merged, merged, None, self.engine, relative=bool(self._prefix), keys=self._keys)
        return Copies(self._install, PackageLoader(game), game.path_of)

    def path_of(self, name: str) -> str | None:
        """Return the path of the package with a name such as `/Game/Items/DT_Items`."""
        root, _, rest = name.removeprefix("/").partition("/")
        for content in self._content_folders(fold(root)) if rest and name.startswith("/") else ():
            stem = f"{content}/{rest}"
            if fold(stem).startswith(fold(self._prefix)):
                for suffix in HEADER_SUFFIXES:
                    if file := self.file(stem[len(self._prefix) :] + suffix):
                        return file.path
        return None

    def by_name(self, name: str) -> Asset | None:
        for watch in self.watchers:
            watch(name)
        path = self.path_of(name)
        return self.asset(path) if path else self.fallback.by_name(name)

    def by_path(self, path: str) -> Asset | None:
        inside = fold(path).startswith(fold(self._prefix))
        return (self.asset(path[len(self._prefix) :]) if inside else None) or self.fallback.by_path(path)

    def listing(self, folder: str) -> Sequence[str]:
        inside = fold(f"{folder}/").startswith(fold(self._prefix))
        node = self._tree.get(folder[len(self._prefix) :]) if inside else None
        children = self._tree.children(node) if node and node.is_dir else {}
        return [name + "/" * child.is_dir for name, child in children.items()]

    def releases(self) -> Sequence[Engine]:
        return next((archive.engines for archive in self._merged.archives), None) or self.fallback.releases()

    def by_id(self, package_id: int) -> Asset | None:
        for archive in reversed(self._merged.archives):
            for ue4 in (False, True) if archive.toc_version else ():
                wanted = chunk_id.make_chunk_id(package_id, chunk_id.ChunkType.PACKAGE, ue4=ue4)
                with suppress(PakError):  # in the other numbering, this id is that of bulk data
                    if data := archive.read_chunk(wanted):
                        # By its name, an overlay can replace it, and its bytes need not stay in memory.
                        named = self.by_name(store_facts(data).name)
                        return named or Asset.of("unnamed.uasset", {".uasset": data}, archive.engines)
        return self.fallback.by_id(package_id)

    def script_objects(self) -> ScriptObjectChunks | None:
        containers = [archive for archive in self._merged.archives if archive.toc_version]
        for archive in reversed(containers):
            if not archive.listings and (chunks := _script_objects_in(archive)):
                return chunks
        for path in dict.fromkeys(path for archive in containers for path in _global_tocs_near(archive.path)):
            with suppress(OSError), closing(Container(FileStorage(path))) as container:
                container.load(self._keys)
                return _script_objects_in(container)
        return self.fallback.script_objects()

    def likely_modules(self) -> Sequence[str]:
        return self.fallback.likely_modules()

    def mappings(self) -> tuple[str, bytes] | None:
        path = self._mappings() if callable(self._mappings) else self._mappings
        if path is None:
            return self.fallback.mappings()
        try:
            with open(path, "rb") as file:
                return os.path.basename(path), file.read(_MOST_MAPPINGS_BYTES)
        except OSError as error:
            raise CorruptError(f"{path}: {error.strerror}; pass the game's .usmap with --mappings") from None

    def _imports_of(self, path: str) -> Sequence[int]:
        entry = self._merged.winner(path, without=self._ignored)
        return self._install.imported_packages(entry) if entry and entry.chunk_id else ()

    def _content_folders(self, root: str) -> Sequence[str]:
        if root == "engine":
            return ["Engine/Content"]
        if root != "game":
            return self._plugins.get(root, ())
        if self._prefix:
            return [self._prefix.partition("/")[0] + "/Content"]
        tops = self._tree.children(self._tree.root).values()
        return [
            *(f"{top.name}/Content" for top in tops if top.is_dir and fold(top.name) != "engine"),
            "Content",
        ]

    @cached_property
    def _plugins(self) -> dict[str, list[str]]:
        """Each plugin's `Content`, by the names of its `.uplugin` file and of the two folders above."""
        plugins = defaultdict(list)
        folders = [(self._prefix + folder.path, folder) for folder in self._merged.folders]
        for above in (2, 3):
            for path, folder in [(self._prefix, None), *folders]:
                names = fold(path).split("/")
                if "content" not in names[2:] or (folder and names.index("content") != len(names) - 1):
                    continue
                depth = names.index("content")
                content = "/".join(path.split("/")[: depth + 1])
                plugins[names[depth + 1 - above]].append(content)
                beside = (
                    self._merged.children(folder.parent) if folder and folder.parent and above == 2 else ()
                )
                for name in map(fold, beside):
                    if name.endswith(".uplugin"):
                        plugins[name.removesuffix(".uplugin")].insert(0, content)
        return dict(plugins)


def _script_objects_in(archive: Archive) -> ScriptObjectChunks | None:
    if table := archive.read_chunk(chunk_id.UE4_SCRIPT_OBJECTS_ID):
        return ScriptObjectChunks(table, archive.read_chunk(chunk_id.UE4_GLOBAL_NAMES_ID))
    table = archive.read_chunk(chunk_id.SCRIPT_OBJECTS_ID)
    return ScriptObjectChunks(table) if table else None


def _global_tocs_near(container: str) -> Iterator[str]:
    """Yield where a lone container's `global.utoc` may be: beside it, or above it if it is a mod."""
    folder = os.path.abspath(container)
    for _ in range(_FOLDERS_UP_TO_PAKS):
        folder = os.path.dirname(folder)
        yield os.path.join(folder, "global.utoc")

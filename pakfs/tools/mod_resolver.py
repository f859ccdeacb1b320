"""Show the asset layer a mod's files over the game's, and an asset as each installed archive has it."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from pakfs.assets.source import Asset
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import Kind, kind_of_view
from pakfs.assets.views.view import View
from pakfs.formats.archive import Archive
from pakfs.formats.content import BytesContent, Content
from pakfs.sources.discovery import file_on_disk
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import PakError
from pakfs.tree.base import Node
from pakfs.tree.decoded.resolver import TreeResolver
from pakfs.tree.merged.install import Role
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import is_package, package_name, split_part
from pakfs.unreal.paths import fold


class ContentNode(Node):
    """A file of a mod, for the asset layer to read. It is held in memory from the first read on."""

    is_dir = False

    def __init__(self, path: str, content: Content) -> None:
        self.path, self.name, self.size = path, path.rpartition("/")[2], content.size
        self.inode = self.mtime_ns = 0
        self._content = content

    @cached_property
    def _data(self) -> bytes:
        return b"".join(self._content.pieces())

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]


class ModResolver(TreeResolver):
    """A mod's files over the game's, less the files of the `ignored` archives."""

    def __init__(
        self,
        game: MergedTree,
        files: Mapping[str, Content],
        mappings: str | None,
        engine: Engine | None,
        ignored: Collection[Archive] = (),
    ) -> None:
        super().__init__(game, game, mappings, engine, ignored=ignored)
        self._files = {fold(path): (path, content) for path, content in files.items()}

    def file(self, path: str) -> Node | None:
        if own := self._files.get(fold(path)):
            return ContentNode(*own)
        file = super().file(path)
        return None if file and file.archive in self._ignored else file

    def put(self, path: str, content: Content | None) -> None:
        """Add a file to the mod, or with None take one out."""
        self._files.pop(fold(path), None)
        self._files |= {fold(path): (path, content)} if content else {}
        vars(self).pop("_listings", None)
        vars(self).pop("_paths_by_id", None)

    def by_id(self, package_id: int) -> Asset | None:
        path = self._paths_by_id.get(package_id)
        return self.asset(path) if path else super().by_id(package_id)

    @cached_property
    def _paths_by_id(self) -> dict[int, str]:
        """The mod's packages, which before UE 5.3 others import by their ids alone."""
        paths = (path for path, _ in self._files.values() if is_package(path))
        return {name_id(name): path for path in paths if (name := package_name(path))}

    def place_of(self, name: str, suffix: str) -> str | None:
        """Return the path for a name such as `/Game/A`, `/Game/A.A` or `/Game/A.uasset.png`, or None.

        The package need not exist; it then gets `suffix`.
        """
        folder, _, leaf = name.rpartition("/")
        stem, dot, ending = leaf.partition(".")
        root, _, rest = f"{folder}/{stem}".removeprefix("/").partition("/")
        if not (path := self.path_of(f"{folder}/{stem}")):
            content = next(filter(self._merged.folder, self._content_folders(fold(root))), None)
            if not (name.startswith("/") and content and rest):
                return None
            # `/Game/Content/A` is a path with a slash in front, if the project is called Game.
            if self._tree.get(f"{root}/{rest.split('/')[0]}"):
                return None
            path = f"{content}/{rest}{suffix}"
        is_object = fold(ending) in ("", fold(stem), fold(stem) + "_c")
        return path if is_object else split_part(path)[0] + dot + ending

    def new_asset(self, path: str, parts: Mapping[str, bytes]) -> Asset:
        """Return an asset that has just been made, from its parts by suffix."""
        header = ContentNode(path, BytesContent(parts[fold(path[path.rindex(".") :])]))
        return self.asset_of(header).with_parts(parts)

    def edited_texts(self) -> bytes:
        edits = (
            content
            for path, content in self._files.values()
            if (kind := kind_of_view(path)) and kind.is_text and is_package(path.rpartition(".")[0])
        )
        return b"".join(piece for content in edits for piece in content.pieces())

    def listing(self, folder: str) -> Sequence[str]:
        games = {fold(name): name for name in super().listing(folder)}
        return list((self._listings.get(fold(folder), {}) | games).values())

    @cached_property
    def _listings(self) -> dict[str, dict[str, str]]:
        """The mod's names in each folder, both folded."""
        listings: dict[str, dict[str, str]] = defaultdict(dict)
        for path, _ in self._files.values():
            ending = ""
            while path:
                path, _, name = path.rpartition("/")
                listings[fold(path)][fold(name) + ending] = name + ending
                ending = "/"
        return listings


class AssetVersion:
    """An asset as one archive has it, which shows once the `ignored` archives above it are left out."""

    def __init__(
        self, header: Node, role: Role, ignored: frozenset[Archive], resolver: TreeResolver, decoder: Decoder
    ) -> None:
        self.header, self.role, self.ignored = header, role, ignored
        self.resolver, self.decoder = resolver, decoder
        self.asset = resolver.asset_of(header)
        self.name = os.path.basename(header.archive.path) if header.archive else ""
        self._views: dict[Kind, View | None] = {}

    def view(self, kind: Kind) -> View | None:
        if kind not in self._views:
            self._views[kind] = view_of(self.decoder, kind, self.asset)
        return self._views[kind]

    def text(self, kind: Kind) -> bytes | None:
        """Return what an edit that started from this version would keep as its original."""
        with suppress(PakError):  # compiling reports that
            return view.original() if (view := self.view(kind)) else None
        return None

    def shows(self, kind: Kind, original: bytes) -> bool:
        with suppress(PakError):
            return (view := self.view(kind)) is not None and view.matches(original)
        return False

    def has_file(self, kind: Kind, digest: str) -> bool:
        """Tell whether a file with this digest is the view, as a mount shows it or `extract` writes it."""
        with suppress(PakError):
            if view := self.view(kind):
                if kind.is_text:
                    text = view.original()
                    return digest in (digest_of([text]), digest_of([kind.viewer.first_form(text)]))
                return digest == digest_of(view.extracted()) or digest == digest_of(view.pieces())
        return False

    @cached_property
    def arrived_ns(self) -> int | None:
        return arrival_of(self.header.archive) if self.header.archive else None


def arrival_of(archive: Archive) -> int | None:
    """Return when an archive came to be where it is, as far as the disk tells."""
    with suppress(OSError):
        status = os.stat(file_on_disk(archive.path))
        return max(status.st_mtime_ns, status.st_ctime_ns)
    return None


def view_of(decoder: Decoder, kind: Kind, asset: Asset) -> View | None:
    with suppress(PakError):
        return next(iter(decoder.viewer(kind).find(asset)), None)
    return None


def text_of(decoder: Decoder, kind: Kind, asset: Asset) -> bytes | None:
    with suppress(PakError):
        return view.original() if kind.is_text and (view := view_of(decoder, kind, asset)) else None
    return None

"""Find what loose packages import, where no archive's paths or chunk ids lead to it."""

import os
import re
from collections.abc import Sequence
from functools import cached_property, partial

from pakfs.assets.source import Asset, Blob, Resolver
from pakfs.formats.archive import Archive
from pakfs.support.errors import PakError
from pakfs.support.storage import FileStorage
from pakfs.unreal.hashes import name_id
from pakfs.unreal.packages import HEADER_SUFFIXES, is_package, package_name
from pakfs.unreal.paths import fold, safe_name

_OWNER = re.compile(r"([^/\\]+)[/\\]content(?:[/\\]|$)", re.IGNORECASE)
_MOST_MODULES = 6  # each costs a hash for every type


class LooseNeighbours(Resolver):
    """The packages in the `Content` folder on disk that holds a loose source, and loose packages by id."""

    def __init__(self, archives: list[Archive], game: Resolver) -> None:
        self._archives, self._game = archives, game
        self._contents = list(filter(None, (content_above(archive.path) for archive in archives)))

    def by_name(self, name: str) -> Asset | None:
        root, *folders = name.removeprefix("/").split("/")
        for content in self._contents if folders and all(map(_is_plain, folders)) else ():
            owner = os.path.basename(os.path.dirname(content))
            stem = os.path.join(content, *folders)
            for suffix in HEADER_SUFFIXES if fold(root) in ("game", fold(owner)) else ():
                if header := _file(stem, suffix):
                    path = "/".join([owner, "Content", *folders]) + suffix
                    return Asset(path, header, partial(_file, stem))
        return None

    def by_id(self, package_id: int) -> Asset | None:
        name = self._names.get(package_id)
        return self._game.by_name(name) if name else None

    def likely_modules(self) -> Sequence[str]:
        """Return the engine's module, and those named like the projects and plugins that have content."""
        folders = [*self._contents, *(at.directory for archive in self._archives for at in archive.listings)]
        folders.sort(key=lambda folder: folder.count("/"))  # the project's lies highest
        owners = (match[1] for folder in folders if (match := _OWNER.search(folder)))
        return list(dict.fromkeys(["Engine", *owners]))[:_MOST_MODULES]

    @cached_property
    def _names(self) -> dict[int, str]:
        paths = (
            f"{archive.mount_point}{path}" for archive in self._archives for path, _, _ in archive.entries()
        )
        return {name_id(name): name for path in paths if is_package(path) and (name := package_name(path))}


def _is_plain(name: str) -> bool:
    """Tell whether a name from a package stays in its folder. Packages are untrusted."""
    return safe_name(name) == name and ":" not in name


def content_above(path: str) -> str | None:
    """Return the nearest folder called `Content` that is or holds a path on disk."""
    folder = os.path.abspath(path)
    while (name := os.path.basename(folder)) and fold(name) != "content":
        folder = os.path.dirname(folder)
    return folder if name else None


class _DiskBlob:
    def __init__(self, path: str) -> None:
        self._storage = FileStorage(path)
        self.size = self._storage.size

    def read(self, offset: int, size: int) -> bytes:
        return self._storage.read(offset, min(size, self.size - offset)) if offset < self.size else b""


def _file(stem: str, suffix: str) -> Blob | None:
    try:
        return _DiskBlob(stem + suffix)
    except (OSError, PakError, ValueError):
        return None

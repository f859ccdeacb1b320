"""Group paths into assets. An asset is a package with its side files, or any other single file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Generic, TypeVar

from pakfs.assets.views.kinds import asset_of_view
from pakfs.unreal.packages import BULK_SUFFIXES, HEADER_SUFFIXES, split_part
from pakfs.unreal.paths import fold

File = TypeVar("File")


@dataclass(frozen=True, slots=True)
class AssetFiles(Generic[File]):
    """The files of one asset, as whatever the caller keeps of each: an entry, a content or a node."""

    stem: str  # the path less its package suffix; of a file that is no part of a package, the whole path
    is_package: bool
    parts: dict[str, File]  # by lower-case suffix, which is empty outside a package
    edits: dict[str, File]  # the files that are named as its views, by path
    paths: dict[str, str]  # of the parts as they were spelled, by suffix

    @classmethod
    def empty(cls, path: str) -> "AssetFiles[File]":
        """Return the asset that the path of a part or view belongs to, with no files."""
        stem, suffix = split_part(asset_of_view(path) or path)
        return cls(stem, bool(suffix), {}, {}, {})

    @property
    def header_suffix(self) -> str | None:
        return next((suffix for suffix in HEADER_SUFFIXES if suffix in self.parts), None)

    @property
    def header(self) -> File | None:
        """The `.uasset` or `.umap`, if it is among the parts."""
        return self.parts[suffix] if (suffix := self.header_suffix) else None

    def lacks(self, suffix: str) -> bool:
        """Tell whether a part is missing. A `.uasset` and a `.umap` take each other's place."""
        return self.header is None if suffix in HEADER_SUFFIXES else suffix not in self.parts

    def path(self, suffix: str) -> str:
        """Return the path that a part has, or would have."""
        return self.paths.get(suffix) or self.stem + suffix


def asset_key(path: str) -> str:
    """Return what the paths of an asset's parts and views have in common."""
    stem, suffix = split_part(asset_of_view(path) or path)
    return fold(stem) + "/" * bool(suffix)


def group_assets(files: Mapping[str, File]) -> dict[str, AssetFiles[File]]:
    """Group files by `asset_key`. Of two parts whose paths differ only in case, the later one stays."""
    assets: dict[str, AssetFiles[File]] = {}
    for path, file in files.items():
        viewed = asset_of_view(path)
        stem, suffix = split_part(viewed or path)
        if not (asset := assets.get(key := fold(stem) + "/" * bool(suffix))):
            asset = assets[key] = AssetFiles(stem, bool(suffix), {}, {}, {})
        if viewed:
            asset.edits[path] = file
        else:
            asset.parts[suffix], asset.paths[suffix] = file, path
    return assets


def find_asset(path: str, get: Callable[[str], File | None]) -> AssetFiles[File]:
    """Look up the parts of the asset that a path belongs to, by their names and without listing a folder.

    Numbered bulk files are found from `.001.ubulk` up to the first gap.
    """
    asset: AssetFiles[File] = AssetFiles.empty(path)

    def add(suffix: str) -> bool:
        if (file := get(asset.stem + suffix)) is not None:
            asset.parts[suffix], asset.paths[suffix] = file, asset.stem + suffix
        return file is not None

    for suffix in (*HEADER_SUFFIXES, ".uexp", *BULK_SUFFIXES) if asset.is_package else ("",):
        add(suffix)
    for number in count(1) if asset.is_package else ():
        if not add(f".{number:03}.ubulk"):
            break
    return asset

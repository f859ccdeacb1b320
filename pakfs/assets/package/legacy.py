"""A legacy package: a header, and mostly a `.uexp` with the data."""

import functools
from typing import TYPE_CHECKING

from pakfs.assets.package.legacy_header import LegacyHeader
from pakfs.assets.package.limits import MAX_OUTERS, damaged
from pakfs.assets.package.model import Export, Located, Package, too_deep
from pakfs.assets.package.names import check_export_names, name_text
from pakfs.assets.package.script_objects import Chain
from pakfs.assets.source import Asset, Blob
from pakfs.support.errors import CorruptError
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import name_fits_path, package_name, split_part
from pakfs.unreal.paths import fold

if TYPE_CHECKING:
    from pakfs.assets.package.loader import PackageLoader


class LegacyPackage(Package):
    is_zen = False

    def __init__(self, loader: "PackageLoader", asset: Asset, header: LegacyHeader) -> None:
        super().__init__(loader, asset)
        self.header = header
        self.flags = header.preamble.flags
        self.names = names = header.names
        self.fits = header.fits
        self.versioned = any(header.preamble.version)
        self.header_size = len(header.data)
        self.import_count = len(header.imports)
        self.bulk_start = header.summary["bulk_start"]
        self.bulk_table = [resource.entry() for resource in header.resources]
        check_export_names(names, [export.name for export in header.exports])
        self.exports = [
            Export(name_text(names, e.name, e.name_number), *e[:4], e.flags, e.offset, e.size)
            for e in header.exports
        ]
        for export in header.exports:
            if not -self.import_count <= min(export[:4]) <= max(export[:4]) <= len(self.exports):
                raise damaged("has an export whose class or outer does not exist")
        self._check_export_ranges()

    @property
    def stated_name(self) -> str | None:
        """The name in its summary, which it has from 5.1."""
        name = self.header.preamble.name
        return name if name.startswith("/") and self.fits[-1] >= (5, 1) else None

    @functools.cached_property
    def name(self) -> str:  # type: ignore[override]
        if self.stated_name:
            return self.stated_name
        # The name map has it too, and knows better than the path what a plugin is called.
        path = self.asset.path
        leaf = split_part(path)[0].rpartition("/")[2]
        imported = {(entry.name, entry.name_number) for entry in self.header.imports}
        for number in sorted({0, split_number(leaf)[1]}):  # of `/Game/Sword_2`, it has only `/Game/Sword`
            for position, text in enumerate(self.names):
                is_candidate = text.startswith("/") and (position, number) not in imported
                if is_candidate and name_fits_path(name := self.name_text(position, number), path):
                    return name
        return package_name(path) or f"/Game/{leaf}"

    @functools.cached_property
    def saved_name(self) -> str:
        if self.stated_name:
            return self.stated_name
        # Before 5.1 it is the text of the name map that is no import, and that an export is named after.
        imported = {fold(self.name_text(entry.name, entry.name_number)) for entry in self.header.imports}
        texts = [text for text in self.names if text.startswith("/") and not text.startswith("/Script/")]
        folders: dict[str, list[str]] = {}
        for folder, _, leaf in (text.rpartition("/") for text in texts):
            folders.setdefault(fold(leaf), []).append(folder)
        top_level = [export.name for export in self.exports if not export.outer_ref]
        leaves = dict.fromkeys(leaf for name in top_level for leaf in (name, name.removesuffix("_C")))
        candidates = [
            name
            for leaf in leaves
            for folder in (*folders.get(fold(leaf), ()), *folders.get(fold(split_number(leaf)[0]), ()))
            if fold(name := f"{folder}/{leaf}") not in imported
        ]
        if candidates:
            return next((name for name in candidates if name_fits_path(name, self.asset.path)), candidates[0])
        # The oldest releases leave it out. Then only the asset's object tells.
        assets = [
            e.name for e, entry in zip(self.exports, self.header.exports, strict=True) if entry.is_asset
        ]
        folder, _, leaf = self.name.rpartition("/")
        is_named = fold(leaf) in map(fold, leaves) or any(
            fold(text) not in imported and "." not in text for text in texts
        )
        return self.name if is_named or len(assets) != 1 else f"{folder}/{assets[0].removesuffix('_C')}"

    @functools.cached_property
    def uexp(self) -> Blob | None:
        """The file with the data; None if it is absent, or the header's file holds the data."""
        return self.asset.part(".uexp") if self.asset.header.size == self.header_size else None

    @property
    def size(self) -> int:
        return self.asset.header.size + (0 if self.uexp is None else self.uexp.size)

    def _read(self, offset: int, size: int) -> bytes:
        if self.uexp is None:
            return super()._read(offset, size)
        start = self.header.data[offset : offset + size]
        return start + self.uexp.read(max(0, offset - self.header_size), size - len(start))

    def too_short(self, needed: int) -> Exception:
        if self.uexp is not None:
            return CorruptError(
                f"the package's .uexp has {self.uexp.size} bytes and needs {needed - self.header_size}; "
                "it is cut short, or belongs to another version of the asset"
            )
        if self.size == self.header_size:
            return CorruptError("the package's .uexp is missing; keep the two files together")
        return super().too_short(needed)

    def _import_chain(self, ref: int) -> Chain:
        names: list[str] = []
        while ref:
            if len(names) == MAX_OUTERS:
                raise too_deep()
            if not -self.import_count <= ref <= len(self.exports):
                raise self._no_such(ref)
            if ref < 0:
                entry = self.header.imports[-ref - 1]
                names.append(self.name_text(entry.name, entry.name_number))
                ref = entry.outer
                continue
            # An actor that is saved in a package of its own lies inside an export.
            names.append(self.exports[ref - 1].name)
            if not (ref := self.exports[ref - 1].outer_ref):
                names.append(self.name)
        return tuple(reversed(names))

    def _locate_import(self, ref: int) -> Located | None:
        root, *inner = self.chain(ref)
        package = self.loader.by_name(root) if inner and not root.startswith("/Script/") else None
        index = package.find_export(inner) if package else None
        return None if package is None or index is None else Located(package, index)

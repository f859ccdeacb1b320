"""Turn a legacy package into a Zen one: in full from 5.3, and before that by grafting onto the game's own.

Before 5.3 a Zen header holds a graph that depends on other packages, which only the cooker can make. A
graft keeps that graph and the import table, and replaces the names and the data.
"""

import dataclasses
import itertools
import struct

from pakfs.assets.package.bulk import counts_from_bulk_start, holds_own_position
from pakfs.assets.package.dependencies import (
    Dependencies,
    legacy_dependencies,
    load_order,
    pack_zen_dependencies,
    zen_dependencies,
)
from pakfs.assets.package.diagnosis import data_fault
from pakfs.assets.package.graft import differences
from pakfs.assets.package.imports import (
    UNKNOWN_PACKAGE,
    HashedImport,
    hash_import,
    is_bare_package,
    is_script,
)
from pakfs.assets.package.legacy import LegacyPackage
from pakfs.assets.package.limits import numbers_in_range
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import PUBLIC, Package
from pakfs.assets.package.names import NameBatch, NameMapBuilder, may_use_names
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import (
    IMPORT,
    NULL_ID,
    SCRIPT,
    ZenExport,
    ZenHeader,
    ZenVersions,
    pack_zen_header,
    releases_of_layout,
)
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.unreal.engine import Engine
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import split_number
from pakfs.unreal.packages import MAGIC, name_fits_path, package_name
from pakfs.unreal.paths import fold

_MOST_NAMED_DIFFERENCES = 3


def to_zen(
    loader: PackageLoader, asset: Asset, engine: Engine | None, original: Asset | None = None
) -> Compiled:
    """Return the Zen package under its header's suffix; it takes the place of the `.uexp` too.

    `original` is the game's package at that path, if it has one. Its layout beats `engine`, which says only
    what layout the game reads. A package that is Zen already is checked in the same way, and kept.
    """
    package = loader.parse(asset)
    parsed = loader.parse(original) if original else None
    base = parsed if isinstance(parsed, ZenPackage) else None
    releases = releases_of_layout(base.header.layout if base else engine or package.engine)
    _check_name(package, base)
    if not releases:
        raise EditError(f"Unreal Engine {engine or package.engine} has no containers; build a .pak instead")
    if not set(releases) & set(package.engines):
        raise EditError(
            f"the package is of Unreal Engine {describe_releases(package.fits)}, but the game is of "
            f"{describe_releases(releases)}; use a package that was made for this game"
        )
    if isinstance(package, ZenPackage):
        return Compiled({package.suffix: package.read(0, package.header_size) + package.body()})
    if not package.cooked:
        raise EditError("the package is not cooked; take it from the editor's Saved/Cooked folder")
    if package.header.summary.get("cell_export_count") or package.header.summary.get("cell_import_count"):
        raise EditError("the package has Verse cells, which pakfs does not convert")
    with numbers_in_range():
        zen = _Converter(package, base, releases).convert()
    # In Zen form nothing shows any more that the halves did not fit. What the game's own has there may stay.
    if not (base and _tail(package, package.body()) == _tail(base, base.body()) != b"") and (
        fault := data_fault(package)
    ):
        raise EditError(fault)
    return Compiled({package.suffix: zen})


def _check_name(package: Package, base: ZenPackage | None) -> None:
    name, path = package.name, package.asset.path
    if not name_fits_path(name, path) and not (base and fold(base.name) == fold(name)):
        raise EditError(
            f"the package calls itself {name}, but lies where {package_name(path) or 'another'} belongs, and "
            "copying does not rename a package; move it back, or rename it in an editor"
        )


class _Converter:
    def __init__(self, package: LegacyPackage, base: ZenPackage | None, releases: tuple[Engine, ...]) -> None:
        self._package = package
        self._base = base
        self._releases = releases
        self._layout = releases[0]
        self._body = package.body()
        self._base_body = base.body() if base else b""
        self._names = NameMapBuilder(package.names[: self._count_kept_names()])

    def convert(self) -> bytes:
        package, base = self._package, self._base
        found = list(itertools.islice(differences(package, base), _MOST_NAMED_DIFFERENCES)) if base else []
        if self._layout < (5, 3):
            if not base:
                raise EditError(
                    "the game has no such package, and before Unreal Engine 5.3 pakfs can only convert an "
                    "edited copy of one that it has; cook the container with the editor instead"
                )
            if found:
                raise EditError(
                    f"{', '.join(found)}; before Unreal Engine 5.3 an edited package must keep the game's "
                    "imports and exports, so undo that or cook the container with the editor"
                )
            header, body = self._graft_before_5_3(base)
            return pack_zen_header(header) + body
        dependencies = self._zen_dependencies(legacy_dependencies(package.header))
        if base and not found and dependencies == self._zen_dependencies(zen_dependencies(base.header)):
            header = self._graft(base, -package.header_size)
            ending = MAGIC if self._base_body.endswith(MAGIC) else b""
        else:
            header, ending = self._in_full(dependencies), MAGIC
        exports = self._body[: package.exports_end - package.header_size]
        return pack_zen_header(header) + exports + _tail(package, self._body) + ending

    def _count_kept_names(self) -> int:
        """Zen leaves out the names that only the legacy header needs, unless an editor may have used one."""
        header, base = self._package.header, self._base
        total = len(header.names)
        count = header.summary.get("used_names", total)
        if not 0 <= count <= total:
            return total
        if base and header.names[: len(base.names)] == list(base.names):
            count = min(count, len(base.names))
        tables = {export.name for export in header.exports}
        for entry in header.imports:
            tables |= {entry.class_package, entry.class_name, entry.name}
        own = split_number(self._package.name)[0]
        rest = range(count, total)
        if any(position not in tables and header.names[position] != own for position in rest):
            return total
        if base and may_use_names(rest, _in_map_order(self._package), _in_map_order(base)):
            return total
        return count

    def _zen_dependencies(self, exports: list[Dependencies]) -> list[Dependencies]:
        """Zen lists no script objects and no packages."""
        chains = map(self._package.chain, range(-1, ~self._package.import_count, -1))
        dropped = {0}
        for index, chain in enumerate(chains):
            if is_script(chain) or is_bare_package(chain) or chain[0] == UNKNOWN_PACKAGE:
                dropped.add(~index)
        return [
            Dependencies(*(tuple(ref for ref in refs if ref not in dropped) for refs in lists))
            for lists in exports
        ]

    def _versions(self) -> ZenVersions | None:
        preamble = self._package.header.preamble
        if not self._package.versioned or self._layout < (5, 0):
            return None
        number = 3 if self._layout >= (5, 3) else 1 if self._layout >= (5, 2) else 0
        if self._base and self._base.header.versions:
            number = self._base.header.versions.zen
        return ZenVersions(number, preamble.version, preamble.licensee, preamble.custom_versions)

    def _export(self, index: int, shift: int, like: ZenExport) -> ZenExport:
        export = self._package.header.exports[index]
        kept = export.name < len(self._names.texts) and (
            self._names.texts[export.name] == self._package.names[export.name]
        )
        return like._replace(
            cooked_offset=export.offset + shift,
            size=export.size,
            name=export.name if kept else self._names.position(self._package.names[export.name]),
            name_number=export.name_number,
            flags=export.flags,
            filter=bytes([bool(export.not_for_client) | bool(export.not_for_server) << 1]) + like.filter[1:],
        )

    def _name_batch(self) -> NameBatch:
        texts = self._names.texts
        start = self._base.header.names if self._base else NameBatch()
        if texts[: len(start.texts)] != list(start.texts):
            start = NameBatch()
        return start.extended(texts[len(start.texts) :], self._layout < (5, 0))

    def _graft(self, base: ZenPackage, shift: int) -> ZenHeader:
        """`shift` leads from an export's legacy offset to its cooked offset."""
        old = base.header
        exports = [self._export(index, shift, like) for index, like in enumerate(old.exports)]
        name = self._names.add(base.name)
        source_name = self._names.add(old.text(*old.source_name)) if self._layout < (5, 0) else (0, 0)
        return dataclasses.replace(
            old,
            name=name,
            source_name=source_name,
            flags=self._package.flags,
            versions=self._versions(),
            names=self._name_batch(),
            bulk=self._package.bulk_table,
            exports=exports,
            bundles=old.bundles_for(exports),
        )

    def _graft_before_5_3(self, base: ZenPackage) -> tuple[ZenHeader, bytes]:
        package = self._package
        if _tail(package, self._body) != _tail(base, self._base_body):
            raise EditError(
                "the package has bulk data after its last export, which a container of this engine cannot "
                "hold; save that data inline or in a .ubulk"
            )
        pieces = [package.export_data(index) for index in range(len(package.exports))]
        edited = b"".join(pieces) != _in_map_order(base)
        if edited and any(counts_from_bulk_start(data, package.bulk_start) for data in pieces):
            raise EditError(
                "the package finds its data in the .ubulk in a way that works only in a .pak; "
                "edit the game's own package instead, or cook this one for IoStore"
            )
        # Positions in the data count from the legacy header's start. Some editors update them, some do not.
        size = base.header.cooked_header_size
        shift = size - package.header_size
        if edited and not any(
            holds_own_position(data, export.offset + shift)
            for data, export in zip(pieces, package.exports, strict=True)
        ):
            size, shift = package.header_size, 0
        header = dataclasses.replace(self._graft(base, shift), cooked_header_size=size)
        body = b"".join(pieces[index] for index in header.data_order())
        return header, body + self._base_body[base.exports_end - base.header_size :]

    def _in_full(self, dependencies: list[Dependencies]) -> ZenHeader:
        package = self._package
        imports, hashes, packages = self._imports()

        def object_id(ref: int) -> int:
            return imports[~ref] if ref < 0 else ref - 1 if ref else NULL_ID

        exports = []
        for index, export in enumerate(package.header.exports):
            public_hash = package.export_hash(index) if export.flags & PUBLIC or any(export.wants_hash) else 0
            ids = map(object_id, (export.outer_ref, export.class_ref, export.super_ref, export.template_ref))
            blank = ZenExport._make((0, 0, 0, 0, *ids, public_hash, 0, bytes(4)))
            exports.append(self._export(index, -package.header_size, blank))
        name = self._names.add(package.name)
        heads, entries = pack_zen_dependencies(dependencies)
        split = [split_number(imported) for imported in packages]
        numbers = struct.pack(f"<{len(split)}I", *(number for _, number in split))
        return ZenHeader(
            fits=self._releases,
            name=name,
            flags=package.flags,
            cooked_header_size=package.header_size,
            versions=self._versions(),
            names=self._name_batch(),
            bulk=package.bulk_table,
            import_hashes=hashes,
            imports=imports,
            exports=exports,
            load_order=load_order(dependencies, [bool(export.public_hash) for export in exports]),
            dependency_headers=heads,
            dependency_entries=entries,
            imported_names=NameBatch().extended([text for text, _ in split]).pack() + numbers,
        )

    def _imports(self) -> tuple[list[int], list[int], list[str]]:
        """Return the import map, the export hashes that it points to, and the imported packages."""
        chains = [self._package.chain(~index) for index in range(self._package.import_count)]
        roots = {chain[0]: None for chain in chains if not is_script(chain) and chain[0] != UNKNOWN_PACKAGE}
        ids = {root: name_id(root) for root in roots}
        packages = dict(sorted({package_id: root for root, package_id in reversed(ids.items())}.items()))
        positions = {package_id: position for position, package_id in enumerate(packages)}
        imports, hashes = [], list[int]()
        for chain in chains:
            hashed = hash_import(chain, ue4=False)
            if isinstance(hashed, HashedImport) and hashed.package in ids:
                imports.append(IMPORT << 62 | positions[ids[hashed.package]] << 32 | len(hashes))
                hashes.append(hashed.export_hash)
            elif isinstance(hashed, int) and (hashed == NULL_ID or hashed >> 62 == SCRIPT):
                imports.append(hashed)
            else:
                raise EditError(f"import {'.'.join(chain)} names no package; give it its real path")
        return imports, hashes, list(packages.values())


def _tail(package: Package, body: bytes) -> bytes:
    """Return what follows the last export, without the closing tag."""
    return body[package.exports_end - package.header_size :].removesuffix(MAGIC)


def _in_map_order(package: Package) -> bytes:
    return b"".join(map(package.export_data, range(len(package.exports))))

"""A Zen package. It keeps only hashes of what it imports, so naming an import takes the rest of the game."""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from pakfs.assets.package.limits import damaged
from pakfs.assets.package.model import Export, Located, Package, public_hash
from pakfs.assets.package.names import check_export_names
from pakfs.assets.package.script_objects import Chain, join_chain
from pakfs.assets.package.zen_header import EXPORT, IMPORT, NULL_ID, SCRIPT, ZenHeader
from pakfs.assets.source import Asset
from pakfs.unreal.hashes import ID_BITS, name_id, object_path_hash, script_object_id

if TYPE_CHECKING:
    from pakfs.assets.package.loader import PackageLoader

IMPORT_NOTE = "pakfs:import:"
_IMPORT_NOTE = re.compile(IMPORT_NOTE + "([0-9]{1,7}):([0-9a-f]{16})")
_MOST_GUESSES = 20_000


class ImportKey(NamedTuple):
    """What a package of UE5 knows about an export of another."""

    package: int  # a position among the imported packages
    export_hash: int


def _usual_exports(package: str) -> list[Chain]:
    """List what packages nearly always import of one: its asset, or a blueprint's class and defaults."""
    leaf = package.rpartition("/")[2]
    return [(package, name) for name in (leaf, f"{leaf}_C", f"Default__{leaf}_C")]


class ZenPackage(Package):
    is_zen = True

    def __init__(self, loader: "PackageLoader", asset: Asset, header: ZenHeader) -> None:
        super().__init__(loader, asset)
        self.header = header
        self.flags = header.flags
        self.names = header.names.texts
        self.fits = header.fits
        self.is_ue4 = header.layout < (5, 0)
        self.has_graph = header.layout < (5, 3)  # bundles and arcs, in place of dependencies
        self.versioned = header.versions is not None
        self.header_size = header.size
        self.import_count = len(header.imports)
        self.bulk_table = list(header.bulk)
        self.name = header.text(*header.name) if header.size else ""  # a blank header has none
        # A localized package of UE4 is imported under the name of the one that it stands in for.
        self.source_name = header.text(*header.source_name) if header.size else ""
        # The import map, and then any class, parent or template that it lacks.
        self.import_ids = list(header.imports)
        self._refs = {object_id: ~index for index, object_id in reversed(list(enumerate(header.imports)))}
        self._refs[NULL_ID] = 0
        check_export_names(self.names, [export.name for export in header.exports])
        known, ref = self._refs.get, self._ref
        self.exports = [
            Export(
                header.text(export.name, export.name_number),
                known(export.class_id) or ref(export.class_id),
                ref(export.super_id),
                known(export.template_id) or ref(export.template_id),
                ref(export.outer_id),
                export.flags,
                offset,
                export.size,
            )
            for export, offset in zip(header.exports, self._offsets(), strict=True)
        ]
        self._check_export_ranges()
        self.bulk_start = self.exports_end

    def _offsets(self) -> list[int]:
        header = self.header
        if not self.has_graph:
            return [header.size + export.cooked_offset for export in header.exports]
        order = header.data_order()
        if sorted(order) != list(range(len(header.exports))):
            raise damaged("has a load order that misses exports")
        starts = itertools.accumulate((header.exports[index].size for index in order), initial=header.size)
        return [start for _, start in sorted(zip(order, starts, strict=False))]

    def _ref(self, object_id: int) -> int:
        if object_id >> 62 == EXPORT:
            if object_id >= len(self.header.exports):
                raise damaged("has an export whose class or outer does not exist")
            return object_id + 1
        if object_id not in self._refs:
            self._refs[object_id] = ~len(self.import_ids)
            self.import_ids.append(object_id)
        return self._refs[object_id]

    @functools.cached_property
    def imported_names(self) -> list[str]:
        """The names of the imported packages; empty before 5.3."""
        return self.header.imported_package_names()

    @functools.cached_property
    def imported_ids(self) -> Sequence[int]:
        """The ids of the imported packages. From 5.0 to 5.2 only a container has them, so they may lack."""
        if not self.has_graph:
            return [name_id(name) for name in self.imported_names]
        listed = self.noted_ids or self.asset.imported_packages()
        return list(dict.fromkeys([*listed, *self.header.ue4_graph()])) if self.is_ue4 else listed

    @functools.cached_property
    def noted_ids(self) -> list[int]:
        """The imported packages, if pakfs changed them before 5.3. The header has no place for all of them.

        They stand in the name map, where a game ignores them, so that the file alone gives its store entry.
        """
        notes = filter(None, map(_IMPORT_NOTE.fullmatch, self.names))
        return [int(note[2], 16) for note in sorted(notes, key=lambda note: int(note[1]))]

    @functools.cached_property
    def refs_by_key(self) -> dict[int | tuple[int, int], int]:
        """The imports by their id, or in UE5 by their package's id and their export hash."""
        refs: dict[int | tuple[int, int], int] = {}
        for object_id, ref in self._refs.items():
            if object_id >> 62 != IMPORT or self.is_ue4:
                refs[object_id] = ref
            elif (key := self.import_key(object_id)).package < len(self.imported_ids):
                refs[self.imported_ids[key.package], key.export_hash] = ref
        return refs

    def _public_hash(self, index: int, ue4: bool) -> int:
        return self.header.exports[index].public_hash

    def import_id(self, ref: int) -> int:
        if not 0 <= ~ref < len(self.import_ids):
            raise self._no_such(ref)
        return self.import_ids[~ref]

    def import_key(self, object_id: int) -> ImportKey:
        position = object_id & 0xFFFF_FFFF
        if position >= len(self.header.import_hashes):
            raise damaged(f"refers to export hash {position} of {len(self.header.import_hashes)}")
        return ImportKey((object_id & ID_BITS) >> 32, self.header.import_hashes[position])

    def imported_package(self, position: int) -> Package | None:
        if position < len(self.imported_names):
            name = self.imported_names[position]
            return self.loader.by_name(name) or self.loader.by_id(name_id(name))
        return self.loader.by_id(self.imported_ids[position]) if position < len(self.imported_ids) else None

    def imported_name(self, position: int) -> str | None:
        if position < len(self.imported_names):
            return self.imported_names[position]
        package = self.imported_package(position)
        return package.name if package else None

    def named_import(self, ref: int) -> Chain | None:
        """Return an import's names, if they can be found."""
        object_id = self.import_id(ref)
        kind, ue4 = object_id >> 62, self.is_ue4
        if kind == SCRIPT:
            chain = self.loader.script_chain(object_id)
            return chain or (self._ue4_script_guesses.get(object_id) if ue4 else None)
        if kind != IMPORT:
            return None
        if ue4 and object_id in self._ue4_guesses:
            return self._ue4_guesses[object_id]
        if not ue4 and (key := self.import_key(object_id)).package < len(self.imported_names):
            for chain in _usual_exports(self.imported_names[key.package]):
                if object_path_hash(chain[1]) == key.export_hash:
                    return chain
        located = self._locate_import(ref)
        return located.package.own_chain(located.export) if located else None

    def _import_chain(self, ref: int) -> Chain:
        if chain := self.named_import(ref):
            return chain
        object_id = self.import_id(ref)
        package = None
        if object_id >> 62 == IMPORT and not self.is_ue4:
            package = self.imported_name(self.import_key(object_id).package)
        return (package, f"#{object_id:016x}") if package else (f"#{object_id:016x}",)

    def _locate_import(self, ref: int) -> Located | None:
        object_id = self.import_id(ref)
        if object_id >> 62 != IMPORT:
            return None
        if self.is_ue4:
            package_id, export_hash = self._ue4_owners.get(object_id), object_id
            package = None if package_id is None else self.loader.by_id(package_id)
        else:
            position, export_hash = self.import_key(object_id)
            package = self.imported_package(position)
        index = package.exports_by_hash(self.is_ue4).get(export_hash) if package else None
        return None if package is None or index is None else Located(package, index)

    @functools.cached_property
    def _ue4_owners(self) -> dict[int, int]:
        """The package of each import, found by opening all imported ones, as an id of UE4 does not tell."""
        owners: dict[int, int] = {}
        for package_id in self.imported_ids:
            if package := self.loader.by_id(package_id):
                exports = package.exports_by_hash(ue4=True)
                owners |= dict.fromkeys(exports.keys() & self._refs.keys(), package_id)
        return owners

    # In UE4 the name map still has the names of all imports, so their paths can be put together again.
    @functools.cached_property
    def _ue4_guesses(self) -> dict[int, Chain]:
        packages = [name for name in self.names if name.startswith("/") and not name.startswith("/Script/")]
        chains = (chain for package in packages for chain in _usual_exports(package))
        return {public_hash(chain, ue4=True): chain for chain in itertools.islice(chains, _MOST_GUESSES)}

    @functools.cached_property
    def _ue4_script_guesses(self) -> dict[int, Chain]:
        modules = [name for name in self.names if name.startswith("/Script/")]
        names = [name for name in self.names if not name.startswith("/") and len(name) < 128]
        chains = itertools.chain(zip(modules), itertools.product(modules, names))
        return {script_object_id(join_chain(c)): c for c in itertools.islice(chains, _MOST_GUESSES)}

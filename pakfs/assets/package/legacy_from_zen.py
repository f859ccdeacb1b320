"""Turn a Zen package into the `.uasset` and `.uexp` that editors open.

Only the header changes: names, imports and exports keep their positions, so the data stays valid. The
result suits editors and `to_zen`. It is not the cooker's file, and not meant for a pak that a game loads.
"""

import contextlib
import itertools
import struct

from pakfs.assets.package.dependencies import Dependencies, zen_dependencies
from pakfs.assets.package.imports import UNKNOWN_PACKAGE, is_script, made_up_name, stands_for
from pakfs.assets.package.legacy_header import (
    PROPERTY_BOUNDS,
    RESOURCE_LAYOUTS,
    UNVERSIONED,
    DataResource,
    LegacyExport,
    LegacyImport,
    table_layouts,
)
from pakfs.assets.package.legacy_summary import COOKED, layout_number, pack_summary
from pakfs.assets.package.limits import check_count, numbers_in_range
from pakfs.assets.package.loader import PackageLoader
from pakfs.assets.package.model import PUBLIC, STANDALONE
from pakfs.assets.package.names import POSITION_BITS, NameMapBuilder, pack_legacy_names
from pakfs.assets.package.script_objects import Chain, common_class
from pakfs.assets.package.versions import FILE_VERSIONS, FileVersion
from pakfs.assets.package.zen import ZenPackage
from pakfs.assets.package.zen_header import IMPORT, NULL_ID, SCRIPT
from pakfs.assets.source import Asset
from pakfs.support.errors import PakError, UnsupportedError
from pakfs.unreal.binary import I32, Writer
from pakfs.unreal.hashes import script_object_id
from pakfs.unreal.packages import MAGIC

_CORE = "/Script/CoreUObject"
_UE3_VERSION = 864
_MOST_PADDING = 16 << 20


def to_legacy(loader: PackageLoader, asset: Asset) -> dict[str, bytes]:
    """Return the header and the `.uexp` by suffix. A legacy package comes back as it is, in two files."""
    package = loader.load(asset)
    if not isinstance(package, ZenPackage):
        return {package.suffix: package.read(0, package.header_size), ".uexp": package.body()}
    if package.header.cell_imports or package.header.cell_exports:
        raise UnsupportedError("the package has Verse cells, which pakfs does not convert")
    if not package.cooked:
        raise UnsupportedError("the package is not cooked, and pakfs converts only cooked ones")
    offsets, body = _legacy_body(package)
    with numbers_in_range():
        return {package.suffix: _HeaderWriter(loader, package, offsets).pack(), ".uexp": body}


def _legacy_body(package: ZenPackage) -> tuple[list[int], bytes]:
    """Return the `.uexp`, and where each export starts in it."""
    body, start = package.body(), package.header_size
    tail = body[package.exports_end - start :]
    ending = b"" if tail.endswith(MAGIC) else MAGIC
    if package.header.layout >= (5, 3):
        return [export.offset - start for export in package.exports], body + ending
    pieces = [body[e.offset - start : e.offset - start + e.size] for e in package.exports]
    return list(itertools.accumulate(map(len, pieces), initial=0))[:-1], b"".join([*pieces, tail, ending])


class _Imports:
    """The import table: the Zen one in place, with packages in its null slots and missing outers after it."""

    def __init__(self, loader: PackageLoader, package: ZenPackage) -> None:
        self._loader = loader
        self._package = package
        ids = package.import_ids
        self.chains = [self._chain(~index, object_id) for index, object_id in enumerate(ids)]
        self.refs = {chain: ~index for index, chain in reversed(list(enumerate(self.chains)))}
        self._free = [index for index, object_id in enumerate(ids) if object_id == NULL_ID][::-1]
        self.refs.pop((UNKNOWN_PACKAGE,), None)
        for name in package.imported_names:
            self._add((name,))
        for chain in self.chains[:]:
            for depth in range(1, len(chain)):
                self._add(chain[:depth])

    def _chain(self, ref: int, object_id: int) -> Chain:
        package = self._package
        if object_id == NULL_ID:
            return (UNKNOWN_PACKAGE,)
        # A redirected or localized package can answer under a path that hashes to something else.
        if (chain := package.named_import(ref)) and stands_for(chain, package, object_id):
            return chain
        if object_id >> 62 == IMPORT and package.header.layout >= (5, 0):
            key = package.import_key(object_id)
            chain = package.imported_name(key.package) or "", made_up_name(key.export_hash)
            if chain[0] and stands_for(chain, package, object_id):
                return chain
        return UNKNOWN_PACKAGE, made_up_name(object_id)

    def _add(self, chain: Chain) -> None:
        if chain in self.refs:
            return
        if len(chain) == 1 and not is_script(chain) and self._free:
            index = self._free.pop()
            self.chains[index] = chain
        else:
            index = len(self.chains)
            self.chains.append(chain)
            check_count(index, "imports")
        self.refs[chain] = ~index

    def pack(self, names: NameMapBuilder, layout: struct.Struct) -> bytes:
        table = bytearray()
        for chain in self.chains:
            outer = self.refs[chain[:-1]] if len(chain) > 1 else 0
            module, *_, class_name = self._class_of(chain)
            entry = LegacyImport(*names.add(module), *names.add(class_name), outer, *names.add(chain[-1]))
            table += layout.pack(*entry)
        return bytes(table)

    def _class_of(self, chain: Chain) -> Chain:
        """Zen does not store an import's class. A script object's is a guess, which calls structs objects."""
        if len(chain) == 1:
            return _CORE, "Package"
        found: Chain | None = None
        if is_script(chain):
            found = self._script_class(chain)
        elif ~self.refs[chain] < len(self._package.import_ids):
            with contextlib.suppress(PakError):
                if located := self._package.locate(self.refs[chain]):
                    ref = located.package.exports[located.export].class_ref
                    found = located.package.chain(ref) if ref else (_CORE, "Class")
        return found if found and len(found) > 1 and "#" not in found[-1] else (_CORE, "Object")

    def _script_class(self, chain: Chain) -> Chain | None:
        if len(chain) > 2:
            return None
        if chain[1].startswith("Default__"):
            return chain[0], chain[1].removeprefix("Default__")
        object_id = script_object_id(".".join(chain))
        table = self._loader.script_objects()
        is_class = object_id in table.classes if table else common_class(object_id)
        return (_CORE, "Class") if is_class else None


class _HeaderWriter:
    def __init__(self, loader: PackageLoader, package: ZenPackage, offsets: list[int]) -> None:
        self._package = package
        self._offsets = offsets
        header = package.header
        self._version = header.versions.file if header.versions else FILE_VERSIONS[package.engine]
        # Without the name that 5.8 added to each import, since UAssetGUI misreads it.
        self._layouts = table_layouts(self._version, package.flags & (COOKED | UNVERSIONED))
        self._imports = _Imports(loader, package)
        self._dependencies = self._find_dependencies()

    def _find_dependencies(self) -> list[Dependencies]:
        package = self._package
        if package.header.layout < (5, 3):  # the true ones are lost; the way back needs none
            return [
                Dependencies(_given(export.outer_ref), _given(export.class_ref, export.template_ref))
                for export in package.exports
            ]
        found = []
        for export, lists in zip(package.exports, zen_dependencies(package.header), strict=True):
            refs = export.class_ref, export.template_ref
            scripts = [ref for ref in refs if ref < 0 and package.import_id(ref) >> 62 == SCRIPT]
            found.append(lists._replace(serialize_before_create=(*lists.serialize_before_create, *scripts)))
        return found

    def pack(self) -> bytes:
        package, version = self._package, self._version
        count = len(package.exports)
        names = NameMapBuilder(package.names)
        imports = self._imports.pack(names, self._layouts.imports)
        name_map = pack_legacy_names(names.texts)
        refs = [ref for lists in self._dependencies for part in reversed(lists) for ref in part]
        resources = self._resources()

        name_offset = len(self._preamble(0) + pack_summary(version, {}))
        sizes = len(name_map), len(imports), count * self._layouts.exports.size, 4 * count, 4, 4 * len(refs)
        _, import_offset, export_offset, depends, registry, dependency_offset, end = itertools.accumulate(
            sizes, initial=name_offset
        )
        # Before 5.3 the data may hold positions, which count from the start of the cooker's header.
        padding = package.header.cooked_header_size - end - len(resources)
        if package.header.layout >= (5, 3) or not 0 <= padding <= _MOST_PADDING:
            padding = 0
        size = end + padding + len(resources)
        summary = {
            "name_count": len(names.texts),
            "name_offset": name_offset,
            "soft_path_offset": import_offset,
            "export_count": count,
            "export_offset": export_offset,
            "import_count": len(self._imports.chains),
            "import_offset": import_offset,
            "cell_export_offset": depends,
            "cell_import_offset": depends,
            "depends_offset": depends,
            "generation_exports": count,
            "generation_names": len(names.texts),
            "registry_offset": registry,
            "bulk_start": size + package.exports_end - package.header_size,
            "dependency_count": len(refs),
            "dependency_offset": dependency_offset,
            "used_names": len(names.texts),  # an editor may use any of them without raising this count
            "payload_table": -1,
            "resource_offset": end + padding if resources else -1,
        }
        start = self._preamble(size) + pack_summary(version, summary)
        rest = bytes(4 * count + 4) + struct.pack(f"<{len(refs)}i", *refs) + bytes(padding) + resources
        return start + name_map + imports + self._exports(size) + rest

    def _preamble(self, size: int) -> bytes:
        versions = self._package.header.versions
        layout = layout_number(self._version)
        stated = versions.file if versions else FileVersion(0)
        out = Writer(MAGIC)
        for number in (layout, _UE3_VERSION if versions else 0, *stated[: 1 if layout == -7 else 2]):
            out.i32(number)
        out.i32(versions.licensee if versions else 0)
        custom = versions.custom if versions else bytes(4)
        out += bytes(20) + I32.pack(size) + custom if layout == -9 else custom + I32.pack(size)
        out.string(self._package.name if self._version.ue5 else "None")
        out.u32(self._package.flags)
        return bytes(out)

    def _exports(self, header_size: int) -> bytes:
        package = self._package
        table, first = bytearray(), 0
        for export, stored, offset, lists in zip(
            package.exports, package.header.exports, self._offsets, self._dependencies, strict=True
        ):
            entry = LegacyExport(
                class_ref=export.class_ref,
                super_ref=export.super_ref,
                template_ref=export.template_ref,
                outer_ref=export.outer_ref,
                name=stored.name & POSITION_BITS,
                name_number=stored.name_number,
                flags=export.flags,
                size=export.size,
                offset=header_size + offset,
                forced=0,
                not_for_client=stored.filter[0] & 1,
                not_for_server=stored.filter[0] >> 1 & 1,
                guid_or_inherited=b"",
                package_flags=0,
                not_always_in_editor=1,
                is_asset=not export.outer_ref and export.flags & (PUBLIC | STANDALONE) == PUBLIC | STANDALONE,
                wants_hash=I32.pack(bool(stored.public_hash) and not export.flags & PUBLIC),
                first_dependency=first if any(lists) else -1,
                serialize_before_serialize=len(lists.serialize_before_serialize),
                create_before_serialize=len(lists.create_before_serialize),
                serialize_before_create=len(lists.serialize_before_create),
                create_before_create=len(lists.create_before_create),
                property_bounds=PROPERTY_BOUNDS.pack(0, export.size),
            )
            table += self._layouts.exports.pack(*entry)
            first += sum(map(len, lists))
        return bytes(table)

    def _resources(self) -> bytes:
        entries = self._package.bulk_table
        if not entries:
            return b""
        number = 2 if self._version.ue5 >= 1013 else 1
        resources = (
            DataResource(0, bytes([e.cooked_index]), e.offset, e.duplicate_offset, e.size, e.size, 0, e.flags)
            for e in entries
        )
        table = b"".join(RESOURCE_LAYOUTS[number].pack(*resource) for resource in resources)
        return I32.pack(number) + I32.pack(len(entries)) + table


def _given(*refs: int) -> tuple[int, ...]:
    return tuple(filter(None, refs))

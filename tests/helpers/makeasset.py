"""Make cooked packages, legacy and Zen. Shares no code with pakfs, on purpose.

    maker = PackageMaker("/Game/Items/DT_Items")
    data = maker.name("RowStruct") + struct.pack("<i", maker.ref("/Script/Game.ItemRow"))
    maker.export("DT_Items", "/Script/Engine.DataTable", data)
    maker.legacy("4.27")  # {".uasset": ..., ".uexp": ...}; 4.14 to 6.0
    maker.zen("5.3")  # {".uasset": ...}; 4.26 to 6.0
    maker.files(maker.zen("5.3"))  # the same by path: {"Game/Content/Items/DT_Items.uasset": ...}

Zen packages need the `cityhash` package; without it the test is skipped.
"""

import re
import struct
from dataclasses import dataclass

from tests.helpers.wire import counted, fstring

MAGIC = b"\xc1\x83\x2a\x9e"
NULL = 2**64 - 1
_MARKER = struct.pack("<Q", 0xC1640000)
_UE4 = {14: 508, 15: 510, 16: 513, 17: 513, 18: 514, 19: 516, 20: 516, 21: 517, 22: 517, 23: 517}
_UE4 |= {24: 518, 25: 518}
_UE5 = {0: 1004, 1: 1008, 2: 1009, 3: 1009, 4: 1012, 5: 1013, 6: 1017}


def _city(data):
    import pytest  # only here, as the tour makes assets without it

    return pytest.importorskip("cityhash").CityHash64(data)


def _lower(text):
    return re.sub("[A-Z]+", lambda match: match[0].lower(), text)


def package_id(name):
    return _city(_lower(name).encode("utf-16-le"))


def path_hash(path):
    return package_id(re.sub("[.:]", "/", path))


def script_id(path):
    return path_hash(path) % 2**62 | 1 << 62


def _ints(*values):
    return struct.pack(f"<{len(values)}i", *values)


def _longs(values):
    return b"".join(struct.pack("<Q", value) for value in values)


def _release(engine):
    major, minor = map(int, str(engine).split("."))
    ue5 = 0 if major == 4 else _UE5.get(minor, 1018) if major == 5 else 1018
    return (major, minor), _UE4.get(minor, 522) if major == 4 else 522, ue5


def _split(text):
    match = re.fullmatch(r"(.+)_(0|[1-9]\d{0,8})", text)
    return (match[1], int(match[2]) + 1) if match else (text, 0)


def _name(names, text):
    text, number = _split(text)
    return _ints(names.setdefault(text, len(names)), number)


def _outer_and_name(path):
    cut = max(path.rfind("."), path.rfind(":"))
    return (path[:cut], path[cut + 1 :]) if cut > 0 else (None, path)


def _stored(text):
    """A name's big-endian length, its characters and its hash."""
    codec, wide = ("ascii", 0) if text.isascii() else ("utf-16-le", 0x8000)
    raw = text.encode(codec)
    length = struct.pack(">H", len(raw) // 2 | wide if wide else len(raw))
    return length, raw, struct.pack("<Q", _city(_lower(text).encode(codec)))


def name_batch(names):
    if not names:
        return bytes(4)
    lengths, texts, hashes = map(b"".join, zip(*map(_stored, names), strict=True))
    return _ints(len(names), len(texts)) + _MARKER + hashes + lengths + texts


def _ue4_names(names):
    texts = b""
    for length, raw, _ in map(_stored, names):
        texts += length + bytes(len(texts) % 2 if length[0] & 0x80 else 0) + raw
    return texts


def script_objects(paths, ue4=False):
    """Return `global.utoc`'s table of these paths and their outers, and UE4's names chunk or None."""
    names, entries = {}, {}
    for path in paths:
        while path:
            outer, name = _outer_and_name(path)
            owner = script_id(path.replace("Default__", "")) if name.startswith("Default__") else NULL
            entries[path] = _name(names, name) + _longs(
                [script_id(path), script_id(outer) if outer else NULL, owner]
            )
            path = outer
    table = counted(list(entries.values()))
    return (table, _ue4_names(names)) if ue4 else (name_batch(names) + table, None)


@dataclass
class MadeExport:
    name: str
    class_ref: int
    data: bytes
    outer: int
    super_ref: int
    template: int
    flags: int
    properties_end: int | None


class PackageMaker:
    """Collects names, imports, exports and bulk entries; positions and refs are the same in every form."""

    def __init__(self, package_name="/Game/Asset", names=(), unversioned=False, suffix=".uasset"):
        self.package_name = package_name
        self.names = {name: index for index, name in enumerate(names)}
        self.flags = 0x80000000 | 0x2000 * unversioned | 0x20000 * (suffix == ".umap")
        self.suffix = suffix
        self.imports = {}  # path: the path of its class
        self.exports = []
        self.bulk_entries = []

    def name(self, text):
        """Return the 8 bytes of a name; `Row_7` is split as the engine does."""
        return _name(self.names, text)

    def ref(self, path, class_path="/Script/CoreUObject.Class"):
        """Import an object such as `/Game/A.A_C:Sub` with its outers, and return its ref."""
        if isinstance(path, int):
            return path
        if outer := _outer_and_name(path)[0]:
            self.ref(outer)
        self.imports.setdefault(path, class_path if outer else "/Script/CoreUObject.Package")
        return -1 - list(self.imports).index(path)

    def export(self, name, cls, data=b"", outer=0, parent=0, template=0, flags=0xB, properties_end=None):
        """Add an export and return its ref. `cls`, `parent` and `template` are paths or refs.

        To give the data later, set `maker.exports[ref - 1].data`. Flag 0x10 marks a default object.
        """
        refs = self.ref(parent), self.ref(template)
        self.exports.append(MadeExport(name, self.ref(cls), data, outer, *refs, flags, properties_end))
        return len(self.exports)

    def bulk(self, offset, size, flags, owner=1, cooked_index=0):
        """Add an entry to the bulk table of 5.2 and later, and return its index."""
        self.bulk_entries.append((offset, size, flags, owner, cooked_index))
        return len(self.bulk_entries) - 1

    @property
    def path(self):
        return self._stem() + self.suffix

    def _stem(self):
        root, rest = self.package_name[1:].split("/", 1)
        return f"{root if root in ('Game', 'Engine') else 'Game/Plugins/' + root}/Content/{rest}"

    def files(self, parts):
        return {self._stem() + suffix: data for suffix, data in parts.items()}

    def imported_packages(self):
        """The names of the imported packages, in the order of their ids."""
        roots = [path for path in self.imports if "." not in path and not path.startswith("/Script/")]
        return sorted(roots, key=package_id)

    def _waits_for(self, export):
        """What must be serialized, and what created, before an export is created."""
        return [ref for ref in (export.class_ref, export.template) if ref], [export.outer] * bool(
            export.outer
        )

    def legacy(self, engine="4.27", versioned=False, end=b"", split=True):
        """`end` is bulk data after the last export; without `split` there is no `.uexp`."""
        release, v4, v5 = _release(engine)
        names = dict(self.names)
        imports = b""
        for path, class_path in self.imports.items():
            outer, name = _outer_and_name(path)
            imports += b"".join(_name(names, part) for part in _outer_and_name(class_path))
            imports += _ints(self.ref(outer) if outer else 0) + _name(names, name) * (1 + (release >= (5, 8)))
            imports += bytes(4 if v5 else 0)
        for text in [*(export.name for export in self.exports), self.package_name]:
            _name(names, text)
        name_map = b"".join(fstring(text) + bytes(4) for text in names)
        dependencies = [ref for export in self.exports for refs in self._waits_for(export) for ref in refs]
        resources = b""
        if v5 >= 1009 and self.bulk_entries:
            resources = _ints(1 + (v5 >= 1013)) + counted(
                [
                    bytes(4)
                    + bytes([index] * (v5 >= 1013))
                    + struct.pack("<4qiI", at, -1, n, n, owner, flags)
                    for at, n, flags, owner, index in self.bulk_entries
                ]
            )
        data = b"".join(export.data for export in self.exports)

        def build(name_at, size):
            exports = self._legacy_exports(names, size, v4, v5)
            import_at = name_at + len(name_map)
            export_at = import_at + len(imports)
            depends_at = export_at + len(exports)
            registry_at = depends_at + 4 * len(self.exports)
            out = MAGIC + _ints(-9 if v5 >= 1016 else -8 if v5 else -7, 864 * versioned, v4 * versioned)
            out += (_ints(v5 * versioned) if v5 else b"") + _ints(0)
            out += b"\x5a" * 20 + _ints(size, 0) if v5 >= 1016 else _ints(0, size)
            out += fstring(self.package_name if v5 >= 1008 else "None") + struct.pack("<I", self.flags)
            out += _ints(len(names), name_at) + (_ints(0, import_at) if v5 >= 1008 else b"")
            out += _ints(0, 0, len(self.exports), export_at, len(self.imports), import_at)
            out += _ints(0, depends_at, 0, depends_at, 0) if v5 >= 1015 else b""
            out += _ints(depends_at * (v4 >= 511), 0, 0) + bytes(4 + 4 * (v4 >= 510) + 8 * (v5 >= 1018))
            out += b"\x5a" * 16 * (v5 < 1016) + _ints(1, len(self.exports), len(names)) + bytes(44)
            out += struct.pack(
                "<iq4i", registry_at, size + len(data), 0, 0, len(dependencies), registry_at + 4
            )
            out += struct.pack("<iq", len(self.names), -1) if v5 else b""
            out += _ints(size - len(resources) if resources else -1) if v5 >= 1009 else b""
            rest = bytes(4 * len(self.exports) + 4) + _ints(*dependencies) + resources
            return out, name_map + imports + exports + rest

        summary, tables = build(0, 0)
        header = b"".join(build(len(summary), len(summary + tables)))
        body = data + end + MAGIC
        return {self.suffix: header, ".uexp": body} if split else {self.suffix: header + body}

    def _legacy_exports(self, names, offset, v4, v5):
        out, first = b"", 0
        for export in self.exports:
            size = len(export.data)
            serialized, created = map(len, self._waits_for(export))
            out += _ints(export.class_ref, export.super_ref, export.template, export.outer)
            out += _name(names, export.name) + struct.pack("<I", export.flags)
            out += struct.pack("<2q" if v4 >= 511 else "<2i", size, offset) + bytes(12)
            out += bytes(16 if v5 < 1005 else 4) + _ints(0, 1, not export.outer) + bytes(4 if v5 else 0)
            out += _ints(first if serialized + created else -1, 0, 0, serialized, created)
            if v5 >= 1010 and not self.flags & 0x2000:
                out += struct.pack("<2q", 0, size if export.properties_end is None else export.properties_end)
            offset += size
            first += serialized + created
        return out

    def zen(self, engine="5.3", versioned=False, order=None):
        """`order` is that in which the exports are serialized; before 5.3 their data lies in it."""
        release, v4, v5 = _release(engine)
        order = list(range(len(self.exports)) if order is None else order)
        names, packages, hashes, ids = dict(self.names), self.imported_packages(), [], []
        if not v5:
            parts = (
                part for item in self.imports.items() for path in item for part in re.split("[.:]", path)
            )
            for part in parts:
                _name(names, part)
        for path in self.imports:
            root, _, inner = path.partition(".")
            if root.startswith("/Script/"):
                ids.append(script_id(path))
            elif inner and v5:
                ids.append(2 << 62 | packages.index(root) << 32 | len(hashes))
                hashes.append(path_hash(inner))
            else:
                ids.append(2 << 62 | path_hash(path) % 2**62 if inner else NULL)
        cooked_size = len(self.legacy(engine, versioned)[self.suffix])
        exports = self._zen_exports(names, ids, 0 if release >= (5, 3) else cooked_size, v5)
        own = _name(names, self.package_name)
        start = struct.pack("<2I", self.flags, cooked_size)
        steps = b"".join(_ints(n, 0) for n in range(len(order))) + b"".join(_ints(n, 1) for n in order)
        data = b"".join(self.exports[n].data for n in (sorted(order) if release >= (5, 3) else order))
        if not v5:
            graph = counted([_longs([package_id(name)]) + _ints(1, 0, 0) for name in packages])
            texts = _ue4_names(names)
            tables = [texts + bytes(-len(texts) % 8), _MARKER + b"".join(_stored(n)[2] for n in names)]
            tables += [_longs(ids), exports, _ints(0, 2 * len(order)) + steps, graph]
            at = [64 + len(b"".join(tables[:n])) for n in range(6)]
            summary = own * 2 + start + _ints(64, len(texts), at[1], len(tables[1]), *at[2:], len(graph), 0)
            return {self.suffix: summary + b"".join(tables) + data}
        tables = [_longs(hashes), _longs(ids), exports, steps]
        if release >= (5, 3):
            texts, numbers = zip(*map(_split, packages), strict=True) if packages else ((), ())
            tables += [*self._zen_dependencies(ids), name_batch(texts) + _ints(*numbers)]
        else:
            tables.append(struct.pack("<Q2I", 0, 0, 2 * len(order)) + bytes(4 + 4 * len(packages)))
        versions = _ints(3 if release >= (5, 3) else 0, v4, v5, 0, 0) if versioned else b""
        middle = name_batch(names)
        names_at = 24 + 4 * len(tables) + len(versions) + 8 * (release >= (5, 6))
        if release >= (5, 4):
            padding = -(names_at + len(middle)) % 8
            middle += _longs([padding]) + bytes(padding)
        if release >= (5, 2):
            middle += _longs([32 * len(self.bulk_entries)])
            for offset, size, flags, _, index in self.bulk_entries:
                middle += struct.pack("<3qIB3x", offset, -1, size, flags, index)
        *at, size = (names_at + len(middle + b"".join(tables[:n])) for n in range(len(tables) + 1))
        cells = _ints(at[3], at[3]) if release >= (5, 6) else b""
        header = _ints(versioned, size) + own + start + _ints(*at) + versions + cells + middle
        return {self.suffix: header + b"".join(tables) + data + MAGIC * (release >= (5, 3))}

    def _inner_path(self, export):
        return (self._inner_path(self.exports[export.outer - 1]) + "/" if export.outer else "") + export.name

    def _zen_exports(self, names, ids, offset, v5):
        out = b""
        for export in self.exports:
            refs = export.outer, export.class_ref, export.super_ref, export.template
            objects = [ids[-ref - 1] if ref < 0 else ref - 1 if ref else NULL for ref in refs]
            inner = self._inner_path(export)
            public = path_hash(inner) if v5 else 2 << 62 | path_hash(f"{self.package_name}/{inner}") % 2**62
            out += _longs([offset, len(export.data)]) + _name(names, export.name) + _longs(objects)
            out += _longs([public if export.flags & 1 else 0 if v5 else NULL]) + _ints(export.flags, 0)
            offset += len(export.data)
        return out

    def _zen_dependencies(self, ids):
        heads, entries = b"", []
        for export in self.exports:
            serialized, created = self._waits_for(export)
            serialized = [ref for ref in serialized if ref > 0 or ids[-ref - 1] >> 62 == 2]
            heads += _ints(len(entries), len(created), len(serialized), 0, 0)
            entries += created + serialized
        return heads, _ints(*entries)

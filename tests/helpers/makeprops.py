"""Make properties, data tables and mappings. Shares no code with pakfs, on purpose.

    rows = {"Sword": {"Damage": 12.5, "Count": 3, "Title": "A sword", "Tags": ["sharp"]}}
    data_table("Game/Content/Items/DT_Items.uasset", rows)  # {".uasset": ..., ".uexp": ...}
    data_table("/Game/Items/DT_Items", rows, engine="5.3", zen=True, unversioned=True)  # {".uasset": ...}
    table_mappings(rows)  # the .usmap that the unversioned one needs
    table_script_objects()  # and, if it is Zen of UE5, the chunk of global.utoc that names its row struct

Values are given as the JSON view shows them. A type is a kind such as "Int", or a tuple:
("Struct", name), ("Enum", name), ("Array", type), ("Set", type), ("Optional", type), ("Map", type, type),
or ("Fixed", type, count) for a member. A value given as `bytes` is stored as it is.
"""

import re
import struct
from dataclasses import dataclass, field

import cramjam

from tests.helpers.makeasset import PackageMaker, script_objects
from tests.helpers.wire import counted, fstring

_NUMBERS = {"Int8": "b", "Int16": "h", "Int": "i", "Int64": "q", "Float": "f", "Double": "d", "Bool": "?"}
_NUMBERS |= {"Byte": "B", "UInt16": "H", "UInt32": "I", "UInt64": "Q"}
_CODES = "Byte Bool Int Float Object Name Delegate Double Array Struct Str Text Interface MulticastDelegate"
_CODES += " WeakObject LazyObject AssetObject SoftObject UInt64 UInt32 UInt16 Int64 Int16 Int8 Map Set Enum"
_CODES += " FieldPath Optional Utf8Str AnsiStr"
_NATIVE = {"Vector": "RRR", "Rotator": "RRR", "Vector2D": "RR", "Color": "BBBB", "LinearColor": "ffff"}
_NATIVE |= {"IntPoint": "ii", "SimpleCurveKey": "ff", "RichCurveKey": "BBBffffff"}


def _i32(*values):
    return struct.pack(f"<{len(values)}i", *values)


def _parts(kind):
    return (kind,) if isinstance(kind, str) else kind


@dataclass
class Types:
    """A game's types: `structs` is {name: {member: type}}, and `enums` is {name: {label: value}}."""

    structs: dict = field(default_factory=dict)
    enums: dict = field(default_factory=dict)
    parents: dict = field(default_factory=dict)

    def own_slots(self, name):
        """Yield (key, member, index, type) for each slot."""
        for member, kind in self.structs[name].items():
            kind, count = kind[1:] if kind[0] == "Fixed" else (kind, 1)
            for index in range(count):
                yield f"{member}[{index}]" if index else member, member, index, kind

    def slots(self, name):
        return [*self.own_slots(name), *(self.slots(self.parents[name]) if name in self.parents else ())]

    def usmap(self, version=4, method=0):
        """`method` is 0 for none, 2 for Brotli or 3 for Zstandard."""
        names = {}

        def name(text):
            return _i32(names.setdefault(text, len(names)) if text else -1)

        def type_of(kind):
            kind, *rest = _parts(kind)
            code = bytes([_CODES.split().index(kind) if kind in _CODES.split() else 255])
            if kind in ("Struct", "Enum"):
                return code + b"\0" * (kind == "Enum") + name(rest[0])
            return code + b"".join(map(type_of, rest))

        enums, structs = [], []
        for enum, members in self.enums.items():
            labels = [
                struct.pack("<q", value) * (version >= 4) + name(label) for label, value in members.items()
            ]
            enums.append(name(enum) + len(labels).to_bytes(1 + (version >= 3), "little") + b"".join(labels))
        for owner, members in self.structs.items():
            records, slot = b"", 0
            for member, kind in members.items():
                kind, count = kind[1:] if kind[0] == "Fixed" else (kind, 1)
                records += struct.pack("<HB", slot, count) + name(member) + type_of(kind)
                slot += count
            structs.append(
                name(owner) + name(self.parents.get(owner)) + struct.pack("<2H", slot, len(members)) + records
            )
        texts = [len(text.encode()).to_bytes(1 + (version >= 2), "little") + text.encode() for text in names]
        body = counted(texts) + counted(enums) + counted(structs)
        stored = bytes({0: bytes, 2: cramjam.brotli.compress, 3: cramjam.zstd.compress}[method](body))
        head = b"\xc4\x30" + bytes([version]) + bytes(4 * (version >= 1))
        return head + bytes([method]) + _i32(len(stored), len(body)) + stored


class PropertyMaker:
    """Makes one package: add exports, then call `parts()`."""

    def __init__(self, types, name="/Game/Asset", engine="4.27", zen=False, unversioned=False):
        self.types = types
        self.package = PackageMaker(name, unversioned=unversioned)
        self.name = self.package.name
        self.engine = str(engine)
        self.release = tuple(map(int, self.engine.split(".")))
        self.zen = zen
        self.unversioned = unversioned

    def parts(self, versioned=False):
        return (self.package.zen if self.zen else self.package.legacy)(self.engine, versioned)

    def export(self, name, class_path, values, after=b"", **options):
        """Add an object. `after` is what its class stores after the properties."""
        is_default = options.get("flags", 0) & 0x10
        if self.unversioned:
            data = bytes(4 * (self.release == (5, 4) and not is_default))
        else:
            data = bytes(self.release >= (5, 4))
        class_name = self.package.exports[class_path - 1].name if isinstance(class_path, int) else class_path
        data += self.properties(class_name.rpartition(".")[2], values)
        end = bytes(4 * (not is_default or self.release >= (5, 0)))
        return self.package.export(name, class_path, data + end + after, properties_end=len(data), **options)

    def rows(self, struct_name, rows):
        return counted([self.name(name) + self.properties(struct_name, row) for name, row in rows.items()])

    def definition(self, struct_name, parent=0, paths=None):
        """What a blueprint's class or struct stores. `paths` has the objects of the types that it uses."""

        def one(name, kind):
            kind, count = kind[1:] if kind[0] == "Fixed" else (kind, 1)
            kind, *rest = _parts(kind)
            data = self.name(f"{kind}Property") + self.name(name) + _i32(0x200001) * (self.release < (5, 8))
            data += _i32(count) + bytes(14) + self.name("None") + b"\0"
            if kind in ("Struct", "Enum"):
                data += _i32(self.package.ref((paths or {}).get(rest[0], f"/Script/Game.{rest[0]}")))
                rest = ["Byte"] * (kind == "Enum")
            data += bytes({"Bool": 6, "Byte": 4, "Object": 4, "SoftObject": 4}.get(kind, 0))
            return data + b"".join(one(name, inner) for inner in rest)

        fields = [one(name, kind) for name, kind in self.types.structs[struct_name].items()]
        return _i32(self.package.ref(parent), 0) + counted(fields) + bytes(8)

    def properties(self, struct_name, values):
        if isinstance(values, bytes):
            return values
        slots = self.types.slots(struct_name) if values or self.unversioned else []
        assert not set(values) - {slot[0] for slot in slots}, values
        present = [(number, *slot) for number, slot in enumerate(slots) if slot[0] in values]
        if self.unversioned:
            return self._unversioned(present, values, len(slots))
        tags = (self.tag(member, kind, values[key], index) for _, key, member, index, kind in present)
        return b"".join(tags) + self.name("None")

    def _unversioned(self, present, values, slot_count):
        fragments, body, following = [], b"", 0  # each is the slots to skip, and which values are zero
        for number, key, _, _, kind in present:
            if not fragments or number > following or len(fragments[-1][1]) == 127:
                gap = number - following
                whole = max(gap - 1, 0) // 127
                fragments += [(127, [])] * whole + [(gap - 127 * whole, [])]
            data = self.value(kind, values[key], element=False)
            is_zero = not any(data) and _parts(kind)[0] in (*_NUMBERS, "Enum", "Object", "Str", "Struct")
            fragments[-1][1].append(is_zero)
            body += b"" if is_zero else data
            following = number + 1
        fragments = fragments or [(min(slot_count, 127), [])]
        words = [skip + 128 * any(zeros) + 512 * len(zeros) for skip, zeros in fragments]
        words[-1] += 256
        bits = "".join("01"[zero] for _, zeros in fragments if any(zeros) for zero in zeros)
        size = 0 if not bits else 1 if len(bits) <= 8 else 2 if len(bits) <= 16 else -(-len(bits) // 32) * 4
        return (
            struct.pack(f"<{len(words)}H", *words) + int(bits[::-1] or "0", 2).to_bytes(size, "little") + body
        )

    def tag(self, name, kind, value, index=0):
        """Return a tag with its value."""
        base, *rest = _parts(kind)
        data = b"" if base == "Bool" else self.value(kind, value)
        if self.release >= (5, 4):
            native = any(_parts(one)[0] == "Struct" and one[1] in _NATIVE for one in (kind, *rest))
            flags = bool(index) + 8 * native + 16 * (value is True)
            return (
                self.name(name)
                + self._tree(kind)
                + _i32(len(data))
                + bytes([flags])
                + _i32(index) * bool(index)
                + data
            )
        if base == "Array" and _parts(rest[0])[0] == "Struct" and not isinstance(value, bytes):
            data = data[:4] + self.tag(name, rest[0], data[4:])
        if base in ("Struct", "Enum"):
            extra = self.name(rest[0]) + bytes(16 * (base == "Struct"))
        elif base in ("Bool", "Byte"):
            extra = bytes([value]) if base == "Bool" else self.name("None")
        else:
            named = base == "Array" or self.release > (4, 14)
            extra = b"".join(self.name(f"{_parts(inner)[0]}Property") for inner in rest) * named
        return self.name(name) + self.name(f"{base}Property") + _i32(len(data), index) + extra + b"\0" + data

    def _tree(self, kind):
        base, *rest = _parts(kind)
        if base in ("Struct", "Enum"):
            children = [self.name(rest[0]) + counted([self.name("/Script/Game") + _i32(0)])]
            children += [self._tree("Byte")] if base == "Enum" else []
        else:
            children = list(map(self._tree, rest))
        return self.name(f"{base}Property") + counted(children)

    def value(self, kind, value, element=True):
        base, *rest = _parts(kind)
        if isinstance(value, bytes):
            return value
        if base in _NUMBERS:
            return struct.pack("<" + _NUMBERS[base], value)
        match base:
            case "Str":
                return fstring(value)
            case "Utf8Str" | "AnsiStr":
                return counted(value.encode())
            case "Enum" if self.unversioned and not element:
                return bytes([self.types.enums[rest[0]][value.split("::")[-1]]])
            case "Name" | "Enum":
                return self.name(value)
            case "Object":
                return _i32(self.package.ref(value or 0))
            case "SoftObject":
                return self._soft_path(value or "")
            case "Text":
                return self._text(value)
            case "Struct":
                return self._struct(rest[0], value)
            case "Optional":
                return _i32(0) if value is None else _i32(1) + self.value(rest[0], value)
            case "Map":
                pairs = [self.value(rest[0], one["Key"]) + self.value(rest[1], one["Value"]) for one in value]
                return _i32(0) + counted(pairs)
        return _i32(0) * (base == "Set") + counted([self.value(rest[0], one) for one in value])

    def _soft_path(self, text):
        if self.release < (4, 18):
            return fstring(text)
        path, _, sub = text.partition(":")
        names = path.partition(".")[::2] if self.release >= (5, 1) else [path]
        tail = counted(sub.encode()) if self.release >= (5, 6) else fstring(sub)
        return b"".join(self.name(name or "None") for name in names) + tail

    def _text(self, value):
        if "SourceString" in value:
            return bytes(5) + b"".join(fstring(value[key]) for key in ("Namespace", "Key", "SourceString"))
        if "TableId" in value:
            return bytes(4) + b"\x0b" + self.name(value["TableId"]) + fstring(value["Key"])
        words = value["CultureInvariantString"]
        rest = _i32(0) if words is None else _i32(1) + fstring(words)
        return _i32(0 if words is None else 2) + b"\xff" + rest * (self.release >= (4, 23))

    def _struct(self, name, value):
        if name in _NATIVE:
            return struct.pack(
                "<" + _NATIVE[name].replace("R", "fd"[self.release >= (5, 0)]), *value.values()
            )
        if name == "Guid":
            return struct.pack("<4I", *(int(word, 16) for word in re.findall(".{8}", value)))
        if name == "InstancedStruct":
            members = dict(value or {})
            path = members.pop("$struct", 0)
            data = self.properties(path.rpartition(".")[2], members) if path else b""
            return bytes(self.release < (5, 3)) + _i32(self.package.ref(path)) + counted(data)
        return self.properties(name, value)


def _inferred(types, name, values):
    """Return the type that some values share, and add any struct to `types`."""
    first = values[0] if values else 0
    if isinstance(first, list):
        return "Array", _inferred(types, name, [element for value in values for element in value])
    if not isinstance(first, dict):
        kinds = {bool: "Bool", int: "Int", float: "Float", str: "Str"}
        return "Float" if any(type(value) is float for value in values) else kinds[type(first)]
    if "SourceString" in first:
        return "Text"
    if list(first) == ["X", "Y", "Z"]:
        return "Struct", "Vector"
    keys = dict.fromkeys(key for value in values for key in value)
    types.structs[name] = {
        key: _inferred(types, name + key, [value[key] for value in values if key in value]) for key in keys
    }
    return "Struct", name


def table_types(rows, row_struct="ItemRow"):
    """Types follow from the values: bool, int, float, str, list, a text, a vector, or a further struct."""
    types = Types({"DataTable": {"RowStruct": "Object"}, row_struct: {}})
    _inferred(types, row_struct, list(rows.values()))
    return types


def table_mappings(rows, row_struct="ItemRow"):
    return table_types(rows, row_struct).usmap()


def table_script_objects(row_struct="ItemRow"):
    return script_objects(["/Script/Engine.DataTable", f"/Script/Game.{row_struct}"])[0]


def data_table(path, rows, engine="4.27", zen=False, unversioned=False, row_struct="ItemRow", types=None):
    """Return a table's files by suffix. `path` is that of its file in the game, or its package name.

    To make several versions of an unversioned table for one `.usmap`, give each the same `types`.
    """
    if match := re.fullmatch(r"/?(?:.*/)?([^/]+)/Content/(.+?)(?:\.uasset)?", path):
        is_named = match[1] == "Engine" or "/Plugins/" in path
        path = f"/{match[1] if is_named else 'Game'}/{match[2]}"
    maker = PropertyMaker(types or table_types(rows, row_struct), path, engine, zen, unversioned)
    values = {"RowStruct": f"/Script/Game.{row_struct}"}
    maker.export(path.rpartition("/")[2], "/Script/Engine.DataTable", values, maker.rows(row_struct, rows))
    return maker.parts()

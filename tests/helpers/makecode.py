"""Make blueprints with code, as the compiler and the cooker of each release lay them out.

A value is a bool, int, float or str, or a tuple that starts with the name of a method of `_Assembler`:

    maker = BlueprintMaker("/Game/BP_Door", variables={"Open": "Bool"})
    maker.function("Close", [("let", ("member", "Open"), False), ("call", "Slam", 2.5)])
    maker.parts()

Among statements, a str is a label.
"""

import itertools
import struct

from tests.helpers.makeasset import PackageMaker
from tests.helpers.wire import counted

MATH, SYSTEM = "/Script/Engine.KismetMathLibrary", "/Script/Engine.KismetSystemLibrary"
PARAMETER, OUT, RESULT = 0x80, 0x180, 0x580
_CORE = "/Script/CoreUObject."


def _i32(*values):
    return struct.pack(f"<{len(values)}i", *values)


def math(name, *arguments):
    return ("static", f"{MATH}:{name}", *arguments)


def say(value):
    return ("static", f"{SYSTEM}:PrintString", ("this",), value)


def delay(seconds, label):
    return ("static", f"{SYSTEM}:Delay", ("this",), seconds, ("latent", label))


class _Assembler:
    """Writes one function's code. The first pass learns the labels for the second."""

    def __init__(self, maker, owner, labels):
        self.maker, self.package, self.owner, self.labels = maker, maker.package, owner, labels
        self.disk, self.memory = bytearray(), 0

    def put(self, data, memory=None):
        self.disk += bytes([data]) if isinstance(data, int) else data
        self.memory += 1 if isinstance(data, int) else len(data) if memory is None else memory

    def value(self, *values):
        for value in values:
            if isinstance(value, tuple):
                getattr(self, value[0].replace("return", "leave"))(*value[1:])
            elif isinstance(value, bool):
                self.put(0x27 if value else 0x28)
            elif isinstance(value, str):
                wide = b"\x34" + value.encode("utf-16-le") + b"\0\0"
                self.put(b"\x1f" + value.encode() + b"\0" if value.isascii() else wide)
            else:
                self.put(
                    b"\x1d" + _i32(value) if isinstance(value, int) else b"\x1e" + struct.pack("<f", value)
                )

    def _ref(self, path, cls=_CORE + "Class"):
        self.put(_i32(self.package.ref(path, cls)), 8)

    def _name(self, text):
        self.put(self.package.name(text), 12)

    def _field(self, name, owner):
        if self.maker.release < (4, 25):
            self.put(_i32(self.maker.old_property(name, owner) if name else 0), 8)
        else:
            self.put(counted([self.package.name(name)] if name else []) + _i32(owner if name else 0), 8)

    def _place(self, label):
        self.put(_i32(self.labels.get(label, 0)))

    def _patch(self, at, number):
        self.disk[at : at + 4] = _i32(number)

    def raw(self, data, *values):
        self.put(data)
        self.value(*values)

    def local(self, name):
        self.put(0x00), self._field(name, self.owner)

    def out(self, name):
        self.put(0x48), self._field(name, self.owner)

    def member(self, name):
        self.put(0x01), self._field(name, self.maker.class_ref)

    def part(self, whole, name):
        self.put(0x42), self._field(name, self.maker.class_ref), self.value(whole)

    def let(self, target, value):
        self.put(0x0F), self._field("", 0), self.value(target, value)

    def copy(self, name, value):
        self.put(0x64), self._field(name, self.maker.graph_ref), self.value(value)

    def call(self, name, *arguments):
        self.put(0x45 if self.maker.release >= (4, 23) else 0x1B), self._name(name)
        self.value(*arguments), self.put(0x16)

    def static(self, path, *arguments, opcode=0x68):
        self.put(opcode), self._ref(path, _CORE + "Function"), self.value(*arguments), self.put(0x16)

    def native(self, path, *arguments):
        self.static(path, *arguments, opcode=0x1C)

    def on(self, owner, inner):
        self.put(0x19), self.value(owner), self.put(bytes(4))
        at = len(self.disk) - 4
        self._field("", 0)
        start = self.memory
        self.value(inner), self._patch(at, self.memory - start)

    def select(self, subject, cases):
        self.put(b"\x69" + struct.pack("<H", len(cases)) + bytes(4))
        end = len(self.disk) - 4
        self.value(subject)
        for case, result in cases.items():
            self.value(case), self.put(bytes(4))
            following = len(self.disk) - 4
            self.value(result), self._patch(following, self.memory)
        self.local("K2Node_Select_Default"), self._patch(end, self.memory)

    def this(self):
        self.put(0x17)

    def null(self):
        self.put(0x2A)

    def byte(self, number):
        self.put(bytes([0x24, number]))

    def name(self, text):
        self.put(0x21), self._name(text)

    def object(self, path, cls="/Script/Engine.SoundWave"):
        self.put(0x20), self._ref(path, cls)

    def soft(self, path):
        self.put(0x67), self.value(path)

    def vector(self, *numbers, opcode=0x23):
        (
            self.put(opcode),
            self.put(struct.pack(f"<{len(numbers)}{'d' if self.maker.doubles else 'f'}", *numbers)),
        )

    def text(self, source="", key=None, namespace=""):
        kind = 1 if key else (2 + (self.maker.release >= (5, 8))) if source else 0
        self.put(bytes([0x29, kind])), self.value(*[source, key, namespace][: 3 if key else bool(source)])

    def table_text(self, table, key):
        (
            self.put(bytes([0x29, 4 + (self.maker.release >= (5, 8))])),
            self._ref(table, "/Script/Engine.StringTable"),
        )
        self.value(table, key)

    def latent(self, label):
        (
            self.put(0x2F),
            self._ref("/Script/Engine.LatentActionInfo", _CORE + "ScriptStruct"),
            self.put(_i32(24)),
        )
        self.put(0x5B), self._place(label)
        self.value(0x1234567, ("name", self.maker.graph_name), ("this",)), self.put(0x30)

    def goto(self, label):
        self.put(0x06), self._place(label)

    def unless(self, condition, label):
        self.put(0x07), self._place(label), self.value(condition)

    def push(self, label):
        self.put(0x4C), self._place(label)

    def pop(self):
        self.put(0x4D)

    def pop_unless(self, condition):
        self.put(0x4F), self.value(condition)

    def leave(self):
        self.goto("end")

    def assemble(self, statements, result):
        for statement in [*statements, "end", ("raw", b"\x04", result), ("raw", b"\x53")]:
            if isinstance(statement, str):
                self.labels[statement] = self.memory
            else:
                self.value(statement)
        return _i32(self.memory, len(self.disk)) + self.disk


class BlueprintMaker:
    """A type is a kind such as `"Float"`, or a tuple of a kind and its class, struct or inner types."""

    def __init__(
        self,
        name="/Game/BP_Door",
        engine="4.27",
        zen=False,
        unversioned=False,
        variables=(),
        parent="/Script/Engine.Actor",
        interfaces=(),
        suffix=".uasset",
        doubles=None,
    ):
        self.package = PackageMaker(name, unversioned=unversioned, suffix=suffix)
        self.engine, self.zen, self.unversioned = engine, zen, unversioned
        self.release = tuple(map(int, engine.split(".")))
        self.doubles = self.release >= (5, 0) if doubles is None else doubles
        leaf = name.rpartition("/")[2]
        self.graph_name, self.graph_ref = f"ExecuteUbergraph_{leaf}", 0
        self._parent, self._interfaces = parent, interfaces
        self._functions, self._code, self._old_properties, self._next = {}, {}, {}, {}
        self._added = {}  # what follows the properties of each export
        self.class_ref = self._export(f"{leaf}_C", "/Script/Engine.BlueprintGeneratedClass", parent=parent)
        self._defaults = self.package.export(f"Default__{leaf}_C", self.class_ref, flags=0x31)
        self._variables = self._fields(
            {key: (kind, 0x5) for key, kind in dict(variables).items()}, self.class_ref
        )
        self.defaults = b""  # tagged properties of the default object
        self.labels = {}  # of the function that was made last

    def _start(self, is_default=False):
        """An empty list of properties."""
        if self.unversioned:
            return bytes(4 * (self.release == (5, 4) and not is_default)) + b"\0\1"
        return (
            bytes(self.release >= (5, 4)) + (self.defaults if is_default else b"") + self.package.name("None")
        )

    def _export(self, name, cls, **options):
        start = self._start()
        return self.package.export(name, cls, start + bytes(4), properties_end=len(start), **options)

    def _extra(self, kind, name, owner):
        kind, *rest = (kind,) if isinstance(kind, str) else kind
        if kind in ("Array", "Set", "Map"):
            inner = [self._field(name, one, 0, owner) for one in rest]
            return kind, b"".join(_i32(one) if isinstance(one, int) else one for one in inner)
        if kind == "Bool":
            return kind, b"\1\0\1\xff\1\1" if self.release >= (4, 25) else b"\1\1"
        paths = [_CORE + "Class"] * (kind == "Class") + rest + [0] * (kind == "Byte" and not rest)
        return kind, _i32(*map(self.package.ref, paths))

    def _field(self, name, kind, flags, owner):
        """Return a field's bytes, or before 4.25 the ref of its export."""
        names = self.package.name
        if self.release >= (4, 25):
            kind, extra = self._extra(kind, name, owner)
            data = names(f"{kind}Property") + names(name) + _i32(0x200001) * (self.release < (5, 8))
            return data + struct.pack("<iiQH", 1, 4, flags, 0) + names("None") + b"\0" + extra
        leaf = kind if isinstance(kind, str) else kind[0]
        ref = self._export(name, f"{_CORE}{leaf}Property", outer=owner)
        self._added[ref] = (
            struct.pack("<iQ", 1, flags) + names("None") + b"\0" + self._extra(kind, name, ref)[1]
        )
        self._old_properties[owner, name] = ref
        return ref

    def _fields(self, fields, owner):
        return [self._field(name, kind, flags, owner) for name, (kind, flags) in fields.items()]

    def old_property(self, name, owner):
        """The export of a variable. One that was not declared is listed nowhere."""
        return self._old_properties.get((owner, name)) or self._field(name, "Int", 0, owner)

    def _definition(self, parent, children, fields):
        """Before 4.18 each member names the next one, which `parts` puts in."""
        if self.release >= (4, 25):
            return _i32(parent) + counted(list(map(_i32, children))) + counted(fields)
        members = [*fields, *children]
        if self.release >= (4, 18):
            return _i32(parent) + counted(list(map(_i32, members)))
        for member, following in itertools.pairwise(members):
            self._next[member] = following
        return _i32(parent, members[0] if members else 0)

    def function(
        self, name, statements, parameters=(), variables=(), flags=0xC020000, overrides=0, shortcut=0
    ):
        """`parameters` has a type, or a type and flags, by name. `shortcut` is an offset in the graph."""
        ref = self._export(name, _CORE + "Function", outer=self.class_ref, parent=overrides)
        self._functions[name] = ref
        self.graph_ref = ref if name == self.graph_name else self.graph_ref
        fields = {
            key: (kind, PARAMETER) if isinstance(kind, str) else kind
            for key, kind in dict(parameters).items()
        }
        stored = self._fields(fields | {key: (kind, 0) for key, kind in dict(variables).items()}, ref)
        result = ("out", "ReturnValue") if "ReturnValue" in fields else ("raw", b"\x0b")
        self.labels = {}
        _Assembler(self, ref, self.labels).assemble(statements, result)
        self._code[ref] = _Assembler(self, ref, self.labels).assemble(statements, result)
        self._added[ref] = (
            self._definition(self.package.ref(overrides), [], stored)
            + self._code[ref]
            + struct.pack("<I", flags)
            + bytes(2 if flags & 0x40 else 0)
            + _i32(self.graph_ref if shortcut else 0, shortcut)
        )
        return ref

    def graph(self, statements, events, variables=(), shortcuts=False):
        """`events` has each event's parameters by its name, which is also the label of its code."""
        start = [("push", "end"), ("raw", b"\x4e", ("local", "EntryPoint"))]
        self.function(self.graph_name, [*start, *statements], {"EntryPoint": "Int"}, variables, 0x8001)
        labels = self.labels
        for name, parameters in events.items():
            copies = [("copy", f"K2Node_Event_{key}", ("local", key)) for key in parameters]
            statements = [*copies, ("native", self.graph_ref, labels[name])]
            self.function(name, statements, parameters, flags=0x8020800, shortcut=labels[name] * shortcuts)
        self.labels = labels

    def replace_code(self, ref, code):
        """`code` has its two sizes."""
        self._added[ref] = self._added[ref].replace(self._code[ref], code)

    def parts(self):
        package, functions = self.package, self._functions
        self._added[self.class_ref] = (
            self._definition(package.ref(self._parent), list(functions.values()), self._variables)
            + bytes(8)
            + counted([package.name(name) + _i32(ref) for name, ref in functions.items()])
            + _i32(0x840814, package.ref(_CORE + "Object"))
            + package.name("Engine")
            + _i32(0)
            + counted([_i32(package.ref(path), 0, 1) for path in self._interfaces])
            + _i32(0)
            + package.name("None")
            + _i32(1, self._defaults)
            + _i32(0) * (self.release >= (5, 0))
        )
        for ref, export in enumerate(package.exports, 1):
            if ref in self._added:
                following = _i32(self._next.get(ref, 0)) * (self.release < (4, 18))
                export.data = self._start() + bytes(4) + following + self._added[ref]
        defaults = package.exports[self._defaults - 1]
        defaults.properties_end = len(self._start(True))
        defaults.data = self._start(True) + bytes(4 * (self.release >= (5, 0)))
        return (package.zen if self.zen else package.legacy)(self.engine)

    def files(self):
        return self.package.files(self.parts())


def door(seconds=5.0, locked_text="The door is locked", before=(), **options):
    """The blueprint that the README shows. `before` is more code at the start of `Use`."""
    variables = {"Locked": "Bool", "Uses": "Int", "Hinge": ("Object", "/Script/Engine.SceneComponent")}
    maker = BlueprintMaker(variables=variables, **options)

    def turn(yaw):
        rotation = ("raw", b"\x22" + struct.pack("<3d" if maker.doubles else "<3f", 0, yaw, 0))
        return ("on", ("member", "Hinge"), ("native", "/Script/Engine.SceneComponent:SetRotation", rotation))

    uses, total = ("member", "Uses"), ("local", "CallFunc_Add_IntInt_ReturnValue_3")
    maker.graph(
        [
            *("Shut", turn(0), ("pop",)),
            *("Refuse", ("call", "ShowHint", ("local", "K2Node_Event_Player"), ("text", locked_text, "A1"))),
            ("pop",),
            *("Swing", ("let", total, math("Add_IntInt", uses, 1)), ("let", uses, total), turn(90)),
            *(delay(seconds, "Shut"), ("pop",)),
            *("Use", *before, ("unless", ("member", "Locked"), "Swing"), ("goto", "Refuse")),
        ],
        {"Use": {"Player": (("Object", "/Script/Engine.Pawn"), PARAMETER)}},
    )
    return maker

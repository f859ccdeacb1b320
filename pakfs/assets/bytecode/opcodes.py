"""The opcodes (`EExprToken`), their operands, and the tree that code is read into."""

from dataclasses import dataclass
from typing import Any, NamedTuple

# What follows each opcode, one letter for each operand:
#   e  an expression               *  expressions up to the opcode's byte in `LIST_ENDS`
#   p  a property                  r  a reference to an object          n  a name
#   1, 2, 4, 8  so many bytes      v  a vector                          t  a transform
#   s  a narrow string             w  a wide string                     T  a text
#   A  the offset of a statement   S  the size of the last operand      C  a switch's index, cases and default
#   I  an instrumentation event
OPERANDS: dict[int, str] = {}


def _opcode(number: int, operands: str = "") -> int:
    OPERANDS[number] = operands
    return number


LOCAL_VARIABLE = _opcode(0x00, "p")
INSTANCE_VARIABLE = _opcode(0x01, "p")
DEFAULT_VARIABLE = _opcode(0x02, "p")
LOCAL_OUT_VARIABLE = _opcode(0x48, "p")
SPARSE_DATA_VARIABLE = _opcode(0x6C, "p")
STRUCT_MEMBER = _opcode(0x42, "pe")
ARRAY_ELEMENT = _opcode(0x6B, "ee")
CONTEXT = _opcode(0x19, "eSpe")
SILENT_CONTEXT = _opcode(0x1A, "eSpe")
CLASS_CONTEXT = _opcode(0x12, "eSpe")
INTERFACE_CONTEXT = _opcode(0x51, "e")

LET = _opcode(0x0F, "pee")
LET_BOOL = _opcode(0x14, "ee")
LET_OBJECT = _opcode(0x5F, "ee")
LET_WEAK_OBJECT = _opcode(0x60, "ee")
LET_MULTICAST_DELEGATE = _opcode(0x43, "ee")
LET_DELEGATE = _opcode(0x44, "ee")
LET_IN_GRAPH = _opcode(0x64, "pe")  # `LetValueOnPersistentFrame`
SET_ARRAY = _opcode(0x31, "e*")
SET_SET = _opcode(0x39, "e4*")
SET_MAP = _opcode(0x3B, "e4*")

FINAL_FUNCTION = _opcode(0x1C, "r*")
LOCAL_FINAL_FUNCTION = _opcode(0x46, "r*")
CALL_MATH = _opcode(0x68, "r*")
VIRTUAL_FUNCTION = _opcode(0x1B, "n*")
LOCAL_VIRTUAL_FUNCTION = _opcode(0x45, "n*")
CALL_DELEGATE = _opcode(0x63, "re*")
BIND_DELEGATE = _opcode(0x61, "nee")
ADD_DELEGATE = _opcode(0x5C, "ee")
REMOVE_DELEGATE = _opcode(0x62, "ee")
CLEAR_DELEGATE = _opcode(0x5D, "e")
INSTANCE_DELEGATE = _opcode(0x4B, "n")

RETURN = _opcode(0x04, "e")
JUMP = _opcode(0x06, "A")
JUMP_IF_NOT = _opcode(0x07, "Ae")
COMPUTED_JUMP = _opcode(0x4E, "e")
PUSH_FLOW = _opcode(0x4C, "A")
POP_FLOW = _opcode(0x4D)
POP_FLOW_IF_NOT = _opcode(0x4F, "e")
END_OF_SCRIPT = _opcode(0x53)
SWITCH_VALUE = _opcode(0x69, "C")
SKIP = _opcode(0x18, "Se")
ASSERT = _opcode(0x09, "21e")

DYNAMIC_CAST = _opcode(0x2E, "re")
META_CAST = _opcode(0x13, "re")
OBJECT_TO_INTERFACE = _opcode(0x52, "re")
CROSS_INTERFACE_CAST = _opcode(0x54, "re")
INTERFACE_TO_OBJECT = _opcode(0x55, "re")
CAST = _opcode(0x38, "1e")

ARRAY = _opcode(0x65, "p4*")
SET = _opcode(0x3D, "p4*")
MAP = _opcode(0x3F, "pp4*")
STRUCT = _opcode(0x2F, "r4*")
INT = _opcode(0x1D, "4")
INT64 = _opcode(0x35, "8")
UINT64 = _opcode(0x36, "8")
BYTE = _opcode(0x24, "1")
INT_BYTE = _opcode(0x2C, "1")
INT_ZERO = _opcode(0x25)
INT_ONE = _opcode(0x26)
FLOAT = _opcode(0x1E, "4")
DOUBLE = _opcode(0x37, "8")
VECTOR = _opcode(0x23, "v")
ROTATOR = _opcode(0x22, "v")
VECTOR3F = _opcode(0x41, "444")
TRANSFORM = _opcode(0x2B, "t")
STRING = _opcode(0x1F, "s")
WIDE_STRING = _opcode(0x34, "w")
NAME = _opcode(0x21, "n")
OBJECT = _opcode(0x20, "r")
PROPERTY = _opcode(0x33, "p")
SOFT_OBJECT = _opcode(0x67, "e")
FIELD_PATH = _opcode(0x6D, "e")
TEXT = _opcode(0x29, "T")
BIT_FIELD = _opcode(0x11, "p1")
RESUME_OFFSET = _opcode(0x5B, "A")  # `SkipOffsetConst`: where a latent action such as `Delay` goes on
TRUE = _opcode(0x27)
FALSE = _opcode(0x28)
SELF = _opcode(0x17)
NO_OBJECT = _opcode(0x2A)
NO_INTERFACE = _opcode(0x2D)

NOTHING = _opcode(0x0B)
# With nothing to run: tracepoints, a breakpoint, instrumentation, and two that are no longer used.
IDLE = frozenset(
    (NOTHING, *map(_opcode, (0x5A, 0x5E, 0x50, 0x15, 0x4A)), _opcode(0x0C, "4"), _opcode(0x6A, "I"))
)

# `inlining` makes these for the value that a statement such as `SET_ARRAY` assigns. They are never stored.
NEW_LIST, NEW_MAP, NEW_DELEGATE = range(0x100, 0x103)

VARIABLES = frozenset(
    (LOCAL_VARIABLE, INSTANCE_VARIABLE, DEFAULT_VARIABLE, LOCAL_OUT_VARIABLE, SPARSE_DATA_VARIABLE)
)
STRINGS = (STRING, WIDE_STRING)
CONTEXTS = frozenset((CONTEXT, SILENT_CONTEXT, CLASS_CONTEXT))
LETS = frozenset((LET, LET_BOOL, LET_OBJECT, LET_WEAK_OBJECT, LET_MULTICAST_DELEGATE, LET_DELEGATE))
FINAL_CALLS = frozenset((FINAL_FUNCTION, LOCAL_FINAL_FUNCTION, CALL_MATH))
CALLS = FINAL_CALLS | {VIRTUAL_FUNCTION, LOCAL_VIRTUAL_FUNCTION, CALL_DELEGATE}
CLASS_CASTS = frozenset(
    (DYNAMIC_CAST, META_CAST, OBJECT_TO_INTERFACE, CROSS_INTERFACE_CAST, INTERFACE_TO_OBJECT)
)
WITH_OFFSET = frozenset(number for number, operands in OPERANDS.items() if operands.startswith("A"))
LIST_ENDS = {
    **dict.fromkeys(CALLS, 0x16),
    SET_ARRAY: 0x32,
    SET_SET: 0x3A,
    SET_MAP: 0x3C,
    ARRAY: 0x66,
    SET: 0x3E,
    MAP: 0x40,
    STRUCT: 0x30,
}

# The loader widens these, and every offset counts bytes in memory.
POINTER_SIZE = 8
NAME_SIZE = 12


@dataclass(slots=True, eq=False)
class Symbol:
    """A property, reference or name."""

    text: str  # the property's name, the object's path or the name; empty for null
    stored: bytes


@dataclass(slots=True, eq=False)
class Expr:
    """An expression. Numbers and strings stay as their bytes, so that they are written back exactly."""

    op: int
    operands: list[Any]


class Text(NamedTuple):
    """The operand of `TEXT`."""

    kind: int
    table: Symbol | None  # only for an entry of a string table, whose strings are the table's id and the key
    strings: list[Expr]  # the source string, and then any key, namespace and notes


class Switch(NamedTuple):
    """The operand of `SWITCH_VALUE`. Only the result of the matching case is evaluated."""

    subject: Expr
    cases: list[tuple[Expr, Expr]]
    default: Expr


@dataclass(slots=True, eq=False)
class Statement:
    offset: int  # in memory, from the function's start
    expr: Expr
    parts: list[Expr]  # every expression in it, in the order in which their evaluation ends


def leaf_name(path: str) -> str:
    """Return an object's own name: `Delay` for `/Script/Engine.KismetSystemLibrary:Delay`."""
    return path[max(path.rfind("."), path.rfind(":")) + 1 :]

"""Write statements as code, with every offset and size worked out afresh."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.opcodes import Expr, Statement, Switch, Symbol, Text
from pakfs.assets.properties.cursor import DecodeError
from pakfs.unreal.binary import U16, U32


class Code(NamedTuple):
    data: bytes
    memory_size: int
    moved: dict[int, int]  # each statement's new offset, by its old one


def write_code(statements: Iterable[Statement]) -> Code:
    """Lay the statements out. Raises DecodeError if one jumps to an offset that starts none."""
    writer, moved = _Writer(), {}
    for statement in statements:
        moved[statement.offset] = writer.offset
        writer.expression(statement.expr)
    for position, target in writer.jumps:
        if target not in moved:
            raise DecodeError("a jump leads to no statement")
        U32.pack_into(writer.data, position, moved[target])
    return Code(bytes(writer.data), writer.offset, moved)


class _Writer:
    def __init__(self) -> None:
        self.data = bytearray()
        self.jumps: list[tuple[int, int]] = []  # where an offset goes, and its old value
        self._widened = 0

    @property
    def offset(self) -> int:
        """The size in memory so far."""
        return len(self.data) + self._widened

    def expression(self, expr: Expr) -> None:
        self.data.append(expr.op)
        skip = None
        for letter, operand in zip(op.OPERANDS[expr.op], expr.operands, strict=True):
            start = self.offset
            if letter == "S":
                skip = self._reserve()
            elif letter == "*":
                self._expressions(operand)
                self.data.append(op.LIST_ENDS[expr.op])
            else:
                _WRITERS.get(letter, _Writer._bytes)(self, operand)
        if skip is not None:
            U32.pack_into(self.data, skip, self.offset - start)

    def _expressions(self, expressions: Iterable[Expr]) -> None:
        for expr in expressions:
            self.expression(expr)

    def _bytes(self, data: bytes) -> None:
        self.data += data

    def _reserve(self) -> int:
        """Leave room for an offset, and return where."""
        self.data += bytes(4)
        return len(self.data) - 4

    def _symbol(self, symbol: Symbol, memory_size: int = op.POINTER_SIZE) -> None:
        self.data += symbol.stored
        self._widened += memory_size - len(symbol.stored)

    def _text(self, text: Text) -> None:
        self.data.append(text.kind)
        if text.table:
            self._symbol(text.table)
        self._expressions(text.strings)

    def _switch(self, switch: Switch) -> None:
        self.data += U16.pack(len(switch.cases))
        end = self._reserve()
        self.expression(switch.subject)
        for value, result in switch.cases:
            self.expression(value)
            next_case = self._reserve()
            self.expression(result)
            U32.pack_into(self.data, next_case, self.offset)
        self.expression(switch.default)
        U32.pack_into(self.data, end, self.offset)

    def _instrumentation(self, event: tuple[bytes, Symbol | None]) -> None:
        self.data += event[0]
        if event[1]:
            self._symbol(event[1], op.NAME_SIZE)


_WRITERS: dict[str, Any] = {
    "e": _Writer.expression,
    **dict.fromkeys("pr", _Writer._symbol),
    "n": lambda writer, name: writer._symbol(name, op.NAME_SIZE),
    **dict.fromkeys("vt", lambda writer, reals: writer._bytes(b"".join(reals))),
    "s": lambda writer, string: writer._bytes(string + b"\0"),
    "w": lambda writer, string: writer._bytes(string + b"\0\0"),
    "T": _Writer._text,
    "A": lambda writer, target: writer.jumps.append((writer._reserve(), target)),
    "C": _Writer._switch,
    "I": _Writer._instrumentation,
}

"""Read a function's code into statements."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.opcodes import Expr, Statement, Switch, Symbol, Text
from pakfs.assets.properties.cursor import DecodeError, LimitError, RawCursor
from pakfs.unreal.binary import I32, U32, U64, narrow_text, wide_text

MAX_NESTING = 64  # of expressions in each other
MAX_EXPRESSIONS = 2_000_000  # in one package; a long name counts as several

_LONG_NAME_BITS = 6  # each 64 characters count as an expression, or a small package could print gigabytes
_TEXT_STRINGS = (0, 3, 1, 1, 2)  # by kind: empty, localized, invariant, literal, from a string table
_TEXT_STRINGS_WITH_NOTES = (0, 3, 4, 1, 1, 2)
_NAMED_EVENT = 4


class Dialect(NamedTuple):
    """What differs between releases in the code itself."""

    field_paths: bool  # from 4.25, a property is a list of names and its owner
    doubles: bool  # from 5.0, but not in its early access, vectors hold doubles
    text_notes: bool  # from 5.8, one more kind of text moves the later kinds up


class _Symbols(dict[bytes, Symbol]):
    """Symbols by their stored bytes."""

    def __init__(self, text_of: Callable[[bytes], str]) -> None:
        self._text_of = text_of

    def __missing__(self, stored: bytes) -> Symbol:
        symbol = self[stored] = Symbol(self._text_of(stored), stored)
        return symbol


def _field_name(cursor: RawCursor, path: bytes) -> str:
    """Return the name in a list of names and an owner (`FFieldPath`); nothing for an empty one."""
    count = I32.unpack_from(path)[0]
    if len(path) != 8 + 8 * count:
        raise DecodeError("a property's path is malformed")
    return cursor.names[U64.unpack_from(path, 4)[0]] if count else ""


def _export_name(cursor: RawCursor, stored: bytes) -> str:
    ref = I32.unpack(stored)[0]
    return cursor.package.chain(ref)[-1] if cursor.refs[ref] else ""


class CodeReader:
    """Reads the functions of one package, which share its limit."""

    def __init__(self, cursor: RawCursor) -> None:
        self._refs = _Symbols(lambda stored: cursor.refs[I32.unpack(stored)[0]] or "")
        self._names = _Symbols(lambda stored: cursor.names[U64.unpack(stored)[0]])
        self._property_exports = _Symbols(partial(_export_name, cursor))
        self._field_paths = _Symbols(partial(_field_name, cursor))
        # Any expression may be printed with the name of an event or a parameter.
        self._left = MAX_EXPRESSIONS // (1 + max(map(len, cursor.package.names), default=0) // 256)

    def read(self, code: bytes, memory_size: int, dialect: Dialect) -> list[Statement]:
        """Return the statements, or raise DecodeError unless they have exactly both stated sizes."""
        self._data, self._dialect = code, dialect
        self._position = self._widened = self._depth = 0
        statements, size = [], len(code)
        try:
            while self._position < size:
                self._parts: list[Expr] = []
                statements.append(Statement(self._position + self._widened, self._expression(), self._parts))
        except IndexError:
            raise DecodeError("the code ends too early") from None
        if self._left < 0:
            raise self._refusal(op.NOTHING)
        if self._position != len(code) or len(code) + self._widened != memory_size:
            raise DecodeError("the code does not have its stated size")
        return statements

    def _expression(self) -> Expr:
        opcode = self._data[self._position]
        self._position += 1
        self._left -= 1
        if opcode in op.VARIABLES:  # two in five are, so they take a short cut
            expr = Expr(opcode, [self._property()])
        else:
            if opcode not in _READERS or self._left < 0 or self._depth == MAX_NESTING:
                raise self._refusal(opcode)
            self._depth += 1
            operands = []
            for read in _READERS[opcode]:  # quicker than a comprehension, for so few
                operands.append(read(self))
            self._depth -= 1
            expr = Expr(opcode, operands)
        self._parts.append(expr)
        return expr

    def _refusal(self, opcode: int) -> Exception:
        if opcode not in _READERS:
            return DecodeError(f"pakfs does not know the opcode 0x{opcode:02X}")
        if self._left < 0:
            return LimitError(f"the package's code is past the limit of {MAX_EXPRESSIONS} expressions")
        return LimitError(f"expressions nest deeper than the limit of {MAX_NESTING}")

    def _list(self, end: int) -> list[Expr]:
        expressions = []
        while self._data[self._position] != end:
            expressions.append(self._expression())
        self._position += 1
        return expressions

    def _take(self, size: int) -> bytes:
        self._position += size
        return self._data[self._position - size : self._position]

    def _symbol(self, known: _Symbols, size: int, memory_size: int) -> Symbol:
        start = self._position
        self._position = start + size
        self._widened += memory_size - size
        symbol = known[self._data[start : start + size]]
        self._left -= len(symbol.text) >> _LONG_NAME_BITS
        return symbol

    def _ref(self) -> Symbol:
        return self._symbol(self._refs, 4, op.POINTER_SIZE)

    def _name(self) -> Symbol:
        return self._symbol(self._names, 8, op.NAME_SIZE)

    def _property(self) -> Symbol:
        if not self._dialect.field_paths:
            return self._symbol(self._property_exports, 4, op.POINTER_SIZE)
        data, start = self._data, self._position
        self._position = end = start + 8 + 8 * data[start]
        self._widened += op.POINTER_SIZE + start - end
        symbol = self._field_paths[data[start:end]]
        self._left -= len(symbol.text) >> _LONG_NAME_BITS
        return symbol

    def _offset(self) -> int:
        offset: int = U32.unpack(self._take(4))[0]
        return offset

    def _reals(self, count: int) -> list[bytes]:
        return [self._take(8 if self._dialect.doubles else 4) for _ in range(count)]

    def _string(self, nul: bytes) -> bytes:
        """Read up to a NUL, which is left out."""
        end = self._data.find(nul, self._position)
        while end >= 0 and (end - self._position) % len(nul):
            end = self._data.find(nul, end + 1)
        if end < 0:
            raise DecodeError("a string has no end")
        return self._take(end - self._position + len(nul))[: -len(nul)]

    def _text(self) -> Text:
        kind = self._take(1)[0]
        counts = _TEXT_STRINGS_WITH_NOTES if self._dialect.text_notes else _TEXT_STRINGS
        if kind >= len(counts):
            raise DecodeError(f"pakfs does not know texts of kind {kind}")
        table = self._ref() if kind == len(counts) - 1 else None
        strings = [self._expression() for _ in range(counts[kind])]
        if any(string.op not in op.STRINGS for string in strings):
            raise DecodeError("a text holds something other than strings")
        return Text(kind, table, strings)

    def _switch(self) -> Switch:
        count = int.from_bytes(self._take(2), "little")
        self._offset()  # this one and those of the cases follow from the sizes
        subject, cases = self._expression(), []
        for _ in range(count):
            value, _next_case = self._expression(), self._offset()
            cases.append((value, self._expression()))
        return Switch(subject, cases, self._expression())

    def _instrumentation(self) -> tuple[bytes, Symbol | None]:
        kind = self._take(1)
        return kind, self._name() if kind[0] == _NAMED_EVENT else None


def _operand_reader(letter: str, opcode: int) -> Callable[[CodeReader], Any]:
    if letter.isdigit():
        size = int(letter)
        return lambda reader: reader._take(size)
    readers: dict[str, Callable[[CodeReader], Any]] = {
        "e": CodeReader._expression,
        "*": lambda reader: reader._list(op.LIST_ENDS[opcode]),
        "p": CodeReader._property,
        "r": CodeReader._ref,
        "n": CodeReader._name,
        "v": lambda reader: reader._reals(3),
        "t": lambda reader: reader._reals(10),
        "s": lambda reader: reader._string(b"\0"),
        "w": lambda reader: reader._string(b"\0\0"),
        "T": CodeReader._text,
        "A": CodeReader._offset,
        "S": CodeReader._offset,
        "C": CodeReader._switch,
        "I": CodeReader._instrumentation,
    }
    return readers[letter]


_READERS = {
    opcode: [_operand_reader(letter, opcode) for letter in letters] for opcode, letters in op.OPERANDS.items()
}


def string_of(expr: Expr) -> str:
    """Return the value of a `STRING` or a `WIDE_STRING`."""
    return narrow_text(expr.operands[0]) if expr.op == op.STRING else wide_text(expr.operands[0])

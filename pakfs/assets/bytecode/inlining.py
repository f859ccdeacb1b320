"""Put the value of each of the compiler's temporaries where it is read, if that changes nothing.

An assignment goes if exactly one place reads its value, in the same block, and the value can be moved there
past everything that is evaluated between. So calls keep their order, and none becomes conditional.
"""

from collections.abc import Collection, Iterable

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.calls import callee_of
from pakfs.assets.bytecode.flow import Block
from pakfs.assets.bytecode.opcodes import Expr, Statement

TEMPORARY = ("CallFunc_", "K2Node_", "Temp_", "___")

_FARTHEST = 64  # lines that a value is moved
_LARGEST = 64  # expressions in a line, past which it takes in no more; this also bounds their nesting
_MEMBERS, _OBJECTS = ":members", ":objects"  # stand for any variable of this object, and of any other
_VALUE_LIBRARIES = ("KismetMathLibrary", "KismetStringLibrary", "KismetTextLibrary")
_ARRAY_QUERIES = ("Array_Length", "Array_LastIndex", "Array_Find", "Array_Contains", "Array_IsValidIndex")
_ELEMENTS = {op.STRUCT_MEMBER: 1, op.ARRAY_ELEMENT: 0}  # which operand holds the whole
_PLACES = op.VARIABLES | op.CONTEXTS | _ELEMENTS.keys()
_NEW_VALUES = {op.SET_ARRAY: op.NEW_LIST, op.SET_SET: op.NEW_LIST, op.SET_MAP: op.NEW_MAP}
_CHANGING = (op.ADD_DELEGATE, op.REMOVE_DELEGATE, op.CLEAR_DELEGATE)


def assignment(expr: Expr) -> tuple[Expr, Expr] | None:
    """Return the target and the value of a statement that sets all of its target."""
    operands = expr.operands
    if expr.op in op.LETS:
        return operands[-2], operands[-1]
    if expr.op in _NEW_VALUES:
        return operands[0], Expr(_NEW_VALUES[expr.op], [operands[-1]])
    if expr.op == op.BIND_DELEGATE:
        return operands[1], Expr(op.NEW_DELEGATE, [operands[0], operands[2]])
    return None


class _Line:
    """A statement, with what has been inlined into it so far."""

    __slots__ = ("parts", "readers", "statement", "target", "value", "writers")

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.parts = statement.parts[:-1]  # what is evaluated, in order
        self.target = ""  # the temporary that it assigns
        self.value = statement.expr
        self.readers: list[Expr] = []  # the expressions that read that value
        self.writers: list[_Line] = []  # the lines that assign what it reads


class _Effects:
    """What evaluating some expressions does."""

    def __init__(self, parts: Iterable[Expr]) -> None:
        self.calls: list[Expr] = []
        self.reads: set[str] = set()
        for part in parts:
            if part.op in op.VARIABLES:
                self.reads.add(part.operands[0].text)
                if part.op == op.INSTANCE_VARIABLE:
                    self.reads.add(_MEMBERS)
            elif part.op in op.CALLS:
                self.calls += [part] if _is_shown(part) else ()
            elif part.op in op.CONTEXTS and part.operands[-1].op not in op.CALLS:
                self.reads.add(_OBJECTS)

    def commutes(self, other: "_Effects") -> bool:
        if self.calls and other.calls:
            return False
        calls, reads = (self.calls, other.reads) if self.calls else (other.calls, self.reads)
        return not reads or all(reads.isdisjoint(_written_by(call)) for call in calls)


class Inliner:
    """Removes the inlined assignments from the blocks of one function."""

    def __init__(self, blocks: Iterable[Block], parameters: Collection[str]) -> None:
        self.values: dict[Expr, Expr] = {}  # what to print in place of a variable
        self.unread: set[Expr] = set()  # the targets of the calls whose results nothing reads
        self.carried: set[str] = set()  # the temporaries whose value may come from another block
        self._stored: dict[Block, list[Statement]] = {}
        self._parameters = parameters
        linked = [(block, self._link(block)) for block in blocks]
        for block, lines in linked:
            kept: list[_Line] = []
            for line in lines:
                if line.writers:
                    self._take_in(line, kept)
                kept.append(line)
            self._stored[block], block.statements = block.statements, [line.statement for line in kept]
            unread = [line for line in kept if line.target and not line.readers and self._is_call(line)]
            self.unread.update([line.statement.expr.operands[-2] for line in unread])

    def _is_call(self, line: _Line) -> bool:
        """Tell whether a line assigns the result of a call, and no other block can read it."""
        value = line.value.operands[-1] if line.value.op in op.CONTEXTS else line.value
        return value.op in op.CALLS and _is_shown(value) and line.target not in self.carried

    def parts_in(self, block: Block) -> list[Expr]:
        """Return all expressions of a block, with those of the statements that were inlined."""
        return [part for statement in self._stored[block] for part in statement.parts]

    def _link(self, block: Block) -> list[_Line]:
        """Tie each read of a temporary to the line that assigned it."""
        lines = list(map(_Line, block.statements))
        latest: dict[str, _Line] = {}
        for line in lines:
            assigned = assignment(line.value)
            if assigned and assigned[0].op == op.LOCAL_VARIABLE:
                name = assigned[0].operands[0].text
                if name.startswith(TEMPORARY) and name not in self._parameters:
                    line.target, line.value = name, assigned[1]
                    line.parts.remove(assigned[0])
            for part in line.parts:
                if part.op == op.LOCAL_VARIABLE:
                    if writer := latest.get(part.operands[0].text):
                        writer.readers.append(part)
                        line.writers.append(writer)
                    elif part.operands[0].text.startswith(TEMPORARY):
                        self.carried.add(part.operands[0].text)
            if line.target:
                latest[line.target] = line
        return lines

    def _take_in(self, line: _Line, kept: list[_Line]) -> None:
        """Inline those of the earlier lines that can be, the latest first."""
        writers = {
            writer
            for writer in line.writers
            if len(writer.readers) == 1 and writer.target not in self.carried
        }
        at, first = len(kept), max(len(kept) - _FARTHEST, 0)
        while writers and at > first:
            at -= 1
            if (writer := kept[at]) in writers:
                writers.remove(writer)
                if self._can_move(writer, kept[at + 1 :], line):
                    position = line.parts.index(writer.readers[0])
                    line.parts[position : position + 1] = writer.parts or [writer.value]
                    self.values[writer.readers[0]] = writer.value
                    del kept[at]

    def _can_move(self, writer: _Line, between: list[_Line], line: _Line) -> bool:
        reader = writer.readers[0]
        if len(line.parts) + len(writer.parts) > _LARGEST:
            return False
        if not line.target and reader is _changed_by(line.statement.expr):
            return False
        if writer.value.op in _PLACES and self._is_lent(writer.value, reader, line):
            return False
        position = line.parts.index(reader)
        if not (position or between):
            return True
        earlier = [part for other in between for part in other.parts] + line.parts[:position]
        moved = _Effects(writer.parts)
        if not (moved.calls or moved.reads):
            return True
        if between and not all(other.target and other.target not in moved.reads for other in between):
            return False
        if moved.calls and _is_conditional(reader, line):
            return False
        return moved.commutes(_Effects(earlier))

    def _is_lent(self, value: Expr, reader: Expr, line: _Line) -> bool:
        """Tell whether a call gets a copy of a variable, and may change the copy but not the variable."""
        if value.op in op.CONTEXTS and value.operands[-1].op in op.CALLS:
            return False
        calls = (part for part in line.statement.parts if part.op in op.CALLS and _is_shown(part))
        return any(_whole(argument) is reader for call in calls for argument in call.operands[-1])


def _whole(expr: Expr) -> Expr:
    """Return what holds a struct's member or an array's element, and anything else as it is."""
    while expr.op in _ELEMENTS:
        expr = expr.operands[_ELEMENTS[expr.op]]
    return expr


def _changed_by(statement: Expr) -> Expr | None:
    if statement.op in _CHANGING:
        return _whole(statement.operands[0])
    assigned = assignment(statement)
    return _whole(assigned[0]) if assigned else None


def _is_conditional(reader: Expr, line: _Line) -> bool:
    """Tell whether an expression is in a case of a switch, which may not be evaluated."""
    parts = line.statement.parts
    switches = [part for part in parts if part.op == op.SWITCH_VALUE]
    return bool(switches) and any(
        parts.index(switch.operands[0].subject) < parts.index(reader) < parts.index(switch)
        for switch in switches
    )


def _is_shown(call: Expr) -> bool:
    """Tell whether a call shows as one. An operator changes nothing, so its place among calls is free."""
    return call.op == op.CALL_DELEGATE or not callee_of(call).operator


def _written_by(call: Expr) -> list[str]:
    """Return what a call that gives a value may change. Any argument may be passed by reference."""
    names = []
    for argument in map(_whole, call.operands[-1]):
        variable = _whole(argument.operands[-1]) if argument.op in op.CONTEXTS else argument
        if variable.op in op.VARIABLES:
            names.append(variable.operands[0].text)
    if call.op not in (op.FINAL_FUNCTION, op.CALL_MATH):  # it may run a blueprint's code
        return [*names, _MEMBERS, _OBJECTS]
    callee = callee_of(call)
    if callee.owner in _VALUE_LIBRARIES or callee.name in _ARRAY_QUERIES:
        return [name for name in names if name.startswith(TEMPORARY)]  # its outputs
    return names if callee.is_library else [*names, _OBJECTS]

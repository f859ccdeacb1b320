"""Print expressions in the manner of C++. They are evaluated from left to right."""

import struct
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.calls import callee_of, operator_of
from pakfs.assets.bytecode.inlining import TEMPORARY, Inliner, assignment
from pakfs.assets.bytecode.opcodes import Expr, Switch, Text, leaf_name
from pakfs.assets.bytecode.reading import string_of
from pakfs.assets.bytecode.spelling import MARK, Temporaries, identifier, member_name, number, quoted
from pakfs.assets.properties.cursor import DecodeError
from pakfs.assets.properties.floats import shown_f32, shown_f64

INTEGERS = {
    opcode: struct.Struct("<" + code)
    for opcode, code in {op.INT: "i", op.INT64: "q", op.UINT64: "Q", op.BYTE: "B", op.INT_BYTE: "B"}.items()
}
REALS = {4: struct.Struct("<f"), 8: struct.Struct("<d")}

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "+ -", "* / %", "!")
_PRECEDENCE = {operator: level for level, group in enumerate(_LEVELS, 1) for operator in group.split()}
_TIGHTEST = len(_LEVELS) + 1
_OPPOSITES = {"==": "!=", "!=": "=="}
_CASTS_TO_BOOL = (b"\x01", b"\x02", b"\x47", b"\x49")  # of an object or an interface, in UE5 and UE4
_WRAPPERS = op.CONTEXTS | {op.INTERFACE_CONTEXT, op.SKIP, op.CAST}
_DEFAULTS = "Default__"


class Constant(NamedTuple):
    """A value that can be edited."""

    expr: Expr
    component: int = 0  # of a vector or the like


@dataclass(slots=True)
class Printer:
    """Prints the expressions of one section."""

    inliner: Inliner
    temporaries: Temporaries
    locals: Collection[str]  # the other names of its own, which hide the object's variables
    functions: Collection[str]  # those that the package defines
    entries: Mapping[Expr, str]  # the name of the code that a number in a call to the event graph stands for
    constants: list[Constant] | None  # if given, they are collected here and marked in the text

    def statement(self, expr: Expr) -> str:
        if assigned := assignment(expr):
            if assigned[0] in self.inliner.unread:
                return self.text(assigned[1])
            return f"{self.text(assigned[0])} = {self.text(assigned[1])}"
        return _STATEMENTS.get(expr.op, Printer.text)(self, expr)

    def text(self, expr: Expr) -> str:
        printer = _EXPRESSIONS.get(expr.op)
        if printer is None:
            raise DecodeError(f"the opcode 0x{expr.op:02X} stands where a value belongs")
        return printer(self, expr)

    def condition(self, expr: Expr, negated: bool) -> str:
        expr = self._truth(expr)
        operator = operator_of(expr)
        if not negated:
            return self.text(expr)
        if operator == "!":
            return self.condition(expr.operands[1][0], False)
        if operator in _OPPOSITES:
            return self._operation(_OPPOSITES[operator], expr.operands[1])
        return "!" + self._operand(expr, _PRECEDENCE["!"])

    def is_negative(self, expr: Expr) -> bool:
        """Tell whether a condition reads better the other way round, as each test of a switch does."""
        expr = self._truth(expr)
        return expr.op in op.FINAL_CALLS and callee_of(expr).name.startswith(("NotEqual_", "Not_PreBool"))

    def _truth(self, expr: Expr) -> Expr:
        """Return a condition without its cast to bool, which C++ implies."""
        expr = self._shown(expr)
        return self._shown(expr.operands[1]) if expr.op == op.CAST else expr

    def _shown(self, expr: Expr) -> Expr:
        """Return the expression that is printed for this one."""
        while True:
            if expr in self.inliner.values:
                expr = self.inliner.values[expr]
            elif expr.op in _WRAPPERS and _is_transparent(expr):
                expr = expr.operands[-1]
            else:
                return expr

    def _operand(self, expr: Expr, level: int = _TIGHTEST) -> str:
        """Print an expression, in parentheses if it binds less tightly than `level`."""
        expr = self._shown(expr)
        if expr.op == op.SWITCH_VALUE and _is_choice(expr.operands[0]):
            return f"({self.text(expr)})"
        is_loose = expr.op in op.FINAL_CALLS and _PRECEDENCE.get(callee_of(expr).operator, level) < level
        return f"({self.text(expr)})" if is_loose else self.text(expr)

    def _list(self, expressions: Iterable[Expr]) -> str:
        return ", ".join([self.text(expr) for expr in expressions])

    def _pairs(self, expr: Expr) -> str:
        members = expr.operands[-1]
        pairs = [f"{{{self._list(members[at : at + 2])}}}" for at in range(0, len(members), 2)]
        return f"{{{', '.join(pairs)}}}"

    # Variables

    def _local(self, expr: Expr) -> str:
        if expr in self.inliner.values:
            return self.text(self.inliner.values[expr])
        name = expr.operands[0].text
        return self.temporaries.get(name) or self._local_name(name)

    def _local_name(self, name: str) -> str:
        is_temporary = name.startswith(TEMPORARY) and name not in self.locals
        return self.temporaries[name] if is_temporary else identifier(name)

    def _member(self, expr: Expr) -> str:
        name = expr.operands[0].text
        return "this->" + identifier(name) if name in self.locals else identifier(name)

    def _context(self, expr: Expr) -> str:
        owner, inner = expr.operands[0], expr.operands[-1]
        if library := _library(expr):
            return self._call(inner, library)
        start = f"Defaults({self.text(owner)})" if expr.op == op.CLASS_CONTEXT else self._operand(owner)
        if inner.op in op.VARIABLES and inner not in self.inliner.values:
            return f"{start}->{identifier(inner.operands[0].text)}"
        if inner.op in op.CALLS and inner.op != op.CALL_DELEGATE:
            return f"{start}->{identifier(callee_of(inner).name)}({self._arguments(inner, False)})"
        return f"{start}->{self._operand(inner)}"

    # Calls

    def _call(self, expr: Expr, library: str = "") -> str:
        callee, (function, arguments) = callee_of(expr), expr.operands
        if callee.operator:
            return self._operation(callee.operator, arguments)
        if arguments and arguments[0] in self.entries:
            return f"{identifier(self.entries[arguments[0]])}()"
        is_hidden = callee.name in self.functions
        library = library or (callee.owner if expr.op == op.CALL_MATH else "")
        if library:
            prefix = "" if callee.is_library and not is_hidden else identifier(library) + "::"
        else:
            is_imported = expr.op in op.FINAL_CALLS and function.stored[-1] >= 0x80
            prefix = "Super::" if is_hidden and is_imported else ""
        return f"{prefix}{identifier(callee.name)}({self._arguments(expr, bool(library))})"

    def _arguments(self, call: Expr, is_static: bool) -> str:
        """Print a call's arguments. A latent action's resume point and world are left out."""
        shown, arguments, temporaries = [], call.operands[1], self.temporaries
        for argument in arguments:
            if argument.op == op.LOCAL_VARIABLE and argument not in self.inliner.values:
                name = argument.operands[0].text
                if name.startswith("CallFunc_") and name not in temporaries:
                    temporaries.name(name, callee_of(call).name)
            if not (argument.op == op.STRUCT and _is_latent_info(argument)):
                shown.append(self.text(argument))
        is_world = len(shown) < len(arguments) and is_static and arguments[0].op == op.SELF
        return ", ".join(shown[is_world:])

    def _operation(self, operator: str, arguments: Sequence[Expr]) -> str:
        level = _PRECEDENCE[operator]
        if operator == "!":
            return "!" + self._operand(arguments[0], level)
        return f"{self._operand(arguments[0], level)} {operator} {self._operand(arguments[1], level + 1)}"

    def _switch(self, expr: Expr) -> str:
        switch: Switch = expr.operands[0]
        if _is_choice(switch):
            (_, if_false), (_, if_true) = switch.cases
            return "{} ? {} : {}".format(
                *(self._operand(part, 1) for part in (switch.subject, if_true, if_false))
            )
        parts = [self.text(switch.subject)]
        parts += [f"{self.text(value)}: {self._operand(result, 1)}" for value, result in switch.cases]
        parts += [] if _is_unset(switch.default) else [f"default: {self.text(switch.default)}"]
        return f"Select({', '.join(parts)})"

    def _cast(self, expr: Expr) -> str:
        inner = self.text(expr.operands[1])
        return inner if _is_implied_cast(expr) else f"bool({inner})"

    # Constants

    def _constant(self, text: str, expr: Expr, component: int = 0) -> str:
        if self.constants is None:
            return text
        self.constants.append(Constant(expr, component))
        return f"{MARK}{len(self.constants) - 1}{MARK}{text}"

    def _integer(self, expr: Expr) -> str:
        return self._constant(str(INTEGERS[expr.op].unpack(expr.operands[0])[0]), expr)

    def _reals(self, expr: Expr, start: int = 0, end: int = 4) -> str:
        texts = []
        for component, stored in enumerate(reals_of(expr)[start:end], start):
            value = REALS[len(stored)].unpack(stored)[0]
            shown = shown_f32(value) if len(stored) == 4 else shown_f64(value)
            texts.append(self._constant(number(shown), expr, component))
        return ", ".join(texts)

    def _transform(self, expr: Expr) -> str:
        rotation, translation, scale = self._reals(expr), self._reals(expr, 4, 7), self._reals(expr, 7, 10)
        return f"Transform{{Quat{{{rotation}}}, Vector{{{translation}}}, Vector{{{scale}}}}}"

    def _string(self, expr: Expr) -> str:
        return self._constant(quoted(string_of(expr)), expr)

    def _object(self, expr: Expr) -> str:
        path = expr.operands[0].text if expr.operands else ""
        return self._constant(f"UObject({quoted(path)})" if path else "nullptr", expr)

    def _text(self, expr: Expr) -> str:
        text: Text = expr.operands[0]
        if text.table:
            return f"LOCTABLE({quoted(string_of(text.strings[0]))}, {self._string(text.strings[1])})"
        source = self._string(text.strings[0]) if text.strings else self._constant('""', expr)
        return f"FText({source})"

    def _struct(self, expr: Expr) -> str:
        if _is_latent_info(expr):
            return "LatentActionInfo{}"
        return f"{identifier(leaf_name(expr.operands[0].text))}{{{self._list(expr.operands[2])}}}"


def reals_of(expr: Expr) -> list[bytes]:
    """Return the list that holds the numbers of a float, a vector or the like."""
    reals: list[bytes] = expr.operands[0] if isinstance(expr.operands[0], list) else expr.operands
    return reals


def _is_implied_cast(expr: Expr) -> bool:
    return expr.op == op.CAST and expr.operands[0] not in _CASTS_TO_BOOL


def _is_transparent(wrapper: Expr) -> bool:
    """Tell whether an expression prints as its last operand alone."""
    if wrapper.op in op.CONTEXTS:
        return bool(operator_of(wrapper.operands[-1]) and _library(wrapper))
    return wrapper.op != op.CAST or _is_implied_cast(wrapper)


def _library(context: Expr) -> str:
    """Return the class whose static function a context calls, through the class's default object."""
    owner, inner = context.operands[0], context.operands[-1]
    if owner.op != op.OBJECT or inner.op not in op.CALLS or inner.op == op.CALL_DELEGATE:
        return ""
    name = leaf_name(owner.operands[0].text)
    return name.removeprefix(_DEFAULTS) if name.startswith(_DEFAULTS) else ""


def _is_unset(default: Expr) -> bool:
    """Tell whether a switch's default is the variable that the compiler makes for it and never sets."""
    return default.op == op.LOCAL_VARIABLE and default.operands[0].text.startswith("K2Node_Select")


def _is_choice(switch: Switch) -> bool:
    return [value.op for value, _ in switch.cases] == [op.FALSE, op.TRUE] and _is_unset(switch.default)


def _is_latent_info(struct_: Expr) -> bool:
    members = struct_.operands[2]
    is_named = struct_.operands[0].text == "/Script/Engine.LatentActionInfo"
    return bool(is_named or (members and members[0].op == op.RESUME_OFFSET))


_Print = Callable[[Printer, Expr], str]


def _fixed(text: str) -> _Print:
    return lambda printer, expr: text


def _editable(text: str) -> _Print:
    return lambda printer, expr: printer._constant(text, expr)


def _around(form: str) -> _Print:
    """Put the last operand into a form."""
    return lambda printer, expr: form.format(printer.text(expr.operands[-1]))


def _vector(name: str) -> _Print:
    return lambda printer, expr: f"{name}{{{printer._reals(expr)}}}"


def _name(expr: Expr) -> str:
    return identifier(
        leaf_name(expr.operands[0].text) if expr.op in op.CLASS_CASTS else expr.operands[0].text
    )


_EXPRESSIONS: dict[int, _Print] = {
    **dict.fromkeys((op.LOCAL_VARIABLE, op.LOCAL_OUT_VARIABLE), Printer._local),
    **dict.fromkeys((op.INSTANCE_VARIABLE, op.SPARSE_DATA_VARIABLE), Printer._member),
    op.DEFAULT_VARIABLE: lambda p, e: f"Defaults(this)->{_name(e)}",
    op.STRUCT_MEMBER: lambda p, e: f"{p._operand(e.operands[1])}.{member_name(e.operands[0].text)}",
    op.ARRAY_ELEMENT: lambda p, e: f"{p._operand(e.operands[0])}[{p.text(e.operands[1])}]",
    **dict.fromkeys(op.CONTEXTS, Printer._context),
    **dict.fromkeys((op.INTERFACE_CONTEXT, op.SKIP), _around("{}")),
    **dict.fromkeys(op.CALLS, Printer._call),
    op.CALL_DELEGATE: lambda p, e: f"{p._operand(e.operands[1])}.Broadcast({p._list(e.operands[2])})",
    op.NEW_DELEGATE: lambda p, e: f"Delegate({p.text(e.operands[1])}, &{_name(e)})",
    op.INSTANCE_DELEGATE: lambda p, e: f"Delegate(this, &{_name(e)})",
    op.SWITCH_VALUE: Printer._switch,
    **dict.fromkeys(op.CLASS_CASTS, lambda p, e: f"Cast<{_name(e)}>({p.text(e.operands[1])})"),
    op.CAST: Printer._cast,
    **dict.fromkeys((op.ARRAY, op.SET, op.NEW_LIST), lambda p, e: f"{{{p._list(e.operands[-1])}}}"),
    **dict.fromkeys((op.MAP, op.NEW_MAP), Printer._pairs),
    op.STRUCT: Printer._struct,
    **dict.fromkeys(INTEGERS, Printer._integer),
    op.INT_ZERO: _editable("0"),
    op.INT_ONE: _editable("1"),
    op.TRUE: _editable("true"),
    op.FALSE: _editable("false"),
    op.BIT_FIELD: lambda p, e: p._constant("true" if e.operands[1][0] else "false", e),
    **dict.fromkeys((op.FLOAT, op.DOUBLE), Printer._reals),
    op.VECTOR: _vector("Vector"),
    op.VECTOR3F: _vector("Vector3f"),
    op.ROTATOR: _vector("Rotator"),
    op.TRANSFORM: Printer._transform,
    **dict.fromkeys(op.STRINGS, Printer._string),
    op.NAME: lambda p, e: f"FName({p._constant(quoted(e.operands[0].text), e)})",
    op.TEXT: Printer._text,
    **dict.fromkeys((op.OBJECT, op.NO_OBJECT), Printer._object),
    op.SOFT_OBJECT: _around("FSoftObjectPath({})"),
    op.FIELD_PATH: _around("FFieldPath({})"),
    op.PROPERTY: lambda p, e: f"&{_name(e)}",
    op.SELF: _fixed("this"),
    op.NO_INTERFACE: _fixed("nullptr"),
    **dict.fromkeys(op.IDLE, _fixed("{}")),
}
_STATEMENTS: dict[int, _Print] = {
    op.LET_IN_GRAPH: lambda p, e: f"{p._local_name(e.operands[0].text)} = {p.text(e.operands[1])}",
    op.ADD_DELEGATE: lambda p, e: f"{p.text(e.operands[0])} += {p.text(e.operands[1])}",
    op.REMOVE_DELEGATE: lambda p, e: f"{p.text(e.operands[0])} -= {p.text(e.operands[1])}",
    op.CLEAR_DELEGATE: lambda p, e: f"{p._operand(e.operands[0])}.Clear()",
    op.RETURN: _around("return {}"),
    op.COMPUTED_JUMP: _around("goto *({})"),
    op.ASSERT: _around("assert({})"),
}

"""Give constants new values, and write the package."""

import math
import struct
from collections.abc import Sequence

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.blueprint import Blueprint, Script
from pakfs.assets.bytecode.changes import Change, Locator, shown
from pakfs.assets.bytecode.listing import list_code
from pakfs.assets.bytecode.opcodes import Expr, Symbol, Text
from pakfs.assets.bytecode.printing import INTEGERS, REALS, Constant, reals_of
from pakfs.assets.bytecode.tokens import Value, same_value, value_of
from pakfs.assets.bytecode.writing import write_code
from pakfs.assets.package import Package, PackageEdit
from pakfs.assets.properties.cursor import DecodeError
from pakfs.assets.references import plain_path, resolve_ref, soft_path_warning
from pakfs.assets.source import Compiled, EditError
from pakfs.unreal.binary import I32
from pakfs.unreal.paths import fold

_LONGEST_NAME = 1023  # the engine's limit
_UNTRANSLATED_TEXT = 3  # the one kind that has a single string in every release
_SHORT_INTEGERS = (op.INT_ZERO, op.INT_ONE, op.INT_BYTE)  # each gives an i32


def change_constants(package: Package, changes: Sequence[Change]) -> Compiled:
    """Make changes that were found in any form of the package's view, or raise EditError with each misfit."""
    editor, problems = CodeEditor(package), []
    warnings: list[str] = []
    for change in changes:
        try:
            warnings += (f"{change.place}: {warning}" for warning in editor.change(change))
        except EditError as error:
            problems.append(f"{change.place}: {error}")
    if problems:
        raise EditError(*problems)
    compiled = editor.save()
    return Compiled(compiled.parts, [*warnings, *compiled.warnings])


class CodeEditor:
    """The code of one package, open for change."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._blueprint = blueprint = Blueprint(package)
        self._constants: list[Constant] = []
        self.locator = Locator(list_code(blueprint, self._constants).text)
        self._edit = PackageEdit(package)
        self._script_of = {part: script for script in blueprint.scripts for part in script.parts()}
        self._soft_paths = {part.operands[0] for part in self._script_of if part.op == op.SOFT_OBJECT}
        self._changed: dict[int, Script] = {}
        self._warnings: list[str] = []

    def change(self, change: Change) -> list[str]:
        """Make one change, and return its warnings."""
        line = self.locator.line_of(change)
        present = line.literals[change.literal]
        if present.constant is None:
            raise EditError(f"{shown(change.old.text)} is not a constant that can be changed; undo this")
        if same_value(present.text, change.new.text):
            return []
        self._warnings = []
        constant = self._constants[present.constant]
        self._open(self._script_of[constant.expr])
        self._set(constant, value_of(change.new.text), change.new.text)
        yours = f"your {shown(change.new.text)}"
        for old, now in zip(change.lines[change.line].literals, line.literals, strict=True):
            if old.text != now.text:  # another value can give the line another meaning
                outcome = f"{yours} replaces it" if now is present else f"check that {yours} still fits there"
                self._warnings.append(f"the game changed {shown(old.text)} to {shown(now.text)}; {outcome}")
        if self.locator.is_guess(change):
            self._warnings.append(f"the game added an equal line; check that {yours} is on the right one")
        return self._warnings

    def _open(self, script: Script) -> None:
        """Note that a function changes. It must first come back byte for byte, or we do not understand it."""
        if script.export not in self._changed:
            try:
                is_exact = write_code(script.statements).data == script.function.code
            except DecodeError:
                is_exact = False
            if not is_exact:
                raise EditError(
                    f"{script.name} has offsets that pakfs does not understand, so it cannot change"
                )
            self._changed[script.export] = script

    def _set(self, constant: Constant, value: Value, literal: str) -> None:
        expr = constant.expr
        if expr.op in (op.OBJECT, op.NO_OBJECT):
            if not isinstance(value, tuple | str):
                raise _expected('nullptr or UObject("/Game/A.A")', literal)
            self._set_object(expr, value[0] if isinstance(value, tuple) else value)
        elif expr.op in (*op.STRINGS, op.NAME, op.TEXT):
            if not isinstance(value, str):
                raise _expected("a string in quotes", literal)
            self._set_string(expr, value)
        elif expr.op in (op.TRUE, op.FALSE, op.BIT_FIELD):
            _set_bool(expr, value, literal)
        elif expr.op in INTEGERS or expr.op in _SHORT_INTEGERS:
            _set_integer(expr, value, literal)
        else:
            _set_real(constant, value, literal)

    def _set_object(self, expr: Expr, path: str) -> None:
        if not path:
            expr.op, expr.operands = op.NO_OBJECT, []
            return
        old = I32.unpack(expr.operands[0].stored)[0] if expr.operands else 0
        resolved = resolve_ref(self._edit, path, self._script_of[expr].export, old)
        expr.op, expr.operands = op.OBJECT, [Symbol(resolved.path, I32.pack(resolved.ref))]
        self._warnings += resolved.warnings

    def _set_string(self, expr: Expr, text: str) -> None:
        if "\0" in text:
            raise EditError("a string in code cannot hold \\u0000")
        if expr.op == op.NAME:
            if len(text) > _LONGEST_NAME:
                raise EditError(f"a name can have at most {_LONGEST_NAME} characters")
            expr.operands = [Symbol(text or "None", self._edit.name(text or "None"))]
            return
        if expr.op == op.TEXT:  # it was empty, and so has no string yet
            string = Expr(op.STRING, [])
            expr.operands, expr = [Text(_UNTRANSLATED_TEXT, None, [string])], string
        elif expr in self._soft_paths and (text := plain_path(text)):
            self._warnings += filter(None, [soft_path_warning(self._package, text)])
        expr.op = op.STRING if text.isascii() else op.WIDE_STRING
        expr.operands = [text.encode("ascii" if text.isascii() else "utf-16-le", "surrogatepass")]

    def save(self) -> Compiled:
        """Write the package, and check that it shows what was asked for. This ends the edit."""
        if not self._changed:
            return Compiled({})
        wanted = list_code(self._blueprint).text
        graph_offsets: dict[int, int] = {}
        for script in list(self._changed.values()):
            moved = write_code(script.statements).moved
            if any(old != new for old, new in moved.items()):
                graph_offsets |= self._follow(script, moved)
        for index, script in self._changed.items():
            code, function = write_code(script.statements), script.function
            data = function.with_code(
                code.data, code.memory_size, graph_offsets.get(index, function.graph_offset)
            )
            self._edit.set_data(index, data, function.properties_end)
        compiled = self._edit.save()
        self._check(compiled, wanted)
        return compiled

    def _follow(self, script: Script, moved: dict[int, int]) -> dict[int, int]:
        """Point the events at their code, after that of `script` has moved.

        Returns the new graph offset of each function that holds one outside its code.
        """
        if sum(part.op == op.COMPUTED_JUMP for part in script.parts()) > script.is_graph:
            raise _must_keep_size(script, "it computes a jump")
        graph_offsets = {}
        for caller in self._blueprint.scripts if script.is_graph else ():
            entries = [entry for entry in self._blueprint.entries(caller) if entry.graph is script]
            calls = sum(self._blueprint.graph_called(part) is script for part in caller.parts())
            outside = [caller.function.graph_offset] if caller.function.graph == script.export + 1 else []
            offsets = [entry.offset for entry in entries] + outside
            if caller.error or calls != len(entries) or not all(offset in moved for offset in offsets):
                raise _must_keep_size(script, f"pakfs cannot tell where {caller.name} enters the event graph")
            if offsets:
                self._open(caller)
            for entry in entries:
                entry.number.operands = [I32.pack(moved[entry.offset])]
            if outside:
                graph_offsets[caller.export] = moved[outside[0]]
        return graph_offsets

    def _check(self, compiled: Compiled, wanted: str) -> None:
        written = self._package.loader.load(self._package.asset.with_parts(compiled.parts))
        # A name may take the case in which the package already has it.
        if fold(list_code(Blueprint(written)).text) != fold(wanted):
            raise EditError("the edited code does not read back as it was written; please report this")


def _must_keep_size(script: Script, reason: str) -> EditError:
    return EditError(f"{reason}, so the code of {script.name} must keep its size; keep each string's length")


def _expected(what: str, literal: str) -> EditError:
    return EditError(f"expected {what}, got {shown(literal)}")


def _set_bool(expr: Expr, value: Value, literal: str) -> None:
    if not isinstance(value, bool):
        raise _expected("true or false", literal)
    if expr.op == op.BIT_FIELD:
        expr.operands[1] = bytes([value])
    else:
        expr.op = op.TRUE if value else op.FALSE


def _set_integer(expr: Expr, value: Value, literal: str) -> None:
    opcode = op.INT if expr.op in _SHORT_INTEGERS else expr.op
    layout = INTEGERS[opcode]
    lowest = -(1 << 8 * layout.size - 1) if layout.format.islower() else 0
    highest = lowest + (1 << 8 * layout.size) - 1
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not int or not lowest <= value <= highest:
        raise _expected(f"a whole number from {lowest} to {highest}", literal)
    expr.op, expr.operands = opcode, [layout.pack(value)]


def _set_real(constant: Constant, value: Value, literal: str) -> None:
    reals = reals_of(constant.expr)
    layout = REALS[len(reals[constant.component])]
    unfit = _expected(f"a number that fits a {8 * layout.size}-bit float", literal)
    if isinstance(value, bool | str | tuple) or (
        isinstance(value, float) and math.isinf(value) and "I" not in literal
    ):
        raise unfit
    try:
        reals[constant.component] = layout.pack(value)
    except (OverflowError, struct.error):
        raise unfit from None

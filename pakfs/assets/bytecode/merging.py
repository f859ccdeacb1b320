"""Merge the constants that several mods changed in one package's code, function by function."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.blueprint import Blueprint, Script, function_exports
from pakfs.assets.bytecode.changes import Change, literal_changes, shown
from pakfs.assets.bytecode.editing import CodeEditor
from pakfs.assets.bytecode.listing import list_code
from pakfs.assets.bytecode.opcodes import Expr, Switch, Symbol
from pakfs.assets.bytecode.printing import Constant
from pakfs.assets.bytecode.tokens import Line, sections_in
from pakfs.assets.package import Package
from pakfs.assets.source import Compiled, EditError
from pakfs.assets.values.merging import Conflict


class _Wish(NamedTuple):
    rank: int
    change: Change


def merge_code(
    game: Package, mods: Sequence[tuple[str, Package]], carrier: int, onto: Package
) -> tuple[Compiled, list[Conflict]]:
    """Put every mod's constants into `onto`, which has the code of the mod at position `carrier`.

    The mods come lowest rank first. Any other change to a function is a conflict, unless `onto` has it too.
    """
    if not function_exports(game):
        return Compiled({}), []
    editor, original = CodeEditor(onto), _sections(game)
    names = [name for name, _ in mods]
    wishes: dict[int | None, list[_Wish]] = defaultdict(list)
    lost: dict[str, dict[str, None]] = defaultdict(dict)
    for rank, (name, package) in enumerate(mods):
        sections = _sections(package) if rank != carrier else original
        for section in original | sections:
            before, after = original.get(section, []), sections.get(section, [])
            if [line.shape for line in before] != [line.shape for line in after]:
                if _keys(after) != _keys(editor.locator.sections.get(section, [])):
                    lost[section][name] = None
                continue
            for change in literal_changes(section, before, after):
                wishes[_constant_of(editor, change)].append(_Wish(rank, change))
    for wish in wishes.pop(None, ()):
        lost[_place(wish.change)][names[wish.rank]] = None
    conflicts = [Conflict(place, names[carrier], tuple(losers)) for place, losers in lost.items()]
    conflicts += filter(None, (_settle(editor, rivals, names, carrier) for rivals in wishes.values()))
    return editor.save(), conflicts


def _sections(package: Package) -> dict[str, list[Line]]:
    return sections_in(list_code(Blueprint(package)).text)


def _keys(lines: Sequence[Line]) -> list[object]:
    return [line.key for line in lines]


def _constant_of(editor: CodeEditor, change: Change) -> int | None:
    try:
        return editor.locator.find(change).constant
    except EditError:
        return None


def _place(change: Change) -> str:
    return f"{change.section}: {shown(change.old.text)}"


def _settle(editor: CodeEditor, wishes: list[_Wish], names: Sequence[str], carrier: int) -> Conflict | None:
    """Give one constant the value of the highest mod that changed it."""
    first = wishes[0].change
    carried = _Wish(carrier, first._replace(new=editor.locator.find(first)))
    if carried.change.new.text != first.old.text:
        wishes = sorted([*wishes, carried], key=lambda wish: wish.rank)
    winner = wishes[-1]
    try:
        editor.change(winner.change)
    except EditError:  # as when it refers to an object that is not at hand
        winner = carried
    losers = tuple(names[wish.rank] for wish in wishes if wish.change.new.text != winner.change.new.text)
    return Conflict(_place(first), names[winner.rank], losers) if losers else None


def function_digests(package: Package) -> dict[int, bytes]:
    """Return by export a digest of each function that decodes, which no edit of its constants changes."""
    if not function_exports(package):
        return {}
    blueprint = Blueprint(package)
    constants: list[Constant] = []
    list_code(blueprint, constants)
    editable = {constant.expr for constant in constants}
    numbers = {
        script.export: {statement.offset: number for number, statement in enumerate(script.statements)}
        for script in blueprint.scripts
    }
    digests = {}
    for script in (script for script in blueprint.scripts if not script.error):
        entries = {
            entry.number: numbers[entry.graph.export].get(entry.offset) for entry in blueprint.entries(script)
        }
        parts = list(_outline(script, editable, numbers[script.export], entries))
        outline = script.function.fields, script.function.flags, script.function.parent, parts
        digests[script.export] = hashlib.sha256(ascii(outline).encode()).digest()
    return digests


def _outline(
    script: Script, editable: set[Expr], numbers: dict[int, int], entries: dict[Expr, int | None]
) -> Iterator[object]:
    """Yield each expression but the editable ones, with statements' numbers in place of offsets."""
    for part in script.parts():
        if part in entries:
            yield entries[part]
        elif part not in editable and part.op != op.TEXT:  # a text's key and namespace are parts of their own
            pairs = zip(op.OPERANDS[part.op], part.operands, strict=True)
            yield (
                part.op,
                [numbers.get(it) if letter == "A" else _plain(it) for letter, it in pairs if letter != "S"],
            )


def _plain(operand: Any) -> object:
    """Return an operand without the expressions in it, and without positions in the package's tables."""
    if isinstance(operand, Symbol):
        return operand.text
    if isinstance(operand, Switch):
        return len(operand.cases)
    if isinstance(operand, list | tuple):
        return list(map(_plain, operand))
    return None if isinstance(operand, Expr) else operand

"""The texts and soft paths in a package's code. Functions that do not decode are passed over."""

from collections.abc import Iterator
from typing import NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.blueprint import Blueprint, function_exports
from pakfs.assets.bytecode.opcodes import Expr
from pakfs.assets.bytecode.reading import string_of
from pakfs.assets.bytecode.sections import sections_of
from pakfs.assets.package import Package

_LOCALIZED = 3  # the strings of a text that has a key


class CodeText(NamedTuple):
    function: str  # for code in the event graph, the event
    namespace: str
    key: str  # empty if the text cannot be translated
    source: str


def code_texts(package: Package) -> Iterator[CodeText]:
    """Yield each text constant, but for empty ones and the entries of string tables."""
    if not function_exports(package):
        return
    blueprint = Blueprint(package)
    texts = [(script, part) for script in blueprint.scripts for part in script.parts() if _has_source(part)]
    events = _events_by_part(blueprint) if any(script.is_graph for script, _ in texts) else {}
    for script, part in texts:
        strings = list(map(string_of, part.operands[0].strings))
        key, namespace = strings[1:_LOCALIZED] or ("", "")
        yield CodeText(events.get(part, script.name), namespace, key, strings[0])


def _has_source(part: Expr) -> bool:
    if part.op != op.TEXT or part.operands[0].table:
        return False
    return any(string.operands[0] for string in part.operands[0].strings[:1])


def _events_by_part(blueprint: Blueprint) -> dict[Expr, str]:
    in_graphs = (section for section in sections_of(blueprint) if section.graph)
    return {part: section.name for section in in_graphs for part in section.parts()}


def code_soft_paths(package: Package) -> Iterator[str]:
    """Yield the path of each soft reference, such as `/Game/A.A`."""
    for script in Blueprint(package).scripts if function_exports(package) else ():
        strings = (part.operands[0] for part in script.parts() if part.op == op.SOFT_OBJECT)
        yield from filter(None, (string_of(string) for string in strings if string.op in op.STRINGS))

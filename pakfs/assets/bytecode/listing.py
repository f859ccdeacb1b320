"""The whole text of a package's code: each class with its variables, then its events and functions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.blueprint import Blueprint
from pakfs.assets.bytecode.flow import POP, RETURN, Block
from pakfs.assets.bytecode.inlining import TEMPORARY
from pakfs.assets.bytecode.opcodes import leaf_name
from pakfs.assets.bytecode.printing import Constant, Printer
from pakfs.assets.bytecode.sections import FUNCTION, PARAMETER, RETURN_VALUE, SHARED, Section, sections_of
from pakfs.assets.bytecode.spelling import Temporaries, comment, identifier, type_name
from pakfs.assets.bytecode.structure import LEAVING, Kind, Step, walk
from pakfs.assets.classes.struct import Field
from pakfs.assets.properties.cursor import DecodeError

INDENT = "    "

_CONST, _REPLICATED, _OUT = 0x2, 0x20, 0x100  # property flags
_ATTRIBUTES = {  # function flags
    0x40000: "private",
    0x80000: "protected",
    0x10000000: "pure",
    0x100000: "delegate",
    0x200000: "server",
    0x1000000: "client",
    0x4000: "multicast",
    0x80: "reliable",
}
_STATIC, _CONST_FUNCTION = 0x2000, 0x40000000
_FRAME = "UberGraphFrame"  # the variable that holds the event graph's locals


class Listing(NamedTuple):
    text: str
    failures: list[tuple[str, str]]  # the name of each class or function that does not decode, and why


def list_code(blueprint: Blueprint, constants: list[Constant] | None = None) -> Listing:
    """Print a package's code. With `constants`, collect them there, and mark each in the text."""
    lister = _Lister(blueprint, constants)
    return Listing("\n".join(lister.paragraphs()), lister.failures)


class _Lister:
    def __init__(self, blueprint: Blueprint, constants: list[Constant] | None) -> None:
        self.failures: list[tuple[str, str]] = []
        self._blueprint, self._package, self._constants = blueprint, blueprint.package, constants
        self._sections = sections_of(blueprint)
        self._functions = {script.name for script in blueprint.scripts}
        self._entries = {number: section.name for section in self._sections for number in section.callers}
        self._taken = {name for name in self._package.names if name.startswith(("_", "graph_"))}
        self._has_several_owners = len({script.owner for script in blueprint.scripts}) > 1
        self._labels = _labels(self._sections)
        self._kept = self._kept_between_events()

    def paragraphs(self) -> Iterator[str]:
        for index in self._blueprint.classes:
            yield _joined(self._class(index))
        for section in self._sections:
            yield _joined(self._section(section))

    def _kept_between_events(self) -> dict[int, Temporaries]:
        """Name the temporaries through which one event can hand a value to another, by class."""
        uses: Counter[tuple[int, str]] = Counter()
        for section in self._sections:
            uses.update([(section.graph.owner, name) for name in _carried(section)] if section.graph else ())
        kept: dict[int, Temporaries] = defaultdict(lambda: Temporaries("graph_", self._taken))
        for owner, name in (use for use, count in uses.items() if count > 1):
            kept[owner].name(name, "")
        return dict(kept)  # its lambda would tie all the code into a cycle, which is slow to collect

    def _class(self, index: int) -> Iterator[str]:
        export, definition = self._package.exports[index], self._blueprint.classes[index]
        bases = list(filter(None, [self._package.object_path(export.super_ref)]))
        bases += () if isinstance(definition, str) else definition.interfaces
        names = ", ".join(f"public {identifier(leaf_name(base))}" for base in bases)
        heading = f"class {identifier(export.name)}" + (f" : {names} {{" if bases else " {")
        yield heading + (f"  {comment(', '.join(bases))}" if bases else "")
        if isinstance(definition, str):
            self.failures.append((export.name, definition))
            yield INDENT + comment(f"This class does not decode: {definition}")
        else:
            for variable in definition.fields:
                if variable.name != _FRAME:
                    yield (
                        INDENT + "[[replicated]] " * bool(variable.flags & _REPLICATED) + _declared(variable)
                    )
        if kept := self._kept.get(index + 1):
            yield INDENT + "// The compiler's variables that several events use:"
            graphs = (graph for graph in self._blueprint.graphs.values() if graph.owner == index + 1)
            fields = {variable.name: variable for graph in graphs for variable in graph.function.fields}
            yield from (
                INDENT + _declared(fields[key]._replace(name=kept[key])) for key in kept if key in fields
            )
        yield "};"

    def _section(self, section: Section) -> list[str]:
        heading = self._signature(section) + " {" + (f"  {comment(section.remark)}" if section.remark else "")
        error, body = section.error, []
        try:
            body = [] if error else self._body(section)
        except DecodeError as failure:
            error = str(failure)
        if error:
            self.failures.append((section.name, error))
            body = [INDENT + comment(f"This function does not decode: {error}")]
        return [heading, *body, "}"]

    def _signature(self, section: Section) -> str:
        name, function = identifier(section.name), section.script.function
        if self._has_several_owners:
            name = f"{identifier(leaf_name(self._package.object_path(section.script.owner) or ''))}::{name}"
        if section.kind == SHARED:
            return f"shared {name}()"
        parameters = [variable for variable in function.fields if variable.flags & PARAMETER]
        result = next(
            (type_name(variable.type) for variable in parameters if variable.flags & RETURN_VALUE), ""
        )
        listed = ", ".join(
            _parameter(variable) for variable in parameters if not variable.flags & RETURN_VALUE
        )
        attributes = ", ".join([word for flag, word in _ATTRIBUTES.items() if function.flags & flag])
        words = (
            attributes and f"[[{attributes}]]",
            function.flags & _STATIC and "static",
            (result or "void") if section.kind == FUNCTION else "event",
            f"{name}({listed})",
            function.flags & _CONST_FUNCTION and "const",
            function.parent and "override",
        )
        return " ".join(word for word in words if isinstance(word, str) and word)

    def _body(self, section: Section) -> list[str]:
        fields = () if section.kind == SHARED else section.script.function.fields
        named = [variable for variable in fields if variable.flags & PARAMETER or not _is_temporary(variable)]
        temporaries = Temporaries("_", self._taken)
        temporaries.update(self._kept.get(section.graph.owner, ()) if section.graph else ())
        inliner, names = section.inliner, {variable.name for variable in named}
        printer = Printer(inliner, temporaries, names, self._functions, self._entries, self._constants)
        lines = [INDENT + _declared(variable) for variable in named if not _is_argument(variable)]
        for copy in section.copies:
            name = copy.operands[0].text if copy.op == op.LET_IN_GRAPH else ""
            if name.startswith(TEMPORARY) and name not in temporaries and copy.operands[1].op in op.VARIABLES:
                temporaries[name] = printer.text(copy.operands[1])  # the parameter stands for its copy
            else:
                lines.append(f"{INDENT}{printer.statement(copy)};")
        _Body(section, printer, self._labels, lines).regions()
        return lines


class _Body:
    """Adds the statements of a section to `lines`."""

    def __init__(
        self, section: Section, printer: Printer, labels: dict[Block, tuple[Section, str]], lines: list[str]
    ) -> None:
        self._section, self._printer, self._labels, self._lines = section, printer, labels, lines
        fields = section.script.function.fields if section.kind == FUNCTION else ()
        results = [f" {identifier(variable.name)}" for variable in fields if variable.flags & RETURN_VALUE]
        self._words = {Kind.BREAK: "break;", Kind.CONTINUE: "continue;"}
        self._exits = {RETURN: f"return{''.join(results[:1])};", POP: "goto pop();"}

    def regions(self) -> None:
        regions = self._section.regions
        for number, region in enumerate(regions, 1):
            if number > 1 and region.start not in self._labels:
                self._lines.append(INDENT + "// Nothing leads here:")
            self._steps(region.steps, INDENT)
            if number < len(regions) and region.steps[-1].kind not in LEAVING:
                self._lines.append(INDENT + self._exits[RETURN])

    def _steps(self, steps: Sequence[Step], margin: str) -> None:
        for step in steps:
            if step.kind is Kind.RUN:
                print_ = self._printer.statement
                self._lines += [f"{margin}{print_(plain.expr)};" for plain in step.block.plain_statements]
            elif step.kind is Kind.LABEL:
                if label := self._label(step):
                    self._lines.append(f"{margin[2:]}{label}:")
            elif step.kind is Kind.IF:
                self._if(step, margin)
            elif step.kind in (Kind.WHILE, Kind.LATER):
                self._lines.append(f"{margin}{self._opening(step)} {{")
                self._steps(step.body, margin + INDENT)
                self._lines.append(margin + "}")
            else:
                self._lines.append(margin + self._line(step))

    def _opening(self, step: Step) -> str:
        if not step.expr:
            return "for (;;)"  # the `true` of a `while` would look like a constant that can be changed
        if step.kind is Kind.LATER:
            return f"{self._printer.statement(step.expr)} then"
        return f"while ({self._printer.condition(step.expr, step.negated)})"

    def _line(self, step: Step) -> str:
        if step.expr:
            return f"{'co_await ' if step.kind is Kind.AWAIT else ''}{self._printer.statement(step.expr)};"
        if step.kind is Kind.PUSH:
            return f"push({self._target(step.block)});"
        return (
            self._words.get(step.kind) or self._exits.get(step.block) or f"goto {self._target(step.block)};"
        )

    def _if(self, step: Step, margin: str) -> None:
        start = "if"
        while True:
            assert step.expr
            body, otherwise, negated = step.body, step.otherwise, step.negated
            if otherwise and self._printer.is_negative(step.expr):
                body, otherwise, negated = otherwise, body, not negated
            self._lines.append(f"{margin}{start} ({self._printer.condition(step.expr, negated)}) {{")
            self._steps(body, margin + INDENT)
            shown = [inner for inner in otherwise if inner.kind is not Kind.LABEL or self._label(inner)]
            if len(shown) != 1 or shown[0].kind is not Kind.IF:
                break
            start, step = "} else if", shown[0]
        if shown:
            self._lines.append(margin + "} else {")
            self._steps(shown, margin + INDENT)
        self._lines.append(margin + "}")

    def _label(self, step: Step) -> str:
        return self._labels[step.block][1] if step.block in self._labels else ""

    def _target(self, block: Block) -> str:
        if block in self._exits:
            return "return" if block is RETURN else "pop"
        section, label = self._labels[block]
        if section is self._section and label:
            return label
        return identifier(section.name) + (f"::{label}" if label else "")


def _labels(sections: Sequence[Section]) -> dict[Block, tuple[Section, str]]:
    """Number the targets of jumps within each section. The start of shared code goes by its name."""
    targets = {block for section in sections for region in section.regions for block in region.targets}
    labels = {}
    for section in sections:
        if not any(block in targets for region in section.regions for block in region.blocks):
            continue
        steps = (step for region in section.regions for step in walk(region.steps))
        blocks = [step.block for step in steps if step.kind is Kind.LABEL and step.block in targets]
        if section.kind == SHARED and blocks[0] is section.regions[0].start:
            labels[blocks.pop(0)] = section, ""
        labels |= {block: (section, f"L{number}") for number, block in enumerate(blocks, 1)}
    return labels


def _carried(section: Section) -> Iterable[str]:
    """Return the temporaries of the event graph that a section uses, and that may hold an earlier value."""
    names = [copy.operands[0].text for copy in section.copies if copy.op == op.LET_IN_GRAPH]
    names += [part.operands[0].text for part in section.parts() if part.op == op.LOCAL_VARIABLE]
    return [name for name in dict.fromkeys(names) if name in section.inliner.carried]


def _is_temporary(variable: Field) -> bool:
    return variable.name.startswith(TEMPORARY)


def _is_argument(variable: Field) -> bool:
    return variable.flags & (PARAMETER | RETURN_VALUE) == PARAMETER


def _declared(variable: Field) -> str:
    size = f"[{variable.array_size}]" if variable.array_size > 1 else ""
    return f"{type_name(variable.type)} {identifier(variable.name)}{size};"


def _parameter(variable: Field) -> str:
    const, reference = "const " if variable.flags & _CONST else "", "&" if variable.flags & _OUT else ""
    return f"{const}{type_name(variable.type)}{reference} {identifier(variable.name)}"


def _joined(lines: Iterable[str]) -> str:
    return "\n".join(lines) + "\n"

"""Divide a package's code into its events, the code that they share, and its functions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.blueprint import Blueprint, Entry, Script
from pakfs.assets.bytecode.flow import RETURN, Block, Budget, Flow, only_block
from pakfs.assets.bytecode.inlining import Inliner
from pakfs.assets.bytecode.opcodes import Expr
from pakfs.assets.bytecode.structure import Kind, Region, Step, Structure
from pakfs.assets.properties.cursor import DecodeError, LimitError
from pakfs.unreal.paths import fold

PARAMETER, RETURN_VALUE = 0x80, 0x400  # property flags
EVENT, SHARED, FUNCTION = "event", "shared", "function"

_COPIES = op.LETS | {op.LET_IN_GRAPH}
_NO_CODE = Inliner((), ())
_UNREACHED = "nothing leads here"


@dataclass(slots=True)
class Section:
    """What is shown as one function."""

    kind: str
    name: str
    script: Script  # which has its parameters; for shared code, the event graph
    # The first is its start; nothing leads to some others.
    regions: list[Region] = field(default_factory=list)
    inliner: Inliner = _NO_CODE
    graph: Script | None = None  # if its code is stored there
    copies: Sequence[Expr] = ()  # the statements by which an event hands its parameters to the graph
    callers: Sequence[Expr] = ()  # the numbers by which functions that are no plain events enter it
    remark: str = ""
    error: str = ""

    def parts(self) -> list[Expr]:
        """Return every expression of its code."""
        blocks = (block for region in self.regions for block in region.blocks)
        return [part for block in blocks for part in self.inliner.parts_in(block)]


def sections_of(blueprint: Blueprint) -> list[Section]:
    """Return the sections class by class: events, shared code and functions, each sorted by name."""
    budget, sections = Budget(), []
    callers: dict[int, list[tuple[Section, Entry]]] = defaultdict(list)
    for script in sorted(blueprint.scripts, key=lambda script: (fold(script.name), script.name)):
        if script.is_graph:
            continue
        if event := _as_event(blueprint, script):
            sections.append(event[0])
            callers[event[1].graph.export].append(event)
            continue
        sections.append(_function(script, budget))
        for entry in blueprint.entries(script):
            entered = Section(SHARED, f"Graph_{script.name}", entry.graph, callers=[entry.number])
            sections.append(entered)
            callers[entry.graph.export].append((entered, entry))
    for graph in (script for script in blueprint.scripts if script.is_graph):
        sections += _fill_events(graph, callers[graph.export], budget)
    order = (EVENT, SHARED, FUNCTION)
    return sorted(sections, key=lambda section: (section.script.owner, order.index(section.kind)))


def _as_event(blueprint: Blueprint, script: Script) -> tuple[Section, Entry] | None:
    """Recognise an event: it copies its parameters, calls the event graph, and returns."""
    body = [statement.expr for statement in script.statements if statement.expr.op not in op.IDLE]
    if len(body) < 3 or not (entry := blueprint.entry(body[-3])):
        return None
    *copies, _, end, _ = body
    if end.op != op.RETURN or end.operands[0].op != op.NOTHING or body[-1].op != op.END_OF_SCRIPT:
        return None
    if not all(copy.op in _COPIES for copy in copies) or (
        copies and len(list(blueprint.entries(script))) > 1
    ):
        return None
    return Section(EVENT, script.name, script, copies=copies), entry


def _function(script: Script, budget: Budget) -> Section:
    section = Section(FUNCTION, script.name, script, error=script.error)
    if not script.statements:
        return section
    fields = script.function.fields
    end = None if any(variable.flags & RETURN_VALUE for variable in fields) else RETURN
    parameters = {variable.name for variable in fields if variable.flags & PARAMETER}
    if block := only_block(script.statements):
        steps = [Step(Kind.RUN, None, block), *([] if end else [Step(Kind.GOTO)])]
        section.inliner, section.regions = Inliner([block], parameters), [Region(block, steps, [block], [])]
        return section
    try:
        flow = Flow(script.statements, [0], False, budget)
        section.inliner = Inliner(flow.blocks, parameters)
        placed: set[Block] = set()
        for roots in filter(None, (flow.roots, flow.unreached)):
            section.regions += Structure(roots, placed, budget).regions(end)
    except (DecodeError, LimitError) as error:
        section.regions, section.error = [], str(error)
    return section


def _fill_events(graph: Script, callers: list[tuple[Section, Entry]], budget: Budget) -> list[Section]:
    """Give each event its part of the graph, and return sections for the rest."""
    starts = {statement.offset for statement in graph.statements}
    for section, entry in callers:
        section.graph = graph
        if entry.offset not in starts:
            section.error = "it enters the event graph at no statement"
    error = graph.error
    if graph.statements:
        try:
            return _divide(graph, [caller for caller in callers if not caller[0].error], budget)
        except (DecodeError, LimitError) as failure:
            error = str(failure)
    for section, _ in callers if error else ():
        section.regions, section.error = [], f"its code is in {graph.name}"
    return [Section(FUNCTION, graph.name, graph, error=error)] if error else []


def _divide(graph: Script, callers: list[tuple[Section, Entry]], budget: Budget) -> list[Section]:
    flow = Flow(graph.statements, [entry.offset for _, entry in callers], True, budget)
    inliner = Inliner(flow.blocks, ())
    events = {root: section for root, (section, _) in zip(flow.roots, callers, strict=True)}
    placed: set[Block] = set()
    shared = []
    for region in Structure(flow.roots, placed, budget).regions(RETURN):
        if not (section := events.get(region.start)):
            shared.append(section := Section(SHARED, "", graph, graph=graph))
        section.regions, section.inliner = [region], inliner
    _name_shared(list(events.values()), shared)
    if unreached := list(Structure(flow.unreached, placed, budget).regions(RETURN)):
        shared.append(Section(SHARED, "Unreached", graph, unreached, inliner, graph, remark=_UNREACHED))
    return sorted(shared, key=lambda section: fold(section.name))


def _name_shared(events: list[Section], shared: list[Section]) -> None:
    """Name each piece of shared code after the first event that leads to it, and say which jump to it."""
    by_start = {section.regions[0].start: section for section in shared}
    callers: dict[Block, dict[str, None]] = defaultdict(dict)
    for event in events if shared else ():
        reached = [event]
        for section in reached:
            for block in section.regions[0].targets:
                if target := by_start.get(block):
                    if not target.name:
                        # The number goes first, as the editor ends the names of events with numbers too.
                        target.name = f"Shared{len(reached) if reached[1:] else ''}_{event.name}"
                        reached.append(target)
                    callers[block][section.name] = None
    for start, section in by_start.items():
        section.remark = "reached from " + ", ".join(name for name in callers[start] if name != section.name)

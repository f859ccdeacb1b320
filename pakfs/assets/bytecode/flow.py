"""Cut statements into basic blocks, and turn the flow stack into plain jumps where it can be."""

import enum
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from pakfs.assets.bytecode import opcodes as op
from pakfs.assets.bytecode.opcodes import Statement
from pakfs.assets.properties.cursor import DecodeError, LimitError

MAX_STEPS = 3_000_000  # of following the flow, in one package


class Exit(enum.Enum):
    """How a block ends, and so what its targets are."""

    JUMP = enum.auto()  # the next block
    BRANCH = enum.auto()  # if its last statement's condition is true, and if it is false
    LATENT = enum.auto()  # what runs now, and what runs when its last statement's action is done
    PUSH = enum.auto()  # the next block, and the one that goes on the flow stack
    END = enum.auto()  # none: its last statement says where it goes


class Block:
    __slots__ = ("exit", "statements", "targets")

    def __init__(self, exit_: Exit, *targets: "Block") -> None:
        self.exit = exit_
        self.targets = list(targets)
        self.statements: list[Statement] = []

    @property
    def plain_statements(self) -> list[Statement]:
        """All but a last one that decides where the block leads."""
        return self.statements if self.exit in (Exit.JUMP, Exit.PUSH) else self.statements[:-1]


# Targets that are no code. A pop from an empty stack returns.
RETURN, POP = Block(Exit.END), Block(Exit.END)
_Top = Block | None  # the block whose push is on top of the flow stack
_PLAIN_RESULTS = op.VARIABLES | {op.NOTHING}
_CONTROL = frozenset(
    (
        *(op.JUMP, op.JUMP_IF_NOT, op.COMPUTED_JUMP, op.RETURN, op.END_OF_SCRIPT),
        *(op.PUSH_FLOW, op.POP_FLOW, op.POP_FLOW_IF_NOT),
    )
)


class Budget:
    """Bounds the work on one package, as some of it grows with the square of a function's size."""

    def __init__(self) -> None:
        self._left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitError(f"following the package's jumps takes more than the limit of {MAX_STEPS} steps")


class Flow:
    """A function's blocks. `roots` has one for each entry, and `unreached` one for each run of dead code."""

    def __init__(
        self, statements: Sequence[Statement], entries: Sequence[int], is_graph: bool, budget: Budget
    ) -> None:
        self._budget = budget
        self._visited = {RETURN, POP}
        by_offset = _cut(statements, entries, is_graph)
        self.roots = [Block(Exit.JUMP, by_offset[offset]) for offset in entries]
        self._resolve(self.roots)
        self.unreached = self._dead_roots(by_offset.values())
        self.blocks = _joined([*self.roots, *self.unreached])

    def _dead_roots(self, blocks: Iterable[Block]) -> list[Block]:
        dead = [block for block in blocks if block not in self._visited]
        targeted = {target for block in dead for target in block.targets}
        roots = []
        for block in sorted(dead, key=targeted.__contains__):
            if block not in self._visited:
                root = Block(Exit.JUMP, block)
                if any(reached.statements for reached in self._resolve([root])):
                    roots.append(root)
        return roots

    def _resolve(self, roots: list[Block]) -> set[Block]:
        """Replace the pushes and pops of the new blocks that the roots reach, and return those blocks."""
        stack = _Stack(roots, self._visited, self._budget)
        blocks = {block for block, _ in stack.seen} - self._visited
        pushes, pops = stack.needed() if stack.tops else (set(), set())
        for (block, side), tops in stack.tops.items():
            if (block, side) not in pops:
                block.targets[side] = _destination(next(iter(tops)))
        for block in blocks - pushes:
            if block.exit is Exit.PUSH:
                block.exit, block.targets = Exit.JUMP, block.targets[:1]
        self._visited |= blocks
        return blocks


class _Stack:
    """Finds which pushes each pop can meet. A pop is a block and the position of `POP` in its targets.

    Code cannot look below the top of the stack. So it is enough to follow each block once for each top, and
    to remember for each push what may lie under it.
    """

    def __init__(self, roots: list[Block], done: Collection[Block], budget: Budget) -> None:
        self.seen: set[tuple[Block, _Top]] = set()
        self.tops: dict[tuple[Block, int], set[_Top]] = defaultdict(set)
        self._under: dict[Block, list[_Top]] = defaultdict(list)
        self._popped: set[Block] = set()
        self._pending: list[tuple[Block, _Top]] = [(root, None) for root in roots]
        while self._pending:
            block, top = state = self._pending.pop()
            if block not in done and state not in self.seen:
                budget.spend(1)
                self.seen.add(state)
                self._step(block, top)

    def _step(self, block: Block, top: _Top) -> None:
        if block.exit is Exit.LATENT:  # the action resumes with an empty stack
            self._pending += (block.targets[0], top), (block.targets[1], None)
        elif block.exit is not Exit.PUSH:
            for side, target in enumerate(block.targets):
                if target is POP:
                    self._pop(block, side, top)
                self._pending.append((target, top))
        elif top is None and _destination(block) is RETURN:  # as most functions begin
            self._pending.append((block.targets[0], None))
        else:
            self._under[block].append(top)
            self._pending.append((block.targets[0], block))
            if block in self._popped:
                self._pending.append((block.targets[1], top))

    def _pop(self, block: Block, side: int, top: _Top) -> None:
        self.tops[block, side].add(top)
        if top and top not in self._popped:
            self._popped.add(top)
            self._pending += ((top.targets[1], under) for under in self._under[top])

    def needed(self) -> tuple[set[Block], set[tuple[Block, int]]]:
        """Return the pushes and pops that must show: pops with several destinations, and all tied to them."""
        pops_of = defaultdict(list)
        pending = []
        for pop, tops in self.tops.items():
            destinations = set(map(_destination, tops))
            if len(destinations) > 1:
                pending.append(pop)
            for top in tops if destinations != {RETURN} else ():
                pops_of[top].append(pop)
        pushes: set[Block] = set()
        pops = set()
        while pending:
            if (pop := pending.pop()) not in pops:
                pops.add(pop)
                for push in filter(None, self.tops[pop] - pushes):
                    pushes.add(push)
                    pending += pops_of[push]
        return pushes, pops


def _destination(push: _Top) -> Block:
    """Return where a pop goes that meets this push."""
    return _past_jumps(push.targets[1], (POP,)) if push else RETURN


def _past_jumps(block: Block, short_of: Collection[Block] = ()) -> Block:
    """Follow blocks that only jump, and shorten their way for the next time."""
    passed: set[Block] = set()
    while block.exit is Exit.JUMP and not block.statements and block not in passed:
        if block.targets[0] in short_of:
            break
        passed.add(block)
        block = block.targets[0]
    for jump in passed:
        jump.targets[0] = block
    return block


def only_block(statements: Sequence[Statement]) -> Block | None:
    """Return the block of a function that runs straight to its return, as half of them do."""
    body = [statement for statement in statements if statement.expr.op not in op.IDLE]
    ends = [statement.expr for statement in body if statement.expr.op in _CONTROL]
    if [end.op for end in ends] != [op.RETURN, op.END_OF_SCRIPT] or ends[0] is not body[-2].expr:
        return None
    block = Block(Exit.JUMP, RETURN)
    block.statements = body[:-2]
    return block if ends[0].operands[0].op in _PLAIN_RESULTS else None


def resume_offset(statement: Statement) -> int | None:
    """Return where the latent action of a statement goes on, if it has one."""
    offsets: list[int] = [part.operands[0] for part in statement.parts if part.op == op.RESUME_OFFSET]
    if len(offsets) > 1:
        raise DecodeError("a statement has several latent actions")
    return offsets[0] if offsets else None


def _cut(statements: Sequence[Statement], entries: Sequence[int], is_graph: bool) -> dict[int, Block]:
    """Return the blocks by their offsets, in stored order."""
    ends = {}  # the statements that end a block, with any offset that they hold
    for statement in statements:
        if statement.expr.op in _CONTROL:
            has_offset = statement.expr.op in op.WITH_OFFSET
            ends[statement.offset] = statement.expr.operands[0] if has_offset else None
        elif is_graph and (offset := resume_offset(statement)) is not None:
            ends[statement.offset] = offset
    starts = {0, *entries, *filter(None, ends.values())}
    if not starts <= {statement.offset for statement in statements}:
        raise DecodeError("a jump leads to no statement")
    blocks = {offset: Block(Exit.JUMP, RETURN) for offset in starts}
    ordered, block = {}, Block(Exit.JUMP)
    for statement, following in zip(statements, [*statements[1:], None], strict=True):
        if statement.offset in blocks:
            block = ordered[statement.offset] = blocks[statement.offset]
        after = RETURN
        if following and (statement.offset in ends or following.offset in blocks):
            after = blocks.setdefault(following.offset, Block(Exit.JUMP, RETURN))
        block.targets = [after]
        if statement.offset in ends:
            offset = ends[statement.offset]
            _end(block, statement, POP if offset is None else blocks[offset], is_graph)
        elif statement.expr.op not in op.IDLE:
            block.statements.append(statement)
    return ordered


def _end(block: Block, statement: Statement, target: Block, is_graph: bool) -> None:
    """End a block, which so far goes on with the next, by a statement that leads to `target`."""
    opcode, operands = statement.expr.op, statement.expr.operands
    if opcode in (op.JUMP, op.POP_FLOW):
        block.targets = [target]
    elif opcode == op.PUSH_FLOW:
        block.exit, block.targets = Exit.PUSH, [*block.targets, target]
    elif opcode == op.END_OF_SCRIPT or (opcode == op.RETURN and operands[0].op in _PLAIN_RESULTS):
        block.targets = [RETURN]
    elif opcode == op.COMPUTED_JUMP and is_graph and operands[0].op == op.LOCAL_VARIABLE:
        block.targets = [RETURN]  # the graph's jump to its entry point, which the events stand for
    else:
        block.statements.append(statement)
        if opcode in (op.RETURN, op.COMPUTED_JUMP):
            block.exit, block.targets = Exit.END, []
        else:
            block.exit = Exit.BRANCH if opcode in _CONTROL else Exit.LATENT
            block.targets.append(target)


def _joined(roots: list[Block]) -> list[Block]:
    """Drop the blocks that only jump, join each chain into one block, and return what the roots reach."""
    ways_in: Counter[Block] = Counter({RETURN: 2, POP: 2})
    pending = roots.copy()
    while pending:
        block = pending.pop()
        block.targets = [_past_jumps(target) for target in block.targets]
        for target in block.targets:
            ways_in[target] += 1
            if ways_in[target] == 1:
                pending.append(target)
    blocks, pending, seen = [], roots.copy(), {RETURN, POP}
    while pending:
        if (block := pending.pop()) not in seen:
            seen.add(block)
            blocks.append(block)
            while block.exit is Exit.JUMP and ways_in[following := block.targets[0]] == 1:
                block.statements += following.statements
                block.exit, block.targets = following.exit, following.targets
            pending += block.targets
    return blocks

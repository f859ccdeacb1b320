"""Arrange blocks as `if`, `else` and loops, with `goto` for the rest. Each block is placed exactly once.

A block with one way in goes where that jump is. Any other follows the block that dominates it, or the loop
that this one is in. A jump then shows unless its target is what comes next anyway.
"""

import enum
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pakfs.assets.bytecode.flow import POP, RETURN, Block, Budget, Exit
from pakfs.assets.bytecode.opcodes import Expr
from pakfs.assets.properties.cursor import LimitError

MAX_BLOCK_NESTING = 64  # deeper code is reached by `goto`


class Kind(enum.Enum):
    RUN = enum.auto()  # a block's plain statements
    END = enum.auto()  # a statement that does not go on
    LABEL = enum.auto()
    GOTO = enum.auto()  # also to `RETURN` and `POP`
    BREAK = enum.auto()
    CONTINUE = enum.auto()
    PUSH = enum.auto()
    IF = enum.auto()
    WHILE = enum.auto()  # for ever, if it has no condition
    AWAIT = enum.auto()  # a latent action, after which the next step runs
    LATER = enum.auto()  # a latent action that runs its body when it is done; the next step runs at once


class Step(NamedTuple):
    kind: Kind
    expr: Expr | None = None  # the statement or the condition
    block: Block = RETURN  # of a run, a label, a goto or a push
    body: Sequence["Step"] = ()
    otherwise: Sequence["Step"] = ()
    negated: bool = False


class Region(NamedTuple):
    """The code that only one root reaches; or, from a block that is no root, code that several share."""

    start: Block
    steps: list[Step]
    blocks: list[Block]
    targets: list[Block]  # of its gotos and pushes


class _Place(NamedTuple):
    """Where control goes without a `goto`."""

    next: Block | None
    loop: Block | None = None
    after_loop: Block | None = None
    depth: int = 0


LEAVING = (Kind.END, Kind.GOTO, Kind.BREAK, Kind.CONTINUE)


class Structure:
    """The regions of the blocks that some roots reach, but for those in `placed`. It adds its own to that."""

    def __init__(self, roots: Sequence[Block], placed: set[Block], budget: Budget) -> None:
        self._budget = budget
        self._top = Block(Exit.JUMP, *roots)
        self._order = _reverse_postorder(self._top, placed)
        self._number = {block: number for number, block in enumerate(self._order)}
        self._predecessors: dict[Block, list[Block]] = defaultdict(list)  # the blocks that lead to each
        for block in self._order:
            for target in block.targets:
                self._predecessors[target].append(block)
        self._dominator = self._dominators()
        self._loop_of: dict[Block, Block] = {}  # the head of the innermost loop around a block
        self._loops: dict[Block, set[Block]] = {}  # the blocks of each loop, by its head
        self._outer_loop: dict[Block, Block | None] = {}
        self._nested: set[Block] = set()  # the blocks that go where their only jump is
        self._followers: dict[Block, list[Block]] = defaultdict(list)
        self._after_loop: dict[Block, list[Block]] = defaultdict(list)
        self._too_deep: list[Block] = []
        self._place(self._find_loops())

    def regions(self, end: Block | None) -> Iterator[Region]:
        """Yield the regions. `end` is `RETURN` if a region may return by simply ending."""
        for start in self._followers[self._top]:
            self._region = region = Region(start, [], [], [])
            steps = region.steps
            steps += self._sequence([start], _Place(end))
            while self._too_deep:
                steps += [] if steps[-1].kind in LEAVING else [Step(Kind.GOTO)]
                steps += self._sequence([self._too_deep.pop(0)], _Place(end))
            yield region

    def _dominators(self) -> dict[Block, Block]:
        """Return each block's immediate dominator, by the method of Cooper, Harvey and Kennedy."""
        dominator, changed = {self._top: self._top}, True
        while changed:
            changed = has_loop = False
            for block in self._order[1:]:
                *others, common = [before for before in self._predecessors[block] if before in dominator]
                has_loop |= self._number[self._predecessors[block][-1]] >= self._number[block]
                for other in reversed(others):
                    common = self._common(dominator, common, other)
                changed |= dominator.get(block) is not common
                dominator[block] = common
            changed &= has_loop  # with none, one round is enough
            self._budget.spend(len(self._order))
        return dominator

    def _common(self, dominator: dict[Block, Block], first: Block, second: Block) -> Block:
        steps = 0
        while first is not second:
            steps += 1
            if self._number[first] > self._number[second]:
                first = dominator[first]
            else:
                second = dominator[second]
        self._budget.spend(steps)
        return first

    def _find_loops(self) -> Counter[Block]:
        """Note the loops, and return how many jumps lead to each block from outside a loop that it heads."""
        ways_in: Counter[Block] = Counter()
        for head in self._order[1:]:
            pending = [
                before
                for before in self._predecessors[head]
                if self._number[before] >= self._number[head]
                and self._common(self._dominator, head, before) is head
            ]
            ways_in[head] += len(self._predecessors[head]) - len(pending)
            if head.exit is Exit.PUSH:
                ways_in[head.targets[1]] += 1  # it needs a label
            if pending:
                body = self._loops[head] = {head}
                while pending:
                    if (block := pending.pop()) not in body:
                        body.add(block)
                        pending += self._predecessors[block]
                self._budget.spend(len(body))
                self._outer_loop[head] = self._loop_of.get(head)
                self._loop_of |= dict.fromkeys(body, head)
        return ways_in

    def _place(self, ways_in: Counter[Block]) -> None:
        for block in self._order[1:]:
            dominator = self._dominator[block]
            left, loop = None, self._loop_of.get(dominator)  # the outermost loop that the block is outside of
            while loop and block not in self._loops[loop]:
                self._budget.spend(1)
                left, loop = loop, self._outer_loop[loop]
            if left and dominator is left:
                self._after_loop[left].insert(0, block)  # where the loop's own test leads
            elif ways_in[block] == 1 and dominator is not self._top:
                self._nested.add(block)
            else:
                (self._after_loop[left] if left else self._followers[dominator]).append(block)

    def _sequence(self, blocks: list[Block], place: _Place, entered: Block | None = None) -> list[Step]:
        """Arrange blocks one after another. `entered` is the head of the loop that they are the body of."""
        steps: list[Step] = []
        pending = blocks[::-1]
        while pending:
            block = pending.pop()
            if block is not entered:
                steps.append(Step(Kind.LABEL, None, block))
                self._region.blocks.append(block)
            is_loop = block in self._loops and block is not entered
            pending += reversed((self._after_loop if is_loop else self._followers).get(block, ()))
            here = _Place(pending[-1], *place[1:]) if pending else place
            if is_loop:
                steps.append(self._loop(block, here))
            elif target := self._block(block, here, steps):
                if self._goes_here(target, here):
                    pending.append(target)
                else:
                    steps += self._jump(target, here)
        return steps

    def _goes_here(self, target: Block, place: _Place) -> bool:
        """Tell whether to place a block at this jump. A loop's head is then there for its other jumps."""
        if target not in self._nested:
            return False
        self._nested.remove(target)
        if place.depth >= MAX_BLOCK_NESTING:
            self._too_deep.append(target)
        return place.depth < MAX_BLOCK_NESTING

    def _jump(self, target: Block, place: _Place) -> list[Step]:
        if target is place.next:
            return []
        if target is place.loop:
            return [Step(Kind.CONTINUE)]
        if target is place.after_loop:
            return [Step(Kind.BREAK)]
        self._region.targets.append(target)
        return [Step(Kind.GOTO, block=target)]

    def _arm(self, target: Block, place: _Place) -> list[Step]:
        place = _Place(*place[:-1], place.depth + 1)
        return (
            self._sequence([target], place) if self._goes_here(target, place) else self._jump(target, place)
        )

    def _loop(self, head: Block, place: _Place) -> Step:
        if place.depth > 2 * MAX_BLOCK_NESTING:
            raise LimitError(f"loops nest deeper than the limit of {MAX_BLOCK_NESTING}")
        body = self._sequence([head], _Place(head, head, place.next, place.depth + 1), head)
        test = body[0] if body else Step(Kind.RUN)
        if test.kind is Kind.IF and not test.otherwise and test.body == [Step(Kind.BREAK)]:
            return Step(Kind.WHILE, test.expr, body=body[1:], negated=not test.negated)
        return Step(Kind.WHILE, body=body)

    def _block(self, block: Block, place: _Place, steps: list[Step]) -> Block | None:
        """Add a block's steps, and return the block that it goes on with, unless the steps lead there."""
        if block.plain_statements:
            steps.append(Step(Kind.RUN, None, block))
        if block.exit is Exit.PUSH:
            steps.append(Step(Kind.PUSH, block=block.targets[1]))
            self._region.targets.append(block.targets[1])
        if block.exit in (Exit.JUMP, Exit.PUSH):
            return block.targets[0]
        last = block.statements[-1].expr
        if block.exit is Exit.END:
            steps.append(Step(Kind.END, last))
            return None
        if block.exit is Exit.BRANCH:
            return self._branch(last.operands[-1], block, place, steps)
        now, later = block.targets
        if now is RETURN:
            steps.append(Step(Kind.AWAIT, last))
            return later
        steps.append(Step(Kind.LATER, last, body=self._arm(later, _Place(RETURN, depth=place.depth))))
        return now

    def _branch(self, condition: Expr, block: Block, place: _Place, steps: list[Step]) -> Block | None:
        # An arm that is only a jump becomes a guard, and the other goes on at the same depth.
        for side in (1, 0):
            target = block.targets[side]
            if target not in self._nested and (jump := self._jump(target, place)):
                steps.append(Step(Kind.IF, condition, body=jump, negated=bool(side)))
                return block.targets[1 - side]
        arms = [self._arm(target, place) for target in block.targets]
        for side, arm in enumerate(arms):
            if not arms[1 - side] or (arm and arm[-1].kind in LEAVING):
                steps += [Step(Kind.IF, condition, body=arm, negated=bool(side)), *arms[1 - side]]
                return None
        steps.append(Step(Kind.IF, condition, body=arms[0], otherwise=arms[1]))
        return None


def _reverse_postorder(top: Block, placed: set[Block]) -> list[Block]:
    """Order the blocks so that only a loop jumps backwards, and a condition's true side comes first."""
    order = []
    placed |= {RETURN, POP}
    path = [(top, reversed(top.targets))]
    while path:
        block, targets = path[-1]
        if target := next((target for target in targets if target not in placed), None):
            placed.add(target)
            path.append((target, reversed(target.targets)))
        else:
            order.append(block)
            path.pop()
    return order[::-1]


def walk(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps and all that they hold."""
    pending = list(reversed(steps))
    while pending:
        step = pending.pop()
        yield step
        if step.body or step.otherwise:
            pending += reversed([*step.body, *step.otherwise])

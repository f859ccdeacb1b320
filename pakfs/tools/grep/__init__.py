"""Search a game's files on all cores, in the order of their paths."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from pakfs.api.game import Game, tree_of
from pakfs.support.errors import PakError
from pakfs.support.processes import forked_map
from pakfs.tools.grep.lines import Hit, search_file
from pakfs.tools.grep.pattern import Pattern
from pakfs.tools.parallel import in_batches, prepare
from pakfs.tree.base import Node, Tree

__all__ = ["Found", "Pattern", "Query", "grep"]
_CHARACTERS_A_MESSAGE = 1 << 18
_LINE_COST = 32


@dataclass(frozen=True, slots=True)
class Query:
    pattern: Pattern
    names_only: bool = False
    counts_only: bool = False
    numbered: bool = False
    as_text: bool = False  # give the lines of binary files too


@dataclass(slots=True)
class Found:
    """What a file gave. One with many matching lines gives several of these."""

    path: str
    lines: list[tuple[int, str]] = field(default_factory=list)  # numbers are right only if asked for
    count: int = 0
    binary: bool = False  # a match in binary data ended the search
    error: PakError | OSError | None = None


def grep(game: Game, files: Sequence[tuple[str, Node]], query: Query) -> Generator[Found | int, None, None]:
    """Yield what is found and, in between, how many more bytes have been searched."""
    prepare(game)
    batches = in_batches(files, lambda file: file[1].size)
    return forked_map(partial(_search_batch, tree_of(game), query), batches)


def _search_batch(tree: Tree, query: Query, files: list[tuple[str, Node]]) -> Iterator[Found | int]:
    for path, node in files:
        try:
            hits = search_file(query.pattern, tree.stream(node, verify=False), node.size, query.numbered)
            if hits is not None:
                yield from _results(path, hits, query)
            elif query.counts_only:
                yield Found(path)
        except (PakError, OSError) as error:
            yield Found(path, error=error)
    yield sum(node.size for _, node in files)


def _results(path: str, hits: Iterator[Hit], query: Query) -> Iterator[Found]:
    if query.names_only:
        if next(hits, None):
            yield Found(path, count=1)
        return
    if query.counts_only:
        yield Found(path, count=sum(1 for _ in hits))
        return
    found, size = Found(path), 0
    try:
        for number, line, binary in hits:
            found.count += 1
            if binary and not query.as_text:
                found.binary = True
                break
            found.lines.append((number, line))
            size += len(line) + _LINE_COST
            if size > _CHARACTERS_A_MESSAGE:
                yield found
                found, size = Found(path), 0
    except (PakError, OSError) as error:
        found.error = error
    if found.count or found.error:
        yield found

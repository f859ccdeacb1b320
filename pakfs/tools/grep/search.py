"""Search a game's files on all cores, in the order of their paths."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from pakfs.sources.session import Session
from pakfs.support.errors import PakError
from pakfs.support.processes import Advance, no_progress
from pakfs.tools.grep.excerpts import Hit, Showing
from pakfs.tools.grep.lines import search_file
from pakfs.tools.grep.pattern import Pattern
from pakfs.tree.base import FileAtPath

_CHARACTERS_A_MESSAGE = 1 << 18
_LINE_COST = 32


@dataclass(frozen=True, slots=True)
class Query:
    pattern: Pattern
    names_only: bool = False
    counts_only: bool = False
    numbered: bool = False
    as_text: bool = False  # give the lines of binary files too
    only_matching: bool = False
    context: tuple[int, int] | None = None  # how many lines before and after each match

    @property
    def showing(self) -> Showing:
        if self.names_only or self.counts_only:
            return Showing()
        numbered = self.numbered or self.context is not None
        return Showing(numbered, self.only_matching, self.as_text, *self.context or (0, 0))


@dataclass(slots=True)
class FileMatches:
    """What a file gave. One with many matching lines gives several of these."""

    path: str
    lines: list[Hit] = field(default_factory=list)
    count: int = 0
    binary: bool = False  # a match in binary data ended the search
    error: PakError | OSError | None = None


def grep(
    session: Session, files: Sequence[FileAtPath], query: Query, advance: Advance = no_progress
) -> Generator[FileMatches, None, None]:
    ruled_out: set[str] = set()
    if session.kinds:
        from pakfs.tools.grep.candidates import views_without

        ruled_out = views_without(session, files, query.pattern)
    if not query.counts_only:  # which has a line for every file
        advance(sum(node.weight for path, node in files if path in ruled_out))
        files = [file for file in files if file[0] not in ruled_out]
    return session.map_files(partial(_search_batch, query, ruled_out), files, advance)


def _search_batch(query: Query, ruled_out: set[str], files: list[FileAtPath]) -> Iterator[FileMatches]:
    showing = query.showing
    for path, node in files:
        try:
            hits = None
            if path not in ruled_out:
                hits = search_file(query.pattern, node.stream(verify=False), node.size, showing)
            if hits is not None:
                yield from _results(path, hits, query)
            elif query.counts_only and not query.names_only:
                yield FileMatches(path)
        except (PakError, OSError) as error:
            yield FileMatches(path, error=error)


def _results(path: str, hits: Iterator[Hit], query: Query) -> Iterator[FileMatches]:
    if query.names_only:
        if next(hits, None):
            yield FileMatches(path, count=1)
        return
    if query.counts_only:
        yield FileMatches(path, count=sum(1 for _ in hits))
        return
    result, size = FileMatches(path), 0
    try:
        for hit in hits:
            result.count += hit.matches
            if hit.binary and not query.as_text:
                if not hit.matches:
                    continue
                result.binary = True
                break
            result.lines.append(hit)
            size += len(hit.text) + _LINE_COST
            if size > _CHARACTERS_A_MESSAGE:
                yield result
                result, size = FileMatches(path), 0
    except (PakError, OSError) as error:
        result.error = error
    if result.count or result.lines or result.error:
        yield result

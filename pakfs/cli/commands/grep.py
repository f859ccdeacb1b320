import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import click

from pakfs.cli import options, outcome, output
from pakfs.cli.messages import Style, printable, styled
from pakfs.cli.options import Command, Opener, selected, total_size
from pakfs.cli.progress import progress
from pakfs.tools.grep.excerpts import Hit
from pakfs.tools.grep.pattern import Pattern
from pakfs.tools.grep.search import FileMatches, Query, grep

_PATH_COLOUR, _MATCH_COLOUR = Style.MAGENTA, Style.ALERT
_LINES: dict[str, Any] = {"metavar": "N", "type": click.IntRange(min=0)}


class _Grep(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With -e, the first argument is a SOURCE: fill the place of PATTERN."""
        has_patterns = not ctx.resilient_parsing and "patterns" in self.given(ctx, args)
        return super().parse_args(ctx, ["", *args] if has_patterns else args)


@click.command("grep", cls=_Grep)
@click.argument("pattern")
@options.sources_argument
@click.option(
    "-e", "--regexp", "patterns", metavar="PATTERN", multiple=True, help="In place of PATTERN. Repeatable."
)
@options.filter_option
@click.option("-i", "--ignore-case", is_flag=True, help="Match either letter case.")
@click.option("-F", "--fixed-strings", is_flag=True, help="Take PATTERN as plain text.")
@click.option("-w", "--word-regexp", is_flag=True, help="Match only whole words.")
@click.option("-o", "--only-matching", is_flag=True, help="Print each match, and not its line.")
@click.option("-A", "--after-context", "after", **_LINES, help="Print N lines after each match.")
@click.option("-B", "--before-context", "before", **_LINES, help="Print N lines before each match.")
@click.option("-C", "--context", **_LINES, help="Print N lines before and after each match.")
@click.option("-l", "--files-with-matches", "names_only", is_flag=True, help="Print only the paths.")
@click.option(
    "-c", "--count", "counts_only", is_flag=True, help="Print each file's number of matching lines."
)
@click.option("-n", "--line-number", "numbered", is_flag=True, help="Print line numbers.")
@click.option("--text", "as_text", is_flag=True, help="Print the matching lines of binary files too.")
@options.view_options
def command(
    pattern: str,
    patterns: Sequence[str],
    sources: Sequence[str],
    filters: Sequence[str],
    opener: Opener,
    **flags: Any,
) -> int:
    """Search inside the files, UTF-16 strings included.

    PATTERN is a Python regular expression. The exit code is 1 if nothing matches.

    \b
    Examples:
      pakfs grep -i maxplayers ~/Games/X --filter '*.ini'
      pakfs grep -lF 'Press any key' game.pak
      pakfs grep -w -C 3 -e Damage -e Health ~/Games/X --view json
    """
    manner = [flags.pop(name) for name in ("ignore_case", "fixed_strings", "word_regexp")]
    context = _context(*(flags.pop(name) for name in ("before", "after", "context")))
    query = Query(Pattern(patterns or pattern, *manner), context=context, **flags)
    printer = _Printer(query)
    session = opener.open(sources)
    files = selected(session, filters)
    matched = False
    terminal = sys.stdout.isatty()
    # The far end of a pipe may print on the terminal at any time, and a bar would draw over it.
    with (
        progress("searching", lambda: total_size(files), wanted=not output.is_piped()) as bar,
        closing(grep(session, files, query, bar)) as results,
    ):
        for result in results:
            if terminal:
                bar.hide()
            matched = matched or result.count > 0
            printer.print(result)
            if result.error:
                outcome.fail(result.error)
    return 0 if matched else outcome.FOUND


def _context(before: int | None, after: int | None, both: int | None) -> tuple[int, int] | None:
    if before is after is both is None:
        return None
    return (both or 0) if before is None else before, (both or 0) if after is None else after


class _Printer:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._terminal = sys.stdout.isatty()
        self._last: tuple[str, int] | None = None  # the path and number of the line before

    def print(self, result: FileMatches) -> None:
        query = self._query
        if query.names_only or query.counts_only:
            if not result.error:
                output.line(result.path if query.names_only else f"{result.path}:{result.count}")
            return
        output.write("".join(self._lines(result)).encode("utf-8", "surrogateescape"))
        if result.binary:
            output.line(f"Binary file {result.path} matches")
        if self._terminal:
            output.flush()

    def _lines(self, result: FileMatches) -> Iterator[str]:
        query = self._query
        path = _shown(result.path, _PATH_COLOUR) if self._terminal else result.path
        for hit in result.lines:
            if query.context is not None:
                if self._last not in (None, (result.path, hit.number), (result.path, hit.number - 1)):
                    yield "--\n"
                self._last = result.path, hit.number
            if query.only_matching and not (hit.matches and hit.text):
                continue
            mark = ":" if hit.matches else "-"
            number = f"{hit.number}{mark}" if query.numbered else ""
            yield f"{path}{mark}{number}{self._highlighted(hit) if self._terminal else hit.text}\n"

    def _highlighted(self, hit: Hit) -> str:
        line = hit.text.removesuffix("\r")
        if self._query.only_matching:
            return _shown(line, _MATCH_COLOUR)
        parts, done = [], 0
        for start, stop in self._query.pattern.spans(line):
            if start < stop:
                parts += [_shown(line[done:start]), _shown(line[start:stop], _MATCH_COLOUR)]
                done = stop
        return "".join(parts) + _shown(line[done:])


def _shown(text: str, style: Style | None = None) -> str:
    text = "\t".join(map(printable, text.split("\t")))
    return styled(text, style, sys.stdout)

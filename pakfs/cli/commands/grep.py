import re
import sys
from collections.abc import Sequence
from contextlib import closing

import click

from pakfs.cli import options, outcome, output
from pakfs.cli.messages import Style, printable, styled
from pakfs.cli.options import Command, Opener, selected, total_size
from pakfs.cli.progress import progress
from pakfs.tools.grep.pattern import Pattern
from pakfs.tools.grep.search import FileMatches, Query, grep

_PATH_COLOUR, _MATCH_COLOUR = Style.MAGENTA, Style.ALERT


@click.command("grep", cls=Command)
@click.argument("pattern")
@options.sources_argument
@options.filter_option
@click.option("-i", "--ignore-case", is_flag=True, help="Match either letter case.")
@click.option("-F", "--fixed-strings", is_flag=True, help="Take PATTERN as plain text.")
@click.option("-l", "--files-with-matches", "names_only", is_flag=True, help="Print only the paths.")
@click.option(
    "-c", "--count", "counts_only", is_flag=True, help="Print each file's number of matching lines."
)
@click.option("-n", "--line-number", "numbered", is_flag=True, help="Print line numbers.")
@click.option("--text", "as_text", is_flag=True, help="Print the matching lines of binary files too.")
@options.view_options
def command(
    pattern: str, sources: Sequence[str], filters: Sequence[str], opener: Opener, **flags: bool
) -> int:
    """Search inside the files, UTF-16 strings included.

    PATTERN is a Python regular expression. The exit code is 1 if nothing matches.

    \b
    Examples:
      pakfs grep -i maxplayers ~/Games/X --filter '*.ini'
      pakfs grep -lF 'Press any key' game.pak
    """
    query = Query(Pattern(pattern, flags.pop("ignore_case"), flags.pop("fixed_strings")), **flags)
    session = opener.open(sources)
    files = selected(session, filters)
    matched = False
    terminal = sys.stdout.isatty()
    # The far end of a pipe may print on the terminal at any time, and a bar would draw over it.
    with (
        progress("searching", lambda: total_size(files), wanted=not output.is_piped()) as bar,
        closing(grep(session, files, query, bar)) as results,
    ):
        for found in results:
            if terminal:
                bar.hide()
            matched = matched or found.count > 0
            _print(found, query)
            if found.error:
                outcome.fail(found.error)
    return 0 if matched else outcome.FOUND


def _print(found: FileMatches, query: Query) -> None:
    if query.names_only or query.counts_only:
        if not found.error:
            output.line(found.path if query.names_only else f"{found.path}:{found.count}")
        return
    terminal = sys.stdout.isatty()
    path = _shown(found.path, _PATH_COLOUR) if terminal else found.path
    texts = (
        f"{path}:{f'{number}:' if query.numbered else ''}"
        f"{_highlighted(line, query.pattern.regex) if terminal else line}\n"
        for number, line in found.lines
    )
    output.write("".join(texts).encode("utf-8", "surrogateescape"))
    if found.binary:
        output.line(f"Binary file {found.path} matches")
    if terminal:
        sys.stdout.buffer.flush()


def _highlighted(line: str, regex: re.Pattern[str]) -> str:
    line = line.removesuffix("\r")
    parts, done = [], 0
    for match in regex.finditer(line):
        if match[0]:
            parts += [_shown(line[done : match.start()]), _shown(match[0], _MATCH_COLOUR)]
            done = match.end()
    return "".join(parts) + _shown(line[done:])


def _shown(text: str, style: Style | None = None) -> str:
    text = "\t".join(map(printable, text.split("\t")))
    return styled(text, style, sys.stdout)

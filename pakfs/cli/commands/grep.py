import re
import sys
from collections.abc import Sequence
from contextlib import closing

import click

from pakfs.cli import outcome, output
from pakfs.cli.messages import printable, wants_colour
from pakfs.cli.options import Command, Opener, filter_option, source_options, sources_argument
from pakfs.cli.progress import progress
from pakfs.cli.selection import selected, total_size
from pakfs.tools.grep import Found, Pattern, Query, grep

_PATH_COLOUR, _MATCH_COLOUR = "35", "1;31"


@click.command("grep", cls=Command)
@click.argument("pattern")
@sources_argument
@filter_option
@click.option("-i", "--ignore-case", is_flag=True, help="Match either letter case.")
@click.option("-F", "--fixed-strings", is_flag=True, help="Take PATTERN as plain text.")
@click.option("-l", "--files-with-matches", "names_only", is_flag=True, help="Print only the paths.")
@click.option("-c", "--count", is_flag=True, help="Print each file's number of matching lines.")
@click.option("-n", "--line-number", is_flag=True, help="Print line numbers.")
@click.option("--text", is_flag=True, help="Print the matching lines of binary files too.")
@source_options
def command(
    pattern: str,
    sources: Sequence[str],
    filters: Sequence[str],
    ignore_case: bool,
    fixed_strings: bool,
    names_only: bool,
    count: bool,
    line_number: bool,
    text: bool,
    opener: Opener,
) -> int:
    """Search inside the files, UTF-16 strings included.

    PATTERN is a Python regular expression. The exit code is 1 if nothing matches.

    \b
    Examples:
      pakfs grep -i maxplayers ~/Games/X --filter '*.ini'
      pakfs grep -lF 'Press any key' game.pak
    """
    compiled = Pattern(pattern, ignore_case, fixed_strings)
    query = Query(compiled, names_only, count and not names_only, line_number, text)
    game = opener.open(sources)
    files = selected(game, filters)
    matched = False
    terminal = sys.stdout.isatty()
    # The far end of a pipe may print on the terminal at any time, and a bar would draw over it.
    with (
        progress("searching", lambda: total_size(files), wanted=not output.is_piped()) as bar,
        closing(grep(game, files, query)) as results,
    ):
        for found in results:
            if isinstance(found, int):
                bar(found)
                continue
            if terminal:
                bar.hide()
            matched = matched or found.count > 0
            _print(found, query)
            if found.error:
                outcome.fail(found.error)
    return 0 if matched else outcome.FOUND


def _print(found: Found, query: Query) -> None:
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


def _shown(text: str, colour: str = "") -> str:
    text = "\t".join(map(printable, text.split("\t")))
    return f"\x1b[{colour}m{text}\x1b[0m" if colour and wants_colour(sys.stdout) else text

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import click

from pakfs.assets.views.kinds import shows_packages
from pakfs.cli import messages, options, outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, Opener, warn_of_no_match
from pakfs.cli.progress import progress
from pakfs.support.errors import PakError, UsageError
from pakfs.tools.diff.compare import Change, Comparison
from pakfs.tools.diff.sides import kinds_in_snapshots, open_side, pair_up
from pakfs.tools.diff.unified import unified_diff

_KIND_COLOURS = {"added": Style.GREEN, "removed": Style.RED, "changed": Style.YELLOW}
_LINE_COLOURS = {"+": Style.GREEN, "-": Style.RED, "@": Style.CYAN}


@click.command("diff", cls=Command)
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@options.filter_option
@click.option("--text", is_flag=True, help="Add unified diffs of text files.")
@click.option("--deep", is_flag=True, help="Read every file, even where the stored hashes are equal.")
@options.json_option
@options.view_options
def command(
    old: str, new: str, filters: Sequence[str], text: bool, deep: bool, as_json: bool, opener: Opener
) -> int:
    """Show which files were added, removed or changed.

    OLD and NEW are archives, game folders, folders of loose files or snapshots. --overlay lies over NEW.
    The exit code is 1 if they differ.

    \b
    Examples:
      pakfs diff old.pak new.pak
      pakfs diff before.snapshot ~/Games/X --text --filter '*.ini'
      pakfs diff old/ new/ --view json --text
    """
    stack = click.get_current_context().with_resource(ExitStack())
    views = opener.settings.views
    if opener.all_views:
        views = kinds_in_snapshots([old, new]) or views
    settings = opener.options(views=views, overlay=None)
    open_game = partial(opener.open, views=views, strict=True)
    before = open_side(old, settings, partial(open_game, overlay=None), stack)
    after = open_side(new, settings, open_game, stack)
    if opener.settings.overlay is not None and not after.session:
        raise UsageError(f"{new}: --overlay lies over NEW, which must then be archives")
    pair_up(before, after)
    comparison = Comparison(before, after, filters, outcome.fail)
    if comparison.is_empty:
        warn_of_no_match(filters)
    with progress("comparing", comparison.size) as advance:
        changes = comparison.changes(deep, advance, with_unshown=not shows_packages(views))
    shown = _with_diffs(changes) if text else ((change, []) for change in changes)
    if as_json:
        _print_json(changes, comparison.unshown, shown if text else None)
    else:
        for change, lines in shown:
            output.line(f"{change.kind:<7} {change.path}", _KIND_COLOURS.get(change.kind, Style.RED))
            print_diff(lines)
    verb = "changed" if before.is_readable and after.is_readable else "may have changed"
    for path in comparison.unshown:
        messages.notice(f"{path}: its view is the same, but other data, such as pixels or code, {verb}")
    return outcome.FOUND if changes else 0


def _with_diffs(changes: list[Change]) -> Iterator[tuple[Change, list[str]]]:
    for change in changes:
        try:
            lines = unified_diff(change)
        except (PakError, OSError) as error:
            outcome.fail(error)
            lines = []
        yield change, lines


def print_diff(lines: list[str]) -> None:
    if not sys.stdout.isatty():
        output.lines(lines)
        return
    for line in lines:
        output.line(line.removesuffix("\r").expandtabs(), _LINE_COLOURS.get(line[0]))


def _print_json(
    changes: list[Change], unshown: list[str], diffs: Iterator[tuple[Change, list[str]]] | None
) -> None:
    kinds = dict.fromkeys([*_KIND_COLOURS, *(change.kind for change in changes)])
    lists = {kind: [change.path for change in changes if change.kind == kind] for kind in kinds}
    lists |= {"unshown": unshown} if unshown else {}
    if diffs is None:
        output.as_json(lists)
        return
    # One diff at a time, as all of them together can be huge.
    output.write(json.dumps(lists, indent=2).removesuffix("\n}").encode() + b',\n  "diffs": {')
    separator = "\n    "
    for change, lines in diffs:
        if len(lines) > 1:  # a single line only says why there is no diff
            diff = "\n".join([*lines, ""])
            output.write(f"{separator}{json.dumps(change.path)}: {json.dumps(diff)}".encode())
            separator = ",\n    "
    output.write(b"\n  }\n}\n")

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from pakfs.cli import messages, output
from pakfs.cli.commands.diff import print_diff
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, asset_options, game_option, json_option, key_options
from pakfs.keys import load_keys
from pakfs.support.errors import log
from pakfs.tools.diff.unified import unified_diff
from pakfs.tools.packing.mod_files import Request
from pakfs.tools.status import Status, status


@click.command("status", cls=Command)
@click.argument("place", metavar="FOLDER", type=PATH)
@click.option("--text", is_flag=True, help="Add the changed lines of each edit.")
@game_option("The game to compare with, in place of the one that the folder records.")
@json_option
@key_options
@asset_options
def command(
    place: str, text: bool, as_json: bool, keys: Sequence[str], key_files: Sequence[str], **options: Any
) -> None:
    """List what an overlay, its mount or an extracted folder adds, changes and deletes.

    It warns where the game's own file has changed since you edited it, and names the edited views
    that would not compile.

    \b
    Example:
      pakfs status ~/mymod --text
    """
    report = status(Request(input=place, output="", keys=load_keys(keys, key_files), **options), text)
    diffs = {change.path: unified_diff(change) for change in report.changes}
    if as_json:
        # A single line only says why there is no diff.
        texts = {path: "\n".join([*lines, ""]) for path, lines in diffs.items() if len(lines) > 1}
        output.as_json(asdict(report.status) | ({"diffs": texts} if text else {}))
    else:
        _print(report.status, diffs)
    for note in report.notes:
        messages.notice(note)
    for path in report.status.game_changed:
        cure = "to start again from the new one, remove your copy or its marker from the overlay"
        log.warning("%s: the game's own file has changed since your edit; %s", path, cure)


def _print(report: Status, diffs: dict[str, list[str]]) -> None:
    kinds = (
        ("added", report.added, Style.GREEN),
        ("changed", report.changed, Style.YELLOW),
        ("deleted", report.deleted, Style.RED),
    )
    for kind, paths, style in kinds:
        for path in paths:
            output.line(f"{kind:<8} {path}", style)
            print_diff(diffs.get(path, []))
    if not any(paths for _, paths, _ in kinds):
        messages.notice("no changes")
    for path in report.unchanged:
        log.info("%s: in the overlay, but the same as its original", path)
    for error in report.errors:
        output.line(f"will not compile: {error['path']}: {error['reason']}", Style.ALERT)

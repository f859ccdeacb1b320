from collections.abc import Sequence
from dataclasses import asdict

import click

from pakfs.cli import messages, output
from pakfs.cli.options import PATH, Command, json_option, key_options
from pakfs.tools.status import status


@click.command("status", cls=Command)
@click.argument("place", metavar="OVERLAY_OR_MOUNT", type=PATH)
@json_option
@key_options
def command(place: str, as_json: bool, keys: Sequence[str], key_files: Sequence[str]) -> None:
    """List the files that an overlay adds, changes and deletes.

    It warns where the game's own file has changed since you edited it.

    \b
    Example:
      pakfs status ~/mymod
    """
    report = status(place, keys, key_files)
    if as_json:
        output.as_json(asdict(report))
    else:
        kinds = (
            ("added", report.added, "32"),
            ("changed", report.changed, "33"),
            ("deleted", report.deleted, "31"),
        )
        for kind, paths, colour in kinds:
            for path in paths:
                output.line(f"{kind:<8} {path}", colour)
        if not any(paths for _, paths, _ in kinds):
            messages.notice("no changes")
        for path in report.unchanged:
            messages.log.info("%s: in the overlay, but the same as its original", path)
    for path in report.game_changed:
        way_out = "to start again from the new one, remove your copy or its marker from the overlay"
        messages.log.warning("%s: the game's own file has changed since your edit; %s", path, way_out)

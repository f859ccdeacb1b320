from collections.abc import Sequence
from dataclasses import asdict

import click

from pakfs.cli import messages, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, asset_options, json_option, key_options
from pakfs.keys import load_keys
from pakfs.support.errors import log
from pakfs.tools.status import status
from pakfs.unreal.engine import Engine


@click.command("status", cls=Command)
@click.argument("place", metavar="OVERLAY_OR_MOUNT", type=PATH)
@json_option
@key_options
@asset_options
def command(
    place: str,
    as_json: bool,
    keys: Sequence[str],
    key_files: Sequence[str],
    mappings: str | None,
    engine: Engine | None,
) -> None:
    """List the files that an overlay adds, changes and deletes.

    It warns where the game's own file has changed since you edited it, and names the edited views
    that would not compile.

    \b
    Example:
      pakfs status ~/mymod
    """
    report = status(place, load_keys(keys, key_files), mappings, engine)
    if as_json:
        output.as_json(asdict(report))
    else:
        kinds = (
            ("added", report.added, Style.GREEN),
            ("changed", report.changed, Style.YELLOW),
            ("deleted", report.deleted, Style.RED),
        )
        for kind, paths, style in kinds:
            for path in paths:
                output.line(f"{kind:<8} {path}", style)
        if not any(paths for _, paths, _ in kinds):
            messages.notice("no changes")
        for path in report.unchanged:
            log.info("%s: in the overlay, but the same as its original", path)
        for error in report.errors:
            output.line(f"will not compile: {error['path']}: {error['reason']}", Style.ALERT)
    for path in report.game_changed:
        way_out = "to start again from the new one, remove your copy or its marker from the overlay"
        log.warning("%s: the game's own file has changed since your edit; %s", path, way_out)

from collections.abc import Sequence
from dataclasses import asdict

import click

from pakfs.assets.views.kinds import asset_of_view
from pakfs.cli import outcome, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, Opener, json_option, source_options
from pakfs.sources.session import Session
from pakfs.tools.which import which, with_suggestion


@click.command("which", cls=Command)
@click.argument("source", type=PATH)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@json_option
@source_options
def command(source: str, paths: Sequence[str], as_json: bool, opener: Opener) -> None:
    """Show every archive that has a path, the winner first.

    \b
    Example:
      pakfs which ~/Games/X Game/Config/DefaultGame.ini
    """
    session = opener.open([source])
    verdicts = []
    for path in paths:
        try:
            verdicts.append(which(session.tree, session.merged, _stored_path(session, path)))
        except FileNotFoundError:
            outcome.fail(with_suggestion(session, path))
        except IsADirectoryError as error:
            outcome.fail(error)
    if as_json:
        output.as_json({"paths": [asdict(verdict) for verdict in verdicts]})
        return
    for verdict in verdicts:
        output.line(verdict.path + ("" if verdict.winner else " (deleted)"), style=Style.BOLD)
        for claim in verdict.archives:
            rank = "-" if claim.rank is None else claim.rank
            name = session.merged.short_names.get(claim.archive, claim.archive)
            text = f"{'*' if claim.wins else ' '} {rank:>5}  {name}: {claim.reason}"
            output.line(text, style=Style.GREEN if claim.wins else None)


def _stored_path(session: Session, text: str) -> str:
    """Return the path to ask the archives for: a view is in none, so its asset stands for it."""
    path = session.path_of(text)
    asset = asset_of_view(path)
    return asset if asset and not session.tree.get(path) and session.merged.claims(asset) else path

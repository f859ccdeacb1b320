from collections.abc import Sequence

import click

from pakfs.cli import outcome, output
from pakfs.cli.options import PATH, Command, Opener, source_options, verify_option
from pakfs.support.errors import PakError
from pakfs.tools.which import with_suggestion


@click.command("cat", cls=Command)
@click.argument("source", type=PATH)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@verify_option
@source_options
def command(source: str, paths: Sequence[str], no_verify: bool, opener: Opener) -> None:
    """Print files.

    A file that does not match its hash is printed all the same, and the exit code is 5.

    \b
    Example:
      pakfs cat game.pak Game/Config/DefaultGame.ini
    """
    session = opener.open([source])
    for path in paths:
        try:
            for piece in session.file(path)[1].stream(verify=not no_verify):
                output.write(piece)
        except FileNotFoundError:
            outcome.fail(with_suggestion(session.tree, path))
        except (PakError, IsADirectoryError) as error:
            outcome.fail(error)

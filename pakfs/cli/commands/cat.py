from collections.abc import Sequence

import click

from pakfs.cli import outcome, output
from pakfs.cli.options import PATH, Command, Opener, verify_option, view_options
from pakfs.support.errors import PakError, about
from pakfs.tools.which import with_suggestion


@click.command("cat", cls=Command)
@click.argument("source", type=PATH)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@verify_option
@view_options
def command(source: str, paths: Sequence[str], no_verify: bool, opener: Opener) -> None:
    """Print files, or views of assets.

    A file that does not match its hash is printed all the same, and the exit code is 5.

    \b
    Examples:
      pakfs cat game.pak Game/Config/DefaultGame.ini
      pakfs cat ~/Games/X Game/Content/Items/DT_Items.uasset.json
      pakfs cat ~/Games/X /Game/Items/DT_Items --view json
    """
    session = opener.open([source], report_problems=False)
    for path in paths:
        try:
            listed, file = session.named_file(path)
            for piece in file.stream(verify=not no_verify):
                output.write(piece)
            if problem := file.problem():
                outcome.fail(about(listed, problem))
        except FileNotFoundError:
            outcome.fail(session.lack_of_view(path) or with_suggestion(session, path))
        except (PakError, IsADirectoryError) as error:
            outcome.fail(error)

import os
from collections.abc import Sequence

import click

from pakfs.assets.views.kinds import AS_STORED, KINDS
from pakfs.cli import outcome, output
from pakfs.cli.options import PATH, Command, Opener, verify_option, view_options
from pakfs.sources.discovery import is_loose_asset
from pakfs.support.errors import PakError, about
from pakfs.tools.which import with_suggestion
from pakfs.unreal.paths import fold


@click.command("cat", cls=Command)
@click.argument("source", type=PATH)
@click.argument("paths", metavar="[PATH...]", nargs=-1)
@verify_option
@view_options
def command(source: str, paths: Sequence[str], no_verify: bool, opener: Opener) -> None:
    """Print files, or views of assets.

    If SOURCE is one loose asset, PATH is its JSON or PO view, unless --view names another kind.
    A file that does not match its hash is printed all the same, and the exit code is 5.

    \b
    Examples:
      pakfs cat game.pak Game/Config/DefaultGame.ini
      pakfs cat ~/Games/X Game/Content/Items/DT_Items.uasset.json
      pakfs cat ~/Games/X /Game/Items/DT_Items --view json
      pakfs cat DT_Items.uasset
    """
    paths = paths or [_only_path(source, opener)]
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


def _only_path(source: str, opener: Opener) -> str:
    """Return what to print of one loose asset: the file if only `raw` was asked for, or else a view."""
    if not is_loose_asset(source):
        raise click.MissingParameter(param_hint="'PATH...'", param_type="argument")
    name, views = os.path.basename(source), opener.settings.views
    if views == AS_STORED and not click.get_current_context().params["views"]:
        views = frozenset({"json", "po"})
    kinds = [kind for kind in KINDS.values() if kind.name in views and fold(name).endswith(kind.applies_to)]
    return name + kinds[0].suffixes[0] if kinds and len(kinds[0].suffixes) == 1 else name

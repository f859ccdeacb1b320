from collections.abc import Sequence

import click

from pakfs.cli import options, outcome, output
from pakfs.cli.options import Command, Opener
from pakfs.cli.progress import progress
from pakfs.tools.refs import find_refs


@click.command("refs", cls=Command)
@options.sources_argument
@click.argument("path")
@click.option("--uses", is_flag=True, help="Print the packages that PATH refers to.")
@options.json_option
@options.source_options
@options.asset_options
def command(sources: Sequence[str], path: str, uses: bool, as_json: bool, opener: Opener) -> int:
    """Print the packages that refer to a package.

    Hard and soft references both count. The exit code is 1 if there is none.

    \b
    Examples:
      pakfs refs ~/Games/X /Game/UI/T_Sword
      pakfs refs ~/Games/X Game/Content/Items/DT_Items.uasset --uses --json
    """
    session = opener.open(sources)
    with progress("searching", lambda: options.size_of_packages(session)) as advance:
        refs = find_refs(session, path, uses, outcome.note, advance)
    if as_json:
        output.as_json({"refs": [ref._asdict() for ref in refs]})
    else:
        output.lines(dict.fromkeys(ref.package for ref in refs))
    return 0 if refs else outcome.FOUND

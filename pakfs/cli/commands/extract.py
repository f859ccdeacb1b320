from collections.abc import Sequence

import click

from pakfs.cli import messages, options, outcome
from pakfs.cli.options import PATH, Command, Opener, selected, total_size
from pakfs.cli.output import count_text, size_text
from pakfs.cli.progress import progress
from pakfs.tools.extract import extract


@click.command("extract", cls=Command)
@options.sources_argument
@click.argument("directory", metavar="DIR", type=PATH)
@options.filter_option
@click.option("--force", is_flag=True, help="Replace files that exist.")
@options.verify_option
@options.source_options
def command(
    sources: Sequence[str],
    directory: str,
    filters: Sequence[str],
    force: bool,
    no_verify: bool,
    opener: Opener,
) -> None:
    """Write the files into a folder.

    Files that exist are kept. DIR/.pakfs.json lets pakfs-build restore the mount point.

    \b
    Examples:
      pakfs extract game.pak out
      pakfs extract ~/Games/X out --filter '*.ini'
    """
    session = opener.open(sources)
    files = selected(session, filters)
    if filters and not files:
        return
    with progress("extracting", lambda: total_size(files)) as advance:
        done = extract(
            session, files, directory, outcome.fail, force=force, verify=not no_verify, advance=advance
        )
    messages.notice(f"extracted {count_text(done.written, 'file')} ({size_text(done.size)}) to {directory}")
    if done.kept:
        messages.notice(f"kept {count_text(done.kept, 'existing file')}; --force replaces what exists")

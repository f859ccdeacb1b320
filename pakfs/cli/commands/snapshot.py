from collections.abc import Sequence

import click

from pakfs.cli import messages, outcome
from pakfs.cli.options import PATH, Command, Opener, sources_argument, total_size, view_options
from pakfs.cli.output import count_text, size_text
from pakfs.cli.progress import progress
from pakfs.tools.snapshot import save_snapshot


@click.command("snapshot", cls=Command)
@sources_argument
@click.argument("file", type=PATH)
@click.option("--text", is_flag=True, help="Keep the text files too, for diff --text.")
@view_options
def command(sources: Sequence[str], file: str, text: bool, opener: Opener) -> None:
    """Save paths, sizes and hashes, to diff after an update.

    \b
    Example:
      pakfs snapshot ~/Games/X before.snapshot --text
      pakfs diff before.snapshot ~/Games/X --text
    """
    session = opener.open(sources, strict=True)
    files = list(session.files())
    with progress("hashing", lambda: total_size(files)) as advance:
        size = save_snapshot(session, files, file, outcome.fail, with_text=text, advance=advance)
    messages.notice(f"recorded {count_text(len(files), 'file')} in {file} ({size_text(size)})")

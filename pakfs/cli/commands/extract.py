from collections.abc import Sequence
from itertools import chain

import click

from pakfs.cli import messages, options, outcome
from pakfs.cli.options import PATH, Command, Opener, selected, total_size
from pakfs.cli.output import count_text, size_text
from pakfs.cli.progress import progress
from pakfs.sources.exclude import path_or_folder_matcher
from pakfs.sources.session import Session
from pakfs.support.errors import log
from pakfs.tools.extract.files import extract, warn_of_hidden_files
from pakfs.tools.filter_hints import filter_hint
from pakfs.unreal import globs


@click.command("extract", cls=Command)
@options.sources_argument
@click.argument("directory", metavar="DIR", type=PATH)
@options.filter_option
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out paths that match. Repeatable.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@options.verify_option
@options.view_options
def command(
    sources: Sequence[str],
    directory: str,
    filters: Sequence[str],
    exclude: Sequence[str],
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
      pakfs extract ~/Games/X out --view json,png,po
    """
    session = opener.open(sources, report_problems=False, builds_of=directory)
    matches, excluded = globs.matcher(filters), path_or_folder_matcher(exclude)
    chosen = selected(session, filters)
    files = [file for file in chosen if not excluded(file[0])]
    for glob in _without_match(session, exclude) if exclude else ():
        hint = filter_hint(session, glob, with_views=False, flag="--exclude")
        log.warning("--exclude %s matches no file; %s", glob, hint or "`pakfs list` shows the paths")
    if chosen and not files:
        log.warning("--exclude leaves out every file")
    if filters and not files:
        return
    warn_of_hidden_files(session.merged)

    def wanted(path: str) -> bool:
        return matches(path) and not excluded(path)

    with progress("extracting", lambda: total_size(files)) as advance:
        done = extract(session, files, directory, outcome.fail, advance, wanted, force, verify=not no_verify)
    messages.notice(f"extracted {count_text(done.written, 'file')} ({size_text(done.size)}) to {directory}")
    if done.kept:
        messages.notice(f"kept {count_text(done.kept, 'existing file')}; --force replaces what exists")


def _without_match(session: Session, exclude: Sequence[str]) -> list[str]:
    """Return the globs that match no file and no delete record. One walk serves them all."""
    unmatched = {glob: path_or_folder_matcher([glob]) for glob in exclude}
    files = session.files_where(lambda path: any(matches(path) for matches in unmatched.values()))
    for path in chain((path for path, _ in files), session.deletions()):
        unmatched = {glob: matches for glob, matches in unmatched.items() if not matches(path)}
        if not unmatched:
            break
    return list(unmatched)

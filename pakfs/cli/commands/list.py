import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, starmap
from typing import TypeVar

import click

from pakfs.api.info import FileInfo, file_info
from pakfs.cli import messages, options, output
from pakfs.cli.options import Command, Opener, filter_option, json_option, sources_argument, view_options
from pakfs.sources.session import Session
from pakfs.support.errors import UsageError
from pakfs.tree.base import FileAtPath
from pakfs.unreal import globs
from pakfs.unreal.paths import fold

Item = TypeVar("Item")
_JSON_KEYS = ("path", "size", "stored_size", "compression", "encrypted", "archive")


@click.command("list", cls=Command)
@sources_argument
@filter_option
@click.option("-l", "--long", is_flag=True, help="Show size, stored size, codec, encryption and archive.")
@json_option
@click.option("-0", "--null", is_flag=True, help="End each line with NUL, for xargs -0.")
@click.option(
    "--deleted", is_flag=True, help="List the paths of delete records, and what an overlay deletes."
)
@view_options
def command(
    sources: Sequence[str],
    filters: Sequence[str],
    long: bool,
    as_json: bool,
    null: bool,
    deleted: bool,
    opener: Opener,
) -> None:
    """List the files, sorted by path. Also: ls.

    \b
    Examples:
      pakfs list game.pak
      pakfs list ~/Games/X -l --filter '*.ini' --filter 'Game/Content/Maps/**'
      pakfs list MyMod_P.pak --deleted
    """
    if as_json and null:
        raise UsageError("--json and -0 are two forms of output; choose one")
    session = opener.open(sources)
    end = "\0" if null else "\n"
    if deleted:
        files: Iterable[FileInfo] = _deletions(session, filters)
    elif long or as_json:
        files = _facts(session, _or_warn(_files(session, filters), filters))
    else:
        output.lines(_or_warn(_paths(session, filters), filters), end)
        return
    if as_json:
        _print_json(files)
    else:
        output.lines((_long_line(session, file) if long else file.path for file in files), end)


def _paths(session: Session, filters: Sequence[str]) -> Iterator[str]:
    if session.tree is not session.merged:
        return (path for path, _ in session.files(filters))
    return filter(globs.matcher(filters), session.merged.paths()) if filters else session.merged.paths()


def _files(session: Session, filters: Sequence[str]) -> Iterator[FileAtPath]:
    if session.tree is not session.merged:
        return session.files(filters)
    matches = globs.matcher(filters)
    return (file for file in session.merged.files(keep=False) if matches(file[0]))


def _or_warn(items: Iterator[Item], filters: Sequence[str]) -> Iterator[Item]:
    for first in items:
        return chain([first], items)
    options.warn_of_no_match(filters)
    return items


def _facts(session: Session, files: Iterator[FileAtPath]) -> Iterator[FileInfo]:
    """Yield each file's facts. A view whose size takes a decode is made on all cores."""
    if not session.kinds:
        yield from (file_info(*file) for file in files)
        return
    listed = [(file, file[1].has_size) for file in files]
    unsized = [file for file, has_size in listed if not has_size]
    with closing(session.map_files(partial(starmap, file_info), unsized)) as made:
        for file, has_size in listed:
            yield file_info(*file) if has_size else next(made)


def _deletions(session: Session, filters: Sequence[str]) -> list[FileInfo]:
    """Return what is deleted and stays so, each with the archive that deletes it."""
    from pakfs.tree.overlay.metadata import read_metadata
    from pakfs.tree.overlay.scan import deletions, scan

    deleted: list[tuple[str, str | None]] = [
        (item.path, item.archive.path) for item in session.merged.deletions()
    ]
    if overlay := session.options.overlay:
        own = deletions(scan(overlay), session.merged, read_metadata(overlay))
        deleted += [(path, None) for path in own.files]
    matches = globs.matcher(filters)
    by_key = {fold(item[0]): item for item in deleted if matches(item[0]) and not _is_file(session, item[0])}
    if not by_key:
        messages.notice(
            f"no deleted path matches {' or '.join(filters)}" if filters else "nothing is deleted"
        )
    return [
        FileInfo(
            path=path,
            size=0,
            stored_size=0,
            compression=None,
            encrypted=False,
            archive=archive,
            is_dir=False,
            mtime=0,
        )
        for path, archive in sorted(by_key.values())
    ]


def _is_file(session: Session, path: str) -> bool:
    return (node := session.stored.get(path)) is not None and not node.is_dir


def _is_view(session: Session, path: str) -> bool:
    return (node := session.tree.get(path)) is not None and node.is_view


def _long_line(session: Session, file: FileInfo) -> str:
    packing = (file.compression or "stored") + ("+AES" if file.encrypted else "")
    home = file.archive or ("(view)" if session.kinds and _is_view(session, file.path) else "(overlay)")
    return f"{file.size:>12} {file.stored_size:>12}  {packing:<10} {home}  {file.path}"


def _print_json(files: Iterable[FileInfo]) -> None:
    """Print a file a line as they come, since a game can have millions."""
    output.write(b'{"files": [')
    separator = "\n  "
    for file in files:
        output.write((separator + json.dumps({key: getattr(file, key) for key in _JSON_KEYS})).encode())
        separator = ",\n  "
    output.write(b"\n]}\n")

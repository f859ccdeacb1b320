import json
from collections.abc import Iterable, Sequence

import click

from pakfs import FileInfo, Game
from pakfs.cli import output
from pakfs.cli.options import Command, Opener, filter_option, json_option, sources_argument, view_options
from pakfs.support.errors import UsageError

_JSON_KEYS = ("path", "size", "stored_size", "compression", "encrypted", "archive")


@click.command("list", cls=Command)
@sources_argument
@filter_option
@click.option("-l", "--long", is_flag=True, help="Show size, stored size, codec, encryption and archive.")
@json_option
@click.option("-0", "--null", is_flag=True, help="End each line with NUL, for xargs -0.")
@view_options
def command(
    sources: Sequence[str], filters: Sequence[str], long: bool, as_json: bool, null: bool, opener: Opener
) -> None:
    """List the files, sorted by path. Also: ls.

    \b
    Examples:
      pakfs list game.pak
      pakfs list ~/Games/X -l --filter '*.ini' --filter 'Game/Content/Maps/**'
    """
    if as_json and null:
        raise UsageError("--json and -0 are two forms of output; choose one")
    game = Game(opener.open(sources))
    if as_json:
        _print_json(game.files(*filters))
    else:
        texts = map(_long_line, game.files(*filters)) if long else game.glob(*filters)
        output.lines(texts, "\0" if null else "\n")


def _long_line(file: FileInfo) -> str:
    packing = (file.compression or "stored") + ("+AES" if file.encrypted else "")
    return f"{file.size:>12} {file.stored_size:>12}  {packing:<10} {file.archive or '(overlay)'}  {file.path}"


def _print_json(files: Iterable[FileInfo]) -> None:
    """Print a file a line as they come, since a game can have millions."""
    output.write(b'{"files": [')
    separator = "\n  "
    for file in files:
        output.write((separator + json.dumps({key: getattr(file, key) for key in _JSON_KEYS})).encode())
        separator = ",\n  "
    output.write(b"\n]}\n")

from collections.abc import Sequence

import click

from pakfs.cli import output
from pakfs.cli.options import PATH, Command, key_options
from pakfs.keys import load_keys
from pakfs.pak.writing.names import Names, with_slash
from pakfs.pak.writing.settings import (
    DEFAULT_MOUNT_POINT,
    ENCRYPTED_PARTS,
    Settings,
    parse_method,
    parse_version,
)
from pakfs.pak.writing.target import Target
from pakfs.pak.writing.writer import PakWriter
from pakfs.tools.build.exclude import Excluder
from pakfs.tools.build.folder import list_folder


@click.command("build", cls=Command)
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("pak", metavar="OUTPUT.pak", type=PATH)
@click.option("--mount-point", default=DEFAULT_MOUNT_POINT)
@click.option("--compression", default="zlib")
@click.option("--level", type=int)
@click.option("--pak-version", default="11")
@click.option("--encrypt", type=click.Choice(ENCRYPTED_PARTS))
@click.option("--exclude", multiple=True)
@click.option("--force", is_flag=True)
@key_options
def command(
    source: str,
    pak: str,
    mount_point: str,
    compression: str,
    level: int | None,
    pak_version: str,
    encrypt: str | None,
    exclude: Sequence[str],
    force: bool,
    keys: Sequence[str],
    key_files: Sequence[str],
) -> None:
    """Pack a folder into a pak."""
    key = next(iter(load_keys(keys, key_files).given), None)
    settings = Settings(parse_version(pak_version), parse_method(compression), level, encrypt, key)
    files = sorted(list_folder(source, Excluder(exclude, pak)).items())
    names = Names(mount_point := with_slash(mount_point))
    for path, _ in files:
        names.add(path)
    target = Target(pak, force)
    try:
        writer = PakWriter(target, mount_point, settings)
        writer.add_files(files)
        totals = writer.finish()
    finally:
        target.discard()
    output.line(f"{pak}: {output.count_text(totals.files, 'file')}, {output.size_text(totals.pak_size)}")

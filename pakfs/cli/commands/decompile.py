from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from pakfs.cli import messages, output
from pakfs.cli.messages import Style
from pakfs.cli.options import PATH, Command, asset_options, game_option, json_option, key_options
from pakfs.keys import load_keys
from pakfs.tools.packing.mod_files import Request


@click.command("decompile", cls=Command)
@click.argument("mod", type=PATH)
@click.argument("folder", metavar="DIR", type=PATH)
@game_option("The game in the version that the mod was made for.", required=True)
@click.option("--force", is_flag=True, help="Write into DIR even if it is not empty.")
@json_option
@asset_options
@key_options
def command(
    mod: str, folder: str, as_json: bool, keys: Sequence[str], key_files: Sequence[str], **options: Any
) -> None:
    """Turn a mod into an overlay folder of edited views.

    An asset stays as it is where compiling its views would not give it back.

    \b
    Examples:
      pakfs decompile Swords_P.pak swords --game ~/Games/X
      pakfs status swords --text
    """
    from pakfs.tools.decompile import decompile

    result = decompile(Request(input=mod, output=folder, keys=load_keys(keys, key_files), **options))
    if as_json:
        output.as_json(asdict(result))
        return
    for path in result.edits:
        output.line(f"edit     {path}", Style.GREEN)
    for file in result.kept:
        output.line(f"kept     {file['path']}: {file['reason']}", Style.YELLOW)
    for path in result.deleted:
        output.line(f"deleted  {path}", Style.RED)
    messages.notice(f"wrote {folder}; `pakfs status --text` shows what the mod does")

from collections.abc import Sequence
from typing import Any

import click

from pakfs.cli import messages, output
from pakfs.cli.options import PATH, Command, key_options
from pakfs.cli.progress import progress
from pakfs.formats.pak.writing.settings import ENCRYPTED_PARTS
from pakfs.formats.writer import Totals
from pakfs.keys import load_keys
from pakfs.support.errors import log
from pakfs.tools.packing.advice import warnings_for
from pakfs.tools.packing.plan import Output, Plan, plan_build, write_outputs
from pakfs.tools.packing.request import Request
from pakfs.unreal.engine import parse_engine
from pakfs.unreal.paths import prefix_of

_CODECS = click.Choice(["zlib", "none", "gzip", "zstd", "lz4"], case_sensitive=False)
_PARTS = click.Choice([*ENCRYPTED_PARTS, "none"], case_sensitive=False)


@click.command("build", cls=Command)
@click.argument("input", type=PATH)
@click.argument("output", metavar="OUTPUT.pak", type=PATH)
@click.option("--patch", is_flag=True, help="Pack only an overlay's changes, deletions included.")
@click.option(
    "--mount-point", metavar="P", help="Where the files lie in the game. Default: the source's own."
)
@click.option("--compression", type=_CODECS, help="Default: zlib, which every game has.")
@click.option("--level", metavar="N", type=int, help="Higher is smaller and slower; zlib has 0 to 12.")
@click.option(
    "--pak-version", metavar="V", help="3 to 12, with 8A and 8B. Default: 11, for UE 4.26 and later."
)
@click.option(
    "--like", metavar="PAK", type=PATH, help="Take version, codec and encryption from a game's pak."
)
@click.option("--encrypt", type=_PARTS, help="Encrypt these parts with the key.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out paths that match. Repeatable.")
@click.option(
    "--game", metavar="SOURCE", type=PATH, multiple=True, help="The game that the mod is for. Repeatable."
)
@click.option("--mappings", metavar="FILE", type=PATH, help="A .usmap.")
@click.option("--engine", metavar="X.Y", type=parse_engine, help="The engine release.")
@click.option("--force", is_flag=True, help="Replace OUTPUT.pak if it exists.")
@key_options
def command(keys: Sequence[str], key_files: Sequence[str], **options: Any) -> None:
    """Pack a folder, a mount or an overlay's changes into a pak. Also: pakfs-build.

    A plain folder stands for the game's root, which holds <Project>/Content.

    \b
    Examples:
      pakfs-build mymod/ MyMod_P.pak
      pakfs-build --patch ~/mnt/x MyMod_P.pak --like ~/Games/X/X/Content/Paks/pakchunk0.pak
    """
    plan = plan_build(Request(**options), load_keys(keys, key_files))
    for path, reason in plan.skipped:
        messages.notice(f"left out: {path} ({reason})")
    with progress("packing", lambda: sum(content.size for content in plan.input.files.values())) as advance:
        written = write_outputs(plan, advance)
    for pak, totals in zip(plan.outputs, written, strict=True):
        _print(plan, pak, totals)
    for warning in warnings_for(plan):
        log.warning("%s", warning)


def _print(plan: Plan, pak: Output, totals: Totals) -> None:
    settings = plan.settings
    counts = output.count_text(totals.files, "file")
    if totals.deleted:
        counts += f" and {output.count_text(totals.deleted, 'deletion')}"
    sizes = f"{output.size_text(totals.size)} packed into {output.size_text(totals.archive_size)}"
    form = (
        f"version {settings.version.label}, {settings.method or 'stored'}{', AES' * bool(settings.encrypt)}"
    )
    output.line(f"{pak.path}: {counts}, {sizes} ({form})")
    if example := pak.files[0][0] if pak.files else next(iter(pak.deleted), None):
        path = prefix_of(plan.mount_point) + example
        output.line(f"mount point {plan.mount_point or '(empty)'}; in the game, for example: {path}")

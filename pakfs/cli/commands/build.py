import logging
import os
from collections.abc import Sequence
from typing import Any

import click

from pakfs.cli import messages, output
from pakfs.cli.options import PATH, Command, asset_options, byte_size, game_option, json_option, key_options
from pakfs.cli.progress import inner_progress, progress
from pakfs.codecs import WRITABLE_METHODS
from pakfs.formats.pak.writing.settings import ENCRYPTED_PARTS
from pakfs.formats.writer import Totals
from pakfs.keys import load_keys
from pakfs.support.errors import CorruptError, collected_warnings, log
from pakfs.support.open_files import allow_many_files
from pakfs.tools.packing.advice import warnings_for
from pakfs.tools.packing.mod_files import Request
from pakfs.tools.packing.outputs import Written
from pakfs.tools.packing.plan import Plan, plan_build
from pakfs.tools.packing.stages.compile_edits import FailedEditsError
from pakfs.tools.packing.writing import write_outputs
from pakfs.unreal.paths import first_of

_CODECS = click.Choice([*map(str.lower, WRITABLE_METHODS), "none"], case_sensitive=False)
_PARTS = click.Choice([*ENCRYPTED_PARTS, "none"], case_sensitive=False)
_MOST_UNCHANGED_LISTED = 20


class _BuildCommand(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse `--version 6`, which other packers take: printing our version would pass for a build."""
        options = args[: args.index("--")] if "--" in args else args
        if len(args) > 1 or "=" in "".join(args):
            for name in {option.partition("=")[0] for option in options} & {"--version", "-V"}:
                raise click.UsageError(
                    f"{name} only prints the version of pakfs; for the pak's, use --pak-version", ctx
                )
        return super().parse_args(ctx, args)


@click.command("build", cls=_BuildCommand)
@click.argument("input", type=PATH)
@click.argument("output", type=PATH)
@click.option("--patch", is_flag=True, help="Pack only what differs from the game, deletions included.")
@game_option("The game that the mod is for.")
@asset_options
@click.option(
    "--mount-point",
    "--mount",
    metavar="P",
    help="Where the files lie in the game. Default: the source's own.",
)
@click.option("--compression", type=_CODECS, help="Default: zlib in a pak, none in a container.")
@click.option("--level", metavar="N", type=int, help="Higher is smaller and slower; zlib has 0 to 12.")
@click.option("--block-size", metavar="SIZE", type=byte_size, help="Of a compression block. Default: 64K.")
@click.option(
    "--pak-version", metavar="V", help="3 to 12, with 8A and 8B. Default: 11, or the game's if older."
)
@click.option(
    "--like",
    "settings_from",
    metavar="SOURCE",
    type=PATH,
    help="Take versions, codec and encryption from a game.",
)
@click.option("--encrypt", type=_PARTS, help="Encrypt these parts with the key.")
@click.option("--key-guid", metavar="GUID", help="Encrypt with the key file's key of this GUID.")
@click.option("--sign", is_flag=True, help="Sign with the RSA key of --key-file.")
@click.option(
    "--chunk", metavar="N=GLOB", multiple=True, help="Put what matches into pakchunkN-OUTPUT. Repeatable."
)
@click.option(
    "--base",
    "old_release",
    metavar="OLD",
    type=PATH,
    multiple=True,
    help="Pack only what differs from this release or snapshot.",
)
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave out paths that match. Repeatable.")
@click.option("--force", is_flag=True, help="Replace outputs that exist.")
@click.option("--dry-run", is_flag=True, help="Do all but write.")
@json_option
@key_options
def command(keys: Sequence[str], key_files: Sequence[str], as_json: bool, **options: Any) -> None:
    """Pack files into a pak, or a container with its pak. Also: pakfs-build.

    INPUT is a folder, a mount, an overlay, an archive or a response file (.txt). A plain folder stands for
    the game's root, which holds <Project>/Content. OUTPUT is X.pak, with X.utoc and X.ucas beside it if the
    game needs them, or X.utoc for all three, or X.zip for a zip of them.

    \b
    Examples:
      pakfs-build mymod/ MyMod_P.pak
      pakfs-build --patch ~/mnt/x MyMod_P.pak
      pakfs-build OldMod_P.pak NewMod_P.utoc --game ~/Games/X
    """
    if options["chunk"] and os.name == "posix":
        allow_many_files()  # each output stays open until all are whole
    with collected_warnings() as records:
        try:
            with inner_progress():
                plan = plan_build(Request(keys=load_keys(keys, key_files), **options))
        except FailedEditsError as error:
            for problem in error.problems:
                log.error("%s", problem)
            raise CorruptError(
                f"{first_of(error.names)} cannot be compiled, so nothing was written"
            ) from None
        written = carry_out(plan, quietly=as_json)
    if as_json:
        outputs = _as_json(written)
        skipped = [{"path": path, "reason": reason} for path, reason in sorted(plan.files.skipped)]
        warnings = [messages.without_keys(record.getMessage()) for record in records]
        output.as_json({"outputs": outputs, "skipped": skipped, "warnings": warnings})


def carry_out(plan: Plan, quietly: bool = False) -> list[Written]:
    """Write the outputs, and say what was skipped, written and found wrong. `quietly` spares stdout."""
    _list_skipped(plan)
    for note in plan.files.notes:
        messages.notice(note)
    with progress("packing", lambda: plan.size) as advance:
        written = write_outputs(plan, advance)
    if not written:
        (messages.notice if quietly else output.line)("nothing differs from the base, so nothing was written")
    elif not quietly:
        _print(plan, written)
    for warning in warnings_for(plan):
        log.warning("%s", warning)
    return written


def _list_skipped(plan: Plan) -> None:
    skipped = sorted(plan.files.skipped)
    unchanged = sum(reason == "unchanged" for _, reason in skipped)
    sums_up = unchanged > _MOST_UNCHANGED_LISTED and not log.isEnabledFor(logging.INFO)
    for path, reason in skipped:
        if not (sums_up and reason == "unchanged"):
            messages.notice(f"left out: {path} ({reason})")
    if sums_up:
        messages.notice(f"left out: {unchanged:,} files (unchanged); -v lists them")


def _as_json(written: list[Written]) -> list[dict[str, Any]]:
    """Describe each file on disk. A zip has the counts of all that it holds."""
    facts: dict[str, dict[str, Any]] = {}
    for out, pak, container, sizes in written:
        for path, size in sizes.items():
            facts.setdefault(path, {"path": path, "files": 0, "deleted": 0, "size": size})
        for path, totals in ((out.path, pak), (out.beside(".utoc"), container)):
            if totals:
                holder = facts.get(path) or facts[next(iter(sizes))]
                holder["files"] += totals.files
                holder["deleted"] += totals.deleted
    return list(facts.values())


def _print(plan: Plan, written: list[Written]) -> None:
    for out, pak, container, _ in written:
        settings, signed = out.settings, ", signed" * bool(out.signing_key)
        form = f"version {settings.version.label}, {settings.method or 'stored'}"
        form += ", AES" * bool(settings.encrypt) + signed
        if out.container and container:
            toc = out.container.settings
            toc_form = f"toc version {toc.toc_version:d}, {toc.method or 'stored'}{signed}"
            if container.files or not (pak.files or pak.deleted):
                _print_totals(f"{out.beside('.utoc')} and .ucas", container, toc_form)
            else:
                output.line(f"{out.beside('.utoc')} and .ucas: empty, as the mod has no package ({toc_form})")
        if container and not (pak.files or pak.deleted):
            output.line(f"{out.path}: empty, but the game finds the container through it ({form})")
        else:
            _print_totals(out.path, pak, form)
    mount_point = written[0].output.mount_point
    if example := min(plan.files.files or plan.files.deleted, default=None):
        output.line(f"mount point {mount_point or '(empty)'}; in the game, for example: {example}")
    if plan.request.dry_run:
        output.line("this was a dry run, so nothing was written")


def _print_totals(name: str, totals: Totals, form: str) -> None:
    counts = output.count_text(totals.files, "file")
    if totals.deleted:
        counts += f" and {output.count_text(totals.deleted, 'deletion')}"
    sizes = f"{output.size_text(totals.size)} packed into {output.size_text(totals.archive_size)}"
    output.line(f"{name}: {counts}, {sizes} ({form})")

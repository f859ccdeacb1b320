import logging
import shlex
import sys
from collections.abc import Sequence
from typing import Any

import click

from pakfs.cli import interrupts, messages
from pakfs.cli.options import PATH, Command, Opener, byte_size, sources_argument, view_options
from pakfs.support.errors import UsageError, log
from pakfs.unreal.paths import first_of


@click.command("mount", cls=Command)
@sources_argument
@click.argument("directory", metavar="DIR", type=PATH)
@click.option("-f", "--foreground", is_flag=True, help="Stay in front; Ctrl-C unmounts.")
@click.option("-o", "options", metavar="FUSE_OPTIONS", multiple=True, help="Such as allow_other.")
@click.option("--libfuse", type=click.Choice(["2", "3"]), help="The default is 3 where it is installed.")
@click.option(
    "--cache-size",
    metavar="SIZE",
    type=byte_size,
    default="128M",
    help="For decoded blocks; 128M by default.",
)
@click.option(
    "--verify", "verify_on_open", is_flag=True, help="Check each file's hash before serving any of it."
)
@click.option("--strict", is_flag=True, help="Fail if any archive will not open.")
@click.option(
    "--read-only", is_flag=True, help="With --overlay: loose files override, but nothing is written."
)
@click.option("--log-file", metavar="FILE", type=PATH, help="The default is syslog, or stderr with -f.")
@view_options
def command(
    sources: Sequence[str],
    directory: str,
    foreground: bool,
    options: Sequence[str],
    opener: Opener,
    **others: Any,
) -> int:
    """Show archives as a folder.

    DIR is made if it is missing. The mount is read-only unless it has an --overlay, which takes the edits.

    \b
    Examples:
      pakfs mount game.pak ~/mnt/game
      pakfs mount ~/Games/X ~/mnt/x --key-file Crypto.json --overlay ~/mymod
    """
    from pakfs.mount import daemon, life_cycle
    from pakfs.mount import libfuse as library

    library.require_linux()
    if not directory:
        raise UsageError("DIR is empty; name the folder to mount on")
    if log_file := others.pop("log_file"):
        messages.also_to_file(log_file)
    interrupts.release_hangup()
    forked = None if foreground else daemon.fork()
    if isinstance(forked, int):
        return forked

    on_terminal, overlay = sys.stderr.isatty(), opener.settings.overlay or None

    def ready() -> None:
        what = f"{first_of(sources)} is mounted on {directory}"
        what += f" (edits go to {overlay})" if writable and overlay else " (read-only)"
        if forked:
            level = messages.NOTICE if on_terminal else logging.INFO
            log.log(level, "%s; `pakfs unmount %s` ends it", what, shlex.quote(directory))
            messages.leave_stderr()
            forked()
        else:
            messages.notice(f"{what}; Ctrl-C unmounts")

    major = int(others.pop("libfuse") or 0) or None
    writable = not others.pop("read_only") and "ro" not in ",".join(options).split(",")
    opening = opener.options(overlay=overlay, writable=writable, prefetch=True, **others)
    life_cycle.run(life_cycle.MountRequest(sources, directory, opening, options, major), ready)
    return 0

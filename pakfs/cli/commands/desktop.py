import os
import sys

import click

from pakfs.cli import messages, outcome, output
from pakfs.cli.options import PATH, Command
from pakfs.desktop import registration
from pakfs.mount.libfuse import require_linux
from pakfs.support.errors import DecryptionError, PakError, describe, log

# -P: a file manager starts us in the archive's folder, and a stranger's .py files there must not be imported.
_PAKFS = (sys.executable, "-P", "-m", "pakfs")
_MOST_NOTIFIED_LINES = 3
_WHERE_KEYS_GO = "To open it from a file manager, put the key in ~/.config/pakfs/keys."


@click.group("desktop", params=Command.shared_options())
def command() -> None:
    """Add "Open with pakfs" to your file manager.

    \b
    Examples:
      pakfs desktop install
      pakfs desktop open game.pak
    """
    require_linux()


@command.command("install", cls=Command)
def install() -> None:
    """Register .pak and .utoc files for this user. Run it again if pakfs moves."""
    for path in registration.install(_PAKFS):
        log.info("wrote %s", path)
    messages.notice('.pak and .utoc files now have "Open with pakfs"; `pakfs desktop uninstall` undoes this')


@command.command("uninstall", cls=Command)
def uninstall() -> None:
    """Remove what `install` added. Mounts stay."""
    removed = registration.uninstall()
    for path in removed:
        log.info("removed %s", path)
    messages.notice('removed "Open with pakfs"' if removed else '"Open with pakfs" was not installed')


@command.command("open", cls=Command)
@click.argument("source", metavar="FILE", type=PATH)
def open_archive(source: str) -> int:
    """Mount FILE, print where, and open the file manager there.

    This is what "Open with pakfs" runs, so errors also come as a notification.
    """
    from pakfs.desktop import opening

    name = os.path.basename(source)
    failure = f"pakfs cannot open {name}"
    try:
        directory, code, said = opening.mount(source, _PAKFS)
        if code:
            said = said or [f"{source}: `pakfs mount` ended with code {code}"]
            log.error("%s", said[-1])
            needs_key = code == outcome.exit_code(DecryptionError())
            _notify(failure, [said[-1], *([_WHERE_KEYS_GO] if needs_key else [])], "dialog-error")
            return code if code > 0 else outcome.SYSTEM_REFUSED
        for line in said:
            log.warning("%s", line)
        if said:
            _notify(f"pakfs opened {name} with warnings", said[:_MOST_NOTIFIED_LINES], "dialog-warning")
        output.line(directory)
        opening.show(directory)
    except (PakError, OSError) as error:
        _notify(failure, [describe(error)], "dialog-error")
        raise
    return 0


def _notify(title: str, lines: list[str], icon: str) -> None:
    from pakfs.desktop.opening import notify

    notify(messages.printable(title), "\n".join(map(messages.printable, lines)), icon)

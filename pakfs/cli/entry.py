"""The two programs: find the command, run it, and turn whatever happens into an exit code."""

import contextlib
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from pakfs import __version__
from pakfs.cli import messages, outcome
from pakfs.cli.options import Command
from pakfs.support.errors import PakError, UsageError, log

# Each is the function `command` in the module of its name, imported only when it is used.
_COMMANDS = (
    "mount", "unmount", "info", "list", "cat", "extract", "verify", "grep", "diff", "snapshot",
    "which", "conflicts", "check", "status", "build", "desktop",
)  # fmt: skip
_ALIASES = {"umount": "unmount", "ls": "list"}
_INTERRUPTED = 130
_CLOSED_PIPE = 0
_FAULT = 70
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_version_option = click.version_option(__version__, "-V", "--version", message="pakfs %(version)s")


class _Commands(click.Group):
    """`commands` holds only the names, from which click makes its suggestions."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        return _load(name) if name in _COMMANDS else None


def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"pakfs.cli.commands.{name}").command
    return command


@click.group(
    "pakfs",
    cls=_Commands,
    commands=dict.fromkeys(_COMMANDS),
    context_settings=_SETTINGS,
    params=Command.shared_options(),
)
@_version_option
def _pakfs() -> None:
    """Mount Unreal Engine archives as a folder, read them without a mount, and pack mods.

    A SOURCE is a .pak, a .utoc or a folder of them. All that are named form one tree.

    \b
    Examples:
      pakfs mount game.pak ~/mnt/game
      pakfs mount ~/Games/X ~/mnt/x --overlay ~/mymod
      pakfs grep -i maxplayers ~/Games/X
    """


def run(arguments: Sequence[str], program: str = "pakfs") -> int:
    """Run `pakfs` or `pakfs-build`, and return its exit code."""
    messages.start()
    outcome.reset()
    try:
        code = _dispatch(list(arguments), program)
        sys.stdout.flush()
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        click.echo(messages.without_keys(shown.getvalue()), err=True, nl=False)
        return error.exit_code
    except click.exceptions.Exit as done:
        return done.exit_code
    except (KeyboardInterrupt, click.Abort):
        return _INTERRUPTED
    except BrokenPipeError:
        return _CLOSED_PIPE
    except (PakError, UsageError, OSError) as error:
        messages.error(error)
        return outcome.exit_code(error)
    except MemoryError:
        log.error("out of memory")
        return outcome.SYSTEM_REFUSED
    except Exception as error:
        if os.environ.get("PAKFS_DEBUG"):
            raise
        log.error("a fault in pakfs: %r; please report it, with what PAKFS_DEBUG=1 prints", error)
        return _FAULT
    return outcome.first_failure() or code or 0


def _dispatch(arguments: list[str], program: str) -> int | None:
    command = _pakfs if program == "pakfs" else _version_option(_load("build"))
    if f"_{program.upper().replace('-', '_')}_COMPLETE" in os.environ:
        command.main(arguments, program)
    with command.make_context(program, arguments, **_SETTINGS) as context:  # type: ignore[arg-type]
        code: int | None = command.invoke(context)
        return code


def _terminate(*_: object) -> NoReturn:
    raise KeyboardInterrupt  # unwinds, so that temporary files are removed


def _run_program(program: str) -> NoReturn:
    signal.signal(signal.SIGTERM, _terminate)
    if hasattr(signal, "SIGCHLD"):  # if that is inherited as ignored, workers cannot be waited for
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # started with it closed
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    code = run(sys.argv[1:], program)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
    # Everything is closed by now, and freeing a large tree object by object would only cost time.
    os._exit(code)


def main() -> NoReturn:
    _run_program("pakfs")


def build_main() -> NoReturn:
    _run_program("pakfs-build")

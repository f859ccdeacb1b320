"""The two programs: find the command, run it, and turn whatever happens into an exit code."""

import contextlib
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from pakfs import __version__
from pakfs.cli import interrupts, messages, outcome, output
from pakfs.cli.options import Command, filter_option, json_option, view_options
from pakfs.support.errors import PakError, UsageError, log
from pakfs.support.file_names import restart_in_utf8_mode

# Each is the function `command` in the module of its name, imported only when it is used.
_COMMANDS = (
    "mount", "unmount", "info", "list", "cat", "extract", "verify", "grep", "diff", "snapshot", "texts",
    "refs", "which", "conflicts", "check", "status", "build", "merge", "decompile", "desktop",
)  # fmt: skip
_ALIASES = {"umount": "unmount", "ls": "list"}
# What other tools call these jobs. Their arguments differ too, so these only point the way.
_ELSEWHERE = {
    "pack": "build INPUT OUTPUT.pak",
    "unpack": "extract SOURCE... DIR",
    "find": "list SOURCE... --filter GLOB` for names, or `pakfs grep PATTERN SOURCE...",
    "search": "grep PATTERN SOURCE...` for contents, or `pakfs list SOURCE... --filter GLOB",
    "get": "cat SOURCE PATH...",
    "hash-list": "snapshot SOURCE... FILE",
    "to-legacy": "extract SOURCE... DIR --view legacy",
    "to-zen": "build INPUT OUTPUT.utoc --game SOURCE",
}
_EARLY = "pakfs.early"  # in the context's `meta`: the options that came before the command, and their values
_INTERRUPTED = 130
_CLOSED_PIPE = 0
_FAULT = 70
_NAME_SHOWN = 300
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
_version_option = click.version_option(__version__, "-V", "--version", message="pakfs %(version)s")


class _Commands(click.Group):
    """The group of commands, each loaded on use. `commands` holds only names, for click's suggestions."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = _ALIASES.get(cmd_name, cmd_name)
        return _load(name) if name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "help" and not ctx.resilient_parsing:
            if args[1:2] in ([], ["help"]):
                click.echo(ctx.get_help())
                ctx.exit()
            args = [*args[1:], "--help"]
        if args[0] in _ELSEWHERE and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. Use `pakfs {_ELSEWHERE[args[0]]}`.")
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            rest = [*_handed_on(ctx, command), *rest]
        return name, command, rest


def _early_options() -> list[click.Parameter]:
    """Return the commands' shared options, in a form that only keeps what is typed."""

    def keep(ctx: click.Context, option: click.Parameter, value: Any) -> None:
        flag = option.opts[-1]
        words = [flag] if value is True else [word for item in value or () for word in (flag, item)]
        if words:
            ctx.meta.setdefault(_EARLY, {})[flag] = words

    shared = click.command("shared")(filter_option(json_option(view_options(lambda: None)))).params
    settings: dict[str, Any] = {"expose_value": False, "callback": keep}
    return [
        click.Option(param.opts, is_flag=True, help=param.help, **settings)
        if param.is_flag
        else click.Option(param.opts, multiple=True, metavar=param.metavar, help=param.help, **settings)
        for param in shared
        if isinstance(param, click.Option)
    ]


def _handed_on(ctx: click.Context, command: click.Command) -> list[str]:
    early: dict[str, list[str]] = ctx.meta.get(_EARLY, {})
    for flag in early:
        if not any(flag in option.opts for option in command.params):
            ctx.fail(f"`pakfs {command.name}` does not take {flag}.")
    return [word for words in early.values() for word in words]


def _load(name: str) -> click.Command:
    command: click.Command = importlib.import_module(f"pakfs.cli.commands.{name}").command
    return command


@click.group(
    "pakfs",
    cls=_Commands,
    commands=dict.fromkeys(_COMMANDS),
    context_settings=_SETTINGS,
    params=[*_early_options(), *Command.shared_options()],
)
@_version_option
def _pakfs() -> None:
    """Mount Unreal Engine archives as a folder, read them without a mount, and pack mods.

    A SOURCE is a .pak, a .utoc, or a folder or zip of them. All that are named form one tree.
    The options below go before or after a command that takes them.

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
        output.flush()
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
    except UnicodeEncodeError as error:
        log.error(
            "%s: the locale cannot spell this name; use a UTF-8 one, or set PYTHONUTF8=1",
            error.object[:_NAME_SHOWN],
        )
        return outcome.SYSTEM_REFUSED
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
    command = _pakfs if program == "pakfs" else _load("build")
    if not any(option.name == "version" for option in command.params):
        _version_option(command)
    if f"_{program.upper().replace('-', '_')}_COMPLETE" in os.environ:
        command.main(arguments, program)
    with command.make_context(program, arguments, **_SETTINGS) as context:  # type: ignore[arg-type]
        code: int | None = command.invoke(context)
        return code


def run_program(program: str) -> NoReturn:
    try:
        interrupts.install()
        if sys.getfilesystemencoding() == "ascii":  # no other name could be typed, opened or written
            restart_in_utf8_mode()
        if hasattr(signal, "SIGCHLD"):  # if that is inherited as ignored, workers cannot be waited for
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for name in ("stdout", "stderr"):
            if getattr(sys, name) is None:  # started with it closed
                setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
            elif os.name == "nt":  # or a pipe gets messages in the system's code page, and results in UTF-8
                getattr(sys, name).reconfigure(encoding="utf-8", errors="backslashreplace")
        code = run(sys.argv[1:], program)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError, ValueError, AttributeError):
                stream.flush()
        # Everything is closed by now, and freeing a large tree object by object would only cost time.
        os._exit(code)
    except KeyboardInterrupt:
        os._exit(_INTERRUPTED)

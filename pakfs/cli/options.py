"""The options that commands share, and what they select."""

import functools
import logging
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import click

from pakfs.assets.views.kinds import ALL, DECODE, NAMES, parse_views, split_names
from pakfs.cli import outcome, windows
from pakfs.keys import KeyRing, load_keys
from pakfs.sources.session import OpenOptions, Session, open_archives, open_session
from pakfs.support.errors import UsageError, log
from pakfs.tree.base import FileAtPath
from pakfs.tree.merged.tree import MergedTree
from pakfs.unreal.engine import parse_engine
from pakfs.unreal.packages import is_package

Function = Callable[..., Any]
PATH = click.Path(readable=False)  # for completion only: our own errors have the right exit codes
_SESSIONS = "pakfs.sessions"  # in a context's `meta`: all that the command has opened


class Command(click.Command):
    """A command that also takes -q and -v."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += self.shared_options()

    def given(self, ctx: click.Context, args: list[str]) -> dict[str, Any]:
        """Return what the arguments hold for each parameter, unchecked."""
        return self.make_parser(ctx).parse_args(list(args))[0]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse, and report DIR as missing if `SOURCE... DIR` got one argument; click blames SOURCE."""
        try:
            return super().parse_args(ctx, list(args))
        except click.MissingParameter as error:
            arguments = [param for param in self.params if isinstance(param, click.Argument)]
            if error.param in arguments[:-1] and isinstance(self.given(ctx, args)[arguments[-1].name], str):
                raise click.MissingParameter(ctx=ctx, param=arguments[-1]) from None
            raise

    def invoke(self, ctx: click.Context) -> Any:
        for parameter in self.params if windows.IS_WINDOWS else ():
            if isinstance(parameter.type, click.Path) and (value := ctx.params.get(parameter.name)):
                ctx.params[parameter.name] = _expanded(value)
            elif "GLOB" in (parameter.metavar or "") and (value := ctx.params.get(parameter.name)):
                ctx.params[parameter.name] = tuple(map(windows.unquote, value))
        return super().invoke(ctx)

    @staticmethod
    def shared_options() -> list[click.Parameter]:
        def level_flag(names: list[str], level: int, text: str) -> click.Option:
            def apply(context: click.Context, option: click.Parameter, given: bool) -> None:
                if given:
                    log.setLevel(level)

            return click.Option(names, is_flag=True, expose_value=False, callback=apply, help=text)

        return [
            level_flag(["-q", "--quiet"], logging.ERROR, "Print only results and errors."),
            level_flag(["-v", "--verbose"], logging.INFO, "Say more of what is done."),
        ]


def _expanded(value: str | Sequence[str]) -> str | tuple[str, ...]:
    if not isinstance(value, str):
        return tuple(path for pattern in value for path in windows.expand(pattern))
    first, *others = windows.expand(value)
    if others:
        raise UsageError(
            f"{value}: it matches {len(others) + 1} files, and only one goes here; name that one"
        )
    return first


def byte_size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)(?:I?B)?", text.strip().upper())
    if not match:
        raise ValueError(f"{text!r} is not a size such as 512K, 128M or 2G")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


@dataclass(frozen=True, slots=True)
class Opener:
    """Opens sources with the keys, overlay and paths that the options ask for."""

    read_keys: Callable[[], KeyRing]  # on first need, and only once, as a key file may be a pipe
    settings: OpenOptions  # all but the keys
    all_views: bool  # whether the user wrote `all`

    def options(self, **changes: Any) -> OpenOptions:
        return replace(self.settings, keys=self.read_keys(), **changes)

    def open(self, sources: Sequence[str], **changes: Any) -> Session:
        """Open until the command ends. Whatever is skipped on the way sets the exit code."""
        session = open_session(sources, self.options(**changes))
        for layer in session.merged.layers:
            log.info("opened %s, rank %d", layer.path, layer.rank.value)
        context = click.get_current_context()
        context.meta.setdefault(_SESSIONS, []).append(session)
        context.call_on_close(lambda: outcome.note(*session.merged.errors))
        return context.with_resource(session)

    def open_archives(self, sources: Sequence[str]) -> MergedTree:
        """Open until the command ends, for a command that reports on each archive itself."""
        return click.get_current_context().with_resource(closing(open_archives(sources, self.options())))


def key_options(function: Function) -> Function:
    """Add `keys` and `key_files`."""
    function = click.option(
        "--key-file", "key_files", metavar="FILE", type=PATH, multiple=True,
        help="Keys from Crypto.json, FModel's JSON, an INI file, or one key a line.",
    )(function)  # fmt: skip
    return click.option(
        "-a",
        "--aes-key",
        "keys",
        metavar="KEY",
        multiple=True,
        help="An AES key, as hex or base64. Repeatable.",
    )(function)


def source_options(function: Function) -> Function:
    """Add the options of a command that reads a SOURCE, and pass them as `opener`.

    It also takes in those of `asset_options` and `view_options`, if the command has them.
    """

    @key_options
    @click.option("--overlay", metavar="DIR", type=PATH, help="Loose files in DIR override packed ones.")
    @click.option("--relative", is_flag=True, help="Leave the mount point out of paths (one archive only).")
    @functools.wraps(function)
    def with_opener(keys: Sequence[str], key_files: Sequence[str], **given: Any) -> Any:
        views, decode = given.pop("views", ()), given.pop("decode", False)
        settings = OpenOptions(
            overlay=given.pop("overlay"),
            relative=given.pop("relative"),
            views=parse_views([*views, *(DECODE if decode else ())]),
            mappings=given.pop("mappings", None),
            engine=given.pop("engine", None),
        )
        read_keys = functools.cache(lambda: load_keys(keys, key_files))
        return function(opener=Opener(read_keys, settings, ALL in split_names(views)), **given)

    return with_opener


def asset_options(function: Function) -> Function:
    """Add `mappings` and `engine`."""
    function = click.option(
        "--engine", metavar="X.Y", type=parse_engine,
        help="The engine release, where the files do not tell.",
    )(function)  # fmt: skip
    return click.option(
        "--mappings", metavar="FILE", type=PATH, help="A .usmap. Default: the only one in a SOURCE folder."
    )(function)


def view_options(function: Function) -> Function:
    """Like `source_options`, with the options that choose views."""
    view = click.option(
        "--view", "views", metavar="KIND[,KIND...]", multiple=True, help=f"What to show: {', '.join(NAMES)}."
    )
    decode = click.option("--decode", is_flag=True, help="Short for --view raw,json,png,audio,po.")
    return source_options(view(decode(asset_options(function))))


sources_argument = click.argument("sources", metavar="SOURCE...", type=PATH, nargs=-1, required=True)
filter_option = click.option(
    "--filter", "filters", metavar="GLOB", multiple=True, help="Only paths that match. Repeatable."
)


def game_option(text: str, required: bool = False) -> Callable[[Function], Function]:
    """Return the --game option, with a command's own help."""
    return click.option(
        "--game", metavar="SOURCE", type=PATH, multiple=True, required=required, help=f"{text} Repeatable."
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
verify_option = click.option("--no-verify", is_flag=True, help="Do not check the files' hashes.")


def selected(session: Session, filters: Sequence[str]) -> list[FileAtPath]:
    files = list(session.files(filters))
    if not files:
        warn_of_no_match(filters)
    return files


def total_size(files: Sequence[FileAtPath]) -> int:
    return sum(node.weight for _, node in files)


def size_of_packages(session: Session) -> int:
    return sum(node.weight for path, node in session.stored.files() if is_package(path))


def warn_of_no_match(filters: Sequence[str], with_views: bool = True) -> None:
    if not filters or not log.isEnabledFor(logging.WARNING):
        return
    from pakfs.tools.filter_hints import filter_hint

    sessions = click.get_current_context().meta.get(_SESSIONS, ())
    hints = (filter_hint(session, glob, with_views) for glob in filters for session in sessions)
    hint = next(filter(None, hints), "`pakfs list` shows the paths")
    log.warning("no file matches %s; %s", " or ".join(filters), hint)

"""Warnings and errors: one line each, on stderr, in a log file or in syslog."""

import logging
import os
import re
import sys
from contextlib import suppress
from enum import Enum
from typing import TextIO

import click

from pakfs.cli.windows import shows_colour
from pakfs.support.errors import describe, log

NOTICE = 25  # what a command did; shown unless -q
# Controls, and the marks that reorder text: an archive's names must not drive the terminal.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\udc80-\udcff]")
_KEY_LIKE = re.compile(r"(?<![0-9A-Za-z/])(?:(?:0[xX])?[0-9A-Fa-f]{64}|[0-9A-Za-z+/]{43}=)(?![0-9A-Za-z/.])")


class Style(Enum):
    """A colour, as click names it, and whether the text is bold."""

    BOLD = (None, True)
    GREEN = ("green", None)
    RED = ("red", None)
    YELLOW = ("yellow", None)
    CYAN = ("cyan", None)
    MAGENTA = ("magenta", None)
    ALERT = ("red", True)


_LABELS = {logging.ERROR: ("error:", Style.ALERT), logging.WARNING: ("warning:", Style.YELLOW)}


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def styled(text: str, style: Style | None, stream: TextIO) -> str:
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    if style and wanted and stream.isatty() and shows_colour(stream):
        return click.style(text, fg=style.value[0], bold=style.value[1])
    return text


def without_keys(text: str) -> str:
    """Hide whatever looks like a key, as one typed in the wrong place would come back in the error."""
    return _KEY_LIKE.sub("<key>", text)


def _line(record: logging.LogRecord) -> str:
    return without_keys(printable(record.getMessage()))


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = styled(*_LABELS[record.levelno], sys.stderr) + " " if record.levelno in _LABELS else ""
        with suppress(OSError):  # nobody is listening
            sys.stderr.write(f"{label}{_line(record)}\n")
            sys.stderr.flush()


class _Syslog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        import syslog

        syslog.openlog("pakfs", syslog.LOG_PID)
        priority = syslog.LOG_ERR if record.levelno >= logging.ERROR else syslog.LOG_WARNING
        syslog.syslog(priority, _line(record))


class _FileFormat(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record)} {_LABELS.get(record.levelno, ('note:',))[0]} {_line(record)}"


def start() -> None:
    logging.raiseExceptions = False
    log.handlers = [_Stderr()]
    log.setLevel(NOTICE)


def also_to_file(path: str) -> None:
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(_FileFormat())
    log.addHandler(handler)


def leave_stderr() -> None:
    """From now on use the log file, or else syslog."""
    log.handlers = [handler for handler in log.handlers if not isinstance(handler, _Stderr)] or [_Syslog()]


def notice(message: str) -> None:
    log.log(NOTICE, "%s", message)


def error(failure: BaseException) -> None:
    log.error("%s", describe(failure))

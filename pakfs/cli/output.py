"""Results, on stdout. A terminal gets no raw control character; a pipe gets names as they are."""

import errno
import json
import os
import stat
import sys
from collections.abc import Iterable
from itertools import islice

from pakfs.cli import windows
from pakfs.cli.messages import Style, printable, styled

_LINES_A_WRITE = 1000


def is_piped() -> bool:
    try:
        return stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode)
    except OSError:
        return False


def write(data: bytes | bytearray) -> None:
    try:
        sys.stdout.buffer.write(data)
    except OSError as error:
        raise _as_on_unix(error) from None


def flush() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        raise _as_on_unix(error) from None


def _as_on_unix(error: OSError) -> OSError:
    """Turn the EINVAL that Windows gives for a closed pipe into BrokenPipeError."""
    return BrokenPipeError() if windows.IS_WINDOWS and error.errno == errno.EINVAL else error


def lines(texts: Iterable[str], end: str = "\n") -> None:
    texts = map(printable, texts) if sys.stdout.isatty() else iter(texts)
    while batch := list(islice(texts, _LINES_A_WRITE)):
        write((end.join(batch) + end).encode("utf-8", "surrogateescape"))
    if sys.stdout.isatty():
        flush()


def line(text: str = "", style: Style | None = None) -> None:
    if sys.stdout.isatty():
        write(f"{styled(printable(text), style, sys.stdout)}\n".encode())
        flush()
    else:
        lines([text])


def as_json(document: object) -> None:
    write(json.dumps(document, indent=2).encode() + b"\n")


def size_text(size: int) -> str:
    amount, unit = float(size), ""
    for larger in ("KiB", "MiB", "GiB", "TiB"):
        if amount >= 1024:
            amount, unit = amount / 1024, larger
    return f"{amount:.1f} {unit}" if unit else count_text(size, "byte")


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

"""The errors of pakfs. A message is one line: the file, the cause and the cure."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("pakfs")  # warnings, in the same form


class PakError(Exception):
    """An archive, or an entry in it, cannot be read."""


class UnsupportedError(PakError):
    """Not an Unreal archive, or a form that pakfs does not read."""


class DecryptionError(PakError):
    """The key is missing or wrong."""


class CorruptError(PakError):
    """The data is damaged, or past a stated limit."""


class NotAnArchiveError(UnsupportedError):
    """The file is recognisably something else, so a search of a folder passes over it."""


class HashMismatchError(CorruptError):
    """Every byte of an entry was delivered, but they differ from its hash."""


class UsageError(ValueError):
    """The arguments are malformed, or ask for something that cannot be honoured."""


ReadError = PakError | OSError  # whatever can keep a file from being read


def check_format_version(name: str, version: int, newest: int) -> None:
    """Refuse a file in one of our own formats that a later release wrote."""
    if version > newest:
        raise UnsupportedError(f"{name}: a newer pakfs wrote it (format {version}); upgrade pakfs")


def about(subject: str, error: PakError) -> PakError:
    """Return the same kind of error, with the file that it concerns in front."""
    return type(error)(f"{subject}: {error}")


def root_cause(error: PakError) -> str:
    """Return an error's line without the subjects in front, so that like errors can be told as one."""
    return str(error).rpartition(": ")[2]


def describe(error: BaseException) -> str:
    """Return an error's line, without the `[Errno n]` and quoting that Python gives an OSError."""
    if isinstance(error, OSError) and error.strerror:
        name = "(an empty path)" if error.filename == "" else error.filename
        return f"{name}: {error.strerror}" if name else error.strerror
    return str(error)


@contextmanager
def collected_warnings() -> Iterator[list[logging.LogRecord]]:
    """Collect the warnings that are logged meanwhile, also those that the logger's level keeps quiet."""
    records: list[logging.LogRecord] = []
    own_level, level = log.level, log.getEffectiveLevel()

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            records.append(record)
        return record.levelno >= level

    log.addFilter(keep)
    if level > logging.WARNING:
        log.setLevel(logging.WARNING)
    try:
        yield records
    finally:
        log.removeFilter(keep)
        if level > logging.WARNING:
            log.setLevel(own_level)

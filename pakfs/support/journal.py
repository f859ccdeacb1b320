"""Undo the renames of a group of output files that did not all appear, also after a kill or a power cut."""

import contextlib
import hashlib
import json
import os
import re
import signal
import threading
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pakfs.support.errors import PakError, check_format_version, log
from pakfs.support.processes import ENDING_SIGNALS

_FORMAT_VERSION = 1
_LARGEST = 16 << 20
_TEMPORARY = re.compile(r"\.pakfs-[0-9a-f]+\.part")


class Rename(NamedTuple):
    """How one output is to appear. The names are in one folder; size and time tell the new file."""

    final: str
    temporary: str
    backup: str  # of the file that it replaces
    size: int
    mtime_ns: int


def journal_of(output: str) -> str:
    """Return where the renames are noted while the outputs of this name, with any extension, appear."""
    folder, name = os.path.split(os.path.abspath(output))
    digest = hashlib.sha256(os.fsencode(os.path.splitext(name)[0].lower())).hexdigest()
    return os.path.join(folder, f".pakfs-{digest[:20]}.part")


def encode(renames: Sequence[Rename]) -> bytes:
    return json.dumps({"format_version": _FORMAT_VERSION, "renames": renames}).encode()


def settle(folder: str, renames: Sequence[Rename], is_done: bool) -> None:
    """Remove the temporary files and backups. Unless all outputs have appeared, put the old ones back."""
    for rename in renames:
        final, temporary, backup = (os.path.join(folder, name) for name in rename[:3])
        if not is_done and _has_appeared(folder, rename):
            os.unlink(final)
        if not is_done and os.path.lexists(backup) and not os.path.lexists(final):
            os.replace(backup, final)
        for leftover in (temporary, backup):
            with contextlib.suppress(OSError):
                os.unlink(leftover)


def _has_appeared(folder: str, rename: Rename) -> bool:
    final, temporary = os.path.join(folder, rename.final), os.path.join(folder, rename.temporary)
    with contextlib.suppress(OSError):
        status = os.lstat(final)
        is_moved = not os.path.lexists(temporary) or os.path.samefile(temporary, final)
        return is_moved and (status.st_size, status.st_mtime_ns) == (rename.size, rename.mtime_ns)
    return False


def mend(output: str) -> None:
    """Clean up after a run that was killed while its outputs of this name appeared."""
    if not os.path.isfile(journal := journal_of(output)):
        return
    if renames := _read(journal):
        folder = os.path.dirname(journal)
        settle(folder, renames, is_done := _has_appeared(folder, renames[-1]))
        if not is_done:
            log.warning("%s: the last build was killed halfway, so what it had replaced is put back", output)
    os.unlink(journal)


def warn_if_halfway(path: str) -> None:
    """Warn if a file is among outputs of which only some have appeared. Only a build mends that."""
    with contextlib.suppress(OSError, PakError):
        renames = _read(journal) if os.path.isfile(journal := journal_of(path)) else []
        if renames and not _has_appeared(os.path.dirname(journal), renames[-1]):
            cause = "its last build stopped halfway, so its files may not fit each other"
            log.warning("%s: %s; build it again", path, cause)


def _read(journal: str) -> list[Rename]:
    """Return a journal's renames, or none if it is cut short: then no file had been touched yet."""
    with open(journal, "rb") as file, contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
        fields = json.loads(file.read(_LARGEST))
        check_format_version(journal, fields["format_version"], _FORMAT_VERSION)
        renames = [Rename(*rename) for rename in fields["renames"]]
        # It may have come with a download, so it must lead to nothing but its own folder's files.
        for final, temporary, backup, _, _ in renames:
            is_name = os.path.basename(final) == final and b"\0" not in os.fsencode(final)
            if not is_name or not all(map(_TEMPORARY.fullmatch, (temporary, backup))):
                return []
        return renames
    return []


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """Let Ctrl-C and the like take effect only at the end. A mask would not do: other threads take them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    numbers = [number for number in ENDING_SIGNALS if signal.getsignal(number) is not None]
    handlers = {number: signal.signal(number, lambda got, _: caught.append(got)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for got in dict.fromkeys(caught):
            signal.raise_signal(got)

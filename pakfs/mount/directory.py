"""The mount directory: check it, make it if it is missing, and remove what was made."""

import contextlib
import errno
import os
import shlex
from collections.abc import Iterable

from pakfs.mount import table
from pakfs.support.errors import UsageError, log

# Lets `pakfs unmount` clean up after a daemon that was killed.
_MADE_BY_US = "user.pakfs.created"


def refuse_if_it_holds(directory: str, paths: Iterable[str], what: str) -> None:
    for path in paths:
        places = (os.path.realpath(path), os.path.realpath(os.path.dirname(path)))
        if any(table.is_within(place, directory) for place in places):
            raise UsageError(f"{directory}: mounting here would hide {what} {path}; choose an empty folder")


def prepare(directory: str) -> list[str]:
    """Make sure that the directory can be mounted on. Return the folders made, innermost first."""
    missing = []
    path = directory
    while not os.path.lexists(path):
        missing.append(path)
        path = os.path.dirname(path)
    if not os.path.isdir(path):
        raise NotADirectoryError(errno.ENOTDIR, "not a folder; the last argument is where to mount", path)
    try:
        os.makedirs(directory, exist_ok=True)
        if not os.access(directory, os.W_OK | os.X_OK) and os.geteuid():
            raise PermissionError
    except OSError as error:
        if not isinstance(error, PermissionError) and error.errno != errno.EROFS:
            raise
        suggestion = "~/" + shlex.quote(os.path.join("mnt", os.path.basename(directory)))
        message = f"you may not write there; mount in your home folder, such as {suggestion}"
        raise PermissionError(errno.EACCES, message, directory) from None
    for path in missing:
        with contextlib.suppress(OSError):
            os.setxattr(path, _MADE_BY_US, b"1")
    if not missing and os.listdir(directory):
        log.warning("%s: the folder is not empty; its contents are hidden until it is unmounted", directory)
    return missing


def remove(made: Iterable[str]) -> None:
    with contextlib.suppress(OSError):
        for path in made:
            os.rmdir(path)


def remove_if_marked(directory: str) -> None:
    with contextlib.suppress(OSError):
        while os.getxattr(directory, _MADE_BY_US):
            os.rmdir(directory)
            directory = os.path.dirname(directory)

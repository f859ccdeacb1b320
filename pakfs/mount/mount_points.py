"""The folders that we mount on. The kernel's table of mounts answers even if a daemon is dead or stuck."""

import contextlib
import errno
import os
import re
import shlex
from collections.abc import Iterable

from pakfs.support.errors import UsageError, log

SUBTYPE = "pakfs"
TYPE = f"fuse.{SUBTYPE}"
_ESCAPE = re.compile(rb"\\([0-7]{3})")
# Lets `pakfs unmount` clean up after a daemon that was killed.
_MADE_BY_US = "user.pakfs.created"


def mounts() -> dict[str, str]:
    """Return the type of the topmost file system at each mount point."""
    types = {}
    with open("/proc/self/mountinfo", "rb") as table:
        for line in table:
            fields = line.split(b" ")
            place = _ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), fields[4])
            types[os.fsdecode(place)] = os.fsdecode(fields[fields.index(b"-", 6) + 1])
    return types


def resolve(directory: str) -> str:
    """Return a folder's real path, without touching it if it is a mount point."""
    parent, name = os.path.split(directory.rstrip("/") or "/")
    if name not in ("", ".", ".."):
        path = os.path.join(os.path.realpath(parent or "."), name)
        if path in mounts():
            return path
    return os.path.realpath(directory)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def refuse_if_it_holds(directory: str, paths: Iterable[str], what: str) -> None:
    for path in paths:
        places = (os.path.realpath(path), os.path.realpath(os.path.dirname(path)))
        if any(is_within(place, directory) for place in places):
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

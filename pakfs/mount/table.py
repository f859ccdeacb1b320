"""Look mounts up in the kernel's table, which works even if their daemon is dead or stuck."""

import os
import re

SUBTYPE = "pakfs"
TYPE = f"fuse.{SUBTYPE}"
_ESCAPE = re.compile(rb"\\([0-7]{3})")


def mounts() -> dict[str, str]:
    """Return the type of the topmost file system at each mount point."""
    found = {}
    with open("/proc/self/mountinfo", "rb") as table:
        for line in table:
            fields = line.split(b" ")
            place = _ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), fields[4])
            found[os.fsdecode(place)] = os.fsdecode(fields[fields.index(b"-", 6) + 1])
    return found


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

"""What a live mount says of itself, in an extended attribute of its root. It holds no key."""

import errno
import json
import os
import zlib
from dataclasses import asdict, dataclass

from pakfs.support.errors import check_format_version
from pakfs.tree.origin import Origin

ATTRIBUTE = "user.pakfs.mount"
_VERSION = 1
_LARGEST_ATTRIBUTE = 65536
_LARGEST_TEXT = 16 << 20


@dataclass(frozen=True, slots=True)
class LiveMount:
    pid: int
    sources: list[str]  # absolute, as are the other paths
    overlay: str | None
    origin: Origin

    def encode(self) -> bytes:
        """Return JSON; compressed if a thousand sources make it too long for an attribute."""
        fields = {
            "format_version": _VERSION,
            "pid": self.pid,
            "sources": self.sources,
            "overlay": self.overlay,
        }
        text = json.dumps(fields | asdict(self.origin)).encode()
        return text if len(text) <= _LARGEST_ATTRIBUTE else zlib.compress(text, 9)


def read_live_mount(directory: str) -> LiveMount | None:
    """Return what the mount whose root is `directory` says, or None if it is no such root."""
    try:
        data = os.getxattr(directory, ATTRIBUTE) if hasattr(os, "getxattr") else b""
    except OSError as error:
        if error.errno == errno.ENOTCONN:
            raise OSError(error.errno, "the mount's daemon is gone; mount it again", directory) from None
        return None
    try:
        if not data.startswith(b"{"):
            data = zlib.decompressobj().decompress(data, _LARGEST_TEXT)
        fields = json.loads(data)
        check_format_version(directory, fields["format_version"], _VERSION)
        origin = Origin(fields["mount_point"], fields["relative"], fields["version"])
        return LiveMount(fields["pid"], fields["sources"], fields["overlay"], origin)
    except (ValueError, KeyError, TypeError, zlib.error):
        return None


def find_mount(directory: str) -> tuple[LiveMount, str, str] | None:
    """Return the pakfs mount that holds a folder, its root, and the folder's path in it."""
    root = real = os.path.realpath(directory)
    while not os.path.ismount(root):
        root = os.path.dirname(root)
    live = read_live_mount(root)
    return (live, root, real[len(root) + 1 :]) if live else None

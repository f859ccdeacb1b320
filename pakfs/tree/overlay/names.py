"""The names that mean something in an overlay folder. Markers are those of container images."""

import hashlib
import os
import re

from pakfs.support.limits import MAX_NAME_BYTES
from pakfs.unreal.paths import fold

METADATA = ".pakfs"
WHITEOUT = ".wh."
OPAQUE = ".wh..wh..opq"
OPAQUE_MARKERS = (OPAQUE, ".wh..opq")  # fuse-overlayfs writes both
RESPELLED = ".wh..wh..case"  # the folder's spelling here is meant, and replaces the packed one
NAMED_INSIDE = ".wh..wh..name."  # a whiteout that holds the name, for one that cannot follow `.wh.`
UNLINKED = ".fuse_hidden"
_UNLINKED_BY_LIBFUSE = re.compile(r"\.fuse_hidden[0-9a-f]{16}")


def is_reserved(name: str, at_top: bool) -> bool:
    """Tell whether a file of this name in the overlay folder is something other than the user's."""
    return name.startswith((WHITEOUT, UNLINKED)) or (
        at_top and fold(name) in (METADATA, ".pakfs.json", ".git")
    )


def is_unlinked(name: str) -> bool:
    """Tell whether this is what libfuse renames a file to when it is removed while open."""
    return _UNLINKED_BY_LIBFUSE.fullmatch(name) is not None


def whiteout_for(name: str) -> tuple[str, bytes]:
    """Return the name and the contents of the marker that deletes `name`."""
    marker = WHITEOUT + name
    if len(os.fsencode(marker)) > MAX_NAME_BYTES or marker in OPAQUE_MARKERS or name.startswith(WHITEOUT):
        return NAMED_INSIDE + hashlib.sha256(os.fsencode(name)).hexdigest()[:32], os.fsencode(name)
    return marker, b""


def deleted_by(marker: str) -> str | None:
    """Return NAME for `.wh.NAME`, and None for any other name."""
    is_special = marker in OPAQUE_MARKERS or marker.startswith(WHITEOUT * 2)
    return marker.removeprefix(WHITEOUT) if marker.startswith(WHITEOUT) and not is_special else None

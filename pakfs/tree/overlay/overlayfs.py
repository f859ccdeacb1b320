"""What overlayfs and fuse-overlayfs leave in an upper directory besides plain files."""

import errno
import functools
import os
import stat
from pathlib import Path

from pakfs.support.errors import UnsupportedError

_OPAQUE = ("trusted.overlay.opaque", "user.overlay.opaque", "user.fuseoverlayfs.opaque")
# With these, overlayfs leaves a file's or a folder's contents in the lower layer.
_INCOMPLETE = {
    f"{space}.overlay.{name}": option
    for space in ("trusted", "user")
    for name, option in (("metacopy", "metacopy=off"), ("redirect", "redirect_dir=off"))
}
_ATTRIBUTE_BYTES = 4096  # the block that a file with no data may take for its attributes
_CAP_SYS_ADMIN = 1 << 21
_CURE = "if overlayfs made this folder, run pakfs as root, who can tell"
MAY_BE_METACOPY = f"it holds no data and reads as zeros, as a file that metacopy left below does; {_CURE}"
MAY_BE_REDIRECT = f"it may be a folder that redirect_dir renamed, whose files would be missing; {_CURE}"


def is_device_whiteout(status: os.stat_result) -> bool:
    """Tell whether this is how overlayfs marks a deletion."""
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def is_opaque(folder: str) -> bool:
    return any(name in _OPAQUE and os.getxattr(folder, name) == b"y" for name in _attributes(folder))


def refuse_incomplete(path: str) -> None:
    for name in _attributes(path):
        if option := _INCOMPLETE.get(name):
            cure = f"mount overlayfs with {option}, and make that change again"
            raise UnsupportedError(f"{path}: overlayfs left its contents in the lower layer; {cure}")


def may_hide_attributes(overlay: str) -> bool:
    """Tell whether overlayfs may have marked files in a way that this process cannot see."""
    if not hasattr(os, "listxattr") or _sees_trusted_attributes():
        return False
    return not any(name.startswith(("user.overlay.", "user.fuseoverlayfs.")) for name in _attributes(overlay))


def is_all_hole(path: str) -> bool:
    try:
        status = os.lstat(path)
        if status.st_size and status.st_blocks * 512 <= _ATTRIBUTE_BYTES:
            with open(path, "rb", buffering=0) as file:
                file.seek(0, os.SEEK_DATA)
    except OSError as error:
        return error.errno == errno.ENXIO
    return False


def _attributes(path: str) -> list[str]:
    try:
        return os.listxattr(path) if hasattr(os, "listxattr") else []
    except OSError:
        return []


@functools.cache
def _sees_trusted_attributes() -> bool:
    try:
        capabilities = int(Path("/proc/self/status").read_bytes().partition(b"CapEff:")[2].split()[0], 16)
        in_container = Path("/proc/self/uid_map").read_bytes().split() != [b"0", b"0", b"4294967295"]
    except OSError:
        return os.geteuid() == 0
    return bool(capabilities & _CAP_SYS_ADMIN) and not in_container

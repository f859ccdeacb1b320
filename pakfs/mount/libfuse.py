"""Find libfuse and what it needs, and import the binding that goes with it."""

import ctypes
import errno
import importlib
import os
import shutil
import sys
from types import ModuleType

from pakfs.support.file_names import restart_in_utf8_mode

_SONAMES = {3: ("libfuse3.so.3", "libfuse3.so.4"), 2: ("libfuse.so.2",)}
_BINDINGS = {3: "mfusepy", 2: "fuse"}
_PATH_VARIABLE = "FUSE_LIBRARY_PATH"  # both bindings read it
_CURES = {
    3: "install it (Debian, Ubuntu: sudo apt install fuse3; Arch: sudo pacman -S fuse3)",
    2: "install it (Debian, Ubuntu: sudo apt install libfuse2 fuse3; Arch: sudo pacman -S fuse2)",
}
_DEVICE = "/dev/fuse"


def require_linux() -> None:
    """Raise unless this is Linux. Call it first, as it may restart the command in UTF-8 mode."""
    if sys.platform != "linux":
        raise OSError(errno.ENOSYS, "mounting needs Linux; the other commands work here")
    restart_in_utf8_mode()


def load_binding(major: int | None) -> tuple[int, ModuleType]:
    """Return libfuse's major version and its binding: mfusepy for 3, the default, or fusepy for 2."""
    for candidate in [major] if major else [3, 2]:
        if library := _find(candidate):
            _check_system(candidate)
            os.environ[_PATH_VARIABLE] = library
            return candidate, importlib.import_module(_BINDINGS[candidate])
    chosen = os.environ.get(_PATH_VARIABLE)
    where = f" at {chosen} ({_PATH_VARIABLE})" if chosen else ""
    name = f"libfuse {major}" if major else "libfuse"
    raise OSError(errno.ELIBACC, f"{name} was not found{where}; {_CURES[major or 3]}")


def _find(major: int) -> str | None:
    chosen = os.environ.get(_PATH_VARIABLE)
    for name in [chosen] if chosen else _SONAMES[major]:
        try:
            if str(ctypes.CDLL(name).fuse_version())[0] == str(major):
                return name
        except (OSError, AttributeError):
            continue
    return None


def find_fusermount(names: tuple[str, ...] = ("fusermount3", "fusermount")) -> str | None:
    path = os.environ.get("PATH", "") + ":/usr/bin:/bin"  # libfuse also looks where it was installed
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def _check_system(major: int) -> None:
    if not os.path.exists(_DEVICE):
        raise OSError(
            errno.ENODEV,
            f"{_DEVICE} is missing; run `sudo modprobe fuse`, or give the container"
            " `--device /dev/fuse --cap-add SYS_ADMIN`. `pakfs extract` and `pakfs grep` need no FUSE",
        )
    if not os.access(_DEVICE, os.R_OK | os.W_OK):
        raise OSError(errno.EACCES, f"{_DEVICE} is closed to this user; run `sudo chmod 666 {_DEVICE}`")
    helper = "fusermount3" if major == 3 else "fusermount"
    if os.geteuid() and not find_fusermount((helper,)):
        raise OSError(errno.ENOPKG, f"{helper}, which mounts without root, was not found; {_CURES[major]}")

"""What a Unix shell and terminal do for a program, and those of Windows leave to it."""

import errno
import functools
import glob
import os
import re
import sys
from typing import TextIO

IS_WINDOWS = os.name == "nt"
_HOME = re.compile(r"~(?=[/\\]|$)")  # not `~mods`, which is a folder in most games
_ESCAPE_SEQUENCES = 0x0004  # ENABLE_VIRTUAL_TERMINAL_PROCESSING


def expand(path: str) -> list[str]:
    """Return what a path with `~`, `*` or `?` stands for."""
    if _HOME.match(path):
        path = os.path.expanduser("~") + path[1:]
    drive, rest = os.path.splitdrive(path)  # a drive may start with `\\?\`
    if "*" not in rest and "?" not in rest:
        return [path]
    # Names such as `[UI] Mod` are common, and Windows itself gives brackets no meaning.
    if not (matches := glob.glob(drive + rest.replace("[", "[[]"))):
        raise FileNotFoundError(errno.ENOENT, "no file or folder matches", path)
    return sorted(matches)


def unquote(pattern: str) -> str:
    """Strip the single quotes that cmd hands on, and that every example has around a glob."""
    return pattern[1:-1] if re.fullmatch("'.+'", pattern) else pattern


@functools.cache
def shows_colour(stream: TextIO) -> bool:
    """Switch a console to escape sequences. One from before Windows 10 has none, and NUL is no console."""
    if sys.platform != "win32":
        return True
    import ctypes
    import msvcrt

    kernel, mode = ctypes.windll.kernel32, ctypes.c_ulong()
    console = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
    return bool(
        kernel.GetConsoleMode(console, ctypes.byref(mode))
        and kernel.SetConsoleMode(console, mode.value | _ESCAPE_SEQUENCES)
    )

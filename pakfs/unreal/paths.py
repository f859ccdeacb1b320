"""Paths and mount points. An archive's names may be anything, and become paths inside the tree."""

import functools
import hashlib
import os
import re
from collections.abc import Sequence

from pakfs.support.errors import CorruptError
from pakfs.support.limits import MAX_NAME_BYTES, MAX_PATH_BYTES, MAX_PATH_LEVELS, MAX_RAW_PATH

_ASCII_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
_UNSAFE = re.compile(r"[\0/\\\ud800-\udfff]")
_DRIVE = re.compile(r"[A-Za-z]:(?=/|$)")
_ALWAYS_FITS = MAX_NAME_BYTES // 4
_KEPT_SUFFIX = 16
_LONGEST_ESCAPE = len("%uD800")
GAME_PATHS = "<Project>/Content/..., <Project>/Config/..., <Project>/Plugins/... or Engine/..."
_GAME_PATH = re.compile(r"engine/|[^/]+/(?:content|config|plugins)/")
_FROM_ROOT = re.compile(r"(?:\.\./){3}(?!\.\./)")
_MACHINE_PATH = re.compile(r"[A-Za-z]:(?:[/\\]|$)|[/\\]+[^/\\.]")


def fold(text: str) -> str:
    """Lower-case A to Z only, as the engine does when it compares paths."""
    return text.lower() if text.isascii() else text.translate(_ASCII_LOWER)


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def first_of(paths: Sequence[str], most: int = 1) -> str:
    """Return the first of some paths and how many more there are, for a message."""
    return ", ".join(paths[:most]) + (f" and {len(paths) - most:,} more" if len(paths) > most else "")


def split(path: str) -> list[str]:
    """Split at either slash, without the drive letter. `..` goes up, but never above the root."""
    path = path.replace("\\", "/")
    if _DRIVE.match(path):
        path = path[2:]
    parts: list[str] = []
    for part in path.split("/"):
        if part == "..":
            del parts[-1:]
        elif part and part != ".":
            parts.append(part)
    return parts


def folder_names(mount_point: str, directory: str = "") -> list[str]:
    """Return the names from the tree's root down to an archive's directory."""
    path = f"{mount_point}/{directory}" if mount_point else directory
    if len(path) > MAX_RAW_PATH:
        raise path_too_long()
    parts = split(path)
    if len(parts) > MAX_PATH_LEVELS:
        raise CorruptError(f"a folder lies deeper than the limit of {MAX_PATH_LEVELS} levels")
    names = list(map(_shared_safe_name, parts))
    if len(path) * _LONGEST_ESCAPE > MAX_PATH_BYTES and len("/".join(names).encode()) > MAX_PATH_BYTES:
        raise path_too_long()
    return names


def path_too_long() -> CorruptError:
    return CorruptError(f"a folder's path is longer than the limit of {MAX_PATH_BYTES} bytes")


def too_much_path_text() -> CorruptError:
    return CorruptError("its paths together are longer than the limit for an archive of its size")


def safe_name(name: str) -> str:
    """Return a name that a file system accepts: the name itself, unless it is malformed."""
    if name in ("", ".", ".."):
        return "%2E" * len(name) or "%"
    if _UNSAFE.search(name):
        name = name.translate(_escapes())
    if len(name) > _ALWAYS_FITS and len(name.encode()) > MAX_NAME_BYTES:
        return _shorten(name)
    return name


def _is_safe(text: str) -> bool:
    if text.isascii():  # searching for single characters is far quicker than the expression
        return not ("/" in text or "\\" in text or "\0" in text)
    return not _UNSAFE.search(text)


def safe_names(names: Sequence[str]) -> Sequence[str]:
    """Return the `safe_name` of each, quickly if none is malformed."""
    lengths = list(map(len, names))
    if min(lengths) > len("..") and max(lengths) <= _ALWAYS_FITS and _is_safe("".join(names)):
        return names
    return list(map(safe_name, names))


_shared_safe_name = functools.lru_cache(1024)(safe_name)  # neighbours repeat their upper folders


def chunk_in_name(archive: str) -> int | None:
    """Return the number in a file name such as `pakchunk12-Windows.pak`."""
    match = re.match(r"pakchunk([0-9]{1,9})", fold(os.path.basename(archive)))
    return int(match[1]) if match else None


@functools.cache
def _escapes() -> dict[int, str]:
    surrogates = {code: f"%u{code:04X}" for code in range(0xD800, 0xE000)}
    return surrogates | {code: f"%{code:02X}" for code in b"\0/\\"}


def _shorten(name: str) -> str:
    """Cut a name to the limit, keeping its extension and a checksum that tells it from similar ones."""
    dot = name.rfind(".", -_KEPT_SUFFIX)
    checksum = hashlib.sha256(fold(name).encode()).hexdigest()[:8]
    ending = f"~{checksum}{name[dot:] if dot > 0 else ''}"
    return name.encode()[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def is_game_path(path: str) -> bool:
    return _GAME_PATH.match(fold(path)) is not None


def is_machine_path(mount_point: str | None) -> bool:
    """Tell whether a mount point is a folder of the packer's machine, such as `D:/build/Data/`."""
    return _MACHINE_PATH.match(mount_point or "") is not None


def starts_at_root(path: str) -> bool:
    """Tell whether a path starts with exactly three `../`, the way up from <Project>/Binaries/<Platform>/."""
    return _FROM_ROOT.match(path.replace("\\", "/")) is not None


def prefix_of(mount_point: str | None) -> str:
    """Return what a mount point puts in front of each path in the tree: empty, or ending in a slash."""
    return "".join(name + "/" for name in folder_names(mount_point or ""))

"""Find the archives that some sources name."""

import errno
import os
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from pakfs.paths import fold
from pakfs.storage import sibling_path

ARCHIVE_SUFFIXES = (".pak", ".utoc")


class Found(NamedTuple):
    path: str
    searched: str | None  # the folder whose search found it; None if it was named


def discover(sources: Iterable[str], report: Callable[[OSError], None]) -> list[Found]:
    """Return each archive once, whatever the order of the sources or of a folder's listing."""
    found: list[Found] = []
    for source in sorted(sources, key=os.path.abspath):
        if os.path.isdir(source):
            found += [Found(path, os.path.abspath(source)) for path in _search(source, report)]
        elif os.path.exists(source):
            found += [Found(path, None) for path in _with_companion(source)]
        else:
            os.stat(source)  # raises what stands in the way: a missing file, or a closed folder
    unique: dict[object, Found] = {}
    for archive in found:
        known = unique.setdefault(key := _identity(archive.path), archive)
        if archive.searched is None:
            unique[key] = known._replace(searched=None)
    return list(unique.values())


def _identity(path: str) -> object:
    """A link under another name can have another rank, so only one of the same name is a repeat."""
    return os.path.realpath(path), os.path.basename(path)


def _with_companion(path: str) -> list[str]:
    suffix = fold(os.path.splitext(path)[1])
    container = sibling_path(path, ".utoc")
    if suffix == ".pak" and os.path.exists(container):
        return [path, container]
    if suffix == ".ucas":
        if not os.path.exists(container):
            raise FileNotFoundError(
                errno.ENOENT, "no such file; a .ucas is read through its .utoc", container
            )
        return [container]
    return [path]


def _search(top: str, report: Callable[[OSError], None]) -> list[str]:
    found = []
    seen = set()
    pending = deque([top])
    while pending:
        folder = pending.popleft()
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if folder == top:
                raise
            report(error)
            continue
        for entry in entries:
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                # Links wait for last, so that a folder is known by its real place if it has one here.
                (pending.append if entry.is_symlink() else pending.appendleft)(entry.path)
            elif fold(entry.name).endswith(ARCHIVE_SUFFIXES):
                found.append(entry.path)
    return found

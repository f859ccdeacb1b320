"""Find the archives that some sources name."""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from pakfs.sources.walk import walk
from pakfs.support.storage import sibling_path
from pakfs.unreal.paths import fold

ARCHIVE_SUFFIXES = (".pak", ".utoc")


class Discovered(NamedTuple):
    path: str
    searched: str | None  # the folder whose search found it; None if it was named


def discover(sources: Iterable[str], report: Callable[[OSError], None]) -> list[Discovered]:
    """Return each archive once, whatever the order of the sources or of a folder's listing."""
    found: list[Discovered] = []
    for source in sorted(sources, key=os.path.abspath):
        if os.path.isdir(source):
            found += [Discovered(path, os.path.abspath(source)) for path in _search(source, report)]
        elif os.path.exists(source):
            found += [Discovered(path, None) for path in _with_companion(source)]
        else:
            _raise_missing(source)
    unique: dict[object, Discovered] = {}
    for archive in found:
        known = unique.setdefault(key := _identity(archive.path), archive)
        if archive.searched is None:
            unique[key] = known._replace(searched=None)
    return list(unique.values())


def outside_of(overlay: str, found: list[Discovered]) -> list[Discovered]:
    """Leave out the archives that a search from outside found in an overlay: there they are only files."""
    inside = os.path.join(os.path.realpath(overlay), "")

    def is_inside(folder: str) -> bool:
        return os.path.join(os.path.realpath(folder), "").startswith(inside)

    return [
        one
        for one in found
        if not one.searched or is_inside(one.searched) or not is_inside(os.path.dirname(one.path))
    ]


def _raise_missing(source: str) -> None:
    """Raise what stands in the way: a missing file, with a guess at the one meant, or a closed folder."""
    try:
        os.stat(source)
    except FileNotFoundError as error:
        from difflib import get_close_matches

        folder, name = os.path.split(source.rstrip(os.sep))
        with suppress(OSError), os.scandir(folder or os.curdir) as scan:
            names = {fold(one.name): one.name for one in scan if _is_archive(one.name) or one.is_dir()}
            for close in get_close_matches(fold(name), names, n=1, cutoff=0.7):
                error.strerror = f"no such file or folder; did you mean {os.path.join(folder, names[close])}?"
        raise


def _is_archive(name: str) -> bool:
    return fold(name).endswith(ARCHIVE_SUFFIXES)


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
    return [entry.path for _, entry in walk(top, on_error=report, once=True) if _is_archive(entry.name)]

"""Find the files on disk that some sources name."""

import errno
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from pakfs.sources.placing import Candidate
from pakfs.sources.walk import walk
from pakfs.support.storage import sibling_path
from pakfs.unreal.packages import HEADER_SUFFIXES
from pakfs.unreal.paths import first_of, fold

ARCHIVE_SUFFIXES = (".pak", ".utoc")
ZIP_SUFFIXES = (".zip", ".smod", ".obb", ".apk")
OTHER_PACKERS = (".rar", ".7z")
_MOST_ZIPS_NAMED = 5


def discover(sources: Iterable[str], report: Callable[[OSError], None]) -> list[Candidate]:
    """Return each archive once, whatever the order of the sources or of a folder's listing."""
    archives: list[Candidate] = []
    for source in sorted(sources, key=os.path.abspath):
        if os.path.isdir(source):
            files = (entry.path for _, entry in walk(source, on_error=report, once=True))
            archives += [Candidate(path, os.path.abspath(source)) for path in files if is_archive(path)]
        elif os.path.exists(source):
            archives += [Candidate(path) for path in _with_companion(source)]
        else:
            _raise_missing(source)
    unique: dict[object, Candidate] = {}
    for archive in archives:
        # A link under another name counts as another archive, since it can have another rank.
        key = os.path.realpath(archive.path), os.path.basename(archive.path)
        known = unique.setdefault(key, archive)
        if archive.searched is None:
            unique[key] = known._replace(searched=None)
    return list(unique.values())


def outside_of(overlay: str, archives: list[Candidate]) -> list[Candidate]:
    """Leave out the archives that a search from outside found in an overlay: there they are only files."""
    inside = os.path.join(os.path.realpath(overlay), "")

    def is_inside(folder: str) -> bool:
        return os.path.join(os.path.realpath(folder), "").startswith(inside)

    return [
        archive
        for archive in archives
        if not archive.searched or is_inside(archive.searched) or not is_inside(os.path.dirname(archive.path))
    ]


def files_under(sources: Iterable[str]) -> list[str]:
    folders = filter(os.path.isdir, sources)
    return [entry.path for top in folders for _, entry in walk(top, on_error=lambda _: None, once=True)]


def nothing_found(subject: str, seen: Sequence[str]) -> FileNotFoundError:
    """Return the error for a search that found no archive. `seen` has the files that it met."""
    cause = "no Unreal .pak or .utoc file was found there"
    if zips := sorted(filter(is_zip, seen)):
        cause += f"; a zip is opened only if you name it: {first_of(zips, _MOST_ZIPS_NAMED)}"
    return FileNotFoundError(errno.ENOENT, cause, subject)


def _raise_missing(source: str) -> None:
    """Raise what stands in the way: a missing file, with a guess at the one meant, or a closed folder."""
    try:
        os.stat(source)
    except FileNotFoundError as error:
        from difflib import get_close_matches

        folder, name = os.path.split(source.rstrip("/" + os.sep))
        with suppress(OSError), os.scandir(folder or os.curdir) as scan:
            names = {fold(entry.name): entry.name for entry in scan if _is_source(entry)}
            for close in get_close_matches(fold(name), names, n=1, cutoff=0.7):
                error.strerror = f"no such file or folder; did you mean {os.path.join(folder, names[close])}?"
        raise


def is_archive(name: str) -> bool:
    return fold(name).endswith(ARCHIVE_SUFFIXES)


def is_loose_asset(name: str) -> bool:
    return fold(name).endswith((*HEADER_SUFFIXES, ".locres"))


def is_zip(name: str) -> bool:
    return fold(name).endswith(ZIP_SUFFIXES)


def is_resource_fork(path: str) -> bool:
    """Tell whether a path is like the `__MACOSX/._X.pak` that macOS adds to a zip."""
    names = fold(path).split("/")
    return names[-1].startswith("._") or "__macosx" in names


def _is_source(entry: os.DirEntry[str]) -> bool:
    return is_archive(entry.name) or is_zip(entry.name) or entry.is_dir()


def _with_companion(path: str) -> list[str]:
    """Return the archives that a file stands for: a pak brings its container, and a `.ucas` its `.utoc`."""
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


def file_on_disk(path: str) -> str:
    """Return the zip that an archive's path leads into, or else the path. Nothing may write over it."""
    holder = path
    while not os.path.lexists(holder) and (parent := os.path.dirname(holder)) != holder:
        holder = parent
    return holder if os.path.isfile(holder) else path

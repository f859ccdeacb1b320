"""Find the archives that some sources name, and open them in load order."""

import errno
import io
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.toc import MAGIC as TOC_MAGIC
from pakfs.formats.pak.archive import PakArchive
from pakfs.formats.pak.diagnosis import ForeignFileError
from pakfs.keys import KeyRing
from pakfs.sources.walk import walk
from pakfs.support.errors import NotAnArchiveError, PakError, UsageError, about, describe, log
from pakfs.support.storage import FileStorage, Storage, StreamStorage, sibling_path
from pakfs.tree.merged.layers import FailedArchive, Layer, LoadOrder, Rank, listed_folders
from pakfs.unreal import paths
from pakfs.unreal.paths import fold

Source = str | os.PathLike[str] | IO[bytes]
_NO_MEMORY = "its index does not fit in the memory that is free"
ARCHIVE_SUFFIXES = (".pak", ".utoc")


class Discovered(NamedTuple):
    path: str
    searched: str | None  # the folder whose search found it; None if it was named


def open_layers(
    sources: Sequence[Source], keys: KeyRing, relative: bool, overlay: str | None
) -> list[Layer | FailedArchive]:
    """Return every archive, opened or not, lowest rank first. Finding none is an error."""
    named = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    streams = [_stream(source) for source in sources if not isinstance(source, str | os.PathLike)]
    found = discover(named, lambda error: log.warning("%s (not searched)", describe(error)))
    if overlay:
        found = outside_of(overlay, found)
    order = LoadOrder([archive.path for archive in found] + [stream.path for stream in streams])
    ranked: list[tuple[Rank, Discovered, Storage | None]] = [(order.rank(*one), one, None) for one in found]
    ranked += [(order.rank(stream.path), Discovered(stream.path, None), stream) for stream in streams]
    ranked.sort(key=lambda item: item[0])
    opened = [one for item in ranked if (one := _open(*item, keys, relative))]
    if not opened:
        subject = ", ".join(named) or "sources"
        raise FileNotFoundError(errno.ENOENT, "no Unreal .pak or .utoc file was found there", subject)
    # The empty pak that comes with a container does not count.
    if relative and sum(isinstance(one, FailedArchive) or bool(one.archive.listings) for one in opened) > 1:
        raise UsageError("--relative needs one archive, as the mount points of several differ; name just one")
    return opened


def _stream(source: IO[bytes]) -> Storage:
    if isinstance(source, io.TextIOBase) or not (hasattr(source, "read") and hasattr(source, "seek")):
        raise TypeError(f"a source is a path or a seekable binary file, not {type(source).__name__}")
    return StreamStorage(source)


def _open(
    rank: Rank, found: Discovered, storage: Storage | None, keys: KeyRing, relative: bool
) -> Layer | FailedArchive | None:
    archive = None
    try:
        archive = _read_header(storage or FileStorage(found.path))
        archive.load(keys)
        mount_point = "" if relative else archive.mount_point or ""
        return Layer(archive, rank, listed_folders(archive, mount_point))
    except MemoryError:
        return FailedArchive(found.path, rank, OSError(errno.ENOMEM, _NO_MEMORY, found.path), archive)
    except PakError as error:
        if (
            found.searched
            and isinstance(error, NotAnArchiveError)
            and not _is_likely_an_archive(found, rank, error)
        ):
            log.info("%s: %s", found.path, error)
            return None
        return FailedArchive(found.path, rank, about(found.path, error), archive)
    except OSError as error:
        error.filename = error.filename or found.path
        return FailedArchive(found.path, rank, error, archive)


def _read_header(storage: Storage) -> Archive:
    suffix = paths.fold(os.path.splitext(storage.path)[1])
    if suffix == ".utoc" or (suffix != ".pak" and storage.read(0, min(16, storage.size)) == TOC_MAGIC):
        return Container(storage)
    return PakArchive(storage)


def _is_likely_an_archive(found: Discovered, rank: Rank, error: NotAnArchiveError) -> bool:
    """Tell a broken download, which deserves a word, from another program's file in a game's folder."""
    if isinstance(error, ForeignFileError):
        return rank.is_patch
    folders = paths.fold(os.path.abspath(found.path)).split(os.sep)
    in_place = "paks" in folders or os.path.dirname(os.path.abspath(found.path)) == found.searched
    return rank.is_patch or in_place or folders[-1].startswith("pakchunk") or folders[-1].endswith(".utoc")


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

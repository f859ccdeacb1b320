"""Open the archives that some sources name, in load order."""

import errno
import io
import os
from collections.abc import Sequence
from typing import IO

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.toc import MAGIC as TOC_MAGIC
from pakfs.formats.pak.archive import PakArchive
from pakfs.formats.pak.diagnosis import ForeignFileError
from pakfs.keys import KeyRing
from pakfs.sources.discovery import (
    discover,
    file_on_disk,
    files_under,
    is_loose_asset,
    is_zip,
    nothing_found,
    outside_of,
)
from pakfs.sources.placing import Candidate, in_load_order
from pakfs.support.errors import NotAnArchiveError, PakError, UsageError, about, describe, log
from pakfs.support.journal import warn_if_halfway
from pakfs.support.storage import FileStorage, Storage, StreamStorage
from pakfs.tree.merged.layers import FailedArchive, Layer, Rank, listed_folders
from pakfs.unreal import paths

Source = str | os.PathLike[str] | IO[bytes] | Storage
_NO_MEMORY = "its index does not fit in the memory that is free"


def open_layers(
    sources: Sequence[Source], keys: KeyRing, relative: bool, overlay: str | None, loose: bool = True
) -> list[Layer | FailedArchive]:
    """Return every archive, opened or not, lowest rank first. Finding none is an error.

    With `loose`, an asset's file, or a folder with assets and no archive, stands for an archive.
    """
    named = [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]
    streams = [_stream(source) for source in sources if not isinstance(source, str | os.PathLike)]
    assets = [path for path in named if loose and is_loose_asset(path) and os.path.isfile(path)]
    named = [path for path in named if path not in assets]
    on_disk = [holder if is_zip(holder := file_on_disk(path)) else path for path in named]
    files = discover(on_disk, lambda error: log.warning("%s (not searched)", describe(error)))
    if overlay:
        files = outside_of(overlay, files)
    archives = [item for file in files for item in _archives_of(file)]
    if on_disk != named:
        from pakfs.sources.zipped import only_named

        archives = only_named(archives, named)
    archives += [item for stream in streams for item in _archives_of(Candidate(stream.path, storage=stream))]
    ranked = in_load_order(archives)
    opened = [item for placed in ranked if (item := _open(*placed, keys, relative))]
    folders = _without_archives(named, opened) if loose else []
    if assets or folders:
        from pakfs.sources.loose import open_loose

        layers = (open_loose(source, relative, overlay) for source in dict.fromkeys(assets + folders))
        opened = sorted([*opened, *filter(None, layers)], key=lambda layer: layer.rank)
    if not opened:
        if zips := [file.path for file in files if not file.searched] + [item.path for item in streams]:
            raise NotAnArchiveError(f"{', '.join(zips)}: the .pak files in the zip are not Unreal's")
        raise nothing_found(", ".join(named) or "sources", files_under(named))
    # The empty pak that comes with a container does not count.
    with_files = [item for item in opened if isinstance(item, FailedArchive) or item.archive.listings]
    if relative and len(with_files) > 1:
        raise UsageError("--relative needs one archive, as the mount points of several differ; name just one")
    return opened


def _without_archives(sources: list[str], opened: list[Layer | FailedArchive]) -> list[str]:
    """Return the folders that hold no archive but `global.utoc`, which names Zen packages' classes."""
    paths = [os.path.abspath(layer.path) for layer in opened if os.path.basename(layer.path) != "global.utoc"]
    folders = {
        source: os.path.join(os.path.abspath(source), "") for source in sources if os.path.isdir(source)
    }
    return [source for source, top in folders.items() if not any(path.startswith(top) for path in paths)]


def _stream(source: IO[bytes] | Storage) -> Storage:
    if isinstance(source, Storage):
        return source
    if isinstance(source, io.TextIOBase) or not (hasattr(source, "read") and hasattr(source, "seek")):
        raise TypeError(f"a source is a path or a seekable binary file, not {type(source).__name__}")
    return StreamStorage(source)


def _archives_of(file: Candidate) -> list[Candidate]:
    """Return the archives in a zip that was named, and any other file as it is."""
    if file.searched:
        return [file]
    try:
        storage = file.storage or FileStorage(file.path)
        if is_zip(file.path) or storage.read(0, min(2, storage.size)) == b"PK":
            from pakfs.sources.zipped import archives_in

            if inside := archives_in(storage):
                return inside
        return [file._replace(storage=storage)]
    except (PakError, OSError) as error:
        return [file._replace(error=error)]


def _open(rank: Rank, candidate: Candidate, keys: KeyRing, relative: bool) -> Layer | FailedArchive | None:
    archive = None
    try:
        if candidate.error:
            raise candidate.error
        if not candidate.member and paths.fold(candidate.path).endswith(".utoc"):
            warn_if_halfway(candidate.path)
        archive = _read_header(candidate.storage or FileStorage(candidate.path))
        archive.load(keys)
        mount_point = "" if relative else archive.mount_point or ""
        return Layer(archive, rank, listed_folders(archive, mount_point))
    except MemoryError:
        return FailedArchive(candidate.path, rank, OSError(errno.ENOMEM, _NO_MEMORY, candidate.path), archive)
    except PakError as error:
        if isinstance(error, NotAnArchiveError) and not _is_likely_an_archive(candidate, rank, error):
            log.info("%s: %s", candidate.path, error)
            return None
        return FailedArchive(candidate.path, rank, about(candidate.path, error), archive)
    except OSError as error:
        error.filename = error.filename or candidate.path
        return FailedArchive(candidate.path, rank, error, archive)
    finally:
        if candidate.storage and candidate.member and not archive:
            candidate.storage.close()


def _read_header(storage: Storage) -> Archive:
    suffix = paths.fold(os.path.splitext(storage.path)[1])
    if suffix == ".utoc" or (suffix != ".pak" and storage.read(0, min(16, storage.size)) == TOC_MAGIC):
        return Container(storage)
    return PakArchive(storage)


def _is_likely_an_archive(candidate: Candidate, rank: Rank, error: NotAnArchiveError) -> bool:
    """Tell a broken download, which deserves a word, from another program's file in a game's folder."""
    if not candidate.searched:
        return True
    if isinstance(error, ForeignFileError):
        return rank.is_patch
    folders = paths.fold(os.path.abspath(candidate.path)).split(os.sep)
    in_place = "paks" in folders or os.path.dirname(os.path.abspath(candidate.path)) == candidate.searched
    return rank.is_patch or in_place or folders[-1].startswith("pakchunk") or folders[-1].endswith(".utoc")

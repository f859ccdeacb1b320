"""Find the archives in a zip, and in the zips that it holds."""

import errno
import os
import re
from collections.abc import Iterator, Sequence
from itertools import count

from pakfs.formats.pak.search import ends_like_a_pak
from pakfs.sources.discovery import OTHER_PACKERS, file_on_disk, is_archive, is_resource_fork, is_zip
from pakfs.sources.placing import Candidate, PlaceInZip
from pakfs.support.errors import CorruptError, NotAnArchiveError, PakError, UnsupportedError
from pakfs.support.storage import Storage, sibling_path
from pakfs.support.zips import Zip, starts_like_a_zip
from pakfs.unreal.paths import fold

MAX_ARCHIVES = 10_000  # in one source, inner zips included
_OBB_IN_APK = ".obb.png"  # named so that Android's tools leave it uncompressed


class _TooManyError(Exception):
    """A zip holds too many archives. It is no PakError, which would only skip one member."""


def archives_in(storage: Storage) -> list[Candidate]:
    """Return a zip's archives; none if the file is a zip only by its name, or by bytes before a pak."""
    try:
        zip = Zip(storage)
    except PakError:
        if _is_plainly_a_zip(storage):
            raise
        if os.path.exists(sibling_path(storage.path, ".z01")):
            raise UnsupportedError("it is the last part of a split zip; unzip it first") from None
        return []
    try:
        archives = list(_search(zip, storage.path, count(1)))
    except _TooManyError:
        cause = f"the zip is past the limit of {MAX_ARCHIVES} archives; unzip it first"
        raise CorruptError(cause) from None
    if not archives and _is_plainly_a_zip(storage):
        raise NotAnArchiveError(f"not an Unreal pak: it is a zip archive with {_instead(zip.names)}")
    return archives


def _is_plainly_a_zip(storage: Storage) -> bool:
    return starts_like_a_zip(storage) and not ends_like_a_pak(storage)


def only_named(archives: list[Candidate], named: Sequence[str]) -> list[Candidate]:
    """Of a zip's archives, keep those that a path such as `mod.zip/Dir` or `mod.zip/Dir/X.pak` names."""
    places = [_comparable(archive.path) for archive in archives]
    kept = {number for number, archive in enumerate(archives) if not archive.member}
    for path in named:
        wanted = _comparable(path)
        container = re.sub(r"\.(?:pak|ucas)/$", ".utoc/", wanted)
        matches = {
            number
            for number, place in enumerate(places)
            if place.startswith((wanted, container)) or (archives[number].error and wanted.startswith(place))
        }
        if not matches and (zip := file_on_disk(path)) != path:
            cause = f"the zip has no such archive or folder; `pakfs info {zip}` shows its archives"
            raise FileNotFoundError(errno.ENOENT, cause, path)
        kept |= matches
    for number, archive in enumerate(archives):
        if number not in kept and archive.storage:
            archive.storage.close()
    return [archives[number] for number in sorted(kept)]


def _comparable(path: str) -> str:
    return fold(os.path.realpath(path)).replace("\\", "/") + "/"


def _search(zip: Zip, source: str, counter: Iterator[int]) -> Iterator[Candidate]:
    unused = []
    for name in sorted(zip.names):
        is_inner_zip = is_zip(name) or fold(name).endswith(_OBB_IN_APK)
        if is_resource_fork(name) or not (is_inner_zip or is_archive(name)):
            continue
        if next(counter) > MAX_ARCHIVES:
            raise _TooManyError
        path = f"{zip.storage.path}/{name}"
        candidate = Candidate(path, os.path.abspath(zip.storage.path), PlaceInZip(source, name))
        try:
            storage = zip.open(name)
            if not is_inner_zip:
                yield candidate._replace(storage=storage)
            elif starts_like_a_zip(storage) and (inner := list(_search(Zip(storage), source, counter))):
                yield from inner
            else:
                unused.append(storage)
        except PakError as error:
            yield candidate._replace(error=error)
    for storage in unused:  # only now, as closing the last open member closes the zip
        storage.close()


def _instead(names: list[str]) -> str:
    """Say what a zip has in place of an archive."""
    for name in names:
        if fold(name).endswith(OTHER_PACKERS):
            return f"no .pak or .utoc in it; unzip it, and unpack {name}"
        if fold(name).endswith(".ucas"):
            return f"{name} in it, but not the .utoc that this is read through"
    return "no .pak or .utoc in it; if it holds loose files, unzip it"

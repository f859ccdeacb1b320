"""What an overlay folder records of itself, in `.pakfs/`. It holds no key.

Each file is JSON, one record a line, and starts with its format's version. Records are only appended,
and a later one replaces an earlier one of the same path.
"""

import contextlib
import json
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from types import NoneType
from typing import Any

from pakfs.formats.archive import Archive
from pakfs.support.errors import CorruptError, PakError, check_format_version
from pakfs.tree.base import Node
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.merged.tree import MergedTree
from pakfs.tree.origin import Origin
from pakfs.tree.overlay.names import METADATA
from pakfs.unreal.paths import fold

FORMAT_VERSION = 1
ORIGINALS = "originals.jsonl"  # belongs in git; the other two are about this machine
SOURCES = "sources.jsonl"
BUILDS = "builds.jsonl"

JsonRecord = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Original:
    """A packed file as it was when the overlay first replaced or deleted it."""

    size: int
    sha256: str | None  # None if the file has not been read
    stored_hash: str | None = None  # the archive's own
    path: str = ""


@dataclass(slots=True)
class Metadata:
    sources: list[str] = field(default_factory=list)  # absolute; empty in a fresh clone
    origin: Origin = field(default_factory=Origin)
    originals: dict[str, Original] = field(default_factory=dict)  # by folded path
    # By the folded path of a marker: the packed files that it hid, less those in `originals`.
    hidden: dict[str, list[str]] = field(default_factory=dict)
    builds: set[tuple[str, int]] = field(default_factory=set)  # index hash and size of each pak made of it

    def games_paths(self) -> list[str]:
        """Return the game's files that an edit or a marker was recorded to shadow."""
        hidden = (path for paths in self.hidden.values() for path in paths)
        return [*(original.path for original in self.originals.values()), *hidden]

    def is_own_build(self, archive: Archive) -> bool:
        """Tell whether an archive is the user's mod, built from this overlay, and so not the game's."""
        return (archive.facts.index_sha1, archive.disk_size) in self.builds

    def apply(self, record: JsonRecord) -> None:
        """Take in one record. Raises TypeError if a field is malformed."""
        if "format_version" in record:
            if "relative" in record:
                self.origin = replace(self.origin, relative=_field(record, "relative", bool))
        elif "original" in record:
            path = _field(record, "original", str)
            sha256, stored = (_field(record, name, str, NoneType) for name in ("sha256", "stored_hash"))
            self.originals[fold(path)] = Original(_field(record, "size", int), sha256, stored, path)
        elif "marker" in record:
            self.hidden[fold(_field(record, "marker", str))] = _texts(record, "hid")
        elif "mount_point" in record:
            point, version = (_field(record, name, str, NoneType) for name in ("mount_point", "pak_version"))
            self.origin = Origin(point, self.origin.relative, version)
        elif "sources" in record:
            self.sources = _texts(record, "sources")
        else:
            self.builds.add((_field(record, "built", str), _field(record, "size", int)))


def read_metadata(directory: str | os.PathLike[str]) -> Metadata | None:
    """Return what an overlay folder records, or None if it has never been mounted for writing."""
    metadata = Metadata()
    found = False
    for name in (ORIGINALS, SOURCES, BUILDS):
        file = os.path.join(directory, METADATA, name)
        for number, line in enumerate(_lines(file), 1):
            try:
                record = json.loads(line)
                if number == 1 or "format_version" in record:
                    check_format_version(file, _field(record, "format_version", int), FORMAT_VERSION)
                metadata.apply(record)
            except (ValueError, TypeError, AttributeError, RecursionError):
                if line.endswith(b"\n"):  # or else a crash cut the last record short
                    way_out = "remove that line or the file; the edits themselves are not in it"
                    raise CorruptError(f"{file}: line {number} is damaged; {way_out}") from None
            else:
                found = True
    return metadata if found else None


def record_build(directory: str | os.PathLike[str], index_sha1: str, size: int) -> None:
    """Note a patch that was built from an overlay, so that once installed it is not taken for the game's.

    Call it with the pak's index hash, as hex, and its size on disk. It does nothing to a folder that has
    no metadata or cannot be written.
    """
    folder = os.path.join(directory, METADATA)
    if not os.path.islink(folder):
        with contextlib.suppress(OSError):
            append(os.path.join(folder, BUILDS), [{"built": index_sha1, "size": size}])


def encode(*records: JsonRecord) -> bytes:
    return b"".join(json.dumps(record).encode() + b"\n" for record in records)


def append(file: str, records: list[JsonRecord], dir_fd: int | None = None, **header: object) -> None:
    """Add whole records or none. The file is opened each time, as git may have replaced it."""

    def opener(path: str, flags: int) -> int:
        return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0), 0o644, dir_fd=dir_fd)

    with open(file, "a+b", buffering=0, opener=opener) as out:
        end = out.seek(0, os.SEEK_END)
        out.seek(max(end - 1, 0))
        data = encode(*records)
        if end and out.read(1) != b"\n":
            out.seek(0)
            last = out.readall().rpartition(b"\n")[2]
            try:
                json.loads(last)
                data = b"\n" + data
            except ValueError:
                end = out.truncate(end - len(last))
        if not end:
            data = encode({"format_version": FORMAT_VERSION, **header}) + data
        try:
            while data:
                data = data[out.write(data) :]
        except OSError:
            out.truncate(end)
            raise


def _lines(file: str) -> Iterator[bytes]:
    try:
        if not stat.S_ISREG(os.lstat(file).st_mode):
            raise CorruptError(f"{file}: it is not a plain file; remove it")
    except (FileNotFoundError, NotADirectoryError):
        return
    with open(file, "rb") as lines:
        yield from lines


def _field(record: JsonRecord, name: str, *kinds: type) -> Any:
    if type(record.get(name)) not in kinds:
        raise TypeError(name)
    return record.get(name)


def _texts(record: JsonRecord, name: str) -> list[str]:
    texts: list[str] = _field(record, name, list)
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(name)
    return texts


class Baseline:
    """The game as it would be if the mods that were built from an overlay were not installed."""

    def __init__(self, merged: MergedTree, metadata: Metadata | None) -> None:
        self.merged = merged
        self.own_builds = {one for one in merged.archives if metadata and metadata.is_own_build(one)}
        self.archives = [archive for archive in merged.archives if archive not in self.own_builds]

    def file(self, path: str) -> Entry | None:
        return self.merged.winner(path, without=self.own_builds)

    def is_only_own(self, path: str) -> bool:
        """Tell whether the overlay's builds have a path, and the game does not."""
        claims = self.merged.claims(path)
        return bool(claims) and all(entry.archive in self.own_builds for entry in claims)


def stored_hash(file: Node) -> str | None:
    """Return the archive's own hash of a file as the metadata spells it, if it can be read."""
    try:
        return file.stored_hash().hex() or None
    except PakError:
        return None

"""What an overlay folder records of itself, in `.pakfs/`. It holds no key.

A later record replaces an earlier one of the same path. The files that git tracks have names that no other
branch, stash or clone can have made, or that only an edit of the same path makes, so they never conflict.
"""

import contextlib
import os
import re
import secrets
import time
from dataclasses import dataclass, field, replace
from types import NoneType

from pakfs.formats.archive import Archive
from pakfs.support.atomic import replace_file, temporary_name
from pakfs.support.errors import CorruptError, PakError, log
from pakfs.tree.base import Node
from pakfs.tree.origin import Origin
from pakfs.tree.overlay import records
from pakfs.tree.overlay.names import METADATA
from pakfs.tree.overlay.records import JsonRecord
from pakfs.unreal.paths import fold

# These three belong in git; the others are about this machine.
ORIGINALS = "originals.jsonl"  # of format 1, and only read
RECORDS = "records"
BASES = "bases"
SOURCES = "sources.jsonl"
BUILDS = "builds.jsonl"
GITIGNORE = ".gitignore"

_RECORD_FILE = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8}\.jsonl")  # a time, and a random part


@dataclass(frozen=True, slots=True)
class Original:
    """A packed file as it was when the overlay first replaced or deleted it."""

    size: int
    sha256: str | None  # None if the file has not been read
    stored_hash: str | None = None  # the archive's own
    path: str = ""
    games: "Original | None" = None  # if that file was a mod's, the game's own under it

    @classmethod
    def from_record(cls, record: JsonRecord, path: str) -> "Original":
        sha256, stored = (records.field(record, name, str, NoneType) for name in ("sha256", "stored_hash"))
        games = records.field(record, "game", dict, NoneType)
        return cls(
            records.field(record, "size", int), sha256, stored, path, games and cls.from_record(games, path)
        )

    def record(self) -> JsonRecord:
        games = {"game": self.games.record()} if self.games else {}
        return {"size": self.size, "sha256": self.sha256, "stored_hash": self.stored_hash, **games}

    def is_outdated(self, file: Node) -> bool:
        """Tell whether the game's file is known to differ from this record."""
        if self.games and not self.games.is_outdated(file):
            return False
        if file.size != self.size:
            return True
        stored = stored_hash(file)
        if not self.sha256 or (stored and stored == self.stored_hash):
            return bool(stored and self.stored_hash and stored != self.stored_hash)
        try:  # the stored hash also changes when a file is only compressed otherwise
            return file.sha256().hex() != self.sha256
        except PakError as error:
            log.warning("%s (so it is not compared)", error)
            return False


@dataclass(frozen=True, slots=True)
class Mounted:
    """What an overlay was last mounted with, so that a build needs no options."""

    sources: list[str] = field(default_factory=list)  # absolute; empty in a fresh clone
    mappings: str | None = None
    engine: str | None = None


@dataclass(slots=True)
class Metadata:
    mounted: Mounted = field(default_factory=Mounted)
    origin: Origin = field(default_factory=Origin)
    originals: dict[str, Original] = field(default_factory=dict)  # by folded path
    # By the folded path of a marker: the packed files that it hid, less those in `originals`.
    hidden: dict[str, list[str]] = field(default_factory=dict)
    builds: set[tuple[str, int]] = field(default_factory=set)  # identity and size of each archive made of it

    @property
    def sources(self) -> list[str]:
        return self.mounted.sources

    def games_paths(self) -> list[str]:
        """Return the game's files that an edit or a marker was recorded to shadow."""
        hidden = (path for paths in self.hidden.values() for path in paths)
        return [*(original.path for original in self.originals.values()), *hidden]

    def is_own_build(self, archive: Archive) -> bool:
        """Tell whether an archive is the user's mod, built from this overlay, and so not the game's."""
        return (self.identity_of(archive), archive.disk_size) in self.builds

    @staticmethod
    def identity_of(archive: Archive) -> str:
        if archive.container_id is None:
            return archive.facts.index_sha1 or ""
        return f"{archive.container_id:016x}"

    def apply(self, record: JsonRecord) -> None:
        """Take in one record. Raises TypeError if a field is malformed."""
        get = records.field
        if "format_version" in record or "mount_point" in record:
            if "relative" in record:
                self.origin = replace(self.origin, relative=get(record, "relative", bool))
            if "mount_point" in record:
                point, version = (get(record, name, str, NoneType) for name in ("mount_point", "pak_version"))
                self.origin = Origin(point, self.origin.relative, version)
        elif "original" in record:
            path = get(record, "original", str)
            self.originals[fold(path)] = Original.from_record(record, path)
        elif "marker" in record:
            hid = self.hidden.setdefault(fold(get(record, "marker", str)), [])
            hid[:] = sorted({*hid, *records.texts(record, "hid")})
        elif "sources" in record:
            mappings, engine = (get(record, name, str, NoneType) for name in ("mappings", "engine"))
            self.mounted = Mounted(records.texts(record, "sources"), mappings, engine)
        else:
            self.builds.add((get(record, "built", str), get(record, "size", int)))


def read_metadata(directory: str | os.PathLike[str]) -> Metadata | None:
    """Return what an overlay folder records, or None if it has never been mounted for writing."""
    metadata = Metadata()
    names = [SOURCES, BUILDS, ORIGINALS, *(os.path.join(RECORDS, name) for name in record_files(directory))]
    has_records = [records.read(os.path.join(directory, METADATA, name), metadata.apply) for name in names]
    del has_records[names.index(BUILDS)]  # any folder that a patch is built from may have these
    return metadata if any(has_records) else None


def read_builds(directory: str | os.PathLike[str]) -> Metadata:
    """Return only the builds that were made from a folder, which need not be an overlay."""
    metadata = Metadata()
    records.read(os.path.join(directory, METADATA, BUILDS), metadata.apply)
    return metadata


def record_files(directory: str | os.PathLike[str]) -> list[str]:
    """Return the names in the folder of records, oldest first."""
    try:
        return sorted(filter(_RECORD_FILE.fullmatch, os.listdir(os.path.join(directory, METADATA, RECORDS))))
    except (FileNotFoundError, NotADirectoryError):
        return []


def new_record_file(newest: str) -> str:
    """Return a name for a file of records that sorts after `newest`, whose machine's clock may be ahead."""
    time_ns = max(time.time_ns(), int(newest[:16] or "0", 16) + 1)
    return f"{min(time_ns, (1 << 64) - 1):016x}-{secrets.token_hex(4)}.jsonl"


def header_of(origin: Origin) -> JsonRecord:
    return {"relative": origin.relative, "mount_point": origin.mount_point, "pak_version": origin.version}


def encode_sources(origin: Origin, mounted: Mounted) -> bytes:
    """Return `sources.jsonl`. Its header outlasts a stash, and has an older pakfs refuse the folder."""
    options = {"mappings": mounted.mappings, "engine": mounted.engine}
    given = {name: value for name, value in options.items() if value}
    header = {"format_version": records.FORMAT_VERSION, **header_of(origin)}
    return records.encode(header, {"sources": mounted.sources, **given})


def start_overlay(directory: str, origin: Origin, mounted: Mounted, originals: list[Original]) -> None:
    """Record in a folder what a mount would that had replaced these packed files."""
    folder = own_folder(directory, RECORDS, make=True)
    update_gitignore(directory)
    replace_note(directory, SOURCES, encode_sources(origin, mounted))
    file = os.path.join(folder, new_record_file(max(record_files(directory), default="")))
    records.append(
        file, [{"original": each.path, **each.record()} for each in originals], **header_of(origin)
    )


def own_folder(directory: str | os.PathLike[str], *names: str, make: bool = False) -> str:
    """Return the path of a folder in `.pakfs/`, to which no link may lead."""
    path = os.fspath(directory)
    for name in (METADATA, *names):
        if os.path.islink(path := os.path.join(path, name)):
            raise CorruptError(f"{path}: it is a link, and not a folder; remove it")
        if make and not os.path.isdir(path):
            os.mkdir(path)
    return path


def record_build(directory: str | os.PathLike[str], identity: str, size: int) -> None:
    """Note a patch that was built from an overlay, so that once installed it is not taken for the game's.

    `identity` is a pak's index hash or a container's id (16 digits), as hex; `size` is `Archive.disk_size`.
    It does nothing to a folder that has no metadata or cannot be written.
    """
    folder = os.path.join(directory, METADATA)
    if not os.path.islink(folder):
        with contextlib.suppress(OSError):
            if not os.path.lexists(os.path.join(folder, GITIGNORE)):  # as in a fresh clone
                update_gitignore(directory)
            records.append(os.path.join(folder, BUILDS), [{"built": identity.lower(), "size": size}])


def new_gitignore(directory: str | os.PathLike[str]) -> bytes | None:
    """Return what `.pakfs/.gitignore` must become, or None if it will do.

    A new one ignores itself too, so that no stash takes it away.
    """
    old = records.read_plain_file(os.path.join(directory, METADATA, GITIGNORE))
    lines = [b"/*", f"!/{ORIGINALS}".encode()] if old is None else old.splitlines()
    missing = [line for name in (RECORDS, BASES) if (line := f"!/{name}/".encode()) not in lines]
    return b"\n".join([*lines, *missing, b""]) if missing else None


def update_gitignore(directory: str | os.PathLike[str]) -> None:
    if text := new_gitignore(directory):
        replace_note(directory, GITIGNORE, text)


def replace_note(directory: str | os.PathLike[str], name: str, data: bytes) -> None:
    """Write a file of `.pakfs/` in one step, with no mount."""
    folder = os.path.join(directory, METADATA)
    replace_file(os.path.join(folder, name), [data], os.path.join(folder, temporary_name()), sync=True)


def stored_hash(file: Node) -> str | None:
    """Return the archive's own hash of a file as the metadata spells it, if it can be read."""
    try:
        return file.stored_hash().hex() or None
    except PakError:
        return None

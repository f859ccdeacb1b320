"""The container header chunk (`FIoContainerHeader`): the loader's list of a container's packages."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType, make_chunk_id
from pakfs.formats.iostore.store import HeaderVersion, StoreEntries, StoreEntry, write_entries
from pakfs.formats.iostore.toc import TocVersion
from pakfs.support.errors import UnsupportedError
from pakfs.support.limits import MAX_ENTRIES
from pakfs.unreal.binary import U32, U64, Reader, Writer, pack_rows
from pakfs.unreal.hashes import name_id
from pakfs.unreal.name_batch import HASH_MARKER, NameBatch, split_number
from pakfs.unreal.packages import LOCALIZED_NAME

_MAGIC = b"nCoI"
_PAIR = struct.Struct("<QQ")
_LOCALIZED = struct.Struct("<QII")
_REDIRECT = struct.Struct("<QQII")
_PLACE = struct.Struct("<qq")
_CONTAINER_NAME = 1 << 30  # the kind of an `FMappedName` that counts in the header's own names
_MOST_CULTURES = 10_000


class LocalizedPackage(NamedTuple):
    """A package that has versions under `L10N/`, with its name as an `FMappedName`."""

    source_id: int
    name_index: int
    name_number: int


class Redirect(NamedTuple):
    source_id: int
    target_id: int
    name_index: int = 0  # the source's name, which UE4 does not store
    name_number: int = 0


class Culture(NamedTuple):
    """UE4's localized packages of one language."""

    name: str
    packages: list[Redirect]


@dataclass(slots=True)
class ContainerHeader:
    """The defaults are what the engine writes where it has nothing to say."""

    version: HeaderVersion
    container_id: int
    entries: Mapping[int, StoreEntry]  # by package id
    optional_entries: Mapping[int, StoreEntry] = field(default_factory=dict)  # of editor-only packages
    names: list[str] = field(default_factory=list)
    localized: list[LocalizedPackage] = field(default_factory=list)
    cultures: list[Culture] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)
    ue4_names: tuple[bytes, bytes] = (b"", HASH_MARKER)  # texts and hashes, not parsed
    soft_references: bytes = U32.pack(0)  # not parsed
    padding: bytes = b""

    @classmethod
    def parse(cls, data: bytes) -> "ContainerHeader":
        reader = Reader(data, "the container header")
        version = _read_version(reader)
        container_id = reader.u64()
        count = reader.u32() if version < HeaderVersion.OPTIONAL_SEGMENTS else None
        header = cls(version, container_id, {})
        if version <= HeaderVersion.UE4:
            header.ue4_names = reader.array(1), reader.array(1)
        header.entries = entries = StoreEntries(reader, version)
        header.version = entries.version
        if count not in (None, len(entries)):
            raise reader.malformed(f"claims {count} packages but lists {len(entries)}")
        if version <= HeaderVersion.UE4:
            header._read_ue4_end(reader)
        else:
            header._read_ue5_end(reader)
        header.padding = reader.take(reader.remaining)
        return header

    def pack(self) -> bytes:
        writer = Writer()
        if self.version > HeaderVersion.UE4:
            writer += _MAGIC + U32.pack(self.version)
        writer.u64(self.container_id)
        if self.version < HeaderVersion.OPTIONAL_SEGMENTS:
            writer.u32(len(self.entries))
        if self.version <= HeaderVersion.UE4:
            for data in self.ue4_names:
                writer += U32.pack(len(data)) + data
        write_entries(writer, self.entries, self.version)
        if self.version <= HeaderVersion.UE4:
            self._write_ue4_end(writer)
        else:
            self._write_ue5_end(writer)
        return bytes(writer) + self.padding

    def _read_ue4_end(self, reader: Reader) -> None:
        for _ in range(reader.count(8, _MOST_CULTURES)):
            name, rows = reader.string(), reader.rows(_PAIR, MAX_ENTRIES)
            self.cultures.append(Culture(name, [Redirect(*row) for row in rows]))
        self.redirects = [Redirect(*row) for row in reader.rows(_PAIR, MAX_ENTRIES)]

    def _write_ue4_end(self, writer: Writer) -> None:
        writer.i32(len(self.cultures))
        for name, packages in self.cultures:
            writer.string(name)
            writer += pack_rows(_PAIR, [(row.source_id, row.target_id) for row in packages])
        writer += pack_rows(_PAIR, [(row.source_id, row.target_id) for row in self.redirects])

    def _read_ue5_end(self, reader: Reader) -> None:
        if self.version >= HeaderVersion.OPTIONAL_SEGMENTS:
            self.optional_entries = StoreEntries(reader, self.version)
        self.names = list(NameBatch.read(reader, MAX_ENTRIES).texts)
        self.localized = [LocalizedPackage(*row) for row in reader.rows(_LOCALIZED, MAX_ENTRIES)]
        self.redirects = [Redirect(*row) for row in reader.rows(_REDIRECT, MAX_ENTRIES)]
        if self.version >= HeaderVersion.SOFT_REFERENCES_OFFSET:
            _, size = reader.unpack(_PLACE)
            self.soft_references = reader.take(size)
        elif self.version >= HeaderVersion.SOFT_REFERENCES:
            start = reader.position
            if reader.u32():
                reader.skip(U64.size * reader.count(U64.size))
                reader.skip(reader.count(1))
            self.soft_references = reader.data[start : reader.position]

    def _write_ue5_end(self, writer: Writer) -> None:
        if self.version >= HeaderVersion.OPTIONAL_SEGMENTS:
            write_entries(writer, self.optional_entries, self.version)
        writer += NameBatch().holding(self.names).pack()
        writer += pack_rows(_LOCALIZED, self.localized)
        writer += pack_rows(_REDIRECT, self.redirects)
        if self.version >= HeaderVersion.SOFT_REFERENCES_OFFSET:
            writer.pack(_PLACE, len(writer) + _PLACE.size, len(self.soft_references))
        if self.version >= HeaderVersion.SOFT_REFERENCES:
            writer += self.soft_references


def header_chunk_id(archive: Archive) -> bytes | None:
    """Return the id of a container's header chunk. Paks, `global.utoc` and some patches have none."""
    if archive.container_id is None:
        return None
    ids = (make_chunk_id(archive.container_id, ChunkType.CONTAINER_HEADER, ue4=ue4) for ue4 in (False, True))
    return next((chunk_id for chunk_id in ids if archive.find_chunk(chunk_id) is not None), None)


def has_ue4_types(archive: Archive) -> bool:
    """Tell how a container numbers its chunk types. One mod tool writes UE5's into a toc of UE4."""
    if chunk_id := header_chunk_id(archive):
        return ChunkId.unpack(chunk_id).type_number == ChunkType.CONTAINER_HEADER.in_ue4
    return archive.toc_version is not None and archive.toc_version < TocVersion.HASH_OVERFLOW


def read_container_header(archive: Archive) -> ContainerHeader | None:
    chunk_id = header_chunk_id(archive)
    data = archive.read_chunk(chunk_id) if chunk_id else None
    return None if data is None else ContainerHeader.parse(data)


def _read_version(reader: Reader) -> HeaderVersion:
    if not reader.data.startswith(_MAGIC):
        return HeaderVersion.UE4
    reader.skip(len(_MAGIC))
    number = reader.u32()
    if not HeaderVersion.UE4 < number <= max(HeaderVersion):
        raise UnsupportedError(
            f"the container header has version {number}, and pakfs knows 1 to {max(HeaderVersion):d};"
            " update pakfs"
        )
    return HeaderVersion(number)


def new_header(
    version: HeaderVersion,
    container_id: int,
    entries: Mapping[int, StoreEntry],
    package_names: Iterable[str] = (),
) -> ContainerHeader:
    """Make a header as the engine would. Of `package_names`, only those under `L10N/` matter."""
    header = ContainerHeader(version, container_id, {key: entries[key] for key in sorted(entries)})
    cultures: dict[str, list[Redirect]] = {}
    sources: dict[int, str] = {}
    for match in filter(None, map(LOCALIZED_NAME.fullmatch, sorted(set(package_names)))):
        root, culture, rest = match.groups()
        source_id = name_id(root + rest)
        sources.setdefault(source_id, root + rest)
        cultures.setdefault(culture, []).append(Redirect(source_id, name_id(match[0])))
    if version <= HeaderVersion.UE4:
        header.cultures = [Culture(*item) for item in cultures.items()]
        return header
    names: dict[str, int] = {}
    for source_id, source in sources.items():
        text, number = split_number(source)
        index = names.setdefault(text, len(names))
        header.localized.append(LocalizedPackage(source_id, index | _CONTAINER_NAME, number))
    header.names = list(names)
    return header

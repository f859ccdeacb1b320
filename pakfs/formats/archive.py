"""What a format tells the layers above: its entries, where their blocks lie, how to check them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from pakfs.formats.iostore.toc import TocVersion
from pakfs.formats.pak.version import PakVersion
from pakfs.keys import KeyRing
from pakfs.keys.cipher import Cipher
from pakfs.support.errors import PakError
from pakfs.support.storage import Storage
from pakfs.unreal.engine import Engine

# In place of a size in `Archive.files`.
DELETED = -1
DAMAGED = -2

STORED = ""  # the method of a block that is not compressed
Columns = tuple[Sequence[str], Sequence[int], Sequence[int]]  # the names, sizes and refs of some files


class Block(NamedTuple):
    """The unit of compression and encryption."""

    storage: Storage
    position: int
    stored_size: int  # without cipher padding
    size: int
    method: str
    counter: bytes  # for AES-CTR; else empty


class HashKind(Enum):
    SHA1_OF_STORED = "SHA-1 of the stored bytes"
    SHA1 = "SHA-1"
    BLAKE3 = "BLAKE3"


class Layout(ABC):
    """Where one file lies. Its byte p is in block `(lead + p) // block_size`."""

    size: int
    block_size: int
    count: int
    encrypted: bool
    digest: bytes  # empty if the archive has none
    hash_kinds: tuple[HashKind, ...]  # what the digest may be, the likeliest first
    stored_span: tuple[Storage, int, int] | None = None  # the place and length of a pak's payload
    lead = 0  # bytes of the first block that belong to the chunk before
    cipher: Callable[[], Cipher]  # for an encrypted file; it raises DecryptionError if no key fits

    @abstractmethod
    def blocks(self, first: int, stop: int) -> list[Block]: ...


class Listing(NamedTuple):
    """The files of one directory, not parsed yet. `start` tells the format where they are."""

    directory: str
    files: int
    may_delete: bool  # false only if none of them is a delete record
    start: int


class Packing(NamedTuple):
    stored_size: int
    method: str
    encrypted: bool


@dataclass(frozen=True, slots=True)
class Facts:
    """What an archive says of itself without a key."""

    format: str
    version: str
    engine: str
    methods: tuple[str, ...]
    encrypted_index: bool
    cipher: str
    key_guid: str | None
    chunk: int | None
    index_sha1: str | None
    index_covers_contents: bool


class Unchecked(NamedTuple):
    """A part of an archive that `check` could not test."""

    what: str


class Archive(ABC):
    """One pak or container. Making it reads the footer or header; `load` reads the index.

    A `ref` is the format's own number for an entry. Errors leave the archive's name to the caller.
    The defaults are those of a format with no index, keys, codecs, hashes or chunks.
    """

    storage: Storage
    facts: Facts
    engines: Sequence[Engine]  # the releases that its version suggests, oldest first
    pak_version: PakVersion | None = None
    toc_version: TocVersion | None = None
    container_id: int | None = None  # `FIoContainerId`
    mount_point: str | None = None  # a container with no paths has none
    listings: list[Listing]
    unnamed = 0  # entries whose names the archive does not hold
    missing: Sequence[PakError] = ()  # a line for each of its data files that is not there

    @property
    def path(self) -> str:
        return self.storage.path

    @property
    def is_loose(self) -> bool:
        """Whether it is files on disk, which say nothing of the versions and forms that a game loads."""
        return self.facts.format == "loose"

    @property
    def disk_size(self) -> int:
        return sum(storage.size for storage in self.storages())

    @property
    def quirks(self) -> Sequence[str]:
        """A short sentence for each way in which the loaded archive is not as the engine writes them."""
        return ()

    def storages(self) -> list[Storage]:
        return [self.storage]

    def load(self, keys: KeyRing) -> None:  # noqa: B027
        """Read the index."""

    @abstractmethod
    def columns(self, listing: Listing) -> Columns:
        """Return the names, sizes (or DELETED or DAMAGED) and refs of a directory's files. Never fails."""

    def files(self, listing: Listing) -> Iterator[tuple[str, int, int]]:
        """Yield each file's name, size and ref."""
        return zip(*self.columns(listing), strict=True)

    def entries(self) -> Iterator[tuple[str, int, int]]:
        """Yield the path under the mount point, the size and the ref of every entry."""
        for listing in self.listings:
            for name, size, ref in self.files(listing):
                yield listing.directory + name, size, ref

    @abstractmethod
    def layout(self, ref: int) -> Layout: ...

    @abstractmethod
    def packing(self, ref: int) -> Packing: ...

    def digest(self, ref: int) -> bytes:
        """Return the entry's stored hash without reading its data; empty if it has none."""
        return b""

    def prepare_reads(self) -> None:  # noqa: B027
        """Choose the key and do whatever else each forked worker would repeat. Failures are left to reads."""

    def obstacles(self) -> Iterator[PakError]:
        """Yield an error for each missing key or codec that files need, judging by a sample of them."""
        return iter(())

    def check(self) -> Iterator[PakError | Unchecked]:
        """Check all but the entries' data: that the indexes, records and signature table agree."""
        return iter(())

    def likely_methods(self) -> set[str]:
        """Return the compression methods in use, judging by a sample of the files."""
        return set(self.facts.methods)

    def pathless(self) -> list[tuple[str, int]]:
        """Return the label and ref of each entry that is left out of the tree."""
        return []

    def chunk_id(self, ref: int) -> bytes | None:
        """Return an entry's `FIoChunkId`, 12 bytes. A pak's entries have none."""
        return None

    def chunk_ids(self) -> list[bytes]:
        """Return every chunk's id, indexed by ref."""
        return []

    def find_chunk(self, chunk_id: bytes) -> int | None:
        """Return the ref of the chunk with this id."""
        return None

    def read_chunk(self, chunk_id: bytes) -> bytes | None:
        """Return the whole of the chunk with this id."""
        return None

    def close(self) -> None:
        for storage in self.storages():
            storage.close()

"""The index of version 10 and later: encoded entries, a path-hash region and a directory index."""

import struct
from array import array
from collections.abc import Iterator

from pakfs.formats.archive import DAMAGED, DELETED, Columns, Listing
from pakfs.formats.pak.directories import DELETE_LOCATIONS, FlatDirectories, read_directories
from pakfs.formats.pak.entry import (
    PakEntry,
    PlainForm,
    encoded_length,
    encoded_size,
    read_encoded,
    usual_sizes,
)
from pakfs.formats.pak.footer import Footer
from pakfs.formats.pak.index import NOT_UNDERSTOOD, Index, IndexReader
from pakfs.formats.pak.pathhash import PathHasher
from pakfs.formats.pak.regions import Region, read_region
from pakfs.formats.pak.version import PakVersion
from pakfs.keys.cipher import IV_SIZE, Cipher, Mode
from pakfs.support.errors import CorruptError, PakError, UnsupportedError
from pakfs.support.limits import MAX_ENTRIES
from pakfs.support.storage import Storage
from pakfs.unreal.binary import Reader

UNNAMED_FOLDER = "_unnamed/"
REGION = struct.Struct("<qq20s")
HASH_ITEM = struct.Struct("<Qi")
_UNNAMED = -1  # as the start of a listing


class SplitIndex(Index):
    """An index in regions. A ref is an offset into the encoded entries, or -1 - n for plain record n."""

    def __init__(self, data: bytes, storage: Storage, footer: Footer, cipher: Cipher | None) -> None:
        self._data = data
        self._storage = storage
        self._cipher = cipher
        self._version = footer.version
        self.form = PlainForm(footer.version)
        self._has_ivs = footer.mode is Mode.CTR
        self._index_offset = footer.index_offset
        reader = IndexReader(data, "the index")
        self.mount_point = reader.string()
        self._count = reader.i32()
        if not 0 <= self._count <= MAX_ENTRIES:
            raise CorruptError(f"the index claims {self._count} entries; the limit is {MAX_ENTRIES}")
        seed = reader.u64()
        self._hashers = [PathHasher(seed)]
        # Mod tools write version 10 with the later hash, and a game's own number does not say which it has.
        if footer.version == PakVersion.SPLIT_INDEX or footer.number != footer.version.number:
            self._hashers.append(PathHasher(seed, swapped=True))
        self._hash_region = self._region(reader, "the path-hash index", footer.ivs[1], footer.index_end)
        follows = footer.index_end + (self._hash_region.size if self._hash_region else 0)
        directory_region = self._region(reader, "the directory index", footer.ivs[2], follows)
        self._encoded_size = reader.i32()
        self._encoded_at = reader.skip(self._encoded_size)
        self._plain_at = array("I")
        plain_deletes = False
        for _ in range(reader.count(self.form.head.size, MAX_ENTRIES)):
            self._plain_at.append(reader.position)
            plain_deletes |= self.form.skip(reader) == DELETED
        self._ivs_at = reader.position
        self._used_up = reader.is_used_up(cipher is not None) or (self._has_ivs and bool(self._plain_at))
        self._read_names(directory_region)
        if plain_deletes:
            self.listings = [listing._replace(may_delete=True) for listing in self.listings]

    def _region(self, reader: Reader, name: str, iv: bytes, usual_offset: int) -> Region | None:
        if not (present := reader.u32()):
            return None
        offset, size, digest = reader.unpack(REGION)
        if offset == -1:
            return None
        # Reading a region can show damage only if it is certain that these bytes describe one.
        inside = 0 <= offset <= offset + size <= self._storage.size
        if offset != usual_offset and not (inside and present == 1):
            raise reader.malformed(f"puts {name} outside the file")
        return Region(name, offset, size, digest, iv)

    def is_exact(self, thorough: bool) -> bool:
        return self._used_up and self._directories.names_fit_version(thorough)

    def entries_are_evident(self) -> bool:
        """Tell whether the second encoded entry, or the index, starts where the first one's data ends."""
        try:
            first = self.record(0)
            second = encoded_length(self._data, self._encoded_at, first)
            following = (
                self._index_offset if second == self._encoded_size else self.record(second, False).offset
            )
        except CorruptError:
            return False
        return self.form.end_of(first) == following

    def _read_names(self, region: Region | None) -> None:
        pruned = self._read_hash_region()[1] if self._hash_region else None
        if region:
            del pruned  # read only to check its hash; free it before reading the next region
            reader = IndexReader(read_region(self._storage, region, self._cipher), region.name)
        elif pruned and pruned.remaining >= 4:
            reader = pruned
        else:
            reader = IndexReader(bytes(4), "the index")
        self._directories = read_directories(reader, self._version)
        is_flat = isinstance(self._directories, FlatDirectories)
        self.has_usual_form = is_flat or not region or self._version < PakVersion.FLAT_DIRECTORIES
        self._used_up &= reader.is_used_up(self._cipher is not None)
        self.listings = list(self._directories.listings)
        self._unnamed: list[tuple[str, int]] = []
        if self._hash_region and sum(listing.files for listing in self.listings) < self._count:
            self._unnamed = self._without_names()
        self.unnamed_deletes = sum(location in DELETE_LOCATIONS for _, location in self._unnamed)
        self.unnamed = len(self._unnamed) - self.unnamed_deletes
        if self._unnamed:
            self.listings.append(
                Listing(UNNAMED_FOLDER, len(self._unnamed), self.unnamed_deletes > 0, _UNNAMED)
            )
        holds_data = (
            self._encoded_size or self._plain_at or (region and (self._count or reader.remaining > 15))
        )
        if holds_data and not self.listings:
            raise UnsupportedError(NOT_UNDERSTOOD)

    def _without_names(self) -> list[tuple[str, int]]:
        """Return the path hash, as a name, and the location of each entry that no directory lists."""
        table = self._hash_table()
        locations = set()
        for directory, name, location in self._named():
            if location in DELETE_LOCATIONS:  # these all have the same location
                for path_hash in self._hashes_of(directory, name):
                    table.pop(path_hash, None)
            else:
                locations.add(location)
        return [(f"{path_hash:016x}", place) for path_hash, place in table.items() if place not in locations]

    def _named(self) -> Iterator[tuple[str, str, int]]:
        for listing in self._directories.listings:
            for name, location in zip(*self._directories.names(listing), strict=True):
                yield listing.directory, name, location

    def _hashes_of(self, directory: str, name: str) -> Iterator[int]:
        """Yield each hash that some packer gives this path."""
        return (
            hasher.within(*spelling) for spelling in _spellings(directory, name) for hasher in self._hashers
        )

    def _read_hash_region(self) -> tuple[slice, IndexReader]:
        """Return where the table lies, and a reader at the pruned directory index after it."""
        assert self._hash_region
        reader = IndexReader(
            read_region(self._storage, self._hash_region, self._cipher), self._hash_region.name
        )
        start = reader.skip(HASH_ITEM.size * reader.leading_count(HASH_ITEM.size, MAX_ENTRIES))
        return slice(start, reader.position), reader

    def _hash_table(self) -> dict[int, int]:
        table, reader = self._read_hash_region()
        return dict(HASH_ITEM.iter_unpack(reader.data[table]))

    def columns(self, listing: Listing) -> Columns:
        if listing.start == _UNNAMED:
            names, locations = zip(*self._unnamed, strict=True)
            return names, list(map(self._size, locations)), locations
        named, places = self._directories.names(listing)
        is_encoded = min(places) >= 0 and max(places) < self._encoded_size
        sizes = usual_sizes(memoryview(self._data)[self._encoded_at :], places) if is_encoded else None
        return named, sizes or list(map(self._size, places)), places

    def _size(self, location: int) -> int:
        if 0 <= location < self._encoded_size:
            try:
                return encoded_size(self._data, self._encoded_at + location)
            except struct.error:
                return DAMAGED
        if location in DELETE_LOCATIONS:
            return DELETED
        if not 0 < -location <= len(self._plain_at):
            return DAMAGED
        return self.form.skip(Reader(self._data, "the index", self._plain_at[-location - 1]))

    def record(self, ref: int, blocks: bool = True) -> PakEntry:
        if 0 <= ref < self._encoded_size:
            try:
                return read_encoded(self._data, self._encoded_at + ref, self._has_ivs, blocks)
            except struct.error:
                raise CorruptError("its index entry is cut short; the pak is damaged") from None
        number = -ref - 1
        if not 0 <= number < len(self._plain_at):
            raise CorruptError("the directory index points at no entry; the pak is damaged")
        record = self.form.read(Reader(self._data, "the index", self._plain_at[number]), None, blocks)
        if self._has_ivs and record.encrypted:
            record.iv = Reader(self._data, "the index", self._ivs_at + IV_SIZE * number).take(IV_SIZE)
        return record

    def check(self) -> Iterator[PakError]:
        named = list(self._named())
        listed = len(named)
        deletes = sum(location in DELETE_LOCATIONS for _, _, location in named)
        # It is not known whether every packer counts delete records.
        if self._count not in (listed, listed - deletes) and not self._unnamed:
            yield CorruptError(f"the index counts {self._count} entries, but its directories list {listed}")
        if self._hash_region:
            yield from self._check_hashes(self._hash_table(), named, "the path-hash index")
        if isinstance(self._directories, FlatDirectories) and (table := self._directories.hash_table()):
            yield from self._check_hashes(table, named, "the directory index's hash table")

    def _check_hashes(
        self, table: dict[int, int], named: list[tuple[str, str, int]], what: str
    ) -> Iterator[PakError]:
        for directory, name, location in named:
            places = map(table.get, self._hashes_of(directory, name))
            expected = DELETE_LOCATIONS if location in DELETE_LOCATIONS else (location,)
            if not any(place in expected for place in places):
                cause = f"{what} does not lead to this entry, so a game may not find it"
                yield CorruptError(f"{directory}{name}: {cause}")
        if len(table) > len(named) and not self._unnamed and len(named) >= self._count:
            yield CorruptError(f"{what} has {len(table)} entries, but the directories list {len(named)}")


def _spellings(directory: str, name: str) -> Iterator[tuple[str, str]]:
    """Yield a path as each packer hashes it: they differ on a leading slash, and on case beyond ASCII."""
    yield directory, name
    yield directory.lower(), name.lower()
    yield (bare := directory.lstrip("/")), name if bare else name.lstrip("/")
    yield "/" + directory, name

"""What the loader knows of each package before it reads it: the store entries of a container header."""

import struct
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import cached_property
from itertools import count, islice
from operator import lt
from typing import NamedTuple

from pakfs.support.limits import MAX_ENTRIES
from pakfs.unreal.binary import U64, Reader, Writer

_SHADER_HASH_SIZE = 20


class HeaderVersion(IntEnum):
    """`EIoContainerHeaderVersion`. UE4 stores none, and some of its games have shorter store entries."""

    UE4_SHORT = -1
    UE4 = 0
    LOCALIZED_PACKAGES = 1
    OPTIONAL_SEGMENTS = 2
    NO_EXPORT_COUNTS = 3
    SOFT_REFERENCES = 4
    SOFT_REFERENCES_OFFSET = 5


class StoreEntry(NamedTuple):
    """`FFilePackageStoreEntry`. A field that a header version lacks is read as 0 and is not written."""

    imported_packages: tuple[int, ...] = ()  # in UE5 the package refers to them by position
    shader_map_hashes: tuple[bytes, ...] = ()
    export_count: int = 0
    export_bundle_count: int = 0
    size: int = 0
    load_order: int = 0


class _Record:
    """The fixed part of an entry: some numbers, then a count and a distance for each of its lists."""

    def __init__(self, form: str, numbers: tuple[str, ...], item_sizes: tuple[int, ...]) -> None:
        self.head = struct.Struct("<" + form)
        self.numbers = numbers
        self.size = self.head.size + _VIEW.size * len(item_sizes)
        self.views = {self.head.size + _VIEW.size * at: size for at, size in enumerate(item_sizes)}

    def table_size(self, table: bytes, entries: int) -> int:
        """Return the size of that many records with the lists that they claim."""
        fixed = entries * self.size
        if fixed > len(table):
            return fixed
        words = memoryview(table)[:fixed].cast("I")
        return fixed + sum(size * sum(words[at // 4 :: self.size // 4]) for at, size in self.views.items())


_VIEW = struct.Struct("<II")  # the distance counts from the view's own first byte
_COUNTS = ("export_count", "export_bundle_count")
_BOTH_LISTS = (U64.size, _SHADER_HASH_SIZE)
_RECORDS = {
    HeaderVersion.UE4_SHORT: _Record("ii", _COUNTS, (U64.size,)),
    HeaderVersion.UE4: _Record("QiiI4x", ("size", *_COUNTS, "load_order"), (U64.size,)),
    HeaderVersion.LOCALIZED_PACKAGES: _Record("ii", _COUNTS, _BOTH_LISTS),
    HeaderVersion.NO_EXPORT_COUNTS: _Record("", (), _BOTH_LISTS),
}


def _record_of(version: HeaderVersion) -> _Record:
    return _RECORDS[max(since for since in _RECORDS if since <= version)]


def stored_numbers(version: HeaderVersion) -> tuple[str, ...]:
    """Return the names of those fields of `StoreEntry`, other than lists, that a version has."""
    return _record_of(version).numbers


class StoreEntries(Mapping[int, StoreEntry]):
    """The entries by package id. Each stays packed until it is asked for."""

    def __init__(self, reader: Reader, version: HeaderVersion) -> None:
        """Read the entries. For UE4, `self.version` is the form in which records and lists add up."""
        self._ids = array("Q", reader.array(U64.size, MAX_ENTRIES))
        self._table = reader.array(1)
        self._what = reader.what
        ue4 = version <= HeaderVersion.UE4
        for self.version in (HeaderVersion.UE4, HeaderVersion.UE4_SHORT) if ue4 else (version,):
            self._record = _record_of(self.version)
            spare = len(self._table) - self._record.table_size(self._table, len(self._ids))
            if spare == 0 or (spare > 0 and not ue4):
                return
        raise reader.malformed("has store entries that do not add up to their size")

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[int]:
        return iter(self._ids)

    def __getitem__(self, package_id: int) -> StoreEntry:
        number = bisect_left(self._ids, package_id)
        if number == len(self._ids) or self._ids[number] != package_id:
            number = self._numbers_if_unsorted[package_id]
        record = self._record
        start = number * record.size
        numbers = dict(zip(record.numbers, record.head.unpack_from(self._table, start), strict=True))
        imports, *shaders = (self._list(start + at, size) for at, size in record.views.items())
        hashes = (data[at : at + 20] for data in shaders for at in range(0, len(data), _SHADER_HASH_SIZE))
        return StoreEntry(tuple(array("Q", imports)), tuple(hashes), **numbers)

    @cached_property
    def _numbers_if_unsorted(self) -> dict[int, int]:
        """The engine sorts the ids, but mod tools need not."""
        return {} if all(map(lt, self._ids, islice(self._ids, 1, None))) else dict(zip(self._ids, count()))

    def _list(self, view_at: int, item_size: int) -> bytes:
        items, distance = _VIEW.unpack_from(self._table, view_at)
        return Reader(self._table, self._what, view_at + distance).take(items * item_size) if items else b""


def write_entries(writer: Writer, entries: Mapping[int, StoreEntry], version: HeaderVersion) -> None:
    """Write the ids and the entries, in the mapping's order."""
    record = _record_of(version)
    records, lists = bytearray(), bytearray()
    fixed = len(entries) * record.size
    for entry in entries.values():
        if record.numbers:
            records += record.head.pack(*[getattr(entry, name) for name in record.numbers])
        imports, hashes = entry.imported_packages, entry.shader_map_hashes
        records += _VIEW.pack(len(imports), fixed + len(lists) - len(records) if imports else 0)
        lists += array("Q", imports)
        if version > HeaderVersion.UE4:
            records += _VIEW.pack(len(hashes), fixed + len(lists) - len(records) if hashes else 0)
            lists += b"".join(hashes)
    writer.i32(len(entries))
    writer += array("Q", entries).tobytes()
    writer.i32(fixed + len(lists))
    writer += records + lists

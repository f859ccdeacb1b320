"""Read and write a `.locres` (`FTextLocalizationResource`), versions 0 to 3.

Names and hashes are carried over as stored and never computed: the hash function differs between
releases that share a version number.
"""

import struct
from collections import Counter
from typing import NamedTuple

from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import I64, Reader, Writer, pack_string

MAGIC = bytes.fromhex("0e147475674a03fc4a15909dc3377f1b")
LEGACY, COMPACT, OPTIMIZED, LATEST = 0, 1, 2, 3  # 1 brought the table of texts, 2 the hashes of names
_HEADER = struct.Struct("<16sBq")  # magic, version, position of the table
HEAD_BYTES = _HEADER.size  # what `is_locres` needs
_NO_TABLE = -1
MAX_BYTES = 256 << 20
MAX_ENTRIES = 2_000_000
MAX_CHARACTERS = 128 << 20  # entries share texts and namespaces, so a small file could spell out gigabytes


class StoredString(NamedTuple):
    """An `FString` with its bytes, since one text can be stored in several ways."""

    text: str
    stored: bytes

    @classmethod
    def of(cls, text: str) -> "StoredString":
        return cls(text, pack_string(text))


class TextKey(NamedTuple):
    """A namespace or a key (`FTextKey`)."""

    text: str
    stored: bytes
    hash: bytes  # empty before version 2


class LocEntry(NamedTuple):
    key: TextKey
    source_hash: int  # of the text in the game's own language, so an edit leaves it alone
    translation: StoredString


class Namespace(NamedTuple):
    name: TextKey
    entries: list[LocEntry]  # real files repeat keys


class Locres(NamedTuple):
    version: int
    namespaces: list[Namespace]


def is_locres(head: bytes, size: int) -> bool:
    """Tell from the first `HEAD_BYTES` of a file whether `read_locres` may take it."""
    if not 4 <= size <= MAX_BYTES:
        return False
    if head.startswith(MAGIC):
        if len(head) < _HEADER.size:
            return False
        _, version, table = _HEADER.unpack_from(head)
        table_fits = table == _NO_TABLE or _HEADER.size < table <= size - 4
        return bool(COMPACT <= version <= LATEST and table_fits)
    namespaces = int.from_bytes(head[:4], "little")
    first_name = abs(int.from_bytes(head[4:8], "little", signed=True))
    return 4 + 8 * namespaces + first_name <= size if namespaces else size == 4


def read_locres(data: bytes) -> Locres:
    if len(data) > MAX_BYTES:
        raise CorruptError(f"the .locres is larger than the limit of {MAX_BYTES >> 20} MiB")
    reader = Reader(data, "the .locres")
    version, end = LEGACY, len(data)
    table: list[StoredString] = []
    if data.startswith(MAGIC):
        _, version, position = reader.unpack(_HEADER)
        if not COMPACT <= version <= LATEST:
            raise UnsupportedError(f"the .locres has version {version}; pakfs reads 0 to {LATEST}")
        if position != _NO_TABLE:
            table, end = _read_table(data, position, version), position
        if version >= OPTIMIZED:
            reader.skip(4)  # the number of entries
    namespaces = _read_namespaces(reader, version, table)
    if reader.position != end:
        raise reader.malformed("has entries that do not end where they should")
    return Locres(version, namespaces)


def _read_table(data: bytes, position: int, version: int) -> list[StoredString]:
    reader = Reader(data, "the table of texts in the .locres")
    reader.skip(position)
    table = []
    for _ in range(reader.count(4, MAX_ENTRIES)):
        table.append(_read_string(reader))
        if version >= OPTIMIZED:
            reader.skip(4)  # the number of uses
    if reader.remaining:
        raise reader.malformed("does not end where the file does")
    return table


def _read_namespaces(reader: Reader, version: int, table: list[StoredString]) -> list[Namespace]:
    namespaces = []
    total = characters = 0
    for _ in range(reader.count(8, MAX_ENTRIES)):
        name, count = _read_name(reader, version), reader.count(12)
        total += count
        if total > MAX_ENTRIES:
            raise CorruptError(f"the .locres has more entries than the limit of {MAX_ENTRIES}")
        entries = [_read_entry(reader, version, table) for _ in range(count)]
        characters += count * len(name.text) + sum(len(entry.translation.text) for entry in entries)
        if characters > MAX_CHARACTERS:
            raise CorruptError(f"the .locres has more text than the limit of {MAX_CHARACTERS} characters")
        namespaces.append(Namespace(name, entries))
    return namespaces


def _read_entry(reader: Reader, version: int, table: list[StoredString]) -> LocEntry:
    key, source_hash = _read_name(reader, version), reader.u32()
    if version == LEGACY:
        return LocEntry(key, source_hash, _read_string(reader))
    row = reader.i32()
    if not 0 <= row < len(table):
        raise reader.malformed(f"refers to text {row} of {len(table)}")
    return LocEntry(key, source_hash, table[row])


def _read_name(reader: Reader, version: int) -> TextKey:
    hashed = reader.take(4) if version >= OPTIMIZED else b""
    return TextKey(*_read_string(reader), hashed)


def _read_string(reader: Reader) -> StoredString:
    start = reader.position
    text = reader.string()
    return StoredString(text, reader.data[start : reader.position])


def write_locres(locres: Locres) -> bytes:
    """Encode a `.locres`. From version 2, each name must carry the hash that this version gives it."""
    hashed = locres.version >= OPTIMIZED
    uses = Counter(entry.translation.stored for space in locres.namespaces for entry in space.entries)
    rows = {stored: row for row, stored in enumerate(uses)}
    out = Writer()

    def write_name(name: TextKey) -> None:
        out.extend(name.hash + name.stored if hashed else name.stored)

    if locres.version != LEGACY:
        out.pack(_HEADER, MAGIC, locres.version, _NO_TABLE)
    if hashed:
        out.u32(uses.total())
    out.u32(len(locres.namespaces))
    for space in locres.namespaces:
        write_name(space.name)
        out.u32(len(space.entries))
        for entry in space.entries:
            write_name(entry.key)
            out.u32(entry.source_hash)
            if locres.version == LEGACY:
                out.extend(entry.translation.stored)
            else:
                out.i32(rows[entry.translation.stored])
    if locres.version != LEGACY:
        I64.pack_into(out, _HEADER.size - I64.size, len(out))
        out.i32(len(uses))
        for stored, count in uses.items():
            out.extend(stored)
            if hashed:
                out.i32(count)
    return bytes(out)

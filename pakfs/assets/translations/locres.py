"""Read and write a `.locres` (`FTextLocalizationResource`), versions 0 to 3."""

import io
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import I32, U32, Reader, pack_string
from pakfs.unreal.hashes import city_hash64, text_crc32

MAGIC = bytes.fromhex("0e147475674a03fc4a15909dc3377f1b")
LEGACY, COMPACT, OPTIMIZED, LATEST = 0, 1, 2, 3  # 1 brought the table of texts, 2 the hashes of names
_HEADER = struct.Struct("<16sBq")  # magic, version, position of the table
HEAD_BYTES = _HEADER.size  # what `check_head` needs
_NO_TABLE = -1
_HASH_AND_LENGTH = _HASH_AND_ROW = struct.Struct("<Ii")
_MASK_32, _MASK_64 = (1 << 32) - 1, (1 << 64) - 1
MAX_BYTES = 256 << 20
MAX_ENTRIES = 2_000_000
MAX_CHARACTERS = 128 << 20  # entries share texts and namespaces, so a small file could spell out gigabytes

NameHash = Callable[[str], int]


class _OddString(str):
    """A string that is stored otherwise than `pack_string` would store it, such as ASCII as UTF-16."""

    __slots__ = ("stored",)
    stored: bytes


class LocEntry(NamedTuple):
    key: str
    key_hash: int  # 0 before version 2
    source_hash: int  # `text_crc32` of the source text; the game ignores the entry if that has changed
    text: str


class Namespace(NamedTuple):
    name: str
    name_hash: int
    entries: list[LocEntry]  # real files repeat keys


class Locres(NamedTuple):
    version: int
    namespaces: list[Namespace]

    def entries(self) -> Iterator[LocEntry]:
        return (entry for space in self.namespaces for entry in space.entries)


def city_name_hash(name: str) -> int:
    """Hash a namespace or key as version 3 does up to UE 5.8."""
    value = _city(name)
    return value + 23 * (value >> 32) & _MASK_32


def mixed_name_hash(name: str) -> int:
    """Hash a namespace or key as version 3 does from UE 6.0: CityHash64, then MurmurHash3's finaliser."""
    value = _city(name)
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        value = (value ^ value >> 33) * factor & _MASK_64
    return (value ^ value >> 33) & _MASK_32


def _city(name: str) -> int:
    return city_hash64(name.encode("utf-16-le", "surrogatepass")) if name else 0


def name_hash_of(locres: Locres) -> NameHash | None:
    """Return the function that gave a file's first key its hash; None if there is no key or none fits."""
    entry = next((entry for entry in locres.entries() if entry.key), None)
    functions = (city_name_hash, mixed_name_hash, text_crc32)
    return entry and next((hasher for hasher in functions if hasher(entry.key) == entry.key_hash), None)


def check_head(head: bytes, size: int) -> None:
    """Raise the reason if a file's size or its first `HEAD_BYTES` show that it cannot be read."""
    if size > MAX_BYTES:
        raise CorruptError(f"the .locres is larger than the limit of {MAX_BYTES >> 20} MiB")
    if head.startswith(MAGIC):
        _, version, table = Reader(head, "the .locres").unpack(_HEADER)
        if not COMPACT <= version <= LATEST:
            raise UnsupportedError(f"the .locres has version {version}, and pakfs reads 0 to {LATEST}")
        fits = table == _NO_TABLE or _HEADER.size < table <= size - 4
    else:
        namespaces = int.from_bytes(head[:4], "little")
        first_name = abs(int.from_bytes(head[4:8], "little", signed=True))
        fits = 4 + 8 * namespaces + first_name <= size if namespaces else size == 4
    if not fits:
        raise CorruptError("the .locres is damaged or encrypted, or has the game's own layout")


def read_locres(data: bytes) -> Locres:
    check_head(data[:HEAD_BYTES], len(data))
    reader = Reader(data, "the .locres")
    version, end = LEGACY, len(data)
    table: list[str] = []
    try:
        if data.startswith(MAGIC):
            _, version, position = reader.unpack(_HEADER)
            if position != _NO_TABLE:
                table, end = _read_table(data, position, version), position
            reader.skip(4 * (version >= OPTIMIZED))  # the number of entries
        namespaces = _read_namespaces(reader, version, table)
    except struct.error:
        raise reader.malformed() from None
    if reader.position != end:
        raise reader.malformed("has entries that do not end where they should")
    return Locres(version, namespaces)


def _read_table(data: bytes, position: int, version: int) -> list[str]:
    reader = Reader(data, "the table of texts in the .locres", position)
    count, gap = reader.count(4, MAX_ENTRIES), 4 * (version >= OPTIMIZED)  # the number of uses follows each
    table, at = [], reader.position
    for _ in range(count):
        text, at = _string_at(data, at)
        table.append(text)
        at += gap
    if at != len(data):
        raise reader.malformed("does not end where the file does")
    return table


def _read_namespaces(reader: Reader, version: int, table: list[str]) -> list[Namespace]:
    namespaces = []
    total = characters = 0
    for _ in range(reader.count(8, MAX_ENTRIES)):
        name_hash = reader.u32() if version >= OPTIMIZED else 0
        name, reader.position = _string_at(reader.data, reader.position)
        count = reader.count(12)
        total += count
        if total > MAX_ENTRIES:
            raise CorruptError(f"the .locres has more entries than the limit of {MAX_ENTRIES}")
        entries = _read_entries(reader, count, version, table)
        characters += count * len(name) + sum([len(entry.text) for entry in entries])
        if characters > MAX_CHARACTERS:
            raise CorruptError(f"the .locres has more text than the limit of {MAX_CHARACTERS} characters")
        namespaces.append(Namespace(name, name_hash, entries))
    return namespaces


def _read_entries(reader: Reader, count: int, version: int, table: list[str]) -> list[LocEntry]:
    # A file can have a million entries, so this loop avoids the methods of `Reader`, and most calls.
    data, at, rows = reader.data, reader.position, range(len(table))
    read_head, read_tail, make = _HASH_AND_LENGTH.unpack_from, _HASH_AND_ROW.unpack_from, tuple.__new__
    entries = []
    for _ in range(count):
        key_hash, length = read_head(data, at) if version >= OPTIMIZED else (0, 0)
        end = at + 8 + length
        if length > 0 and (raw := data[at + 8 : end]).isascii() and raw[-1:] == b"\0":
            key, at = raw[:-1].decode(), end
        else:
            key, at = _string_at(data, at + 4 * (version >= OPTIMIZED))
        source_hash, row = read_tail(data, at)
        if version == LEGACY:
            text, at = _string_at(data, at + 4)
        elif row in rows:
            text, at = table[row], at + 8
        else:
            raise reader.malformed(f"refers to text {row} of {len(table)}")
        entries.append(make(LocEntry, (key, key_hash, source_hash, text)))
    reader.position = at
    return entries


def _string_at(data: bytes, at: int) -> tuple[str, int]:
    """Return the `FString` at a position, and where it ends."""
    (length,) = I32.unpack_from(data, at)
    end = at + 4 + length
    if length > 0 and end <= len(data) and not data[end - 1] and (raw := data[at + 4 : end - 1]).isascii():
        return raw.decode(), end
    reader = Reader(data, "the .locres", at)
    text, stored = reader.string(), data[at : reader.position]
    if pack_string(text) != stored:
        text = _OddString(text)
        text.stored = stored
    return text, reader.position


def _packed(text: str) -> bytes:
    return text.stored if type(text) is _OddString else pack_string(text)


def write_locres(locres: Locres) -> bytes:
    """Encode a `.locres`. A string that was read from one keeps its bytes."""
    hashed = locres.version >= OPTIMIZED
    rows: dict[str | bytes, int] = {}  # by the text, or by the bytes of one that is stored oddly
    total = sum(len(space.entries) for space in locres.namespaces)
    uses = [0] * total  # of each row
    out = io.BytesIO()  # which hands its bytes over with no copy
    if locres.version != LEGACY:
        out.seek(_HEADER.size)
    if hashed:
        out.write(U32.pack(total))
    out.write(U32.pack(len(locres.namespaces)))
    for name, name_hash, entries in locres.namespaces:
        out.write(U32.pack(name_hash) * hashed + _packed(name) + U32.pack(len(entries)))
        for key, key_hash, source_hash, text in entries:
            if locres.version == LEGACY:
                tail = U32.pack(source_hash) + _packed(text)
            else:
                row = rows.setdefault(text.stored if type(text) is _OddString else text, len(rows))
                uses[row] += 1
                tail = _HASH_AND_ROW.pack(source_hash, row)
            out.write(U32.pack(key_hash) * hashed + _packed(key) + tail)
    if locres.version != LEGACY:
        header = _HEADER.pack(MAGIC, locres.version, out.tell())
        out.write(I32.pack(len(rows)))
        for each, count in zip(rows, uses, strict=False):
            out.write((pack_string(each) if isinstance(each, str) else each) + I32.pack(count) * hashed)
        out.seek(0)
        out.write(header)
    return out.getvalue()

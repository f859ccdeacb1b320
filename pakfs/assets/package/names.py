"""A package's name map in its three stored forms, and the names (`FName`) that point into it."""

import itertools
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pakfs.assets.package.limits import MAX_EXPORT_NAME_TEXT, MAX_ITEMS, MAX_NAME_LENGTH, check_count, damaged
from pakfs.assets.source import EditError
from pakfs.unreal.binary import I32, U64, Reader, narrow_text, pack_string, wide_text
from pakfs.unreal.hashes import legacy_name_hashes, zen_name_hash
from pakfs.unreal.name_batch import HASH_ALGORITHM, split_number

HASH_MARKER = U64.pack(HASH_ALGORITHM)  # stored before the hashes
POSITION_BITS = 0x3FFF_FFFF  # of an `FMappedName`
_WIDE = 0x8000
_MOST_SEARCHED = 1 << 27  # bytes


def name_text(names: Sequence[str], position: int, number: int) -> str:
    if not 0 <= position < len(names):
        raise damaged(f"refers to name {position} of {len(names)}")
    return f"{names[position]}_{number - 1}" if number else names[position]


def check_export_names(names: Sequence[str], positions: Sequence[int]) -> None:
    if len(positions) * MAX_NAME_LENGTH > MAX_EXPORT_NAME_TEXT:
        total = sum(len(name_text(names, position & POSITION_BITS, 0)) for position in positions)
        if total > MAX_EXPORT_NAME_TEXT:
            raise damaged(f"has export names past the limit of {MAX_EXPORT_NAME_TEXT} characters in all")


class NameMapBuilder:
    """A name map that only grows, so that every position in it stays right."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = list(texts)
        self._positions = {text: position for position, text in reversed(list(enumerate(self.texts)))}

    def add(self, name: str, stored: tuple[int, int] | None = None) -> tuple[int, int]:
        """Return a name's position and number: `stored` if they spell it, as a text can be there twice."""
        text, number = split_number(name)
        position = stored[0] & POSITION_BITS if stored else len(self.texts)
        if stored and position < len(self.texts) and name_text(self.texts, position, stored[1]) == name:
            return stored
        position = self._positions.setdefault(text, len(self.texts))
        if position == len(self.texts):
            self.texts.append(text)
        return position, number


def may_use_names(positions: range, data: bytes, before: bytes) -> bool:
    """Tell whether an edit of export data may have brought in one of these names. It errs towards yes."""
    if data == before:
        return False
    if 0 in positions or len(positions) * (len(data) + len(before)) > _MOST_SEARCHED:
        return True
    return any(_count_uses(stored, data) > _count_uses(stored, before) for stored in map(I32.pack, positions))


def _count_uses(position: bytes, data: bytes) -> int:
    """Count where a position is followed by a number that a name could have."""
    count, at = 0, data.find(position)
    while at >= 0:
        count += data.startswith(b"\0\0", at + 6)
        at = data.find(position, at + 1)
    return count


def read_legacy_names(reader: Reader, count: int) -> list[str]:
    check_count(count, "names")
    data, at, length_at = reader.data, reader.position, I32.unpack_from
    names = []
    for _ in range(count):
        if at + 8 > len(data):
            raise reader.malformed()
        (length,) = length_at(data, at)
        if not -MAX_NAME_LENGTH <= length <= MAX_NAME_LENGTH:
            raise _name_too_long()
        at += 4
        if length >= 0:
            names.append(narrow_text(data[at : at + length - 1]))
            at += length + 4
        elif at - 2 * length <= len(data):
            names.append(wide_text(data[at : at - 2 * length - 2]))
            at += 4 - 2 * length
        else:
            raise reader.malformed()
    reader.skip(at - reader.position)
    return names


def pack_legacy_names(texts: Iterable[str]) -> bytes:
    return b"".join(pack_string(_storable(text)) + legacy_name_hashes(text) for text in texts)


class NameBatch(NamedTuple):
    """The name map of a Zen package. The stored bytes are kept, so that old names are written as read."""

    texts: Sequence[str] = ()
    hashes: bytes = b""
    lengths: bytes = b""  # in UE4 each length stands before its text instead
    stored: bytes = b""

    @staticmethod
    def skip(reader: Reader) -> int:
        """Step over a batch and return where it starts."""
        start = reader.position
        if count := reader.count(10, MAX_ITEMS):
            reader.skip(reader.u32() + len(HASH_MARKER) + 10 * count)
        return start

    @classmethod
    def read(cls, reader: Reader) -> "NameBatch":
        count = reader.count(10, MAX_ITEMS)
        if not count:
            return cls()
        size = reader.u32()
        reader.skip(len(HASH_MARKER))
        hashes, lengths, stored = reader.take(8 * count), reader.take(2 * count), reader.take(size)
        headers = struct.unpack(f">{count}H", lengths)
        if max(headers) <= MAX_NAME_LENGTH and sum(headers) == size and stored.isascii():
            whole = stored.decode()
            ends = itertools.accumulate(headers)
            texts = [whole[end - length : end] for end, length in zip(ends, headers, strict=True)]
        else:
            rest = Reader(stored, reader.what)
            texts = [_read_text(rest, header) for header in headers]
        return cls(texts, hashes, lengths, stored)

    @classmethod
    def read_ue4(cls, stored: bytes, hashes: bytes = b"") -> "NameBatch":
        reader = Reader(stored, "a name map")
        texts: list[str] = []
        while reader.remaining and not (hashes and 8 * len(texts) == len(hashes)):
            header = int.from_bytes(reader.take(2), "big")
            if header & _WIDE:
                reader.skip(reader.position % 2)
            texts.append(_read_text(reader, header))
            check_count(len(texts), "names")
        if hashes and 8 * len(texts) != len(hashes):
            raise reader.malformed()
        return cls(texts, hashes, b"", stored[: reader.position])

    def holding(self, texts: Sequence[str], ue4: bool = False) -> "NameBatch":
        """Return the batch of these texts, with the stored bytes of this one if they start with its own."""
        if list(texts[: len(self.texts)]) != list(self.texts):
            return NameBatch().holding(texts, ue4)
        texts = texts[len(self.texts) :]
        lengths, stored = bytearray(self.lengths), bytearray(self.stored)
        for text in map(_storable, texts):
            wide = not text.isascii()
            raw = text.encode("utf-16-le" if wide else "ascii", "surrogatepass")
            (stored if ue4 else lengths).extend((len(raw) // 2 | _WIDE if wide else len(raw)).to_bytes(2))
            stored += bytes(len(stored) % 2 if wide and ue4 else 0) + raw
        hashes = self.hashes + b"".join(U64.pack(zen_name_hash(text)) for text in texts)
        return NameBatch([*self.texts, *texts], hashes, bytes(lengths), bytes(stored))

    def pack(self) -> bytes:
        """Return the form of UE5."""
        if not self.texts:
            return bytes(4)
        counts = struct.pack("<2I", len(self.texts), len(self.stored))
        return counts + HASH_MARKER + self.hashes + self.lengths + self.stored


def _read_text(reader: Reader, header: int) -> str:
    length = header & ~_WIDE
    if length > MAX_NAME_LENGTH:
        raise _name_too_long()
    return wide_text(reader.take(2 * length)) if header & _WIDE else narrow_text(reader.take(length))


def _name_too_long() -> Exception:
    return damaged(f"has a name past the limit of {MAX_NAME_LENGTH} characters")


def _storable(text: str) -> str:
    # The engine's own limit, in UTF-16 units.
    if len(text.encode("utf-16-le", "surrogatepass")) >= 2 * 1024:
        raise EditError(f"the name {text[:40]!r}... is longer than the engine's 1023 characters; shorten it")
    return text

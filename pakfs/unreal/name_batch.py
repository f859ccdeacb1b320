"""The list of names of Zen packages and container headers (`LoadNameBatch`): hashes, lengths, then texts."""

import itertools
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple

from pakfs.support.errors import CorruptError, UsageError
from pakfs.unreal.binary import U64, Reader, narrow_text, wide_text
from pakfs.unreal.hashes import zen_name_hash

HASH_MARKER = U64.pack(0xC1640000)  # names the algorithm, and is stored before the hashes
MAX_NAME_LENGTH = 2048
_WIDE = 0x8000
_NUMBERED = re.compile(r"(.+)_(0|[1-9][0-9]{0,9})", re.DOTALL)


def split_number(name: str) -> tuple[str, int]:
    """Return an `FName`'s text and stored number: `A_10` is (`A`, 11), and `A_04` is (`A_04`, 0)."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], int(match[2]) + 1) if match and int(match[2]) < 0x7FFFFFFF else (name, 0)


class NameBatch(NamedTuple):
    """A list of names with its stored bytes, so that old names are written back as they were read."""

    texts: Sequence[str] = ()
    hashes: bytes = b""
    lengths: bytes = b""  # in UE4 each length stands before its text instead
    stored: bytes = b""

    @staticmethod
    def skip(reader: Reader, limit: int) -> int:
        """Step over a batch and return where it starts."""
        start = reader.position
        if count := reader.count(10, limit):
            reader.skip(reader.u32() + len(HASH_MARKER) + 10 * count)
        return start

    @classmethod
    def read(cls, reader: Reader, limit: int) -> "NameBatch":
        count = reader.count(10, limit)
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
    def read_ue4(cls, stored: bytes, limit: int, hashes: bytes = b"") -> "NameBatch":
        reader = Reader(stored, "a name map")
        texts: list[str] = []
        while reader.remaining and not (hashes and 8 * len(texts) == len(hashes)):
            header = int.from_bytes(reader.take(2), "big")
            if header & _WIDE:
                reader.skip(reader.position % 2)
            texts.append(_read_text(reader, header))
            if len(texts) > limit:
                raise reader.malformed(f"has names past the limit of {limit}")
        if hashes and 8 * len(texts) != len(hashes):
            raise reader.malformed()
        return cls(texts, hashes, b"", stored[: reader.position])

    def holding(self, texts: Sequence[str], ue4: bool = False) -> "NameBatch":
        """Return the batch of these texts, with the stored bytes of this one if they start with its own."""
        if list(texts[: len(self.texts)]) != list(self.texts):
            return NameBatch().holding(texts, ue4)
        texts = texts[len(self.texts) :]
        lengths, stored = bytearray(self.lengths), bytearray(self.stored)
        for text in texts:
            wide = not text.isascii()
            raw = text.encode("utf-16-le" if wide else "ascii", "surrogatepass")
            if (length := len(raw) // 2 if wide else len(raw)) > MAX_NAME_LENGTH:
                raise UsageError(f"{text[:80]}...: a name is past {MAX_NAME_LENGTH} characters; shorten it")
            (stored if ue4 else lengths).extend((length | _WIDE * wide).to_bytes(2))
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
        raise name_too_long(reader)
    return wide_text(reader.take(2 * length)) if header & _WIDE else narrow_text(reader.take(length))


def name_too_long(reader: Reader) -> CorruptError:
    return reader.malformed(f"has a name past the limit of {MAX_NAME_LENGTH} characters")

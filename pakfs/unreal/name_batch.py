"""UE5's list of names (`LoadNameBatch`): all hashes, then all lengths, then all texts."""

import re
import struct
from collections.abc import Sequence

from pakfs.support.errors import UsageError
from pakfs.support.limits import MAX_ENTRIES
from pakfs.unreal.binary import U64, Reader, Writer, narrow_text, wide_text
from pakfs.unreal.hashes import zen_name_hash

HASH_ALGORITHM = 0xC1640000
_LENGTH = struct.Struct(">H")
_WIDE = 0x8000
_NUMBERED = re.compile(r"(.+)_(0|[1-9][0-9]{0,9})", re.DOTALL)


def split_number(name: str) -> tuple[str, int]:
    """Return an `FName`'s text and stored number: `A_10` is (`A`, 11), and `A_04` is (`A_04`, 0)."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], int(match[2]) + 1) if match and int(match[2]) < 0x7FFFFFFF else (name, 0)


def read_name_batch(reader: Reader) -> list[str]:
    count = reader.count(U64.size + _LENGTH.size, MAX_ENTRIES)
    if not count:
        return []
    size = reader.u32()
    reader.skip(U64.size + U64.size * count)  # the algorithm and the hashes
    lengths = reader.take(_LENGTH.size * count)
    texts = Reader(reader.take(size), reader.what)
    return [
        wide_text(texts.take(2 * (length - _WIDE))) if length & _WIDE else narrow_text(texts.take(length))
        for (length,) in _LENGTH.iter_unpack(lengths)
    ]


def write_name_batch(writer: Writer, names: Sequence[str]) -> None:
    writer.u32(len(names))
    if not names:
        return
    lengths, texts = Writer(), Writer()
    for name in names:
        text = name.encode("ascii" if name.isascii() else "utf-16-le", "surrogatepass")
        length = len(text) if name.isascii() else len(text) // 2
        if length >= _WIDE:
            raise UsageError(f"{name[:80]}...: a name has at most {_WIDE - 1} characters; shorten it")
        lengths.pack(_LENGTH, length if name.isascii() else length | _WIDE)
        texts += text
    writer.u32(len(texts))
    for number in (HASH_ALGORITHM, *map(zen_name_hash, names)):
        writer.u64(number)
    writer += lengths + texts

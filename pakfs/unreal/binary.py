"""Read and write the engine's basic types. Every length is checked before it is used."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

from pakfs.support.errors import CorruptError

U16 = struct.Struct("<H")
I32 = struct.Struct("<i")
U32 = struct.Struct("<I")
I64 = struct.Struct("<q")
U64 = struct.Struct("<Q")
ZERO_GUID = "0" * 32
ZERO_HASH = bytes(20)
_GUID = struct.Struct("<4I")


def up16(size: int) -> int:
    """Round up to whole cipher blocks."""
    return (size + 15) & ~15


def guid_text(raw: bytes) -> str:
    return "".join(f"{word:08X}" for word in _GUID.unpack(raw))


def guid_bytes(text: str) -> bytes:
    return _GUID.pack(*(int(text[at : at + 8], 16) for at in range(0, 32, 8)))


def narrow_text(raw: bytes) -> str:
    """Decode a one-byte string: Latin-1 to the engine, but some mod tools write UTF-8."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("latin-1")


def wide_text(raw: bytes) -> str:
    return raw.decode("utf-16-le", "surrogatepass")


def utf8_text(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def pack_string(text: str) -> bytes:
    """Encode an FString: ASCII narrow, all else as UTF-16."""
    if text.isascii():
        return I32.pack(len(text) + 1) + text.encode() + b"\0"
    wide = text.encode("utf-16-le", "surrogatepass") + b"\0\0"
    return I32.pack(-len(wide) // 2) + wide


def pack_rows(layout: struct.Struct, rows: Sequence[tuple[int, ...]]) -> bytes:
    """Encode a count and the rows."""
    return I32.pack(len(rows)) + b"".join(layout.pack(*row) for row in rows)


class Reader:
    """A position in some bytes. `what` names them in errors."""

    __slots__ = ("data", "position", "what")

    def __init__(self, data: bytes, what: str, position: int = 0) -> None:
        self.data = data
        self.what = what
        self.position = position

    @property
    def remaining(self) -> int:
        return len(self.data) - self.position

    def malformed(self, cause: str = "ends too early") -> CorruptError:
        return CorruptError(f"{self.what} {cause}; the file is damaged, or the game has its own layout")

    def skip(self, size: int) -> int:
        """Step over `size` bytes and return where they start."""
        start = self.position
        if not 0 <= size <= len(self.data) - start:
            raise self.malformed()
        self.position = start + size
        return start

    def take(self, size: int) -> bytes:
        start = self.skip(size)
        return self.data[start : self.position]

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack_from(self.data, self.skip(layout.size))

    def i32(self) -> int:
        value: int = I32.unpack_from(self.data, self.skip(4))[0]
        return value

    def u32(self) -> int:
        value: int = U32.unpack_from(self.data, self.skip(4))[0]
        return value

    def u64(self) -> int:
        value: int = U64.unpack_from(self.data, self.skip(8))[0]
        return value

    def count(self, item_size: int, limit: int | None = None) -> int:
        """Read the number of items that follow, each of `item_size` bytes or more."""
        count = self.i32()
        if limit is not None and count > limit:
            raise CorruptError(f"{self.what} claims {count} items, past the limit of {limit}")
        if not 0 <= count * item_size <= self.remaining:
            raise self.malformed(f"claims {count} items that it has no room for")
        return count

    def array(self, item_size: int, limit: int | None = None) -> bytes:
        """Read a count, and return the bytes of that many items."""
        return self.take(item_size * self.count(item_size, limit))

    def rows(self, layout: struct.Struct, limit: int) -> Iterator[tuple[Any, ...]]:
        """Read a count, and step over that many rows. They are unpacked as they are asked for."""
        return layout.iter_unpack(self.array(layout.size, limit))

    def string(self) -> str:
        length = self.i32()
        if length >= 0:
            return narrow_text(self.take(length).removesuffix(b"\0"))
        return wide_text(self.take(-2 * length)).removesuffix("\0")


class Writer(bytearray):
    """The counterpart of `Reader`. Append plain bytes with `+=`."""

    def pack(self, layout: struct.Struct, *values: object) -> None:
        self.extend(layout.pack(*values))

    def i32(self, value: int) -> None:
        self.pack(I32, value)

    def u32(self, value: int) -> None:
        self.pack(U32, value)

    def u64(self, value: int) -> None:
        self.pack(U64, value)

    def string(self, text: str) -> None:
        self.extend(pack_string(text))

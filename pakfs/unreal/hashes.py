"""The engine's hashes: SHA-1 of data; of names, CityHash64 in Zen packages and two CRCs in legacy ones."""

import functools
import hashlib
import struct
import zlib

from pakfs.unreal.paths import fold

ID_BITS = (1 << 62) - 1  # of an `FPackageObjectIndex`; the two bits above them give its kind
SCRIPT_KIND = 1 << 62

_MASK = (1 << 64) - 1
_K0 = 0xC3A5C85C97CB3127
_K1 = 0xB492B66FBE98F273
_K2 = 0x9AE16A3B2F90404F
_K3 = 0x9DDFEA08EB382D69
_WORDS2 = struct.Struct("<2Q").unpack_from
_WORDS4 = struct.Struct("<4Q").unpack_from
_WORDS8 = struct.Struct("<8Q").unpack_from


def sha1(data: bytes | bytearray | memoryview) -> bytes:
    return hashlib.sha1(data, usedforsecurity=False).digest()


def name_id(text: str) -> int:
    """Hash a name as the engine does for an `FPackageId`, an `FIoContainerId` or an export hash."""
    return city_hash64(fold(text).encode("utf-16-le", "surrogatepass"))


@functools.lru_cache(maxsize=4096)
def object_path_hash(path: str) -> int:
    """Hash an object's path, whole or from inside its package, with any of `/`, `.` and `:` in it."""
    return name_id(path.replace(".", "/").replace(":", "/"))


def script_object_id(path: str) -> int:
    """Return the `FPackageObjectIndex` of an object of C++ code, such as `/Script/Engine.DataTable`."""
    return object_path_hash(path) & ID_BITS | SCRIPT_KIND


def zen_name_hash(text: str) -> int:
    """Return the hash that a name batch stores for a name."""
    return city_hash64(_stored(fold(text)))


def legacy_name_hashes(text: str) -> bytes:
    """Return the four bytes that follow a name in a legacy name map (`FNameEntrySerialized`)."""
    table = _crc_table()
    folded = 0
    for byte in _stored("".join(letter.upper() if letter.isascii() else letter for letter in text)):
        folded = folded >> 8 ^ table[(folded ^ byte) & 0xFF]
    return struct.pack("<2H", folded & 0xFFFF, text_crc32(text) & 0xFFFF)


def text_crc32(text: str) -> int:
    """Return zlib's CRC-32 of a text's UTF-16 units, each widened to four bytes (`FCrc::StrCrc32`)."""
    units = text.encode("utf-16-le", "surrogatepass")
    widened = bytearray(2 * len(units))
    widened[::4], widened[1::4] = units[::2], units[1::2]
    return zlib.crc32(widened)


def _stored(text: str) -> bytes:
    return text.encode("ascii" if text.isascii() else "utf-16-le", "surrogatepass")


@functools.cache
def _crc_table() -> list[int]:
    """Return the table of CRC-32's polynomial with the highest bit first, unlike zlib's."""
    table = []
    for byte in range(256):
        value = byte << 24
        for _ in range(8):
            value = value << 1 ^ (0x1_04C1_1DB7 if value >> 31 else 0)
        table.append(value)
    return table


def city_hash64(data: bytes) -> int:
    """CityHash64, version 1.1."""
    size = len(data)
    if size <= 16:
        return _city_up_to_16(data)
    if size > 64:
        return _city_long(data)
    factor = _K2 + 2 * size
    if size > 32:
        return _city_up_to_64(data, factor)
    a, b = _WORDS2(data)
    d, c = _WORDS2(data, size - 16)
    a, c = a * _K1, c * factor
    return _mix(_rotate(a + b, 43) + _rotate(c, 30) + d * _K2, a + _rotate(b + _K2, 18) + c, factor)


def _city_up_to_16(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size >= 8:
        a = int.from_bytes(data[:8], "little") + _K2
        b = int.from_bytes(data[-8:], "little")
        return _mix(_rotate(b, 37) * factor + a, (_rotate(a, 25) + b) * factor, factor)
    if size >= 4:
        first, last = struct.unpack("<2I", data[:4] + data[-4:])
        return _mix(size + (first << 3), last, factor)
    if size:
        ends = (data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0
        return _shift_mix(ends) * _K2 & _MASK
    return _K2


def _city_up_to_64(data: bytes, factor: int) -> int:
    a, b, e, f = _WORDS4(data)
    d, c, h, g = _WORDS4(data, len(data) - 32)
    a, e, f, h = a * _K2, e * _K2, f * 9, h * factor
    u = _rotate(a + g, 43) + (_rotate(b, 30) + c) * 9
    v = ((a + g) ^ d) + f + 1
    w = _swap((u + v) * factor) + h
    x = _rotate(e + f, 42) + c
    y = (_swap((v + w) * factor) + g) * factor
    z = e + f + c
    a = _swap((x + z) * factor + y) + b
    result: int = _shift_mix((z + a) * factor + d + h) * factor + x
    return result & _MASK


def _city_long(data: bytes) -> int:
    size = len(data)
    tail = _WORDS8(data, size - 64)
    x = tail[3]
    y = tail[6] + tail[1]
    z = _mix(tail[2] + size, tail[5])
    v = _weak(tail[:4], size, z)
    w = _weak(tail[4:], y + _K1, x)
    x = x * _K1 + int.from_bytes(data[:8], "little")
    for at in range(0, (size - 1) & ~63, 64):
        words = _WORDS8(data, at)
        x = _rotate(x + y + v[0] + words[1], 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + words[6], 42) * _K1 + v[0] + words[5]
        z = _rotate(z + w[0], 33) * _K1
        v, w = _weak(words[:4], v[1] * _K1, x + w[0]), _weak(words[4:], z + w[1], y + words[2])
        x, z = z, x
    return _mix(_mix(v[0], w[0]) + _shift_mix(y) * _K1 + z, _mix(v[1], w[1]) + x)


def _weak(words: tuple[int, ...], a: int, b: int) -> tuple[int, int]:
    first = a + words[0]
    a = first + words[1] + words[2]
    b = _rotate(b + first + words[3], 21) + _rotate(a, 44)
    return (a + words[3]) & _MASK, (b + first) & _MASK


def _mix(u: int, v: int, factor: int = _K3) -> int:
    return _shift_mix((v ^ _shift_mix((u ^ v) * factor)) * factor) * factor & _MASK


def _shift_mix(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _swap(value: int) -> int:
    return int.from_bytes((value & _MASK).to_bytes(8, "little"), "big")

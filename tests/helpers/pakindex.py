"""The bytes of a pak's records and indexes, for `makepak`."""

import itertools
import struct
from dataclasses import dataclass, field

from tests.helpers.wire import counted, fstring, utf8

DELETED = -(2**31)
_FNV_BASIS, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3
_RESTART_INTERVAL = 16


@dataclass(slots=True)
class Entry:
    """One file as written. `record`, `payload` and `blocks` are ranges of file positions."""

    offset: int = -1
    size: int = 0
    stored_size: int = 0
    method: int = 0
    sha1: bytes = bytes(20)
    block_size: int = 0
    encrypted: bool = False
    deleted: bool = False
    iv: bytes = bytes(12)
    record: range = range(0)
    payload: range = range(0)
    blocks: list = field(default_factory=list)


def record_length(version, number, method, block_count):
    fixed = {"1": 56, "2": 48, "8A": 50}.get(version, 53)
    return fixed + (4 + 16 * block_count if method and number >= 3 else 0)


def plain_record(entry, version, number, *, offset, sha1):
    parts = [struct.pack("<qqq", offset, entry.stored_size, entry.size)]
    parts.append(struct.pack("<B" if version == "8A" else "<I", entry.method))
    if number == 1:
        parts.append(struct.pack("<q", 635_000_000_000_000_000))
    parts.append(sha1)
    if number >= 3:
        if entry.method:
            base = entry.offset if number >= 5 else 0
            parts.append(counted([struct.pack("<qq", b.start - base, b.stop - base) for b in entry.blocks]))
        block_size = entry.size if len(entry.blocks) == 1 else entry.block_size
        parts.append(struct.pack("<BI", entry.encrypted | entry.deleted << 1, block_size % 2**32))
    return b"".join(parts)


def encoded_entry(entry, number, *, wide, ctr):
    def integer(value):
        return struct.pack("<q" if wide or value >= 2**32 else "<I", value)

    offset, size, stored_size = integer(entry.offset), integer(entry.size), integer(entry.stored_size)
    code, remainder = divmod(entry.block_size, 2048)
    if len(entry.blocks) == 1 and number >= 12:
        code = 0
    elif remainder or code > 63:
        code = 63
    bits = (len(offset) == 4) << 31 | (len(size) == 4) << 30 | (len(stored_size) == 4) << 29
    bits |= entry.method << 23 | entry.encrypted << 22 | len(entry.blocks) << 6 | code
    parts = [struct.pack("<I", bits)]
    if code == 63:
        parts.append(struct.pack("<I", entry.block_size))
    parts += [offset, size]
    if ctr and entry.encrypted:
        parts.append(entry.iv)
    if entry.method:
        parts.append(stored_size)
    if len(entry.blocks) > 1 or entry.encrypted:
        parts += [struct.pack("<I", len(block)) for block in entry.blocks]
    return b"".join(parts)


def path_hash(path, seed, swapped=False):
    basis, prime = (_FNV_PRIME, _FNV_BASIS) if swapped else (_FNV_BASIS, _FNV_PRIME)
    text = path.decode("latin-1") if isinstance(path, bytes) else path
    lowered = utf8(text).lower().decode("utf-8", "surrogatepass")  # bytes.lower() touches A-Z only.
    value = (basis + seed) % 2**64
    for byte in lowered.encode("utf-16-le", "surrogatepass"):
        value = (value ^ byte) * prime & 0xFFFFFFFFFFFFFFFF
    return value


def _by_directory(locations):
    """{directory: [(name, location)]}, with the root and every ancestor."""
    directories = {"/": []} if locations else {}
    for path, location in locations:
        slash = b"/" if isinstance(path, bytes) else "/"
        parent, separator, name = path.rpartition(slash)
        directory = parent + separator
        if isinstance(directory, bytes) and directory.isascii():
            directory, slash = directory.decode(), "/"
        directory = ancestor = directory or "/"
        while ancestor and ancestor not in directories:
            directories[ancestor] = []
            ancestor = ancestor[: ancestor.rfind(slash, 0, -1) + 1]
        directories[directory].append((name, location))
    return directories


def nested_directories(locations, number, extra=b""):
    def name_bytes(name):
        return counted(utf8(name)) if number >= 12 else fstring(name)

    return counted(
        [
            fstring(directory)
            + counted([name_bytes(name) + struct.pack("<i", at) + extra for name, at in files])
            for directory, files in _by_directory(locations).items()
        ]
    )


def flat_directories(locations, seed):
    directories = sorted((utf8(directory), files) for directory, files in _by_directory(locations).items())
    hashes = sorted((path_hash(path, seed), location) for path, location in locations)
    text, restarts, previous = bytearray(), [], b""
    for number, (directory, _) in enumerate(directories):
        if number % _RESTART_INTERVAL == 0:
            restarts.append(len(text))
            previous = b""
        keep = next(n for n in range(len(previous), -1, -1) if directory.startswith(previous[:n]))
        text += struct.pack("<i", keep) + counted(directory[keep:])
        previous = directory
    files = [file for _, files in directories for file in files]
    names = [utf8(name) for name, _ in files]
    name_text = b"".join(names)
    return b"".join(
        [
            b"QDFP",
            _array("i", [len(directories), len(files), _RESTART_INTERVAL, len(text), len(name_text)]),
            _array("i", [len(hashes), 0]),
            _array("Q", [value for value, _ in hashes]),
            _array("i", [location for _, location in hashes]),
            _array("i", [*restarts, len(text)]),
            _array("i", [0, *itertools.accumulate(len(files) for _, files in directories)]),
            _array("i", [0, *itertools.accumulate(map(len, names))]),
            _array("i", [location for _, location in files]),
            text,
            name_text,
        ]
    )


def path_hash_region(locations, seed, number, *, swapped, pruned):
    table = counted([struct.pack("<Qi", path_hash(path, seed, swapped), at) for path, at in locations])
    return table + nested_directories([(path, at) for path, at in locations if path in pruned], number)


def _array(code, values):
    return struct.pack(f"<{len(values)}{code}", *values)

"""Damage an archive in place, and repair a pak's index hashes so that the damage gets past them."""

import contextlib
import struct

from tests.helpers.wire import sha1

_MAGIC = bytes.fromhex("e1126f5a")
_MAGIC_DISTANCES = (204, 245, 208, 205, 172, 44)


def overwrite(path, position, data):
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(data)


def flip(path, position):
    """Invert one byte."""
    with open(path, "rb") as file:
        file.seek(position)
        [byte] = file.read(1)
    overwrite(path, position, bytes([byte ^ 0xFF]))


def repair_hashes(data):
    """Recompute the index hashes of an unencrypted pak, as far as its footer and index still parse."""
    pak = bytearray(data)
    for distance in _MAGIC_DISTANCES:
        magic = len(pak) - distance
        if magic >= 0 and pak[magic : magic + 4] == _MAGIC:
            version, index = struct.unpack_from("<Iq", pak, magic + 4)
            if version >= 10 and 0 <= index < len(pak):
                with contextlib.suppress(struct.error):
                    _repair_regions(pak, index)
            _rehash(pak, magic + 8)
    return bytes(pak)


def _repair_regions(pak, index):
    [length] = struct.unpack_from("<i", pak, index)
    position = index + 4 + (length if length >= 0 else -2 * length) + 4 + 8
    for _ in ("path hashes", "directories"):
        [present] = struct.unpack_from("<I", pak, position)
        position += 4
        if present:
            _rehash(pak, position)
            position += 36


def _rehash(pak, position):
    """Fill in the hash of the (offset, size, SHA-1) at `position`."""
    offset, size, _ = struct.unpack_from("<qq20s", pak, position)
    if offset >= 0 and size >= 0:
        pak[position + 16 : position + 36] = sha1(pak[offset : offset + size])

"""Make a `.locres` as the editor does. Shares no code with pakfs.

locres({("Menu", "Start"): "New game"}, version=3)
"""

import struct
import zlib
from collections import Counter

from pylocres.city_hash import CityHash

from tests.helpers.wire import fstring, pairs

MAGIC = bytes.fromhex("0e147475674a03fc4a15909dc3377f1b")
VERSIONS = (0, 1, 2, 3)


def source_hash(text):
    """CRC-32 of the UTF-16 units, each widened to four bytes."""
    wide = text.encode("utf-16-le", "surrogatepass")
    return zlib.crc32(b"".join(wide[at : at + 2] + b"\0\0" for at in range(0, len(wide), 2)))


def name_hash(text, version, ue6=False):
    """The hash of a namespace or key. CityHash comes from pylocres."""
    if version == 2:
        return source_hash(text)
    if not text or not ue6:
        return CityHash.city_hash_64_utf16_to_uint32(text)
    value = CityHash.city_hash_64(text)
    value = (value ^ value >> 33) * 0xFF51AFD7ED558CCD % 2**64
    value = (value ^ value >> 33) * 0xC4CEB9FE1A85EC53 % 2**64
    return (value ^ value >> 33) % 2**32


def locmeta(native, cultures, version=1):
    head = bytes.fromhex("4fee4ca1684855836c4c46bd70da507c") + bytes([version])
    listed = struct.pack("<i", len(cultures)) + b"".join(map(fstring, cultures)) if version else b""
    return head + fstring(native) + fstring(f"{native}/Game.locres") + listed + b"\1\0\0\0" * (version > 1)


def engine_locres(texts, sources, version=3, ue6=False):
    """A file with the engine's hashes. `sources` has the source text of each (namespace, key)."""
    return locres(texts, version, sources, lambda text: name_hash(text, version, ue6))


def locres(texts, version=3, sources=None, hash_name=source_hash):
    """`texts` is {(namespace, key): text}, or a list of such pairs if keys repeat.

    By default the hashes are quick stand-ins, which serve where none is computed; see `engine_locres`.
    """

    def string(text):
        if not text:
            return bytes(4)
        if text.isascii() and version >= 2:
            return struct.pack("<i", len(text) + 1) + text.encode() + b"\0"
        wide = (text + "\0").encode("utf-16-le", "surrogatepass")
        return struct.pack("<i", -(len(wide) // 2)) + wide

    def name(text):
        return (struct.pack("<I", hash_name(text)) if version >= 2 else b"") + string(text)

    spaces = {}
    for (space, key), text in pairs(texts):
        spaces.setdefault(space, []).append((key, text))
    uses = Counter(text for entries in spaces.values() for _, text in entries)
    rows = {text: row for row, text in enumerate(uses)}
    parts = [struct.pack("<I", uses.total())] if version >= 2 else []
    parts.append(struct.pack("<I", len(spaces)))
    for space, entries in spaces.items():
        parts += [name(space), struct.pack("<I", len(entries))]
        for key, text in entries:
            parts += [name(key), struct.pack("<I", source_hash(sources[space, key] if sources else key))]
            parts.append(struct.pack("<i", rows[text]) if version else string(text))
    body = b"".join(parts)
    if not version:
        return body
    table = [string(text) + (struct.pack("<i", n) if version >= 2 else b"") for text, n in uses.items()]
    return b"".join(
        [MAGIC, struct.pack("<Bq", version, 25 + len(body)), body, struct.pack("<i", len(uses)), *table]
    )

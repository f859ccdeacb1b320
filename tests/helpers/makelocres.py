"""Make a `.locres` as the editor does. Shares no code with pakfs.

locres({("Menu", "Start"): "New game"}, version=3)
"""

import struct
import zlib
from collections import Counter

from tests.helpers.wire import pairs

MAGIC = bytes.fromhex("0e147475674a03fc4a15909dc3377f1b")
VERSIONS = (0, 1, 2, 3)


def source_hash(text):
    """CRC-32 of the UTF-16 units, each widened to four bytes."""
    wide = text.encode("utf-16-le", "surrogatepass")
    return zlib.crc32(b"".join(wide[at : at + 2] + b"\0\0" for at in range(0, len(wide), 2)))


def locres(texts, version=3):
    """`texts` is {(namespace, key): text}, or a list of such pairs if keys repeat.

    Version 3 gets the name hashes of version 2, not CityHash: a game would not find the keys, but
    readers do not look.
    """

    def string(text):
        if not text:
            return bytes(4)
        if text.isascii() and version >= 2:
            return struct.pack("<i", len(text) + 1) + text.encode() + b"\0"
        wide = (text + "\0").encode("utf-16-le", "surrogatepass")
        return struct.pack("<i", -(len(wide) // 2)) + wide

    def name(text):
        return (struct.pack("<I", source_hash(text)) if version >= 2 else b"") + string(text)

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
            parts += [name(key), struct.pack("<I", source_hash(key))]
            parts.append(struct.pack("<i", rows[text]) if version else string(text))
    body = b"".join(parts)
    if not version:
        return body
    table = [string(text) + (struct.pack("<i", n) if version >= 2 else b"") for text, n in uses.items()]
    return b"".join(
        [MAGIC, struct.pack("<Bq", version, 25 + len(body)), body, struct.pack("<i", len(uses)), *table]
    )

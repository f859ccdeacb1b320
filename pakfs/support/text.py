"""Tell text from other data, and UTF-16 from UTF-8."""

import codecs
import re

HEAD_BYTES = 4096  # how much of a file decides its encoding
CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")  # those that text does not have
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_SHORTEST_UNMARKED = 4


def sniff(data: bytes) -> tuple[str, int]:
    """Return the codec for a file that starts with `data`, and the length of its byte order mark.

    Whatever is not UTF-16 text counts as UTF-8, binary data too.
    """
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8", len(codecs.BOM_UTF8)
    head = data[:HEAD_BYTES]
    marked = _MARKS.get(head[:2])
    unmarked = len(head) >= _SHORTEST_UNMARKED and not head[1::2].strip(b"\0")
    codec = marked or "utf-16-le"
    if (marked or unmarked) and len(head) % 2 == 0 and not CONTROLS.search(decode(head, codec)):
        return codec, 2 if marked else 0
    return "utf-8", 0


def decode(data: bytes, codec: str) -> str:
    """Never fails. Bytes that are not UTF-8 are kept, so that they print as they were."""
    return data.decode(codec, "surrogateescape" if codec == "utf-8" else "replace")


def as_text(data: bytes) -> str | None:
    """Return a whole file decoded, or None if it is binary."""
    codec, mark = sniff(data)
    if codec == "utf-8" and b"\0" in data:
        return None
    text = decode(data[mark:], codec)
    return None if "\0" in text else text

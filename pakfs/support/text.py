"""Turn bytes into text, and tell text from other data."""

import json
import re

CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")  # those that text does not have
_LINE_END = re.compile(r"\r*\n|\r")
_BLANK = " \t\ufeff\0\x1a"  # files joined with `copy` have inner byte order marks, and end with Ctrl-Z
_NOT_LATIN = re.compile(r"[^\x00-\xff]")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode a file as people save it: UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    return data.decode(json.detect_encoding(data), errors)


def split_lines(text: str) -> list[str]:
    """Return a text's lines, without the blanks around them."""
    return [line.strip(_BLANK).strip() for line in _LINE_END.split(text)]


def as_text(data: bytes) -> str | None:
    """Return a whole file decoded, or None if it is binary."""
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return None if b"\0" in data else data.decode(encoding, "surrogateescape")
    text = data.decode(encoding, "replace")
    # Any bytes decode as UTF-16, so with no byte order mark only Latin letters are a sign of text.
    plausible = encoding in ("utf-16", "utf-32") or (len(text) > 1 and not _NOT_LATIN.search(text, 0, 2048))
    return text if plausible and not len(data) % 2 and not CONTROLS.search(text) else None


def one_line(message: str) -> str:
    """Escape the control characters that a name from a package or a user may have brought in."""
    if message.isprintable():
        return message
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in message)

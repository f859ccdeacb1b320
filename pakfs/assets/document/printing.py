"""Print JSON with one value a line, as `json.dumps(indent=2)` does, but faster and within a limit."""

import re
from json.encoder import encode_basestring
from typing import Any

from pakfs.support.errors import CorruptError

MAX_JSON_BYTES = 512 << 20
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_SCALARS: dict[type, Any] = {
    str: encode_basestring,
    int: int.__repr__,
    float: float.__repr__,
    bool: {True: "true", False: "false"}.get,
    type(None): lambda _: "null",
}


def most_json_bytes(package_size: int) -> int:
    """Return the limit on a package's JSON. A long path is stored in 4 bytes, so it could be gigabytes."""
    return min((32 << 20) + 256 * package_size, MAX_JSON_BYTES)


def too_large(limit: int) -> CorruptError:
    return CorruptError(f"the package's JSON is larger than the limit of {limit} bytes for its size")


def print_json(document: list[Any], limit: int = MAX_JSON_BYTES) -> bytes:
    pieces: list[str] = []
    _print(document, "\n", pieces, limit, limit)
    text = "".join(pieces) + "\n"
    if not text.isascii() or "\x7f" in text:
        text = _UNSAFE.sub(_escaped, text)
    return text.encode()


def _escaped(match: re.Match[str]) -> str:
    # `jq` 1.6 refuses a file with the first half of a surrogate pair on its own.
    return "\\ufffd" if "\ud800" <= match[0] < "\udc00" else f"\\u{ord(match[0]):04x}"


def _print(value: Any, margin: str, pieces: list[str], room: int, limit: int) -> int:
    """Append a list or an object, and return the room that is left."""
    is_object = type(value) is dict
    if not value:
        pieces.append("{}" if is_object else "[]")
        return room
    inner = margin + "  "
    before, between = ("{" if is_object else "[") + inner, "," + inner
    for member in value:
        if is_object:
            before = f"{before}{encode_basestring(member)}: "
            member = value[member]
        if scalar := _SCALARS.get(type(member)):
            before += scalar(member)
        pieces.append(before)
        room -= len(before)
        if room < 0:
            raise too_large(limit)
        if not scalar:
            room = _print(member, inner, pieces, room, limit)
        before = between
    pieces.append(margin + ("}" if is_object else "]"))
    return room

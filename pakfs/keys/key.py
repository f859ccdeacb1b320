"""One AES-256 key, and the ways in which people write it and its GUID."""

import base64
import re
from dataclasses import dataclass, field

from pakfs.support.errors import UsageError

KEY_BYTES = 32
NOT_A_KEY = "not an AES-256 key; write 64 hex digits, with or without 0x, or 44 characters of base64"
QUOTES = "\"'`\u2018\u2019\u201c\u201d"

_HEX = re.compile(r"(?:0[xX])?([0-9a-fA-F]*)")
_BASE64 = re.compile(r"([A-Za-z0-9+/]{43})=?")
_ZERO_WIDTH = re.compile(r"[\u200b\ufeff]+")
_GUID = re.compile(r"(?:0[xX])?\{?([0-9a-fA-F]{32})\}?")


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)
    guid: str | None = None  # 32 upper-case hex digits, as the engine prints it


def find_secret(text: str) -> bytes | None:
    """Return the key that `text` spells, if it spells one."""
    text = _ZERO_WIDTH.sub("", text).strip().strip(QUOTES).strip()
    # Hex decides first, so that a hex key cut to 43 digits is not taken for base64.
    if match := _HEX.fullmatch("".join(text.split())):
        return bytes.fromhex(match[1]) if len(match[1]) == 2 * KEY_BYTES else None
    if match := _BASE64.fullmatch(text):
        return base64.b64decode(match[1] + "=")
    return None


def parse_key(text: str | bytes) -> bytes:
    """Return the secret of a key given as hex, 0x hex, base64 or 32 raw bytes."""
    if not isinstance(text, str):
        if len(text) == KEY_BYTES:
            return bytes(text)
        text = text.decode("utf-8", "replace")
    secret = find_secret(text)
    if secret is None:
        raise UsageError(f"the key given is {NOT_A_KEY}")
    return secret


def find_guid(text: str) -> str | None:
    """Return the engine's form of the GUID that `text` spells, if it spells one."""
    match = _GUID.fullmatch(text.strip().replace("-", ""))
    return match[1].upper() if match else None

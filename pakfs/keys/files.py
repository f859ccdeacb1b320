"""Key files: the engine's JSON and INI, FModel's JSON, and lists with one key to a line.

A fault is described by its line's number, never by its text, which may be most of a key.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pakfs.keys.key import NOT_A_KEY, QUOTES, Key, find_guid, find_secret
from pakfs.keys.signing import SigningSettings, signing_in_ini, signing_in_json
from pakfs.support.errors import UsageError
from pakfs.support.text import decode_text, split_lines

MAX_FILE_BYTES = 1 << 20
MAX_JSON_DEPTH = 32

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[\[\]{"])')
# Key files are edited by hand and pasted from chats, so their JSON may have comments and trailing commas.
_NOT_JSON = re.compile(r"^(?://|#|```).*|,(?=\s*[}\]])", re.MULTILINE)
_JSON_KEY_FIELDS = {"key", "keys", "mainkey", "aeskey", "aeskeys", "encryptionkey", "dynamickeys"}
_SIGNING = re.compile(r"signing|^rsa\b|modulus|exponent", re.IGNORECASE)

_SECTION = re.compile(r"\[[^\]]*\]")
_SETTING = re.compile(r"[+.!-]?([\w.\[\]]+)\s*=(.*)")
_ENGINE_INI = re.compile(r"^(?:\[/Script/|\+?(?:Secondary)?EncryptionKeys?[ \t]*=)", re.I | re.M)
_STRUCT_FIELD = re.compile(r'\b(\w+)\s*=\s*("[^"]*"|[^,()"]*)')
# Base64 may hold or start with //, so that starts a comment only as a word that is not a key.
_COMMENT = re.compile(r"#|^;|^```|\s;|(?<!\S)//(?![A-Za-z0-9+/]{41}(?:=|$))")
_WORD = re.compile(r"[A-Za-z0-9+/-]+")
_KEY_LIKE = re.compile(r"(?:0[xX])?[0-9a-fA-F]{40,}")


class Fault(NamedTuple):
    line: int | None
    cause: str

    def describe(self, name: str) -> str:
        return f"{name}: line {self.line}: {self.cause}" if self.line else f"{name}: {self.cause}"


def parse_key_file(data: bytes, name: str) -> list[Key]:
    """Return a file's AES keys. Raise UsageError if one is malformed, or it has no key of any kind."""
    keys = []
    for item in scan_key_file(data):
        if isinstance(item, Fault):
            raise UsageError(item.describe(name))
        keys.append(item)
    if keys:
        return keys
    with suppress(UsageError):
        if (signing := parse_signing(data, name).key) and signing.public:
            return []
    raise UsageError(
        f"{name}: holds no AES key and no whole signing key; expected Crypto.json, FModel's JSON, "
        "an INI file with EncryptionKey=, or one key to a line"
    )


def parse_signing(data: bytes, name: str) -> SigningSettings:
    """Return what a file says of signing. Faults of its syntax are for `parse_key_file` to report."""
    text, is_json = _decode(data[:MAX_FILE_BYTES])
    if not is_json:
        return signing_in_ini(text, name)
    try:
        return signing_in_json(json.loads(text, strict=False), name)
    except (RecursionError, ValueError):
        return SigningSettings()


def scan_key_file(data: bytes) -> Iterator[Key | Fault]:
    """Yield a file's AES keys and faults in order."""
    if len(data) > MAX_FILE_BYTES:
        yield Fault(None, f"too large for a key file (over {MAX_FILE_BYTES >> 20} MiB)")
        return
    text, is_json = _decode(data)
    yield from _scan_json(text) if is_json else _scan_lines(text)


def _decode(data: bytes) -> tuple[str, bool]:
    """Return a file's text, and whether it is JSON."""
    text = "\n".join(split_lines(decode_text(data, "replace")))  # keys are ASCII, so none is lost
    as_json = _NOT_JSON.sub("", text)
    return (as_json, True) if _JSON_START.match(as_json) else (text, False)


def _is_unset(value: str) -> bool:
    return value.strip().strip(QUOTES).lower() in ("", "0x")


def _scan_json(text: str) -> Iterator[Key | Fault]:
    try:
        document = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        yield Fault(error.lineno, f"not valid JSON, at column {error.colno}")
        return
    except (RecursionError, ValueError):
        yield Fault(None, "its JSON is nested too deeply, or has too long a number")
        return
    yield from _scan_json_value(text, document, True, None, 0)


def _scan_json_value(
    text: str, value: object, must_be_key: bool, guid: str | None, depth: int
) -> Iterator[Key | Fault]:
    if depth > MAX_JSON_DEPTH:
        yield Fault(None, "its JSON is nested too deeply")
    elif isinstance(value, list):
        for item in value:
            yield from _scan_json_value(text, item, must_be_key, None, depth + 1)
    elif isinstance(value, dict):
        guids = [item for name, item in value.items() if name.lower() == "guid" and isinstance(item, str)]
        own_guid = find_guid(guids[0]) if guids else None
        for name, item in value.items():
            if not _SIGNING.search(name):
                named_guid = find_guid(name)
                is_key = bool(named_guid) or name.lower().replace("_", "") in _JSON_KEY_FIELDS
                yield from _scan_json_value(text, item, is_key, named_guid or own_guid, depth + 1)
    elif isinstance(value, str) and not _is_unset(value):
        secret = find_secret(value)
        if secret and (must_be_key or depth == 1):  # at the top, a field may be a game's name
            yield Key(secret, guid)
        elif must_be_key or (depth == 1 and _KEY_LIKE.fullmatch(value)):
            position = text.find(f'"{value}"')
            yield Fault(text.count("\n", 0, position) + 1 if position >= 0 else None, NOT_A_KEY)


def _scan_lines(text: str) -> Iterator[Key | Fault]:
    engine_ini = bool(_ENGINE_INI.search(text))
    for number, line in enumerate(text.split("\n"), 1):
        for key in _scan_line(line, engine_ini):
            yield key or Fault(number, NOT_A_KEY)


def _scan_line(whole_line: str, engine_ini: bool) -> list[Key | None]:
    """Return a line's keys, with None for each that is malformed."""
    line = _COMMENT.split(whole_line, maxsplit=1)[0].strip()
    if not line.strip(",;\t " + QUOTES) or _SECTION.fullmatch(line):
        return []
    if secret := find_secret(line):
        return [Key(secret)]
    if setting := _SETTING.fullmatch(line):
        name, value = setting[1].lower(), setting[2]
        if _SIGNING.search(name):
            return []
        if name.startswith("secondaryencryptionkeys"):
            # From the whole line, since a quoted name may hold a #.
            return _scan_struct(whole_line.partition("=")[2]) if line[0] not in "!-" else []
        if name == "encryptionkey" and _is_unset(value):
            return []
        if engine_ini and name != "encryptionkey" and not find_secret(value):
            return []
    return _scan_words(line)


def _scan_struct(value: str) -> list[Key | None]:
    """Return the key in an INI struct, `(Guid=...,Name="...",Key="...")`."""
    fields = {name.lower(): text.strip('" ') for name, text in _STRUCT_FIELD.findall(value)}
    if _is_unset(fields.get("key", "")):
        return []
    secret = find_secret(fields["key"])
    return [Key(secret, find_guid(fields.get("guid", ""))) if secret else None]


def _scan_words(line: str) -> list[Key | None]:
    """Pick the keys out of a line that may also have a label and a GUID, in any order."""
    words = _WORD.findall(line)
    guid = next(filter(None, map(find_guid, words)), None)
    keys: list[Key | None] = []
    for word in words:
        if secret := find_secret(word):
            keys.append(Key(secret, guid))
        elif _KEY_LIKE.fullmatch(word):
            keys.append(None)
    is_heading = line.endswith(":")
    return keys if keys or is_heading else [None]

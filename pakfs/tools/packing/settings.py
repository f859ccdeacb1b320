"""Choose the version, codec and encryption: from the options, else from `--like`, else the defaults."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from pakfs.formats.archive import STORED, Archive
from pakfs.formats.pak.archive import PakArchive
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing.settings import WRITABLE, Settings, parse_method, parse_version
from pakfs.keys import Key, KeyRing
from pakfs.keys.cipher import Cipher
from pakfs.support.errors import DecryptionError, PakError, UsageError, about
from pakfs.support.storage import FileStorage, sibling_path
from pakfs.tools.check.compatibility import packings
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.request import Request
from pakfs.unreal.binary import ZERO_GUID

_WRITABLE_METHODS = ("Zlib", "Gzip", "Zstd", "LZ4")
_PARTS = {(False, False): None, (True, False): "index", (False, True): "data", (True, True): "all"}


class _Template(NamedTuple):
    version: PakVersion = Settings().version
    method: str = "Zlib"
    encrypt: str | None = None
    key: Key | None = None


def choose_settings(request: Request, keys: KeyRing) -> tuple[Settings, bool]:
    """Return the settings, and whether they had a use for a key."""
    template = _Template() if request.like is None else _read_template(request.like, request, keys)
    version = parse_version(request.pak_version) if request.pak_version is not None else template.version
    method = template.method if request.compression is None else parse_method(request.compression)
    encrypt = None if request.encrypt == "none" else request.encrypt or template.encrypt
    key = (template.key or _only_key(keys)) if encrypt else None
    return Settings(version, method, request.level, encrypt, key), bool(key or template.key)


def _only_key(keys: KeyRing) -> Key:
    found = keys.given or keys.environment or keys.ambient
    if not found:
        raise UsageError("--encrypt needs a key; pass --aes-key or --key-file")
    main = [key for key in found if key.guid in (None, ZERO_GUID)]
    if len({key.secret for key in main or found}) > 1:
        raise UsageError("there are several keys to encrypt with; pass just one, or --like an encrypted pak")
    return (main or found)[0]


def _read_template(path: str, request: Request, keys: KeyRing) -> _Template:
    if path.lower().endswith((".utoc", ".ucas")):
        path = sibling_path(path, ".pak")
    if os.path.isdir(path):
        raise UsageError(f"{path}: --like takes one pak; name one of the game's")
    try:
        with closing(FileStorage(path)) as storage:
            return _template_of(PakArchive(storage), request, keys)
    except PakError as error:
        raise about(path, error) from None


def _template_of(pak: PakArchive, request: Request, keys: KeyRing) -> _Template:
    footer = pak.footer
    if footer.version < WRITABLE[0] and request.pak_version is None:
        raise UsageError(f"{pak.path}: pakfs cannot write its version, {footer.version.label}; drop --like")
    version = footer.version if footer.version in WRITABLE else _Template().version
    methods: Counter[str] = Counter()
    encrypted_data = False
    key = None
    try:
        pak.load(keys)
        for packing in packings(pak):
            methods[packing.method] += 1
            encrypted_data |= packing.encrypted
        if footer.encrypted_index or encrypted_data:
            key = _key_of(pak, keys)
    except DecryptionError:
        if request.encrypt != "none":
            raise
    used = [method for method, _ in methods.most_common() if method != STORED] or footer.methods
    method = next((method for method in used if method in _WRITABLE_METHODS), "Zlib" if used else STORED)
    return _Template(version, method, _PARTS[footer.encrypted_index, encrypted_data], key)


def _key_of(pak: PakArchive, keys: KeyRing) -> Key:
    """A cipher does not give its key away, so look for the one that encrypts alike."""
    sample = pak.cipher().encrypt(bytes(16))
    secrets = keys.candidates(pak.footer.key_guid or ZERO_GUID)
    secret = next(secret for secret in secrets if Cipher(secret).encrypt(bytes(16)) == sample)
    return Key(secret, pak.footer.key_guid)


def require_use_for_keys(game: KnownGame | None) -> None:
    """Raise unless a key opens something of the game's."""
    errors: list[BaseException] = [failure.error for failure in game.failures] if game else []
    for layer in game.layers if game else ():
        try:
            if any(_opened_with_key(layer.archive)):
                return
        except PakError as error:
            errors.append(about(layer.path, error))
    for failed in errors:
        if isinstance(failed, DecryptionError):
            raise failed
    raise UsageError("a key was given, but there is nothing to decrypt; add --encrypt, or drop the key")


def _opened_with_key(archive: Archive) -> Iterator[bool]:
    yield archive.facts.encrypted_index
    for listing in archive.listings:
        for _, size, ref in archive.files(listing):
            yield size > 0 and archive.packing(ref).encrypted and bool(archive.layout(ref).cipher())

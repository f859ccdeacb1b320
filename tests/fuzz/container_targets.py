"""Fuzz targets for container headers, signature sections and signing keys."""

from pakfs.formats.iostore.header import ContainerHeader, new_header
from pakfs.formats.iostore.signature import TocSignatures
from pakfs.formats.iostore.store import HeaderVersion, StoreEntry
from pakfs.keys.files import parse_signing
from pakfs.support.errors import PakError, UsageError
from tests.fuzz.target import Target
from tests.helpers.signing import crypto_ini, crypto_json
from tests.helpers.wire import counted

_BLOCKS = 3
_MESSAGE = bytes(range(40))


def container_header(data):
    try:
        header = ContainerHeader.parse(data)
        entries = dict(header.entries)
        dict(header.optional_entries)
    except PakError:
        return False
    assert dict(ContainerHeader.parse(header.pack()).entries) == entries
    return True


def toc_signatures(data):
    try:
        signatures = TocSignatures.parse(data, _BLOCKS)
    except PakError:
        return False
    assert data.startswith(signatures.pack())
    return True


def signing_key(data):
    key = parse_signing(data, "keys").key
    if key is None:
        return False
    try:
        assert not key.has_signed(_MESSAGE, data[: len(key.public[0])])
        if key.is_private:
            assert key.has_signed(_MESSAGE, key.sign(_MESSAGE))
    except UsageError:
        return False
    return True


def _headers():
    entries = {5: StoreEntry((7, 9), (b"s" * 20,), 2, 1, 300, 4), 7: StoreEntry()}
    return [new_header(version, 1, entries, ["/Game/L10N/de/é_1"]).pack() for version in HeaderVersion]


def _signatures():
    return [counted(b"a" * 64) + b"b" * 64 + b"c" * 20 * _BLOCKS]


def _key_files():
    return [crypto_json().encode(), crypto_json(private=False).encode("utf-16"), crypto_ini().encode()]


TARGETS = [
    Target(container_header, _headers),
    Target(toc_signatures, _signatures),
    Target(signing_key, _key_files, rounds=100),
]

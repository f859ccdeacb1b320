"""Choose versions, codec, encryption and signing: from the options, else `--like`, else the game."""

import errno
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from pakfs.codecs import WRITABLE_METHODS
from pakfs.formats.archive import STORED, Archive
from pakfs.formats.content import BLOCK_SIZE
from pakfs.formats.iostore.writing.settings import ContainerSettings
from pakfs.formats.pak.archive import PakArchive
from pakfs.formats.pak.version import BY_LABEL, PakVersion
from pakfs.formats.pak.writing.settings import (
    DEFAULT_VERSION,
    WRITABLE,
    Settings,
    parse_method,
    parse_version,
    require,
)
from pakfs.keys import Key, KeyRing
from pakfs.keys.cipher import Cipher
from pakfs.keys.signing import SigningKey
from pakfs.sources.discovery import file_on_disk
from pakfs.support.errors import DecryptionError, PakError, UsageError, about, log
from pakfs.support.storage import sibling_path
from pakfs.tools.check.compatibility import packings
from pakfs.tools.packing.game import KnownGame
from pakfs.tools.packing.request import Input, Request
from pakfs.tools.packing.versions import ContainerForm, default_pak_version
from pakfs.tree.origin import Origin, newest_pak
from pakfs.unreal.binary import ZERO_GUID
from pakfs.unreal.paths import fold

_PARTS = {(False, False): None, (True, False): "index", (False, True): "data", (True, True): "all"}
_FILES_SAMPLED = 100_000


class Template(NamedTuple):
    """What `--like` gives."""

    game: KnownGame | None = None
    version: PakVersion | None = None
    method: str = "Zlib"
    encrypt: str | None = None
    key: Key | None = None


def choose_settings(
    request: Request, keys: KeyRing, found: Input, template: Template, known: Sequence[KnownGame | Origin]
) -> Settings:
    """`known` has what can tell the game's version, the best first."""
    if request.pak_version is not None:
        version = parse_version(request.pak_version)
    else:
        games = next(filter(None, map(_version_of, known)), None)
        version = template.version or default_pak_version(games, request.engine)
    method = template.method if request.compression is None else parse_method(request.compression)
    if "-compress" in found.switches and request.compression is None:
        method = method or "Zlib"
    encrypt = request.encrypt or template.encrypt
    if "-encrypt" in found.switches and encrypt != "none":
        encrypt = "all" if encrypt in ("index", "all") else "data"
    encrypt = None if encrypt == "none" else encrypt
    key = None
    if request.key_guid is not None:
        if not encrypt:
            raise UsageError("--key-guid chooses the key to encrypt with; add --encrypt, or drop it")
        key = keys.by_guid(request.key_guid)
        if key.guid not in (None, ZERO_GUID):
            require(version, PakVersion.KEY_GUID, "a key's GUID", "use the main key")
    elif encrypt:
        key = template.key or _only_key(keys, "--encrypt" if request.encrypt else "a line with -encrypt")
    block_size = BLOCK_SIZE if request.block_size is None else request.block_size
    return Settings(version, method, request.level, encrypt, key, block_size)


def _version_of(known: KnownGame | Origin) -> PakVersion | None:
    return (
        BY_LABEL.get(known.version or "") if isinstance(known, Origin) else newest_pak(known.own_archives())
    )


def container_settings(
    request: Request, found: Input, pak: Settings, form: ContainerForm, signing_key: SigningKey | None
) -> ContainerSettings:
    if pak.encrypt:
        way_out = "drop --encrypt" if request.encrypt else "add --encrypt none"
        raise UsageError(f"pakfs cannot encrypt a container, and a mod need not be encrypted; {way_out}")
    asked = request.compression is not None or request.level is not None or "-compress" in found.switches
    method = pak.method if asked else STORED
    return ContainerSettings(
        form.toc, form.header, method, pak.level, pak.block_size, signing_key=signing_key
    )


def choose_signing_key(request: Request, keys: KeyRing) -> SigningKey | None:
    if not request.sign:
        if keys.wants_signing:
            log.warning("the key file sets bEnablePakSigning, but nothing is signed without --sign")
        return None
    if keys.signing is None:
        raise UsageError("--sign needs a signing key; pass Crypto.json or DefaultCrypto.ini with --key-file")
    keys.signing.require_private()
    return keys.signing


def _only_key(keys: KeyRing, asker: str) -> Key:
    found = keys.given or keys.environment or keys.ambient
    if not found:
        raise UsageError(f"{asker} needs a key; pass --aes-key or --key-file")
    main = [key for key in found if key.guid in (None, ZERO_GUID)]
    if len({key.secret for key in main or found}) > 1:
        raise UsageError("there are several keys to encrypt with; pass just one, or --key-guid, or --like")
    return (main or found)[0]


def read_template(request: Request, keys: KeyRing) -> Template:
    path = request.like
    if path is None:
        return Template()
    os.stat(file_on_disk(path))
    if fold(path).endswith((".utoc", ".ucas")) and os.path.exists(sibling_path(path, ".pak")):
        path = sibling_path(path, ".pak")
    game = KnownGame([path], keys, output=request.output if os.path.isdir(path) else "")
    archives = game.own_archives()
    paks = [archive for archive in archives if isinstance(archive, PakArchive)]
    model = max(paks, key=lambda pak: (pak.footer.version, pak.disk_size), default=None)
    for failure in game.failures:
        is_excused = isinstance(failure.error, DecryptionError) and request.encrypt == "none"
        if not archives or (model and failure.archive is model and not is_excused):
            raise failure.error
    if not archives:
        raise FileNotFoundError(errno.ENOENT, "no Unreal .pak or .utoc file was found there", path)
    try:
        return _template_of(model, game, request, keys) if model else Template(game)
    except PakError as error:
        raise about(model.path if model else path, error) from None


def _template_of(pak: PakArchive, game: KnownGame, request: Request, keys: KeyRing) -> Template:
    footer = pak.footer
    if footer.version < WRITABLE[0] and request.pak_version is None:
        raise UsageError(f"{pak.path}: pakfs cannot write its version, {footer.version.label}; drop --like")
    version = footer.version if footer.version in WRITABLE else DEFAULT_VERSION
    methods: Counter[str] = Counter()
    encrypted_data = False
    key = None
    try:
        if any(layer.archive is pak for layer in game.layers):
            for packing in islice(packings(pak), _FILES_SAMPLED):
                methods[packing.method] += 1
                encrypted_data |= packing.encrypted
            if footer.encrypted_index or encrypted_data:
                key = _key_of(pak, keys)
    except DecryptionError:
        if request.encrypt != "none":
            raise
    used = [method for method, _ in methods.most_common() if method != STORED] or footer.methods
    method = next((method for method in used if method in WRITABLE_METHODS), "Zlib" if used else STORED)
    return Template(game, version, method, _PARTS[footer.encrypted_index, encrypted_data], key)


def _key_of(pak: PakArchive, keys: KeyRing) -> Key:
    """A cipher does not give its key away, so look for the one that encrypts alike."""
    sample = pak.cipher().encrypt(bytes(16))
    secrets = keys.candidates(pak.footer.key_guid or ZERO_GUID)
    secret = next(secret for secret in secrets if Cipher(secret).encrypt(bytes(16)) == sample)
    return Key(secret, pak.footer.key_guid)


def require_use_for_keys(games: Sequence[KnownGame]) -> None:
    """Raise unless a key opens something of the archives that the build reads."""
    errors: list[BaseException] = [failure.error for game in games for failure in game.failures]
    layers = [layer for game in games for layer in game.layers]
    for layer in sorted(layers, key=lambda layer: not layer.archive.facts.encrypted_index):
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

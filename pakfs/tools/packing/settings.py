"""Choose versions, codec, encryption and signing: from the options, else `--like`, else the game."""

import errno
import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset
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
from pakfs.sources.install import NO_GAME, open_install
from pakfs.support.errors import DecryptionError, PakError, UsageError, about, log
from pakfs.support.storage import sibling_path
from pakfs.tools.check.compatibility import packings
from pakfs.tools.packing.mod_files import Input, ModFiles, Request
from pakfs.tools.packing.names import names_container
from pakfs.tools.packing.stages.subtract import OldRelease
from pakfs.tools.packing.versions import ContainerForm, default_pak_version
from pakfs.tree.merged.install import GameInstall
from pakfs.tree.origin import newest_pak
from pakfs.unreal.binary import ZERO_GUID
from pakfs.unreal.engine import Engine
from pakfs.unreal.packages import is_package

_PARTS = {(False, False): None, (True, False): "index", (False, True): "data", (True, True): "all"}
_DELETING = (4, 21)  # the first release whose games all read delete records
_FILES_SAMPLED = 100_000


class BuildSettings(NamedTuple):
    pak: Settings
    signing_key: SigningKey | None
    game: GameInstall  # the archives that the outputs must fit: the game, or else the old release
    template: GameInstall  # of `--like`
    old_release: OldRelease | None  # of `--base`


class _Template(NamedTuple):
    """What `--like` gives."""

    game: GameInstall = NO_GAME
    version: PakVersion | None = None
    method: str = "Zlib"
    encrypt: str | None = None
    key: Key | None = None


def choose_settings(mod: ModFiles, game: GameInstall) -> BuildSettings:
    input, request, keys = mod.input, mod.input.request, mod.input.request.keys
    old_release = OldRelease(mod) if request.old_release else None
    template = _read_template(request)
    target = old_release.game if old_release and not game.shipped else game
    if request.pak_version is not None:
        version = parse_version(request.pak_version)
    else:
        engine = request.engine or _release_of_loose(target, bool(mod.deleted or mod.carried))
        origins = filter(None, (old_release.origin if old_release else None, input.origin))
        known = [newest_pak(target.shipped), *(BY_LABEL.get(origin.version or "") for origin in origins)]
        version = template.version or default_pak_version(next(filter(None, known), None), engine)
    pak, signing_key = _pak_settings(input, template, version), _signing_key(keys, request.sign)
    if keys.given and not (pak.key or template.key or keys.has_signing or keys.wants_signing):
        _require_use_for_keys(
            {input.archives, game, old_release.game if old_release else game, template.game}
        )
    return BuildSettings(pak, signing_key, target, template.game, old_release)


def _release_of_loose(game: GameInstall, deletes: bool) -> Engine | None:
    """Return the oldest release that a loose game's first package fits, as later ones read its paks too."""
    loose = [archive for archive in game.shipped if archive.is_loose]
    for entry in game.tree_of(loose).entries() if loose else ():
        with suppress(PakError):
            if is_package(entry.name):
                releases = PackageLoader().parse(Asset(entry.path, entry)).engines
                able = [release for release in releases if release >= _DELETING or not deletes]
                return min(able or releases)
    return None


def _pak_settings(input: Input, template: _Template, version: PakVersion) -> Settings:
    request, keys = input.request, input.request.keys
    method = template.method if request.compression is None else parse_method(request.compression)
    if "-compress" in input.switches and request.compression is None:
        method = method or "Zlib"
    encrypt = request.encrypt or template.encrypt
    if "-encrypt" in input.switches and encrypt != "none":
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


def container_settings(input: Input, settings: BuildSettings, form: ContainerForm) -> ContainerSettings:
    request, pak, signing_key = input.request, settings.pak, settings.signing_key
    if pak.encrypt:
        cure = "drop --encrypt" if request.encrypt else "add --encrypt none"
        raise UsageError(f"pakfs cannot encrypt a container, and a mod need not be encrypted; {cure}")
    asked = request.compression is not None or request.level is not None or "-compress" in input.switches
    method = pak.method if asked else STORED
    return ContainerSettings(
        form.toc, form.header, method, pak.level, pak.block_size, signing_key=signing_key
    )


def _signing_key(keys: KeyRing, is_asked: bool) -> SigningKey | None:
    if not is_asked:
        if keys.wants_signing:
            log.warning("the key file sets bEnablePakSigning, but nothing is signed without --sign")
        return None
    if keys.signing is None:
        raise UsageError("--sign needs a signing key; pass Crypto.json or DefaultCrypto.ini with --key-file")
    keys.signing.require_private()
    return keys.signing


def _only_key(keys: KeyRing, asker: str) -> Key:
    available = keys.given or keys.environment or keys.ambient
    if not available:
        raise UsageError(f"{asker} needs a key; pass --aes-key or --key-file")
    main = [key for key in available if key.guid in (None, ZERO_GUID)]
    if len({key.secret for key in main or available}) > 1:
        raise UsageError("there are several keys to encrypt with; pass just one, or --key-guid, or --like")
    return (main or available)[0]


def _read_template(request: Request) -> _Template:
    path = request.settings_from
    if path is None:
        return _Template()
    os.stat(file_on_disk(path))
    if names_container(path) and os.path.exists(sibling_path(path, ".pak")):
        path = sibling_path(path, ".pak")
    game = open_install([path], request.keys, replaced=[request.output] * os.path.isdir(path))
    archives = game.shipped
    paks = [archive for archive in archives if isinstance(archive, PakArchive)]
    model = max(paks, key=lambda pak: (pak.footer.version, pak.disk_size), default=None)
    for failure in game.installed.failures:
        is_excused = isinstance(failure.error, DecryptionError) and request.encrypt == "none"
        if not archives or (model and failure.archive is model and not is_excused):
            raise failure.error
    if not archives:
        raise FileNotFoundError(errno.ENOENT, "no Unreal .pak or .utoc file was found there", path)
    try:
        return _template_of(model, game, request) if model else _Template(game)
    except PakError as error:
        raise about(model.path if model else path, error) from None


def _template_of(pak: PakArchive, game: GameInstall, request: Request) -> _Template:
    footer = pak.footer
    if footer.version < WRITABLE[0] and request.pak_version is None:
        raise UsageError(f"{pak.path}: pakfs cannot write its version, {footer.version.label}; drop --like")
    version = footer.version if footer.version in WRITABLE else DEFAULT_VERSION
    methods: Counter[str] = Counter()
    encrypted_data = False
    key = None
    try:
        if pak in game.installed.archives:
            for packing in islice(packings(pak), _FILES_SAMPLED):
                methods[packing.method] += 1
                encrypted_data |= packing.encrypted
            if footer.encrypted_index or encrypted_data:
                key = _key_of(pak, request.keys)
    except DecryptionError:
        if request.encrypt != "none":
            raise
    used = [method for method, _ in methods.most_common() if method != STORED] or footer.methods
    method = next((method for method in used if method in WRITABLE_METHODS), "Zlib" if used else STORED)
    return _Template(game, version, method, _PARTS[footer.encrypted_index, encrypted_data], key)


def _key_of(pak: PakArchive, keys: KeyRing) -> Key:
    """Return the key that opened a pak. Its cipher does not tell, so look for one that encrypts alike."""
    sample = pak.cipher().encrypt(bytes(16))
    secrets = keys.candidates(pak.footer.key_guid or ZERO_GUID)
    secret = next(secret for secret in secrets if Cipher(secret).encrypt(bytes(16)) == sample)
    return Key(secret, pak.footer.key_guid)


def _require_use_for_keys(games: Collection[GameInstall]) -> None:
    """Raise unless a key opens something of the archives that the build reads."""
    errors: list[BaseException] = [failure.error for game in games for failure in game.installed.failures]
    layers = [layer for game in games for layer in game.installed.layers]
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

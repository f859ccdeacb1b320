"""All the keys at hand: those that the user gave, and those found in the environment."""

import functools
import os
import re
from collections.abc import Iterable, Iterator

from pakfs.keys.files import MAX_FILE_BYTES, Fault, parse_key_file, parse_signing, scan_key_file
from pakfs.keys.key import NOT_A_KEY, QUOTES, Key, find_guid, find_secret, parse_key
from pakfs.keys.signing import SigningKey, SigningSettings
from pakfs.support.errors import UsageError, log
from pakfs.unreal.binary import ZERO_GUID

# Looser than a key, since a mistyped key is still a secret.
_KEY_TEXT = re.compile(r"(?:0[xX])?[0-9a-fA-F]{40,}|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{36,}=")


class KeyRing:
    def __init__(self, given: Iterable[Key] = (), signing: Iterable[SigningSettings] = ()) -> None:
        self.given = tuple(given)
        files = list(signing)
        self._signing_keys = [file.key for file in files if file.key]
        self.has_signing = bool(self._signing_keys)  # unlike `signing`, this never raises
        self.wants_signing = any(file.enabled for file in files)  # bEnablePakSigning

    @property
    def signing(self) -> SigningKey | None:
        """The RSA key of the key files given. Raises UsageError if it is malformed, or they disagree."""
        if len({key.public for key in self._signing_keys}) > 1:
            names = " and ".join(key.file_name for key in self._signing_keys)
            raise UsageError(f"{names} hold different signing keys; pass just one")
        return max(self._signing_keys, key=lambda key: key.is_private, default=None)

    def by_guid(self, guid: str) -> Key:
        """Return the AES key that has this GUID, in any spelling. All zeros is the main key."""
        wanted = find_guid(guid)
        if wanted is None:  # the text is not shown, as it may be a key
            raise UsageError("the key's GUID is malformed; write its 32 hex digits, with or without dashes")
        labelled = [key for key in self.given if (key.guid or ZERO_GUID) == wanted]
        if not labelled and wanted != ZERO_GUID:
            labelled = [key for key in self.ambient if key.guid == wanted]
        if not labelled:
            known = ", ".join(dict.fromkeys(key.guid or ZERO_GUID for key in self.given))
            way_out = f"those given have {known}" if known else "pass its Crypto.json with --key-file"
            raise UsageError(f"no key has the GUID {wanted}; {way_out}")
        if len({key.secret for key in labelled}) > 1:
            raise UsageError(f"several keys have the GUID {wanted}; pass just one")
        return labelled[0]

    @functools.cached_property
    def environment(self) -> tuple[Key, ...]:
        return tuple(_environment_keys())

    @functools.cached_property
    def ambient(self) -> tuple[Key, ...]:
        """The keys of PAKFS_AES_KEY and of the user's key list. A bad one is only a warning."""
        return (*self.environment, *_saved_keys())

    def candidates(self, guid: str) -> list[bytes]:
        """Return the secrets to try for this GUID, each once, the likeliest first."""
        return list(dict.fromkeys(key.secret for key in self._by_likelihood(guid)))

    def best_guess(self, guid: str) -> bytes | None:
        """Return the secret to use where none can be tested, passing over saved keys of other GUIDs."""
        fitting = (
            key for key in self._by_likelihood(guid) if key in self.given or key.guid in (None, guid.upper())
        )
        return next((key.secret for key in fitting), None)

    def _by_likelihood(self, guid: str) -> list[Key]:
        def labelled_first(keys: Iterable[Key]) -> list[Key]:
            return sorted(keys, key=lambda key: key.guid != guid.upper())

        keys = [*labelled_first(self.given), *self.environment, *labelled_first(self.ambient)]
        # Every game's main key has the zero GUID, so that label does not beat a key given for this game.
        return keys if guid == ZERO_GUID else labelled_first(keys)


def load_keys(keys: Iterable[str | bytes] = (), key_files: Iterable[str | os.PathLike[str]] = ()) -> KeyRing:
    """Parse keys and read key files. A lone key or file name counts as a list of one."""
    if isinstance(keys, str | bytes):
        keys = [keys]
    if isinstance(key_files, str | os.PathLike):
        key_files = [key_files]
    given = [Key(parse_key(key)) for key in keys]
    files = [_read_key_file(os.fspath(path)) for path in key_files]
    return KeyRing(given + [key for held, _ in files for key in held], [signing for _, signing in files])


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _read_key_file(path: str) -> tuple[list[Key], SigningSettings]:
    name = _KEY_TEXT.sub("<hidden>", path)
    try:
        data = _read(path)
        return parse_key_file(data, name), parse_signing(data, name)
    except OSError as error:
        number, cause = error.errno, error.strerror
    # Raised out here, so that the first error, which holds the name, is not attached as context.
    text = path.strip().strip(QUOTES)
    if _KEY_TEXT.fullmatch(text) or (find_secret(text) and text.count("/") < 3):
        raise UsageError("a key was given where the name of a key file belongs; pass it with --aes-key")
    raise OSError(number, cause, name)


def _environment_keys() -> Iterator[Key]:
    words = os.environ.get("PAKFS_AES_KEY", "").replace(",", " ").split()
    for number, word in enumerate(words, 1):
        if secret := find_secret(word):
            yield Key(secret)
        else:
            log.warning("PAKFS_AES_KEY: item %d: %s", number, NOT_A_KEY)


def _saved_keys() -> Iterator[Key]:
    folder = os.environ.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(folder):
        folder = os.path.join(os.path.expanduser("~"), ".config")
    path = os.path.join(folder, "pakfs", "keys")
    try:
        data = _read(path)
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        log.warning("%s: %s; its keys are not tried", path, error.strerror)
        return
    for item in scan_key_file(data):
        if isinstance(item, Fault):
            log.warning("%s", item.describe(path))
        else:
            yield item

"""All the keys at hand: those that the user gave, and those found in the environment."""

import functools
import os
import re
from collections.abc import Iterable, Iterator

from pakfs.keys.files import MAX_FILE_BYTES, Fault, parse_key_file, scan_key_file
from pakfs.keys.key import NOT_A_KEY, QUOTES, Key, find_secret, parse_key
from pakfs.support.errors import UsageError, log
from pakfs.unreal.binary import ZERO_GUID

# Looser than a key, since a mistyped key is still a secret.
_KEY_TEXT = re.compile(r"(?:0[xX])?[0-9a-fA-F]{40,}|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{36,}=")


class KeyRing:
    def __init__(self, given: Iterable[Key] = ()) -> None:
        self.given = tuple(given)

    @functools.cached_property
    def environment(self) -> tuple[Key, ...]:
        return tuple(_environment_keys())

    @functools.cached_property
    def ambient(self) -> tuple[Key, ...]:
        """The keys of PAKFS_AES_KEY and of the user's key list. A bad one is only a warning."""
        return (*self.environment, *_saved_keys())

    def candidates(self, guid: str) -> list[bytes]:
        """Return each secret once, the likeliest first."""
        return list(dict.fromkeys(key.secret for key in self._by_likelihood(guid)))

    def best_guess(self, guid: str) -> bytes | None:
        """Return the secret to use where none can be tested: never a saved one that is meant for another."""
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
    for path in key_files:
        given += _read_key_file(os.fspath(path))
    return KeyRing(given)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _read_key_file(path: str) -> list[Key]:
    name = _KEY_TEXT.sub("<hidden>", path)
    try:
        return parse_key_file(_read(path), name)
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
    for found in scan_key_file(data):
        if isinstance(found, Fault):
            log.warning("%s", found.describe(path))
        else:
            yield found

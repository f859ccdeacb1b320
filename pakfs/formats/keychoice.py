"""Find an archive's key by trying those at hand: on its index if that is encrypted, else on its data."""

import threading
from collections.abc import Callable, Iterator

from pakfs.keys import KeyRing
from pakfs.keys.cipher import Cipher, Mode, key_error
from pakfs.support.errors import DecryptionError, PakError, log
from pakfs.support.limits import MAX_PATH_BYTES
from pakfs.unreal.binary import I32, ZERO_GUID


def starts_like_an_index(data: bytes) -> bool:
    """Tell whether data starts with a mount point's length. Noise passes once in half a million times."""
    return len(data) >= 4 and abs(I32.unpack_from(data)[0]) <= MAX_PATH_BYTES


class KeyChoice:
    """The search for one archive's key. Its outcome is kept, a failure too, so the keys are tried once."""

    def __init__(self, ring: KeyRing, guid: str | None, mode: Mode) -> None:
        self.ring = ring
        self.guid = guid or ZERO_GUID
        self.mode = mode
        self.is_guessed = False
        self._outcome: Cipher | PakError | None = None
        self._lock = threading.Lock()

    def candidates(self) -> Iterator[Cipher]:
        return (Cipher(secret, self.mode) for secret in self.ring.candidates(self.guid))

    def none_fits(self, what: str) -> DecryptionError:
        return key_error(what, self.guid, len(self.ring.candidates(self.guid)))

    def guess(self, path: str, likely: Cipher | None = None) -> Cipher:
        """Return the cipher to use where no key can be tested, with a warning."""
        if likely is None:
            if (secret := self.ring.best_guess(self.guid)) is None:
                raise key_error("the data", self.guid, 0)
            likely = Cipher(secret, self.mode)
        kind = "container" if path.lower().endswith(".utoc") else "pak"
        self.is_guessed = True
        log.warning(
            "%s: the key cannot be tested on this %s's data; if it is wrong, encrypted files read as noise",
            *(path, kind),
        )
        return likely

    def for_index(self, encrypted: bytes, counter: bytes) -> Cipher:
        for cipher in self.candidates():
            if starts_like_an_index(cipher.decrypt(encrypted[:16], counter)):
                self._outcome = cipher
                return cipher
        raise self.none_fits("the index")

    def for_data(self, try_on_data: Callable[[], Cipher]) -> Cipher:
        """Return the index's cipher if it had one, and else the one that `try_on_data` finds."""
        if self._outcome is None:
            with self._lock:
                try:
                    self._outcome = self._outcome or try_on_data()
                except PakError as error:
                    self._outcome = error
        if isinstance(self._outcome, PakError):
            raise type(self._outcome)(str(self._outcome))  # a new one, or its traceback would grow
        return self._outcome

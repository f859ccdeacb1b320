"""AES-256 as the engine uses it: ECB, or from UE 6.0 CTR."""

import threading
from enum import Enum

from pakfs.support.errors import DecryptionError, UnsupportedError
from pakfs.unreal.binary import ZERO_GUID

IV_SIZE = 12


class Mode(Enum):
    ECB = "AES-ECB"
    CTR = "AES-CTR"

    @classmethod
    def numbered(cls, number: int, kind: str) -> "Mode":
        """Return the mode that a pak's footer or a container's header names."""
        if number > 2:
            raise UnsupportedError(f"the {kind} uses cipher number {number}; pakfs knows AES-ECB and AES-CTR")
        return cls.CTR if number == 2 else cls.ECB


def counter_block(iv: bytes, offset: int = 0) -> bytes:
    """Return the CTR counter for the data `offset` bytes into a stream; empty if there is no IV."""
    return iv and iv + (offset // 16 & 0xFFFFFFFF).to_bytes(4, "big")


class Cipher:
    """One key in one mode, safe to share between threads. Data comes in whole cipher blocks."""

    def __init__(self, secret: bytes, mode: Mode = Mode.ECB) -> None:
        from cryptography.hazmat.primitives import ciphers

        self.mode = mode
        self._ciphers = ciphers
        self._aes = ciphers.algorithms.AES(secret)
        self._ecb = ciphers.Cipher(self._aes, ciphers.modes.ECB())
        self._per_thread = threading.local()

    def decrypt(self, data: bytes | memoryview, counter: bytes = b"") -> bytes:
        if self.mode is Mode.CTR:
            return self._ciphers.Cipher(self._aes, self._ciphers.modes.CTR(counter)).decryptor().update(data)
        # ECB has no state between blocks, so a context, which is slow to make, can be used again.
        try:
            context = self._per_thread.context
        except AttributeError:
            context = self._per_thread.context = self._ecb.decryptor()
        plain: bytes = context.update(data)
        return plain

    def encrypt(self, data: bytes | bytearray | memoryview) -> bytes:
        """Encrypt with ECB, the mode of every pak version that pakfs writes."""
        return self._ecb.encryptor().update(data)


def key_error(what: str, guid: str | None, tried: int) -> DecryptionError:
    """Return the error that `what` is encrypted, and that none of the `tried` keys opens it."""
    subject = f"{what} is encrypted (key GUID {guid or ZERO_GUID})"
    if not tried:
        return DecryptionError(f"{subject}; pass --aes-key or --key-file")
    wrong = "the key is wrong" if tried == 1 else f"all {tried} keys are wrong"
    return DecryptionError(
        f"{subject} and {wrong}, or the game has its own cipher; check --aes-key or --key-file"
    )

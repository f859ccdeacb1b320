"""The RSA key that signs a game's archives, and how the engine's key files spell it.

A signature is PKCS #1 v1.5 padding around the bare message, with no DigestInfo.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from pakfs.keys.key import QUOTES
from pakfs.support.errors import UsageError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

# The engine's files are said to be little-endian; tools that make keys for it may not be.
_BYTE_ORDERS: tuple[Literal["little", "big"], ...] = ("little", "big")
_MODULUS_BYTES = range(64, 1026)  # 512 to 8192 bits, and a sign byte
_USUAL_EXPONENT = "AQAB"
_SETTING = re.compile(r"^[+.]?(\w+)[ \t]*=([^;#\n]*)", re.MULTILINE)


class SigningKey:
    """An RSA key from a key file. It is checked on first use, since most commands never use it."""

    def __init__(self, file_name: str, modulus: str, exponent: str = "", private_exponent: str = "") -> None:
        self.file_name = file_name
        self._modulus = modulus
        self._exponent = exponent or _USUAL_EXPONENT
        self._private_exponent = private_exponent

    @property
    def is_private(self) -> bool:
        return bool(self._private_exponent)

    @cached_property
    def public(self) -> tuple[bytes, bytes]:
        """The modulus and the exponent."""
        modulus = self._decode(self._modulus, "modulus")
        if len(modulus) not in _MODULUS_BYTES:
            raise self._fault("modulus is not of 512 to 8192 bits")
        return modulus, self._decode(self._exponent, "public exponent")

    def has_signed(self, message: bytes, signature: bytes) -> bool:
        padded = int.from_bytes(b"\0\1" + (b"\0" + message).rjust(len(signature) - 2, b"\xff"))
        number = int.from_bytes(signature)
        for order in _BYTE_ORDERS:
            n, e = (int.from_bytes(part, order) for part in self.public)
            if len(signature) == -(-n.bit_length() // 8) and number < n and pow(number, e, n) == padded:
                return True
        return False

    def require_private(self) -> None:
        """Raise UsageError unless the key can sign, so that a build fails before its work and not after."""
        _ = self._private

    def sign(self, message: bytes) -> bytes:
        from cryptography.hazmat.primitives.asymmetric import padding, utils

        return self._private.sign(message, padding.PKCS1v15(), utils.NoDigestInfo())

    @cached_property
    def _private(self) -> "RSAPrivateKey":
        from cryptography.hazmat.primitives.asymmetric import rsa

        if not self.is_private:
            raise UsageError(
                f"{self.file_name}: its signing key is only the public half, which cannot sign;"
                " pass the project's own Crypto.json or DefaultCrypto.ini"
            )
        parts = (*self.public, self._decode(self._private_exponent, "private exponent"))
        for order in _BYTE_ORDERS:
            n, e, d = (int.from_bytes(part, order) for part in parts)
            with suppress(ValueError):
                p, q = rsa.rsa_recover_prime_factors(n, e, d)
                shortcuts = rsa.rsa_crt_dmp1(d, p), rsa.rsa_crt_dmq1(d, q), rsa.rsa_crt_iqmp(p, q)
                return rsa.RSAPrivateNumbers(p, q, d, *shortcuts, rsa.RSAPublicNumbers(e, n)).private_key()
        raise self._fault("private exponent does not belong to its modulus")

    def _decode(self, text: str, what: str) -> bytes:
        digits = "".join(text.split()).rstrip("=")
        with suppress(ValueError):
            data = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
            if any(data) and len(data) < _MODULUS_BYTES.stop:
                return data
        raise self._fault(f"{what} is missing, or is not base64 of at most 8192 bits")

    def _fault(self, cause: str) -> UsageError:
        return UsageError(
            f"{self.file_name}: the signing key's {cause}; copy the file from the project again"
        )


class SigningSettings(NamedTuple):
    key: SigningKey | None = None
    enabled: bool = False  # bEnablePakSigning


def signing_in_ini(text: str, file_name: str) -> SigningSettings:
    """Read a `DefaultCrypto.ini`. As in the engine, the last line of a name counts."""
    values = {name.lower(): value.strip().strip(QUOTES) for name, value in _SETTING.findall(text)}
    numbers = (values.get(f"signing{name}", "") for name in ("modulus", "publicexponent", "privateexponent"))
    return _settings(file_name, values.get("benablepaksigning"), *numbers)


def signing_in_json(document: object, file_name: str) -> SigningSettings:
    """Read a `Crypto.json`."""
    top = _members(document)
    pair = _members(top.get("signingkey"))
    public, private = _members(pair.get("publickey")), _members(pair.get("privatekey"))
    numbers = public.get("modulus") or private.get("modulus"), public.get("exponent"), private.get("exponent")
    texts = (number if isinstance(number, str) else "" for number in numbers)
    return _settings(file_name, top.get("benablepaksigning"), *texts)


def _members(value: object) -> Mapping[str, object]:
    return {name.lower(): item for name, item in value.items()} if isinstance(value, dict) else {}


def _settings(file_name: str, enabled: object, *numbers: str) -> SigningSettings:
    modulus, _, private_exponent = numbers
    key = SigningKey(file_name, *numbers) if modulus or private_exponent else None
    return SigningSettings(key, str(enabled).lower() in ("true", "1", "yes", "on"))

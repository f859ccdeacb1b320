"""Throwaway RSA keys, and the files in which the engine keeps them."""

import base64
import functools
import json
import random


@functools.cache
def rsa_numbers(seed=0):
    """Return (n, e, d) of 1024 bits, the same in every run."""
    rng = random.Random(seed)

    def prime():
        while True:
            number = rng.getrandbits(512) | 3 << 510 | 1
            if number % 65537 != 1 and all(pow(base, number - 1, number) == 1 for base in (2, 3, 5, 7)):
                return number

    p, q = prime(), prime()
    return p * q, 65537, pow(65537, -1, (p - 1) * (q - 1))


def spelled(seed=0, order="little"):
    """Return n, e and d as base64."""
    packed = (number.to_bytes(-(-number.bit_length() // 8), order) for number in rsa_numbers(seed))
    return [base64.b64encode(data).decode() for data in packed]


def crypto_json(seed=0, order="little", private=True, **others):
    n, e, d = spelled(seed, order)
    pair = {"PublicKey": {"Exponent": e, "Modulus": n}, "PrivateKey": None}
    if private:
        pair["PrivateKey"] = {"Exponent": d, "Modulus": n}
    return json.dumps({"EncryptionKey": None, "SigningKey": pair, **others}, indent=2)


def crypto_ini(seed=0):
    n, e, d = spelled(seed)
    return (
        f"[/Script/CryptoKeys.CryptoKeysSettings]\nEncryptionKey=\nSigningPublicExponent={e}\n\n"
        f'SigningModulus="{n}"\n;SigningModulus=AAAA\nsigningprivateexponent = {d} ; secret\n'
        "bEnablePakSigning=True\n"
    )


def opened(signature, seed=0):
    """Return the message inside an RSA block, by the definition alone."""
    n, e, _ = rsa_numbers(seed)
    padded = pow(int.from_bytes(signature), e, n).to_bytes(len(signature))
    filler, _, message = padded.removeprefix(b"\0\1").partition(b"\0")
    assert padded.startswith(b"\0\1") and set(filler) == {0xFF}
    return message

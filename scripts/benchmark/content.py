"""Seeded files that compress like game data: literals mixed with matches, and some text."""

import functools
import math
import random
from collections.abc import Iterator

NEEDLE = "bEnableSecretLevel"
LARGE_FILE = "Game/Content/Movies/Large.ubulk"
MIB = 1 << 20
_FILES_PER_FOLDER = 20
_MEAN_SIZE = 12_500
_SIZE_SIGMA = 1.2
_TEXT_SHARE = 0.1
_NEEDLE_SHARE_OF_TEXT = 0.1


@functools.cache
def _binary_pool() -> bytes:
    """Files are cut from this. It is far longer than any codec's window here, so reuse gains nothing."""
    chance = random.Random("binary")
    # Small values are the commonest in real tables and vertex data.
    skew = bytes(int(256 * (value / 256) ** 2) for value in range(256))
    pool = bytearray(chance.randbytes(4096))
    while len(pool) < 16 * MIB:
        pool += chance.randbytes(chance.randint(4, 28)).translate(skew)
        start = len(pool) - chance.randint(32, 4096)
        pool += pool[start : start + chance.randint(4, 20)]
    return bytes(pool)


@functools.cache
def _text_pool() -> bytes:
    chance = random.Random("text")
    syllables = [first + second for first in "bcdfghklmnprstvw" for second in "aeiou"]
    words = ["".join(chance.choices(syllables, k=chance.randint(2, 4))).title() for _ in range(2000)]
    lines = (f"{''.join(chance.choices(words, k=2))}={chance.uniform(0, 999):.3f}\n" for _ in range(100_000))
    return "".join(lines).encode()


def _slice(pool: bytes, size: int, chance: random.Random) -> bytes:
    start = chance.randrange(len(pool) - size)
    return pool[start : start + size]


def small_files(count: int) -> Iterator[tuple[str, bytes]]:
    """Files of log-normal size, 12.5 kB on average, 20 to a folder. One in a hundred holds NEEDLE."""
    chance = random.Random("small")
    mu = math.log(_MEAN_SIZE) - _SIZE_SIGMA**2 / 2
    for number in range(count):
        folder = number // _FILES_PER_FOLDER
        stem = f"Game/Content/Area{folder // 40:03}/Set{folder:05}/Asset{number:06}"
        size = min(int(chance.lognormvariate(mu, _SIZE_SIGMA)), 2 * MIB)
        if chance.random() >= _TEXT_SHARE:
            yield f"{stem}.uasset", _slice(_binary_pool(), size, chance)
        else:
            last_line = f"\n{NEEDLE}=True\n" if chance.random() < _NEEDLE_SHARE_OF_TEXT else "\n"
            yield f"{stem}.ini", _slice(_text_pool(), size, chance) + last_line.encode()


def large_file(mebibytes: int) -> Iterator[bytes]:
    chance = random.Random("large")
    return (_slice(_binary_pool(), MIB, chance) for _ in range(mebibytes))


def tiny_file(number: int) -> tuple[str, bytes]:
    """An entry of the pak that tests the index alone: 25 to a folder."""
    folder = number // 25
    return f"Game/Content/Area{folder // 200:03}/Set{folder:05}/SM_Asset{number:07}.uasset", b"%d" % number

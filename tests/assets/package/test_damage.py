"""Damaged packages give pakfs's own errors, and cannot ask for much memory."""

import random
import struct
import tracemalloc

import pytest

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError
from tests.fuzz.package_targets import TARGETS
from tests.helpers.makeasset import PackageMaker

EDGES = [0, 1, 2, 3, 8, 64, 999_999, 0x3FFF_FFFF, 0x4000_0000, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]


def mutate(generator, seed):
    data = bytearray(seed)
    for _ in range(generator.choice([1, 1, 2, 3])):
        at = generator.randrange(len(data) - 4)
        (word,) = struct.unpack_from("<I", data, at)
        nearby = word + generator.choice([-8, -4, -1, 1, 4, 8, 72])
        flipped = word ^ 1 << generator.randrange(32)
        struct.pack_into("<I", data, at, generator.choice([generator.choice(EDGES), nearby, flipped]) % 2**32)
    return bytes(data[: generator.randrange(len(data))] if generator.random() < 0.03 else data)


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.run.__name__)
def test_a_false_count_takes_little_memory(target):
    seeds, generator = target.seeds, random.Random(target.run.__name__)
    tracemalloc.start()
    try:
        for _ in range(60):
            target.run(mutate(generator, generator.choice(seeds)))
        assert tracemalloc.get_traced_memory()[1] < 16 << 20
    finally:
        tracemalloc.stop()


def test_exports_cannot_share_their_bytes():
    maker = PackageMaker()
    for name in "AB":
        maker.export(name, "/Script/Engine.DataTable", bytes(77))
    zen = maker.zen("5.3")[".uasset"].replace(struct.pack("<2Q", 77, 77), struct.pack("<2Q", 0, 77))
    with pytest.raises(CorruptError, match="overlap"):
        PackageLoader().load(Asset.of(maker.path, {".uasset": zen}))


def test_a_huge_header_is_refused_unread():
    start = struct.pack("<6I4i", 0, 1 << 30, 0, 0, 0, 0, 100, 100, 100, 100) + bytes(24)
    with pytest.raises(CorruptError, match="limit"):
        PackageLoader().load(Asset.of("A.uasset", {".uasset": start}))

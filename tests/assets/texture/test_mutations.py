"""The texture fuzz targets on a fixed set of mutations."""

import random

import pytest

from tests.fuzz.test_seeded import mutated
from tests.fuzz.texture_targets import SEEDS, TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_mutated_seed_is_read_or_refused_by_name(name):
    target, seeds, chance = TARGETS[name], SEEDS[name](), random.Random(name)
    assert all(map(target, seeds))
    assert {target(mutated(chance.choice(seeds), chance)) for _ in range(500)} == {True, False}

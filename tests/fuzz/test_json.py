"""The fuzz targets for mappings and the JSON view on a fixed set of mutations."""

import random

import pytest

from tests.fuzz.json_targets import TARGETS, seeds
from tests.fuzz.test_seeded import mutated


@pytest.mark.parametrize("target", TARGETS)
def test_a_seed_is_accepted_and_a_mutated_one_is_read_or_refused_by_name(target):
    assert all(map(TARGETS[target], seeds(target)))
    chance = random.Random(target)
    outcomes = {TARGETS[target](mutated(chance.choice(seeds(target)), chance)) for _ in range(150)}
    assert outcomes == {True, False}

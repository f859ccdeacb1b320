"""The seeds by which the engine finds a chunk without a search. They fix the order of the chunk tables."""

import functools
from collections.abc import Sequence
from math import isqrt
from typing import NamedTuple

_BASIS = 0xCBF29CE484222325
_PRIME = 0x100000001B3
_MASK = (1 << 64) - 1
# If the number of chunks is a power of two, only a seed's low bits count, and some buckets have no solution.
_LARGEST_SEED = 4096
# The engine has a seed for every two chunks, but reads any number. With more, they are quicker to find.
_MOST_DENSE = 1024


class PerfectHash(NamedTuple):
    order: Sequence[int]  # for each chunk number, the position of its id in the list given
    seeds: Sequence[int] = ()
    overflow: Sequence[int] = ()  # the chunk numbers that no seed leads to


def hash_chunk_id(chunk_id: bytes, seed: int) -> int:
    """FNV-1 (`HashChunkIdWithSeed`)."""
    value = seed or _BASIS
    for byte in chunk_id:
        value = value * _PRIME ^ byte
    return value & _MASK


def make_perfect_hash(ids: Sequence[bytes]) -> PerfectHash:
    count = len(ids)
    seeds = [0] * ((count + 1) // 2 if count <= _MOST_DENSE else 2 * count)
    buckets: dict[int, list[int]] = {}
    for position, chunk_id in enumerate(ids):
        buckets.setdefault(hash_chunk_id(chunk_id, 0) % len(seeds), []).append(position)
    order = [-1] * count
    unplaced = []
    for number, bucket in sorted(buckets.items(), key=lambda item: -len(item[1])):
        if len(bucket) > 1 and (solution := _find_seed([ids[position] for position in bucket], order)):
            seeds[number], places = solution
            for place, position in zip(places, bucket, strict=True):
                order[place] = position
        else:
            unplaced.append(number)
    free = iter([place for place, position in enumerate(order) if position < 0])
    overflow: list[int] = []
    for number in unplaced:
        bucket, first = buckets[number], len(overflow)
        for position in bucket:
            order[place := next(free)] = position
            if len(bucket) > 1:
                overflow.append(place)
        seeds[number] = -1 - (count + first if len(bucket) > 1 else place)
    return PerfectHash(order, seeds, overflow)


def _find_seed(ids: list[bytes], order: list[int]) -> tuple[int, list[int]] | None:
    """Return the first prime that sends the ids to different free places, and those places."""
    count = len(order)
    for seed in _primes():
        places: list[int] = []
        for chunk_id in ids:
            place = hash_chunk_id(chunk_id, seed) % count
            if order[place] >= 0 or place in places:
                break
            places.append(place)
        else:
            return seed, places
    return None


@functools.cache
def _primes() -> list[int]:
    return [n for n in range(2, _LARGEST_SEED) if all(n % factor for factor in range(2, isqrt(n) + 1))]

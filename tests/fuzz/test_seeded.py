"""The fuzz targets on a fixed set of mutations, and on archives that are cut short."""

import logging
import random
import sys

import pytest

from tests.fuzz.all_targets import TARGETS
from tests.fuzz.archive_seeds import PARTITION_MARK

_LONGEST_FOOTER = 260
_EDGES = [0, 1, -1, 2, 0x7F, 0xFF, 0xFFFF, 1 << 16, (1 << 31) - 1, -(1 << 31), 1 << 40, (1 << 63) - 1]
_WORDS = [b"..", b"/", b"\\", b"\0", b"\n", b'"', b"[", b"{}", b"null", b"-1", b"1e999", b"\\ud800", b"\xff"]


@pytest.fixture(autouse=True)
def _quiet_and_without_oodle(monkeypatch):
    monkeypatch.setattr(logging.getLogger("pakfs"), "disabled", True)
    monkeypatch.setitem(sys.modules, "ooz", None)


def mutated(seed, chance):
    data = bytearray(seed)
    for _ in range(chance.choice((1, 1, 2, 4))):
        at = chance.randrange(len(data) or 1)
        match chance.randrange(6):
            case 0 | 1:
                width = chance.choice((1, 4, 8))
                data[at : at + width] = (chance.choice(_EDGES) % 256**width).to_bytes(width, "little")
            case 2:
                data[at : at + 1] = chance.randbytes(1)
            case 3:
                word = chance.choice(_WORDS)
                data[at : at + len(word)] = word
            case 4:
                data[at : at + 1] = bytes(byte ^ 1 << chance.randrange(8) for byte in data[at : at + 1])
            case _:
                data[at : at + chance.randrange(9)] = chance.choice([b"", *_WORDS])
    return bytes(data)


def run(target, data):
    try:
        return TARGETS[target].run(data)
    except Exception as error:
        error.add_note(f"the input of {target}: {data.hex()}")
        raise


@pytest.mark.parametrize("target", TARGETS)
def test_every_seed_is_accepted(target):
    assert all(run(target, seed) for seed in TARGETS[target].seeds)


@pytest.mark.parametrize("target", TARGETS)
def test_a_mutated_seed_is_read_or_refused_by_name(target):
    chance = random.Random(target)
    seeds, rounds = TARGETS[target].seeds, TARGETS[target].rounds
    outcomes = {run(target, mutated(chance.choice(seeds), chance)) for _ in range(rounds)}
    assert outcomes == {True, False}


def test_a_pak_that_is_cut_short_is_refused():
    for pak in TARGETS["pak"].seeds:
        lengths = {*range(0, len(pak), 13), *range(len(pak) - _LONGEST_FOOTER, len(pak))}
        assert [length for length in lengths if length >= 0 and run("pak", pak[:length])] == []


def test_a_toc_that_is_cut_short_is_refused():
    for seed in TARGETS["utoc"].seeds:
        toc, mark, data = seed.partition(PARTITION_MARK)
        accepted = [length for length in range(len(toc)) if run("utoc", toc[:length] + mark + data)]
        has_unread_tail = toc[16] == 6 and toc[80] & 0x10  # the on-demand hashes of version 6
        assert accepted == (list(range(toc.index(b"\xa5" * 20), len(toc))) if has_unread_tail else [])


def test_a_container_whose_data_is_cut_short_still_lists():
    seed = TARGETS["utoc"].seeds[0]
    start = seed.index(PARTITION_MARK) + len(PARTITION_MARK)
    assert all(run("utoc", seed[:length]) for length in range(start, len(seed)))


@pytest.mark.parametrize("target", ["sig", "sidecar", "snapshot"])
def test_a_small_file_that_is_cut_short_is_refused(target):
    seed = TARGETS[target].seeds[0].removesuffix(b"\n")
    assert [length for length in range(len(seed)) if run(target, seed[:length])] == []

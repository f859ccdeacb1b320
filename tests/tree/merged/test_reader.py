import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pakfs
from pakfs.formats import blocks
from pakfs.support.cache import Cache
from tests.helpers.makepak import flip, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import compressible

DATA = compressible(6 << 20)


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", {"big": DATA}, method="Zlib")


@pytest.fixture
def decoded(monkeypatch):
    """The blocks that have been decoded so far."""
    seen = []
    load = blocks.load
    monkeypatch.setattr(
        blocks, "load", lambda layout, *span: seen.extend(range(*span)) or load(layout, *span)
    )
    return seen


def read_at(game, offset, size):
    with game.open("big") as file:
        file.seek(offset)
        return file.read(size)


@pytest.mark.parametrize("cache_size", [0, 200_000, 1 << 30])
@pytest.mark.parametrize("container", [False, True])
def test_many_threads_read_right(tmp_path, pak, cache_size, container):
    if container:
        pak = make_container(tmp_path / "b.utoc", {"a": b"lead", "big": DATA}, method="Zlib", packed=True)

    def reader(seed):
        chance = random.Random(seed)
        for _ in range(20):
            offset, size = chance.randrange(len(DATA) + 10), chance.choice([1, 4096, 65536, 1_000_000])
            assert read_at(game, offset, size) == DATA[offset : offset + size]
        with game.open("big") as file:
            return b"".join(iter(lambda: file.read(100_000), b""))

    with pakfs.open(pak, cache_size=cache_size) as game, ThreadPoolExecutor(6) as threads:
        assert all(whole == DATA for whole in threads.map(reader, range(6)))


def test_a_random_reader_decodes_only_its_blocks(pak, decoded):
    numbers = random.Random(0).sample(range(96), 50)
    with pakfs.open(pak) as game:
        for number in numbers:
            read_at(game, number * 65536 + 8192, 4096)
    assert len(decoded) == len(numbers)


def test_a_damaged_block_fails_alone_even_when_read_ahead(pak):
    flip(pak, pak.entries["big"].blocks[50].start + 100)
    with pakfs.open(pak) as game:
        for number in range(96):
            if number == 50:
                with pytest.raises(pakfs.CorruptError, match=r"a\.pak: big: "):
                    read_at(game, number * 65536, 65536)
            else:
                assert read_at(game, number * 65536, 65536) == DATA[number * 65536 :][:65536]


def test_an_archive_that_is_rewritten_gives_an_error_even_under_its_old_date(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"1" * 9000, "b": b"2" * 9000})
    before = os.stat(pak)
    with pakfs.open(pak) as game:
        make_pak(pak.path, {"b": b"2" * 9000, "a": b"1" * 9000})
        os.utime(pak, ns=(before.st_atime_ns, before.st_mtime_ns))
        with pytest.raises(pakfs.CorruptError, match="changed"):
            game.read_bytes("a")


@pytest.mark.linux
def test_an_archive_that_is_renamed_or_replaced_gives_its_old_bytes(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"old"})
    with pakfs.open(pak) as game:
        os.chmod(pak, 0o600)
        os.replace(make_pak(tmp_path / "new.pak", {"a": b"new"}), pak)
        assert game.read_bytes("a") == b"old"


def test_the_cache_is_bounded_in_bytes_and_drops_the_oldest():
    cache = Cache(35_000)
    for key in "abc":
        cache.put(key, key, 10_000)
    cache.get("a")
    cache.put("d", "d", 10_000)
    cache.put("huge", "huge", 40_000)
    assert [cache.get(key) for key in ("a", "b", "c", "d", "huge")] == ["a", None, "c", "d", None]


def test_read_ahead_that_hangs_holds_up_no_reader(pak, monkeypatch):
    released, gave_up = threading.Event(), threading.Event()
    load = blocks.load

    def hang(*arguments):
        if threading.current_thread() is not threading.main_thread() and not released.wait(10):
            gave_up.set()
            released.set()
        return load(*arguments)

    monkeypatch.setattr(blocks, "load", hang)
    with pakfs.open(pak) as game:
        found = b"".join(read_at(game, offset, 65536) for offset in range(0, len(DATA), 65536))
        released.set()
    assert not gave_up.is_set()
    assert found == DATA

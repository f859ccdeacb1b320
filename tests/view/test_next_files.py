"""Decoding the next files ahead gives the right bytes, and wastes little."""

import random
import threading

import pytest

import pakfs
from pakfs import blocks, threads
from pakfs.library.game import view_of
from tests.support.makepak import flip, make_pak
from tests.support.samples import compressible

FILES = {
    f"top/{folder}/{'inner/' * (number == 20)}f{number:02}": compressible(size, number)
    for folder in range(10)
    for number, size in enumerate([9000, 100, 70_000, 3000, 5000, 0, 300_000, *[2000] * 33])
}


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


@pytest.fixture
def view(pak, monkeypatch):
    monkeypatch.setattr(threads, "pool_size", lambda: 2)
    with pakfs.open(pak) as game:
        view_of(game).read_files_ahead()
        yield view_of(game)


@pytest.fixture
def decoded(monkeypatch):
    """For each small file that was decoded whole, whether that was ahead of its reader."""
    seen = []
    whole = blocks.whole

    def spy(layout):
        seen.append(threading.current_thread() is not threading.main_thread())
        return whole(layout)

    monkeypatch.setattr(blocks, "whole", spy)
    return seen


def read(view, path):
    file = view.lookup(path)
    return b"".join(view.read(file, offset, 16384) for offset in range(0, file.size, 16384))


def test_a_walk_finds_its_files_decoded_across_folders(view, decoded):
    assert {path: read(view, path) for path in sorted(FILES)} == FILES
    assert decoded.count(False) <= 4
    assert len(decoded) <= sum(0 < len(data) < 300_000 for data in FILES.values())


@pytest.mark.parametrize("paths", [random.Random(0).sample(sorted(FILES), 200), sorted(FILES)[::3]])
def test_a_reader_that_jumps_sets_off_nothing(view, decoded, paths):
    assert all(read(view, path) == FILES[path] for path in paths)
    assert not any(decoded)


def test_a_reader_that_stops_wastes_little(view, decoded):
    for path in sorted(FILES)[:10]:
        read(view, path)
    view._next_files._worker.shutdown()
    assert 10 < len(decoded) < len(FILES) // 3


def test_a_damaged_file_fails_alone(pak, request):
    flip(pak, pak.entries["top/3/f10"].payload[20])
    view = request.getfixturevalue("view")
    for path in sorted(FILES):
        if path == "top/3/f10":
            with pytest.raises(pakfs.CorruptError, match=path):
                read(view, path)
        else:
            assert read(view, path) == FILES[path]


def test_a_file_that_hangs_ahead_of_the_reader_holds_up_no_other(view, monkeypatch):
    released, gave_up = threading.Event(), threading.Event()
    whole = blocks.whole

    def hang(layout):
        if threading.current_thread() is not threading.main_thread() and not released.wait(10):
            gave_up.set()
            released.set()
        return whole(layout)

    monkeypatch.setattr(blocks, "whole", hang)
    found = {path: read(view, path) for path in sorted(FILES)}
    released.set()
    assert not gave_up.is_set()
    assert found == FILES

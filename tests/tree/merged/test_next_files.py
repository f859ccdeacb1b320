"""Decoding the next files ahead gives the right bytes, and wastes little."""

import hashlib
import os
import random
import shutil
import signal
from contextlib import closing, suppress

import pytest

import pakfs
from pakfs.mount.unmount import is_stale
from pakfs.sources.session import OpenOptions, open_session
from pakfs.support import storage, threads
from pakfs.tree.merged.prefetcher import LARGEST_FILE, SLOTS, Prefetcher
from tests.helpers.corpus import ARCHIVES, expected_hashes, label
from tests.helpers.makepak import KEY, flip, make_pak
from tests.helpers.mounts import processes_with, wait_until
from tests.helpers.samples import compressible, merged_of

pytestmark = pytest.mark.linux  # the prefetcher is a fork

FILES = {
    f"top/{folder}/{'inner/' * (number == 20)}f{number:02}": compressible(size, number)
    for folder in range(10)
    for number, size in enumerate([9000, 100, 70_000, 3000, 5000, 0, 300_000, *[2000] * 33])
}
PATHS = sorted(FILES)


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


@pytest.fixture
def view(pak, monkeypatch):
    monkeypatch.setattr(threads, "pool_size", lambda: 2)
    with open_session([pak], OpenOptions(prefetch=True)) as session:
        yield session.merged


@pytest.fixture
def ahead(monkeypatch):
    """The files that were handed to the prefetcher. The reader is never too quick for it."""
    seen = []
    submit = Prefetcher.submit

    def submit_and_wait(self, entries):
        seen.extend(entry.path for entry in entries)
        batch = submit(self, entries)
        assert wait_until(lambda: self._collect() > batch)
        return batch

    monkeypatch.setattr(Prefetcher, "submit", submit_and_wait)
    return seen


def read(view, path):
    file = view.lookup(path)
    return b"".join(file.read(offset, 16384) for offset in range(0, file.size, 16384))


def interleaved(one, other):
    return [path for pair in zip(one, other, strict=True) for path in pair]


@pytest.mark.parametrize(
    ("paths", "walks"),
    [(PATHS, 1), (PATHS[::-1], 1), (interleaved(PATHS[:200][::-1], PATHS[200:][::-1]), 2)],
    ids=["grep", "rg", "two threads"],
)
def test_a_walk_finds_its_files_decoded_across_folders(view, ahead, monkeypatch, paths, walks):
    missed = set()
    take = view._reader._next_files.take
    monkeypatch.setattr(
        view._reader._next_files, "take", lambda file, *span: take(file, *span) or missed.add(file)
    )
    assert {path: read(view, path) for path in paths} == FILES
    assert sum(file.size < 300_000 for file in missed) <= 5 * walks
    assert len(ahead) <= len(FILES) * 1.2


@pytest.mark.parametrize("paths", [random.Random(0).sample(PATHS, 200), PATHS[::3]])
def test_a_reader_that_jumps_sets_off_nothing(view, ahead, paths):
    assert all(read(view, path) == FILES[path] for path in paths)
    assert ahead == []


def test_a_reader_that_stops_wastes_little(view, ahead):
    for path in PATHS[:10]:
        read(view, path)
    assert 6 < len(ahead) < len(FILES) // 3


@pytest.mark.parametrize("archive", ARCHIVES, ids=label)
def test_the_prefetcher_decodes_real_archives(corpus, ahead, archive):
    with pakfs.open(corpus / archive["file"], archive.get("key")) as game:
        view, expected = merged_of(game), expected_hashes(archive)
        small = [(path, file) for path, file in view.files() if 0 < file.size <= LARGEST_FILE]
        with closing(Prefetcher(view.layers)) as prefetcher:
            for path, file in small[:5]:
                data = prefetcher.read(prefetcher.submit([file]), 0, file.size)
                assert hashlib.sha256(data).hexdigest() == expected[path]


def test_a_batch_whose_slot_was_given_away_is_not_served(view, ahead):
    first, other = view.lookup(PATHS[0]), view.lookup(PATHS[2])
    with closing(Prefetcher(view.layers)) as prefetcher:
        batch = prefetcher.submit([first])
        for _ in range(SLOTS):
            assert prefetcher.read(batch, 0, first.size) == FILES[PATHS[0]]
            prefetcher.submit([other])
        assert prefetcher.read(batch, 0, first.size) is None


def test_the_prefetcher_mixes_up_no_archives_when_descriptors_run_short(tmp_path, ahead, monkeypatch):
    monkeypatch.setattr(storage, "_descriptor_budget", lambda: 8)
    for number in range(30):
        make_pak(tmp_path / f"{number:02}.pak", {f"{number:02}": b"%02d" % number})
    locked = make_pak(tmp_path / "zz.pak", {"locked": b""}, key=KEY, encrypt_index=True)
    with pakfs.open(tmp_path) as game, closing(Prefetcher(merged_of(game).layers)) as prefetcher:
        assert str(locked) in str(game.errors[0])
        files = [file for _, file in merged_of(game).files()]
        for file in random.Random(0).choices(files, k=200):
            assert prefetcher.read(prefetcher.submit([file]), 0, 2) == file.name.encode()


@pytest.mark.parametrize("still_open", [True, False])
def test_an_archive_swapped_for_its_like_never_gives_the_new_bytes(tmp_path, ahead, still_open):
    files = {"a": bytes(999), "b": b"old", "c": bytes(999)}
    old, new = make_pak(tmp_path / "a.pak", files), make_pak(tmp_path / "new", files | {"b": b"new"})
    with pakfs.open(old) as game, closing(Prefetcher(merged_of(game).layers)) as prefetcher:
        shutil.copystat(old, new)
        assert wait_until(
            lambda: new.path.chmod(0o644) or os.stat(new).st_ctime_ns > os.stat(old).st_ctime_ns
        )
        os.replace(new, old)
        if not still_open:
            merged_of(game).layers[0].archive.close()
        batch = prefetcher.submit([merged_of(game).lookup("b")])
        assert prefetcher.read(batch, 0, 3) == (b"old" if still_open else None)


def test_a_damaged_file_fails_alone(pak, ahead, request):
    flip(pak, pak.entries["top/3/f10"].payload[20])
    view = request.getfixturevalue("view")
    for path in PATHS:
        if path == "top/3/f10":
            with pytest.raises(pakfs.CorruptError, match=path):
                read(view, path)
        else:
            assert read(view, path) == FILES[path]


@pytest.mark.parametrize("blow", ["SIGSTOP", "SIGKILL"], ids=["stuck", "killed"])
def test_the_reader_does_without_a_prefetcher_that_fails(view, blow):
    for path in PATHS[:20]:
        read(view, path)
    os.kill(view._reader._next_files._prefetcher._process[0], signal.Signals[blow])
    for _ in range(3):
        assert {path: read(view, path) for path in PATHS} == FILES


@pytest.mark.skipif(threads.pool_size() < 2, reason="one core reads nothing ahead")
def test_a_stuck_prefetcher_does_not_keep_a_killed_mount_hanging(mount, pak):
    mounted = mount(pak)
    assert {path: (mounted / path).read_bytes() for path in PATHS} == FILES
    processes = processes_with(mounted)
    ((child, daemon),) = [pair for pair in processes.items() if pair[1] in processes]
    os.kill(child, signal.SIGSTOP)
    try:
        os.kill(daemon, signal.SIGKILL)
        assert wait_until(lambda: is_stale(str(mounted)))
    finally:
        with suppress(ProcessLookupError):
            os.kill(child, signal.SIGCONT)
    assert wait_until(lambda: not processes_with(mounted))


def test_a_forked_worker_does_not_read_slots_that_its_parent_has_filled_again(view, ahead):
    for path in PATHS[:8]:
        read(view, path)
    planned = ahead[-1]
    waiting, go = os.pipe()
    if not (child := os.fork()):
        try:
            os.read(waiting, 1)
            os._exit(read(view, planned) != FILES[planned])
        finally:
            os._exit(2)
    view._reader._next_files._prefetcher._window[:] = bytes(SLOTS * 2 * LARGEST_FILE)
    os.write(go, b"!")
    os.close(go)
    os.close(waiting)
    assert os.waitpid(child, 0)[1] == 0

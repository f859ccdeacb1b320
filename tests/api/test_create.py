"""`pakfs.create`."""

import array
import gc
import io
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import pakfs
from tests.helpers.built import contents, facts, read_with_repak
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY

LARGE = random.Random(1).randbytes(500) * 6000


class Pipe(io.RawIOBase):
    """It cannot seek, and gives little at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._data.readinto(memoryview(buffer)[:7001])


class Failing(io.BytesIO):
    def read(self, size=-1):
        if self.tell() > 6 << 20:
            raise OSError("the source failed")
        return super().read(size)


def test_each_kind_of_data(tmp_path):
    (tmp_path / "file").write_bytes(LARGE)
    part_read = io.BytesIO(b"skip" + LARGE)
    part_read.read(4)
    with pakfs.create(tmp_path / "a.pak", "../../../Game", key=KEY, encrypt="all", compression="Zstd") as pak:
        pak.add("bytes", LARGE)
        pak.add("sub\\stream", part_read)
        pak.add("pipe", Pipe(LARGE))
        pak.add_file("file", tmp_path / "file")
        pak.add("words", memoryview(array.array("I", LARGE)))
        pak.add("empty", io.BytesIO())
        assert not (tmp_path / "a.pak").exists()
    expected = dict.fromkeys(["bytes", "sub/stream", "pipe", "file", "words"], LARGE) | {"empty": b""}
    assert read_with_repak(tmp_path / "a.pak") == expected
    assert facts(tmp_path / "a.pak").mount_point == "../../../Game/"
    with pytest.raises(ValueError, match="closed"):
        pak.add("late", b"")


@pytest.mark.parametrize("unnamed", [True, False])
def test_nothing_appears_after_an_error_or_without_close(tmp_path, monkeypatch, unnamed):
    if not unnamed:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "a.pak").write_bytes(b"older")
    with pytest.raises(FileExistsError):
        pakfs.create(tmp_path / "a.pak")
    with pytest.raises(KeyError), pakfs.create(tmp_path / "a.pak", force=True) as pak:
        pak.add("a", b"a")
        raise KeyError
    pakfs.create(tmp_path / "b.pak").add("a", b"a")
    gc.collect()
    assert (os.listdir(tmp_path), (tmp_path / "a.pak").read_bytes()) == (["a.pak"], b"older")


def test_a_failed_call_leaves_no_trace(tmp_path):
    with pakfs.create(tmp_path / "a.pak") as pak, pakfs.create(tmp_path / "clean.pak") as clean:
        pak.add("Game/a", b"a")
        for path in ("Game/a", "game/b", "Game", "Game/a/b", "", "/x", "../x", "a//b", "a\0", "n" * 256):
            with pytest.raises(ValueError):
                pak.add(path, b"")
        with pytest.raises(ValueError, match="differ only in case"):
            pak.delete("Game/A")
        with pytest.raises(TypeError):
            pak.add("b", "text")
        with pytest.raises(FileNotFoundError):
            pak.add_file("b", tmp_path / "missing")
        with pytest.raises(OSError, match="source failed"):
            pak.add("b", Failing(LARGE * 9))
        pak.add("b", b"b")
        clean.add("Game/a", b"a")
        clean.add("b", b"b")
    assert (tmp_path / "a.pak").read_bytes() == (tmp_path / "clean.pak").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        {"key": KEY},
        {"encrypt": "all"},
        {"key": KEY, "encrypt": True},
        {"compression": "oodle"},
        {"version": 15},
    ],
    ids=lambda options: "+".join(options),
)
def test_options_that_cannot_be_honoured(tmp_path, options):
    with pytest.raises(ValueError):
        pakfs.create(tmp_path / "a.pak", **options)
    assert os.listdir(tmp_path) == []


def test_an_old_version_cannot_delete(tmp_path):
    with pakfs.create(tmp_path / "a.pak", version=5) as pak, pytest.raises(ValueError, match="deletion of a"):
        pak.delete("a")


def test_many_threads(tmp_path):
    files = {f"d{n % 5}/{n}": LARGE[n : n + (2 << 20 if n % 25 == 0 else 50 * n)] for n in range(150)}
    with pakfs.create(tmp_path / "a.pak") as pak, ThreadPoolExecutor(8) as threads:
        list(threads.map(pak.add, files, files.values()))
    assert contents(tmp_path / "a.pak") == files
    assert invoke("verify", tmp_path / "a.pak").code == 0

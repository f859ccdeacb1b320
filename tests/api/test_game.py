import io
import os
import posixpath
import zipfile

import pytest

import pakfs
from tests.helpers.makepak import flip, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import FILES, contents

BIG = "Game/Content/Maps/Big.umap"


@pytest.fixture
def game(tmp_path):
    with pakfs.open(make_pak(tmp_path / "a.pak", FILES, method="Zlib")) as game:
        yield game


def test_listing(game):
    assert game.listdir() == game.listdir("/") == ["Game", "root.txt"]
    assert game.listdir("game\\CONTENT/") == ["Données", "Empty.txt", "Maps"]
    assert game.glob("**/*.ini") == ["Game/Config/DefaultGame.ini"]
    assert list(game.walk("game/config")) == [("Game/Config", [], ["DefaultGame.ini"])]
    assert sorted(posixpath.join(top, name) for top, _, names in game.walk() for name in names) == sorted(
        FILES
    )
    assert (game.stat("game").is_dir, game.stat(BIG.lower()).path) == (True, BIG)


def test_errors(game):
    for action in (game.stat, game.listdir, game.read_bytes, game.open):
        for path in ("nothing", "root.txt/inner"):
            with pytest.raises(FileNotFoundError):
                action(path)
    with pytest.raises(IsADirectoryError):
        game.read_bytes("Game")
    with pytest.raises(NotADirectoryError):
        game.listdir("root.txt")
    game.close()
    with pytest.raises(ValueError, match="closed"):
        game.listdir()


def test_files_are_standard_file_objects(tmp_path):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.writestr("inner.txt", "text")
    pak = make_pak(tmp_path / "a.pak", {"a.zip": inner.getvalue(), "a.txt": b"one\ntwo\n"}, method="Zlib")
    with pakfs.open(pak) as game:
        assert zipfile.ZipFile(game.open("a.zip")).read("inner.txt") == b"text"
        assert list(io.TextIOWrapper(game.open("a.txt"))) == ["one\n", "two\n"]
        file = game.open("a.txt")
        assert (file.seek(100), file.read(), file.seek(-4, 2), file.read()) == (100, b"", 4, b"two\n")


def test_read_bytes_checks_the_hash_unless_told_not_to(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b"\0"})
    flip(pak, pak.entries["a"].payload[0])
    with pytest.raises(pakfs.CorruptError):
        pakfs.open(pak).read_bytes("a")
    assert pakfs.open(pak).read_bytes("a", verify=False) == b"\xff"


def test_file_objects_as_sources(tmp_path):
    assert contents(io.BytesIO(make_pak(tmp_path / "a.pak", FILES).path.read_bytes())) == FILES
    with open(make_container(tmp_path / "b.utoc", FILES), "rb") as toc:
        assert contents([toc]) == FILES
        assert not toc.closed
    with pytest.raises(TypeError, match="binary file"):
        pakfs.open(io.StringIO())


@pytest.mark.linux
def test_closing_lets_go_of_the_files(tmp_path):
    toc = make_container(tmp_path / "a.utoc", FILES)
    with pakfs.open(toc) as game:
        game.read_bytes(BIG)
    held = [os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")]
    assert not [path for path in held if path.startswith(str(tmp_path))]


@pytest.mark.linux
def test_seeking_for_holes_is_refused_as_by_a_file_system_without_them(tmp_path):
    with pakfs.open(make_pak(tmp_path / "a.pak", {"a": b"abc"})) as game, game.open("a") as file:
        with pytest.raises(OSError, match="can seek only"):
            file.seek(0, os.SEEK_HOLE)
        assert file.read() == b"abc"

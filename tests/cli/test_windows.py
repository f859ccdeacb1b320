"""What pakfs does only on Windows, as far as it can be tried on any system."""

import errno
import io
import os
import sys

import pytest

import pakfs.cli
from pakfs.cli import windows
from pakfs.support.long_paths import extended_path
from pakfs.tools.extract import destination
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.trees import read_tree


@pytest.fixture(autouse=True)
def as_on_windows(monkeypatch, home):
    monkeypatch.setattr(windows, "IS_WINDOWS", True)
    monkeypatch.setattr(destination, "_ON_WINDOWS", True)
    monkeypatch.setattr(destination, "HAS_DESCRIPTORS", False)
    monkeypatch.setenv("USERPROFILE", str(home))
    monkeypatch.chdir(home)


def test_paths_are_expanded_and_patterns_are_not(home):
    make_pak(home / "~mods/[UI]/a_P.pak", {"a.ini": b"x.ini"})
    make_pak(home / "~mods/[UI]/b_P.pak", {"b.txt": b"b"})
    (home / "x.ini").touch()
    assert invoke("list", "~mods/[UI]/*_P.pak").out == "a.ini\nb.txt\n"
    assert invoke("list", "~/~mods", "--filter", "*.ini").out == "a.ini\n"
    assert invoke("list", "~/~mods", "--filter", "'*.ini'").out == "a.ini\n"
    assert invoke("grep", "-c", "x.ini?z*", "~mods/*/a_?.pak").out == "a.ini:1\n"
    assert invoke("cat", "~mods/*/b*", "b.txt").out == "b"
    assert invoke("cat", "~mods/*/*.pak", "b.txt").code == 2
    missing = invoke("list", "*.utoc")
    assert (missing.code, "*.utoc" in missing.err) == (6, True)


def test_extract_refuses_the_names_that_windows_does(tmp_path):
    bad = [*(f"a{mark}b" for mark in '?*"|<>:\1'), "CONIN$", "conout$.txt", "COM¹", "lpt³.a", "d?/e", "dot."]
    good = {"CONIN": b"1", "COM10": b"2", "d/console.txt": b"3"}
    result = invoke("extract", make_pak(tmp_path / "a.pak", dict.fromkeys(bad, b"") | good), tmp_path / "out")
    assert (result.code, result.err.count("Windows does not allow this name")) == (7, len(bad))
    assert read_tree(tmp_path / "out").keys() == {*good, ".pakfs.json"}


def test_extract_writes_paths_of_any_length(tmp_path):
    files = {"/".join(["folder" * 10] * 6) + "/a.txt": b"deep"}
    assert invoke("extract", make_pak(tmp_path / "a.pak", files), tmp_path / "out").code == 0
    top = extended_path(str(tmp_path / "out")) if os.name == "nt" else tmp_path / "out"
    with open(os.path.join(top, *next(iter(files)).split("/")), "rb") as file:
        assert file.read() == b"deep"


@pytest.mark.parametrize(
    ("path", "extended"),
    [(r"C:\a", r"\\?\C:\a"), (r"\\host\share\a", r"\\?\UNC\host\share\a"), (r"\\?\C:\a", r"\\?\C:\a")],
)
def test_the_extended_form_of_a_path(path, extended):
    assert extended_path(path) == extended


@pytest.mark.parametrize("size", [1, 100_000], ids=["at the flush", "at the write"])
def test_a_closed_pipe_ends_quietly(tmp_path, monkeypatch, size):
    class ClosedPipe(io.RawIOBase):
        def writable(self):
            return True

        def write(self, data):
            if not writes:
                writes.append(len(data))
                raise OSError(errno.EINVAL, "Invalid argument")
            return len(data)

    writes = []
    pak = make_pak(tmp_path / "a.pak", {"a": bytes(size)})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BufferedWriter(ClosedPipe())))
    assert (pakfs.cli.run(["cat", str(pak), "a"]), bool(writes)) == (0, True)

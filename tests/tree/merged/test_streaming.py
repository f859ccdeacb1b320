"""`paths()` and `files(keep=False)` give what `files()` gives, and keep no nodes."""

import logging
from contextlib import closing

import pytest

from pakfs.sources.session import OpenOptions, open_archives
from tests.helpers.chunkids import make_mod
from tests.helpers.makepak import make_pak

WAYS = {
    "paths": lambda merged: list(merged.paths()),
    "files": lambda merged: [path for path, _ in merged.files(keep=False)],
}


def opened(folder):
    return closing(open_archives([folder], OpenOptions()))


@pytest.mark.parametrize("way", WAYS)
def test_the_same_paths_and_warnings(tmp_path, caplog, monkeypatch, way):
    monkeypatch.setattr(logging.getLogger("pakfs"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("pakfs"), "propagate", False)
    caplog.set_level(logging.WARNING, "pakfs")
    names = [
        "a.b",
        "a/x",
        "a0",
        "a-/y",
        "twice/f",
        "twice/F",
        "both/n",
        "both/n/m",
        "odd/\0",
        "gone/g",
        "é/Z",
    ]
    make_pak(tmp_path / "base.pak", [(name, b"1") for name in names], "7")
    make_pak(tmp_path / "mod_P.pak", {"A/X": b"2", "gone/g": None, "only/deleted": None})
    make_mod(tmp_path / "box.utoc", {"z/A.uasset": b"3"})
    make_mod(tmp_path / "box_P.utoc", pathless={"z/A.uasset": b"4"})
    with opened(tmp_path) as merged:
        expected = [path for path, _ in merged.files()], caplog.messages
    assert expected[0] == sorted(expected[0])
    assert (len(expected[0]), len(expected[1])) == (10, 1)
    caplog.clear()
    with opened(tmp_path) as merged:
        assert WAYS[way](merged) == expected[0]
        assert (WAYS[way](merged), caplog.messages) == expected


@pytest.mark.parametrize("way", WAYS)
def test_no_node_is_kept(tmp_path, way):
    make_pak(tmp_path / "base.pak", {"a/x": b"1", "a/b/y": b"2", "c/z": b"3"})
    make_pak(tmp_path / "mod_P.pak", {"c/z": b"4"})
    with opened(tmp_path) as merged:
        assert WAYS[way](merged) == ["a/b/y", "a/x", "c/z"]
        assert not any(folder.files for folder in merged.folders)

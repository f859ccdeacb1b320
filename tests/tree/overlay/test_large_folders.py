"""The cost of an edit does not grow with the number of files beside it."""

import os

import pytest

from pakfs.tree.overlay import directories
from pakfs.tree.overlay.metadata import read_metadata
from tests.helpers.overlays import editing, files_of, make_game, remove_all, seen, write
from tests.helpers.trees import write_tree


@pytest.fixture(autouse=True)
def nothing_is_remembered(monkeypatch):
    monkeypatch.setattr(directories, "_REMEMBERED_SECONDS", 0)


@pytest.mark.linux
def test_a_large_folder_is_not_listed_again_and_still_shows_changes_by_hand(tmp_path, monkeypatch):
    pak = make_game(tmp_path, {"big/packed": b"packed", "big/gone": b"gone", "big/back": b"back"})
    overlay = write_tree(tmp_path / "overlay", {f"big/{n}": b"" for n in range(300)} | {"big/.wh.back": b""})
    with editing(pak, overlay) as tree:
        write(tree, "big/first", b"")
        write(tree, "big/second", b"")
        listed, scandir = [], os.scandir
        with monkeypatch.context() as patch:
            patch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
            write(tree, "big/new", b"new")
            tree.rename("big/1", "big/moved")
            write_tree(overlay, {"big/PACKED": b"by hand", "big/.wh.gone": b"", "big/sub/file": b"file"})
            (overlay / "big/.wh.back").unlink()
            (overlay / "big/2").rename(overlay / "big/two")
            shown = files_of(tree)
        assert str(overlay / "big") not in listed
        assert shown == seen(pak, overlay)
        assert (shown["big/packed"], "big/gone" in shown, "big/back" in shown) == (b"by hand", False, True)
        (overlay / "big").rename(tmp_path / "away")
        write_tree(overlay, {"big/other": b""})
        assert files_of(tree) == seen(pak, overlay)


@pytest.mark.linux
def test_the_records_of_a_large_deletion_share_a_file(tmp_path, monkeypatch):
    monkeypatch.setattr("pakfs.tree.overlay.record_log._PAUSE_NS", 10**12)
    with editing(make_game(tmp_path, {f"big/{n}": b"" for n in range(150)}), tmp_path / "overlay") as tree:
        remove_all(tree, "big")
    assert len(read_metadata(tmp_path / "overlay").originals) == 150
    assert len(os.listdir(tmp_path / "overlay/.pakfs/records")) == 100

"""An open never finds the file that was there before a change by hand, however recent that is."""

import contextlib
import os
import shutil

import pytest

from pakfs.tree.overlay import directories
from tests.helpers.overlays import GAME, editing, make_game
from tests.helpers.trees import write_tree

MAP, OTHER = "Game/Content/Maps/A.umap", "Game/Config/Input.ini"


def read(tree, path):
    with contextlib.suppress(FileNotFoundError), contextlib.closing(tree.open(path, os.O_RDONLY)) as file:
        return file.read(0, 99)


@pytest.mark.parametrize("other_first", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ({}, {MAP: b"new"}, b"new"),
        ({OTHER: b"x"}, {MAP.lower(): b"new"}, b"new"),
        ({"Game/Content/Maps/C.umap": b"x"}, {MAP: b"new"}, b"new"),
        ({}, {"Game/.wh.Content": b""}, None),
        ({"Game/Content/Maps/C.umap": b"x"}, {"Game/.wh..wh..opq": b""}, None),
        ({"Game/Content/Maps/.wh.A.umap": b""}, None, GAME[MAP]),
    ],
)
def test_the_next_open_sees_it(tmp_path, monkeypatch, before, after, shown, other_first):
    monkeypatch.setattr(directories, "_REMEMBERED_SECONDS", 1000)
    overlay = write_tree(tmp_path / "overlay", before)
    with editing(make_game(tmp_path), overlay) as tree:
        for folder in (overlay, *overlay.rglob("*")):
            os.utime(folder, (0, 0))  # so that a change shows even within one tick of the clock
        assert read(tree, OTHER)
        assert read(tree, MAP) != shown
        write_tree(overlay, after) if after else shutil.rmtree(overlay / "Game")
        if other_first:
            read(tree, OTHER)
        assert read(tree, MAP) == shown

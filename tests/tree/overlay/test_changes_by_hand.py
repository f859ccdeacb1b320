"""An open never finds the file that was there before a change by hand, however recent that is."""

import contextlib
import os
import shutil
from types import SimpleNamespace

import pytest

from pakfs.mount.operations import Operations
from pakfs.tree.overlay import directories
from tests.helpers import games
from tests.helpers.overlays import GAME, editing, make_game, write
from tests.helpers.trees import write_tree

pytestmark = pytest.mark.linux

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


@pytest.mark.parametrize("look", [lambda tree: tree.lookup(MAP), lambda tree: tree.get(MAP)])
def test_an_open_file_is_as_long_as_the_kernel_was_last_told(tmp_path, monkeypatch, look):
    monkeypatch.setattr(directories, "_REMEMBERED_SECONDS", 1000)
    overlay = write_tree(tmp_path / "overlay", {MAP: b"the longer one", "draft": b"short"})
    with editing(make_game(tmp_path), overlay) as tree, contextlib.closing(tree.open(MAP, 0)) as file:
        os.replace(overlay / "draft", overlay / MAP)
        assert (look(tree).size, file.read(0, 99)) == (5, b"short")


def test_a_file_that_is_resized_before_both_tries_of_an_open_is_read_directly(tmp_path):
    overlay = write_tree(tmp_path / "overlay", {MAP: b"1"})
    with editing(make_game(tmp_path), overlay) as tree:
        operations = Operations(tree, SimpleNamespace(caller=1), {}, lambda: None, sees_opens=True)
        info = SimpleNamespace(flags=0, direct_io=False)
        operations.getattr(f"/{MAP}")
        (overlay / MAP).write_bytes(b"22")
        with pytest.raises(OSError, match="Stale"):
            operations.open(f"/{MAP}", info)
        operations.getattr(f"/{MAP}")
        (overlay / MAP).write_bytes(b"333")
        operations.open(f"/{MAP}", info)
        assert (info.direct_io, operations.read("", 99, 0, info)) == (True, b"333")


def test_a_view_that_was_saved_by_rename_opens_at_the_first_try(tmp_path):
    view = f"{games.TABLE}.json"
    game = games.make_game(tmp_path / "X", games.table_files())
    with editing(game, tmp_path / "overlay", views=frozenset({"raw", "json"})) as tree:
        assert tree.lookup(view).size
        write(tree, "draft", b"[]")
        tree.rename("draft", view)
        assert tree.lookup(view).size == 2
        assert not tree.open(view, os.O_RDONLY).was_resized

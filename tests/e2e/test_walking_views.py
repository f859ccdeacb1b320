"""A walk of a mount has workers make views, and the kernel keep them. Neither may ever show old bytes."""

import os
import subprocess
import time

import pytest

import pakfs
from tests.helpers import games
from tests.helpers.mounts import processes_with, wait_until
from tests.helpers.needs import need_program
from tests.helpers.trees import read_tree, write_tree

PATHS = [f"Game/Content/Set{number // 12}/DT_{number:02}.uasset" for number in range(48)]


def tables(value, paths=PATHS):
    files = (games.table_files({"Row": {"Value": value + PATHS.index(path)}}, path) for path in paths)
    return {path: data for parts in files for path, data in parts.items()}


def views_of(game, **options):
    with pakfs.open(game, views="json", **options) as opened:
        return {path: opened.read_bytes(path) for path in opened.glob()}


def grep(folder, word):
    done = subprocess.run(
        [need_program("grep"), "-rl", word, "."], cwd=folder, capture_output=True, timeout=60
    )
    return len(done.stdout.splitlines())


@pytest.mark.skipif(
    len(os.sched_getaffinity(0)) < 2 if hasattr(os, "sched_getaffinity") else True, reason="one core"
)
def test_workers_make_the_same_views_and_end_with_the_mount(mount, tmp_path):
    game = games.make_game(tmp_path / "X", tables(100))
    root = mount(game, "--view", "json")
    before = len(processes_with(root))
    assert grep(root, "Value") == len(PATHS)
    assert len(processes_with(root)) >= before + 2
    assert read_tree(root) == views_of(game)
    subprocess.run(["fusermount3", "-u", root], check=True)
    assert wait_until(lambda: not processes_with(root))


def test_a_walk_shows_what_the_overlay_replaces_then_and_later(mount, tmp_path):
    game, overlay = games.make_game(tmp_path / "X", tables(100)), tmp_path / "overlay"
    write_tree(overlay, tables(200, PATHS[::5]))
    root = mount(game, "--view", "json", "--overlay", overlay)
    for value in (300, None):
        assert grep(root, "Value") == len(PATHS)
        assert read_tree(root) == views_of(game, overlay=overlay)
        if value:  # of the same size, so only the bytes tell
            write_tree(overlay, tables(value, PATHS[::3]))
            os.remove(overlay / PATHS[5])
            os.remove(overlay / PATHS[5].replace(".uasset", ".uexp"))


def test_a_replaced_import_reaches_the_views_that_workers_and_the_kernel_have(mount, tmp_path):
    files, usmap = games.blueprint_game("Speed")
    game, overlay = games.make_game(tmp_path / "X", files), tmp_path / "overlay"
    (game / "m.usmap").write_bytes(usmap)
    root = mount(game, "--view", "json", "--overlay", overlay)
    assert grep(root / "Game/Content/Uses", "Speed") == grep(root / "Game/Content/Uses", "Speed") == 40
    write_tree(
        overlay, {path: data for path, data in games.blueprint_game("Power")[0].items() if "/BP." in path}
    )
    time.sleep(1)
    assert grep(root / "Game/Content/Uses", "Power") == 40


def test_the_kernel_keeps_a_view_until_something_else_was_read_under_its_name(tmp_path):
    game, view = games.make_game(tmp_path / "X"), games.TABLE + ".json"
    (overlay := tmp_path / "overlay").mkdir()
    with pakfs.open(game, overlay=overlay, views="json") as opened:

        def is_kept():
            handle = opened._session.tree.open(view, os.O_RDONLY)
            handle.close()
            return handle.keeps_cache

        assert [is_kept(), is_kept()] == [False, True]
        write_tree(overlay, {view: b"x" * opened.stat(view).size})
        is_kept()
        os.remove(overlay / view)
        assert [is_kept(), is_kept()] == [False, True]


def test_a_walk_does_not_list_the_whole_game_in_search_of_its_next_view(tmp_path, monkeypatch):
    from pakfs.tree.decoded import next_views

    others = {f"Game/Content/Tail{number:02}/a.txt": b"a" for number in range(60)}
    monkeypatch.setattr(next_views, "_LONGEST_GAP", 10)
    with pakfs.open(games.make_game(tmp_path / "X", tables(1, PATHS[:6]) | others), views="json") as game:
        tree, listed = game._session.tree, []
        children = tree.children
        monkeypatch.setattr(tree, "children", lambda folder: listed.append(folder.name) or children(folder))
        views = next_views._views_to_make(next_views.walk_on(tree, PATHS[3] + ".json", False))
        assert [view.path for view in views] == [path + ".json" for path in PATHS[4:6]]
    assert "Tail00" in listed
    assert "Tail10" not in listed

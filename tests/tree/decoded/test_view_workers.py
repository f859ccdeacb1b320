"""The processes that make views ahead of a walk: when their work counts, and how they end."""

import os
from contextlib import closing

import pytest

import pakfs
from pakfs.support import threads
from tests.helpers import games
from tests.helpers.mounts import wait_until

pytestmark = pytest.mark.linux  # the workers are forks

VIEW = "Game/Content/Uses/DA_00.uasset.json"


@pytest.fixture
def next_views(monkeypatch):
    from pakfs.tree.decoded import next_views

    monkeypatch.setattr(threads, "pool_size", lambda: 2)
    return next_views


@pytest.fixture
def start_workers(tmp_path, next_views):
    files, usmap = games.blueprint_game("Speed")
    game = games.make_game(tmp_path / "X", files)
    (game / "m.usmap").write_bytes(usmap)
    (tmp_path / "overlay").mkdir()
    with pakfs.open(game, overlay=tmp_path / "overlay", views="json") as opened:
        session = opened._session
        yield lambda: closing(next_views._Workers(session.resolver, session.tree.decoder))


def test_one_workers_good_import_does_not_undo_anothers_replaced_one(start_workers, next_views, monkeypatch):
    files_of = next_views._files_of

    def while_another_thread_finds_a_replaced_import(resolver, name):
        workers.are_usable = False
        return files_of(resolver, name)

    with start_workers() as workers:
        assert VIEW in workers.submit([VIEW]).result(60)
        monkeypatch.setattr(next_views, "_files_of", while_another_thread_finds_a_replaced_import)
        assert workers.submit([VIEW]).result(60) == {}
        assert not workers.are_usable


def test_an_import_that_cannot_be_checked_counts_as_replaced(start_workers, next_views, monkeypatch):
    def fail(resolver, name):
        raise pakfs.UnsupportedError("its folder cannot be listed")

    with start_workers() as workers:
        monkeypatch.setattr(next_views, "_files_of", fail)
        assert workers.submit([VIEW]).result(60) == {}
        assert not workers.are_usable


def test_idle_workers_leave_no_zombies(start_workers, next_views, monkeypatch):
    pids, fork_worker = [], next_views.fork_worker
    monkeypatch.setattr(next_views, "fork_worker", lambda *how: pids.append(fork_worker(*how)) or pids[-1])
    monkeypatch.setattr(next_views, "_IDLE_SECONDS", 0)
    with start_workers():
        assert len(pids) == 2
        assert wait_until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids))

"""With no fork, as on Windows and macOS, workers are new processes or threads, and give the same results."""

import os
from functools import partial

import pytest

import pakfs
from pakfs.sources import session, spawning
from pakfs.support import processes
from pakfs.support.errors import log
from tests.helpers import games
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.samples import compressible, contents
from tests.helpers.trees import read_tree, write_tree

FILES = {f"Game/Config/{number}.ini": compressible(700_000, number) for number in range(8)}


@pytest.fixture
def no_fork(monkeypatch):
    """Return a function that takes fork away, and a list of the numbers of workers that were started."""
    counts, spawned_map = [], spawning.spawned_map

    def take_away():
        monkeypatch.setattr(processes, "CAN_FORK", False)
        monkeypatch.setattr(
            spawning, "spawned_map", lambda *given: counts.append(given[-1]) or spawned_map(*given)
        )

    monkeypatch.setattr("pakfs.support.threads.usable_cores", lambda: 2)
    monkeypatch.setattr(session, "_JOBS_WORTH_A_PROCESS", 1)
    monkeypatch.setattr(processes, "_FILE_COST", 200_000)
    return take_away, counts


@pytest.fixture
def pak(tmp_path):
    files = games.game_files() | FILES
    for number in range(40):
        files |= games.table_files(
            {f"Zweihander{'x' * number}": {"Value": 1}}, f"Game/Content/DT_{number}.uasset"
        )
    make_pak(tmp_path / "game.pak", files, method="Zlib", key=KEY, encrypt_index=True)
    return tmp_path / "game.pak"


@pytest.mark.parametrize(
    "command",
    [
        "grep -n Zweihanderxxxx {} --view json",
        "list -l {} --view json",
        "refs {} /Game/Items/DT_Items",
        "extract {} out --decode",
    ],
)
def test_commands_give_the_same(pak, no_fork, tmp_path, monkeypatch, command):
    def run(folder):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        done = invoke(*(word.format(pak) for word in command.split()), "-a", KEY.hex())
        return done, read_tree(tmp_path / folder)

    expected = run("first")
    no_fork[0]()
    assert run("second") == expected
    assert set(no_fork[1]) == {2}


def pid_and_warning(game, batch):
    log.warning("the same in each")
    if game.stored.get("fail"):
        raise pakfs.CorruptError("failed")
    yield os.getpid()


def test_workers_are_other_processes_and_pass_warnings_and_errors_on(no_fork, tmp_path, caplog):
    no_fork[0]()
    make_pak(tmp_path / "a.pak", FILES)
    make_pak(tmp_path / "b.pak", FILES | {"fail": b""})
    with pakfs.open(tmp_path / "a.pak") as game:
        pids = set(game._session.map_files(partial(pid_and_warning, game._session), game._session.files()))
    assert len(pids - {os.getpid()}) == 2
    assert caplog.messages == ["the same in each"]
    with pakfs.open(tmp_path / "b.pak") as game, pytest.raises(pakfs.CorruptError, match="failed"):
        list(game._session.map_files(partial(pid_and_warning, game._session), game._session.files()))


def test_threads_build_the_same_pak_and_verify_it(no_fork, tmp_path):
    files = {f"Game/{number}.txt": compressible(30_000, number) for number in range(200)}
    write_tree(tmp_path / "input", files)
    assert invoke("build", tmp_path / "input", tmp_path / "a.pak").code == 0
    no_fork[0]()
    assert invoke("build", tmp_path / "input", tmp_path / "b.pak").code == 0
    assert (tmp_path / "a.pak").read_bytes() == (tmp_path / "b.pak").read_bytes()
    assert contents(tmp_path / "b.pak") == files
    assert (
        invoke("verify", tmp_path / "b.pak").code
        == invoke("diff", "--deep", tmp_path / "input", tmp_path / "b.pak").code
        == 0
    )


def test_threads_keep_order_raise_and_stop_early(no_fork):
    no_fork[0]()
    assert list(processes.forked_or_threaded_map(lambda job: [job] * 20, range(5))) == sorted(
        [*range(5)] * 20
    )
    with pytest.raises(ZeroDivisionError):
        list(processes.forked_or_threaded_map(lambda job: [1 / job], range(-50, 1000)))

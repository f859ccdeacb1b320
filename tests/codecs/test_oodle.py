"""Real blocks go through the real ooz; a stand-in for it crashes and hangs on demand."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pakfs.codecs import is_available, oodle, worker
from pakfs.codecs.worker import Pool
from pakfs.support.errors import CorruptError, UnsupportedError
from tests.helpers.needs import missing
from tests.helpers.oodle import BLOCK_SIZE, full_oodle_blocks

pytestmark = pytest.mark.linux

STAND_IN = """
import ctypes, json, os, pathlib, resource, signal, sys

def decompress(stored, size):
    order, _, marker = stored.partition(b" ")
    os.write(1, b"noise")
    os.write(2, b"noise")
    if order == b"crash":
        os.abort()
    if order == b"refuse":
        raise RuntimeError
    if order == b"hang" and not os.path.lexists(marker):
        os.symlink(str(os.getpid()), marker)
        ctypes.PyDLL(None).sleep(100)  # holds the GIL, as ooz does
    if order == b"facts":
        return json.dumps({
            "pid": os.getpid(),
            "session": os.getsid(0),
            "cwd": os.getcwd(),
            "key": os.environ.get("PAKFS_AES_KEY"),
            "core": resource.getrlimit(resource.RLIMIT_CORE)[0],
            "blocked": list(signal.pthread_sigmask(signal.SIG_BLOCK, ())),
            "path": sys.path,
            "pakfs": "pakfs" in sys.modules,
        }).encode().ljust(size)
    return stored[:size].ljust(size, b".")
"""
PRELUDE = """
import json, os, signal, sys
from pakfs.codecs import decoder
decode = decoder("Oodle")
def worker():
    return json.loads(decode([(b"facts", 9999)])[0])["pid"]
"""


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    pool = Pool("oodle", 1)
    monkeypatch.setattr(oodle._native, "pool", pool)
    yield pool
    pool.close()


@pytest.fixture(params=["window", "pipes"])
def transport(request, monkeypatch):
    if request.param == "pipes":
        monkeypatch.delattr(os, "memfd_create", raising=False)


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    module = tmp_path / "modules" / "ooz.py"
    module.parent.mkdir()
    module.write_text(STAND_IN)
    monkeypatch.setenv("PYTHONPATH", f"{module.parent}:.:")
    monkeypatch.syspath_prepend(module.parent)
    return module


@pytest.fixture
def decode(stand_in):
    return oodle.make_decoder("Oodle")


def facts(decode):
    return json.loads(decode([(b"facts", 9999)])[0])


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def hung_worker(marker):
    wait_until(marker.is_symlink)
    return int(os.readlink(marker))


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_real_blocks(corpus, transport):
    if not is_available("Oodle"):
        missing("pyooz")
    import ooz

    decode, blocks = oodle.make_decoder("Oodle"), full_oodle_blocks()
    batch = [(memoryview(block), BLOCK_SIZE) for block in blocks]
    expected = [ooz.decompress(block, BLOCK_SIZE) for block in blocks]
    assert len(expected) > 10
    for damaged in [
        (blocks[0][:100], BLOCK_SIZE),
        (blocks[0], BLOCK_SIZE + 1),
        (b"", 10),
        (b"junk", 1 << 40),
    ]:
        with pytest.raises(CorruptError, match="an Oodle block does not decode"):
            decode([damaged])
    assert decode(batch) == expected
    assert decode(batch * 8) == expected * 8  # more than the window holds


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ooz", None)
    assert not is_available("Oodle")
    with pytest.raises(UnsupportedError, match=r"pakfs\[oodle\]"):
        oodle.make_decoder("Oodle")


@pytest.mark.parametrize(
    ("source", "error"), [("raise ImportError", UnsupportedError), ("import os; os.abort()", OSError)]
)
def test_broken_install_is_not_blamed_on_the_archive(stand_in, decode, source, error):
    stand_in.write_text(source)
    with pytest.raises(error, match=r"pakfs\[oodle\]"):
        decode([(b"a", 1)])


def test_batches_keep_their_order_across_threads(decode, transport):
    def check(number):
        name = b"%d" % number
        return decode([(name, 3), (b"", 0), (name * 100_000, 5)]) == [
            name.ljust(3, b"."),
            b"",
            (name * 5)[:5],
        ]

    assert decode([]) == []
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(check, range(60)))


@pytest.mark.parametrize(("order", "cause"), [(b"crash", "crashed"), (b"refuse", "damaged")])
def test_bad_block_fails_alone(decode, transport, capfd, order, cause):
    first = facts(decode)["pid"]
    with pytest.raises(CorruptError, match=cause):
        decode([(b"a", 1), (order, 9)])
    assert facts(decode)["pid"] != first
    assert capfd.readouterr() == ("", "")


def test_hung_worker_is_ended(decode, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "LEAST_SECONDS", 0.5)
    with pytest.raises(CorruptError, match="hung"):
        decode([(b"hang " + bytes(tmp_path / "pid"), 4)])
    assert has_ended(hung_worker(tmp_path / "pid"))
    assert decode([(b"a", 2)]) == [b"a."]


def test_stopped_worker_does_not_block_a_large_request(decode, transport, monkeypatch):
    os.kill(facts(decode)["pid"], signal.SIGSTOP)
    monkeypatch.setattr(worker, "LEAST_SECONDS", 0.2)
    with pytest.raises(CorruptError, match="hung"):
        decode([(bytes(1 << 20), 1)])


def test_busy_worker_holds_nobody_up_and_its_death_costs_nothing(decode, tmp_path):
    with ThreadPoolExecutor(1) as thread:
        stuck = thread.submit(decode, [(b"hang " + bytes(tmp_path / "pid"), 4)])
        pid = hung_worker(tmp_path / "pid")
        assert decode([(b"a", 2)]) == [b"a."]
        assert not stuck.done()
        os.kill(pid, signal.SIGKILL)
        assert stuck.result() == [b"hang"]


def test_idle_workers_death_costs_nothing(decode, transport):
    os.kill(facts(decode)["pid"], signal.SIGKILL)
    assert decode([(bytes(1 << 20), 2)]) == [bytes(2)]


def test_worker_inherits_little_and_outlives_its_thread(decode, monkeypatch):
    monkeypatch.setenv("PAKFS_AES_KEY", "secret")

    def like_a_fuse_thread():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT])
        return facts(decode)

    with ThreadPoolExecutor(1) as thread:
        seen = thread.submit(like_a_fuse_thread).result()
    assert (seen["cwd"], seen["key"], seen["blocked"], seen["pakfs"]) == ("/", None, [], False)
    assert seen["session"] == seen["pid"]
    assert seen["core"] <= 1
    assert not {"", ".", "/", os.path.dirname(oodle.__file__)} & set(seen["path"])
    os.kill(seen["pid"], signal.SIGINT)
    assert facts(decode)["pid"] == seen["pid"]


def test_hung_worker_ends_with_a_killed_parent_that_has_forked(stand_in, tmp_path):
    program = PRELUDE + (
        "worker()\nif not os.fork():\n    sys.stdin.read()\n    os._exit(0)\n"
        "decode([(b'hang ' + sys.argv[1].encode(), 4)])"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path / "pid"], stdin=subprocess.PIPE) as parent:
        pid = hung_worker(tmp_path / "pid")
        assert not has_ended(pid)
        parent.kill()
        wait_until(lambda: has_ended(pid))


def test_unguarded_script_that_forks(stand_in, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        PRELUDE + "signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
        "os.kill(pid := worker(), signal.SIGKILL)\nos.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)\n"
        "print(worker(), flush=True)\nif os.fork():\n    os.wait()\nprint(worker())"
    )
    run = subprocess.run([sys.executable, "-X", "dev", script], capture_output=True, text=True, check=True)
    before, in_child, after = map(int, run.stdout.split())
    assert before == after != in_child
    assert has_ended(before) and has_ended(in_child)
    assert run.stderr == ""

"""Finding the command and its options, and how a program ends on a signal or in a narrow locale."""

import os
import signal
import subprocess
import sys

import pytest

from pakfs.cli import interrupts
from pakfs.cli.commands import list as list_command
from tests.helpers.cli import PAKFS, invoke, run
from tests.helpers.makepak import KEY, Sparse, make_pak
from tests.helpers.mounts import is_mounted, processes_with, wait_until
from tests.helpers.trees import write_tree


def test_shared_options_go_before_the_command_too(tmp_path):
    pak = make_pak(
        tmp_path / "a.pak", {"a.uasset": b"a"}, mount_point="../../../G/", key=KEY, encrypt_index=True
    )
    (keys := tmp_path / "keys").write_text(KEY.hex())
    overlay = write_tree(tmp_path / "overlay", {"G/b": b"b"})
    assert invoke("list", pak).code == 4
    assert invoke("-a", "00" * 32, f"--aes-key={KEY.hex()}", "ls", "--", pak).out == "G/a.uasset\n"
    assert invoke("--key-file", keys, "--relative", "list", pak).out == "a.uasset\n"
    assert invoke("--overlay", overlay, "list", pak, "-a", KEY.hex()).out == "G/a.uasset\nG/b\n"
    unlocked = ["list", pak, "-a", KEY.hex()]
    assert invoke("--view", "json", "--engine", "4.27", *unlocked).out == "G/a.uasset.json\n"
    assert invoke("--decode", *unlocked).out == "G/a.uasset\nG/a.uasset.json\n"
    assert invoke("--mappings", tmp_path / "absent.usmap", *unlocked).code == 6


@pytest.mark.parametrize(
    "line", ["--decode info a.pak", "--overlay o unmount d", "--relative desktop install"]
)
def test_a_command_says_which_option_it_does_not_take(line):
    flag, *_, command, _ = words = line.split()
    result = invoke(*words)
    assert (result.code, f"`pakfs {command}` does not take {flag}" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("line", "missing"),
    [
        ("mount G", "DIR"),
        ("extract G", "DIR"),
        ("snapshot G", "FILE"),
        ("mount", "SOURCE..."),
        ("cat G", "PATH..."),
        ("grep x", "SOURCE..."),
        ("diff G", "NEW"),
    ],
)
def test_the_right_argument_is_missed(line, missing):
    result = invoke(*line.split())
    assert (result.code, f"Missing argument '{missing}'" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("typed", "meant"), [("pack", "build"), ("unpack", "extract"), ("find", "list"), ("search", "grep")]
)
def test_other_tools_names_lead_to_ours(typed, meant):
    for result in (invoke(typed, "a.pak"), invoke("help", typed)):
        assert (result.code, f"Use `pakfs {meant} " in result.err) == (2, True)


def test_help_is_a_command():
    assert invoke("help") == invoke("--help")
    assert invoke("help", "grep") == invoke("grep", "--help")


def test_a_mount_speaks_only_to_a_terminal_and_ends_on_a_hangup(tmp_path, mount):
    pak = make_pak(tmp_path / "a.pak", {"a": b""})
    assert mount.stderr(mount(pak)) == ""
    ours, theirs = os.openpty()
    folder = mount(pak, at=tmp_path / "my mount", stderr=theirs)
    said = os.read(ours, 4096).decode()
    os.close(ours)
    os.close(theirs)
    assert said == f"{pak} is mounted on {folder} (read-only); `pakfs unmount '{folder}'` ends it\r\n"
    os.kill(mount.pid(folder), signal.SIGHUP)
    assert wait_until(lambda: not is_mounted(folder))


def signalled(arguments, started, number, **options):
    """Signal a command's whole group, again and again, from when it has started until it ends."""
    with subprocess.Popen(
        [*PAKFS, *arguments], stderr=subprocess.PIPE, process_group=0, **options
    ) as process:
        assert wait_until(lambda: started(process.pid))
        while process.poll() is None:
            os.killpg(process.pid, number)
        return process.returncode, process.stderr.read()


@pytest.mark.parametrize("name", ["SIGHUP", "SIGINT"], ids=["hangup", "ctrl-c"])
@pytest.mark.parametrize(("count", "size"), [(1, 8 << 30), (600, 12 << 20)], ids=["threads", "workers"])
@pytest.mark.linux
def test_signals_leave_only_whole_files_and_no_worker(tmp_path, name, count, size):
    number = signal.Signals[name]
    pak, out = make_pak(tmp_path / "a.pak", {f"d/{n}": Sparse(size) for n in range(count)}), tmp_path / "out"
    assert signalled(["extract", pak, out], lambda _: any(out.glob("d/.*.part")), number) == (130, b"")
    assert all(file.name.isdigit() and file.stat().st_size == size for file in (out / "d").iterdir())
    assert not processes_with(out)


def has_read_much(pid):
    with open(f"/proc/{pid}/io") as counts:
        return int(counts.readline().split()[1]) > 40 << 20


@pytest.mark.parametrize("command", ["snapshot", "build"])
@pytest.mark.linux
def test_a_hangup_leaves_no_output(tmp_path, command):
    source = make_pak(tmp_path / "a.pak", {"a": Sparse(8 << 30)})
    if command == "build":
        source = write_tree(tmp_path / "mod", {"G/Content/a": b""})
        os.truncate(source / "G/Content/a", 8 << 30)
    (out := tmp_path / "out").mkdir()
    assert signalled([command, source, out / "b.pak"], has_read_much, signal.SIGHUP) == (130, b"")
    assert os.listdir(out) == []


@pytest.mark.linux
def test_nohup_is_obeyed_and_a_second_signal_spares_the_clean_up(monkeypatch):
    handlers = {}
    monkeypatch.setattr(
        signal, "getsignal", lambda number: signal.SIG_IGN if number == signal.SIGHUP else None
    )
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    monkeypatch.setattr("sys.unraisablehook", None)
    interrupts.install()
    monkeypatch.undo()
    assert handlers.keys() == {signal.SIGINT, signal.SIGTERM}
    with pytest.raises(KeyboardInterrupt):
        handlers[signal.SIGINT]()
    handlers[signal.SIGTERM]()


def test_names_outside_ascii_work_in_the_c_locale(tmp_path):
    make_pak(tmp_path / "é.pak", {"G/Content/ファイル.txt": "größe\n".encode()})

    def pakfs(line):
        result = run(*line.split(), env={"LC_ALL": "C", "PYTHONUTF8": "0"}, cwd=tmp_path)
        assert result.code == 0, result.err
        return result.out

    pakfs("extract é.pak ö --filter ファ*")
    pakfs("build ö ü.pak")
    assert pakfs("grep größe ü.pak --overlay ö") == "G/Content/ファイル.txt:größe\n"


def test_a_name_that_a_locale_lacks_is_no_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(list_command, "_paths", lambda *_: "ファイル".encode("latin-1"))
    result = invoke("list", make_pak(tmp_path / "a.pak", {}))
    assert (result.code, "ファイル: the locale cannot spell" in result.err) == (7, True)


@pytest.mark.linux
def test_ctrl_c_during_the_imports_shows_no_traceback(tmp_path):
    (tmp_path / "click.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\n")
    result = run("--version", cwd=tmp_path, env={"PYTHONPATH": os.pathsep.join(sys.path)})
    assert (result.code, result.err) == (-signal.SIGINT, "")


def test_nothing_heavy_is_imported_before_ctrl_c_is_settled():
    program = (
        "import sys, pakfs.cli; print(*sorted(name for name in sys.modules if name.startswith('pakfs')))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "pakfs",
        "pakfs.cli",
    ]

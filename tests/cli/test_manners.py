import json
import os
import subprocess
import sys
import sysconfig

import pytest

import pakfs
from pakfs.cli.entry import _COMMANDS
from tests.helpers.cli import PAKFS, invoke, run
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.samples import FILES
from tests.helpers.trees import write_tree


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


def on_a_terminal(*arguments, **environment):
    ours, theirs = os.openpty()
    run(*arguments, stdout=theirs, stderr=theirs, env={"TERM": "xterm", "NO_COLOR": "", **environment})
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        return terminal.read(65536)


def test_list_in_its_forms(pak):
    assert invoke("ls", pak).out.splitlines() == sorted(FILES)
    assert (
        invoke("list", "-0", "--filter", "*.UMAP", pak, "--filter", "root*").out
        == "Game/Content/Maps/Big.umap\0root.txt\0"
    )
    stored_size = len(pak.entries["root.txt"].payload)
    assert invoke("list", "-l", pak).out.split()[-5:] == [
        "100",
        str(stored_size),
        "Zlib",
        str(pak),
        "root.txt",
    ]
    assert json.loads(invoke("list", "--json", pak).out)["files"][-1] == {
        "path": "root.txt",
        "size": 100,
        "stored_size": stored_size,
        "compression": "Zlib",
        "encrypted": False,
        "archive": str(pak),
    }
    assert json.loads(invoke("list", "--json", "--filter", "none", pak).out) == {"files": []}


def test_info_says_what_the_index_hash_covers(pak, tmp_path):
    assert "does not cover" in invoke("info", pak).out
    old = invoke("info", make_pak(tmp_path / "pakchunk12-Win.pak", FILES, "9")).out
    assert "does not cover" not in old
    assert "chunk:          12" in old


@pytest.mark.parametrize(
    "typed", ["game/config/DefualtGame.ini", "DefaultGame.ini", "Config\\DefaultGame.ini"]
)
def test_a_mistyped_path_gets_a_suggestion(pak, typed):
    result = invoke("cat", pak, typed, "ROOT.TXT")
    assert (result.code, result.raw) == (6, FILES["root.txt"])
    assert "did you mean Game/Config/DefaultGame.ini?" in result.err


@pytest.mark.parametrize(
    ("typed", "meant"), [("A.PAK", "a.pak"), ("a.pk", "a.pak"), ("paks/", "Paks"), ("zzz.bin", None)]
)
def test_a_mistyped_source_gets_a_suggestion(pak, tmp_path, typed, meant):
    (tmp_path / "Paks").mkdir()
    result = invoke("list", f"{tmp_path}/{typed}")
    if (tmp_path / typed).exists():  # the file system ignores case, so it is no mistake
        assert "did you mean" not in result.err
        return
    assert result.code == 6
    assert result.err.partition("did you mean ")[2] == (f"{tmp_path / meant}?\n" if meant else "")


def test_an_empty_path_is_named_as_such():
    """A script's unset variable gives one."""
    assert invoke("list", "").err.startswith("error: (an empty path): ")


@pytest.mark.linux
def test_control_characters_never_reach_a_terminal(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a\x1b[2J\x9b": b""}, mount_point="../\x1b]0;x\x07/")
    for command in ("list", "info"):
        shown = on_a_terminal(command, pak, NO_COLOR="1")
        assert b"\\x1b" in shown
        assert b"\x1b" not in shown
    assert "\x1b[2J" in invoke("list", pak).out


@pytest.mark.linux
def test_colour_only_on_a_terminal(pak):
    assert b"\x1b[32m" in on_a_terminal("verify", pak)
    assert b"\x1b" not in on_a_terminal("verify", pak, NO_COLOR="1") + run("verify", pak).raw


def test_a_closed_pipe_ends_quietly(pak):
    command = [*PAKFS, "cat", pak, "Game/Content/Maps/Big.umap"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(30)) == (b"", 0)


@pytest.mark.linux
def test_a_full_stdout_is_an_error(pak):
    with open("/dev/full", "wb") as full:
        assert run("list", pak, stdout=full).code == 7


def test_quiet_hides_warnings(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a": b""}, directory_index=False)
    assert invoke("list", pak).err
    assert invoke("-q", "list", pak).err == invoke("list", pak, "-q").err == ""


def test_verbose_names_the_archives(pak):
    assert invoke("list", pak).err == ""
    assert invoke("list", pak, "-v").err == f"opened {pak}, rank 3\n"


def test_a_key_typed_in_the_wrong_place_is_not_echoed(pak):
    result = invoke("list", pak, "0x" + KEY.hex())
    assert result.code == 6
    assert KEY.hex() not in result.err


@pytest.mark.parametrize("command", _COMMANDS)
def test_help_has_an_example(command):
    result = invoke(command, "--help")
    assert result.code == 0
    assert "Example" in result.out


def test_version_and_wrong_usage():
    assert run("--version").out == f"pakfs {pakfs.__version__}{os.linesep}"
    assert invoke("list").code == invoke("nonsense").code == 2


def test_a_mistyped_command_gets_a_suggestion():
    assert "Did you mean 'list'?" in invoke("lsit").err


def test_a_usage_error_does_not_echo_a_key():
    for arguments in ([KEY.hex()], ["unmount", "folder", KEY.hex()]):
        result = invoke(*arguments)
        assert result.code == 2
        assert "<key>" in result.err
        assert KEY.hex() not in result.err


@pytest.mark.parametrize("closed", [1, 2])
@pytest.mark.linux
def test_it_runs_with_a_closed_stream(pak, closed):
    assert run("cat", pak, "root.txt", "missing", preexec_fn=lambda: os.close(closed)).code == 6


@pytest.mark.linux
def test_it_writes_an_output_with_stdin_closed(tmp_path):
    folder = write_tree(tmp_path / "mod", {"G/Content/a": b"a"})
    assert run("build", folder, tmp_path / "a.pak", preexec_fn=lambda: os.close(0)).code == 0


@pytest.mark.parametrize(
    ("typed", "offered"), [("pakfs mo", "mount"), ("pakfs-build --compression zs", "zstd")]
)
def test_shell_completion(typed, offered):
    program, *words = typed.split()
    environment = {
        f"_{program.upper().replace('-', '_')}_COMPLETE": "bash_complete",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(len(words)),
    }
    script = os.path.join(sysconfig.get_path("scripts"), program)
    shown = subprocess.check_output([script], env=os.environ | environment, text=True, timeout=30)
    assert shown == f"plain,{offered}\n"


@pytest.mark.parametrize(
    ("piped", "flags", "bar"), [(False, [], True), (False, ["-q"], False), (True, [], False)]
)
@pytest.mark.linux
def test_a_progress_bar_keeps_clear_of_results(pak, piped, flags, bar):
    program = "import pakfs.cli.progress; pakfs.cli.progress._SHOWS_AFTER = 0; pakfs.cli.main()"
    ours, theirs = os.openpty()
    subprocess.run(
        [sys.executable, "-c", program, "grep", "-l", "MaxPlayers", pak, *flags],
        stdout=subprocess.PIPE if piped else theirs,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        check=True,
        timeout=30,
    )
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert (b"searching" in shown) == bar


def test_reading_needs_no_unix_only_call(pak):
    program = (
        "import os, sys\n"
        "for name in 'pread fork sysconf sched_getaffinity getxattr register_at_fork O_NONBLOCK'.split():\n"
        "    vars(os).pop(name, None)\n"
        "sys.modules['fcntl'] = None\n"
        "import pakfs.cli\n"
        "pakfs.cli.main()\n"
    )
    shown = subprocess.check_output([sys.executable, "-c", program, "cat", pak, "root.txt"], timeout=30)
    assert shown == FILES["root.txt"]


def test_json_and_filter_before_the_command(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"Game/a.ini": b"a", "Game/b.txt": b"b"})
    files = json.loads(invoke("--json", "--filter", "*.ini", "list", pak).out)["files"]
    assert [file["path"] for file in files] == ["Game/a.ini"]


def test_conflicts_does_not_call_a_filter_that_matches_nothing_clean(tmp_path):
    for name in ("a", "b"):
        make_pak(tmp_path / f"{name}_P.pak", {"Game/UI/a.uasset": name.encode(), f"Game/{name}.txt": b"t"})
    missed = invoke("conflicts", tmp_path, "--filter", "UI/*").err
    assert ("try --filter '**/UI/*'" in missed, "no conflicts" in missed) == (True, False)
    assert "--view" not in invoke("conflicts", tmp_path, "--filter", "*.json").err
    assert invoke("conflicts", tmp_path, "--filter", "*.txt").err == "no conflicts\n"


def test_hints_about_relative_for_a_container_with_its_pak(tmp_path):
    make_container(tmp_path / "a.utoc", {"Maps/A.umap": b"a"}, mount_point="../../../Game/Content/")
    pak = make_pak(tmp_path / "a.pak", {})
    assert "with --relative" in invoke("list", pak, "--filter", "Maps/*").err
    assert "Game/Content/Maps/A.umap? With --relative" in invoke("cat", pak, "maps/a.umap").err
    assert "mean Maps/A.umap? Without" in invoke("which", pak, "Game/Content/Maps/A.umap", "--relative").err

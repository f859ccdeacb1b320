"""Mounting and unmounting, and what is said when either fails."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from pakfs.mount import libfuse as library
from tests.helpers.cli import PAKFS, run
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.mounts import is_mounted, wait_until
from tests.helpers.needs import fusermount
from tests.helpers.trees import read_tree

FILES = {"Game/a.txt": b"a"}


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "paks/a.pak", FILES)


def test_a_missing_folder_is_made_and_removed_and_an_existing_one_kept(mount, libfuse, pak, tmp_path):
    root = mount(pak, at=tmp_path / "new/mnt", libfuse=libfuse)
    assert read_tree(root) == FILES
    mount.unmount(root)
    assert os.listdir(tmp_path) == ["paks"]
    assert os.listdir(tmp_path / "paks") == ["a.pak"]
    mount.unmount(root := mount(pak, libfuse=libfuse))
    assert root.is_dir()


def test_relative_paths_with_spaces_and_commas_inject_no_option(mount, libfuse, tmp_path):
    name = "my mod\\,allow_other,\nsuid.pak"
    make_pak(tmp_path / name, FILES)
    root = mount(name, at="m n,t", cwd=tmp_path, libfuse=libfuse)
    assert read_tree(root) == FILES
    (line,) = [
        line for line in Path("/proc/mounts").read_text().splitlines() if f"{tmp_path}/m\\040n,t" in line
    ]
    assert not {"allow_other", "suid"} & set(line.split()[3].split(","))
    assert run("umount", "m n,t/", cwd=tmp_path).code == 0
    assert not is_mounted(root)


def test_options_reach_fuse(mount, libfuse, pak):
    root = mount(pak, "-o", "noexec,noatime", libfuse=libfuse)
    assert os.statvfs(root).f_flag & os.ST_NOEXEC
    _, result = mount.attempt(pak, "-o", "nonsense", libfuse=libfuse)
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert "nonsense" in result.err


@pytest.mark.parametrize("option", ["max_read=65536", "subtype=other"])
def test_a_mount_with_an_unusual_option_answers_and_unmounts(mount, libfuse, pak, option):
    root = mount(pak, "-o", option, libfuse=libfuse)
    assert read_tree(root) == FILES
    mount.unmount(root)


def test_a_failure_comes_back_as_its_message_and_code(mount, tmp_path):
    locked = make_pak(tmp_path / "a.pak", FILES, key=KEY, encrypt_index=True)
    root, result = mount.attempt(locked, at=tmp_path / "mnt")
    assert (result.code, root.exists()) == (4, False)
    assert "pass --aes-key" in result.err
    assert mount.attempt(tmp_path / "none.pak")[1].code == 6


def test_one_bad_archive_is_skipped_unless_strict(mount, pak):
    (pak.path.parent / "b_P.pak").write_bytes(pak.path.read_bytes()[:-300])
    root = mount(pak.path.parent)
    assert read_tree(root) == FILES
    assert "older files may show" in mount.stderr(root)
    assert mount.attempt(pak.path.parent, "--strict")[1].code == 5


def test_places_that_are_refused(mount, pak, tmp_path):
    for source, place in ((pak, pak.path.parent), (pak, tmp_path), (tmp_path, pak.path.parent)):
        _, result = mount.attempt(source, at=place)
        assert (result.code, is_mounted(place)) == (2, False)
        assert "would hide" in result.err
    assert "not a folder" in mount.attempt(pak, at=make_pak(tmp_path / "b.pak", {}).path)[1].err
    root = mount(pak)
    assert "already mounted" in run("mount", pak, root).err
    result = run("mount", pak, root / "Game/inner")
    assert result.code == 7
    assert "~/mnt/inner" in result.err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("flags", [[], ["--verify"]], ids=["plain", "verify"])
def test_in_the_foreground_a_signal_unmounts(libfuse, pak, tmp_path, stop, flags):
    root = tmp_path / "mnt"
    command = [*PAKFS, "mount", "-f", "--libfuse", str(libfuse), *flags, pak, root]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as daemon:
        try:
            assert "mounted on" in daemon.stderr.readline()
            assert read_tree(root) == FILES
            daemon.send_signal(stop)
            assert (daemon.wait(20), daemon.stderr.read()) == (0, "")
            assert not is_mounted(root)
            assert not root.exists()
        finally:
            daemon.kill()
            subprocess.run([fusermount(), "-uz", root], capture_output=True)


def kill(mount, root):
    os.kill(pid := mount.pid(root), signal.SIGKILL)
    assert wait_until(lambda: not os.path.exists(f"/proc/{pid}/fd/0"))


def test_a_killed_daemons_mount_is_cleared(mount, libfuse, pak, tmp_path):
    root = mount(pak, at=tmp_path / "mnt", libfuse=libfuse)
    kill(mount, root)
    assert read_tree(mount(pak, at=root, libfuse=libfuse)) == FILES
    kill(mount, root)
    mount.unmount(root)


def test_a_busy_mount_names_its_user(mount, libfuse, pak):
    root = mount(pak, libfuse=libfuse)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=root / "Game") as user:
        result = run("unmount", root)
        assert (result.code, is_mounted(root)) == (7, True)
        assert f"busy, in use by cat (pid {user.pid})" in result.err
        assert (run("unmount", "--lazy", root).code, is_mounted(root)) == (0, False)


def test_unmount_leaves_other_things_alone(tmp_path):
    assert "nothing is mounted" in run("unmount", tmp_path).err
    assert "not of pakfs" in run("unmount", "/proc").err
    assert run("unmount", tmp_path / "none").code == 6


def test_without_libfuse_the_cure_is_told_and_other_commands_work(pak, tmp_path):
    missing = {"FUSE_LIBRARY_PATH": str(tmp_path / "none.so")}
    result = run("mount", pak, tmp_path / "mnt", env=missing)
    assert result.code == 7
    assert "apt install fuse3" in result.err
    assert run("list", pak, env=missing).out == "Game/a.txt\n"
    assert run("mount", "--help", env=missing).code == 0


def test_either_library_alone_is_enough(mount, libfuse, pak):
    root = mount(pak, env={"FUSE_LIBRARY_PATH": library._find(libfuse)})
    assert read_tree(root) == FILES
    assert ("libfuse3" in Path(f"/proc/{mount.pid(root)}/maps").read_text()) == (libfuse == 3)


def test_a_missing_device_or_fusermount_gets_its_cure(monkeypatch, tmp_path):
    monkeypatch.setattr(library, "_DEVICE", str(tmp_path / "fuse"))
    with pytest.raises(OSError, match="modprobe fuse"):
        library._check_system(3)
    (tmp_path / "fuse").touch()
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(library, "find_fusermount", lambda names: None)
    with pytest.raises(OSError, match=r"fusermount3.*apt install fuse3"):
        library._check_system(3)

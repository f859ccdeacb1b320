"""A kill or a full disk at any point loses nothing."""

import errno
import itertools
import os
import signal
import subprocess
import threading

import pytest

from pakfs.tree.overlay.metadata import read_metadata
from pakfs.tree.overlay.scan import deleted_files, scan
from tests.helpers.makepak import Repeated, make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.overlays import GAME, contents, editing, make_game, remove_all, seen, write
from tests.helpers.trees import read_tree, write_tree

LONG = "Game/" + "n" * 255
FILES = {**GAME, LONG: b"long", "Other/x.txt": b"x"}
EDITS = {
    "copy-up": lambda tree: tree.open("Game/Content/Big.bin", os.O_RDWR).close(),
    "truncate": lambda tree: tree.truncate("Game/Content/Big.bin", 70000),
    "unlink packed": lambda tree: tree.unlink("Game/Content/Big.bin"),
    "unlink edited": lambda tree: tree.unlink("Game/Config/Default.ini"),
    "unlink long name": lambda tree: tree.unlink(LONG),
    "create again": lambda tree: tree.create("Game/Content/Maps/B.umap", os.O_WRONLY, 0o644).close(),
    "mkdir again": lambda tree: tree.mkdir("Gone", 0o755),
    "rmdir": lambda tree: tree.rmdir("Other"),
    "rename packed": lambda tree: tree.rename("Readme.txt", "Game/Content/Big.bin"),
    "rename over edited": lambda tree: tree.rename("Readme.txt", "Game/Config/Default.ini"),
    "rename by case": lambda tree: tree.rename("Readme.txt", "README.TXT"),
    "rename folder": lambda tree: tree.rename("Game/Content", "Moved"),
    "rename hand-made": lambda tree: tree.rename("Game/Config", "Game/Content/Config"),
    "rename over emptied": lambda tree: tree.rename("Game/Content/Maps", "Other"),
    "rename to deleted": lambda tree: tree.rename("Game/Content/Maps", "Gone"),
    "rename folder by case": lambda tree: tree.rename("Game/Config", "Game/CONFIG"),
}


class Faults:
    """Fails the n-th call that changes the disk; if `for_good`, all later ones too, as a kill does."""

    def __init__(self, patch, step, for_good):
        self.left, self.for_good = step, for_good
        for name in ("open", "mkdir", "rename", "unlink", "rmdir", "write", "utime"):
            patch.setattr(os, name, self._wrap(name, getattr(os, name)))

    def _wrap(self, name, real):
        def call(*arguments, **options):
            idle = (name == "open" and not arguments[1] & os.O_CREAT) or (
                name == "mkdir" and arguments[0] in (".pakfs", "work", "records")
            )
            self.left -= not idle
            if not idle and (self.left == -1 or (self.left < 0 and self.for_good)):
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments, **options)

        return call


def prepare(tree):
    tree.unlink("Game/Content/Maps/B.umap")
    tree.unlink("Other/x.txt")
    remove_all(tree, "Gone")


@pytest.mark.parametrize("for_good", [True, False], ids=["killed", "full"])
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.linux
def test_a_failure_at_any_step_leaves_the_old_tree_or_the_new(tmp_path, monkeypatch, edit, for_good):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # for speed: the power stays on
    pak = make_game(tmp_path, files := {**FILES, "Gone/old.txt": b"old"})
    by_hand = {"game/config/default.ini": b"edited", "Game/config/new.ini": b"new"}
    with editing(pak, write_tree(tmp_path / "whole", by_hand)) as tree:
        prepare(tree)
        before = contents(tree)
        edit(tree)
        after = contents(tree)
    for step in itertools.count():
        with editing(pak, overlay := write_tree(tmp_path / str(step), by_hand)) as tree:
            prepare(tree)
            with monkeypatch.context() as patch:
                faults = Faults(patch, step, for_good)
                try:
                    edit(tree)
                    expected = after
                except OSError as error:
                    assert error.errno == errno.ENOSPC
                    expected = before
            assert seen(pak, overlay, contents) == expected, step
            assert contents(tree) == expected, step
        gone = set(map(str.lower, files)) - set(map(str.lower, expected))
        assert set(map(str.lower, deleted_files(scan(overlay), None, read_metadata(overlay)))) == gone, step
        with editing(pak, overlay) as tree:
            assert os.listdir(overlay / ".pakfs/work") == []
            if expected is before:
                edit(tree)
            assert contents(tree) == after, step
        if faults.left >= 0:
            break
    assert step > 0


def kill_when(mount, mounted, condition, action):
    def attempt():
        try:
            action()
        except OSError as error:
            failures.append(error.errno)

    failures, pid = [], mount.pid(mounted)
    thread = threading.Thread(target=attempt)
    thread.start()
    assert wait_until(condition)
    os.kill(pid, signal.SIGKILL)
    thread.join()
    assert failures, "the kill came too late to test anything"


def test_a_kill_during_copy_up_leaves_the_packed_file(mount, libfuse, tmp_path):
    pak = make_pak(
        tmp_path / "a.pak", {"huge": Repeated(b"0123456789abcdef" * 4096, 16384), "a": b"a"}, method="Zlib"
    )
    overlay = tmp_path / "overlay"
    mounted = mount(pak, "--overlay", overlay, libfuse=libfuse)
    with open(mounted / "a", "ab", buffering=0) as file:
        file.write(b" synced")
        os.fsync(file.fileno())

    def copying_and_still_answering():
        if drafts := os.listdir(overlay / ".pakfs/work"):
            (mounted / "meanwhile").write_bytes(b"m")
        return drafts

    kill_when(mount, mounted, copying_and_still_answering, lambda: os.open(mounted / "huge", os.O_RDWR))
    mount(pak, "--overlay", overlay, libfuse=libfuse, at=mounted)
    assert (mounted / "huge").stat().st_size == 1 << 30
    assert ((mounted / "a").read_bytes(), (mounted / "meanwhile").read_bytes()) == (b"a synced", b"m")
    assert sorted(os.listdir(overlay)) == [".pakfs", "a", "meanwhile"]
    assert os.listdir(overlay / ".pakfs/work") == []


def test_a_kill_during_a_folder_rename_loses_nothing(mount, libfuse, tmp_path):
    files = {f"old/{number % 10}/{number}": b"%d" % number for number in range(1500)}
    pak, overlay = make_game(tmp_path, files), tmp_path / "overlay"
    mounted = mount(pak, "--overlay", overlay, libfuse=libfuse)
    (mounted / "old/0/0").unlink()
    del files["old/0/0"]
    kill_when(mount, mounted, (overlay / "old/9").exists, lambda: os.rename(mounted / "old", mounted / "new"))
    assert seen(pak, overlay) == files


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("mounting a tmpfs needs root")
    yield disk
    subprocess.run(["umount", "-l", disk], check=True)


def test_a_full_disk_fails_the_edit_and_nothing_else(small_disk, mount, libfuse, tmp_path):
    files = {**GAME, "Game/Content/Huge.bin": bytes(1 << 20)}
    pak = make_game(tmp_path, files)
    mounted = mount(pak, "--overlay", small_disk, libfuse=libfuse)
    assert os.statvfs(mounted).f_bavail == os.statvfs(small_disk).f_bavail < 64
    for edit in (
        lambda: os.open(mounted / "Game/Content/Huge.bin", os.O_RDWR),
        lambda: os.rename(mounted / "Game", mounted / "Moved"),
        lambda: (mounted / "filler").write_bytes(bytes(1 << 20)),
        lambda: os.rename(mounted / "Readme.txt", mounted / "Moved.txt"),
    ):
        with pytest.raises(OSError, match="No space left"):
            edit()
    mount.unmount(mounted)
    mounted = mount(pak, "--overlay", small_disk, libfuse=libfuse)
    (mounted / "filler").unlink()
    assert read_tree(mounted) == files
    (mounted / "Game/Content/Huge.bin").write_bytes(b"a truncating open copies nothing")


@pytest.mark.linux
def test_a_sync_reaches_the_folders_that_a_copy_up_made(tmp_path, monkeypatch):
    overlay, synced = tmp_path / "overlay", set()
    with editing(make_game(tmp_path), overlay) as tree:
        write(tree, "Game/Config/Input.ini", b"x")
        tree.rename("Game/Config", "Game/Settings")
        monkeypatch.setattr(os, "fsync", lambda number: synced.add(os.readlink(f"/proc/self/fd/{number}")))
        tree.open("Game/Settings/Input.ini", os.O_RDWR).sync()
    paths = [
        "",
        "Game",
        "Game/Settings",
        "Game/Settings/Input.ini",
        ".pakfs/records",
        max(overlay.glob(".pakfs/records/*")),
    ]
    assert {str(overlay / path) for path in paths} <= synced

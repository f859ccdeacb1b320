"""Programs and system calls on a real overlay mount."""

import ctypes
import errno
import mmap
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import pakfs
from tests.helpers.cli import invoke
from tests.helpers.makepak import flip, make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.needs import need_program
from tests.helpers.overlays import GAME, loose_files, make_game
from tests.helpers.trees import read_tree, write_tree

INI = "Game/Config/Default.ini"
BIG = "Game/Content/Big.bin"
SCRIPT = """
set -e
vim -u NONE -es -c 'set nocompatible backupcopy=no' -c '%s/players=4/players=8/' -c wq Game/Config/Default.ini
sed -i s/space/enter/ Game/Config/Input.ini
cp -r Game/Content Game/Copy
cp -a Game/Config Game/Copy/
mv Game/Content/Maps Levels
mv Readme.txt Levels/A.umap
rm -r Game/Content
mkdir Game/Content
rsync -a --delete Game/Copy/Maps/ Game/Copy/Config/
rsync -a --inplace Game/Copy/Big.bin Levels/
echo more >> Levels/B.umap
"""


@pytest.fixture
def overlay(tmp_path):
    return tmp_path / "new" / "overlay"


@pytest.fixture
def pak(tmp_path):
    return make_game(tmp_path)


@pytest.fixture
def mounted(mount, libfuse, pak, overlay):
    return mount(pak, "--overlay", overlay, libfuse=libfuse)


def code_of(action, *arguments):
    with pytest.raises(OSError) as caught:
        action(*arguments)
    return caught.value.errno


def test_everyday_programs_work_and_every_reader_sees_the_result(mounted, pak, overlay, tmp_path):
    need_program("vim"), need_program("rsync")
    plain, packed = write_tree(tmp_path / "plain", GAME), pak.read_bytes()
    for top in (plain, mounted):
        done = subprocess.run(["sh", "-c", SCRIPT], cwd=top, stdin=subprocess.DEVNULL, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
    expected = read_tree(plain)
    assert b"players=8" in expected[INI]
    assert read_tree(mounted) == expected
    assert os.listdir(mounted / "Game/Content") == []
    markers = {".wh.Readme.txt": b"", "Game/Content/.wh..wh..opq": b""}
    assert loose_files(overlay) == expected | markers
    assert invoke("list", pak, "--overlay", overlay).out.split() == sorted(expected)
    assert invoke("cat", pak, INI.upper(), "--overlay", overlay).raw == expected[INI]
    with pakfs.open(pak, overlay=overlay) as game:
        assert {path: game.open(path).read() for path in game.glob()} == expected
    assert pak.read_bytes() == packed


def test_open_files_follow_writes_renames_and_removals(mounted, overlay):
    with open(mounted / BIG, "rb", buffering=0) as reader:
        inode = os.fstat(reader.fileno()).st_ino
        assert reader.read(4) == GAME[BIG][:4]
        with open(mounted / BIG, "r+b") as writer, mmap.mmap(writer.fileno(), 0) as mapped:
            mapped[150000:150005] = b"fresh"
            mapped.flush()
        os.posix_fadvise(reader.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        assert os.pread(reader.fileno(), 5, 150000) == (overlay / BIG).read_bytes()[150000:150005] == b"fresh"
        os.rename(mounted / "Game/Content", mounted / "Moved")
        assert os.fstat(reader.fileno()).st_ino == (mounted / "Moved/Big.bin").stat().st_ino == inode

    with (
        open(mounted / INI, "rb") as old,
        open(mounted / "Game/Config/Input.ini", "r+b", buffering=0) as gone,
    ):
        (mounted / "saved").write_bytes(b"new")
        os.replace(mounted / "saved", mounted / INI)
        os.unlink(mounted / "Game/Config/Input.ini")
        assert os.listdir(mounted / "Game/Config") == ["Default.ini"]
        assert sorted(os.listdir(overlay / "Game/Config")) == [".wh.Input.ini", "Default.ini"]
        gone.write(b"JUMP")
        gone.truncate(6)
        os.fchmod(old.fileno(), 0o600)
        assert (os.fstat(gone.fileno()).st_size, os.fstat(old.fileno()).st_mode & 0o777) == (6, 0o600)
        assert (mounted / INI).read_bytes() == b"new"
        os.unlink(mounted / INI)
        os.rmdir(mounted / "Game/Config")
        gone.write(b"!")
        assert (os.pread(gone.fileno(), 99, 0), os.pread(old.fileno(), 99, 0)) == (b"JUMP!s", GAME[INI])
    assert sorted(os.listdir(overlay / "Game")) == [".wh.Config", ".wh.Content"]
    assert os.listdir(overlay / ".pakfs/work") == []


def test_what_cannot_be_done_gets_a_fitting_errno(mounted, overlay):
    def renameat2(old, new, flags):
        libc = ctypes.CDLL(None, use_errno=True)
        if libc.renameat2(-100, bytes(mounted / old), -100, bytes(mounted / new), flags):
            raise OSError(ctypes.get_errno(), "renameat2")

    assert code_of(renameat2, INI, BIG, 2) == errno.EINVAL  # exchange
    assert code_of(renameat2, INI, BIG, 1) == errno.EEXIST  # no replace
    assert code_of(os.symlink, "x", mounted / "link") == errno.EPERM
    assert code_of(os.link, mounted / INI, mounted / "link") == errno.EPERM
    assert code_of(os.mkfifo, mounted / "pipe") == errno.EPERM
    for name in (".wh.x", "Game/.wh..wh..opq", ".pakfs", ".pakfs.json", ".git", ".fuse_hidden1"):
        assert code_of((mounted / name).touch) == code_of(os.mkdir, mounted / name) == errno.EPERM
        assert code_of(os.rename, mounted / INI, mounted / name) == errno.EPERM
    assert code_of((mounted / "README.txt").touch) == code_of(os.mkdir, mounted / "GAME") == errno.EEXIST
    assert code_of(os.rename, mounted / INI, mounted / "readme.txt") == errno.EEXIST
    assert code_of((mounted / "a\\b").touch) == errno.EINVAL
    assert code_of(os.rmdir, mounted / "Game") == errno.ENOTEMPTY
    assert read_tree(mounted) == GAME
    assert os.listdir(overlay) == [".pakfs"]


def test_changes_by_hand_show_within_a_second(mounted, overlay):
    def shows(expected):
        time.sleep(1)
        assert read_tree(mounted) == expected

    assert read_tree(mounted) == GAME
    assert not (mounted / "Game/Content/new.txt").exists()
    same_size = GAME[INI].upper()
    write_tree(
        overlay, {"game/content/new.txt": b"new", "Game/CONFIG/default.INI": same_size, ".git/HEAD": b""}
    )
    (overlay / ".wh.readme.txt").touch()
    shows(
        {path: data for path, data in GAME.items() if "/" in path}
        | {INI: same_size, "Game/Content/new.txt": b"new"}
    )
    subprocess.run(["rm", "-r", "game", "Game", ".wh.readme.txt"], cwd=overlay, check=True)
    shows(GAME)


def test_writers_at_once_lose_nothing(mounted):
    def append(number):
        with open(mounted / BIG, "ab") as file:
            file.write(bytes([number]))
        (mounted / f"Game/Content/Maps/{number}.tmp").write_bytes(bytes([number]))
        os.replace(mounted / f"Game/Content/Maps/{number}.tmp", mounted / f"Game/Config/{number}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(append, range(64)))
    files = read_tree(mounted)
    assert files[BIG].startswith(GAME[BIG])
    assert sorted(files[BIG][len(GAME[BIG]) :]) == list(range(64))
    assert files == GAME | {BIG: files[BIG]} | {f"Game/Config/{n}": bytes([n]) for n in range(64)}


def test_one_writer_at_a_time_and_any_number_of_readers(mount, pak, overlay):
    first = mount(pak, "--overlay", overlay)
    _, refused = mount.attempt(pak, "--overlay", overlay)
    assert (refused.code, "another mount already writes" in refused.err) == (7, True)
    reader = mount(pak, "--overlay", overlay, "--read-only")
    (first / INI).write_bytes(b"edited")
    assert wait_until(lambda: (reader / INI).read_bytes() == b"edited")
    assert code_of((reader / INI).write_bytes, b"") == errno.EROFS


def test_an_overlay_inside_the_mount_is_refused(mount, pak, tmp_path):
    _, refused = mount.attempt(pak, "--overlay", tmp_path / "mnt/overlay", at=tmp_path / "mnt")
    assert (refused.code, "overlay" in refused.err) == (2, True)
    assert not (tmp_path / "mnt/overlay").exists()


def test_a_damaged_file_is_neither_served_under_verify_nor_copied_up(mount, tmp_path, overlay):
    pak = make_pak(tmp_path / "a.pak", {"bad": b"some text"})
    flip(pak, pak.entries["bad"].payload.start)
    mounted = mount(pak, "--overlay", overlay, "--verify")
    assert code_of((mounted / "bad").read_bytes) == code_of(open, mounted / "bad", "ab") == errno.EIO
    assert loose_files(overlay) == {}
    (mounted / "bad").write_bytes(b"replaced")
    assert (mounted / "bad").read_bytes() == b"replaced"


def test_an_open_folder_is_listed_after_a_rename(mounted):
    folder = os.open(mounted / "Game/Content/Maps", os.O_RDONLY)
    try:
        os.rename(mounted / "Game/Content", mounted / "Moved")
        assert sorted(os.listdir(folder)) == ["A.umap", "B.umap"]
    finally:
        os.close(folder)

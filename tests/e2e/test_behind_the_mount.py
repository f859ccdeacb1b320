"""People work in the overlay folder, and on each other's files, while it is mounted."""

import contextlib
import errno
import mmap
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers.mounts import wait_until
from tests.helpers.overlays import loose_files, make_game
from tests.helpers.trees import read_tree, write_tree

SIZE = 600_000
FILES = {"Game/big": b"p" * SIZE, "Game/log": b"packed\n", "Game/é.txt": b"accent"}


@pytest.fixture
def overlay(tmp_path):
    return tmp_path / "overlay"


@pytest.fixture
def mounted(mount, libfuse, tmp_path, overlay):
    return mount(make_game(tmp_path, FILES), "--overlay", overlay, libfuse=libfuse)


def replace(file, data):
    write_tree(file.parent, {"temporary": data})
    os.replace(file.parent / "temporary", file)


def head(file):
    with open(file, "rb", buffering=0) as data:
        return data.read(1)


def test_an_old_handle_brings_no_old_bytes_back(mounted, overlay):
    big, loose = mounted / "Game/big", overlay / "Game/big"
    for letter in (b"o", b"r", b"p"):  # overridden, replaced, and removed so that the packed one shows
        with open(big, "rb", buffering=0) as old:
            old.read(1)
            loose.unlink() if letter == b"p" else replace(loose, letter * SIZE)
            assert wait_until(lambda: head(big) == letter)  # noqa: B023
            with open(big, "rb") as new:
                old.readall()
                assert new.read() == letter * SIZE
        assert big.read_bytes() == letter * SIZE


@pytest.mark.parametrize("flags", [[], ["--decode"]], ids=["plain", "decoded"])
def test_new_contents_are_never_cut_off_at_the_old_size(mount, libfuse, tmp_path, overlay, flags):
    mounted = mount(make_game(tmp_path, FILES), "--overlay", overlay, *flags, libfuse=libfuse)
    (mounted / "Game/log").write_bytes(b"short")
    for data in (b"longer than it was", b"and now longer still, and by far"):
        (mounted / "Game/log").stat()
        replace(overlay / "Game/log", data)
        if b"far" in data:
            os.listdir(mounted / "Game")  # which need not tell the kernel the new size
        with open(mounted / "Game/log", "rb", buffering=0) as file:
            assert os.fstat(file.fileno()).st_size == len(data)
            assert file.read(99) == data


def test_a_write_to_a_replaced_file_fails_aloud_and_an_append_follows(mount, mounted, overlay):
    log = mounted / "Game/log"
    with open(log, "r+b", buffering=0) as writer, open(log, "ab", buffering=0) as appender:
        replace(overlay / "Game/log", b"by hand\n")
        with pytest.raises(OSError, match=os.strerror(errno.ESTALE)):
            writer.write(b"XX")
        appender.write(b"more\n")
    assert log.read_bytes() == (overlay / "Game/log").read_bytes() == b"by hand\nmore\n"
    assert "replaced or removed by hand" in mount.log(mounted)


def test_a_file_that_was_just_removed_by_hand_can_be_made_again(mounted, overlay):
    (mounted / "new").write_bytes(b"first")
    (overlay / "new").unlink()
    (mounted / "new").write_bytes(b"second")
    assert loose_files(overlay) == {"new": b"second"}


def test_appends_keep_what_was_appended_by_hand_and_mapped_pages_keep_their_place(mounted, overlay):
    with open(mounted / "Game/log", "a+b", buffering=0) as file:
        file.write(b"one\n")
        with open(overlay / "Game/log", "ab") as by_hand:
            by_hand.write(b"two\n")
        file.write(b"three\n")
        assert (overlay / "Game/log").read_bytes() == b"packed\none\ntwo\nthree\n"
        with mmap.mmap(file.fileno(), 0) as mapped:
            mapped[:6] = b"MAPPED"
            mapped.flush()
    assert (overlay / "Game/log").read_bytes() == b"MAPPED\none\ntwo\nthree\n"


def test_edits_follow_the_path_when_the_folder_is_swapped(mount, mounted, overlay, tmp_path):
    (mounted / "added").write_bytes(b"before")
    backup = overlay.rename(tmp_path / "backup")
    saved = read_tree(backup)
    with pytest.raises(OSError, match=os.strerror(errno.EIO)):
        (mounted / "meanwhile").write_bytes(b"lost")
    assert "the overlay folder is gone" in mount.log(mounted)
    shutil.copytree(backup, overlay)
    (mounted / "Game/log").write_bytes(b"after")
    assert wait_until((mounted / "added").exists)
    (mounted / "added").unlink()
    assert (loose_files(overlay), read_tree(backup)) == ({"Game/log": b"after"}, saved)
    assert subprocess.run(["flock", "--nonblock", overlay, "true"]).returncode == 1


def test_edits_follow_a_link_that_is_pointed_elsewhere(mount, overlay, tmp_path):
    first, second = write_tree(tmp_path / "first", {}), write_tree(tmp_path / "second", {})
    overlay.symlink_to(first)
    mounted = mount(make_game(tmp_path, FILES), "--overlay", overlay)
    overlay.unlink()
    overlay.symlink_to(second)
    (mounted / "new").write_bytes(b"new")
    assert (loose_files(first), loose_files(second)) == ({}, {"new": b"new"})


def test_only_libfuse_may_use_its_names_for_removed_files(mounted):
    (mounted / "keep").write_bytes(b"kept")
    with open(mounted / "keep", "rb") as file:
        for name in (".fuse_hidden0000000100000001", ".fuse_hidden0000000200000001"):
            with pytest.raises(PermissionError):
                os.rename(mounted / "keep", mounted / name)
        assert (mounted / "keep").read_bytes() == b"kept"
        (mounted / "keep").unlink()
        assert file.read() == b"kept"


def test_a_reader_always_finds_a_file_that_is_saved_by_rename(mounted):
    def save():
        for number in range(80):
            replace(mounted / "Game/log", b"%03d" % number * (1 + number % 3))

    with ThreadPoolExecutor(1) as pool:
        saving, seen = pool.submit(save), set()
        overtaken_twice = 0  # which takes a reader that is kept off the processor for long
        while not saving.done():
            try:
                seen.add((mounted / "Game/log").read_bytes())
            except OSError as error:
                assert error.errno == errno.ESTALE
                overtaken_twice += 1
    saving.result()
    assert overtaken_twice < 3
    assert len(seen) > 1
    assert seen <= {FILES["Game/log"], *(b"%03d" % number * (1 + number % 3) for number in range(80))}


def test_a_long_rename_lets_others_list_the_folder_and_ends_with_its_caller(
    mount, libfuse, tmp_path, overlay
):
    files = {f"old/{number % 100}/{number}": b"x" for number in range(10_000)}
    mounted = mount(make_game(tmp_path, files, method=None), "--overlay", overlay, libfuse=libfuse)
    with subprocess.Popen(["mv", "old", "new"], cwd=mounted) as mv:
        try:
            assert wait_until((overlay / "old").exists)
            assert os.listdir(mounted) == ["old"]
            (mounted / "meanwhile").write_bytes(b"")
        finally:
            mv.kill()
    assert sorted(os.listdir(mounted)) == ["meanwhile", "old"]
    assert len(loose_files(overlay)) < len(files)


def test_the_daemon_takes_all_the_descriptors_that_it_may(mount, tmp_path, overlay):
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    write_tree(overlay, {str(number): b"" for number in range(100)})
    mounted = mount(
        *(make_game(tmp_path, FILES), "--overlay", overlay),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard)),
    )
    with contextlib.ExitStack() as files:
        assert [files.enter_context(open(mounted / str(n), "rb")).read() for n in range(100)] == [b""] * 100


def test_mount_returns_and_frees_a_descriptor_above_the_limit(mount, tmp_path):
    import resource

    with open(tmp_path / "lock", "wb") as lock:

        def limit():
            os.dup2(lock.fileno(), 200)
            resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

        mounted = mount(make_game(tmp_path, FILES), preexec_fn=limit, close_fds=False, timeout=20)
    assert not os.path.lexists(f"/proc/{mount.pid(mounted)}/fd/200")


def test_names_are_utf8_in_any_locale(mount, libfuse, tmp_path, overlay):
    write_tree(overlay, {"ü.txt": b"by hand"})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0"}
    mounted = mount(make_game(tmp_path, FILES), "--overlay", overlay, libfuse=libfuse, env=ascii_only)
    (mounted / "Game/é.txt").write_bytes(b"edited")
    assert (mounted / "ü.txt").read_bytes() == b"by hand"
    assert loose_files(overlay) == {"ü.txt": b"by hand", "Game/é.txt": b"edited"}


def test_a_missing_name_is_still_missing_after_a_rename(mount, libfuse, tmp_path, overlay):
    mounted = mount(
        make_game(tmp_path, FILES), "--overlay", overlay, "-o", "negative_timeout=0", libfuse=libfuse
    )
    os.rename(mounted / "Game/log", mounted / "moved")
    with pytest.raises(FileNotFoundError):
        os.stat(mounted / "Game/log")

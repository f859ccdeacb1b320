"""A mount behaves like a folder, on both bindings."""

import errno
import mmap
import os
import random
import signal
import stat
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.helpers import oodle
from tests.helpers.makepak import KEY, OTHER_KEY, Blocks, flip, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.mounts import wait_until
from tests.helpers.needs import need_program
from tests.helpers.samples import FILES, compressible
from tests.helpers.trees import read_tree

BIG = "Game/Content/Maps/Big.umap"


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


def errno_of(action, *arguments):
    with pytest.raises(OSError) as caught:
        action(*arguments)
    return caught.value.errno


def inodes(root):
    return {str(path.relative_to(root)): path.stat().st_ino for path in [root, *root.rglob("*")]}


def test_attributes(mount, libfuse, pak):
    root = mount(pak, libfuse=libfuse)
    for folder, subfolders, _ in os.walk(root):
        status = os.stat(folder)
        assert (status.st_mode, status.st_nlink) == (stat.S_IFDIR | 0o755, 2 + len(subfolders))
        for entry in os.scandir(folder):
            assert (entry.inode(), entry.is_dir()) == (entry.stat().st_ino, entry.name in subfolders)
            assert (entry.stat().st_mtime_ns, entry.stat().st_uid) == (os.stat(pak).st_mtime_ns, os.getuid())
    for path, data in FILES.items():
        status = (root / path).stat()
        assert (status.st_mode, status.st_nlink) == (stat.S_IFREG | 0o644, 1)
        assert (status.st_size, status.st_blocks) == (len(data), -(-len(data) // 512))
    space = os.statvfs(root)
    assert (space.f_blocks, space.f_bavail, space.f_namemax) == (-(-os.stat(pak).st_size // 4096), 0, 255)
    assert space.f_files == len(inodes(root))
    assert f"{pak} {root} fuse.pakfs ro," in Path("/proc/mounts").read_text()
    assert not (root / "game").exists()
    assert errno_of(os.stat, os.fsencode(root) + b"/\xff") == errno.ENOENT


def test_writes_are_refused(mount, libfuse, pak):
    root = mount(pak, libfuse=libfuse)
    assert errno_of(open, root / "root.txt", "ab") == errno.EROFS
    assert errno_of(open, root / "new", "wb") == errno.EROFS
    assert errno_of(os.mkdir, root / "new") == errno_of(os.unlink, root / "root.txt") == errno.EROFS


@pytest.mark.parametrize("tool", [["cp", "-r"], ["cp", "-a"], ["rsync", "-a"]], ids=" ".join)
def test_copying_tools(mount, libfuse, pak, tmp_path, tool):
    need_program(tool[0])
    subprocess.run([*tool, f"{mount(pak, libfuse=libfuse)}/", tmp_path / "copy"], check=True, timeout=30)
    assert read_tree(tmp_path / "copy") == FILES


def test_tar_rg_and_mmap(mount, libfuse, pak, tmp_path):
    root = mount(pak, libfuse=libfuse)
    subprocess.run(["tar", "-cf", tmp_path / "a.tar", "-C", root, "."], check=True, timeout=30)
    with tarfile.open(tmp_path / "a.tar") as tar:
        assert {member.name[2:]: tar.extractfile(member).read() for member in tar if member.isfile()} == FILES
    found = subprocess.check_output([need_program("rg"), "-l", "MaxPlayers", "."], cwd=root, timeout=30)
    assert found == b"./Game/Config/DefaultGame.ini\n"
    with open(root / BIG, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert mapped[:] == FILES[BIG]


def test_a_large_folder_lists_whole_each_time(mount, libfuse, tmp_path):
    names = sorted(f"file{number}" + "x" * (number % 90) for number in range(3000))
    root = mount(make_pak(tmp_path / "a.pak", {f"d/{name}": b"" for name in names}), libfuse=libfuse)
    assert os.listdir(root / "d") == os.listdir(root / "d") == names


@pytest.mark.parametrize("flags", [[], ["--verify"]], ids=["plain", "verify"])
def test_many_readers(mount, libfuse, tmp_path, flags):
    files = {f"f{number}": compressible(2 << 20, number) for number in range(4)}
    root = mount(
        make_pak(tmp_path / "a.pak", files, method="Zlib"), "--cache-size", "300K", *flags, libfuse=libfuse
    )

    def reader(seed):
        chance = random.Random(seed)
        name = chance.choice(list(files))
        with open(root / name, "rb", buffering=0) as file:
            for offset in chance.sample(range(2 << 20), 20):
                assert os.pread(file.fileno(), 9000, offset) == files[name][offset : offset + 9000]
            return file.read() == files[name]

    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(reader, range(32)))


def test_a_mixed_folder_has_distinct_and_stable_inodes(mount, libfuse, tmp_path):
    sources = [
        make_pak(tmp_path / "a.pak", {"G/a": b"a", "G/x": b"old"}, "5", key=KEY, encrypt_index=True),
        make_pak(tmp_path / "b.pak", {"G/b": b"b" * 99}, "15", method="Zstd"),
        make_container(tmp_path / "c_P.utoc", {"g/x": b"new"}, version=10, key=OTHER_KEY, cipher="ctr"),
    ]
    keys = ["-a", KEY.hex(), "-a", OTHER_KEY.hex()]
    one, other = mount(tmp_path, *keys, libfuse=libfuse), mount(*sources[::-1], *keys, libfuse=libfuse)
    assert read_tree(one) == {"G/a": b"a", "G/b": b"b" * 99, "G/x": b"new"}
    assert inodes(one) == inodes(other)
    assert len(set(inodes(one).values())) == 5


def test_a_thousand_archives_under_a_low_descriptor_limit(mount, tmp_path):
    import resource

    files = {f"G/{number % 10}/f{number}": b"%d" % number for number in range(1000)}
    for number, (path, data) in enumerate(files.items()):
        (make_pak if number % 2 else make_container)(
            tmp_path / f"{number}.{'pak' if number % 2 else 'utoc'}", {path: data}
        )
    root = mount(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)))
    os.replace(make_pak(tmp_path / "new", {"G/1/f1": b"X"}), tmp_path / "1.pak")
    assert errno_of((root / "G/1/f1").read_bytes) == errno.EIO
    del files["G/1/f1"]
    assert {path: (root / path).read_bytes() for path in files} == files


@pytest.mark.parametrize("part", ["record", "payload"])
def test_a_damaged_entry_fails_alone_and_is_logged_once(mount, libfuse, pak, part):
    flip(pak, getattr(pak.entries[BIG], part)[10])
    root = mount(pak, libfuse=libfuse)
    assert errno_of((root / BIG).read_bytes) == errno_of((root / BIG).read_bytes) == errno.EIO
    assert (root / "root.txt").read_bytes() == FILES["root.txt"]
    assert mount.log(root).count(f"a.pak: {BIG}: ") == 1


def test_verify_serves_no_byte_of_a_file_with_a_bad_hash(mount, libfuse, tmp_path):
    pak = make_pak(tmp_path / "a.pak", FILES)
    flip(pak, pak.entries[BIG].payload[-1])
    assert len((mount(pak, libfuse=libfuse) / BIG).read_bytes()) == len(FILES[BIG])
    root = mount(pak, "--verify", libfuse=libfuse)
    assert errno_of(lambda: open(root / BIG, "rb").read(1)) == errno.EIO  # noqa: SIM115
    assert (root / "root.txt").read_bytes() == FILES["root.txt"]
    assert "hash" in mount.log(root)


def test_encrypted_files_without_the_key(mount, libfuse, tmp_path):
    root = mount(make_pak(tmp_path / "a.pak", FILES, key=KEY, encrypt=[BIG]), libfuse=libfuse)
    assert errno_of((root / BIG).read_bytes) == errno.EACCES
    assert (root / "root.txt").read_bytes() == FILES["root.txt"]
    assert "pass --aes-key" in mount.stderr(root)


def test_an_archive_that_shrinks(mount, libfuse, pak):
    root = mount(pak, libfuse=libfuse)
    os.truncate(pak, 1000)
    assert errno_of((root / BIG).read_bytes) == errno.EIO
    assert "root.txt" in os.listdir(root)


@pytest.mark.parametrize("version", ["7", "11", "12"])
def test_one_bad_name_does_not_hide_its_folder(mount, libfuse, tmp_path, version):
    bad = [
        "d/a\0b",
        "d/" + "n" * 400,
        "d/..",
        "d/",
        "d/back\\slash",
        "d/twice",
        "d/twice",
        "../../x",
        b"d/\xff\xfe",
    ]
    bad += ["d/lone\ud800"] * (version != "12")
    pak = make_pak(tmp_path / "a.pak", [(name, b"bad") for name in bad] + [("d/good", b"good")], version)
    tree = read_tree(mount(pak, libfuse=libfuse))
    assert (tree["d/good"], tree["x"], len(tree)) == (b"good", b"bad", len(bad))


def children_of(pid):
    return [
        int(one)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for one in (task / "children").read_text().split()
    ]


@pytest.fixture
def oodle_pak(corpus, tmp_path):
    import ooz

    block = oodle.full_oodle_blocks()[0]
    pak = make_pak(tmp_path / "a.pak", {name: Blocks([block], 65536) for name in "abc"}, method="Oodle")
    return pak, ooz.decompress(block, 65536)


def test_the_mount_carries_on_when_an_oodle_worker_is_killed(mount, libfuse, oodle_pak):
    pak, data = oodle_pak
    root = mount(pak, libfuse=libfuse)
    assert children_of(mount.pid(root)) == []
    assert (root / "a").read_bytes() == data
    (worker,) = children_of(mount.pid(root))
    os.kill(worker, signal.SIGKILL)
    assert (root / "b").read_bytes() == data
    (successor,) = children_of(mount.pid(root))
    mount.unmount(root)
    status = Path(f"/proc/{successor}/stat")
    assert wait_until(lambda: not status.exists() or ") Z" in status.read_text())


def test_a_stuck_oodle_worker_holds_up_no_other_request(mount, libfuse, oodle_pak):
    pak, data = oodle_pak
    root = mount(pak, libfuse=libfuse)
    (root / "a").read_bytes()
    (worker,) = children_of(mount.pid(root))
    os.kill(worker, signal.SIGSTOP)
    with ThreadPoolExecutor(2) as threads:
        reads = [threads.submit((root / name).read_bytes) for name in "bc"]
        assert wait_until(lambda: any(read.done() for read in reads))
        assert os.listdir(root) == ["a", "b", "c"]
        assert not all(read.done() for read in reads)
        os.kill(worker, signal.SIGCONT)
        assert [read.result() for read in reads] == [data, data]


def test_without_the_oodle_extra(mount, oodle_pak, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['ooz'] = None\n")
    root = mount(oodle_pak[0], env={"PYTHONPATH": str(tmp_path)})
    assert os.listdir(root) == ["a", "b", "c"]
    assert mount.stderr(root).count("pakfs[oodle]") == 1
    assert errno_of((root / "a").read_bytes) == errno.EIO
    assert "a.pak: a: compressed with Oodle" in mount.log(root)

import errno
import functools
import json
import os
import signal
import subprocess

import pytest

from pakfs.tools.extract import destination
from tests.helpers.cli import PAKFS, invoke, run
from tests.helpers.corpus import ARCHIVES, expected_hashes, hashes, key_flags, label
from tests.helpers.makepak import KEY, Sparse, flip, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.mounts import wait_until
from tests.helpers.trees import read_tree, write_tree

FILES = {"Game/a.txt": b"alpha", "Game/Deep/er/b.bin": bytes(range(256)) * 600, "empty": b""}


@pytest.fixture(params=[pytest.param(True, marks=pytest.mark.linux), False], ids=["descriptors", "paths"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(destination, "HAS_DESCRIPTORS", request.param)


@pytest.fixture
def pak(tmp_path):
    return make_pak(tmp_path / "a.pak", FILES, method="Zlib")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def extracted(folder):
    files = read_tree(folder)
    del files[".pakfs.json"]
    return files


def sidecar(folder):
    return json.loads((folder / ".pakfs.json").read_bytes())


@pytest.mark.parametrize("archive", [one for one in ARCHIVES if one["files"]], ids=label)
def test_real_archives(corpus, archive, out):
    assert invoke("extract", corpus / archive["file"], out, *key_flags(archive)).code == 0
    assert hashes(extracted(out)).items() >= expected_hashes(archive).items()


def test_many_files_and_a_large_one(tmp_path, out, either_way):
    files = {f"G/d{n % 7}/e{n % 3}/f{n}": b"%d" % n * n for n in range(700)} | {
        "G/large": b"0123456" * 2_500_000
    }
    result = invoke("extract", make_pak(tmp_path / "a.pak", files, method="Zstd"), out)
    assert (result.code, result.out) == (0, "")
    assert "extracted 701 files" in result.err
    assert extracted(out) == files


def test_existing_files_are_kept_unless_forced(pak, out, either_way):
    write_tree(out, {"Game/a.txt": b"mine"})
    result = invoke("extract", pak, out)
    assert result.code == 0
    assert "kept 1 existing file;" in result.err
    assert extracted(out) == FILES | {"Game/a.txt": b"mine"}
    assert invoke("extract", pak, out, "--force").code == 0
    assert extracted(out) == FILES


def test_filters(pak, out):
    result = invoke("extract", pak, out, "--filter", "*.ini")
    assert "no file matches *.ini" in result.err
    assert not out.exists()
    invoke("extract", pak, out, "--filter", "*.TXT")
    assert extracted(out) == {"Game/a.txt": b"alpha"}


def test_hostile_names_stay_inside(tmp_path, out):
    names = [
        "../../up",
        str(tmp_path / "absolute").removeprefix(tmp_path.drive),
        "a/../../b",
        "..\\..\\c",
        "d/..",
    ]
    invoke("extract", make_pak(tmp_path / "a.pak", dict.fromkeys(names, b"x"), version=9), out)
    assert sorted(os.listdir(tmp_path)) == ["a.pak", "out"]
    assert len(extracted(out)) == len(names)


@pytest.mark.linux
def test_links_are_never_followed(tmp_path, pak, out, either_way):
    outside = write_tree(tmp_path / "outside", {"victim": b"safe"})
    out.mkdir()
    (out / "Game").symlink_to(outside)
    (out / "empty").symlink_to(outside / "victim")
    (out / ".pakfs.json").symlink_to(outside / "victim")
    result = invoke("extract", pak, out, "--force")
    assert result.code == 7
    assert result.err.count("is a link") == 1
    assert read_tree(outside) == {"victim": b"safe"}
    assert (out / "empty").read_bytes() == b""


def test_a_folder_in_a_files_place(pak, out):
    (out / "empty").mkdir(parents=True)
    result = invoke("extract", pak, out, "--force")
    assert result.code == 7
    assert "empty: a folder has" in result.err
    assert len(extracted(out)) == 2


def test_the_archive_is_never_replaced(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"a.pak": b"inner", "b": b"b"})
    before = pak.path.read_bytes()
    result = invoke("extract", pak, tmp_path, "--force")
    assert result.code == 7
    assert extracted(tmp_path) == {"a.pak": before, "b": b"b"}


def test_a_forgotten_folder(tmp_path, pak):
    result = invoke("extract", pak, make_pak(tmp_path / "b.pak", FILES))
    assert result.code == 7
    assert "b.pak: is not a folder" in result.err


def test_a_hash_mismatch_delivers_the_bytes(tmp_path, out):
    pak = make_pak(tmp_path / "a.pak", FILES)
    flip(pak, pak.entries["Game/a.txt"].payload.start)
    result = invoke("extract", pak, out)
    assert result.code == 5
    assert "Game/a.txt: the contents do not match" in result.err
    assert extracted(out) == FILES | {"Game/a.txt": b"\x9elpha"}
    assert invoke("extract", pak, out, "--force", "--no-verify").code == 0


def test_an_entry_that_fails_midway_leaves_the_old_file(tmp_path, out):
    pak = make_pak(tmp_path / "a.pak", {"big": b"ab" * 2_000_000, "fine": b"1"}, method="Zlib")
    flip(pak, pak.entries["big"].blocks[-1].start)
    write_tree(out, {"big": b"old"})
    assert invoke("extract", pak, out, "--force").code == 5
    assert extracted(out) == {"big": b"old", "fine": b"1"}


def test_a_missing_key_leaves_no_folder(tmp_path, out):
    pak = make_pak(tmp_path / "a.pak", {"Secret/a": b"1", "b": b"2"}, key=KEY, encrypt={"Secret/a"})
    assert invoke("extract", pak, out).code == 4
    assert sorted(os.listdir(out)) == [".pakfs.json", "b"]


def test_a_full_disk_stops_at_once(tmp_path, out, monkeypatch):
    pak = make_pak(tmp_path / "a.pak", {f"d/{n:04}": b"full" if n >= 5 else b"fits" for n in range(900)})
    write = os.write

    def filling_write(descriptor, data):
        if data == b"full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data)

    monkeypatch.setattr(os, "write", filling_write)
    result = invoke("extract", pak, out)
    assert result.code == 7
    assert result.err.count("\n") == 1
    assert "0005: No space left on device; make room" in result.err
    assert extracted(out) == {f"d/{n:04}": b"fits" for n in range(5)}


@pytest.mark.linux
def test_a_write_that_is_cut_short_leaves_nothing(pak, out):
    import resource

    result = run(
        "extract", pak, out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))
    )
    assert result.code == 7
    assert sorted(extracted(out)) == ["Game/a.txt", "empty"]


@pytest.mark.parametrize(("count", "size"), [(1, 8 << 30), (600, 12 << 20)], ids=["threads", "workers"])
@pytest.mark.linux
def test_ctrl_c_leaves_only_whole_files(tmp_path, out, count, size):
    pak = make_pak(tmp_path / "a.pak", {f"d/{n}": Sparse(size) for n in range(count)})
    with subprocess.Popen([*PAKFS, "extract", pak, out], stderr=subprocess.PIPE, process_group=0) as process:
        started = wait_until(lambda: any(out.glob("d/.*.part")))
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=20)[1] == b""
    assert started
    assert process.returncode == 130
    assert all(file.name.isdigit() and file.stat().st_size == size for file in (out / "d").iterdir())


def test_the_sidecar_of_one_archive(tmp_path, out):
    invoke("extract", make_pak(tmp_path / "a.pak", FILES, "8B", mount_point="../../../G/"), out, "--relative")
    assert sidecar(out) == {
        "format_version": 1,
        "mount_point": "../../../G/",
        "relative": True,
        "version": "8B",
    }
    assert extracted(out) == FILES


def test_an_empty_companion_is_not_a_second_archive(tmp_path, out):
    make_container(tmp_path / "a.utoc", FILES, mount_point="../../../G/")
    invoke("extract", make_pak(tmp_path / "a.pak", {}), out)
    assert (sidecar(out)["mount_point"], sidecar(out)["version"]) == ("../../../G/", "11")


def test_a_second_archive_in_the_same_folder(tmp_path, pak, out):
    other = make_pak(tmp_path / "b.pak", {"c": b"c"}, "9", mount_point="../../../Other/")
    invoke("extract", pak, out)
    refused = invoke("extract", other, out, "--relative")
    assert refused.code == 2
    assert extracted(out) == FILES
    assert invoke("extract", other, out).code == 0
    assert (sidecar(out)["mount_point"], sidecar(out)["version"]) == (None, "11")


def test_an_archive_cannot_forge_the_sidecar(tmp_path, out):
    pak = make_pak(tmp_path / "a.pak", {".PAKFS.json": b"forged", "d/.pakfs.json": b"inner"})
    result = invoke("extract", pak, out, "--force")
    assert ".PAKFS.json: left out" in result.err
    assert extracted(out) == {"d/.pakfs.json": b"inner"}
    assert sidecar(out)["mount_point"] == "../../../"


def test_a_damaged_sidecar_needs_force(pak, out):
    write_tree(out, {".pakfs.json": b"{"})
    assert invoke("extract", pak, out).code == 5
    assert invoke("extract", pak, out, "--force").code == 0
    assert sidecar(out)["relative"] is False


def test_files_are_kept_beside_a_new_folder(tmp_path, out):
    files = dict.fromkeys(["a/1", "a/new/1", "a/new/2", "a/z", "b/1"], b"packed")
    write_tree(out, {"a/z": b"mine", "b/1": b"mine"})
    invoke("extract", make_pak(tmp_path / "a.pak", files), out)
    assert extracted(out) == files | {"a/z": b"mine", "b/1": b"mine"}


@pytest.mark.linux
def test_workers_are_waited_for_though_the_caller_ignores_its_children(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {str(number): b"x" for number in range(600)})
    ignore = functools.partial(signal.signal, signal.SIGCHLD, signal.SIG_IGN)
    assert (
        subprocess.run([*PAKFS, "extract", pak, tmp_path / "out"], preexec_fn=ignore, timeout=60).returncode
        == 0
    )


@pytest.mark.parametrize(
    ("flags", "written", "warning"),
    [
        (["--exclude", "Maps", "--exclude", "gone.txt"], 1, None),
        (["--exclude", "*.ini", "--filter", "*.umap"], 1, None),
        (
            ["--exclude", "*.ini", "--exclude", "Maps/*"],
            1,
            "Maps/* matches no file; try --exclude '**/Maps/*'",
        ),
        (["--exclude", "*.png"], 2, "*.png matches no file; `pakfs list` shows the paths"),
        (["--exclude", "Game", "--filter", "*.ini"], 0, "leaves out every file"),
    ],
)
def test_exclude_warns_where_it_does_nothing_or_too_much(tmp_path, flags, written, warning):
    pak = make_pak(tmp_path / "a.pak", {"Game/a.ini": b"a", "Game/Maps/b.umap": b"b", "Game/gone.txt": None})
    result = invoke("extract", pak, tmp_path / "out", *flags)
    assert (result.code, len(list(tmp_path.glob("out/Game/**/*.*")))) == (0, written)
    warnings = [line for line in result.err.splitlines() if line.startswith("warning")]
    assert warnings == [f"warning: --exclude {warning}"] * bool(warning)

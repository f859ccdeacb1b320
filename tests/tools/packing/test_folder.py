"""`pakfs-build` on plain and extracted folders: what goes in, what is refused, and what a failure leaves."""

import json
import os
import random
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

import pakfs
from pakfs.tools.packing.mod_files import Request
from pakfs.tools.packing.plan import plan_build
from pakfs.tools.packing.writing import write_outputs
from tests.helpers.built import build, contents, facts, refused
from tests.helpers.cli import PAKFS, invoke, run
from tests.helpers.corpus import PAKS, expected_hashes, hashes, key_flags, label
from tests.helpers.makepak import KEY, OTHER_KEY, Blocks, make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.trees import write_tree

FILES = {"Game/Config/DefaultGame.ini": b"[a]\nb=1\n" * 50, "Game/Content/A.txt": b"a"}


@pytest.fixture
def tree(tmp_path):
    return write_tree(tmp_path / "in", FILES)


@pytest.fixture
def pak(tmp_path):
    return tmp_path / "out.pak"


def test_the_program_prints_count_sizes_and_a_path(tree, pak):
    program = Path(sysconfig.get_path("scripts"), "pakfs-build")
    done = subprocess.run([program, tree, pak], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    assert "2 files, 401 bytes packed into" in done.stdout
    assert "Game/Config/DefaultGame.ini" in done.stdout
    assert (facts(pak).version, facts(pak).mount_point, facts(pak).compression) == (
        "11",
        "../../../",
        ("Zlib",),
    )


@pytest.mark.parametrize("given", ["../../../Game/", "../../../Game", "..\\..\\..\\Game"])
def test_a_mount_point_goes_before_the_paths(tree, pak, given):
    assert build(tree / "Game", pak, "--mount-point", given).err == ""
    assert (facts(pak).mount_point, contents(pak)) == ("../../../Game/", FILES)


def test_paths_that_no_game_has_are_warned_of(tree, pak):
    assert "Config/DefaultGame.ini and 1 more do not look like" in build(tree / "Game", pak).err


def test_litter_is_left_out_and_named(tree, pak):
    litter = [".git/config", "Game/.A.txt.swp", "Game/A.txt~", "Game/.wh.B.txt", "Game/.#A", "Game/.git"]
    litter += ["Game/.directory"]
    write_tree(tree, dict.fromkeys([*litter, "Game/Content/a.psd", "Game/Raw/deep/b", "notes/c"], b"x"))
    result = build(tree, pak, "--exclude", "*.PSD", "--exclude", "Game/Raw", "--exclude", "notes/")
    assert contents(pak) == FILES
    assert all(f"left out: {path.removesuffix('/config')} (" in result.err for path in litter)


@pytest.mark.linux
def test_links_are_followed_but_loops_and_special_files_are_not(tree, pak, tmp_path):
    (tree / "Game/Content/file").symlink_to("A.txt")
    (tree / "Game/Content/folder").symlink_to(write_tree(tmp_path / "elsewhere", {"b": b"b"}))
    for name, target in {"up": "..", "root": "/", "dead": "nowhere", "self": "self"}.items():
        (tree / "Game" / name).symlink_to(target)
    os.mkfifo(tree / "Game/pipe")
    (tree / "Game/empty").mkdir()
    result = build(tree, pak)
    assert contents(pak) == FILES | {"Game/Content/file": b"a", "Game/Content/folder/b": b"b"}
    assert result.err.count("(left out)") == 5


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Game/Content/a.TXT", "differ only in case"),
        ("Game/content/other", "differ only in case"),
        ("Game/CONTENT", "a file and a folder"),
        ("Game/a\\b", "backslash"),
        ("Game/\udcff", "not valid UTF-8"),
    ],
    ids=ascii,
)
@pytest.mark.linux
def test_names_that_a_game_would_misread_are_refused(tree, pak, name, cause):
    write_tree(tree, {name: b"x"})
    assert cause in refused(tree, pak)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--pak-version", "2"], "cannot write pak version 2"),
        (["--pak-version", "13"], "cannot write pak version 13"),
        (["--pak-version", "7", "--compression", "zstd"], "cannot hold Zstd"),
        (["--pak-version", "3", "--encrypt", "all", "-a", KEY.hex()], "cannot hold an encrypted index"),
        (["--compression", "none", "--level", "3"], "nothing is compressed"),
        (["--level", "99"], "no level 99"),
        (["--encrypt", "all"], "needs a key"),
        (["--encrypt", "all", "-a", KEY.hex(), "-a", OTHER_KEY.hex()], "several keys"),
        (["-a", KEY.hex()], "nothing to decrypt"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_an_error(tree, pak, flags, cause):
    assert cause in refused(tree, pak, *flags)


def test_a_key_from_the_environment_encrypts_only_when_asked(tree, pak, monkeypatch):
    monkeypatch.setenv("PAKFS_AES_KEY", KEY.hex())
    build(tree, pak)
    assert facts(pak).cipher is None
    build(tree, pak, "--force", "--encrypt", "index")
    assert facts(pak).encrypted_index


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"version": "8A", "method": "LZ4"}, ("8A", ("LZ4",), False, 0)),
        ({"version": "5", "method": "Gzip", "encrypt": True}, ("5", ("Gzip",), False, 2)),
        ({"version": "9", "encrypt_index": True, "guid": "12" * 16}, ("9", (), True, 0)),
        (
            {"version": "15", "method": "Zstd", "encrypt_index": True, "cipher": "ctr"},
            ("11", ("Zstd",), True, 0),
        ),
    ],
)
def test_like_takes_a_paks_form(tree, pak, tmp_path, options, expected):
    model = make_pak(tmp_path / "game.pak", {"a": b"a" * 999}, key=KEY, **options)
    encrypted = expected[2] or expected[3]
    if encrypted:
        assert "game.pak" in refused(tree, pak, "--like", model, code=4)
    build(tree, pak, "--like", model, *(["-a", OTHER_KEY.hex(), "-a", KEY.hex()] if encrypted else []))
    built = facts(pak)
    assert (built.version, built.compression, built.encrypted_index, built.encrypted_files) == expected
    assert built.key_guid == facts(model).key_guid
    assert contents(pak) == FILES


def test_like_turns_oodle_into_zlib_and_yields_to_other_options(tree, pak, tmp_path):
    files = {"a": Blocks([b"\x8c\x06"], 99)}
    model = make_pak(tmp_path / "game.pak", files, "12", method="Oodle", key=KEY, encrypt_index=True)
    build(tree, pak, "--like", model, "--encrypt", "none", "--pak-version", "10")
    assert (facts(pak).version, facts(pak).compression, facts(pak).cipher) == ("10", ("Zlib",), None)
    assert "reads this archive" in refused(
        tree, model.path, "--like", model, "-a", KEY.hex(), "--force", code=7
    )


def test_only_force_replaces_and_the_output_is_never_packed(tree):
    pak = tree / "Game/Content/out.pak"
    build(tree, pak)
    assert "--force" in refused(tree, pak, code=7)
    assert "the output itself" in build(tree, pak, "--force").err
    assert contents(pak) == FILES


def test_bad_places(tree, pak, tmp_path):
    assert "missing" in refused(tmp_path / "missing", pak, code=6)
    assert "must be a folder" in refused(tree / "Game/Config/DefaultGame.ini", pak)
    assert "not a plain file" in refused(tree, tree, "--force", code=7)
    assert "make its folder first" in invoke("build", tree, tmp_path / "no/a.pak").err


@pytest.fixture(params=["unnamed", "named", "no links"])
def any_file_system(request, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(1, "Operation not permitted")

    if request.param != "unnamed":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "no links":
        monkeypatch.setattr(os, "link", refuse)


def test_an_output_that_appears_meanwhile_is_kept(tree, pak, tmp_path, any_file_system):
    plan = plan_build(Request(input=str(tree), output=str(pak)))
    with pytest.raises(FileExistsError):
        write_outputs(plan, lambda size: pak.write_bytes(b"theirs"))
    assert pak.read_bytes() == b"theirs"
    pak.unlink()
    write_outputs(plan, lambda size: None)
    assert sorted(os.listdir(tmp_path)) == ["in", "out.pak"]
    assert contents(pak) == FILES


@pytest.mark.parametrize("size", [0, 100, 1 << 20, 3 << 20])
@pytest.mark.parametrize("change", [-1, 1])
def test_a_file_that_changes_size_is_an_error(tree, pak, size, change):
    file = write_tree(tree, {"Game/Content/B": bytes(size + (change < 0))}) / "Game/Content/B"
    plan = plan_build(Request(input=str(tree), output=str(pak)))
    os.truncate(file, file.stat().st_size + change)
    with pytest.raises(OSError, match="size changed") as caught:
        write_outputs(plan, lambda size: None)
    assert caught.value.filename == str(file)
    assert not pak.exists()


@pytest.mark.linux
def test_a_full_disk_leaves_the_older_output(tree, pak, tmp_path):
    import resource

    write_tree(tree, {"Game/Content/B": random.Random(1).randbytes(3 << 20)})
    pak.write_bytes(b"older")
    limit = (1 << 20, 1 << 20)
    result = run(
        "build", tree, pak, "--force", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert (result.code, result.err) == (7, f"error: {pak}: File too large\n")
    assert (pak.read_bytes(), sorted(os.listdir(tmp_path))) == (b"older", ["in", "out.pak"])


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
@pytest.mark.linux
def test_a_signal_leaves_the_older_output(tree, tmp_path, name):
    number = signal.Signals[name]

    def is_writing():
        descriptors = Path(f"/proc/{process.pid}/fd").iterdir()
        return any(os.path.realpath(link).startswith(f"{folder}/") for link in descriptors)

    with (tree / "Game/Content/huge").open("wb") as file:
        file.truncate(64 << 30)
    folder = write_tree(tmp_path / "out", {"a.pak": b"older"})
    process = subprocess.Popen([*PAKFS, "build", tree, folder / "a.pak", "--force"], stderr=subprocess.PIPE)
    try:
        assert wait_until(is_writing, 30)
        process.send_signal(number)
        assert process.communicate(timeout=30)[1] == b""
    finally:
        process.kill()
    assert process.returncode == (-9 if number == signal.SIGKILL else 130)
    assert (folder / "a.pak").read_bytes() == b"older"
    assert number == signal.SIGKILL or os.listdir(folder) == ["a.pak"]


@pytest.mark.parametrize("relative", [[], ["--relative"]], ids=["full", "relative"])
@pytest.mark.parametrize("archive", PAKS, ids=label)
def test_a_real_pak_survives_extract_and_build(corpus, tmp_path, pak, archive, relative):
    if "Oodle" in archive["methods"]:
        pytest.importorskip("ooz")
    extracted = invoke("extract", corpus / archive["file"], tmp_path / "x", *key_flags(archive), *relative)
    assert extracted.code == 0, extracted.err
    result = build(tmp_path / "x", pak)
    assert facts(pak).mount_point == archive["mount_point"]
    assert hashes(contents(pak)) == expected_hashes(archive)
    number = int(archive["version"].rstrip("AB"))
    assert facts(pak).version == ("3" if number < 3 else "11" if number > 11 else archive["version"])
    assert ("is newer than the game's" in result.err) == (number < 3)


def _extracted(tmp_path, *mount_points):
    for number, mount_point in enumerate(mount_points):
        make_pak(tmp_path / f"paks/{number}.pak", {f"Maps/{number}": b"x"}, mount_point=mount_point)
    assert invoke("extract", tmp_path / "paks", tmp_path / "x").code == 0
    return tmp_path / "x"


@pytest.mark.parametrize("mount_point", ["D:/build/Data/", "/", "", "../../../Game", "C:\\pr\\", "../Ä/"])
def test_an_odd_mount_point_comes_back_verbatim(tmp_path, pak, mount_point):
    build(_extracted(tmp_path, mount_point), pak)
    assert facts(pak).mount_point == mount_point
    assert contents(pak, relative=True) == {"Maps/0": b"x"}


def test_the_mount_point_of_one_archives_folder(tmp_path, pak):
    folder = _extracted(tmp_path, "../../../Game/Content/")
    build(folder, pak, "--mount-point", "../../../Other/")
    assert contents(pak) == {"Other/Maps/0": b"x"}
    write_tree(folder, {"Game/Config/a": b"y"})
    assert "outside the mount point" in refused(folder, pak, "--force", "--mount-point", "../../../Other/")
    build(folder, pak, "--force")
    assert (facts(pak).mount_point, list(contents(pak))) == (
        "../../../",
        ["Game/Config/a", "Game/Content/Maps/0"],
    )


def test_the_mount_point_of_several_archives_folder(tmp_path, pak):
    folder = _extracted(tmp_path, "../../../Game/Content/", "../../../Game/")
    assert "several archives" in refused(folder, pak, "--mount-point", "../../../Other/")
    build(folder, pak)
    assert (facts(pak).mount_point, contents(pak)) == ("../../../", contents(tmp_path / "paks"))


def test_an_archives_file_with_a_tools_name_is_not_dropped_silently(tmp_path, pak):
    names = [".unrealpak.json", "Game/.a.swp"]
    assert (
        invoke("extract", make_pak(tmp_path / "a.pak", dict.fromkeys(names, b"x")), tmp_path / "x").code == 0
    )
    messages = build(tmp_path / "x", pak).err
    assert [line.split()[2] for line in messages.splitlines() if line.startswith("left out")] == names


def test_an_archives_file_named_like_a_backup_is_rebuilt(tmp_path, pak):
    files = dict.fromkeys(["Game/Content/a~", "Game/Content/b", "Game/Content/~"], b"x")
    assert invoke("extract", make_pak(tmp_path / "a.pak", files), tmp_path / "x").code == 0
    write_tree(tmp_path / "x", {"Game/Content/b~": b"an editor's"})
    messages = build(tmp_path / "x", pak).err
    assert contents(pak) == files
    assert "a~: packed" in messages
    assert "left out: Game/Content/b~" in messages


def test_a_folder_of_go_unrealpak(tree, pak):
    note = tree / "Game/.unrealpak.json"
    note.write_text(json.dumps({"mountPoint": "../../../Game/"}))
    assert build(tree / "Game", pak).err == ""
    assert (facts(pak).mount_point, contents(pak)) == ("../../../Game/", FILES)
    for damaged in ("{", "[]", '{"mountPoint": 1}'):
        note.write_text(damaged)
        assert ".unrealpak.json" in refused(tree / "Game", pak, "--force", code=5)


def test_the_library_and_the_command_write_the_same_bytes(tree, pak, tmp_path):
    build(tree, pak)
    with pakfs.create(tmp_path / "b.pak") as other:
        for path in sorted(FILES):
            other.add_file(path, tree / path)
    assert (tmp_path / "b.pak").read_bytes() == pak.read_bytes()

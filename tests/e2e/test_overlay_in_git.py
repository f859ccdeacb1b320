"""An overlay folder that is a git repository, with no git setting of ours."""

import json
import subprocess

import pytest

import pakfs
from pakfs.tree.overlay.metadata import read_metadata
from pakfs.tree.overlay.originals import EditOriginal, read_original, write_original
from tests.helpers.cli import invoke
from tests.helpers.makepak import make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.needs import need_program
from tests.helpers.overlays import GAME, editing, make_game, remove_all, write
from tests.helpers.trees import write_tree

INI, INPUT = "Game/Config/Default.ini", "Game/Config/Input.ini"
RELEASED = {
    ".pakfs/.gitignore": b"/*\n!/.gitignore\n!/originals.jsonl\n",
    ".pakfs/originals.jsonl": b'{"format_version": 1, "relative": false}\n'
    b'{"mount_point": "../../../", "pak_version": "11"}\n',
}


def git(folder, *commands):
    """Run commands, and return what the last one printed."""
    need_program("git")
    for command in commands:
        line = ["git", "-c", "user.name=a", "-c", "user.email=a@b", *command.split()]
        done = subprocess.run(line, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, f"git {command}: {done.stdout}{done.stderr}"
    return done.stdout


@pytest.fixture(params=[{}, RELEASED], ids=["new", "format 1"])
def overlay(request, tmp_path):
    folder = write_tree(tmp_path / "overlay", request.param)
    git(folder, "init -q -b main", "add -A", "commit -q --allow-empty -m start")
    return folder


def patch_after_an_update(source, overlay, *flags):
    make_pak(source / "game.pak", GAME | {INI: b"updated", INPUT: b"updated too"})
    built = overlay.parent / "Mod_P.pak"
    result = invoke("build", "--patch", overlay, built, *flags)
    assert result.code == 0, result.err
    with pakfs.open(built) as mod:
        return sorted(mod.glob())


def test_a_file_that_was_only_opened_stays_out_of_the_patch_through_a_stash(mount, tmp_path, overlay):
    source = make_game(tmp_path).parent
    mounted = mount(source, "--overlay", overlay)
    (mounted / "Readme.txt").write_bytes(b"edited")
    open(mounted / INI, "r+b").close()
    git(overlay, "stash -u", "stash drop")
    assert wait_until(lambda: (mounted / "Readme.txt").read_bytes() == GAME["Readme.txt"])
    open(mounted / INI, "r+b").close()
    git(overlay, "stash -u")
    open(mounted / INPUT, "r+b").close()
    (mounted / "Game/new.txt").write_bytes(b"new")
    git(overlay, "stash pop")
    mount.unmount(mounted)
    assert patch_after_an_update(source, overlay) == ["Game/new.txt"]


@pytest.mark.linux
def test_branches_merge_and_a_clone_knows_all_that_they_knew(tmp_path, overlay):
    source = make_game(tmp_path).parent
    with editing(source, overlay) as tree:
        write(tree, "Readme.txt", b"edited")
        git(overlay, "add -A", "commit -qm readme")
        for branch, path in (("one", INI), ("two", INPUT)):
            git(overlay, f"checkout -qb {branch} main")
            write(tree, path, b"", flags=0)
            tree.keep_original(f"{path}.json", b"base of\n" + branch.encode())
            git(overlay, "add -A", f"commit -qm {branch}")
        remove_all(tree, "Game/Content/Maps")
        git(overlay, "checkout -q one", "add -A", "commit -qm maps", "merge -q --no-edit two")
    assert git(overlay, "status --porcelain") == ""
    assert str(tmp_path) not in git(overlay, "log -p")
    git(tmp_path, "clone -q -c core.autocrlf=true overlay clone")
    ours, cloned = read_metadata(overlay), read_metadata(tmp_path / "clone")
    assert (cloned.originals, cloned.hidden, cloned.origin) == (ours.originals, ours.hidden, ours.origin)
    assert len(cloned.originals) == 5
    assert read_original(tmp_path / "clone", f"{INPUT}.json").text == b"base of\ntwo"
    with editing(source, tmp_path / "clone"):
        assert git(tmp_path / "clone", "status --porcelain") == ""
    assert patch_after_an_update(source, overlay) == ["Readme.txt"]


@pytest.mark.linux
def test_a_base_that_was_written_with_no_mount_is_tracked(overlay):
    write_original(overlay, "a.json", EditOriginal(b"{}"))
    assert ".pakfs/bases/" in git(overlay, "add -A", "ls-files")


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_both_sides_of_a_conflict_in_format_1_count(tmp_path, encoding, ending):
    def original(path):
        return json.dumps({"original": path, "size": 1, "sha256": None, "stored_hash": None})

    lines = RELEASED[".pakfs/originals.jsonl"].decode().splitlines()
    lines += ["<<<<<<< HEAD", original(INI), "||||||| 1234567", "=======", original(INPUT), ">>>>>>> two"]
    text = ending.join([*lines, "", ""]).encode(encoding)
    write_tree(tmp_path, {".pakfs/originals.jsonl": text, INI: b"edited", INPUT: b"edited"})
    result = invoke("status", tmp_path, "--json")
    assert (result.code, result.code or json.loads(result.out)["changed"]) == (0, [INI, INPUT])

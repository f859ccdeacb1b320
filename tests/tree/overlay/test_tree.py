"""The overlay's tree and what it leaves on disk, with no mount."""

import errno
import hashlib
import os
import stat
import subprocess

import pytest

import pakfs
from pakfs.support.errors import UsageError
from pakfs.tree.merged.nodes import Entry
from pakfs.tree.overlay.metadata import read_metadata
from pakfs.tree.overlay.scan import is_unchanged, scan
from tests.helpers.cli import invoke
from tests.helpers.corpus import ARCHIVES, expected_hashes, hashes, label
from tests.helpers.makepak import make_pak
from tests.helpers.mounts import wait_until
from tests.helpers.needs import need_program
from tests.helpers.overlays import (
    GAME,
    contents,
    editing,
    files_of,
    loose_files,
    make_game,
    remove_all,
    seen,
    write,
)
from tests.helpers.trees import read_tree, write_tree

INI = "Game/Config/Default.ini"


@pytest.fixture
def pak(tmp_path):
    return make_game(tmp_path)


@pytest.fixture
def overlay(tmp_path):
    return tmp_path / "overlay"


def test_reading_writes_nothing_and_needs_the_folder(pak, overlay):
    assert invoke("list", pak, "--overlay", overlay).code == 6
    assert not overlay.exists()
    write_tree(overlay, {"new": b"new"})
    assert seen(pak, overlay) == GAME | {"new": b"new"}
    assert os.listdir(overlay) == ["new"]
    assert isinstance(seen(pak, overlay, lambda tree: tree.lookup(INI)), Entry)


@pytest.mark.linux
def test_a_change_of_case_lasts_and_copies_no_folder(pak, overlay):
    with editing(pak, overlay) as tree:
        tree.rename("Game/Content", "Game/CONTENT")
        tree.rename("Readme.txt", "README.txt")
        tree.unlink(INI)
        write(tree, "Game/Config/default.ini", b"again")
    renamed = {path.replace("Content", "CONTENT").replace("Readme", "README"): GAME[path] for path in GAME}
    del renamed[INI]
    assert seen(pak, overlay) == renamed | {"Game/Config/default.ini": b"again"}
    assert sorted(scan(overlay).files) == ["Game/Config/default.ini", "README.txt"]
    with editing(pak, overlay) as tree:
        tree.rename("Game/CONTENT", "Game/Content")
        tree.rename("README.txt", "Readme.txt")
        tree.rename("Game/Config/default.ini", INI)
    assert loose_files(overlay) == {"Readme.txt": b"read me", INI: b"again"}


@pytest.mark.linux
def test_spellings_made_by_hand_are_one_name_and_none_comes_back(pak, overlay):
    write_tree(
        overlay, {"GAME/config/DEFAULT.ini": b"first", "game/config/default.ini": b"second", "game/x": b"x"}
    )
    with editing(pak, overlay) as tree:
        assert files_of(tree) == GAME | {INI: b"first", "Game/x": b"x"}
        tree.unlink(INI)
        tree.rename("Game", "Moved")
        expected = contents(tree)
    assert seen(pak, overlay, contents) == expected
    assert sorted(path for path in expected if path.count("/") < 2) == [
        *("Moved", "Moved/Config", "Moved/Content", "Moved/x", "Readme.txt")
    ]
    assert "Moved/Config/Default.ini" not in expected
    assert list(read_tree(overlay / ".pakfs/set-aside").values()) == [b"second"]


@pytest.mark.linux
def test_a_file_put_in_by_hand_is_never_overwritten_by_a_copy_up(pak, overlay):
    with editing(pak, overlay) as tree:
        assert files_of(tree) == GAME
        write_tree(overlay, {INI: b"by hand"})
        write(tree, INI, b"BY", flags=0)
    assert loose_files(overlay) == {INI: b"BY hand"}


@pytest.mark.linux
def test_inode_numbers_stay_distinct_when_a_marker_is_removed_by_hand(pak, overlay):
    with editing(pak, overlay) as tree:
        tree.rename("Readme.txt", "Moved.txt")
        (overlay / ".wh.Readme.txt").unlink()
        assert wait_until(lambda: "Readme.txt" in tree.children(tree.root))
        assert tree.lookup("Readme.txt").inode != tree.lookup("Moved.txt").inode


@pytest.mark.linux
def test_the_kernel_keeps_its_cache_only_of_the_same_contents(pak, overlay):
    with editing(pak, overlay) as tree:
        assert tree.open(INI, os.O_RDONLY).keeps_cache
        write(tree, INI, b"edited")
        assert not tree.open(INI, os.O_RDONLY).keeps_cache
        (overlay / INI).unlink()
        assert wait_until(lambda: isinstance(tree.lookup(INI), Entry))
        assert [tree.open(INI, os.O_RDONLY).keeps_cache for _ in range(2)] == [False, True]


@pytest.mark.linux
def test_links_are_never_followed(pak, overlay, tmp_path, caplog):
    outside = write_tree(tmp_path / "outside", {"Config/Default.ini": b"mine", "file": b"mine"})
    overlay.mkdir()
    (overlay / "Game").symlink_to(outside)
    (overlay / "Readme.txt").symlink_to(outside / "file")
    with editing(pak, overlay) as tree:
        assert files_of(tree) == GAME
        assert "Game: ignored, as it is a link" in caplog.text
        write(tree, INI, b"edited")
        write(tree, "Readme.txt", b"edited")
    assert seen(pak, overlay) == GAME | {INI: b"edited", "Readme.txt": b"edited"}
    (tmp_path / "second").mkdir()
    (tmp_path / "second/.pakfs").symlink_to(outside)
    with pytest.raises(OSError, match="make it a folder"), editing(pak, tmp_path / "second"):
        pass
    assert sorted(os.listdir(outside)) == ["Config", "file"]
    assert read_tree(outside) == {"Config/Default.ini": b"mine", "file": b"mine"}


@pytest.mark.linux
def test_odd_packed_names_can_be_deleted(tmp_path, overlay):
    files = {"n" * 255: b"long", ".opq": b"o", ".wh..opq": b"w", "kept": b"kept"}
    with editing(pak := make_game(tmp_path, files), overlay) as tree:
        with pytest.raises(PermissionError):
            tree.open(".wh..opq", os.O_RDWR)
        for name in list(files)[:3]:
            tree.unlink(name)
    assert seen(pak, overlay) == {"kept": b"kept"}


@pytest.mark.linux
def test_a_git_clone_shows_the_same_tree_and_holds_no_path_of_this_machine(pak, overlay, tmp_path):
    with editing(pak, overlay) as tree:
        remove_all(tree, "Game/Content")
        tree.mkdir("Game/Content", 0o755)
        tree.unlink("Game/Config/Input.ini")
        write(tree, INI, b"edited")
        expected = contents(tree)
    script = (
        "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git clone -q . ../clone"
    )
    need_program("git")
    subprocess.run(["sh", "-ec", script], cwd=overlay, check=True)
    assert seen(pak, tmp_path / "clone", contents) == seen(pak, overlay, contents) == expected
    metadata = read_metadata(tmp_path / "clone")
    assert (metadata.sources, metadata.origin.mount_point, metadata.origin.version) == ([], "../../../", "11")
    assert metadata.originals == read_metadata(overlay).originals


@pytest.mark.linux
def test_an_upper_directory_of_overlayfs_reads_and_edits(pak, overlay):
    write_tree(overlay, {"Game/Content/new": b"new", "Game/Config/.wh..opq": b""})
    try:
        os.mknod(overlay / "Readme.txt", stat.S_IFCHR, 0)
        os.setxattr(overlay / "Game/Content", "user.overlay.opaque", b"y")
    except OSError:
        pytest.skip("this file system takes no whiteout device, or no extended attribute")
    assert seen(pak, overlay) == {"Game/Content/new": b"new"}
    changes = scan(overlay)
    assert (changes.deleted, changes.opaque) == (["Readme.txt"], ["Game/Config", "Game/Content"])
    with editing(pak, overlay) as tree:
        write(tree, "Readme.txt", b"again")
        tree.rmdir("Game/Config")
    assert loose_files(overlay) == {
        "Game/Content/new": b"new",
        "Readme.txt": b"again",
        "Game/.wh.Config": b"",
    }
    os.setxattr(overlay / "Readme.txt", "user.overlay.metacopy", b"")
    with pytest.raises(pakfs.UnsupportedError, match="metacopy=off"):
        scan(overlay)


def save_by_rename(tree, path, data):
    write(tree, "temporary", data)
    tree.rename("temporary", path)


def replace_its_folder(tree, path, data):
    tree.mkdir("New", 0o755)
    write(tree, "New/File", data)
    tree.unlink(path)
    tree.rename("New", "A")


@pytest.mark.parametrize("size", [100, 5 << 20])
@pytest.mark.parametrize(
    "shadow",
    [
        lambda *edit: write(*edit, flags=0),
        write,
        save_by_rename,
        lambda tree, path, data: (tree.unlink(path), write(tree, path, data)),
        replace_its_folder,
    ],
    ids=["copy-up", "truncate", "rename", "delete", "folder"],
)
@pytest.mark.linux
def test_the_original_is_recorded_however_it_is_shadowed(tmp_path, overlay, shadow, size):
    original = b"o" * size
    with editing(make_game(tmp_path, {"A/File": original}), overlay) as tree:
        shadow(tree, "A/File", b"e" * size)
        assert wait_until(lambda: read_metadata(overlay).originals["a/file"].sha256)
        assert not is_unchanged("A/File", overlay / "A/File", read_metadata(overlay))
        shadow(tree, "A/File", original)
    recorded = read_metadata(overlay).originals["a/file"]
    assert (recorded.size, recorded.sha256) == (size, hashlib.sha256(original).hexdigest())
    assert is_unchanged("A/File", overlay / "A/File", read_metadata(overlay))


@pytest.mark.linux
def test_relative_and_full_paths_do_not_mix(tmp_path, overlay):
    pak = make_game(tmp_path, {"a": b"a"}, mount_point="../../../Game/")
    with editing(pak, overlay, relative=True) as tree:
        write(tree, "a", b"edited")
    assert invoke("cat", pak, "a", "--relative", "--overlay", overlay).raw == b"edited"
    with pytest.raises(UsageError, match="made with --relative"):
        pakfs.open(pak, overlay=overlay)


@pytest.mark.linux
def test_a_pak_in_the_overlay_is_only_a_file(tmp_path):
    source, overlay = make_game(tmp_path).parent, tmp_path / "Paks/mod"
    built = make_pak(overlay / "Mod_P.pak", {"Readme.txt": b"modded"}).path
    with editing(source, overlay) as tree:
        assert files_of(tree) == GAME | {"Mod_P.pak": built.read_bytes()}
    with pytest.raises(UsageError, match="lies in the overlay"), editing(source, tmp_path):
        pass


@pytest.mark.linux
def test_a_folder_cannot_move_into_itself_or_over_a_full_one(pak, overlay):
    with editing(pak, overlay) as tree:
        for new, code in (("Game/Content/Maps/In", errno.EINVAL), ("Game/Config", errno.ENOTEMPTY)):
            with pytest.raises(OSError, match=os.strerror(code)):
                tree.rename("Game/Content", new)
    assert os.listdir(overlay) == [".pakfs"]


@pytest.mark.linux
def test_a_folder_keeps_its_new_case_when_the_mod_that_emptied_it_goes(pak, overlay):
    with editing(pak, overlay) as tree:
        tree.unlink(INI)
        tree.unlink("Game/Config/Input.ini")
    make_pak(pak.parent / "Mod_P.pak", {INI: None, "Game/Config/Input.ini": None})
    with editing(pak.parent, overlay) as tree:
        tree.rename("Game/Config", "Game/config")
    assert "Game/config" in seen(pak, overlay, contents)


@pytest.mark.parametrize("archive", [one for one in ARCHIVES if one["files"]][::8], ids=label)
@pytest.mark.linux
def test_real_archives_are_copied_up_exactly(corpus, overlay, archive):
    expected = dict(list(expected_hashes(archive).items())[:20])
    with editing(corpus / archive["file"], overlay, keys=archive.get("key")) as tree:
        for path in expected:
            tree.open(path, os.O_RDWR).close()
    assert hashes(loose_files(overlay)) == expected
    assert {one.path: one.sha256 for one in read_metadata(overlay).originals.values()} == expected


@pytest.mark.linux
def test_the_kernel_drops_its_cache_after_a_write_that_failed(pak, overlay, monkeypatch):
    monkeypatch.setattr("pakfs.tree.overlay.tree.is_settled", lambda stamp: True)
    with editing(pak, overlay) as tree:
        writer = tree.open(INI, os.O_RDWR)
        write_tree(overlay, {"draft": GAME[INI].upper()})
        (overlay / "draft").replace(overlay / INI)
        assert [tree.open(INI, os.O_RDONLY).keeps_cache for _ in range(2)] == [False, True]
        with pytest.raises(OSError, match="Stale"):
            writer.write(0, b"refused")
        assert not tree.open(INI, os.O_RDONLY).keeps_cache

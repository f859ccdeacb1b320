"""Patches: from an overlay mount, an overlay folder, and folders that other tools made."""

import json
import os
import shutil
import stat

import pytest

from tests.helpers.built import build, contents, facts, refused
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.trees import read_tree, write_tree

FILES = {
    "Game/Config/DefaultGame.ini": b"speed=1\n" * 40,
    "Game/Config/DefaultInput.ini": b"jump=space\n",
    "Game/Content/Maps/A.bin": b"a",
    "Game/Content/Maps/Deep/B.bin": b"b",
    "Game/Content/Movies/Intro.mp4": b"intro",
    "Game/Content/Movies/NoExtension": b"n",
    "Game/Content/Swap": b"a file",
}


@pytest.fixture
def paks(tmp_path):
    return tmp_path / "X/Game/Content/Paks"


@pytest.fixture
def overlay(tmp_path):
    return write_tree(tmp_path / "mod", {})


@pytest.fixture
def pak(tmp_path):
    return tmp_path / "MyMod_P.pak"


def base_pak(paks, mount_point="../../../Game/", **options):
    files = {path.removeprefix("Game/"): data for path, data in FILES.items()}
    return make_pak(paks / "pakchunk0.pak", files, mount_point=mount_point, method="Zlib", **options)


@pytest.mark.parametrize("encrypted", [False, True], ids=["plain", "no key"])
def test_the_daily_loop(mount, paks, overlay, pak, encrypted):
    base = base_pak(paks, key=KEY, encrypt_index=encrypted)
    mounted = mount(paks, "--overlay", overlay, "-a", KEY.hex())
    content = mounted / "Game/Content"
    write_tree(mounted, {"Game/Config/DefaultGame.ini": b"speed=9\n", "Game/Content/New.bin": b"new"})
    shutil.rmtree(content / "Maps")
    (content / "Movies/NoExtension").unlink()
    (content / "Swap").unlink()
    write_tree(content, {"Swap/inner": b"now a folder"})
    for day in range(2):
        assert build(mounted, pak, "--patch", "--force").err == ""
        edited = read_tree(mounted)
        assert contents(base, pak) == edited
        assert edited["Game/Config/DefaultGame.ini"] == b"speed=9\n"
        assert not any("Maps" in path or "NoExtension" in path for path in edited)
        assert facts(pak).mount_point == "../../../Game/"
        build(mounted, pak.with_name("Whole.pak"), "--force")
        assert facts(pak.with_name("Whole.pak")).mount_point == "../../../Game/"
        mount.unmount(mounted)
        build(overlay, pak.with_name("FromFolder_P.pak"), "--force")
        assert contents(base, pak.with_name("FromFolder_P.pak")) == edited
        shutil.copy(pak, paks)
        mounted = mount(paks, "--overlay", overlay, "-a", KEY.hex())
        assert read_tree(mounted) == edited
        write_tree(mounted, {"Game/Config/DefaultInput.ini": b"day %d" % day})
        os.utime(mounted / "Game/Content/New.bin")
    edited = read_tree(mounted)
    assert "reads this archive" in refused(mounted, paks / pak.name, "--force", code=7)
    build(mounted, paks / pak.name, "--patch", "--force")
    assert read_tree(mounted) == contents(paks) == edited
    mount.unmount(mounted)
    assert "reads this archive" in refused(overlay, base.path, "--force", code=7)
    build(overlay, paks / pak.name, "--force")
    assert contents(paks)["Game/Config/DefaultInput.ini"] == b"day 1"


def test_replacing_a_mod_of_another_overlay_warns_of_its_edits(mount, paks, overlay, pak):
    base_pak(paks)
    earlier = {"Game/Config/DefaultGame.ini": b"speed=9", "Game/Content/New.bin": b"new"}
    make_pak(paks / "~mods" / pak.name, earlier)
    mounted = mount(paks, "--overlay", overlay)
    os.utime(mounted / "Game/Config/DefaultGame.ini")
    assert "its edits of Game/Config/DefaultGame.ini and 1 more" in build(mounted, pak, "--patch").err
    assert "would lose" not in build(mounted, pak.with_name("Second_P.pak"), "--patch").err
    write_tree(mounted, dict.fromkeys(earlier, b"again"))
    assert build(mounted, pak, "--patch", "--force").err == ""


def test_a_new_folder_of_fuse_overlayfs_is_packed(overlay, pak):
    write_tree(overlay, {"Game/Content/New/.wh..wh..opq": b"", "Game/Content/New/a": b"a"})
    assert "Game/Content/New/: taken for new" in build(overlay, pak, "--patch").err
    assert contents(pak) == {"Game/Content/New/a": b"a"}
    assert json.loads(invoke("status", "--json", overlay).out)["deleted"] == []


@pytest.mark.parametrize("version", ["5", "11"])
def test_taking_back_a_file_of_ones_own_needs_no_delete_record(mount, paks, overlay, pak, version):
    base = base_pak(paks, version=version)
    write_tree(overlay, {"Game/Content/0.txt": b"hat", ".gitignore": b"*.pak"})
    for day in range(3):
        mounted = mount(paks, "--overlay", overlay)
        (mounted / f"Game/Content/{day}.txt").rename(mounted / f"Game/Content/{day + 1}.txt")
        assert "warning" not in build(mounted, pak, "--patch", "--like", base, "--force").err
        assert (list(contents(pak)), facts(pak).deleted) == ([f"Game/Content/{day + 1}.txt"], 0)
        if day and version == "11":  # under another name, the older build stays installed
            build(mounted, second := pak.with_name("MyMod_1_P.pak"), "--patch", "--force")
            assert facts(second).deleted == 1
        mount.unmount(mounted)
        shutil.copy(pak, paks)


def test_the_name_that_check_advises_wins(mount, paks, overlay, pak):
    base_pak(paks)
    make_pak(paks / "pakchunk0_0_P.pak", {"Game/Config/DefaultGame.ini": b"patched"})
    make_pak(paks / "pakchunk0_2_P.pak", {"Game/Content/Maps/A.bin": b"patched"})
    mounted = mount(paks, "--overlay", overlay)
    (mounted / "Game/Config/DefaultGame.ini").write_bytes(b"mine")
    (mounted / "Game/Content/Maps").rename(mounted / "Game/Content/Levels")
    assert "name the mod MyMod_3_P.pak" in build(mounted, pak, "--patch").err
    name = json.loads(invoke("check", pak, paks, "--json").out)["suggested_name"]
    pak.rename(paks / name)
    assert read_tree(mount(paks)) == read_tree(mounted)
    assert invoke("check", paks / name, paks).code == 0


def test_unchanged_files_litter_and_excluded_paths_stay_out(mount, paks, overlay, pak):
    base_pak(paks)
    mounted = mount(paks, "--overlay", overlay)
    for path in ("Game/Config/DefaultGame.ini", "Game/Content/Swap"):
        (mounted / path).write_bytes(b"changed")
        (mounted / path).write_bytes(FILES[path])
    result = build(mounted, pak, "--patch")
    assert "left out: Game/Config/DefaultGame.ini (unchanged)" in result.err
    assert "left out: Game/Content/Swap (unchanged)" in result.err
    assert "the pak is empty" in result.err
    shutil.rmtree(mounted / "Game/Content/Maps")
    write_tree(overlay, dict.fromkeys([".git/HEAD", "Game/.a.swp", "Game/a.psd", "GAME/config/new"], b"x"))
    build(mounted, pak, "--patch", "--force", "--exclude", "*.psd", "--exclude", "Deep")
    assert ([path.lower() for path in contents(pak)], facts(pak).deleted) == (["game/config/new"], 1)
    build(mounted / "Game/Content", pak, "--patch", "--force")
    assert (facts(pak).files, facts(pak).deleted) == (0, 2)
    for _ in range(2):
        build(mounted, mounted / "Game/Content/out.pak", "--patch", "--force", "--exclude", "*.psd")
    assert facts(overlay / "Game/Content/out.pak").files == 1


def test_a_patch_for_an_old_game(mount, paks, overlay, pak):
    base = base_pak(paks, version="5")
    base.path.with_suffix(".sig").touch()
    mounted = mount(paks, "--overlay", overlay)
    (mounted / "Game/Content/Movies/Intro.mp4").unlink()
    assert "deletion of Content/Movies/Intro.mp4" in refused(mounted, pak, "--patch", "--like", base)
    (mounted / "Game/Content/Movies/Intro.mp4").write_bytes(bytes(999))
    warnings = build(mounted, pak, "--patch", "--compression", "zstd", "--pak-version", "11").err
    assert all(text in warnings for text in ("--pak-version 5", "do not use Zstd", ".sig files"))


def test_a_build_machines_path_needs_a_mount_point(mount, paks, overlay, pak):
    data = make_pak(paks / "data.pak", {"Items/x.json": b"{}"}, mount_point="D:/build/Data/")
    mounted = mount(data, "--overlay", overlay)
    (mounted / "build/Data/Items/x.json").write_bytes(b"[]")
    assert "--mount-point" in refused(mounted, pak, "--patch")
    assert build(mounted, pak, "--patch", "--mount-point", "../../../Game/Content/Data").err == ""
    assert contents(pak) == {"Game/Content/Data/Items/x.json": b"[]"}
    mount.unmount(mounted)
    base_pak(paks)
    assert "mount that archive alone" in refused(mount(paks, "--overlay", overlay), pak, "--patch", "--force")


def test_a_relative_mount(mount, paks, overlay, pak):
    base = base_pak(paks)
    mounted = mount(base, "--overlay", overlay, "--relative")
    (mounted / "Content/Swap").write_bytes(b"mine")
    shutil.rmtree(mounted / "Content/Maps")
    expected = {f"Game/{path}": data for path, data in read_tree(mounted).items()}
    for source, flags in ((mounted, ["--patch"]), (overlay, [])):
        assert build(source, pak, "--force", *flags).err == ""
        assert contents(base, pak) == expected


def test_an_overlay_whose_game_is_gone(mount, paks, overlay, pak, tmp_path):
    base_pak(paks)
    mounted = mount(paks, "--overlay", overlay)
    shutil.rmtree(mounted / "Game/Content/Maps")
    edited = read_tree(mounted)
    mount.unmount(mounted)
    moved = paks.rename(tmp_path / "moved")
    build(overlay, pak)
    assert contents(moved, pak) == edited


@pytest.mark.parametrize("whiteout", ["marker", "device"])
def test_an_upper_directory(mount, paks, overlay, pak, whiteout):
    def delete(path):
        if whiteout == "marker":
            path.with_name(f".wh.{path.name}").touch()
            return
        try:
            os.mknod(path, stat.S_IFCHR, 0)
        except PermissionError:
            pytest.skip("this user may not make a whiteout device")

    base = base_pak(paks)
    write_tree(overlay, {"Game/Content/Movies/Mine.mp4": b"mine"})
    delete(overlay / "Game/Content/Movies/Intro.mp4")
    build(overlay, pak, "--patch")
    assert contents(base, pak).keys() ^ FILES.keys() == {
        f"Game/Content/Movies/{n}.mp4" for n in ("Mine", "Intro")
    }
    assert "Intro.mp4 (a deletion marker, which only --patch uses)" in build(overlay, pak, "--force").err
    delete(overlay / "Game/Content/Maps")
    assert "mount the game with this overlay" in refused(overlay, pak, "--patch", "--force")
    mounted = mount(paks, "--overlay", overlay, "--read-only")
    build(mounted, pak, "--patch", "--force")
    assert contents(base, pak) == read_tree(mounted)
    assert facts(pak).deleted == 3

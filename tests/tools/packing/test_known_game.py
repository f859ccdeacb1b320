"""What a build does with a game that it knows: versions, unchanged files, whole assets and deletions."""

import os
import shutil

import pytest

from tests.helpers.built import build, contents, facts, refused
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.modding import INI
from tests.helpers.trees import write_tree

ASSET = {f"Game/Content/A.{suffix}": suffix.encode() for suffix in ("uasset", "uexp", "ubulk", "m.ubulk")}
FILES = ASSET | {INI: b"speed=1", "Game/Content/AB.txt": b"b"}


@pytest.fixture
def paks(tmp_path):
    folder = tmp_path / "X/Game/Content/Paks"
    make_pak(folder / "pakchunk0.pak", FILES, "9", method="Zlib")
    return folder


@pytest.fixture
def mod(tmp_path):
    return write_tree(tmp_path / "mod", {INI: b"speed=2"})


@pytest.fixture
def pak(tmp_path):
    return tmp_path / "Mod_P.pak"


def test_the_version_is_never_newer_than_the_games(paks, mod, pak, tmp_path):
    make_pak(paks / "~mods/Other_P.pak", {"Game/Content/other": b"x"}, "11")
    for flags in (
        ["--game", tmp_path / "X"],
        ["--like", tmp_path / "X"],
        ["--game", paks, "--engine", "5.3"],
    ):
        assert build(mod, pak, "--force", *flags).err == ""
        assert facts(pak).version == "9"


@pytest.mark.parametrize(
    ("engine", "version"), [("4.18", "4"), ("4.20", "5"), ("4.22", "8A"), ("4.26", "11"), ("6.0", "11")]
)
def test_the_version_of_an_engine(mod, pak, engine, version):
    build(mod, pak, "--engine", engine)
    assert facts(pak).version == version


def test_an_archive_changes_its_version_in_one_step(paks, pak, tmp_path):
    old = make_pak(
        tmp_path / "Old_P.pak", {"DefaultGame.ini": b"x", "Gone": None}, mount_point="../../../Game/Config/"
    )
    build(old, pak, "--game", paks)
    assert (facts(pak).version, facts(pak).mount_point, facts(pak).deleted) == (
        "9",
        "../../../Game/Config/",
        1,
    )
    assert "Game/Config/Gone: the deletion is dropped" in build(old, pak, "--force", "--pak-version", "5").err
    assert contents(pak) == {INI: b"x"}


@pytest.mark.parametrize("relative", [[], ["--relative"]], ids=["full", "relative"])
def test_deletions_survive_extraction_and_a_mount(mount, paks, pak, tmp_path, relative):
    old = make_pak(
        tmp_path / "Old_P.pak", {"new": b"x", "AB.txt": None}, mount_point="../../../Game/Content/"
    )
    assert invoke("extract", old, tmp_path / "work", *relative).code == 0
    for source in (tmp_path / "work", mount(old, *relative)):
        build(source, pak, "--force")
        assert contents(paks, pak) == contents(paks, old) != contents(paks)


def test_a_patch_has_what_differs_and_whole_assets(paks, mod, pak):
    write_tree(mod, FILES | {"Game/Content/A.uexp": b"UEXP"})
    assert f"left out: {INI} (unchanged)" in build(mod, pak, "--patch", "--game", paks).err
    assert contents(pak) == ASSET | {"Game/Content/A.uexp": b"UEXP"}
    whole = pak.read_bytes()
    for name in ("A.uasset", "A.m.ubulk"):
        (mod / "Game/Content" / name).unlink()
    build(mod, pak, "--patch", "--game", paks, "--force")
    assert pak.read_bytes() == whole
    build(mod / "Game", pak, "--patch", "--game", paks, "--force", "--mount", "../../../Game")
    assert contents(pak) == ASSET | {"Game/Content/A.uexp": b"UEXP"}


@pytest.mark.parametrize("installed", ["~mods/Mod_P.pak", "Older_P.pak"])
def test_an_installed_build_is_not_the_game(paks, mod, pak, installed):
    make_pak(paks / installed, {INI: b"speed=2"})
    build(mod, pak, "--patch", "--game", paks)
    assert contents(pak) == {INI: b"speed=2"}


def test_a_mod_is_replaced_in_place_and_the_game_is_not(paks, mod, pak):
    for _ in range(2):
        build(mod, paks / pak.name, "--patch", "--game", paks, "--force")
    assert contents(paks)[INI] == b"speed=2"
    assert "reads this archive" in refused(mod, paks / "pakchunk0.pak", "--game", paks, "--force", code=7)


def test_an_update_of_the_game_is_the_game(paks, mod, pak):
    make_pak(paks / "pakchunk0_0_P.pak", {INI: b"speed=2"}, "9")
    assert "the pak is empty" in build(mod, pak, "--patch", "--game", paks).err


def test_a_part_from_before_an_update_is_warned_of(mount, paks, mod, pak):
    mounted = mount(paks, "--overlay", mod)
    (mounted / "Game/Content/A.uexp").write_bytes(b"mine")
    mount.unmount(mounted)
    assert "has changed it since" not in build(mod, pak).err
    make_pak(paks / "pakchunk0.pak", FILES | {"Game/Content/A.uexp": b"UEXP"})
    assert "A.uexp: the game has changed it since" in build(mod, pak, "--force").err


def test_an_extracted_file_that_was_not_edited_undoes_no_update(paks, pak, tmp_path):
    assert invoke("extract", paks, tmp_path / "work", "--view", "raw,po").code == 0
    write_tree(tmp_path / "work", {INI: b"speed=2"})
    make_pak(paks / "pakchunk0.pak", FILES | {"Game/Content/A.uexp": b"updated"})
    assert "A.uexp: not edited since" in build(tmp_path / "work", pak, "--patch", "--game", paks).err
    assert contents(pak) == {INI: b"speed=2"}


def test_a_mount_with_views_gives_the_real_files(mount, paks, mod, pak):
    mounted = mount(paks, "--overlay", mod, "--view", "json")
    (mounted / "Game/Content/AB.txt").unlink()
    build(mounted, pak)
    assert contents(pak) == ASSET | {INI: b"speed=2"}
    build(mounted / "Game/Content", pak, "--force")
    assert contents(pak) == ASSET


def test_a_view_of_a_locked_game_is_not_packed(paks, mod, pak):
    make_pak(paks / "pakchunk1.pak", {"Game/Content/B.uasset": b"x"}, key=KEY, encrypt_index=True)
    write_tree(mod, {"Game/Content/B.uasset.json": b"{}"})
    assert "B.uasset.json: it needs the game's asset" in refused(mod, pak, "--game", paks, code=4)


def test_a_view_with_no_game_is_packed_with_a_warning(mod, pak):
    write_tree(mod, {"Game/Content/A.uasset.json": b"{}"})
    assert "--game" in build(mod, pak).err
    assert "Game/Content/A.uasset.json" in contents(pak)


@pytest.mark.parametrize("flags", [["--version", "6"], ["--version=6"], ["-V", "6"]])
def test_another_packers_version_option(mod, pak, flags, capsys):
    from pakfs.cli import run

    assert run([*flags, str(mod), str(pak)], "pakfs-build") == 2
    assert "--pak-version" in capsys.readouterr().err
    assert run(["--version"], "pakfs-build") == 0
    assert capsys.readouterr().out.startswith("pakfs ")
    assert not pak.exists()


def test_the_output_is_not_packed_where_a_listing_has_no_inodes(mod, monkeypatch):
    from pakfs.sources import exclude

    class WindowsEntry:
        def __init__(self, entry):
            self.path, self._status = entry.path, entry.stat()

        def stat(self):
            return os.stat_result((self._status[0], 0, 0, *self._status[3:]))

    walk = exclude.walk
    monkeypatch.setattr(
        exclude, "walk", lambda *given: ((path, WindowsEntry(one)) for path, one in walk(*given))
    )
    build(mod, mod / "out.pak")
    shutil.copy(mod / "out.pak", mod / "Game/Config/out.pak")
    assert "out.pak (the output itself)" in build(mod, mod / "out.pak", "--force").err
    assert list(contents(mod / "out.pak")) == [INI, "Game/Config/out.pak"]

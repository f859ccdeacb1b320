"""Outputs in a zip, a new mod folder or a mount, and builds that are stopped as their outputs appear."""

import json
import os
import signal
import zipfile

import pytest

import pakfs
from pakfs.support.journal import journal_of
from tests.helpers.built import build, contents, refused
from tests.helpers.cli import invoke
from tests.helpers.games import (
    INI,
    PAKS,
    changed,
    make_container_game,
    make_game,
    rows_of,
    table_files,
)
from tests.helpers.trees import read_tree, write_tree


@pytest.fixture
def boxed(tmp_path):
    """Return a function that builds a mod for a game with containers, with the sword's damage as given."""
    game = make_container_game(tmp_path / "X")

    def run(damage, output, *flags):
        files = table_files(changed(Sword_Damage=damage), engine="5.3", zen=True) | {INI: b"%d" % damage}
        return invoke("build", write_tree(tmp_path / "mod", files), output, "--game", game, *flags)

    run.game = game
    return run


def test_a_zip_holds_the_pak_and_its_container(boxed, pak):
    zipped = pak.with_name("My_P.zip")
    dry = boxed(7.0, zipped, "--dry-run", "--json")
    assert os.listdir(pak.parent) == []
    result = boxed(7.0, zipped, "--json")
    expected = [{"path": str(zipped), "files": 2, "deleted": 0, "size": zipped.stat().st_size}]
    assert json.loads(result.out) == {"outputs": expected, "skipped": [], "warnings": []}
    assert json.loads(dry.out)["outputs"] == expected
    assert boxed(7.0, pak.with_name("My_P.pak")).code == 0
    with zipfile.ZipFile(zipped) as zip:
        members = {name: zip.read(name) for name in zip.namelist()}
    assert members == {name: data for name, data in read_tree(pak.parent).items() if name != zipped.name}
    assert rows_of(boxed.game, zipped)["Sword"]["Damage"] == 7.0
    assert boxed(8.0, zipped).code == 7
    assert boxed(8.0, zipped, "--force").err == ""
    assert rows_of(boxed.game, pak.with_name("My_P.pak"))["Sword"]["Damage"] == 7.0


def test_a_zip_holds_every_pak_chunk(cooked, pak):
    build(cooked, zipped := pak.with_suffix(".ZIP"), "--chunk", "1=*.ini")
    assert zipfile.ZipFile(zipped).namelist() == ["pakchunk0-Windows.pak", "pakchunk1-Windows.pak"]
    assert contents(zipped) == read_tree(cooked)
    assert "reads this archive" in refused(zipped, zipped, "--force", code=7)


@pytest.mark.parametrize("folder", ["~mods", "LogicMods", "~Mods/Mine"])
def test_a_missing_mod_folder_is_made(cooked, pak, folder):
    output = pak.parent / folder / "My_P.pak"
    assert invoke("build", cooked, output, "--dry-run").err == ""
    assert os.listdir(pak.parent) == []
    build(cooked, output)
    assert contents(output) == read_tree(cooked)
    assert "make its folder first" in invoke("build", cooked, pak.parent / "typo/~mods/My_P.pak").err


def test_a_container_build_begins_with_the_container(tmp_path, pak):
    folder = write_tree(tmp_path / "mod", table_files(engine="5.3", zen=True))
    lines = build(folder, pak, "--engine", "5.3").out.splitlines()
    assert ".utoc and .ucas: 1 file" in lines[0]
    assert lines[1].startswith(f"{pak}: empty, but the game finds the container through it")


@pytest.mark.parametrize("name", ["First_P.pak", "Game/Content/First_P.utoc", "First_P.zip"])
def test_an_output_in_the_mount_stays_out_of_later_builds(mount, tmp_path, pak, name):
    mounted = mount(make_container_game(tmp_path / "X"), "--overlay", tmp_path / "overlay")
    (mounted / INI).write_bytes(b"mine")
    assert "lies in the mount" in build(mounted, mounted / name, "--patch").err
    assert "(the output of an earlier build)" in build(mounted, pak, "--patch").err
    assert contents(pak) == {INI: b"mine"}
    build(mounted, pak, "--force")
    assert not any("First_P" in path for path in contents(pak))


def stop_at_rename(count, number, run):
    """Run a build in a child, which gets a signal just before its `count`th rename. Return its status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    calls = iter(range(1, 99))

    def stopping(real):
        return lambda *args, **options: (
            next(calls) == count and os.kill(os.getpid(), number),
            real(*args, **options),
        )

    try:
        os.replace, os.link = stopping(os.replace), stopping(os.link)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        os._exit(run().code)
    finally:
        os._exit(130)


RENAMES = 8  # three links to temporary names, two backups, three outputs


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_signal_between_the_renames_waits_for_the_last(boxed, pak, name):
    assert boxed(2.0, pak).code == 0
    new = read_tree(pak.parent)
    for count in range(4, RENAMES + 1):
        assert boxed(1.0, pak, "--force").code == 0
        assert stop_at_rename(count, signal.Signals[name], lambda: boxed(2.0, pak, "--force")) != 0
        assert read_tree(pak.parent) == new


@pytest.mark.parametrize("count", range(1, RENAMES + 1))
@pytest.mark.linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_next_build_mends_what_a_kill_left(boxed, count):
    output = boxed.game / PAKS / "~mods/My_P.pak"
    assert boxed(1.0, output).code == 0
    old = read_tree(output.parent)
    assert stop_at_rename(count, signal.SIGKILL, lambda: boxed(2.0, output, "--force")) == -9
    assert count < RENAMES or "stopped halfway" in invoke("check", output, boxed.game).err
    result = boxed(3.0, output.with_suffix(".utoc"))
    assert (result.code, "killed halfway" in result.err) == (7, True)
    assert read_tree(output.parent) == old


@pytest.mark.linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_first_build_that_was_killed_needs_no_force(boxed, pak):
    assert stop_at_rename(6, signal.SIGKILL, lambda: boxed(1.0, pak)) == -9
    assert pak.with_suffix(".utoc").exists()
    assert boxed(2.0, pak).code == 0
    assert sorted(os.listdir(pak.parent)) == ["Windows.pak", "Windows.ucas", "Windows.utoc"]


@pytest.mark.linux
@pytest.mark.filterwarnings("ignore:.*fork")
def test_mending_keeps_a_file_that_was_put_there_since(boxed, pak):
    assert boxed(1.0, pak).code == 0
    stop_at_rename(6, signal.SIGKILL, lambda: boxed(2.0, pak, "--force"))
    pak.with_suffix(".ucas").write_bytes(b"by hand")
    with pytest.raises(FileExistsError):
        pakfs.create(pak)
    assert (pak.with_suffix(".ucas").read_bytes(), len(os.listdir(pak.parent))) == (b"by hand", 3)


@pytest.mark.parametrize("temporary", ["../victim", ".pakfs-0.part"])
def test_a_foreign_journal_reaches_no_other_folder(cooked, pak, temporary):
    victim = write_tree(pak.parent.parent, {"victim": b"x"}) / "victim"
    renames = [["../victim", temporary, ".pakfs-1.part", 1, victim.stat().st_mtime_ns], ["a", *"bc", 0, 0]]
    with open(journal_of(str(pak)), "w") as file:
        json.dump({"format_version": 1, "renames": renames}, file)
    build(cooked, pak)
    assert (victim.read_bytes(), os.listdir(pak.parent)) == (b"x", [pak.name])


def test_a_zip_of_a_patch_is_known_once_it_is_installed(tmp_path, pak):
    game, work, zipped = make_game(tmp_path / "X"), tmp_path / "work", pak.with_name("My_P.zip")
    assert invoke("extract", game, work, "--view", "json").code == 0
    (work / INI).write_bytes(b"mine")
    build(work, zipped, "--patch", "--game", game)
    (game / PAKS / "pakchunk0-Windows_1_P.pak").write_bytes(zipfile.ZipFile(zipped).read("My_P.pak"))
    build(work, pak, "--patch", "--game", game)
    assert contents(pak) == {INI: b"mine"}

"""`pakfs-build` on a live mount, as a whole."""

import os
import random

import pytest

import pakfs
from tests.helpers.built import build, contents, facts, refused
from tests.helpers.makepak import KEY, OTHER_KEY, flip, make_pak
from tests.helpers.maketoc import make_container
from tests.helpers.modding import zen
from tests.helpers.trees import read_tree, write_tree

WORDS = b" ".join(random.Random(1).choices([b"alpha", b"beta", b"gamma", b"delta"], k=200_000))
ENTRIES = {
    "Maps/large": WORDS,
    "Maps/small": WORDS[:70_000],
    "tiny": b"x",
    "empty": b"",
    "backup~": b"the game's own",
    ".git/config": b"likewise",
}
POINT = "../../../Game/Content/"
FILES = {f"Game/Content/{path}": data for path, data in ENTRIES.items()}


@pytest.fixture
def pak(tmp_path):
    return tmp_path / "out.pak"


def game_pak(tmp_path, version="11", **options):
    return make_pak(
        tmp_path / "game.pak", ENTRIES, version, **{"mount_point": POINT, "method": "Zlib"} | options
    )


def stored_size(pak, path="Game/Content/Maps/large"):
    with pakfs.open(pak, KEY) as game:
        return game.stat(path).stored_size


@pytest.mark.parametrize("relative", [[], ["--relative"]], ids=["full", "relative"])
def test_a_mount_keeps_its_mount_point_and_its_blocks(mount, tmp_path, pak, relative):
    game = game_pak(tmp_path, "4")
    mounted = mount(game, *relative)
    assert build(mounted, pak).err == ""
    assert facts(pak).version == "4"
    assert build(mounted, pak, "--force", "--pak-version", "11").err.splitlines() == [
        "warning: pak version 11 is newer than the game's, 4, so the game may refuse it or crash;"
        " build with --pak-version 4"
    ]
    assert (facts(pak).mount_point, contents(pak)) == (POINT, FILES)
    assert stored_size(pak) == stored_size(game)
    build(mounted, pak, "--force", "--level", "9", "--mount-point", "../../../Other")
    assert contents(pak) == {f"Other/{path}": data for path, data in ENTRIES.items()}
    assert stored_size(pak, "Other/Maps/large") < stored_size(game)
    assert "reads this archive" in refused(mounted, game.path, "--force", code=7)
    assert "no overlay" in refused(mounted, pak, "--patch")
    assert "nothing to decrypt" in refused(mounted, pak, "--force", "-a", KEY.hex())


def test_a_subfolder_keeps_its_place_in_the_game(mount, tmp_path, pak):
    maps = mount(game_pak(tmp_path)) / "Game/Content/Maps"
    build(maps, pak)
    assert (facts(pak).mount_point, list(contents(pak, relative=True))) == (
        POINT,
        ["Maps/large", "Maps/small"],
    )
    build(maps, pak, "--force", "--mount-point", "../../../Other/")
    assert list(contents(pak)) == ["Other/large", "Other/small"]


def test_several_archives_of_other_forms(mount, tmp_path, pak):
    paks = tmp_path / "Paks"
    game_pak(paks, method="Zstd", block_size=1 << 18)
    make_pak(
        paks / "game_P.pak",
        {"Game/Content/tiny": None, "Game/Config/a": WORDS},
        method="Zlib",
        block_size=4096,
    )
    make_container(paks / "c.utoc", zen("/Game/A", "5.6", WORDS), method="Zlib")
    mounted = mount(paks)
    build(mounted, pak)
    assert list(contents(pak.with_suffix(".utoc"))) == ["Game/Content/A.uasset"]
    assert (facts(pak).mount_point, contents(pak)) == ("../../../", read_tree(mounted))
    assert "several archives" in refused(mounted, pak, "--force", "--mount-point", "x")


@pytest.mark.parametrize(
    "options", [{}, {"encrypt_index": True}, {"version": "15", "cipher": "ctr"}], ids=str
)
def test_an_encrypted_mount_with_and_without_the_key(mount, tmp_path, pak, options):
    game = game_pak(tmp_path, key=KEY, encrypt=True, **options)
    mounted = mount(game, "-a", KEY.hex())
    assert ("no hash check" in build(mounted, pak).err) == ("encrypt_index" in options)
    assert (facts(pak).mount_point, contents(pak)) == (POINT, FILES)
    build(mounted, pak, "--force", "-a", KEY.hex())
    assert (facts(pak).cipher, contents(pak)) == (None, FILES)
    build(mounted, pak, "--force", "-a", KEY.hex(), "--encrypt", "data")
    assert (stored_size(pak), contents(pak)) == (stored_size(game), FILES)
    assert "wrong" in refused(mounted, pak, "--force", "-a", OTHER_KEY.hex(), code=4)


@pytest.mark.parametrize(
    "options",
    [{}, {"method": None}, {"entry_hash": "zero"}, {"method": None, "key": KEY, "encrypt": True}],
    ids=["copied", "stored", "no hash", "no key"],
)
def test_a_damaged_entry_gets_no_fresh_hash(mount, tmp_path, pak, options):
    game = game_pak(tmp_path, **options)
    for name in ("Maps/large", "Maps/small"):
        flip(game, game.entries[name].payload.stop - 50)
    mounted = mount(game, "-a", KEY.hex())
    assert "Maps/large" in refused(mounted, pak, "--exclude", "small", code=5)
    assert "Maps/small" in refused(mounted, pak, "--exclude", "large", code=5)
    build(mounted, pak, "--exclude", "Maps")


def test_a_hash_of_the_original_bytes_is_no_damage(mount, tmp_path, pak):
    build(mount(game_pak(tmp_path, entry_hash="original")), pak)
    assert contents(pak) == FILES


def test_the_mount_decides_when_an_archive_was_replaced(mount, tmp_path, pak):
    mounted = mount(game_pak(tmp_path))
    other = make_pak(tmp_path / "other.pak", {"tiny": b"y", "new": b"z"}, mount_point=POINT)
    os.utime(other, (1, 1))
    os.replace(other, tmp_path / "game.pak")
    build(mounted, pak)
    assert contents(pak) == FILES


def test_edits_are_included(mount, tmp_path, libfuse):
    mounted = mount(game_pak(tmp_path), "--overlay", write_tree(tmp_path / "mod", {}), libfuse=libfuse)
    edits = {"Game/Content/tiny": b"y", "Game/Content/new": b"new"}
    write_tree(mounted, edits | {"Game/Content/.new.swp": b""})
    (mounted / "Game/Content/Maps/small").unlink()
    expected = {path: data for path, data in (FILES | edits).items() if not path.endswith("small")}
    for _ in range(2):
        assert "warning" not in build(mounted, tmp_path / "mod/out.pak", "--force").err
        assert contents(tmp_path / "mod/out.pak") == expected

import struct

import pytest

import pakfs
from tests.helpers.cli import invoke
from tests.helpers.makepak import KEY, make_pak
from tests.helpers.trees import write_tree


@pytest.fixture
def game(tmp_path):
    make_pak(tmp_path / "Game/Content/Paks/base.pak", {"a": b"base"})
    return tmp_path


@pytest.mark.linux
def test_other_programs_paks_and_link_loops_are_passed_over(game):
    chromium = struct.pack("<IIHH", 5, 1, 0, 0) + bytes(40)
    write_tree(game, {"Engine/Binaries/CEF/resources.pak": chromium, "Engine/Binaries/CEF/en.pak": b""})
    (game / "Game/Content/Paks/loop").symlink_to(game)
    (game / "Game/self").symlink_to("self")
    (game / "A link").symlink_to(game / "Game/Content/Paks")
    result = invoke("list", game)
    assert (result.code, result.out, result.err) == (0, "a\n", "")
    assert [one.rank for one in pakfs.open(game).archives] == [3]


@pytest.mark.parametrize("damage", [b"", b"junk" * 100])
def test_a_broken_patch_is_named_and_skipped(game, damage):
    write_tree(game, {"Game/Content/Paks/fix_P.pak": damage})
    result = invoke("cat", game, "a")
    assert (result.code, result.out) == (3, "base")
    assert "fix_P.pak" in result.err
    assert "older files may show" in result.err
    with pytest.raises(pakfs.UnsupportedError):
        pakfs.open(game, strict=True)


def test_it_is_an_error_if_none_opens(tmp_path):
    for name in "ab":
        make_pak(tmp_path / f"{name}.pak", {"a": b""}, key=KEY, encrypt_index=True)
    result = invoke("list", tmp_path)
    assert result.code == 4
    assert "a.pak" in result.err
    assert "b.pak" in result.err


def test_relative_takes_one_archive(tmp_path):
    pak = make_pak(tmp_path / "a.pak", {"x/y": b""}, mount_point="../../../Game/")
    assert invoke("list", "--relative", pak).out == "x/y\n"
    make_pak(tmp_path / "b.pak", {"z": b""})
    assert invoke("list", "--relative", tmp_path).code == 2

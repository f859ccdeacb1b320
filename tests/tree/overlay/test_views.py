"""What the overlay does for a tree of views above it."""

import os

import pytest

from pakfs.tree.overlay.metadata import read_metadata
from pakfs.tree.overlay.originals import EditOriginal, read_original, retire_original, write_original
from tests.helpers.overlays import GAME, editing, loose_files, make_game, seen

VIEW = "Game/Content/Big.bin.json"


@pytest.mark.linux
def test_a_file_is_installed_whole_or_not_at_all(tmp_path):
    def failing():
        yield b"half"
        raise ValueError("no more")

    with editing(pak := make_game(tmp_path), overlay := tmp_path / "overlay") as tree:
        with pytest.raises(ValueError, match="no more"):
            tree.install(VIEW, failing(), 0)
        assert (loose_files(overlay), os.listdir(overlay / ".pakfs/work")) == ({}, [])
        tree.install(VIEW, [b"wh", bytearray(b"ole")], 7 * 10**9)
        assert tree.lookup(VIEW).mtime_ns == 7 * 10**9
        for taken in (VIEW, VIEW.replace("json", "JSON"), "Readme.txt"):
            with pytest.raises(FileExistsError):
                tree.install(taken, [b"other"], 0)
    assert seen(pak, overlay) == GAME | {VIEW: b"whole"}


@pytest.mark.parametrize("text", [b"", b"a\nb\r\n", "é\n".encode("utf-16"), bytes(range(256))])
@pytest.mark.linux
def test_an_original_comes_back_exactly_in_any_case_and_line_ending(tmp_path, text):
    with editing(make_game(tmp_path), overlay := tmp_path / "overlay") as tree:
        tree.keep_original(VIEW, b"replaced")
        tree.keep_original(VIEW, text)
        (file,) = (overlay / ".pakfs/bases").iterdir()
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
        assert read_original(overlay, VIEW.upper()).text == text
        for _ in range(2):
            tree.keep_original(VIEW.lower(), None)
        assert read_original(overlay, VIEW) is None


def test_an_original_needs_no_mount_and_makes_no_overlay_of_a_folder(tmp_path):
    write_original(tmp_path, VIEW, EditOriginal(b"text"))
    assert (read_original(tmp_path, VIEW).text, read_metadata(tmp_path)) == (b"text", None)
    retire_original(tmp_path, VIEW, None)
    assert read_original(tmp_path, VIEW) is None

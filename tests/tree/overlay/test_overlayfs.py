"""Upper directories whose contents overlayfs left in the lower layer."""

import os
import stat

import pytest

from pakfs.tree.overlay import overlayfs
from tests.helpers.cli import invoke
from tests.helpers.overlays import make_game
from tests.helpers.trees import write_tree


@pytest.fixture
def upper(tmp_path):
    folder = write_tree(tmp_path / "upper", {"Readme.txt": b"", "Moved/kept": b"kept"})
    os.truncate(folder / "Readme.txt", 7)
    return folder


def readers(tmp_path, upper):
    pak = make_game(tmp_path)
    yield invoke("cat", pak, "Readme.txt", "--overlay", upper)
    yield invoke("list", pak, "--overlay", upper)
    yield invoke("build", "--patch", upper, tmp_path / "Mod_P.pak")


@pytest.mark.parametrize(
    ("path", "attribute", "cure"),
    [("Readme.txt", "metacopy", "metacopy=off"), ("Moved", "redirect", "redirect_dir=off")],
)
@pytest.mark.linux
def test_every_reader_refuses_what_is_marked(tmp_path, upper, path, attribute, cure):
    try:
        os.setxattr(upper / path, f"user.overlay.{attribute}", b"/Game")
    except OSError:
        pytest.skip("this file system takes no extended attribute")
    for result in readers(tmp_path, upper):
        assert (result.code, cure in result.err, result.raw) == (3, True, b"")


@pytest.mark.parametrize("is_root", [False, True])
@pytest.mark.linux
def test_a_user_who_cannot_see_the_marks_is_warned_of_their_signs(tmp_path, upper, monkeypatch, is_root):
    monkeypatch.setattr(overlayfs, "_sees_trusted_attributes", lambda: is_root)
    try:
        os.mknod(upper / "Game", stat.S_IFCHR, 0)
        os.setxattr(upper / "Readme.txt", "user.filler", bytes(500))  # as hidden ones do, it takes a block
    except OSError:
        pytest.skip("this file system takes no whiteout device, or no extended attribute")
    for result in readers(tmp_path, upper):
        assert ("metacopy" in result.err, "redirect_dir" in result.err) == (not is_root, not is_root)

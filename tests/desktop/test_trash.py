import subprocess

import pytest

from tests.helpers.makepak import make_pak
from tests.helpers.needs import need_program
from tests.helpers.samples import FILES
from tests.helpers.trees import read_tree


def test_the_trash_stays_out_of_an_overlay(mount, tmp_path):
    folder = mount(make_pak(tmp_path / "a.pak", FILES), "--overlay", tmp_path / "mod")
    with pytest.raises(PermissionError):
        (folder / ".Trash-1000").mkdir()
    (folder / "Game/.Trash-1000").mkdir()
    subprocess.run([need_program("gio"), "trash", folder / "root.txt"], capture_output=True, timeout=30)
    assert read_tree(folder) == FILES
    assert not list((tmp_path / "mod").glob(".Trash*"))

"""A mount with views keeps the nodes of only so many files."""

import logging
import os
from contextlib import closing

import pytest

from pakfs.sources.session import OpenOptions, open_archives, open_session
from tests.helpers.makepak import make_pak

FILES = {f"Game/{folder:03}/{name}": f"{folder}{name}".encode() for folder in range(200) for name in "aB"}
AS_A_MOUNT = {"views": frozenset({"raw", "json"}), "prefetch": True, "cache_size": 150 << 10}


@pytest.fixture
def pak(tmp_path):
    make_pak(tmp_path / "game.pak", FILES)
    return tmp_path / "game.pak"


@pytest.mark.parametrize(("options", "kept"), [(AS_A_MOUNT, 150), ({}, 400)])
def test_files_come_back_as_they_were(pak, options, kept):
    with closing(open_archives([pak], OpenOptions(**options))) as merged:
        inodes = {path: node.inode for path, node in merged.files()}
        assert sum(len(folder.files) for folder in merged.folders) == kept
        for path, data in FILES.items():
            for node in merged.lookup(path), merged.get(path.upper()):
                assert (node.inode, node.read(0, 99)) == (inodes[path], data)


def test_a_warning_is_given_once(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pakfs"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("pakfs"), "propagate", False)
    caplog.set_level(logging.WARNING, "pakfs")
    make_pak(tmp_path / "game.pak", {"Both/n": b"1", "Both/n/m": b"2", **FILES}, "7")
    with closing(open_archives([tmp_path / "game.pak"], OpenOptions(**AS_A_MOUNT))) as merged:
        assert [path for path, _ in merged.files()] == [path for path, _ in merged.files()]
    assert len(caplog.messages) == 1


@pytest.mark.linux
def test_a_folder_of_more_files_than_are_kept_can_be_renamed(pak, tmp_path):
    options = OpenOptions(overlay=os.fspath(tmp_path / "overlay"), writable=True, **AS_A_MOUNT)
    with open_session([pak], options) as session:
        session.tree.rename("Game", "New")
        found = {path: node.read(0, 99) for path, node in session.tree.files()}
    assert found == {path.replace("Game", "New"): data for path, data in FILES.items()}

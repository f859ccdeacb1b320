"""Views in a folder that the overlay spells in another case than the archives do."""

import os

import pytest

from pakfs.assets.views.kinds import DECODE
from pakfs.sources.session import OpenOptions, open_session
from pakfs.tree.decoded import writable
from pakfs.tree.overlay.originals import read_original
from tests.helpers.games import TABLE, make_game, table_files
from tests.helpers.trees import write_tree

pytestmark = pytest.mark.linux


@pytest.fixture(params=["loose asset", "renamed folder"])
def tree(request, tmp_path, monkeypatch):
    monkeypatch.setattr(writable, "_GONE_SECONDS", 60)
    monkeypatch.setattr(writable, "_LINGER_SECONDS", 60)
    (overlay := tmp_path / "mod").mkdir()
    if request.param == "loose asset":
        files = table_files({"Row": {"Value": 5}}, TABLE)
        write_tree(overlay, {path.lower(): data for path, data in files.items()})
    options = OpenOptions(overlay=str(overlay), writable=True, views=DECODE)
    with open_session([str(make_game(tmp_path / "X"))], options) as session:
        if request.param == "renamed folder":
            session.tree.rename("Game/Content", "Game/CONTENT")
        yield session.tree


def test_a_view_is_edited_in_place(tree, tmp_path):
    path, view = tree.find(TABLE + ".json")
    text, reader = view.read(0, view.size), tree.open(path, os.O_RDONLY)
    writer = tree.open(path, os.O_WRONLY)
    writer.write(0, b" ")
    writer.close()
    assert reader.read(0, len(text)) == b" " + text[1:]
    reader.close()
    assert read_original(tmp_path / "mod", path).text == text


def test_a_removed_view_is_gone_for_a_while(tree):
    path, view = tree.find(TABLE + ".json")
    tree.unlink(path)
    assert view.name not in tree.children(tree.lookup(path.rpartition("/")[0]))
    with pytest.raises(FileNotFoundError):
        tree.lookup(path)


def test_a_view_can_be_removed_after_its_asset(tree):
    path = tree.find(TABLE)[0]
    tree.unlink(path)
    tree.unlink(path + ".json")


def test_an_open_knows_the_size_that_a_listing_gave(tree):
    path, view = tree.find(TABLE + ".json")
    assert view.size > 2
    tree.children(tree.lookup(path.rpartition("/")[0]))
    tree.lower.install(path, [b"{}"], 0)  # behind the views, as by hand
    handle = tree.open(path, os.O_RDONLY)
    handle.close()
    assert handle.was_resized

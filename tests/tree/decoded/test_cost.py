"""Pictures are decoded no further than a request needs."""

import os

import pytest

from pakfs.assets.classes.texture.picture import MipPicture
from pakfs.assets.views.kinds import DECODE
from pakfs.keys import KeyRing
from pakfs.sources.session import OpenOptions, open_session
from tests.helpers.games import TEXTURE, make_game
from tests.helpers.maketexture import cooked, files

pytestmark = pytest.mark.linux  # only a mount has a writable tree
SIDE = 4096
VIEW = f"{TEXTURE}.png"


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """A writable tree with a large texture, and the list of the bands that get decoded."""
    game = make_game(
        tmp_path / "X", files(TEXTURE, cooked(TEXTURE, [(SIDE, SIDE, bytes(SIDE**2 // 2))], "PF_DXT1"))
    )
    bands, decode = [], MipPicture.decode
    monkeypatch.setattr(MipPicture, "decode", lambda self, band: bands.append(band) or decode(self, band))
    options = OpenOptions(KeyRing(), overlay=str(tmp_path / "mod"), views=DECODE, writable=True)
    with open_session([str(game)], options) as session:
        yield session.tree, bands


def test_the_first_bytes_of_a_picture_take_one_band(watched):
    tree, bands = watched
    handle = tree.open(VIEW, os.O_RDONLY)
    assert handle.read(0, 128 << 10).startswith(b"\x89PNG") and bands == [range(16)]
    handle.close()


@pytest.mark.parametrize("how", ["open", "truncate", "rename"])
def test_a_large_picture_that_is_overwritten_is_not_decoded(watched, how):
    tree, bands = watched
    if how == "truncate":
        tree.truncate(VIEW, 0)
    elif how == "open":
        tree.open(VIEW, os.O_WRONLY | os.O_TRUNC).close()
    else:
        tree.create("new.png", os.O_WRONLY, 0o644).close()
        tree.rename("new.png", VIEW)
    assert (tree.lookup(VIEW).size, bands) == (0, [])

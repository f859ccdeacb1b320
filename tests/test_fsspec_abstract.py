"""fsspec's own tests. Those of `get` are the ones that apply to a file system that cannot be written."""

import posixpath

import pytest
from fsspec.tests import abstract

from pakfs.fsspec import PakFileSystem
from tests.helpers.makepak import make_pak


class Staged(PakFileSystem):
    """The tests lay out their files through the file system, so this one packs them anew."""

    def __init__(self, pak):
        super().__init__(pak)
        self._pak, self._files = pak, {}

    def pipe_file(self, path, value=b"", **_):
        self.close()
        self._files[path] = value
        make_pak(self._pak, self._files)

    touch = pipe_file

    def mkdir(self, *_, **__):
        """A pak has no empty folders, and each test has a pak of its own."""

    makedirs = rm = mkdir


class TestGet(abstract.AbstractGetTests, abstract.AbstractFixtures):
    @pytest.fixture
    def fs(self, tmp_path_factory):
        return Staged(tmp_path_factory.mktemp("pak") / "a.pak")

    @pytest.fixture
    def fs_path(self):
        return "Game"

    @pytest.fixture
    def fs_join(self):
        return posixpath.join

    @pytest.fixture
    def supports_empty_directories(self):
        return False

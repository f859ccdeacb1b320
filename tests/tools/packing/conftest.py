import pytest

from tests.helpers.releases import FILES
from tests.helpers.trees import write_tree


@pytest.fixture
def cooked(tmp_path):
    return write_tree(tmp_path / "cooked", FILES)


@pytest.fixture
def pak(tmp_path):
    return write_tree(tmp_path / "out", {}) / "Windows.pak"

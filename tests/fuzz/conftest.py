import pytest


@pytest.fixture(autouse=True)
def _without_coverage(no_cover):
    """Tracing makes these tests four times as slow, and a line that a mutation reaches is not yet tested."""

import pytest


@pytest.fixture(autouse=True)
def _without_coverage(request):
    """Tracing makes these tests four times as slow, and a line that a mutation reaches is not yet tested."""
    if not request.config.getoption("no_cov"):  # with --no-cov, the fixture fails
        request.getfixturevalue("no_cover")

"""Fixtures for all tests: isolation from the user's settings, the corpus, and real mounts."""

import functools
import os
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.helpers")

from tests.helpers import corpus as real_archives  # noqa: E402
from tests.helpers.mounts import Mounts  # noqa: E402
from tests.helpers.needs import STRICT, missing, need_fuse  # noqa: E402

_LINUX_FOLDERS = ("desktop", "mount", "release")  # a release's answers were recorded there

settings.register_profile(
    "pakfs",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("pakfs")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "linux: needs FUSE, fork, signals, links, modes, /proc or Unix programs"
    )


def pytest_collection_modifyitems(config, items):
    """Off Linux, leave out the tests that are marked `linux`. One that uses a mount needs no mark."""
    if sys.platform != "linux":
        config.hook.pytest_deselected(items=[item for item in items if _needs_linux(item)])
        items[:] = [item for item in items if not _needs_linux(item)]


def _needs_linux(item):
    mounts = {"mount", "libfuse"} & set(item.fixturenames)
    return mounts or item.path.parent.name in _LINUX_FOLDERS or item.get_closest_marker("linux")


def pytest_sessionstart(session):
    # Tests parametrized over the manifest would skip without ever asking for the fixture.
    if STRICT and not real_archives.PRESENT:
        raise pytest.UsageError(f"PAKFS_TEST_STRICT=1 requires the corpus at {real_archives.CORPUS}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """xdist crashes on a report with a lone surrogate, as in the log of a test of bad file names."""
    report = yield
    report.sections = [(title, text.encode(errors="replace").decode()) for title, text in report.sections]
    return report


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def home(homes, monkeypatch):
    """An empty home folder, so that no test sees the user's keys or changes their files."""
    folder = Path(tempfile.mkdtemp(dir=homes))  # `mktemp` would list thousands of folders each time
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / ".config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / ".local/share"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / ".cache"))
    for name in ("PAKFS_AES_KEY", "FUSE_LIBRARY_NAME", "FUSE_LIBRARY_PATH", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture(scope="session")
def corpus():
    """The folder of real archives."""
    if not real_archives.PRESENT:
        missing("the corpus (../shared/corpus)")
    return real_archives.CORPUS


@pytest.fixture(params=[2, 3], ids=["libfuse2", "libfuse3"])
def libfuse(request):
    need_fuse(request.param)
    return request.param


@pytest.fixture
def mount(request, tmp_path_factory):
    """`mount(*sources_and_flags, libfuse=None)` returns the mounted folder; see `Mounts`."""
    need_fuse()
    # The watchdog comes just before pytest-timeout's alarm.
    mounts = Mounts(tmp_path_factory.mktemp("mounts"), seconds=0.9 * _time_limit(request))
    yield mounts
    mounts.close()


@pytest.fixture
def follow(home, mount, monkeypatch):
    """`follow(page, *headings)` types shell examples, in a home folder that has the game they speak of."""
    from tests.helpers import games, makepak, maketexture, manual

    makepak.make_pak(home / "game.pak", manual.GAME, method="Zlib")
    games.make_game(home / "Games/X", manual.GAME)
    (home / "sword.png").write_bytes(maketexture.png_of(manual.PAINTED))
    monkeypatch.chdir(home)
    monkeypatch.setenv("EDITOR", "sed -i s/100/999/")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    return functools.partial(manual.type_lines, mount)


def _time_limit(request):
    marker = request.node.get_closest_marker("timeout")
    if marker and marker.args and marker.args[0]:
        return float(marker.args[0])
    return float(request.config.getoption("timeout") or request.config.getini("timeout"))

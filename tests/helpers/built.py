"""Build paks through the command line, and read them back."""

import repak

import pakfs
from tests.helpers.cli import invoke
from tests.helpers.corpus import PRESENT
from tests.helpers.judges import container_problems
from tests.helpers.makepak import KEY


def build(source, pak, *flags):
    """Build a pak that must succeed and pass `pakfs verify`, and return the build's result."""
    result = invoke("build", source, pak, *flags)
    assert result.code == 0, result.err
    verified = invoke("verify", pak, "-a", KEY.hex())
    assert verified.code == 0, verified.out + verified.err
    if ".utoc and .ucas" in result.out:
        assert_sound(pak.with_suffix(".utoc"))
    return result


def assert_sound(utoc):
    """Ask the independent judge of containers, where ../shared has it."""
    if PRESENT:
        assert container_problems(utoc) == []


def refused(source, pak, *flags, code=2):
    """Run a build that must fail in one line and leave the output's folder as it was; return that line."""
    before = {path: path.stat().st_mtime_ns for path in pak.parent.iterdir() if path.is_file()}
    result = invoke("build", source, pak, *flags)
    assert result.code == code, result.err
    assert {path: path.stat().st_mtime_ns for path in pak.parent.iterdir() if path.is_file()} == before
    [line] = [line for line in result.err.splitlines() if line.startswith("error: ")]
    return line


def contents(*sources, **options):
    with pakfs.open(sources, KEY, strict=True, **options) as game:
        return {path: game.read_bytes(path) for path in game.glob()}


def facts(pak):
    with pakfs.open(pak, KEY) as game:
        return game.archives[0]


def read_with_repak(pak):
    with repak.PakBuilder().key(KEY).reader(pak) as reader:
        return {name: reader.get(name) for name in reader.entries()}

"""What binding.py assumes of fusepy's and mfusepy's private parts. A new release of either may break it."""

import contextlib
import subprocess
import sys
from types import SimpleNamespace

import pytest

import pakfs
from pakfs.mount import binding
from pakfs.mount.operations import Operations
from tests.helpers.needs import need_fuse
from tests.helpers.overlays import make_game
from tests.helpers.samples import merged_of

# Each binding loads its libfuse on import, so each is examined in a process of its own.
PROBE = """
import inspect, sys
from pakfs.mount import binding, libfuse
major, module = libfuse.load_binding(int(sys.argv[1]))
mixin = binding._Libfuse3 if major == 3 else binding._Libfuse2
ours = {"prepare", "_log_once", "_list", "_set_times"}
for name, function in inspect.getmembers(mixin, inspect.isfunction):
    if name not in ours:
        theirs = inspect.signature(getattr(module.FUSE, name)).parameters.values()
        if not any(one.kind is one.VAR_POSITIONAL for one in theirs):
            assert len(theirs) == len(inspect.signature(function).parameters), name
        print(name)
source = inspect.getsource(module.FUSE.__init__)
assert "self._wrapper" in source and "self._normalize_fuse_options" in source
fields = {field[0] for field in module.c_stat._fields_}
assert {"st_ino", "st_blocks", "st_atimespec", "st_mtimespec", "st_ctimespec"} <= fields
"""


@pytest.mark.parametrize(("major", "own"), [(2, "readdir"), (3, "rename_fuse_3")])
def test_each_override_replaces_a_method_that_the_library_has(major, own):
    need_fuse(major)
    done = subprocess.run(
        [sys.executable, "-c", PROBE, str(major)], capture_output=True, text=True, timeout=60
    )
    assert done.returncode == 0, done.stderr
    assert {"_wrapper", "fgetattr", "read", own} <= set(done.stdout.split())


@pytest.mark.parametrize(("version", "field"), [(b"3.14.0", "cache_readdir"), (b"3.14.1", "noflush")])
def test_the_bit_that_one_release_moved_is_found(version, field):
    assert binding._cache_readdir_field(SimpleNamespace(fuse_pkgversion=lambda: version)) == field


@pytest.mark.parametrize("can_skip_opens", [True, False])
def test_opens_are_skipped_only_if_the_kernel_offers_that(tmp_path, can_skip_opens):
    with pakfs.open(make_game(tmp_path)) as game:
        operations = Operations(merged_of(game), None, {}, lambda: None, sees_opens=False)
        operations.init(can_skip_opens)
        info = SimpleNamespace(flags=0, fh=0)
        with pytest.raises(OSError, match="not implemented") if can_skip_opens else contextlib.nullcontext():
            operations.open("/Readme.txt", info)
        assert operations.read("/Readme.txt", 99, 0, info) == b"read me"

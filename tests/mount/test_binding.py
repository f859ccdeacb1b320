"""What binding.py assumes of fusepy's and mfusepy's private parts. A new release of either may break it."""

import subprocess
import sys

import pytest

from tests.helpers.needs import need_fuse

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

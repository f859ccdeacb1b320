"""What a test does when the machine lacks something: skip, or fail under PAKFS_TEST_STRICT=1."""

import ctypes.util
import functools
import os
import shutil

import pytest

STRICT = os.environ.get("PAKFS_TEST_STRICT") == "1"


def missing(what):
    if STRICT:
        pytest.fail(f"{what} is missing, and PAKFS_TEST_STRICT=1 requires it", pytrace=False)
    pytest.skip(f"{what} is missing")


def need_program(name):
    """Return the path of a program on PATH."""
    return shutil.which(name) or missing(f"the program {name}")


def fusermount():
    return shutil.which("fusermount3") or shutil.which("fusermount")


@functools.cache
def has_libfuse(major):
    return ctypes.util.find_library({2: "fuse", 3: "fuse3"}[major]) is not None


@functools.cache
def _fuse_device_opens():
    # A container can show the device and still forbid opening it.
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError:
        return False
    return True


def need_fuse(libfuse=None):
    """Go on only if this machine can mount, with the given libfuse or with either."""
    if not _fuse_device_opens():
        missing("a usable /dev/fuse")
    if not fusermount():
        missing("fusermount")
    if not any(map(has_libfuse, [libfuse] if libfuse else [3, 2])):
        missing(f"libfuse {libfuse or '2 or 3'}")

"""Unmount: a live mount, or one whose daemon is gone."""

import contextlib
import ctypes
import errno
import glob
import os
import shlex
import subprocess
import time

from pakfs.mount import mount_points
from pakfs.mount.libfuse import find_fusermount
from pakfs.sources.kinds import read_live_mount
from pakfs.support.errors import UnsupportedError

_MNT_DETACH = 2
_DAEMON_EXIT_SECONDS = 5
_MOST_NAMED = 5


def is_stale(path: str) -> bool:
    """Tell whether a mount's daemon is gone. Unlike `stat`, `statvfs` is never answered from a cache."""
    try:
        os.statvfs(path)
    except OSError as error:
        return error.errno in (errno.ENOTCONN, errno.ECONNABORTED)
    return False


def unmount(directory: str, lazy: bool = False) -> None:
    path = mount_points.resolve(directory)
    kind = mount_points.mounts().get(path)
    if kind is None:
        os.stat(directory)
        raise OSError(
            errno.EINVAL, "nothing is mounted there; `findmnt -t fuse.pakfs` lists the mounts", directory
        )
    if kind != mount_points.TYPE:
        raise OSError(errno.EINVAL, f"this is a mount of {kind}, not of pakfs; use `umount`", directory)
    lazy = lazy or is_stale(path)
    daemon = None if lazy else _daemon_of(path)
    _detach(path, lazy)
    # The daemon may still hold the overlay's lock, and has the folder to remove.
    deadline = time.monotonic() + _DAEMON_EXIT_SECONDS
    while daemon and os.path.exists(f"/proc/{daemon}/exe") and time.monotonic() < deadline:
        time.sleep(0.005)
    mount_points.remove_if_marked(path)


def _daemon_of(path: str) -> int | None:
    with contextlib.suppress(OSError, UnsupportedError):
        if live := read_live_mount(path):
            return live.pid
    return None


def _detach(path: str, lazy: bool) -> None:
    if not os.geteuid():
        if not ctypes.CDLL(None, use_errno=True).umount2(os.fsencode(path), _MNT_DETACH * lazy):
            return
        code = ctypes.get_errno()
        complaint = os.strerror(code)
        busy = code == errno.EBUSY
    else:
        fusermount = find_fusermount()
        if not fusermount:
            raise OSError(errno.ENOPKG, "fusermount3 was not found; install the fuse3 package")
        command = [fusermount, "-uz" if lazy else "-u", "--", path]
        done = subprocess.run(command, capture_output=True, env={"LC_ALL": "C"}, check=False)
        if not done.returncode:
            return
        complaint = done.stderr.decode(errors="replace").strip()
        busy = "busy" in complaint.rpartition(":")[2]
    if busy:
        users = _users(path)
        who = ", ".join(users[:_MOST_NAMED]) + (" and others" if len(users) > _MOST_NAMED else "")
        complaint = (
            f"the mount is busy, in use by {who or 'some program'}; close its files and leave its folders,"
            f" or run `pakfs unmount --lazy {shlex.quote(path)}`"
        )
    raise OSError(errno.EBUSY if busy else errno.EPERM, complaint, path)


def _users(path: str) -> list[str]:
    """Name the processes that have a file open or their working directory under a path."""
    users = []
    for process in glob.glob("/proc/[0-9]*"):
        for link in [f"{process}/cwd", *glob.glob(f"{process}/fd/*")]:
            with contextlib.suppress(OSError):
                if mount_points.is_within(os.readlink(link), path) and process != f"/proc/{os.getpid()}":
                    with open(f"{process}/comm", errors="replace") as name:
                        users.append(f"{name.read().strip()} (pid {os.path.basename(process)})")
                    break
    return users

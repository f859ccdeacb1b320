"""Real mounts for tests, each served by its own daemon and always taken down again."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

from tests.helpers.cli import invoke, run
from tests.helpers.needs import fusermount, need_fuse


def is_mounted(path):
    """Ask the mount table, which answers even when the mount's daemon is dead or stuck."""
    lines = Path("/proc/self/mounts").read_bytes().splitlines()
    points = (
        re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split(b" ")[1]) for line in lines
    )
    return os.fsencode(os.path.abspath(path)) in points


def wait_until(condition, seconds=10):
    """Poll `condition`, and return whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def processes_with(argument):
    """{pid: parent's pid} of the live processes that have exactly this argument."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            if os.fsencode(argument) in Path("/proc", pid, "cmdline").read_bytes().split(b"\0"):
                found[int(pid)] = int(Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[1])
    return found


class Mounts:
    """The `mount` fixture: call it with sources and flags, and get the mounted folder."""

    def __init__(self, folder, seconds):
        self._folder = folder
        self._log_files = []  # Each is unique, so it also marks its daemon's command line.
        self._log_file_of = {}
        self._stderr = {}
        # A process that waits on a stuck daemon ignores pytest's alarm; only the daemon's death frees it.
        self._watchdog = threading.Timer(seconds, self._kill_daemons)
        self._watchdog.daemon = True
        self._watchdog.start()

    def __call__(self, *sources_and_flags, libfuse=None, at=None, **options):
        """Mount at a new folder, or at `at`. Other options are those of `cli.run`."""
        path, result = self.attempt(*sources_and_flags, libfuse=libfuse, at=at, **options)
        assert result.code == 0, f"pakfs mount ended with {result.code}: {result.err}"
        assert is_mounted(path), f"pakfs mount returned before {path} was mounted"
        return path

    def attempt(self, *sources_and_flags, libfuse=None, at=None, **options):
        """Try a mount that may fail, and return (folder, result)."""
        need_fuse(libfuse)
        number = len(self._log_files)
        log_file = self._folder / f"{number}.log"
        if at is None:
            at = self._folder / f"mnt{number}"
            at.mkdir()
        path = Path(os.path.abspath(Path(options.get("cwd", "."), at)))
        self._log_files.append(log_file)
        self._log_file_of[path] = log_file
        binding = ["--libfuse", libfuse] if libfuse else []
        result = run("mount", "--log-file", log_file, *binding, *sources_and_flags, at, **options)
        self._stderr[path] = result.err
        return path, result

    def log(self, path):
        """What the daemon has logged so far."""
        log_file = self._log_file_of[path]
        return log_file.read_text(errors="replace") if log_file.exists() else ""

    def stderr(self, path):
        """What `pakfs mount` printed before it returned."""
        return self._stderr[path]

    def pid(self, path):
        """The daemon's process id."""
        processes = processes_with(self._log_file_of[path])
        daemons = [pid for pid, parent in processes.items() if parent not in processes]
        assert len(daemons) == 1, f"expected one daemon for {path}, found {daemons}"
        return daemons[0]

    def unmount(self, path):
        """Run `pakfs unmount`, wait for the daemon to end, and return the command's result."""
        result = invoke("unmount", path)
        assert result.code == 0, result.err
        assert not is_mounted(path)
        assert wait_until(lambda: not processes_with(self._log_file_of[path])), "the daemon lives on"
        return result

    def close(self):
        for path in reversed(self._log_file_of):
            if is_mounted(path):
                subprocess.run([fusermount(), "-u", "-z", path], capture_output=True, timeout=30)
        # A file that the test left open keeps a lazily unmounted daemon alive.
        if not wait_until(lambda: not self._daemons(), seconds=2):
            self._kill_daemons()
        self._watchdog.cancel()

    def _daemons(self):
        return [pid for log_file in self._log_files for pid in processes_with(log_file)]

    def _kill_daemons(self):
        for pid in self._daemons():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

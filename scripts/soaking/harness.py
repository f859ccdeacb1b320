"""What the checks share: verdicts, mounts that always end, a small disk, and a process's counters."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.helpers.mounts import Mounts

MIB = 1 << 20
_SPARE_SECONDS = 90


class Failure(Exception):
    """pakfs did not keep a promise."""


class Unavailable(Exception):
    """This machine cannot run the check."""


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failure(complaint)


@contextlib.contextmanager
def mounts(folder: Path, seconds: float = 0) -> Iterator[Mounts]:
    """Give the tests' mount maker, which kills a daemon that lives much longer than `seconds`."""
    with contextlib.closing(Mounts(folder, seconds + _SPARE_SECONDS)) as mount:
        try:
            yield mount
        except AssertionError as error:
            raise Failure(str(error)) from None


@contextlib.contextmanager
def small_disk(folder: Path, size: int) -> Iterator[Path]:
    disk = folder / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "pakfs-soak", str(disk)]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        raise Unavailable("mounting a small tmpfs needs root")
    try:
        yield disk
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def counter(pid: int, file: str, name: str) -> int:
    """Return a number from /proc/PID/status or /proc/PID/io; 0 if the process is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/{file}").read_text().splitlines():
            if line.startswith(f"{name}:"):
                return int(line.split()[1])
    return 0


def session_members(leader: int) -> list[int]:
    """Return the live processes in a daemon's session, and their children."""
    parents, members = {}, []
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            state, parent, _, session = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z":
                parents[pid] = int(parent)
                members += [pid] * (int(session) == leader)
    return [pid for pid, parent in parents.items() if pid in members or parent in members]


def is_alive(pid: int) -> bool:
    return counter(pid, "status", "VmRSS") > 0  # a zombie has none

"""Run and time whole processes, and read a running one's counters."""

import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Command = list[str | Path]

PAKFS = Path(sys.executable).with_name("pakfs")
PAKFS_BUILD = Path(sys.executable).with_name("pakfs-build")
# The C locale keeps grep at its fastest, so that it hides as little of the file system as it can.
_ENVIRONMENT = os.environ | {"LC_ALL": "C", "PYTHONPATH": ""}


class BenchError(Exception):
    """A row that cannot be measured, or whose output is wrong."""


@dataclass(frozen=True)
class Finished:
    seconds: float
    output: bytes
    peak_bytes: int = 0


@contextmanager
def using(checkout: Path) -> Iterator[None]:
    """Have the commands run the pakfs of a checkout, compiled as an installed one is."""
    compileall.compile_dir(checkout / "pakfs", quiet=1)
    before, _ENVIRONMENT["PYTHONPATH"] = _ENVIRONMENT["PYTHONPATH"], str(checkout)
    try:
        yield
    finally:
        _ENVIRONMENT["PYTHONPATH"] = before


def program(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-P", Path(__file__).parent / "programs" / f"{name}.py", *arguments]


def run(command: Command, cwd: Path | None = None, *, discard: bool = False) -> Finished:
    # Files rather than pipes: a daemon that inherits a pipe would keep us waiting for its end.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        code = subprocess.call(
            command,
            cwd=cwd,
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if discard else output,
            stderr=errors,
        )
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if code:
            message = errors.read().decode(errors="replace").strip()[-500:]
            raise BenchError(f"{' '.join(map(str, command))} ended with {code}: {message}")
        return Finished(seconds, output.read())


def run_with_memory(command: Command) -> Finished:
    """Through GNU time, because a direct child would inherit this process's own peak."""
    with tempfile.NamedTemporaryFile() as report:
        done = run(["/usr/bin/time", "--format=%M", "--output", report.name, *command])
        return Finished(done.seconds, done.output, int(report.read()) * 1024)


def _counter(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    if not found:
        raise BenchError(f"this kernel reports no {name}")
    return int(found[1])


def peak_bytes(pid: int) -> int:
    return _counter(pid, "status", "VmHWM") * 1024


def resident_bytes(pid: int) -> int:
    return _counter(pid, "status", "VmRSS") * 1024


def bytes_read(pid: int) -> int:
    return _counter(pid, "io", "rchar")


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

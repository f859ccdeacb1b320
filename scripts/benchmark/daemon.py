"""What a mount's daemon costs besides throughput: latency under load, memory, idle CPU, wasted reads."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmark import asset_work, mounts, work
from benchmark.content import LARGE_FILE, MIB
from benchmark.data import Dataset
from benchmark.processes import Command, bytes_read, cpu_seconds, peak_bytes, resident_bytes, run
from benchmark.table import Figures

IDLE_SECONDS = 5
_CACHE_MIB = 128
_SLACK_MIB = 64
VIEWS_CACHE_MIB = 32  # small, so that it is full long before half of the views are read


def ls_during(command: Command, flags: tuple[str, ...], small: Dataset, large: Dataset) -> Figures:
    """Time `ls -l` when idle and while `command` runs; each folder once, so the kernel cannot answer."""
    folders = sorted(path.relative_to(small.tree()) for path in small.tree().glob("Game/Content/*/*"))
    with mounts.pakfs_on(small.pak(), large.pak(), flags=flags) as mount, ThreadPoolExecutor(1) as thread:

        def ls(folder: Path) -> float:
            done = run(["ls", "-l", mount.path / folder])
            names = [line.split()[-1].decode() for line in done.output.splitlines()[1:]]
            work.check(names, sorted(os.listdir(small.tree() / folder)), "ls")
            return done.seconds

        idle = [ls(folders.pop()) for _ in range(min(40, len(folders) // 2))]
        load = thread.submit(run, command, mount.path, discard=True)
        busy = [ls(folders.pop())]
        while folders and not load.done():
            time.sleep(0.01)
            busy.append(ls(folders.pop()))
        load.result()
    return {
        "median": statistics.median(busy),
        "worst": max(busy),
        "idle median": statistics.median(idle),
        "idle worst": max(idle),
    }


def idle_cpu(dataset: Dataset) -> Figures:
    with mounts.pakfs(dataset) as mount:
        work.GREP.checked_seconds(mount.path, dataset)  # Starts whatever threads the daemon has.
        time.sleep(1)
        before = cpu_seconds(mount.pid)
        time.sleep(IDLE_SECONDS)
        return {"time": cpu_seconds(mount.pid) - before}


def random_reader_bytes(dataset: Dataset) -> Figures:
    block_count = (dataset.tree() / LARGE_FILE).stat().st_size / work.BLOCK_SIZE
    needed = work.RANDOM_READ_COUNT * dataset.pak().stat().st_size / block_count
    with mounts.pakfs(dataset) as mount:
        before = bytes_read(mount.pid)
        work.RANDOM_READS.checked_seconds(mount.path, dataset)
        return {"read": bytes_read(mount.pid) - before, "needed": needed}


def views_memory(dataset: Dataset) -> Figures:
    """The daemon's peak halfway through a `grep -r` of JSON views, and at its end."""
    flags = (*asset_work.JSON_VIEW, "--cache-size", f"{VIEWS_CACHE_MIB}M")
    with mounts.pakfs_on(dataset.pak(), flags=flags) as mount, ThreadPoolExecutor(1) as thread:
        pid = mount.pid
        peaks: list[int] = []
        search = thread.submit(run, asset_work.GREP.command, mount.path)
        while not peaks or not search.done():
            time.sleep(0.1)
            peaks.append(peak_bytes(pid))
        found = search.result().output.count(b"\n")
    work.check(found, sum(1 for _ in dataset.tree().rglob("*.uasset")), "grep")
    return {"memory": peaks[-1], "halfway": peaks[len(peaks) // 2]}


def streaming_memory(dataset: Dataset) -> Figures:
    with mounts.pakfs_on(dataset.pak(), flags=("--cache-size", f"{_CACHE_MIB}M")) as mount:
        allowed = resident_bytes(mount.pid) + (_CACHE_MIB + _SLACK_MIB) * MIB
        work.CAT.checked_seconds(mount.path, dataset)
        return {"memory": peak_bytes(mount.pid), "allowed": allowed}

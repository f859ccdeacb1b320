"""Many readers beside writers, and changes by hand: no wrong byte, and a daemon that does not grow."""

import functools
import os
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from soaking import archives
from soaking.clients import Bystander, Reader, Writer
from soaking.harness import MIB, counter, expect, is_alive, mounts, session_members
from tests.helpers.makepak import make_pak
from tests.helpers.mounts import wait_until

_READERS = 32
_WRITERS = 4
_SAMPLE_SECONDS = 0.2
_SETTLES_WITHIN = 120  # a shorter run is mostly warm-up, so its growth is shown but not judged
# What the medians may differ by, since clients and libfuse's threads, of 1 MiB each, come and go.
_SLACK = {"MiB": 8, "threads": 8, "descriptors": 8}
Sample = dict[str, float]


def run(libfuse: int, seconds: int, folder: Path) -> str:
    known = archives.make(folder / "paks")
    writers = [Writer(f"Edits{number}") for number in range(_WRITERS)]
    edited = {path: content for writer in writers for path, content in writer.packed().items()}
    bystander = Bystander()
    make_pak(folder / "paks/Edits.pak", edited | bystander.packed(), method="Zlib")
    arguments = [*known.arguments, "--cache-size", "1M", "--overlay", folder / "overlay"]
    with mounts(folder, seconds) as mount:
        path = mount(*arguments, libfuse=libfuse)
        daemon = mount.pid(path)
        readers = [Reader(path, known.forms, seed) for seed in range(_READERS)]
        steps: list[Callable[[], None]] = [reader.step for reader in readers]
        steps += [functools.partial(writer.step, path) for writer in writers]
        steps.append(functools.partial(bystander.step, path, folder / "overlay"))
        samples = _under_load(steps, seconds, daemon)
        expect(not mount.log(path), f"the daemon logged: {mount.log(path)}")
        sent, processes = counter(daemon, "io", "wchar"), session_members(daemon)
        mount.unmount(path)
        expect(wait_until(lambda: not any(map(is_alive, processes))), "a worker outlived the daemon")
        path = mount(*arguments, libfuse=libfuse)
        for writer in writers:
            writer.check(path)
    checked = sum(reader.bytes_checked for reader in readers)
    reads, edits = [reader.steps for reader in readers], [writer.steps for writer in writers]
    expect(all([*reads, *edits, bystander.steps]), "a client was never served")
    expect(sent > checked / 2, "the kernel's cache answered most reads, and not the daemon")
    return (
        f"{sum(reads):,} reads ({checked / MIB:,.0f} MiB;"
        f" the daemon wrote {sent / MIB:,.0f} MiB) over {', '.join(known.forms)};"
        f" {sum(edits):,} edits, and {bystander.steps:,} by hand;"
        f" {_growth(samples, seconds >= _SETTLES_WITHIN)}"
    )


def _under_load(steps: Sequence[Callable[[], None]], seconds: int, daemon: int) -> list[Sample]:
    stop = threading.Event()

    def repeat(step: Callable[[], None]) -> None:
        try:
            step()  # at least once, however late a busy machine starts this thread
            while not stop.is_set():
                step()
        finally:
            stop.set()

    samples = [_sample(daemon)]
    with ThreadPoolExecutor(len(steps)) as threads:
        try:
            clients = [threads.submit(repeat, step) for step in steps]
            deadline = time.monotonic() + seconds
            while not stop.wait(_SAMPLE_SECONDS) and time.monotonic() < deadline:
                samples.append(_sample(daemon))
        finally:
            stop.set()
    for client in clients:
        client.result()
    return samples


def _sample(daemon: int) -> Sample:
    return {
        "MiB": sum(counter(pid, "status", "VmRSS") for pid in session_members(daemon)) / 1024,
        "threads": counter(daemon, "status", "Threads"),
        "descriptors": len(os.listdir(f"/proc/{daemon}/fd")),
    }


def _growth(samples: list[Sample], judged: bool) -> str:
    """Compare the second fifth of the run with the last; the first is warm-up."""
    fifth = len(samples) // 5
    windows = (samples[fifth : 2 * fifth + 1], samples[-fifth - 1 :])
    medians = {name: [statistics.median(one[name] for one in part) for part in windows] for name in _SLACK}
    figures = ", ".join(f"{early:.4g} -> {late:.4g} {name}" for name, (early, late) in medians.items())
    grew = any(late - early > _SLACK[name] for name, (early, late) in medians.items())
    expect(not (judged and grew), f"the daemon grew: {figures}")
    return figures

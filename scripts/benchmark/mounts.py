"""Fresh mounts of a dataset, by pakfs and by its peers."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmark import data
from benchmark.data import Dataset
from benchmark.processes import PAKFS, BenchError, Command, Finished, run_with_memory
from tests.helpers.mounts import is_mounted, processes_with, wait_until
from tests.helpers.needs import fusermount


@dataclass(frozen=True)
class Mount:
    path: Path
    launch: Finished

    @property
    def pid(self) -> int:
        processes: dict[int, int] = processes_with(self.path)
        return next(pid for pid, parent in processes.items() if parent not in processes)


Mounting = AbstractContextManager[Mount]
Mounter = Callable[[Dataset], Mounting]


def warm(source: Path) -> None:
    """Bring an archive and the files beside it into the page cache, so that no side waits for the disk."""
    for path in (source if source.is_dir() else source.parent).iterdir():
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


@contextmanager
def mounted(command: Command, *sources: Path) -> Iterator[Mount]:
    for source in sources:
        warm(source)
    os.sync()
    path = Path(tempfile.mkdtemp(prefix="pakfs-bench-")).resolve()
    try:
        launch = run_with_memory([*command, *sources, path])
        if not wait_until(lambda: is_mounted(path)):
            raise BenchError(f"{command[0]} mounted nothing")
        yield Mount(path, launch)
    finally:
        subprocess.run([fusermount(), "-u", "-z", path], capture_output=True)
        wait_until(lambda: not processes_with(path))
        if path.exists():
            path.rmdir()


def pakfs_on(*sources: Path, flags: tuple[str | Path, ...] = ()) -> Mounting:
    return mounted([PAKFS, "mount", *flags], *sources)


def pakfs(dataset: Dataset) -> Mounting:
    return pakfs_on(dataset.pak())


def pakfs_aes(dataset: Dataset) -> Mounting:
    return pakfs_on(dataset.aes_pak(), flags=("-a", data.AES_KEY))


def pakfs_iostore(dataset: Dataset) -> Mounting:
    return pakfs_on(dataset.container())


def pakfs_libfuse2(dataset: Dataset) -> Mounting:
    return pakfs_on(dataset.pak(), flags=("--libfuse", "2"))


def pakfs_oodle(dataset: Dataset) -> Mounting:
    return pakfs_on(data.oodle_pak(dataset.store)[0])


@contextmanager
def pakfs_overlay(dataset: Dataset) -> Iterator[Mount]:
    with dataset.store.scratch() as overlay, pakfs_on(dataset.pak(), flags=("--overlay", overlay)) as mount:
        yield mount


def squashfuse(dataset: Dataset) -> Mounting:
    return mounted(["squashfuse_ll"], dataset.squashfs())


def ratarmount(dataset: Dataset) -> Mounting:
    return mounted([*dataset.store.ratarmount(), "--index-file", ":memory:"], dataset.zip())

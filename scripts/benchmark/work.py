"""The timed jobs. Each checks its output against the same job on the plain files, outside the timing."""

import functools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import deflate
from blake3 import blake3

from benchmark import content, data, mounts
from benchmark.content import LARGE_FILE, NEEDLE
from benchmark.data import Dataset, Store
from benchmark.processes import (
    PAKFS,
    PAKFS_BUILD,
    BenchError,
    Command,
    peak_bytes,
    program,
    run,
    run_with_memory,
)
from benchmark.table import Figures

RANDOM_READ_COUNT = 5000
BLOCK_SIZE = 65536


def _digest(path: Path) -> bytes:
    digest = blake3()
    with path.open("rb", buffering=0) as file:
        while piece := file.read(1 << 20):
            digest.update(piece)
    return digest.digest()


def tree_digests(root: Path) -> dict[Path, bytes]:
    files = (path for path in root.rglob("*") if path.is_file() and path.name != ".pakfs.json")
    return {path.relative_to(root): _digest(path) for path in files}


_source_digests = functools.cache(tree_digests)


def check(actual: object, expected: object, what: object) -> None:
    if actual != expected:
        raise BenchError(f"the output of {what} differs from that of the plain files")


@dataclass(frozen=True, eq=False)
class Job:
    """A command that runs in the root of a tree."""

    command: Command
    repeat: int = 1  # Only the last time counts.
    streams: bool = False  # The output is the large file: drop it, and hash the file afterwards.

    def measure(self, root: Path) -> tuple[float, object]:
        for _ in range(self.repeat):
            done = run(self.command, root, discard=self.streams)
        return done.seconds, _digest(root / LARGE_FILE) if self.streams else sorted(done.output.splitlines())

    def checked_seconds(self, root: Path, dataset: Dataset) -> float:
        expected = _expected(self, dataset.tree())
        seconds, output = self.measure(root)
        check(output, expected, self.command[0])
        return seconds


@functools.cache
def _expected(job: Job, tree: Path) -> object:
    return job.measure(tree)[1]


GREP = Job(["grep", "-rl", NEEDLE, "Game"])
SECOND_GREP = Job(GREP.command, repeat=2)
FIND = Job(["find", "Game", "-type", "f", "-printf", r"%s %p\n"])
RG = Job(["rg", "--no-config", "--no-ignore", "--text", "--threads=2", "-l", NEEDLE, "Game"])
CAT = Job(["cat", LARGE_FILE], streams=True)
RANDOM_READS = Job(program("random_reads", LARGE_FILE, str(RANDOM_READ_COUNT)))


def on_mount(mounter: mounts.Mounter, dataset: Dataset, job: Job) -> Figures:
    with mounter(dataset) as mount:
        return {"time": job.checked_seconds(mount.path, dataset)}


def mount_and_grep_chunks(dataset: Dataset) -> Figures:
    with mounts.pakfs_on(dataset.chunk_paks()) as mount:
        return {"time": mount.launch.seconds + GREP.checked_seconds(mount.path, dataset)}


def pakfs_grep(dataset: Dataset) -> Figures:
    mounts.warm(dataset.pak())
    done = run([PAKFS, "grep", "-l", NEEDLE, dataset.pak()])
    check(sorted(done.output.splitlines()), _expected(GREP, dataset.tree()), "pakfs grep")
    return {"time": done.seconds}


Tool = Callable[[Path, Path], Command]


def pakfs_extract(pak: Path, folder: Path) -> Command:
    return [PAKFS, "extract", pak, folder]


def repak_unpack(pak: Path, folder: Path) -> Command:
    return program("repak_peer", "unpack", pak, folder)


def pakfs_build(folder: Path, pak: Path) -> Command:
    return [PAKFS_BUILD, folder, pak]


def repak_pack(folder: Path, pak: Path) -> Command:
    return program("repak_peer", "pack", folder, pak)


def extract(tool: Tool, dataset: Dataset) -> Figures:
    mounts.warm(dataset.pak())
    with dataset.store.scratch() as scratch:
        os.sync()
        done = run(tool(dataset.pak(), scratch / "out"))
        check(tree_digests(scratch / "out"), _source_digests(dataset.tree()), tool.__name__)
    return {"time": done.seconds}


def build(tool: Tool, dataset: Dataset) -> Figures:
    expected = tree_digests(dataset.tree())  # Not cached: reading the input warms it.
    with dataset.store.scratch() as scratch:
        os.sync()
        done = run(tool(dataset.tree(), scratch / "out.pak"))
        run(repak_unpack(scratch / "out.pak", scratch / "out"))
        check(tree_digests(scratch / "out"), expected, tool.__name__)
        return {"time": done.seconds, "size": (scratch / "out.pak").stat().st_size}


def mount_million(store: Store) -> Figures:
    path, expected = content.tiny_file(store.million - 1)
    with mounts.pakfs_on(store.million_pak()) as mount:
        seconds = mount.launch.seconds + run(["ls", mount.path]).seconds
        # The launcher may do some of the work before it forks the daemon.
        memory = max(mount.launch.peak_bytes, peak_bytes(mount.pid))
        check((mount.path / path).read_bytes(), expected, "the mount")
    return {"time": seconds, "memory": memory}


def repak_million(store: Store) -> Figures:
    path, expected = content.tiny_file(store.million - 1)
    mounts.warm(store.million_pak())
    done = run_with_memory(program("repak_peer", "get", store.million_pak(), path))
    check(done.output, expected, "repak")
    return {"time": done.seconds, "memory": done.peak_bytes}


def pakfs_list(pak: Path) -> Command:
    return [PAKFS, "list", pak]


def repak_list(pak: Path) -> Command:
    return program("repak_peer", "list", pak)


@functools.cache
def _tiny_paths(count: int) -> list[bytes]:
    return sorted(content.tiny_file(number)[0].encode() for number in range(count))


def list_million(tool: Callable[[Path], Command], store: Store) -> Figures:
    mounts.warm(store.million_pak())
    done = run_with_memory(tool(store.million_pak()))
    check(sorted(done.output.splitlines()), _tiny_paths(store.million), tool.__name__)
    return {"time": done.seconds, "memory": done.peak_bytes}


def ooz_loop(store: Store) -> Figures:
    """Its output needs no check: the same decoder made the plain file from the same blocks."""
    pak, spans = data.oodle_pak(store)
    mounts.warm(pak)
    return {"time": run(program("ooz_loop", pak, spans), discard=True).seconds}


@functools.cache
def _zlib_blocks(tree: Path) -> list[tuple[bytes, int]]:
    blocks = []
    for path in filter(Path.is_file, tree.rglob("*")):
        with path.open("rb") as file:
            while block := file.read(BLOCK_SIZE):
                blocks.append((bytes(deflate.zlib_compress(block, 6)), len(block)))
    return blocks


def inflate_only(dataset: Dataset) -> Figures:
    """Two threads inflate blocks that are in memory already: the limit for any reader on two cores."""

    def inflate(blocks: list[tuple[bytes, int]]) -> None:
        for block, size in blocks:
            deflate.zlib_decompress(block, size)

    blocks = _zlib_blocks(dataset.tree())
    with ThreadPoolExecutor(2) as threads:
        start = time.perf_counter()
        list(threads.map(inflate, [blocks[0::2], blocks[1::2]]))
        return {"time": time.perf_counter() - start}

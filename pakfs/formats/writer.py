"""What every archive writer takes and gives. A writer fills its targets, and the caller commits them."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Generic, TypeVar

from pakfs import codecs
from pakfs.formats.archive import STORED
from pakfs.formats.content import PIECE_SIZE, Content
from pakfs.support.errors import UsageError
from pakfs.support.processes import Advance, forked_or_threaded_map, in_batches, no_progress
from pakfs.support.threads import ordered_map

NewFile = tuple[str, Content]  # the path is relative to the mount point
File = TypeVar("File", bound=tuple[Any, ...])  # starts as a NewFile does
Packed = TypeVar("Packed")  # a small file, ready for the disk
Part = TypeVar("Part")  # some blocks of a large one
_BLOCK_SIZES = range(1 << 10, (8 << 20) + 1)  # a container has 24 bits for a block's size


@dataclass(slots=True)
class Totals:
    files: int = 0
    deleted: int = 0
    size: int = 0  # of the files
    archive_size: int = 0
    index_sha1: str = ""  # of a pak
    container_id: int = 0


def check_compression(method: str, level: int | None, block_size: int) -> None:
    """Raise UsageError unless a writer can compress in this way."""
    if method != STORED:
        codecs.encoder(method, level)
    elif level is not None:
        raise UsageError("a level was given, but nothing is compressed; drop it, or choose a codec")
    if block_size not in _BLOCK_SIZES:
        raise UsageError(f"cannot write blocks of {block_size} bytes; choose a block size of 1K to 8M")


def is_small(content: Content) -> bool:
    return content.size <= PIECE_SIZE


def run_jobs(jobs: Iterable[Callable[[], Any]]) -> Generator[Any, None, None]:
    yield from ordered_map(operator.call, jobs)


class Pipeline(ABC, Generic[File, Packed, Part]):
    """A writer that uses all cores: processes pack batches of small files, threads the parts of large ones.

    One thread drives it, and files reach the disk in the order given.
    """

    @abstractmethod
    def _pack_small(self, file: File) -> Packed:
        """Pack a small file. This runs in a worker process, so the result is pickled."""

    @abstractmethod
    def _add_small(self, file: File, packed: Packed) -> None: ...

    @abstractmethod
    def _jobs(self, file: File) -> Iterator[Callable[[], Part]]:
        """Read a large file, and yield the work that packs each part of it."""

    @abstractmethod
    def _add_large(self, file: File, parts: Iterable[Part], advance: Advance) -> None: ...

    def add_files(self, files: Sequence[File], advance: Advance = no_progress) -> None:
        content: Callable[[File], Content] = operator.itemgetter(1)
        batches = in_batches(files, lambda file: content(file).size, PIECE_SIZE)
        small_batches = [batch for batch in batches if is_small(content(batch[0]))]
        large = (batch[0] for batch in batches if not is_small(content(batch[0])))
        jobs = (job for file in large for job in chain(self._jobs(file), [lambda: None]))  # None ends a file
        with (
            closing(forked_or_threaded_map(self._pack_batch, small_batches)) as packed,
            closing(run_jobs(jobs)) as parts,
        ):
            small = chain(list(islice(packed, 1)), packed)  # forks now, while no thread is at work
            for batch in batches:
                if is_small(content(batch[0])):
                    for file, result in zip(batch, next(small), strict=True):
                        self._add_small(file, result)
                    advance(sum(content(file).size for file in batch))
                else:
                    self._add_large(batch[0], iter(parts.__next__, None), advance)

    def _pack_batch(self, batch: list[File]) -> Iterator[list[Packed]]:
        yield list(map(self._pack_small, batch))

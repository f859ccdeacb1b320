"""Call a function on many files or assets, on all cores."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from itertools import chain

from pakfs.support.processes import Job, Result, map_files


def map_each(
    function: Callable[[Job], Result], jobs: Iterable[Job], size_of: Callable[[Job], int]
) -> list[Result]:
    """Return the results in order. A worker sends a whole batch at once, so a full pipe does not stall it."""

    def work(batch: list[Job]) -> Iterator[list[Result]]:
        yield list(map(function, batch))

    with closing(map_files(work, jobs, size_of)) as batches:
        return list(chain.from_iterable(batches))

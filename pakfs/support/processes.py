"""Spread work on many small files over all cores. It is mostly Python, so it takes processes."""

import errno
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from typing import BinaryIO, NoReturn, TypeVar

from pakfs.support import tuning
from pakfs.support.threads import pool_size

Job = TypeVar("Job")
Result = TypeVar("Result")
_PIPE_BYTES = 1 << 20
_RESULT, _JOB_DONE, _ERROR = range(3)
ENDING_SIGNALS = {
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
}
_BATCH_BYTES = 2 << 20
_FILE_COST = 8 << 10  # what opening one file is worth in bytes
Advance = Callable[[int], None]  # is told of each amount of bytes done


def no_progress(size: int) -> None:
    """Ignore progress, for a caller that shows none."""


def in_batches(
    files: Iterable[Job], size_of: Callable[[Job], int], most: int = _BATCH_BYTES
) -> list[list[Job]]:
    """Group files, in order, into jobs of about equal work. A file above `most` is a job of its own."""
    batches: list[list[Job]] = []
    load = most
    for file in files:
        if (size := size_of(file)) > most or load >= most:
            batches.append([])
            load = 0
        batches[-1].append(file)
        load += size + _FILE_COST
    return batches


def map_files(
    work: Callable[[list[Job]], Iterable[Result]],
    files: Iterable[Job],
    size_of: Callable[[Job], int],
    advance: Advance = no_progress,
) -> Generator[Result, None, None]:
    """Hand files to `work` in batches, on all cores, and yield its results in order. None is no result."""
    batches = in_batches(files, size_of)
    sizes = (sum(map(size_of, batch)) for batch in batches)
    with closing(forked_map(lambda batch: chain(work(batch), [None]), batches)) as results:
        for result in results:
            if result is None:
                advance(next(sizes))
            else:
                yield result


def forked_map(work: Callable[[Job], Iterable[Result]], jobs: Sequence[Job]) -> Generator[Result, None, None]:
    """Yield all that `work` yields for each job, in order. Only results are pickled.

    A worker waits when its pipe is full, which bounds memory, and ends when the pipe closes.
    Where forking is missing or unsafe, the jobs run in this process.
    """
    count = min(pool_size(), len(jobs))
    if count < 2 or sys.platform != "linux":
        for job in jobs:
            yield from work(job)
        return
    workers: list[tuple[int, BinaryIO]] = []
    try:
        for number in range(count):
            with _signals_held():
                workers.append(_start(work, jobs[number::count], [pipe for _, pipe in workers]))
        for number in range(len(jobs)):
            yield from _results(workers[number % count][1])
    finally:
        with _signals_held():  # so that none is left running
            for pid, pipe in workers:
                os.kill(pid, signal.SIGTERM)
                pipe.close()
        for pid, _ in workers:
            os.waitpid(pid, 0)


@contextmanager
def _signals_held() -> Iterator[None]:
    """Block the ending signals. One just after a fork would unwind the parent's stack in the child."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(
    work: Callable[[Job], Iterable[Result]], jobs: Sequence[Job], others: list[BinaryIO]
) -> tuple[int, BinaryIO]:
    reader, writer = os.pipe()
    _widen(writer)
    # Our only other threads are those of the pool, which are idle here and are replaced in the child.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()
    if not pid:
        _work_through(work, jobs, writer, [reader, *(pipe.fileno() for pipe in others)])
    os.close(writer)
    return pid, open(reader, "rb")


def _widen(pipe: int) -> None:
    """Enlarge a pipe, so that a worker can start its next job while the parent reads another's."""
    import fcntl

    with suppress(OSError):
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _work_through(
    work: Callable[[Job], Iterable[Result]], jobs: Sequence[Job], writer: int, unused: list[int]
) -> NoReturn:
    try:
        # The parent passes Ctrl-C and a hangup on as SIGTERM, which unwinds so that `work` can clean up.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, _unwind)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, ENDING_SIGNALS)
        tuning.after_fork()
        for descriptor in unused:
            os.close(descriptor)
        with open(writer, "wb") as pipe:
            try:
                for job in jobs:
                    for result in work(job):
                        pickle.dump((_RESULT, result), pipe)
                    pickle.dump((_JOB_DONE, None), pipe)
                    pipe.flush()
            except Exception as error:
                pickle.dump((_ERROR, error), pipe)
    finally:
        os._exit(0)


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _results(pipe: BinaryIO) -> Iterator[Result]:
    while True:
        try:
            kind, value = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            raise OSError(errno.EIO, "a worker process was killed; is the machine out of memory?") from None
        if kind == _ERROR:
            raise value
        if kind == _JOB_DONE:
            return
        yield value

"""Spread work on many small files over all cores. It is mostly Python, so it takes processes if it can."""

import errno
import os
import pickle
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain
from queue import Empty, Queue
from typing import IO, Any, BinaryIO, NoReturn, TypeVar

from pakfs.support import tuning
from pakfs.support.threads import pool_size

Job = TypeVar("Job")
Result = TypeVar("Result")
CAN_FORK = sys.platform == "linux"  # on macOS the system's libraries may crash after a fork
_PIPE_BYTES = 1 << 20
_RESULTS_AHEAD = 8  # of each thread
_RESULT, _JOB_DONE, _ERROR = range(3)
ENDING_SIGNALS = {
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
}
_BATCH_BYTES = 2 << 20
_FILE_COST = 8 << 10  # what opening one file is worth in bytes
Advance = Callable[[int], None]  # is told of each amount of bytes done
# A function that spreads jobs over the cores, such as `forked_map`.
Spread = Callable[[Callable[[Any], Iterable[Any]], Sequence[Any]], Generator[Any, None, None]]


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
    spread: Spread | None = None,
) -> Generator[Result, None, None]:
    """Hand files to `work` in batches, on all cores, and yield its results in order.

    `work` must not yield None, which marks the end of a batch.
    """
    batches = in_batches(files, size_of)
    sizes = (sum(map(size_of, batch)) for batch in batches)
    with closing((spread or forked_map)(partial(_with_end, work), batches)) as results:
        for result in results:
            if result is None:
                advance(next(sizes))
            else:
                yield result


def map_each(
    function: Callable[[Job], Result], jobs: Iterable[Job], size_of: Callable[[Job], int]
) -> list[Result]:
    """Call a function on each job, on all cores. A batch is sent whole, so no full pipe stalls a worker."""

    def work(batch: list[Job]) -> Iterator[list[Result]]:
        yield list(map(function, batch))

    with closing(map_files(work, jobs, size_of)) as batches:
        return list(chain.from_iterable(batches))


def _with_end(work: Callable[[Job], Iterable[Result]], job: Job) -> Iterator[Result | None]:
    return chain(work(job), [None])


def forked_or_threaded_map(
    work: Callable[[Job], Iterable[Result]], jobs: Sequence[Job]
) -> Generator[Result, None, None]:
    """Like `forked_map`, but with threads where there is no fork. For work that mostly releases the GIL."""
    count = min(pool_size(), len(jobs))
    if CAN_FORK or count < 2:
        return forked_map(work, jobs)
    return in_turns(lambda number: map(work, jobs[number::count]), count, len(jobs))


def in_turns(
    results_of: Callable[[int], Iterable[Iterable[Result]]], count: int, job_count: int
) -> Generator[Result, None, None]:
    """Run `results_of` each number in a thread, and yield the results of one job of each thread in turn."""
    queues: list[Queue[tuple[int, Any]]] = [Queue(_RESULTS_AHEAD) for _ in range(count)]
    is_over = False

    def fill(number: int) -> None:
        try:
            for message in _messages(results_of(number)):
                if is_over:
                    return
                queues[number].put(message)
        except Exception as error:
            queues[number].put((_ERROR, error))

    threads = [threading.Thread(target=fill, args=(number,), daemon=True) for number in range(count)]
    try:
        for thread in threads:
            thread.start()
        for number in range(job_count):
            yield from _of_one_job(partial(_take, queues[number % count]))
    finally:
        is_over = True
        for thread, queue in zip(threads, queues, strict=True):
            while thread.is_alive():
                with suppress(Empty):
                    queue.get(timeout=0.01)


def _take(queue: "Queue[tuple[int, Any]]") -> tuple[int, Any]:
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)  # on Windows, Ctrl-C ends no wait


def forked_map(work: Callable[[Job], Iterable[Result]], jobs: Sequence[Job]) -> Generator[Result, None, None]:
    """Yield all that `work` yields for each job, in order. Only results are pickled.

    A worker waits when its pipe is full, which bounds memory, and ends when the pipe closes.
    Where forking is missing or unsafe, the jobs run in this process.
    """
    count = min(pool_size(), len(jobs))
    if count < 2 or not CAN_FORK:
        for job in jobs:
            yield from work(job)
        return
    workers: list[tuple[int, BinaryIO]] = []
    try:
        for number in range(count):
            with _signals_held():
                workers.append(_start(work, jobs[number::count], [pipe for _, pipe in workers]))
        for number in range(len(jobs)):
            yield from receive_results(workers[number % count][1])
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
            send_results(work, jobs, pipe)
    finally:
        os._exit(0)


def _unwind(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _messages(jobs: Iterable[Iterable[Result]]) -> Iterator[tuple[int, Any]]:
    for results in jobs:
        yield from ((_RESULT, result) for result in results)
        yield _JOB_DONE, None


def send_results(work: Callable[[Job], Iterable[Result]], jobs: Iterable[Job], pipe: IO[bytes]) -> None:
    """Do a worker's jobs, and write their results or the first error."""
    try:
        for message in _messages(map(work, jobs)):
            pickle.dump(message, pipe)
            if message[0] == _JOB_DONE:
                pipe.flush()
    except Exception as error:
        pickle.dump((_ERROR, error), pipe)
        pipe.flush()


def receive_results(pipe: IO[bytes]) -> Iterator[Any]:
    """Yield the results of a worker's next job."""
    try:
        yield from _of_one_job(partial(pickle.load, pipe))
    except (EOFError, pickle.UnpicklingError):
        raise OSError(errno.EIO, "a worker process was killed; is the machine out of memory?") from None


def _of_one_job(receive: Callable[[], tuple[int, Any]]) -> Iterator[Any]:
    while (message := receive())[0] == _RESULT:
        yield message[1]
    if message[0] == _ERROR:
        raise message[1]

"""Work on a game's files on all cores where there is no safe fork, as on Windows and macOS.

Each worker is a new Python that opens the sources again. It gets the work, the options and the keys through a
pipe, and files by their paths.
"""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING, Any

from pakfs.support.errors import log
from pakfs.support.processes import Result, in_turns, receive_results, send_results
from pakfs.tree.base import FileAtPath

if TYPE_CHECKING:
    from pakfs.sources.session import Session

Work = Callable[[list[FileAtPath]], Iterable[Result]]
_SESSION = "session"
_CLEAN_UP_SECONDS = 2
_START = "import sys; sys.path[:] = sys.argv[1:]; from pakfs.sources.spawning import serve; serve()"


def spawned_map(
    session: "Session", work: Work[Result], jobs: Sequence[list[FileAtPath]], count: int
) -> Generator[Result, None, None]:
    """Yield all that `work` yields for each job, in order. `work` is pickled, and may hold the session."""
    said: set[str] = set()
    with ExitStack() as stack:
        workers = [stack.enter_context(_Worker()) for _ in range(count)]

        def results(number: int) -> Iterator[Iterator[Any]]:
            own = [[path for path, _ in job] for job in jobs[number::count]]
            replies = workers[number].start(session, work, own)
            return (receive_results(replies) for _ in own)

        for result in stack.enter_context(closing(in_turns(results, count, len(jobs)))):
            if not isinstance(result, logging.LogRecord):
                yield result
            elif result.msg not in said:
                said.add(result.msg)
                log.log(result.levelno, "%s", result.msg)


class _Worker(subprocess.Popen[bytes]):
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _START, *sys.path]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)

    def start(self, session: "Session", work: Work[Result], jobs: list[list[str]]) -> IO[bytes]:
        """Hand over the jobs, and return the pipe of their results."""
        assert self.stdin and self.stdout
        with suppress(OSError):  # reading the results tells that it is gone
            pickle.dump((session.folders, session.options), self.stdin)
            pickler = pickle.Pickler(self.stdin)
            pickler.persistent_id = lambda value: _SESSION if value is session else None  # type: ignore[method-assign]
            pickler.dump((work, jobs))
            self.stdin.flush()
        return self.stdout

    def __exit__(self, *_: object) -> None:
        """Close its pipes, so that it stops after the job in hand. Killing it could leave half a file."""
        for pipe in filter(None, (self.stdin, self.stdout)):
            with suppress(OSError):
                pipe.close()
        try:
            self.wait(_CLEAN_UP_SECONDS)
        except subprocess.TimeoutExpired:
            self.kill()
            self.wait()


def serve() -> None:
    """Be a worker: read the jobs from stdin, and write their results and warnings to stdout."""
    from pakfs.sources.session import open_session

    requests = sys.stdin.buffer
    warnings: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.disable()  # the parent has said all that opening has to say
    session = open_session(*pickle.load(requests))
    session.prepare_workers()
    unpickler = pickle.Unpickler(requests)
    unpickler.persistent_load = lambda _: session  # type: ignore[method-assign]
    work, jobs = unpickler.load()
    logging.disable(logging.NOTSET)
    log.handlers, log.propagate = [QueueHandler(warnings)], False

    def run(paths: list[str]) -> Iterator[Any]:
        yield from work([session.any_file(path) for path in paths])
        while not warnings.empty():
            yield warnings.get()

    send_results(run, jobs, sys.stdout.buffer)
    os._exit(0)

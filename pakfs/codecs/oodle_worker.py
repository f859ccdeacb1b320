"""One Oodle worker process, as its parent sees it. `oodle_script` describes what they say to each other."""

import contextlib
import io
import os
import select
import subprocess
import sys

from pakfs.codecs import Batch, oodle_script
from pakfs.codecs.oodle_script import HEADER, PIPE_BYTES, READY, SIZES

START_SECONDS = 30.0
BASE_SECONDS = 5.0
SLOWEST_BYTES_PER_SECOND = 4 << 20
_MOST_BUFFERS = 512  # in one readv; the system's limit is 1024

_SCRIPT = os.path.abspath(oodle_script.__file__)


class WorkerDiedError(Exception):
    """The process ended before it had answered."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class WorkerStuckError(Exception):
    """The process did not answer in time."""


def _environment() -> dict[str, str]:
    environment = dict(os.environ)
    environment.pop("PAKFS_AES_KEY", None)
    # An empty or relative entry would stand for the working folder.
    folders = environment.pop("PYTHONPATH", "").split(os.pathsep)
    if absolute := [folder for folder in folders if os.path.isabs(folder)]:
        environment["PYTHONPATH"] = os.pathsep.join(absolute)
    return environment


def _pipe() -> tuple[io.FileIO, io.FileIO]:
    reading, writing = os.pipe()
    return io.FileIO(reading, "r"), io.FileIO(writing, "w")


def _enlarge(pipe: io.FileIO) -> None:
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):  # past the user's quota; a small pipe is only slower
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)


class Worker:
    """Serves one caller at a time. After any exception from `decode`, it can only be stopped."""

    def __init__(self) -> None:
        self.has_started = False
        with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
            their_requests, self._requests = _pipe()
            ours.enter_context(self._requests)
            # While we hold the reading end too, writing to a dead worker raises no SIGPIPE.
            (theirs if sys.platform == "win32" else ours).enter_context(their_requests)
            self._replies, their_replies = _pipe()
            ours.enter_context(self._replies)
            theirs.enter_context(their_replies)
            their_lifeline, lifeline = _pipe()
            ours.enter_context(lifeline)
            theirs.enter_context(their_lifeline)
            if sys.platform != "win32":
                for pipe in (self._requests, self._replies):
                    os.set_blocking(pipe.fileno(), False)
                    _enlarge(pipe)
            self._process = subprocess.Popen(
                [sys.executable, "-P", _SCRIPT],
                stdin=their_requests,
                stdout=their_replies,
                stderr=their_lifeline,
                cwd=os.path.abspath(os.sep),
                env=_environment(),
                start_new_session=True,
            )
            self._pipes = ours.pop_all()

    def decode(self, batch: Batch) -> list[bytearray]:
        """Decode blocks, none of which is empty."""
        if not self.has_started:
            self._receive([bytearray(len(READY))], START_SECONDS)
            self.has_started = True
        seconds = BASE_SECONDS + sum(size for _, size in batch) / SLOWEST_BYTES_PER_SECOND
        sizes = [SIZES.pack(len(stored), size) for stored, size in batch]
        request = [HEADER.pack(len(batch), seconds), *sizes, *(stored for stored, _ in batch)]
        self._send(b"".join(request), seconds)
        blocks = [bytearray(size) for _, size in batch]
        self._receive(blocks, seconds)
        return blocks

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._pipes.close()

    def disown(self) -> None:
        """In a forked child: let go of the process, which still serves the parent."""
        self._pipes.close()
        self._process.returncode = 0  # or Popen warns that it is still running

    def _send(self, request: bytes, seconds: float) -> None:
        rest = memoryview(request)
        while rest:
            try:
                count = self._requests.write(rest)
            except OSError:
                raise self._death() from None
            rest = rest[count or 0 :]
            if rest:
                self._wait(seconds, sending=True)

    def _receive(self, blocks: list[bytearray], seconds: float) -> None:
        unfilled = [memoryview(block) for block in blocks]
        first = 0
        while first < len(unfilled):
            self._wait(seconds, sending=False)
            if sys.platform == "win32":
                count = self._replies.readinto(unfilled[first])
            else:
                count = os.readv(self._replies.fileno(), unfilled[first : first + _MOST_BUFFERS])
            if not count:
                raise self._death()
            while count and count >= len(unfilled[first]):
                count -= len(unfilled[first])
                first += 1
            if count:
                unfilled[first] = unfilled[first][count:]

    def _wait(self, seconds: float, *, sending: bool) -> None:
        if sys.platform == "win32":
            return  # pipes block there, and the worker keeps the deadline itself
        poller = select.poll()
        poller.register(self._replies, select.POLLIN)
        if sending:
            poller.register(self._requests, select.POLLOUT)
        events = dict(poller.poll(seconds * 1000))
        if not events:
            raise WorkerStuckError
        if sending and self._replies.fileno() in events:
            raise self._death()

    def _death(self) -> Exception:
        try:
            return WorkerDiedError(self._process.wait(BASE_SECONDS))
        except subprocess.TimeoutExpired:
            return WorkerStuckError()

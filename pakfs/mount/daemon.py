"""Go to the background, but let the command return only once the mount answers or has failed."""

import contextlib
import os
import sys
from collections.abc import Callable

_PIPE_BYTES = 1 << 16


def fork() -> int | Callable[[], None]:
    """Fork. The parent waits, and gets the exit code for the command.

    The child gets a function to call once it is ready. Until then it is an ordinary foreground
    process, so its errors and its exit code are the command's, and Ctrl-C stops it.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    reader, writer = os.pipe()
    if child := os.fork():
        os.close(writer)
        with open(reader, "rb", buffering=0) as pipe:
            if pipe.read(1):
                return 0
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return code if code >= 0 else 128 - code
    os.close(reader)
    inherited = _inherited_descriptors()
    null = os.open(os.devnull, os.O_RDWR)

    def detach() -> None:
        try:
            os.setsid()
            # A caller that reads a pipe of ours to its end would wait for as long as the mount lives.
            for descriptor in (0, 1, 2, *inherited):
                if descriptor < os.sysconf("SC_OPEN_MAX"):  # a source may be named by its number
                    os.dup2(null, descriptor, inheritable=descriptor < 3)
                else:
                    os.close(descriptor)
            os.close(null)
        finally:
            with contextlib.suppress(BrokenPipeError):
                os.write(writer, b"!")
            os.close(writer)

    return detach


def _inherited_descriptors() -> list[int]:
    descriptors = []
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            if int(name) > 2 and os.get_inheritable(int(name)):
                descriptors.append(int(name))
    return descriptors


class CapturedStderr:
    """Holds what libfuse and fusermount print while mounting, so that it can become one line."""

    def __init__(self) -> None:
        self._saved: int | None = os.dup(2)
        self._reader, writer = os.pipe()
        os.set_blocking(self._reader, False)  # with `-o auto_unmount`, fusermount keeps the pipe open
        os.dup2(writer, 2)
        os.close(writer)

    def release(self) -> str:
        if self._saved is None:
            return ""
        os.dup2(self._saved, 2)
        os.close(self._saved)
        self._saved = None
        with open(self._reader, "rb", buffering=0) as pipe:
            return "; ".join((pipe.read(_PIPE_BYTES) or b"").decode(errors="replace").strip().splitlines())

"""Ctrl-C, SIGTERM and a closed terminal unwind the program, so that it removes its temporary files."""

import signal
import sys
import time

from pakfs.support.processes import ENDING_SIGNALS

_CLEAN_UP_SECONDS = 2.0  # a later signal interrupts again, for a clean-up that hangs


class _Handler:
    def __init__(self) -> None:
        self._deaf_until = 0.0

    def interrupt(self, *_: object) -> None:
        if time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + _CLEAN_UP_SECONDS
            raise KeyboardInterrupt

    def swallowed(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Let the next signal count if Python dropped this one's exception inside a finalizer."""
        if unraisable.exc_type is KeyboardInterrupt:
            self._deaf_until = 0.0
        else:
            sys.__unraisablehook__(unraisable)


def install() -> None:
    handler = _Handler()
    sys.unraisablehook = handler.swallowed
    for number in ENDING_SIGNALS:
        if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            signal.signal(number, handler.interrupt)


def release_hangup() -> None:
    """Remove the SIGHUP handler, as libfuse unmounts on that signal only if it has none."""
    if callable(signal.getsignal(signal.SIGHUP)):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

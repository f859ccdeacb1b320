"""A progress bar for long work, if stderr is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from pakfs.cli import messages
from pakfs.support.errors import log
from pakfs.support.progress import showers

if TYPE_CHECKING:
    from rich.progress import Progress

_SHOWS_AFTER = 0.5
_REDRAWS_AFTER = 0.1


class Bar:
    """A progress bar, which is called with each amount of bytes done."""

    def __init__(self, label: str, total: Callable[[], int], wanted: bool) -> None:
        self._label = label
        self._total = cache(total)
        self._wanted = wanted
        self._drawn: Progress | None = None
        self._done = 0
        self._due = time.monotonic() + _SHOWS_AFTER

    def __call__(self, size: int) -> None:
        self._done += size
        if self._wanted and time.monotonic() >= self._due:
            self._drawn = self._drawn or _start(self._label, self._total(), self._done)
            self._drawn.update(self._drawn.task_ids[0], completed=self._done, refresh=True)
            self._due = time.monotonic() + _REDRAWS_AFTER

    def hide(self) -> None:
        """Make way for results. The bar comes back once they pause."""
        drawn, self._drawn = self._drawn, None
        self._due = time.monotonic() + _SHOWS_AFTER
        if drawn:
            drawn.stop()


@contextmanager
def progress(label: str, total: Callable[[], int], wanted: bool = True) -> Iterator[Bar]:
    """Show a bar while the block runs. `total` is called only if the bar shows."""
    bar = Bar(label, total, wanted and sys.stderr.isatty() and log.isEnabledFor(messages.NOTICE))
    try:
        yield bar
    finally:
        bar.hide()


@contextmanager
def inner_progress() -> Iterator[None]:
    """Show a bar for each long task inside the block. Of those in forked workers, one shows at a time."""
    if not sys.stderr.isatty():
        yield
        return
    from multiprocessing import Lock

    terminal = Lock()

    @contextmanager
    def show(label: str, total: int) -> Iterator[Bar]:
        is_ours = terminal.acquire(block=False)
        try:
            with progress(label, lambda: total, is_ours) as bar:
                yield bar
        finally:
            if is_ours:
                terminal.release()

    showers.append(show)
    try:
        yield
    finally:
        showers.remove(show)


def _start(label: str, total: int, done: int) -> "Progress":
    from rich import progress as bars
    from rich.console import Console

    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn(binary_units=True),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
        console=Console(file=sys.stderr),
        auto_refresh=False,  # a drawing thread would not be safe beside forked workers
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(messages.printable(label), total=total, completed=done)
    bar.start()
    return bar

"""A progress bar for long work, if stderr is a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pakfs.cli import messages

if TYPE_CHECKING:
    from rich.progress import Progress

_SHOWS_AFTER = 0.5
_REDRAWS_AFTER = 0.1


@contextmanager
def progress(label: str, total: Callable[[], int]) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each amount of bytes done. `total` is asked only if the bar shows."""
    if not sys.stderr.isatty() or not messages.log.isEnabledFor(messages.NOTICE):
        yield lambda size: None
        return
    bar: Progress | None = None
    done = 0
    due = time.monotonic() + _SHOWS_AFTER

    def advance(size: int) -> None:
        nonlocal bar, done, due
        done += size
        if time.monotonic() >= due:
            bar = bar or _start(label, total())
            bar.update(bar.task_ids[0], completed=done, refresh=True)
            due = time.monotonic() + _REDRAWS_AFTER

    try:
        yield advance
    finally:
        if bar:
            bar.stop()


def _start(label: str, total: int) -> "Progress":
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
    bar.add_task(messages.printable(label), total=total)
    bar.start()
    return bar

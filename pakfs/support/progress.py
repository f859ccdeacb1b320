"""Long work deep inside a command, for which a front end may show a progress bar."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from pakfs.support.processes import Advance, no_progress

Shower = Callable[[str, int], AbstractContextManager[Advance]]
showers: list[Shower] = []  # the last one counts


def task(label: str, total: int) -> AbstractContextManager[Advance]:
    """Begin some work of `total` bytes, and give what is to be told of each amount done."""
    return showers[-1](label, total) if showers else nullcontext(no_progress)

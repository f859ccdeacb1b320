"""Let whoever asked for a long piece of work stop it, through any number of layers."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


def checkpoint() -> None:
    """Raise if the work is to stop. Call it where giving up does no harm."""
    if check := _check.get():
        check()


@contextlib.contextmanager
def checked_by(check: Callable[[], None] | None) -> Iterator[None]:
    """Have each checkpoint of this thread call `check`."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)

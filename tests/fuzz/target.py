"""The form of a fuzz target."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass
class Target:
    """`run` takes any bytes and tells whether they were accepted. Whatever it raises is a fault in pakfs."""

    run: Callable[[bytes], bool]
    make_seeds: Callable[[], Iterable[bytes]]
    rounds: int = 400  # mutations in the tests; fewer where each is slow

    @functools.cached_property
    def seeds(self):
        """Small inputs that are accepted."""
        return list(self.make_seeds())

"""Releases of the engine (`FEngineVersion`, without the patch number)."""

import re
from typing import NamedTuple

from pakfs.support.errors import UsageError


class Engine(NamedTuple):
    """A release. It compares in order, also with a plain tuple: `engine >= (5, 3)`."""

    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


RELEASES = (
    *(Engine(4, minor) for minor in range(28)),
    *(Engine(5, minor) for minor in range(9)),
    Engine(6, 0),
)


def parse_engine(text: str) -> Engine:
    """Parse a release: `5.3`, and also `5.3.2`, `UE5.3` and FModel's `GAME_UE5_3`."""
    match = re.fullmatch(r"(?:game_)?(?:ue ?)?([0-9])[._]([0-9]{1,2})(?:\.[0-9]+)?", text.strip().lower())
    if not match or (engine := Engine(int(match[1]), int(match[2]))) not in RELEASES:
        raise UsageError(
            f"{text}: not an engine release that pakfs knows; give 4.0 to 4.27, 5.0 to 5.8 or 6.0"
        )
    return engine

"""Match paths against globs: `*`, `?`, `[]` and `**`, without regard to ASCII case."""

import fnmatch
import re
from collections.abc import Callable, Iterable

from pakfs.unreal.paths import fold

PathTest = Callable[[str], bool]
_NameTest = Callable[[str], object]


def matcher(globs: Iterable[str]) -> PathTest:
    """Return a test for paths that match any of the globs. With no glob, every path passes."""
    tests = [_compile(glob) for glob in globs]
    if not tests:
        return lambda path: True

    def matches(path: str) -> bool:
        names = fold(path).split("/")
        return any(_match(levels, names) for levels in tests)

    return matches


def _compile(glob: str) -> list[_NameTest | None]:
    """Return a test for each level; None stands for `**`."""
    glob = fold(glob).replace("\\", "/")
    if glob and "/" not in glob:
        glob = "**/" + glob
    elif glob.endswith("/"):
        glob += "**"
    parts = [part for part in glob.split("/") if part not in ("", ".")]
    if parts[-1:] == ["**"]:
        parts.append("*")
    levels: list[_NameTest | None] = []
    for part in parts:
        if part.startswith("**"):  # `Game/**.ini` reads as `Game/**/*.ini`
            levels.append(None)
        if part != "**":
            levels.append(re.compile(fnmatch.translate(part.replace("[^", "[!"))).match)
    return levels


def _match(levels: list[_NameTest | None], names: list[str]) -> bool:
    last = levels[-1] if levels else None
    if last is None or not last(names[-1]):
        return False
    # The set of depths reached so far keeps several `**` from costing exponential time.
    reached = {0}
    for test in levels:
        if test is None:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {depth + 1 for depth in reached if depth < len(names) and test(names[depth])}
        if not reached:
            return False
    return len(names) in reached

"""Names for archives in text that people read."""

import os
from collections import Counter
from collections.abc import Iterable


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Return for each path its shortest ending that no other has: mostly the file's name alone."""
    full = {path: tuple(os.path.abspath(path).split(os.sep)) for path in paths}
    endings = Counter(names[start:] for names in set(full.values()) for start in range(len(names)))

    def shortest(names: tuple[str, ...]) -> str:
        starts = reversed(range(len(names)))
        return os.sep.join(next((names[at:] for at in starts if endings[names[at:]] == 1), names))

    return {path: shortest(names) for path, names in full.items()}

"""The one walk of a folder on disk. Links are followed, except into a loop."""

import os
from collections import deque
from collections.abc import Callable, Iterator

from pakfs.support.errors import log
from pakfs.support.long_paths import reachable
from pakfs.unreal.paths import join


def walk(
    top: str,
    start: str = "",
    skip: Callable[[str, os.DirEntry[str]], bool] = lambda path, entry: False,
    on_error: Callable[[OSError], None] | None = None,
    once: bool = False,
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield all that is no folder, with its path, which begins with `start`.

    `on_error` is told of a subfolder that cannot be listed, which is otherwise raised.
    With `once`, a folder that several links lead to is entered only once.
    """
    seen = set()
    pending = deque([(start, top, os.path.realpath(top), tuple[str, ...]())])
    while pending:
        folder, on_disk, real, links_from = pending.popleft()
        if once and real in seen:
            continue
        seen.add(real)
        try:
            with os.scandir(reachable(on_disk)) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            if on_error is None or on_disk == top:
                raise
            on_error(error)
            continue
        for entry in entries:
            if skip(path := join(folder, entry.name), entry):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.appendleft((path, entry.path, os.path.join(real, entry.name), links_from))
            elif not (entry.is_symlink() and os.path.isdir(entry)):
                yield path, entry
            elif not once and _is_above(os.path.realpath(entry), real, *links_from):
                log.warning("%s: the link leads to a folder above it (left out)", entry.path)
            else:  # last, so that a folder is known by its real place if it has one here
                pending.append((path, entry.path, os.path.realpath(entry), (*links_from, real)))


def _is_above(target: str, *folders: str) -> bool:
    return any(os.path.join(folder, "").startswith(os.path.join(target, "")) for folder in folders)

"""Find the `.usmap` that the user means."""

import errno
import os
from collections.abc import Iterable

from pakfs.sources.walk import walk
from pakfs.support.errors import UnsupportedError, log
from pakfs.unreal.paths import fold

_MAGIC = b"\xc4\x30"


def check_mappings(path: str) -> str:
    """Refuse at once a file that plainly holds no mappings. Return its absolute path."""
    if not os.path.isfile(path):
        raise FileNotFoundError(errno.ENOENT, "no such file; --mappings takes a .usmap", path)
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise UnsupportedError(
                f"{path}: not a .usmap; --mappings takes the file that UE4SS or Dumper-7 dumps"
            )
    return os.path.abspath(path)


def find_mappings(sources: Iterable[str]) -> str | None:
    """Return the only `.usmap` in the folders among the sources; one at their top beats those below."""
    candidates = {
        os.path.realpath(entry): "/" in path
        for folder in filter(os.path.isdir, sources)
        for path, entry in walk(folder, on_error=lambda error: None, once=True)
        if fold(entry.name).endswith(".usmap") and entry.is_file()
    }
    paths = sorted(path for path, is_below in candidates.items() if not is_below) or sorted(candidates)
    if len(paths) > 1:
        log.warning("there are several mappings, such as %s and %s; choose one with --mappings", *paths[:2])
    return paths[0] if len(paths) == 1 else None

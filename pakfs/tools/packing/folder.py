"""The files of a folder on disk. Links are followed, except into a loop."""

import errno
import logging
import os
import stat
from collections.abc import Iterator

from pakfs.tools.packing.exclude import Excluder
from pakfs.tree.overlay.listing import is_device_whiteout
from pakfs.unreal.paths import join

_log = logging.getLogger("pakfs")
_Place = tuple[int, int]


def list_folder(top: str, excluder: Excluder, start: str = "") -> Iterator[tuple[str, str, os.stat_result]]:
    """Yield each file's path, which begins with `start`, its place on disk, and its status."""
    names = os.path.realpath(top).split(os.sep)
    ancestors = (os.sep.join(names[:depth]) + os.sep for depth in range(1, len(names) + 1))
    pending = [(start, top, frozenset(_place(os.stat(folder)) for folder in ancestors))]
    while pending:
        folder, on_disk, above = pending.pop()
        with os.scandir(on_disk) as entries:
            for entry in entries:
                path = join(folder, entry.name)
                is_dir = entry.is_dir(follow_symlinks=False)
                if excluder.by_user(path) or excluder.is_litter(path, entry.name, is_dir):
                    continue
                status = _follow(entry)
                if status is None:
                    _log.warning("%s: the link leads nowhere (left out)", entry.path)
                elif stat.S_ISREG(status.st_mode):
                    if not excluder.is_output(path, status):
                        yield path, entry.path, status
                elif is_device_whiteout(status):
                    excluder.name_marker(path)
                elif not stat.S_ISDIR(status.st_mode):
                    _log.warning("%s: a pak cannot hold a FIFO, socket or device (left out)", entry.path)
                elif not is_dir and _place(status) in above:
                    _log.warning("%s: the link leads to a folder above it (left out)", entry.path)
                else:
                    pending.append((path, entry.path, above | {_place(status)}))


def _place(status: os.stat_result) -> _Place:
    return status.st_dev, status.st_ino


def _follow(entry: os.DirEntry[str]) -> os.stat_result | None:
    try:
        return entry.stat()
    except OSError as error:
        if entry.is_symlink() and error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            return None
        raise

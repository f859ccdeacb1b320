"""Folders as {path: bytes}."""

import os
from pathlib import Path


def write_tree(folder, files):
    """Create `folder` with these files, and return it."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(data)
    return folder


def read_tree(folder):
    """Every file under `folder`. A folder that cannot be listed raises; it is not passed over."""
    files = {}
    for parent, _, names in os.walk(folder, onerror=_raise):
        for name in names:
            path = Path(parent, name)
            files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def _raise(error):
    raise error

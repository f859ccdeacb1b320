"""Containers whose chunk ids follow from paths, as a game's do, so that several can lie together."""

import hashlib
from pathlib import PurePosixPath

from tests.helpers.makepak import make_pak
from tests.helpers.maketoc import make_container

_TYPES = {".uasset": 1, ".umap": 1, ".ubulk": 2}


def id_of(path):
    path = PurePosixPath(path.lower())
    owner = hashlib.sha256(str(path.with_suffix("")).encode()).digest()[:8]
    return owner + bytes([0, 0, 0, _TYPES.get(path.suffix, 9)])


def make_mod(path, files=(), pathless=(), ids=(), stub=True, **options):
    """`pathless` gives contents by the path whose id they have; `ids`, for a file, the path of its id."""
    files, pathless, ids = dict(files), dict(pathless), dict(ids)
    options.setdefault("container_id", int.from_bytes(id_of(str(path))[:7]))
    toc = make_container(path, files, pathless=list(pathless.values()), indexed=bool(files), **options)
    with toc.path.open("r+b") as out:
        out.seek(toc.sections["ids"].start)
        out.write(b"".join(id_of(ids.get(name, name)) for name in [*files, *pathless]))
    if stub:
        make_pak(toc.path.with_suffix(".pak"), {})
    return toc.path

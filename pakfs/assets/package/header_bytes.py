"""Read a package's header bytes, and search them for a class without parsing."""

import functools
from collections.abc import Iterable

from pakfs.assets.package.legacy_summary import WHAT, read_preamble
from pakfs.assets.package.limits import MAX_HEADER_BYTES, cut_short, damaged
from pakfs.assets.package.script_objects import class_path
from pakfs.assets.package.zen_header import zen_header_size
from pakfs.assets.source import Asset, Blob
from pakfs.support.errors import CorruptError, PakError
from pakfs.unreal.binary import U64, Reader, pack_string
from pakfs.unreal.hashes import script_object_id
from pakfs.unreal.packages import MAGIC

_FIRST_READ = 16 << 10  # holds most headers, and the start of any
_SMALLEST_SUMMARY = 189


def read_header_bytes(file: Blob) -> bytes:
    data = file.read(0, min(file.size, _FIRST_READ))
    if not data.startswith(MAGIC):
        size = zen_header_size(data)
    elif len(data) < _SMALLEST_SUMMARY:
        raise CorruptError(f"the package is cut short: it has only {len(data)} bytes; copy it again")
    else:
        size = read_preamble(Reader(data, WHAT)).header_size
    if not 0 < size <= MAX_HEADER_BYTES:
        raise damaged(f"claims a header of {size} bytes, where the limit is {MAX_HEADER_BYTES}")
    if size > file.size:
        raise cut_short(file.size, size)
    return data[:size] if size <= len(data) else data + file.read(len(data), size - len(data))


def may_have_class(asset: Asset, class_names: Iterable[str]) -> bool:
    """Tell quickly whether to load a package in search of an export of one of these C++ classes.

    False is certain, and is also the answer for a file that is no package. True is not: a package may
    only refer to the class. A name is bare (`Texture2D`) or a path (`/Script/Engine.Texture2D`).
    """
    try:
        header = read_header_bytes(asset.header)
    except PakError:
        return False
    names, ids = _needles(tuple(class_names))
    return any(map(header.__contains__, names if header.startswith(MAGIC) else ids))


@functools.lru_cache(maxsize=32)
def _needles(class_names: tuple[str, ...]) -> tuple[list[bytes], list[bytes]]:
    paths = [class_path(name) for name in class_names]
    names = [pack_string(path.rpartition(".")[2]) for path in paths]
    return names, [U64.pack(script_object_id(path)) for path in paths]

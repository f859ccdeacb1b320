"""The table of compression methods. A codec's library is imported when it is first used."""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pakfs.support.errors import UnsupportedError, UsageError

Buffer = bytes | bytearray | memoryview
Batch = Sequence[tuple[Buffer, int]]
Decoder = Callable[[Batch], list[bytes | bytearray]]
Encoder = Callable[[Buffer], bytes | bytearray]

LZ4_FRAME_MAGIC = b"\x04\x22\x4d\x18"


class _Codec(NamedTuple):
    module: str  # has `make_decoder(method)` and, where there are levels, `make_encoder(method, level)`
    levels: range = range(0)
    default_level: int = 0


_CODECS = {
    # A mod is built many times a day, so the default is libdeflate's fastest level.
    "Zlib": _Codec("inflate", range(13), 1),
    "Gzip": _Codec("inflate", range(13), 1),
    "Zstd": _Codec("zstd_lz4", range(1, 23), 3),
    "LZ4": _Codec("zstd_lz4", range(1, 13), 1),
    "Oodle": _Codec("oodle"),
}
WRITABLE_METHODS = tuple(name for name, codec in _CODECS.items() if codec.levels)
_SPELLINGS = {name.lower(): name for name in _CODECS} | {"xb1zlib": "Zlib", "xboxonegdkzlib": "Zlib"}


def canonical(name: str) -> str:
    """Return the table's spelling of a method's name, or an unknown name as it is."""
    return _SPELLINGS.get(name.lower(), name)


def is_available(method: str) -> bool:
    """Tell whether blocks of this method can be decoded here, without importing its library."""
    if method == "Oodle":
        return importlib.util.find_spec("ooz") is not None
    return method in _CODECS


@functools.cache
def decoder(method: str) -> Decoder:
    """Return a thread-safe function that decodes a batch of (stored block, exact output size).

    It never produces more than the given size, and raises CorruptError unless it gets exactly that.
    """
    if method not in _CODECS:
        raise UnsupportedError(f"compressed with {method}, a codec that pakfs does not read")
    module = importlib.import_module(f"{__name__}.{_CODECS[method].module}")
    decode: Decoder = module.make_decoder(method)
    return decode


def encoder(method: str, level: int | None = None) -> Encoder:
    """Return a thread-safe, deterministic function that compresses one block."""
    codec = _CODECS.get(method)
    if codec is None or not codec.levels:
        writable = ", ".join(map(str.lower, WRITABLE_METHODS))
        raise UsageError(f"pakfs cannot write {method}; choose one of {writable}")
    if level is None:
        level = codec.default_level
    if level not in codec.levels:
        raise UsageError(f"{method} has no level {level}; choose {codec.levels[0]} to {codec.levels[-1]}")
    module = importlib.import_module(f"{__name__}.{codec.module}")
    encode: Encoder = module.make_encoder(method, level)
    return encode

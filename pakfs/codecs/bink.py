"""Bink Audio, through pyvgmstream in worker processes."""

import importlib.util

from pakfs.codecs.native import NativeDecoder
from pakfs.support.errors import CorruptError


def _undecodable(reason: str = "the file is damaged") -> CorruptError:
    return CorruptError(f"the Bink sound does not decode ({reason})")


_native = NativeDecoder("bink", "the sound is Bink Audio", _undecodable)


def check_installed() -> None:
    if importlib.util.find_spec("pyvgmstream") is None:
        raise _native.missing()


def decode(sound: bytes, size: int) -> bytes:
    """Return exactly `size` bytes of 16-bit samples. The caller has checked the lengths of the packets."""
    return _native.decode([(sound, size)])[0]

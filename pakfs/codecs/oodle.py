"""Oodle, through pyooz in worker processes."""

from functools import partial

from pakfs.codecs import Batch, Decoder, is_available
from pakfs.codecs.bounded import check_size, undecodable
from pakfs.codecs.native import NativeDecoder

_native = NativeDecoder("oodle", "compressed with Oodle", partial(undecodable, "Oodle"))


def make_decoder(method: str) -> Decoder:
    if not is_available(method):
        raise _native.missing()
    return _decode


def _decode(batch: Batch) -> list[bytes | bytearray]:
    for _, size in batch:
        check_size("Oodle", size)
    wanted = [(stored, size) for stored, size in batch if size]
    blocks = iter(_native.decode(wanted) if wanted else ())
    return [next(blocks) if size else b"" for _, size in batch]

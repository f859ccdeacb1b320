"""Zlib and Gzip, through libdeflate."""

import deflate

from pakfs.codecs import Decoder, Encoder
from pakfs.codecs.bounded import batch_decoder


def make_decoder(method: str) -> Decoder:
    decompress = deflate.zlib_decompress if method == "Zlib" else deflate.gzip_decompress
    return batch_decoder(method, decompress, deflate.DeflateError)


def make_encoder(method: str, level: int) -> Encoder:
    compress = deflate.zlib_compress if method == "Zlib" else deflate.gzip_compress
    return lambda block: compress(block, level)

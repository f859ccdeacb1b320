"""Zstd and LZ4, through cramjam. Both decode into a buffer that we size."""

from typing import Literal

import cramjam

from pakfs.codecs import LZ4_FRAME_MAGIC, Buffer, Decoder, Encoder
from pakfs.codecs.bounded import batch_decoder


def _decode_zstd(stored: Buffer, most: int) -> bytearray:
    block = bytearray(most)
    del block[cramjam.zstd.decompress_into(stored, block) :]
    return block


def _decode_lz4(stored: Buffer, most: int) -> bytearray:
    block = bytearray(most)
    # Some mod tools write frames. As a raw block, these bytes would start with a copy from nowhere.
    if stored[:4] == LZ4_FRAME_MAGIC:
        del block[cramjam.lz4.decompress_into(stored, block) :]
    else:
        del block[cramjam.lz4.decompress_block_into(stored, block, output_len=most) :]
    return block


def make_decoder(method: str) -> Decoder:
    decode_block = _decode_zstd if method == "Zstd" else _decode_lz4
    return batch_decoder(method, decode_block, cramjam.DecompressionError)


def make_encoder(method: str, level: int) -> Encoder:
    if method == "Zstd":
        return lambda block: bytes(cramjam.zstd.compress(block, level=level))
    # As in the lz4 command, levels 1 and 2 are the fast compressor.
    mode: Literal["default", "high_compression"] = "high_compression" if level > 2 else "default"
    return lambda block: bytes(
        cramjam.lz4.compress_block(block, mode=mode, compression=level, store_size=False)
    )

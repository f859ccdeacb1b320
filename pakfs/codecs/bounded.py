"""The rule that all codecs share: a block decodes to exactly its expected size, or it is damaged."""

from collections.abc import Callable

from pakfs.codecs import Batch, Buffer, Decoder
from pakfs.support.errors import CorruptError
from pakfs.support.limits import MAX_BLOCK_BYTES


def undecodable(method: str, reason: str = "the archive is damaged") -> CorruptError:
    article = "an" if method in ("LZ4", "Oodle") else "a"
    return CorruptError(f"{article} {method} block does not decode ({reason})")


def check_size(method: str, size: int) -> None:
    if not 0 <= size <= MAX_BLOCK_BYTES:
        raise undecodable(method, f"it claims {size} bytes, and the limit is {MAX_BLOCK_BYTES}")


def batch_decoder(
    method: str, decode_block: Callable[[Buffer, int], bytearray], failure: type[Exception]
) -> Decoder:
    """Build a decoder on `decode_block(stored, most)`, which raises `failure` rather than exceed `most`."""

    def decode(batch: Batch) -> list[bytes | bytearray]:
        blocks: list[bytes | bytearray] = []
        try:
            for stored, size in batch:
                if 0 < size <= MAX_BLOCK_BYTES:
                    block = decode_block(stored, size)
                else:
                    check_size(method, size)
                    # To libdeflate's binding, a bound of 0 means "skip it" or "trust the stream".
                    block = decode_block(stored, 1) if stored else bytearray()
                if len(block) != size:
                    raise undecodable(method, f"it gives {len(block)} bytes instead of {size}")
                blocks.append(block)
        except failure:
            raise undecodable(method) from None
        return blocks

    return decode

"""Real Oodle blocks from the corpus. Nothing free compresses to Oodle, so test archives reuse these."""

import struct

from tests.helpers.corpus import CORPUS

BLOCK_SIZE = 65536
_CONTAINER = "ue5.8/iostore/CUE4ParseFixtures-Minimal-Oodle-Windows"


def full_oodle_blocks():
    """Compressed blocks that each decode to BLOCK_SIZE bytes, for `Blocks`."""
    toc = (CORPUS / f"{_CONTAINER}.utoc").read_bytes()
    data = (CORPUS / f"{_CONTAINER}.ucas").read_bytes()
    chunk_count, block_count = struct.unpack_from("<II", toc, 24)
    seed_count, overflow_count = struct.unpack_from("<I8xI", toc, 84)
    table = 144 + 22 * chunk_count + 4 * (seed_count + overflow_count)
    blocks = []
    for *fields, method in struct.iter_unpack("5s3s3sB", toc[table : table + 12 * block_count]):
        position, stored_size, size = (int.from_bytes(field, "little") for field in fields)
        if method and size == BLOCK_SIZE:
            blocks.append(data[position : position + stored_size])
    return blocks

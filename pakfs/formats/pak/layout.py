"""Where a pak entry's blocks lie."""

from collections.abc import Callable

from pakfs.formats.archive import STORED, Block, HashKind, Layout
from pakfs.formats.pak.entry import PakEntry
from pakfs.keys.cipher import Cipher, counter_block
from pakfs.support.errors import CorruptError
from pakfs.support.limits import MAX_BLOCK_BYTES
from pakfs.support.storage import Storage
from pakfs.unreal.binary import ZERO_HASH

_STORED_BLOCK = 65536  # a stored entry has no blocks of its own


class PakLayout(Layout):
    hash_kinds = (HashKind.SHA1_OF_STORED, HashKind.SHA1)

    def __init__(
        self, storage: Storage, record: PakEntry, method: str, payload: int, cipher: Callable[[], Cipher]
    ) -> None:
        self.record = record
        self.method = method
        self.size = size = record.size
        self.encrypted = record.encrypted
        self.digest = record.digest if record.digest != ZERO_HASH else b""
        self._storage = storage
        self._payload = payload
        self.stored_span = (storage, payload, record.stored_size)
        self.cipher = cipher
        if method == STORED:
            self.block_size = _STORED_BLOCK
            self.count = -(-size // _STORED_BLOCK)
            if size != record.stored_size:
                raise CorruptError("it is not compressed, yet its two sizes differ; the pak is damaged")
            return
        self.count = len(record.lengths)
        # With one block, packers write the block size rounded down, or as 0.
        self.block_size = record.block_size if self.count > 1 else size or 1
        if self.block_size > MAX_BLOCK_BYTES:
            raise CorruptError(
                f"its blocks have {self.block_size} bytes, past the limit of {MAX_BLOCK_BYTES}"
            )
        if not size:
            self.count = 0
            self.block_size = 1
            self.digest = b""
        elif not (self.count - 1) * self.block_size < size <= self.count * self.block_size:
            raise CorruptError(f"its {self.count} blocks cannot hold its {size} bytes; the pak is damaged")

    def blocks(self, first: int, stop: int) -> list[Block]:
        record, block_size = self.record, self.block_size
        run: list[Block] = []
        for number in range(first, stop):
            size = min(block_size, self.size - number * block_size)
            if self.method == STORED:
                position, length = self._payload + number * block_size, size
            else:
                position, length = record.offset + record.starts[number], record.lengths[number]
                # No codec makes data this much longer, and the bound caps what a batch reads.
                if not 0 < length <= 2 * size + 4096:
                    raise CorruptError(f"block {number} has an impossible length; the pak is damaged")
            counter = record.iv and counter_block(record.iv, position - self._payload)
            run.append(Block(self._storage, position, length, size, self.method, counter))
        return run

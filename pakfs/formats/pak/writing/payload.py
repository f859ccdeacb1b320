"""From a file's bytes to those that lie in the pak: compress, pad, encrypt. Safe in any thread."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pakfs import codecs
from pakfs.codecs import Buffer
from pakfs.formats.archive import STORED
from pakfs.formats.content import BLOCK_SIZE, Content, in_chunks
from pakfs.formats.pak.entry import PlainForm, Record, block_starts
from pakfs.formats.pak.writing.settings import Settings
from pakfs.keys.cipher import Cipher
from pakfs.unreal.binary import up16


class Run(NamedTuple):
    """Some neighbouring blocks, ready for the disk, and their lengths without cipher padding."""

    data: Buffer
    lengths: list[int]


def padded(data: Buffer) -> bytes:
    return b"".join((data, bytes(-len(data) % 16)))


class Packer:
    def __init__(self, settings: Settings, cipher: Cipher | None) -> None:
        self.form = PlainForm(settings.version)
        self.method = settings.method_number if settings.method != STORED else 0
        self._cipher = cipher if settings.encrypts_data else None
        if self.method:
            self._encode = codecs.encoder(settings.method, settings.level)

    def whole(self, content: Content) -> tuple[Record, Buffer]:
        """Return the record and payload of a small file. The offset is left for the writer."""
        ready = content.compressed() if self.method else None
        data = None
        if ready is not None:
            run = self._seal([block for blocks in ready for block in blocks])
        else:
            data = b"".join(content.pieces())
            run = self._compress(data) if self.method and data else Run(data, [])
        if not self.shrinks(content.size, run):
            run = self._store(b"".join(content.pieces()) if data is None else data)
        record = self.record(content.size, run.lengths)
        hashed = memoryview(run.data)[: record.stored_size]
        record.digest = hashlib.sha1(hashed, usedforsecurity=False).digest()
        return record, run.data

    def shrinks(self, size: int, run: Run) -> bool:
        return bool(run.lengths) and len(run.data) + self.table_size(len(run.lengths)) < size

    def table_size(self, blocks: int) -> int:
        return self.form.length(self.method, blocks) - self.form.length(0, 0)

    def jobs(self, content: Content, compress: bool) -> Iterator[Callable[[], Run]]:
        """Read a large file, and yield the work that turns each part into a run."""
        ready = content.compressed() if compress else None
        if ready is not None:
            return (partial(self._seal, blocks) for blocks in ready)
        work = self._compress if compress else self._store
        return (partial(work, chunk) for chunk in in_chunks(content.pieces()))

    def record(self, size: int, lengths: Sequence[int]) -> Record:
        """Describe a file by its blocks' lengths; a stored one has none."""
        encrypted = self._cipher is not None
        if not lengths:
            return Record(0, size, size, 0, encrypted, 0, (), ())
        starts = block_starts(self.form.length(self.method, len(lengths)), lengths, encrypted)
        stored_size = sum(map(up16, lengths) if encrypted else lengths)
        return Record(0, stored_size, size, self.method, encrypted, min(size, BLOCK_SIZE), starts, lengths)

    def _compress(self, chunk: Buffer) -> Run:
        memory = memoryview(chunk)
        return self._seal(
            [self._encode(memory[at : at + BLOCK_SIZE]) for at in range(0, len(memory), BLOCK_SIZE)]
        )

    def _seal(self, blocks: list[Buffer]) -> Run:
        lengths = list(map(len, blocks))
        if self._cipher:
            return Run(self._cipher.encrypt(b"".join(map(padded, blocks))), lengths)
        return Run(blocks[0] if len(blocks) == 1 else b"".join(blocks), lengths)

    def _store(self, chunk: Buffer) -> Run:
        return Run(self._cipher.encrypt(padded(chunk)) if self._cipher else chunk, [])

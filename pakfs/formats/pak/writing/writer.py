"""Lay entries, index and footer into a new pak. One thread drives a writer; workers compress and encrypt."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from pakfs import codecs
from pakfs.codecs import Buffer
from pakfs.formats.archive import STORED
from pakfs.formats.content import BLOCK_SIZE, Content, in_blocks, in_pieces
from pakfs.formats.pak.entry import PakEntry, PlainForm, block_starts
from pakfs.formats.pak.footer import Footer, pack_footer
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing.index import NewSingleIndex, NewSplitIndex, padded
from pakfs.formats.pak.writing.settings import Settings, require
from pakfs.formats.writer import NewFile, Pipeline, Totals, run_jobs
from pakfs.keys.cipher import Cipher
from pakfs.support.atomic import Target
from pakfs.support.processes import Advance, no_progress
from pakfs.unreal.binary import up16
from pakfs.unreal.hashes import sha1


class Run(NamedTuple):
    """Some neighbouring blocks, ready for the disk, and their lengths without cipher padding."""

    data: Buffer
    lengths: list[int]


class Packer:
    """Packs files with or without the pak's codec, and with or without its cipher."""

    def __init__(self, settings: Settings, compress: bool, cipher: Cipher | None) -> None:
        self.form = PlainForm(settings.version)
        self.method = settings.method_number if compress and settings.method != STORED else 0
        self.block_size = settings.block_size
        self._cipher = cipher if settings.encrypts_data else None
        if self.method:
            self._encode = codecs.encoder(settings.method, settings.level)

    def whole(self, content: Content) -> tuple[PakEntry, Buffer]:
        """Return the record and payload of a small file. The offset is left for the writer."""
        ready = self._ready_blocks(content) if self.method else None
        data = None
        if ready is not None:
            run = self._seal([block for blocks in ready for block in blocks])
        else:
            data = b"".join(content.pieces())
            run = self._compress(data) if self.method and data else Run(data, [])
        if not run.lengths or not self.shrinks(content.size, len(run.data), len(run.lengths)):
            run = self._store(b"".join(content.pieces()) if data is None else data)
        record = self.record(content.size, run.lengths)
        record.digest = sha1(memoryview(run.data)[: record.stored_size])
        return record, run.data

    def _ready_blocks(self, content: Content) -> Iterator[list[Buffer]] | None:
        return content.compressed() if self.block_size == BLOCK_SIZE else None

    def shrinks(self, size: int, stored_size: int, blocks: int) -> bool:
        """Tell whether a file is smaller in compressed blocks, with their table counted in."""
        return stored_size + self.form.length(self.method, blocks) - self.form.fixed_size < size

    def jobs(self, content: Content, compress: bool) -> Iterator[Callable[[], Run]]:
        """Read a large file, and yield the work that turns each part into a run."""
        ready = self._ready_blocks(content) if compress else None
        if ready is not None:
            return (partial(self._seal, blocks) for blocks in ready)
        work, unit = (self._compress, self.block_size) if compress else (self._store, BLOCK_SIZE)
        return (partial(work, piece) for piece in in_pieces(content.pieces(), unit))

    def record(self, size: int, lengths: Sequence[int]) -> PakEntry:
        """Return the record of a file whose blocks have these lengths; a stored file has none."""
        encrypted = self._cipher is not None
        if not lengths:
            return PakEntry(0, size, size, 0, encrypted, 0, (), ())
        starts = block_starts(self.form.length(self.method, len(lengths)), lengths, encrypted)
        stored_size = sum(map(up16, lengths) if encrypted else lengths)
        block_size = min(size, self.block_size)
        return PakEntry(0, stored_size, size, self.method, encrypted, block_size, starts, lengths)

    def _compress(self, piece: Buffer) -> Run:
        return self._seal(list(map(self._encode, in_blocks(piece, self.block_size))))

    def _seal(self, blocks: list[Buffer]) -> Run:
        lengths = list(map(len, blocks))
        if self._cipher:
            return Run(self._cipher.encrypt(b"".join(map(padded, blocks))), lengths)
        return Run(blocks[0] if len(blocks) == 1 else b"".join(blocks), lengths)

    def _store(self, piece: Buffer) -> Run:
        return Run(self._cipher.encrypt(padded(piece)) if self._cipher else piece, [])


class PakWriter(Pipeline[NewFile, tuple[PakEntry, bytes], Run]):
    """Writes a pak, for a caller that checks paths with `Names`. An entry that fails leaves no trace."""

    def __init__(self, target: Target, mount_point: str, settings: Settings) -> None:
        cipher = Cipher(settings.key.secret) if settings.key else None
        self.totals = Totals()
        self._target = target
        self._settings = settings
        self._form = PlainForm(settings.version)
        self._packers = {
            (compress, encrypt): Packer(settings, compress, cipher if encrypt else None)
            for compress, encrypt in product((True, False), repeat=2)
        }
        self.packer = self._packers[True, True]
        new_index = NewSplitIndex if settings.version >= PakVersion.SPLIT_INDEX else NewSingleIndex
        self._index = new_index(settings.version, mount_point, cipher if settings.encrypts_index else None)
        self._compressed_any = False

    def _packer_for(self, content: Content) -> Packer:
        return self._packers[content.may_compress, content.may_encrypt]

    def _pack_small(self, file: NewFile) -> tuple[PakEntry, bytes]:
        _, content = file
        record, payload = self._packer_for(content).whole(content)
        return record, bytes(payload)

    def _add_small(self, file: NewFile, packed: tuple[PakEntry, bytes]) -> None:
        self.add_packed(file[0], *packed)

    def _jobs(self, file: NewFile) -> Iterator[Callable[[], Run]]:
        _, content = file
        packer = self._packer_for(content)
        return packer.jobs(content, compress=bool(packer.method))

    def add_packed(self, path: str, record: PakEntry, payload: Buffer) -> None:
        """Add what `Packer.whole` returned."""
        record.offset = self._target.position
        self._target.write(self._form.pack(record, local=True))
        self._target.write(payload)
        self._enter(path, record)

    def _add_large(self, file: NewFile, parts: Iterable[Run], advance: Advance) -> None:
        path, content = file
        packer, offset, size = self._packer_for(content), self._target.position, content.size
        blocks = -(-size // packer.block_size) if packer.method else 0
        try:
            record = self._write_runs(packer, offset, size, blocks, parts, advance)
            if blocks and not packer.shrinks(size, record.stored_size, blocks):
                with closing(run_jobs(packer.jobs(content, compress=False))) as stored:
                    record = self._write_runs(packer, offset, size, 0, stored, no_progress)
        except BaseException:
            with suppress(OSError):  # then the target has failed, and takes no more
                self._target.seek(offset)
            raise
        end = self._target.position
        self._target.seek(offset)
        self._target.write(self._form.pack(record, local=True))
        self._target.seek(end)
        self._enter(path, record)

    def _write_runs(
        self, packer: Packer, offset: int, size: int, blocks: int, runs: Iterable[Run], advance: Advance
    ) -> PakEntry:
        """Write a payload, leaving room for its record, whose block table is known only afterwards."""
        self._target.seek(offset + self._form.length(blocks and packer.method, blocks))
        hasher = hashlib.sha1(usedforsecurity=False)
        lengths: list[int] = []
        left = size
        for run in runs:
            done = min(left, len(run.lengths) * packer.block_size if blocks else len(run.data))
            # The hash takes in the padding of compressed blocks, but not that of a stored file.
            hasher.update(run.data if blocks else memoryview(run.data)[:done])
            self._target.write(run.data)
            lengths += run.lengths
            left -= done
            advance(done)
        record = packer.record(size, lengths)
        record.offset, record.digest = offset, hasher.digest()
        return record

    def _enter(self, path: str, record: PakEntry) -> None:
        self._index.add(path, record)
        self._compressed_any |= bool(record.method)
        self.totals.files += 1
        self.totals.size += record.size

    def delete(self, path: str) -> None:
        check_deletion(self._settings, path)
        self._index.add(path, None)
        self.totals.deleted += 1

    def finish(self) -> Totals:
        """Write the index and the footer."""
        settings, offset = self._settings, self._target.position
        regions = self._index.regions(offset)
        for data, _ in regions:
            self._target.write(data)
        primary, digest = regions[0]
        footer = Footer(
            settings.version,
            offset,
            len(primary),
            digest,
            encrypted_index=settings.encrypts_index,
            key_guid=settings.key.guid if settings.key else None,
            methods=(settings.method,) if self._compressed_any else (),
        )
        self._target.write(pack_footer(footer))
        self.totals.archive_size = self._target.position
        self.totals.index_sha1 = digest.hex()
        return self.totals


def check_deletion(settings: Settings, path: str) -> None:
    way_out = "restore the file, or make it empty instead"
    require(settings.version, PakVersion.DELETE_RECORDS, f"the deletion of {path}", way_out)

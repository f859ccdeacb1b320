"""Lay entries, index and footer into a new pak. One thread drives a writer; workers compress and encrypt."""

import hashlib
import operator
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from pakfs import codecs
from pakfs.codecs import Buffer
from pakfs.formats.archive import STORED
from pakfs.formats.content import BLOCK_SIZE, CHUNK_SIZE, Content, in_chunks
from pakfs.formats.pak.entry import PlainForm, Record, block_starts
from pakfs.formats.pak.footer import Footer, pack_footer
from pakfs.formats.pak.version import PakVersion
from pakfs.formats.pak.writing.index import new_index, padded
from pakfs.formats.pak.writing.settings import Settings, require
from pakfs.formats.writer import NewFile, Totals
from pakfs.keys.cipher import Cipher
from pakfs.support.atomic import Target
from pakfs.support.processes import Advance, forked_map, in_batches, no_progress
from pakfs.support.threads import ordered_map
from pakfs.unreal.binary import up16


class Run(NamedTuple):
    """Some neighbouring blocks, ready for the disk, and their lengths without cipher padding."""

    data: Buffer
    lengths: list[int]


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


def is_small(content: Content) -> bool:
    return content.size <= CHUNK_SIZE


class PakWriter:
    """An `ArchiveWriter`. An entry that fails leaves no trace."""

    def __init__(self, target: Target, mount_point: str, settings: Settings) -> None:
        cipher = Cipher(settings.key.secret) if settings.key else None
        self.packer = Packer(settings, cipher)
        self.totals = Totals()
        self._target = target
        self._settings = settings
        self._index = new_index(settings.version, mount_point, cipher if settings.encrypts_index else None)
        self._compressed_any = False

    def add_files(self, files: Sequence[NewFile], advance: Advance = no_progress) -> None:
        """Add files in order. Processes pack the small ones, and threads the parts of the large ones."""
        groups = in_batches(files, lambda file: file[1].size, CHUNK_SIZE)
        small_groups = [group for group in groups if is_small(group[0][1])]
        jobs = (job for _, content in files if not is_small(content) for job in self._jobs(content))
        with closing(forked_map(self._pack_small, small_groups)) as packed, closing(_results(jobs)) as runs:
            small = chain(list(islice(packed, 1)), packed)  # forks now, while no thread is at work
            for group in groups:
                path, content = group[0]
                if is_small(content):
                    for (path, _), entry in zip(group, next(small), strict=True):
                        self.add_packed(path, *entry)
                    advance(sum(content.size for _, content in group))
                else:
                    self._add_large(path, content, iter(runs.__next__, None), advance)

    def _jobs(self, content: Content) -> Iterator[Callable[[], Run | None]]:
        yield from self.packer.jobs(content, compress=bool(self.packer.method))
        yield lambda: None  # marks the file's end

    def _pack_small(self, group: list[NewFile]) -> Iterator[list[tuple[Record, bytes]]]:
        entries = (self.packer.whole(content) for _, content in group)
        yield [(record, bytes(payload)) for record, payload in entries]

    def add_packed(self, path: str, record: Record, payload: Buffer) -> None:
        """Add what `Packer.whole` returned."""
        record.offset = self._target.position
        self._target.write(self.packer.form.pack(record, local=True))
        self._target.write(payload)
        self._enter(path, record)

    def _add_large(self, path: str, content: Content, runs: Iterable[Run], advance: Advance) -> None:
        offset, size = self._target.position, content.size
        blocks = -(-size // BLOCK_SIZE) if self.packer.method else 0
        try:
            record = self._write_runs(offset, size, blocks, runs, advance)
            if blocks and record.stored_size + self.packer.table_size(blocks) >= size:
                with closing(_results(self.packer.jobs(content, compress=False))) as stored:
                    record = self._write_runs(offset, size, 0, stored, no_progress)
        except BaseException:
            with suppress(OSError):  # then the target has failed, and takes no more
                self._target.seek(offset)
            raise
        end = self._target.position
        self._target.seek(offset)
        self._target.write(self.packer.form.pack(record, local=True))
        self._target.seek(end)
        self._enter(path, record)

    def _write_runs(
        self, offset: int, size: int, blocks: int, runs: Iterable[Run], advance: Advance
    ) -> Record:
        """Write a payload, leaving room for its record, whose block table is known only afterwards."""
        self._target.seek(offset + self.packer.form.length(blocks and self.packer.method, blocks))
        hasher = hashlib.sha1(usedforsecurity=False)
        lengths: list[int] = []
        left = size
        for run in runs:
            done = min(left, len(run.lengths) * BLOCK_SIZE if blocks else len(run.data))
            # The hash takes in the padding of compressed blocks, but not that of a stored file.
            hasher.update(run.data if blocks else memoryview(run.data)[:done])
            self._target.write(run.data)
            lengths += run.lengths
            left -= done
            advance(done)
        record = self.packer.record(size, lengths)
        record.offset, record.digest = offset, hasher.digest()
        return record

    def _enter(self, path: str, record: Record) -> None:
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


def _results(jobs: Iterable[Callable[[], Any]]) -> Generator[Any, None, None]:
    yield from ordered_map(operator.call, jobs)

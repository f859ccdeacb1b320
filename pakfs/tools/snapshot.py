"""The snapshot file: a line with the format's version, then one gzip stream.

The stream has a sidecar's JSON on its first line, then a JSON array a line for each file, sorted by path:
path, size, SHA-256, start of the stored hash, and whether the file's bytes follow the line.
"""

import errno
import gzip
import hashlib
import io
import json
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import IO, NamedTuple

from pakfs.sources.session import Session
from pakfs.sources.sidecar import Sidecar, parse_sidecar
from pakfs.support.atomic import Target, commit
from pakfs.support.errors import CorruptError, PakError, ReadError, check_format_version, describe
from pakfs.support.limits import MAX_ENTRIES, MAX_INDEX_BYTES
from pakfs.support.processes import Advance
from pakfs.support.text import as_text
from pakfs.tree.base import FileAtPath, Node

LARGEST_TEXT = 8 << 20
STORED_HASH_BYTES = 10
_MAGIC = b"pakfs snapshot "
_FORMAT_VERSION = 1
_LONGEST_LINE = 64 << 10
_LONGEST_HEADER = 32 << 20  # it lists the delete records
# Hashes do not compress, so only a bomb has lines that grow by more than this.
_MOST_GROWTH, _ALWAYS_ALLOWED = 200, 32 << 20


def save_snapshot(
    session: Session,
    files: Sequence[FileAtPath],
    path: str,
    report: Callable[[ReadError], None],
    with_text: bool,
    advance: Advance,
) -> int:
    """Write a snapshot, and return its size. An unreadable file goes to `report`, and gets no hash."""
    replaces = os.path.exists(path)
    if replaces and not (os.path.isfile(path) and is_snapshot(path)):
        raise FileExistsError(errno.EEXIST, "exists and is not a snapshot; name a new file last", path)

    def records(results: Iterable[bytes | ReadError]) -> Iterator[bytes]:
        first: ReadError | None = None
        for result in results:
            if isinstance(result, bytes):
                yield result
            else:
                report(result)
                first = first or result
        if first and replaces:
            kind = type(first) if isinstance(first, PakError) else CorruptError
            raise kind(f"{path}: not replaced by a snapshot that lacks hashes; name a new file to get one")

    header = Sidecar(session.origin, deleted=session.deletions(), kinds=session.kinds)
    if len(header.encode(indent=None)) > _LONGEST_HEADER:
        raise CorruptError(f"{path}: the list of delete records is past the limit of {_LONGEST_HEADER} bytes")
    try:
        target = Target(os.path.realpath(path) if os.path.islink(path) else path, force=True)
    except OSError as error:
        raise OSError(describe(error)) from None  # plain, as a missing folder here is no missing source
    with target, closing(session.map_files(partial(_record_batch, with_text), files, advance)) as results:
        for piece in encode_snapshot(header, records(results)):
            target.write(piece)
        commit(target)
    return target.position


def _record_batch(with_text: bool, files: list[FileAtPath]) -> Iterator[bytes | ReadError]:
    encoded = []
    for path, node in files:
        try:
            text = None
            if with_text and node.size <= LARGEST_TEXT:
                data = b"".join(node.stream())
                sha256 = hashlib.sha256(data).digest()
                text = data if len(data) == node.size and as_text(data) is not None else None
            else:
                sha256 = node.sha256()
            entry = SnapshotEntry(path, node.size, sha256, node.stored_hash()[:STORED_HASH_BYTES])
            encoded.append(encode_record(entry, text))
        except (PakError, OSError) as error:
            yield error
            encoded.append(encode_record(SnapshotEntry(path, node.size, b"", b""), None))
    yield b"".join(encoded)


class SnapshotEntry(NamedTuple):
    path: str
    size: int
    sha256: bytes  # empty if the file could not be read
    stored_hash: bytes  # empty if there is none
    text_at: int | None = None  # where the file's bytes lie in the stream


class _SavedFile(Node):
    """A file of a snapshot. It streams nothing unless the snapshot holds its text."""

    def __init__(self, snapshot: "Snapshot", entry: SnapshotEntry) -> None:
        self.path, self.size, self._snapshot, self._entry = entry.path, entry.size, snapshot, entry

    def stream(self, verify: bool = True) -> Iterator[bytes]:
        yield self._snapshot.text(self._entry) or b""

    def sha256(self, verify: bool = True) -> bytes:
        if not self._entry.sha256:
            raise CorruptError(
                f"{self._snapshot.name}: {self.path}: it could not be read when the snapshot was made"
            )
        return self._entry.sha256

    def stored_hash(self) -> bytes:
        return self.sha256() and self._entry.stored_hash


def is_snapshot(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def encode_record(record: SnapshotEntry, text: bytes | None) -> bytes:
    fields = [record.path, record.size, record.sha256.hex(), record.stored_hash.hex(), text is not None]
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n" + (text or b"")


def encode_snapshot(header: Sidecar, records: Iterable[bytes]) -> Iterator[bytes]:
    yield b"%s%d\n" % (_MAGIC, _FORMAT_VERSION)
    packer = zlib.compressobj(wbits=16 + zlib.MAX_WBITS)
    yield packer.compress(header.encode(indent=None))
    yield from filter(None, map(packer.compress, records))
    yield packer.flush()


class Snapshot:
    """An open snapshot's records. Texts stay in the file, which the caller closes; read them in order."""

    def __init__(self, file: IO[bytes], name: str, header_only: bool = False) -> None:
        self._file = file
        self.name = name
        size = file.seek(0, io.SEEK_END)
        self._rewind()
        with self._damage_named():
            self.header = self._read_header()
            budget = min(MAX_INDEX_BYTES, _ALWAYS_ALLOWED + _MOST_GROWTH * size)
            self.records = [] if header_only else self._read_records(budget)
        self.files = [_SavedFile(self, entry) for entry in self.records]

    def text(self, record: SnapshotEntry) -> bytes | None:
        if record.text_at is None:
            return None
        with self._damage_named():
            if record.text_at < self._stream.tell():
                self._rewind()
            self._stream.seek(record.text_at)
            return self._stream.read(record.size)

    def _rewind(self) -> None:
        self._file.seek(0)
        first_line = re.fullmatch(_MAGIC + rb"([1-9][0-9]*)\n", self._file.readline(32))
        if not first_line:
            raise self._damaged("its first line is not that of a snapshot")
        check_format_version(self.name, int(first_line[1]), _FORMAT_VERSION)
        self._stream = gzip.GzipFile(fileobj=self._file, mode="rb")

    def _read_header(self) -> Sidecar:
        try:
            return parse_sidecar(self._stream.readline(_LONGEST_HEADER), self.name)
        except CorruptError:
            raise self._damaged("its header is malformed") from None

    def _read_records(self, budget: int) -> list[SnapshotEntry]:
        records: list[SnapshotEntry] = []
        position = self._stream.tell()
        while line := self._stream.readline(_LONGEST_LINE):
            position += len(line)
            budget -= len(line)
            if budget < 0 or len(records) >= MAX_ENTRIES:
                raise CorruptError(
                    f"{self.name}: the snapshot's list of files is past the limit for its size"
                )
            record = _parse_record(line, position)
            if record is None or (records and record.path <= records[-1].path):
                raise self._damaged(f"record {len(records) + 1} is malformed")
            if record.text_at is not None:
                position += record.size
                if len(self._stream.read(record.size)) != record.size:
                    raise self._damaged("it is cut short")
            records.append(record)
        return records

    @contextmanager
    def _damage_named(self) -> Iterator[None]:
        try:
            yield
        except EOFError:
            raise self._damaged("it is cut short") from None
        except (gzip.BadGzipFile, zlib.error):
            raise self._damaged("it does not decompress") from None

    def _damaged(self, cause: str) -> CorruptError:
        return CorruptError(f"{self.name}: the snapshot is damaged, as {cause}; use another copy")


def _parse_record(line: bytes, end: int) -> SnapshotEntry | None:
    try:
        fields = json.loads(line.decode())
        if type(fields) is not list or [type(field) for field in fields] != [str, int, str, str, bool]:
            return None
        path, size, sha256, stored_hash, has_text = fields
        path.encode(errors="surrogateescape")  # refuses the surrogates that not even a name on disk has
        record = SnapshotEntry(
            path, size, bytes.fromhex(sha256), bytes.fromhex(stored_hash), end if has_text else None
        )
    except (ValueError, RecursionError):
        return None
    hashes_fit = len(record.sha256) in (0, 32) and len(record.stored_hash) in (0, STORED_HASH_BYTES)
    return record if path and hashes_fit and 0 <= size <= (LARGEST_TEXT if has_text else 1 << 63) else None

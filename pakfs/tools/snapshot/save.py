"""Hash a game's files on all cores, and write the snapshot whole or not at all."""

import contextlib
import errno
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from pakfs.api.game import Game, tree_of
from pakfs.sources.origin import sidecar_of
from pakfs.support.errors import CorruptError, PakError
from pakfs.support.processes import forked_map
from pakfs.support.text import as_text
from pakfs.tools.content import content_hash, stored_hash
from pakfs.tools.parallel import in_batches, prepare
from pakfs.tools.snapshot.format import (
    LARGEST_TEXT,
    STORED_HASH_BYTES,
    SnapshotEntry,
    encode_record,
    encode_snapshot,
    is_snapshot,
)
from pakfs.tree.base import Node, Tree

Failure = PakError | OSError


def save_snapshot(
    game: Game,
    files: Sequence[tuple[str, Node]],
    target: str,
    report: Callable[[Failure], None],
    *,
    with_text: bool = False,
    advance: Callable[[int], None] = lambda size: None,
) -> int:
    """Return the snapshot's size. An unreadable file goes to `report`, and is saved without a hash."""
    replaces = os.path.exists(target)
    if replaces and not (os.path.isfile(target) and is_snapshot(target)):
        raise FileExistsError(errno.EEXIST, "exists and is not a snapshot; name a new file last", target)
    prepare(game)
    batches = in_batches(files, lambda file: file[1].size)

    def records(results: Iterable[tuple[bytes, int, list[Failure]]]) -> Iterator[bytes]:
        first: Failure | None = None
        for data, size, failures in results:
            for failure in failures:
                report(failure)
                first = first or failure
            advance(size)
            yield data
        if first and replaces:
            kind = type(first) if isinstance(first, PakError) else CorruptError
            raise kind(f"{target}: not replaced by a snapshot that lacks hashes; name a new file to get one")

    with contextlib.closing(forked_map(partial(_record_batch, tree_of(game), with_text), batches)) as results:
        return _write_whole(target, encode_snapshot(sidecar_of(game), records(results)))


def _record_batch(
    tree: Tree, with_text: bool, files: list[tuple[str, Node]]
) -> Iterator[tuple[bytes, int, list[Failure]]]:
    encoded = []
    failures: list[Failure] = []
    for path, node in files:
        try:
            text = None
            if with_text and node.size <= LARGEST_TEXT:
                data = b"".join(tree.stream(node))
                sha256 = hashlib.sha256(data).digest()
                text = data if len(data) == node.size and as_text(data) is not None else None
            else:
                sha256 = content_hash(tree, node)
            encoded.append(
                encode_record(
                    SnapshotEntry(path, node.size, sha256, stored_hash(node)[:STORED_HASH_BYTES]), text
                )
            )
        except (PakError, OSError) as error:
            failures.append(error)
            encoded.append(encode_record(SnapshotEntry(path, node.size, b"", b""), None))
    yield b"".join(encoded), sum(node.size for _, node in files), failures


def _write_whole(target: str, pieces: Iterable[bytes]) -> int:
    final = os.path.realpath(target)
    temporary = os.path.join(os.path.dirname(final), f".pakfs-{os.urandom(8).hex()}.part")
    try:
        with open(temporary, "xb") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        os.replace(temporary, final)
    except OSError as error:
        raise OSError(f"{target}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
    return size

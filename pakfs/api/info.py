"""The facts of a file and of an archive. Even an archive that will not open has those of its footer."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from typing import Any

from pakfs.formats.archive import DELETED, STORED, Archive
from pakfs.support.errors import PakError, describe
from pakfs.tree.base import Node
from pakfs.tree.merged.layers import Layer, Rank
from pakfs.tree.merged.tree import MergedTree


@dataclass(frozen=True, slots=True, kw_only=True)
class FileInfo:
    """A file or folder of the tree. `archive` is None for a folder and for an overlay's file."""

    path: str
    size: int
    stored_size: int
    compression: str | None
    encrypted: bool
    archive: str | None
    is_dir: bool
    mtime: float


@dataclass(frozen=True, slots=True, kw_only=True)
class ArchiveInfo:
    """One archive. The counts take in files that another archive overrides."""

    path: str
    format: str
    version: str
    engine: str
    mount_point: str | None
    files: int
    size: int
    stored_size: int
    archive_size: int
    compression: tuple[str, ...]
    encrypted_index: bool
    encrypted_files: int
    cipher: str | None
    key_guid: str | None
    chunk: int | None
    deleted: int
    unnamed: int
    rank: int
    index_sha1: str | None
    index_covers_contents: bool
    quirks: tuple[str, ...] = ()  # how it differs from what the engine writes


def file_info(path: str, node: Node) -> FileInfo:
    try:
        stored_size, method, encrypted = node.packing()
    except PakError:
        stored_size, method, encrypted = 0, STORED, False  # reading the file says what is wrong with it
    return FileInfo(
        path=path,
        size=node.size,
        stored_size=stored_size,
        compression=method or None,
        encrypted=encrypted,
        archive=node.archive.path if node.archive else None,
        is_dir=node.is_dir,
        mtime=node.mtime_ns / 1e9,
    )


def archive_info(archive: Archive, rank: Rank) -> ArchiveInfo:
    files = deleted = total = stored_total = encrypted_files = 0
    methods = set()
    for listing in archive.listings:
        for _, size, ref in archive.files(listing):
            if size == DELETED:
                deleted += 1
                continue
            files += 1
            try:
                stored_size, method, encrypted = archive.packing(ref)
            except PakError:
                continue
            total += max(size, 0)
            stored_total += stored_size
            encrypted_files += encrypted
            methods.add(method)
    return ArchiveInfo(
        **header_facts(archive, rank),
        mount_point=archive.mount_point,
        files=files,
        size=total,
        stored_size=stored_total,
        compression=tuple(sorted(methods - {STORED})),
        encrypted_files=encrypted_files,
        cipher=archive.facts.cipher if archive.facts.encrypted_index or encrypted_files else None,
        deleted=deleted,
        unnamed=archive.unnamed,
        quirks=tuple(archive.quirks),
    )


def header_facts(archive: Archive, rank: Rank) -> dict[str, Any]:
    """Return the fields of `ArchiveInfo` that need neither index nor key."""
    copied = "format version engine encrypted_index key_guid chunk index_sha1 index_covers_contents"
    facts = {name: getattr(archive.facts, name) for name in copied.split()}
    return {**facts, "path": archive.path, "archive_size": archive.disk_size, "rank": rank.value}


def survey(merged: MergedTree) -> Iterator[tuple[dict[str, Any] | None, PakError | OSError | None]]:
    """Yield the fields of `ArchiveInfo`, with None for the unknown ones, and why it did not open."""
    for item in merged.ranked:
        if isinstance(item, Layer):
            yield asdict(archive_info(item.archive, item.rank)), None
            yield from ((None, error) for error in item.missing)
        elif item.archive:
            facts = item.archive.facts
            known = {
                **header_facts(item.archive, item.rank),
                "compression": facts.methods,
                "cipher": facts.cipher if facts.encrypted_index else None,
                "quirks": (),
                "error": describe(item.error),
            }
            yield {field.name: None for field in fields(ArchiveInfo)} | known, item.error
        else:
            yield None, item.error

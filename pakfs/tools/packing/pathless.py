"""The chunks of an input's containers that have no path, such as shader code."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pakfs.formats.archive import Archive
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType
from pakfs.formats.iostore.header import has_ue4_types
from pakfs.sources.sidecar import digest_of
from pakfs.support.errors import UsageError, log
from pakfs.tools.packing.containers import NewContainer
from pakfs.tools.packing.contents import ChunkContent
from pakfs.tools.packing.game import KnownGame
from pakfs.unreal.paths import first_of

_NOT_COPIED = (ChunkType.CONTAINER_HEADER, ChunkType.SCRIPT_OBJECTS)


class PathlessChunk(NamedTuple):
    id: bytes
    archive: Archive
    ref: int


def _chunks_of(archive: Archive) -> Iterator[PathlessChunk]:
    ue4 = bool(archive.toc_version) and has_ue4_types(archive)
    for _, ref in archive.pathless() if archive.toc_version and archive.unnamed else ():
        if (raw := archive.chunk_id(ref)) and ChunkId.unpack(raw).type(ue4) not in _NOT_COPIED:
            yield PathlessChunk(raw, archive, ref)


def has_pathless(archive: Archive) -> bool:
    """Most containers have one chunk with no path, their header, which a new one does not need."""
    return any(_chunks_of(archive))


def find_pathless(source: KnownGame, taken: Iterable[bytes]) -> list[PathlessChunk]:
    """Return the winner of each id, but for those that are `taken` by files."""
    winners: dict[bytes, PathlessChunk | None] = dict.fromkeys(taken)
    for archive in reversed(source.installed.archives):
        for chunk in _chunks_of(archive):
            winners.setdefault(chunk.id, chunk)
    return list(filter(None, winners.values()))


def is_in_game(chunk: PathlessChunk, game: KnownGame) -> bool:
    """Tell whether the chunk that a game loads for this id has the same bytes."""
    for archive in reversed(game.installed.archives):
        if isinstance(archive, Container) and (ref := archive.find_chunk(chunk.id)) is not None:
            ours, theirs = ChunkContent(chunk.archive, chunk.ref), ChunkContent(archive, ref)
            return ours.size == theirs.size and digest_of(ours.pieces()) == digest_of(theirs.pieces())
    return False


def copy_pathless(
    chunks: Iterable[PathlessChunk], source: KnownGame, game: KnownGame | None, new: NewContainer
) -> None:
    for raw, archive, ref in chunks:
        if has_ue4_types(archive) != new.settings.ue4:
            raise UsageError(f"{archive.path}: its chunk {raw.hex()} has no path, and is for another engine")
        new.add_pathless(raw, archive, ref, source, game)


def warn_of_pathless(source: KnownGame, way_out: str) -> None:
    if holders := [archive.path for archive in source.installed.archives if has_pathless(archive)]:
        cause = "its chunks that have no path, such as shader code, are not packed"
        log.warning("%s: %s; %s", first_of(holders), cause, way_out)


def warn_of_redirects(source: KnownGame) -> None:
    for archive in source.installed.archives:
        if (header := source.header_of(archive)) and header.redirects:
            log.warning("%s: the redirects in its header are dropped", archive.path)

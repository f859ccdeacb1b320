"""Check a container's header against its packages. A game trusts the header, and crashes if it is wrong."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from pakfs.assets.package import StoreFacts, store_facts
from pakfs.assets.source import Asset
from pakfs.formats import blocks
from pakfs.formats.archive import Layout, Unchecked
from pakfs.formats.iostore.archive import Container
from pakfs.formats.iostore.chunk_id import ChunkId, ChunkType
from pakfs.formats.iostore.header import (
    ContainerHeader,
    has_ue4_types,
    header_chunk_id,
    read_container_header,
)
from pakfs.formats.iostore.store import HeaderVersion, StoreEntry, stored_numbers
from pakfs.support.errors import CorruptError, PakError
from pakfs.support.processes import map_files
from pakfs.unreal.packages import MAGIC

Finding = tuple[int | None, PakError | Unchecked]  # with the ref of the chunk that it concerns
_WAY_OUT = "build the container again"


class _ChunkBlob(NamedTuple):
    layout: Layout

    @property
    def size(self) -> int:
        return self.layout.size

    def read(self, offset: int, size: int) -> bytes:
        layout = self.layout
        size = min(size, layout.size - offset)
        if size <= 0:
            return b""
        first, skipped = divmod(layout.lead + offset, layout.block_size)
        stop = first + -(-(skipped + size) // layout.block_size)
        return b"".join(blocks.load(layout, first, stop))[skipped : skipped + size]


def check_container_header(container: Container) -> Iterator[Finding]:
    """Yield what is wrong with a container's header and its packages.

    A header may list packages that lie elsewhere, and a patch may have none: the engine's own do both.
    """
    ue4 = has_ue4_types(container)
    ids = list(map(ChunkId.unpack, container.chunk_ids()))
    try:
        header = read_container_header(container)
    except CorruptError as error:
        yield container.find_chunk(header_chunk_id(container) or b""), error
        return
    except PakError as error:
        yield None, Unchecked(f"the container header against the packages: {error}")
        return
    if header is None:
        if any(chunk.type(ue4) is ChunkType.CONTAINER_HEADER for chunk in ids):
            yield None, CorruptError(f"its header chunk has another container's id; {_WAY_OUT}")
        return
    if header.container_id != container.container_id:
        yield None, CorruptError(f"the container header holds another container's id; {_WAY_OUT}")
    # Editor-only packages, which have a sub-index, are listed apart and never loaded by a game.
    packages = [
        (ref, chunk.owner)
        for ref, chunk in enumerate(ids)
        if chunk.type(ue4) is ChunkType.PACKAGE and not any(chunk.sub_index)
    ]
    if packages and not header.entries:
        yield None, Unchecked("the packages' store entries, which the container leaves to the game's header")
    unread = 0
    for ref, causes in map_files(partial(_check_batch, container, header), packages, lambda package: 0):
        if causes is None:
            unread += 1
        else:
            yield ref, CorruptError(f"{'; '.join(causes)}; {_WAY_OUT}")
    if unread:
        yield None, Unchecked(f"the store entries of {unread} packages, whose own headers pakfs cannot read")


def _check_batch(
    container: Container, header: ContainerHeader, packages: list[tuple[int, int]]
) -> Iterator[tuple[int, list[str] | None]]:
    """Yield what is wrong with a package, or None if that cannot be told."""
    for ref, package_id in packages:
        try:
            entry = header.entries.get(package_id)
        except CorruptError:
            yield ref, ["its store entry points outside the container header"]
            continue
        causes = ["the container header does not list it"] if header.entries and entry is None else []
        try:
            blob = _ChunkBlob(container.layout(ref))
            if blob.read(0, len(MAGIC)) == MAGIC:
                causes.append("it is a legacy package, which a game cannot load from a container")
            else:
                facts = store_facts(Asset("package.uasset", blob, engines=container.engines))
                if facts.package_id != package_id:
                    causes.append(f"its chunk id is not that of its own name, {facts.name}")
                causes += _differences(entry, header.version, facts, blob.size) if entry else ()
        except PakError:
            if not causes:
                yield ref, None
        if causes:
            yield ref, causes


def _differences(entry: StoreEntry, version: HeaderVersion, facts: StoreFacts, size: int) -> Iterator[str]:
    actual = {"export_count": facts.export_count, "export_bundle_count": facts.bundle_count, "size": size}
    if not entry.size:  # retoc leaves it so, and its mods load
        del actual["size"]
    for name in stored_numbers(version):
        if name in actual and (listed := getattr(entry, name)) != actual[name]:
            yield f"its {name.replace('_', ' ')} is {actual[name]}, but the container header says {listed}"
    # A UE4 package names only some of its imports, and up to UE 5.2 it names none.
    if version > HeaderVersion.UE4 and facts.imported_packages not in (None, entry.imported_packages):
        yield "the container header lists other imported packages than it has, or in another order"

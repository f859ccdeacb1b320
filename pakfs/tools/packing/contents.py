"""A file of an archive as the content of a new one."""

import hashlib
from collections.abc import Iterator

from pakfs.codecs import Buffer
from pakfs.formats import blocks
from pakfs.formats.archive import HashKind, Layout
from pakfs.formats.content import BLOCK_SIZE, Content, FileContent
from pakfs.formats.pak.layout import PakLayout
from pakfs.support.errors import DecryptionError, HashMismatchError, PakError, about
from pakfs.tree.merged.nodes import Entry


class EntryContent(Content):
    """A packed file, whose old hash is checked. `mounted` is its place in a mount that may have its key."""

    __slots__ = ("_method", "_mounted", "entry", "size")

    def __init__(self, entry: Entry, method: str | None = None, mounted: str | None = None) -> None:
        self.size = entry.size
        self.entry = entry
        self._mounted = mounted
        self._method = method  # blocks in this codec are copied as they are

    def pieces(self) -> Iterator[Buffer]:
        try:
            layout = self.entry.archive.layout(self.entry.ref)
            if self._mounted and not _opens(layout):
                yield from _through_mount(FileContent(self._mounted, self.size), layout)
            else:
                yield from blocks.stream(layout, verify=True)
        except PakError as error:
            raise self._named(error) from None

    def compressed(self) -> Iterator[list[Buffer]] | None:
        try:
            layout = self.entry.archive.layout(self.entry.ref)
        except PakError as error:
            raise self._named(error) from None
        if not isinstance(layout, PakLayout) or layout.method != self._method or not layout.count:
            return None
        return (
            self._copy(layout) if layout.block_size == min(self.size, BLOCK_SIZE) and _opens(layout) else None
        )

    def _copy(self, layout: PakLayout) -> Iterator[list[Buffer]]:
        hasher = hashlib.sha1(usedforsecurity=False)
        try:
            for first, stop in blocks.batches(layout):
                places = layout.blocks(first, stop)
                run: list[Buffer] = []
                for (_, _, length, _, _, counter), raw in zip(
                    places, blocks.fetch(places, layout.encrypted), strict=True
                ):
                    hasher.update(raw)
                    run.append(layout.cipher().decrypt(raw, counter)[:length] if layout.encrypted else raw)
                yield run
            if hasher.digest() != layout.digest:
                # There is no hash, or it is of another kind: only decoding can vouch for the blocks.
                for _ in blocks.stream(layout, verify=True):
                    pass
        except PakError as error:
            raise self._named(error) from None

    def _named(self, error: PakError) -> PakError:
        return about(self.entry.label, type(error)(f"{error}; --exclude leaves the file out"))


def _opens(layout: Layout) -> bool:
    try:
        return not layout.encrypted or bool(layout.cipher())
    except DecryptionError:
        return False


def _through_mount(mounted: Content, layout: Layout) -> Iterator[Buffer]:
    """A mount checks no hash unless told to, but a pak's hashes can be checked without the key."""
    hasher = hashlib.sha1(usedforsecurity=False)
    for piece in mounted.pieces():
        hasher.update(piece)
        yield piece
    checkable = layout.digest and layout.hash_kinds[0] is HashKind.SHA1_OF_STORED
    if checkable and hasher.digest() != layout.digest and not blocks.stored_hash_matches(layout):
        raise HashMismatchError("the contents do not match the archive's hash")

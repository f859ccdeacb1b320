"""A packed file as the content of a new entry. Its old hash is checked before it gets a new one."""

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
    """`mounted` is the file's place in the mount, whose daemon may have a key that we lack."""

    __slots__ = ("_entry", "_method", "_mounted", "size")

    def __init__(self, entry: Entry, mounted: str, method: str | None) -> None:
        self.size = entry.size
        self._entry = entry
        self._mounted = mounted
        self._method = method  # blocks in this codec are copied as they are

    def pieces(self) -> Iterator[Buffer]:
        try:
            layout = self._entry.layer.archive.layout(self._entry.ref)
            yield from blocks.stream(layout, verify=True) if _opens(layout) else self._through_mount(layout)
        except PakError as error:
            raise self._named(error) from None

    def compressed(self) -> Iterator[list[Buffer]] | None:
        try:
            layout = self._entry.layer.archive.layout(self._entry.ref)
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

    def _through_mount(self, layout: Layout) -> Iterator[Buffer]:
        """A mount checks no hash unless told to, but a pak's hashes can be checked without the key."""
        hasher = hashlib.sha1(usedforsecurity=False)
        for piece in FileContent(self._mounted, self.size).pieces():
            hasher.update(piece)
            yield piece
        checkable = layout.digest and layout.hash_kinds[0] is HashKind.SHA1_OF_STORED
        if checkable and hasher.digest() != layout.digest and not blocks.stored_hash_matches(layout):
            raise HashMismatchError("the contents do not match the archive's hash")

    def _named(self, error: PakError) -> PakError:
        return about(self._entry.label, type(error)(f"{error}; --exclude leaves the file out"))


def _opens(layout: Layout) -> bool:
    try:
        return not layout.encrypted or bool(layout.cipher())
    except DecryptionError:
        return False

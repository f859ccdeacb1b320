"""Contents that come from archives or from other contents, and the asset layer's way to read one."""

import hashlib
from collections.abc import Iterator

from pakfs.codecs import Buffer
from pakfs.formats import blocks
from pakfs.formats.archive import Archive, HashKind, Layout
from pakfs.formats.content import BLOCK_SIZE, BytesContent, Content, FileContent
from pakfs.formats.pak.layout import PakLayout
from pakfs.support.errors import DecryptionError, HashMismatchError, PakError, about
from pakfs.tree.merged.nodes import Entry


class EntryContent(Content):
    """A packed file, whose old hash is checked. `mounted` is its place in a mount that may have its key."""

    __slots__ = ("_mounted", "copied_method", "entry", "size")

    def __init__(self, entry: Entry, mounted: str | None = None) -> None:
        self.size = entry.size
        self.entry = entry
        self._mounted = mounted
        self.copied_method: str | None = None  # blocks in this codec are copied as they are

    @property
    def chunk_id(self) -> bytes | None:
        return self.entry.chunk_id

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
        if not isinstance(layout, PakLayout) or layout.method != self.copied_method or not layout.count:
            return None
        if layout.block_size != min(self.size, BLOCK_SIZE) or not _opens(layout):
            return None
        # Frames, which some mod tools write and no game reads, must not be passed on.
        return None if blocks.codec_quirks(self.entry.archive, [self.entry.ref]) else self._copy(layout)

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


class PatchedContent(BytesContent):
    """A packed file with some of its values changed."""

    __slots__ = ("entry",)

    def __init__(self, data: bytes, entry: Entry) -> None:
        super().__init__(data)
        self.entry = entry


class NoContent(BytesContent):
    """Stands for a part that an asset does without, so that no stage adds the game's."""

    def __init__(self) -> None:
        super().__init__(b"")


class ChunkContent(Content):
    """A container's chunk, by its number."""

    def __init__(self, archive: Archive, ref: int) -> None:
        self._archive = archive
        self._layout = archive.layout(ref)
        self.size = self._layout.size

    def pieces(self) -> Iterator[Buffer]:
        try:
            yield from blocks.stream(self._layout, verify=True)
        except PakError as error:
            raise about(self._archive.path, error) from None


class JoinedContent(Content):
    def __init__(self, *parts: Content) -> None:
        self._parts = parts
        self.size = sum(part.size for part in parts)

    def pieces(self) -> Iterator[Buffer]:
        return (piece for part in self._parts for piece in part.pieces())


class ContentBlob:
    """A `Blob`. It reads from the start, only as far as it must, and keeps what it has read."""

    def __init__(self, content: Content) -> None:
        self.size = content.size
        self._pieces = content.pieces()
        self._data = bytearray()
        self._error: Exception | None = None

    def read(self, offset: int, size: int) -> bytes:
        # At the end the content is asked once more, since that is when it checks its hash.
        while len(self._data) < offset + size or len(self._data) == self.size:
            if self._error:  # a generator that has failed would pass for the end of the file
                raise self._error
            try:
                piece = next(self._pieces, None)
            except (PakError, OSError) as error:
                self._error = error
                raise
            if piece is None:
                break
            self._data += piece
        return bytes(memoryview(self._data)[offset : offset + size])


def _opens(layout: Layout) -> bool:
    try:
        return not layout.encrypted or bool(layout.cipher())
    except DecryptionError:
        return False


def _through_mount(mounted: Content, layout: Layout) -> Iterator[Buffer]:
    """Read a file through a mount and check its hash, which the mount does not, and which needs no key."""
    hasher = hashlib.sha1(usedforsecurity=False)
    for piece in mounted.pieces():
        hasher.update(piece)
        yield piece
    checkable = layout.digest and layout.hash_kinds[0] is HashKind.SHA1_OF_STORED
    if checkable and hasher.digest() != layout.digest and not blocks.stored_hash_matches(layout):
        raise HashMismatchError("the contents do not match the archive's hash")

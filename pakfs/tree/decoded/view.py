"""A view as a file node: one that is read by range, and one that has to be made whole."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pakfs.assets.source import Asset, Blob
from pakfs.support.errors import PakError, about
from pakfs.tree.base import FILE_MODE, Handle, Node
from pakfs.unreal.paths import join

if TYPE_CHECKING:
    from pakfs.tree.decoded.decoder import Decoder

_HEAVIEST = 8 << 20  # so that a tool leaves even a large view to its workers, as decoding is mostly Python
_WORK_PER_HEADER_BYTE = 32


class View(Node):
    """A kind makes it from an asset alone. `place` then gives it its name among the files of a tree."""

    is_dir = False
    is_view = True
    mode = FILE_MODE
    links = 1
    parts: Sequence[Node] = ()  # the stored files that it is made from, the header first

    def __init__(self, asset: Asset, suffix: str, replaces_suffix: bool = False) -> None:
        self.asset = asset
        self._suffix = suffix
        self._replaces_suffix = replaces_suffix

    def place(self, listed: Node, parts: Sequence[Node], number: int) -> None:
        """`listed` is the asset's file as the tree shows it, and `number` tells its views apart."""
        self.parts = parts
        self.name = (listed.name.rpartition(".")[0] if self._replaces_suffix else listed.name) + self._suffix
        self.path = join(listed.path.rpartition("/")[0], self.name)
        self.inode = listed.inode | number << 32
        self.mtime_ns = max(part.mtime_ns for part in parts)

    def stream(self, verify: bool = True) -> Iterator[bytes | bytearray]:
        yield from self._pieces()
        self._verify(verify)

    def open(self) -> Handle:
        for part in self.parts:  # which checks its hash, if the mount is to
            part.open().close()
        return super().open()

    def stored_hash(self) -> bytes:
        hashes = [part.stored_hash() for part in self.parts]
        if not all(hashes):
            return b""
        return hashlib.sha1(b"".join([self._suffix.encode(), *hashes]), usedforsecurity=False).digest()

    def _pieces(self) -> Iterator[bytes | bytearray]:
        return Node.stream(self)

    def _verify(self, wanted: bool) -> None:
        for part in self.parts if wanted else ():
            for _ in part.stream():
                pass


class RangedView(View):
    """Its size follows from headers, and a read decodes only what it needs."""

    def __init__(self, asset: Asset, suffix: str, content: Blob) -> None:
        super().__init__(asset, suffix)
        self.content = content
        self.size = content.size

    @property
    def weight(self) -> int:
        return min(self.size, _HEAVIEST)

    def read(self, offset: int, size: int) -> bytes:
        try:
            return self.content.read(offset, size)
        except PakError as error:
            raise about(self.path, error) from None


class Made(NamedTuple):
    data: bytes
    problem: PakError | None = None  # what the view lacks; it says so itself


class WholeView(View):
    """Its size is known only by making it, and is kept for longer than the cache keeps its bytes."""

    def __init__(self, decoder: "Decoder", asset: Asset, suffix: str, replaces_suffix: bool = False) -> None:
        super().__init__(asset, suffix, replaces_suffix)
        self.decoder = decoder
        self._size: int | None = None

    def make(self) -> Made:
        raise NotImplementedError

    @property
    def has_size(self) -> bool:  # type: ignore[override]
        return self._size is not None

    @property
    def size(self) -> int:  # type: ignore[override]
        if self._size is None:
            try:
                return len(self._made().data)
            except PakError:
                self._size = 1  # the kernel would not ask to read an empty file, and so get no error
        return self._size

    @property
    def weight(self) -> int:
        return min(self.asset.header.size * _WORK_PER_HEADER_BYTE, _HEAVIEST)

    def read(self, offset: int, size: int) -> bytes:
        return self._made().data[offset : offset + size]

    def problem(self) -> PakError | None:
        return self._made().problem

    def _pieces(self) -> Iterator[bytes]:
        yield self._made().data

    def _made(self) -> Made:
        try:
            made = self.decoder.made(self)
        except PakError as error:
            raise about(self.path, error) from None
        self._size = len(made.data)
        return made

"""A view as a file of a tree."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pakfs.assets.views.kinds import Kind
from pakfs.assets.views.view import View
from pakfs.support.errors import PakError, about
from pakfs.tree.base import FILE_MODE, Handle, Node
from pakfs.unreal.packages import BULK_SUFFIXES
from pakfs.unreal.paths import fold, join

_HEAVIEST = 8 << 20  # so that a tool leaves even a large view to its workers, as decoding is mostly Python
_WORK_PER_HEADER_BYTE = 32


class ViewNode(Node):
    """A view beside `listed`, its asset's file as the tree shows it. `number` tells its views apart."""

    is_dir = False
    is_view = True
    mode = FILE_MODE
    links = 1

    def __init__(self, kind: Kind, view: View, listed: Node, parts: Sequence[Node], number: int) -> None:
        self.view = view
        bulk = [] if kind.reads_bulk else [part for part in parts if fold(part.name).endswith(BULK_SUFFIXES)]
        self.unused_parts: Sequence[Node] = bulk or ()
        # What it is made from, the header first.
        self.parts = parts = [part for part in parts if part not in bulk]
        self.name = (listed.name if kind.suffixes else listed.name.rpartition(".")[0]) + view.suffix
        self.path = join(listed.path.rpartition("/")[0], self.name)
        self.inode = listed.inode | number << 32
        self.mtime_ns = max(part.mtime_ns for part in parts)
        work = sum(part.size for part in parts) if kind.reads_bulk else parts[0].size * _WORK_PER_HEADER_BYTE
        self._weight = min(view.size if view.has_size else work, _HEAVIEST)
        self._failed = False

    @property
    def has_size(self) -> bool:  # type: ignore[override]
        return self.view.has_size or self._failed

    @property
    def size(self) -> int:  # type: ignore[override]
        try:
            if self.view.has_size or not self._failed:
                return self.view.size
        except PakError:
            self._failed = True
        return 1  # the kernel would not ask to read an empty file, and so get no error

    @property
    def weight(self) -> int:
        return self._weight

    def read(self, offset: int, size: int) -> bytes:
        with self._named_errors():
            return self.view.read(offset, size)

    def stream(self, verify: bool = True) -> Iterator[bytes]:
        return self._verified(self.view.pieces(), verify)

    def extracted(self, verify: bool = True) -> Iterator[bytes]:
        return self._verified(self.view.extracted(), verify)

    def problem(self) -> PakError | None:
        with self._named_errors():
            return self.view.problem()

    def open(self) -> Handle:
        for part in self.parts:  # which checks its hash, if the mount is to
            part.open().close()
        return super().open()

    def stored_hash(self) -> bytes:
        hashes = [part.stored_hash() for part in self.parts]
        if not all(hashes):
            return b""
        return hashlib.sha1(b"".join([self.view.suffix.encode(), *hashes]), usedforsecurity=False).digest()

    def _verified(self, pieces: Iterator[bytes], verify: bool) -> Iterator[bytes]:
        with self._named_errors():
            yield from pieces
        for part in self.parts if verify else ():
            part.check_hash()

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except PakError as error:
            raise about(self.path, error) from None

"""Files on disk that stand for an archive, such as a cooked folder. They are stored, and have no hashes."""

import errno
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pakfs.formats.archive import STORED, Archive, Block, Columns, Facts, HashKind, Layout, Listing, Packing
from pakfs.formats.content import BLOCK_SIZE
from pakfs.support.errors import CorruptError
from pakfs.support.storage import FileStorage, Storage


class LooseFile(NamedTuple):
    path: str  # under the mount point
    backing_file: str  # absolute
    size: int
    mtime_ns: int


class LooseArchive(Archive):
    """Loose cooked files, read as an archive. `path` is the folder or file that the user named."""

    facts = Facts("loose", "", "", (), False, "", None, None, None, False)
    engines = ()

    def __init__(self, path: str, files: Iterable[LooseFile], mount_point: str) -> None:
        self.mount_point = mount_point
        by_folder = defaultdict(list)
        for file in files:
            by_folder[file.path[: file.path.rfind("/") + 1]].append(file)
        self.listings = []
        self._files: list[LooseFile] = []
        for folder, inside in sorted(by_folder.items()):
            self.listings.append(Listing(folder, len(inside), False, len(self._files)))
            self._files += inside
        self.storage = _Whole(path, self._files)

    def columns(self, listing: Listing) -> Columns:
        refs = range(listing.start, listing.start + listing.files)
        files = self._files[refs.start : refs.stop]
        return [file.path[len(listing.directory) :] for file in files], [file.size for file in files], refs

    def layout(self, ref: int) -> Layout:
        file = self._files[ref]
        try:
            storage = FileStorage(file.backing_file)
        except OSError as error:
            raise CorruptError(f"it cannot be opened: {error.strerror}") from None
        if (storage.size, storage.mtime_ns) != (file.size, file.mtime_ns):
            raise CorruptError("it was changed while in use; mount or open it again")
        return _FileLayout(storage)

    def packing(self, ref: int) -> Packing:
        return Packing(self._files[ref].size, STORED, False)


class _FileLayout(Layout):
    block_size = BLOCK_SIZE
    encrypted = False
    digest = b""
    hash_kinds = (HashKind.SHA1,)

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.size = storage.size
        self.count = -(-storage.size // BLOCK_SIZE)

    def blocks(self, first: int, stop: int) -> list[Block]:
        starts = range(first * BLOCK_SIZE, min(stop * BLOCK_SIZE, self.size), BLOCK_SIZE)
        sizes = ((start, min(BLOCK_SIZE, self.size - start)) for start in starts)
        return [Block(self._storage, start, size, size, STORED, b"") for start, size in sizes]


class _Whole(Storage):
    """The name, size and time of all the files together. It has no bytes of its own, and no siblings."""

    def __init__(self, path: str, files: list[LooseFile]) -> None:
        self.path = path
        self.size = sum(file.size for file in files)
        self.mtime_ns = max(file.mtime_ns for file in files)

    def read(self, position: int, size: int) -> bytes:
        raise self._past_the_end()

    def sibling(self, suffix: str) -> Storage:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.path + suffix)

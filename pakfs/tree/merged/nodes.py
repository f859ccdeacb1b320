"""The files and folders of the merged archives."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from pakfs.formats import blocks
from pakfs.formats.archive import Archive, Listing, Packing
from pakfs.support.errors import PakError, about
from pakfs.tree.base import FILE_MODE, FOLDER_MODE, Handle, Node
from pakfs.tree.merged.chunks import Chunk, ModChunks
from pakfs.tree.merged.layers import Layer
from pakfs.unreal.paths import join

if TYPE_CHECKING:
    from pakfs.tree.merged.reader import EntryReader

NAMELESS = 0  # in place of an inode


class Part(NamedTuple):
    """What one archive has in a folder."""

    layer: Layer
    listing: Listing
    first_inode: int


class Folder(Node):
    is_dir: Literal[True] = True
    mode = FOLDER_MODE
    size = 0

    def __init__(
        self, name: str, parent: "Folder | None", inode: int, reader: "EntryReader", mod_chunks: ModChunks
    ) -> None:
        self.name = name
        self.reader = reader
        self.mod_chunks = mod_chunks
        self.parent = parent
        self.path: str = join(parent.path, name) if parent else ""
        self.inode = inode
        self.mtime_ns = 0
        self.links = 2
        self.shown = False  # a folder whose files are all deleted is not
        self.parts: list[Part] = []  # lowest rank first
        self.folders: dict[str, Folder] = {}  # by folded name
        self.files: list[Entry] = []  # those of `children`, in its order
        self.children: dict[str, Node] | None = None  # made when the folder is first opened
        self.folded: dict[str, Node] | None = None


class Entry(Node):
    """A file in an archive, or a delete record, whose size is `DELETED`."""

    __slots__ = ("folder", "inode", "layer", "name", "position", "ref", "size")
    is_dir: Literal[False] = False
    mode = FILE_MODE
    links = 1
    by_id = False  # whether it has this path only through its chunk id

    def __init__(self, name: str, size: int, inode: int, layer: Layer, ref: int, folder: Folder) -> None:
        self.name = name
        self.size = size
        self.inode = inode
        self.layer = layer
        self.ref = ref
        self.folder = folder
        self.position = 0  # in `folder.files`

    @property
    def mtime_ns(self) -> int:  # type: ignore[override]
        return self.layer.archive.storage.mtime_ns

    @property
    def path(self) -> str:  # type: ignore[override]
        return join(self.folder.path, self.name)

    @property
    def label(self) -> str:
        """How an error names it."""
        return f"{self.layer.path}: {self.path}"

    @property
    def archive(self) -> Archive:
        return self.layer.archive

    @property
    def chunk_id(self) -> bytes | None:
        return self.layer.archive.chunk_id(self.ref)

    def same_bytes(self, other: "Entry") -> bool:
        """Compare two files by contents, or by stored hashes if unreadable: mods get edited in place."""
        if self.size != other.size or self.size < 0:
            return False
        with suppress(PakError):
            return self.sha256(verify=False) == other.sha256(verify=False)
        with suppress(PakError):
            return b"" != self.stored_hash() == other.stored_hash()
        return False

    def read(self, offset: int, size: int) -> bytes:
        return self.folder.reader.read(self, offset, size)

    def stream(self, verify: bool = True) -> Iterator[bytes | bytearray]:
        try:
            yield from blocks.stream(self.archive.layout(self.ref), verify)
        except PakError as error:
            raise about(self.label, error) from None

    def check_hash(self) -> None:
        try:
            blocks.check_hash(self.archive.layout(self.ref))
        except PakError as error:
            raise about(self.label, error) from None

    def open(self) -> Handle:
        self.folder.reader.verify_once(self)
        return super().open()

    def stored_hash(self) -> bytes:
        try:
            return self.layer.archive.digest(self.ref)
        except PakError as error:
            raise about(self.label, error) from None

    def packing(self) -> Packing:
        return self.layer.archive.packing(self.ref)


class ChunkEntry(Entry):
    """A container's chunk, at the path that another container gives to its id."""

    __slots__ = ()
    by_id = True


def nameless_entry(chunk_id: bytes, chunk: Chunk, root: Folder) -> ChunkEntry:
    """Return a node for a chunk with no path, for reports. It can be streamed, but not read."""
    return ChunkEntry(f"chunk {chunk_id.hex()}", chunk.size, NAMELESS, chunk.layer, chunk.ref, root)

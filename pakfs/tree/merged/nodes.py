"""The files and folders of the merged archives."""

from typing import NamedTuple

from pakfs.formats.archive import Listing
from pakfs.tree.base import FILE_MODE, FOLDER_MODE, Node
from pakfs.tree.merged.layers import Layer
from pakfs.unreal.paths import join


class Part(NamedTuple):
    """What one archive has in a folder."""

    layer: Layer
    listing: Listing
    first_inode: int


class Folder(Node):
    __slots__ = (
        "children",
        "folded",
        "folders",
        "inode",
        "links",
        "mtime_ns",
        "name",
        "parent",
        "parts",
        "path",
        "shown",
    )
    is_dir = True
    mode = FOLDER_MODE
    size = 0

    def __init__(self, name: str, parent: "Folder | None", inode: int) -> None:
        self.name = name
        self.parent = parent
        self.path: str = join(parent.path, name) if parent else ""
        self.inode = inode
        self.mtime_ns = 0
        self.links = 2
        self.shown = False  # a folder whose files are all deleted is not
        self.parts: list[Part] = []  # lowest rank first
        self.folders: dict[str, Folder] = {}  # by folded name
        self.children: dict[str, Node] | None = None  # made when the folder is first opened
        self.folded: dict[str, Node] | None = None


class Entry(Node):
    """A file in an archive, or a delete record, whose size is `DELETED`."""

    __slots__ = ("folder", "inode", "layer", "name", "position", "ref", "size")
    is_dir = False
    mode = FILE_MODE
    links = 1

    def __init__(self, name: str, size: int, inode: int, layer: Layer, ref: int, folder: Folder) -> None:
        self.name = name
        self.size = size
        self.inode = inode
        self.layer = layer
        self.ref = ref
        self.folder = folder
        self.position = 0  # in the folder's listing

    @property
    def mtime_ns(self) -> int:  # type: ignore[override]
        return self.layer.archive.storage.mtime_ns

    @property
    def path(self) -> str:
        return join(self.folder.path, self.name)

    @property
    def label(self) -> str:
        """How an error names it."""
        return f"{self.layer.archive.path}: {self.path}"

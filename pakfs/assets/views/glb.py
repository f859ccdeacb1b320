"""A static or skeletal mesh as binary glTF, with its materials' textures inside. It cannot be edited."""

from collections.abc import Iterator

from pakfs.assets.blobs import JoinedBlobs
from pakfs.assets.bulk import open_only_export
from pakfs.assets.classes.skeletal_mesh import read_skeletal_mesh
from pakfs.assets.classes.static_mesh import read_static_mesh
from pakfs.assets.gltf.document import padding, take_apart
from pakfs.assets.gltf.model import Model
from pakfs.assets.source import Asset, BytesBlob
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.png import PngView, PngViewer
from pakfs.assets.views.view import Made, View, Viewer, WholeView
from pakfs.support.cache import Cache
from pakfs.support.errors import CorruptError

_READERS = {"StaticMesh": read_static_mesh, "SkeletalMesh": read_skeletal_mesh}


class _Opened:
    """A model with its pictures as uncompressed PNGs, whose sizes need no pixel."""

    def __init__(self, decoder: Decoder, asset: Asset) -> None:
        export = open_only_export(decoder.loader, asset, _READERS)
        if export is None:
            raise CorruptError("the package has changed, and holds no mesh now; open it again")
        mesh = _READERS[export.class_name](export.package, export.index)
        self.model = Model(export.package, export.index, mesh, lambda: decoder.json)
        self.pngs = [PngView(picture, decoder.bands) for picture in self.model.pictures]
        self.layout = self.model.layout([png.size for png in self.pngs])
        self.tail = JoinedBlobs([part for png in self.pngs for part in (png, BytesBlob(padding(png.size)))])


class GlbView(WholeView):
    """A `.glb`. The part before its pictures is made whole and cached; they are decoded as they are read."""

    def __init__(self, decoder: Decoder, asset: Asset, opened: Cache[_Opened]) -> None:
        super().__init__(decoder, asset, ".glb")
        self._cache = opened
        self._file_size: int | None = None

    def make(self) -> Made:
        return Made(self._opened().layout.geometry())

    @property
    def has_size(self) -> bool:  # type: ignore[override]
        return self._file_size is not None

    @property
    def size(self) -> int:  # type: ignore[override]
        return self._opened().layout.size if self._file_size is None else self._file_size

    def read(self, offset: int, size: int) -> bytes:
        tail = self._opened().tail
        tail_start = self.size - tail.size
        start = super().read(offset, size) if offset < tail_start else b""
        return start + tail.read(max(0, offset - tail_start), size - len(start))

    def pieces(self) -> Iterator[bytes]:
        return View.pieces(self)

    def extracted(self) -> Iterator[bytes]:
        """Yield the file with compressed pictures."""
        opened = self._opened()
        pngs = [b"".join(png.extracted()) for png in opened.pngs]
        yield (opened.model.layout(list(map(len, pngs))) if pngs else opened.layout).geometry()
        yield from (png + padding(len(png)) for png in pngs)

    def problem(self) -> None:
        return None

    def original(self) -> bytes:
        return View.original(self)

    def _opened(self) -> _Opened:
        if (opened := self._cache.get(self)) is None:
            opened = _Opened(self.decoder, self.asset)
            self._cache.put(self, opened, min(opened.model.memory, self._cache.capacity // 2))
            self._file_size = opened.layout.size
        return opened


class GlbViewer(Viewer):
    classes = tuple(_READERS)
    read_only = "a .glb is read-only, as pakfs cannot write meshes; remove this file, or undo the edit"

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder)
        self._opened: Cache[_Opened] = Cache(decoder.bands.capacity // 4)

    def prepare(self) -> None:
        import pakfs.assets.gltf.arrays  # noqa: F401  (or each worker would import numpy)

    def find(self, asset: Asset) -> list[View]:
        is_mesh = open_only_export(self.decoder.loader, asset, _READERS)
        return [GlbView(self.decoder, asset, self._opened)] if is_mesh else []

    @staticmethod
    def same(old: bytes, new: bytes) -> bool:
        """Compare pictures by their pixels: `extract` compresses them, and a mount does not."""
        first, second = take_apart(old), take_apart(new)
        if not (first and second and first.model == second.model):
            return False
        return all(a == b or PngViewer.same(a, b) for a, b in zip(first.pngs, second.pngs, strict=True))


VIEWER = GlbViewer

"""A texture's PNG view."""

import threading
from collections.abc import Callable, Iterator

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset
from pakfs.assets.texture.picture import Picture
from pakfs.assets.texture.platform_data import find_platform_data
from pakfs.assets.texture.png import HEAD_SIZE, TAIL_SIZE, Canvas, Checksum
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError

_SHARED_BANDS: Cache[bytes] = Cache(16 << 20)


def find_texture(
    loader: PackageLoader,
    asset: Asset,
    cache: Cache[bytes] | None = None,
    report: Callable[[PakError], None] = lambda error: None,
) -> "Texture | None":
    """Return a package's PNG view, or None if it has none. Decoded bands are kept in `cache`."""
    try:
        data = find_platform_data(loader, asset)
        picture = data.picture(asset) if data else None
    except PakError as error:
        report(error)
        return None
    return Texture(picture, cache) if picture else None


class Texture:
    """A stored PNG that is made as it is read. It holds no pixels, and any thread may read it."""

    __slots__ = ("_cache", "_canvas", "_checksums", "_key", "_lock", "_picture", "_summed", "_summed_rows")

    def __init__(self, picture: Picture, cache: Cache[bytes] | None = None) -> None:
        self._picture = picture
        self._canvas = Canvas(picture.width, picture.height, picture.form.mode)
        self._cache = _SHARED_BANDS if cache is None else cache
        self._key = object()  # not `self`, which the cache would keep alive
        self._lock = threading.Lock()
        # The tail needs the checksum of every band. Those from the top on are folded into one.
        self._summed, self._summed_rows = Checksum(), 0
        self._checksums: dict[int, Checksum] = {}

    @property
    def pixel_format(self) -> str:
        return self._picture.form.name

    @property
    def width(self) -> int:
        return self._canvas.width

    @property
    def height(self) -> int:
        """That of all slices together."""
        return self._canvas.height

    @property
    def size(self) -> int:
        return self._canvas.stored_size

    def read(self, offset: int, size: int) -> bytes:
        """Return a range of the stored PNG; less than `size` bytes only at the end."""
        end = min(offset + size, self.size)
        if offset >= end:
            return b""
        pieces = self._pieces(offset, end)
        return b"".join([memoryview(piece)[max(0, offset - at) : end - at] for at, piece in pieces])

    def compressed(self) -> bytes:
        """Return an ordinary PNG of the same pixels."""
        from PIL import ImageChops

        def differences() -> Iterator[bytes]:
            for band in self._picture.bands(0, self.height):
                image = self._picture.decode(band)
                before = image.crop((-1, 0, image.width - 1, image.height))
                yield ImageChops.subtract_modulo(image, before).tobytes("raw", self._canvas.mode)

        return self._canvas.compressed(differences())

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Yield the parts of the file that a range touches, each with its position."""
        row_size, tail = self._canvas.stored_row_size, self.size - TAIL_SIZE
        if start < HEAD_SIZE:
            yield 0, self._canvas.stored_head()
        first = max(0, start - HEAD_SIZE) // row_size
        stop = min(self.height, -((HEAD_SIZE - end) // row_size))
        for band in self._picture.bands(first, stop):
            yield HEAD_SIZE + band.start * row_size, self._band(band)
        if end > tail:
            while (row := self._summed_rows) < self.height:
                self._band(self._picture.band_at(row))
            yield tail, self._canvas.stored_tail(self._summed)

    def _band(self, band: range) -> bytes:
        key = self._key, band.start
        with self._lock:  # read-ahead asks for both halves of a band at once
            if stored := self._cache.get(key):
                return stored
            pixels = self._picture.decode(band).tobytes("raw", self._canvas.mode)
            stored, checksum = self._canvas.stored_rows(pixels)
            if band.start >= self._summed_rows:
                self._checksums[band.start] = checksum
            while following := self._checksums.pop(self._summed_rows, None):
                self._summed = self._summed.then(following)
                self._summed_rows = self._picture.band_at(self._summed_rows).stop
            self._cache.put(key, stored, len(stored))
            return stored

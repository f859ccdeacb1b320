"""A texture's largest mip that is present, as a PNG."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from pakfs.assets.classes.texture import platform_data
from pakfs.assets.classes.texture.picture import Picture
from pakfs.assets.png.writing import HEAD_SIZE, TAIL_SIZE, Canvas, Checksum
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.views.view import Edit, View, Viewer
from pakfs.support.cache import Cache
from pakfs.support.errors import PakError

if TYPE_CHECKING:
    from pakfs.assets.classes.texture.edit import TextureEdit
    from pakfs.assets.png.reading import UserPng

_MOST_DIGESTED_PIXELS = 2048 * 2048
_STORED = b"stored "  # starts a digest of a mip's stored bytes
_PIECE = 1 << 20


class PngView(View):
    """An uncompressed PNG that is made band by band as it is read. The bands are kept in `cache`."""

    suffix = ".png"

    def __init__(self, picture: Picture, cache: Cache[bytes]) -> None:
        self.picture = picture
        self._canvas = Canvas(picture.width, picture.height, picture.form.mode)
        self.size = self._canvas.stored_size
        self._cache = cache
        self._key = object()  # not `self`, which the cache would keep alive
        self._lock = threading.Lock()
        # The tail needs the checksum of every band. Those from the top on are folded into one.
        self._summed, self._summed_rows = Checksum(), 0
        self._checksums: dict[int, Checksum] = {}

    def read(self, offset: int, size: int) -> bytes:
        end = min(offset + size, self.size)
        if offset >= end:
            return b""
        pieces = self._touched(offset, end)
        return b"".join([memoryview(piece)[max(0, offset - at) : end - at] for at, piece in pieces])

    def original(self) -> bytes:
        """Return a digest, which tells who changed the picture: it is replaced whole.

        One of pixels also knows a copy that was only saved again, but is too slow for a large picture.
        """
        is_large = self.picture.width * self.picture.height > _MOST_DIGESTED_PIXELS
        return self._stored_digest() if is_large else self._pixel_digest()

    def matches(self, original: bytes) -> bool:
        digest = self._stored_digest() if original.startswith(_STORED) else self._pixel_digest()
        return original.strip() == digest.strip()

    def _pixel_digest(self) -> bytes:
        from pakfs.assets.png.reading import pixel_digest

        picture = self.picture
        bands = map(picture.decode, picture.bands(0, picture.height))
        strips = (band.convert(picture.form.mode).convert("RGBA") for band in bands)
        return pixel_digest((picture.width, picture.height), strips)

    def _stored_digest(self) -> bytes:
        picture = self.picture
        hasher = hashlib.sha256(f"{picture.form.name} {picture.width} {picture.height}".encode())
        for offset in range(0, picture.stored.size, _PIECE):
            hasher.update(picture.stored.read(offset, _PIECE))
        return _STORED + hasher.hexdigest().encode() + b"\n"

    def extracted(self) -> Iterator[bytes]:
        """Yield a compressed PNG of the same pixels."""
        from PIL import ImageChops

        def differences() -> Iterator[bytes]:
            for band in self.picture.bands(0, self.picture.height):
                image = self.picture.decode(band)
                before = image.crop((-1, 0, image.width - 1, image.height))
                yield ImageChops.subtract_modulo(image, before).tobytes("raw", self._canvas.mode)

        yield self._canvas.compressed(differences())

    def _touched(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """Yield the parts of the file that a range touches, each with its position."""
        row_size, tail = self._canvas.stored_row_size, self.size - TAIL_SIZE
        if start < HEAD_SIZE:
            yield 0, self._canvas.stored_head()
        first = max(0, start - HEAD_SIZE) // row_size
        stop = min(self.picture.height, -((HEAD_SIZE - end) // row_size))
        for band in self.picture.bands(first, stop):
            yield HEAD_SIZE + band.start * row_size, self._band(band)
        if end > tail:
            while (row := self._summed_rows) < self.picture.height:
                self._band(self.picture.band_at(row))
            yield tail, self._canvas.stored_tail(self._summed)

    def _band(self, band: range) -> bytes:
        key = self._key, band.start
        with self._lock:  # read-ahead asks for both halves of a band at once
            if stored := self._cache.get(key):
                return stored
            pixels = self.picture.decode(band).tobytes("raw", self._canvas.mode)
            stored, checksum = self._canvas.stored_rows(pixels)
            if band.start >= self._summed_rows:
                self._checksums[band.start] = checksum
            while following := self._checksums.pop(self._summed_rows, None):
                self._summed = self._summed.then(following)
                self._summed_rows = self.picture.band_at(self._summed_rows).stop
            self._cache.put(key, stored, len(stored))
            return stored


class PngViewer(Viewer):
    classes = platform_data.CLASSES

    def find(self, asset: Asset) -> list[View]:
        data = platform_data.find_platform_data(self.decoder.loader, asset)
        return [PngView(data.picture(asset), self.decoder.bands)] if data else []

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        from pakfs.assets.png.reading import UserPng

        png, original = UserPng(edit.data), (edit.original or b"").strip()
        if original and not original.startswith(_STORED) and png.digest().strip() == original:
            return Compiled({})
        try:
            compiled = self._edit_of(asset, png).replace()
            if original and compiled.parts and not self.find(asset)[0].matches(original):
                warning = "the game's texture has changed since your edit; yours replaces it"
                return Compiled(compiled.parts, [warning, *compiled.warnings])
        except EditError:
            raise
        except PakError as error:
            raise EditError(f"the game's texture cannot be edited: {error}") from error
        return compiled

    def create(self, path: str, data: bytes) -> Compiled:
        from pakfs.assets.png.reading import UserPng
        from pakfs.assets.views.new_assets import like_nearest

        png = UserPng(data)
        new = like_nearest(
            self.decoder, path, "texture", ["Texture2D"], lambda asset: self._edit_of(asset, png).is_plain()
        )
        return new.finish(self._edit_of(new.asset, png).create())

    def _edit_of(self, asset: Asset, png: "UserPng") -> "TextureEdit":
        from pakfs.assets.classes.texture.edit import TextureEdit

        loader = self.decoder.loader
        if not (data := platform_data.find_platform_data(loader, asset)):
            raise EditError("the game's asset is not a texture; remove this file")
        export = self.decoder.json.document(asset)[data.table.export :][:1] or [{"$error": ""}]
        properties = None if "$error" in export[0] else export[0].get("Properties", {})
        return TextureEdit(loader.load(asset), data, properties, png)

    @staticmethod
    def same(old: bytes, new: bytes) -> bool:
        """Compare pixels: `extract` compresses a PNG view, and a mount does not."""
        from pakfs.assets.png.reading import UserPng

        with suppress(PakError):
            return UserPng(old).digest() == UserPng(new).digest()
        return False


VIEWER = PngViewer

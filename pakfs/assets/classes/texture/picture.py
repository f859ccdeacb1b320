"""What a view shows, in bands of rows that decode on their own."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pakfs.assets.blobs import Span
from pakfs.assets.classes.texture.formats import PixelFormat

if TYPE_CHECKING:
    from PIL import Image

# Large enough to hide the cost of a call, and small enough for the processor's cache and a random read.
_BAND_PIXELS = 1 << 16


@dataclass(frozen=True, slots=True)
class Picture(ABC):
    form: PixelFormat
    width: int
    height: int
    stored: Span  # the bytes that it is decoded from

    @abstractmethod
    def band_at(self, row: int) -> range:
        """Return the rows of the band that a row is in."""

    @abstractmethod
    def decode(self, band: range) -> "Image.Image":
        """Return a band's pixels, in a mode that `decode.decode` gives."""

    def bands(self, start: int, stop: int) -> Iterator[range]:
        """Yield the bands that hold the rows from `start` to `stop`."""
        while start < stop:
            band = self.band_at(start)
            yield band
            start = band.stop


def band_within(row: int, section: int, step: int) -> range:
    """Return a row's band, where every `section` rows are cut into bands of `step`."""
    top = row - row % section
    start = row - (row - top) % step
    return range(start, min(start + step, top + section))


@dataclass(frozen=True, slots=True)
class MipPicture(Picture):
    """One mip, with its slices from top to bottom."""

    slice_height: int

    def band_at(self, row: int) -> range:
        edge = self.form.edge
        return band_within(row, self.slice_height, edge * max(1, _BAND_PIXELS // (self.width * edge)))

    def decode(self, band: range) -> "Image.Image":
        from pakfs.assets.classes.texture.decode import decode

        form, width = self.form, self.width
        slices_before, rows_before = divmod(band.start, self.slice_height)
        start = slices_before * form.size_of(width, self.slice_height) + form.size_of(width, rows_before)
        data = self.stored.file.read(self.stored.offset + start, form.size_of(width, len(band)))
        return decode(form, data, width, len(band))

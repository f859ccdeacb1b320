"""A texture as a model embeds it: small, opaque, and for a normal map with green as glTF has it."""

import importlib.util
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pakfs.assets.classes.texture.formats import MOBILE_MODULES, Decoding, PixelFormat
from pakfs.assets.classes.texture.picture import Picture, band_within
from pakfs.assets.classes.texture.platform_data import PlatformData
from pakfs.assets.source import Asset

if TYPE_CHECKING:
    from PIL import Image

MAX_SIDE = 1024
_BAND_ROWS = 64
_OPAQUE = 250  # ASTC does not keep 255 exactly
_GREEN_INVERTED = [*range(256), *range(255, -1, -1), *range(256)]


def is_decodable(form: PixelFormat) -> bool:
    """Tell whether a format's decoder is installed. A model does without a texture that lacks one."""
    module = MOBILE_MODULES.get(form.decoding)
    return module is None or importlib.util.find_spec(module) is not None


def embedded_picture(data: PlatformData, asset: Asset, is_normal_map: bool) -> Picture:
    """Return the largest mip within `MAX_SIDE`, or else a larger one scaled down. Nothing is decoded yet."""
    small = (mip for mip in data.pictures(asset) if max(mip.width, mip.height) <= MAX_SIDE)
    mip = next(small, None) or data.picture(asset)
    factor = -(-max(mip.width, mip.height) // MAX_SIDE)
    width, height = -(-mip.width // factor), -(-mip.height // factor)
    return _Embedded(mip.form._replace(channels="RGB"), width, height, mip.stored, mip, factor, is_normal_map)


@dataclass(frozen=True, slots=True)
class _Embedded(Picture):
    mip: Picture
    factor: int
    is_normal_map: bool

    def band_at(self, row: int) -> range:
        return self.mip.band_at(row) if self.factor == 1 else band_within(row, self.height, _BAND_ROWS)

    def decode(self, band: range) -> "Image.Image":
        from PIL import Image

        top, bottom = band.start * self.factor, min(band.stop * self.factor, self.mip.height)
        image = Image.new("RGB", (self.mip.width, bottom - top))
        for stored in self.mip.bands(top, bottom):
            image.paste(self._colours(self.mip.decode(stored)), (0, stored.start - top))
        return image.reduce(self.factor)

    def _colours(self, image: "Image.Image") -> "Image.Image":
        from PIL import Image

        from pakfs.assets.classes.texture.decode import with_rebuilt_blue

        if not self.is_normal_map:
            return image.convert("RGB")
        if self.form.decoding is Decoding.ASTC and any(
            (alpha := image.getchannel("A")).histogram()[:_OPAQUE]
        ):
            # X is in all three colours, and Y in alpha.
            image = with_rebuilt_blue(Image.merge("RGB", (image.getchannel("R"), alpha, alpha)))
        return image.convert("RGB").point(_GREEN_INVERTED)  # Unreal's green points down the picture

"""Find a cooked texture's format and mips (`FTexturePlatformData`) without reading its properties.

The pixel format is a plain string even among unversioned properties, so the table is found by a search
for it. The proof is that every mip has the size that its format needs, and that the table ends in a name.
"""

import re
import struct
from typing import NamedTuple

from pakfs.assets.bulk import ExportReader, Payload
from pakfs.assets.classes.texture.formats import FORMATS, MAX_MIPS, MAX_SLICES, PixelFormat, within_limits
from pakfs.assets.classes.texture.picture import MipPicture, Picture
from pakfs.assets.classes.texture.virtual import Tiles, read_tiles
from pakfs.assets.package import Package, PackageLoader, may_have_class
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError

LAYERED_CLASSES = frozenset({"TextureCube", "Texture2DArray", "TextureCubeArray", "VolumeTexture"})
CLASSES = LAYERED_CLASSES | {
    "Texture2D",
    "TextureLightProfile",
    "CurveLinearColorAtlas",
    "LightMapTexture2D",
    "ShadowMapTexture2D",
}
_SEARCH_SIZES = (4096, 1 << 16)  # the second is for an atlas of many curves, or long user data
_FORMAT_STRING = re.compile(rb"(.)\0\0\0(PF_\w{1,32})\0", re.DOTALL)
_SIZES = struct.Struct("<iiI")
_SIDES = struct.Struct("<ii")
_NAME_SIZE = 8
_CONSOLE_OR_CPU_DATA = 0x6000_0000  # bits of the packed field, for fields that no sample shows


class PlatformLayout(NamedTuple):
    name_distance: int  # from the format's name to the texture's width
    has_cooked_flag: bool
    has_depth: bool


_UE5 = PlatformLayout(32, has_cooked_flag=False, has_depth=True)
_UE4_20 = PlatformLayout(16, has_cooked_flag=True, has_depth=True)
_UE4 = PlatformLayout(12, has_cooked_flag=True, has_depth=False)


class Mip(NamedTuple):
    """`FTexture2DMipMap`."""

    level: int  # 0 for the largest that has data
    width: int
    height: int
    slices: int
    payload: Payload


class PlatformData(NamedTuple):
    class_name: str
    form: PixelFormat
    mips: tuple[Mip, ...]
    tiles: Tiles | None  # a virtual texture has these, and no mips
    has_other_formats: bool

    def picture(self, asset: Asset) -> Picture:
        """Return the largest mip that is present."""
        if self.tiles and (tiled := self.tiles.picture(self.form, asset)):
            return tiled
        for mip in self.mips:
            if file := mip.payload.file(asset):
                rows = mip.height * mip.slices
                return MipPicture(self.form, mip.width, rows, mip.height, file, mip.payload.offset)
        raise UnsupportedError(
            "none of the texture's pixels are at hand; add the archive that holds its .ubulk"
        )


def find_platform_data(loader: PackageLoader, asset: Asset) -> PlatformData | None:
    """Return the table of a package's texture, or None if it holds none. Raises if it cannot be read."""
    if not may_have_class(asset, CLASSES):
        return None
    package = loader.load(asset)
    # One export for each class will do, since a map has thousands of few classes.
    samples = {export.class_ref: index for index, export in enumerate(package.exports)}
    wanted = {ref for ref, index in samples.items() if package.class_name(index) in CLASSES}
    indices = [index for index, export in enumerate(package.exports) if export.class_ref in wanted]
    if len(indices) > 1:
        raise UnsupportedError("the package holds several textures, as a map's lighting does")
    return _read_export(package, indices[0]) if indices else None


def texture_facts(package: Package, index: int) -> dict[str, str | int]:
    """Return the format, size and number of mips of a texture."""
    data = _read_export(package, index)
    mips = data.tiles.mips if data.tiles else data.mips
    slices = {"$slices": data.mips[0].slices} if data.mips and data.class_name in LAYERED_CLASSES else {}
    size = {"$width": mips[0].width, "$height": mips[0].height, **slices} if mips else {}
    return {"$pixel_format": data.form.name, **size, "$mips": len(mips)}


def _read_export(package: Package, index: int) -> PlatformData:
    if not package.cooked:
        raise UnsupportedError("the texture is not cooked; open it in the Unreal editor")
    reader = ExportReader(package, index)
    for size in _SEARCH_SIZES:
        reader.position = 0
        for match in _FORMAT_STRING.finditer(reader.take(min(size, reader.size))):
            name, sizes_at = match[2].decode(), match.start() - _SIZES.size
            for layout in (_UE5, _UE4_20, _UE4) if match[1][0] == len(name) + 1 else ():
                reader.position = sizes_at - layout.name_distance
                if reader.position >= 0 and reader.name() == name:
                    if name not in FORMATS:
                        raise UnsupportedError(
                            f"the texture is in {name}, a pixel format that pakfs does not read"
                        )
                    reader.position = sizes_at
                    return _read_table(reader, FORMATS[name], layout)
    raise UnsupportedError(
        "the texture holds no pixels, as in a server's build, or the game has its own layout"
    )


def _read_table(reader: ExportReader, form: PixelFormat, layout: PlatformLayout) -> PlatformData:
    _width, _height, packed = reader.unpack(_SIZES)  # from before cooking dropped mips
    if packed & _CONSOLE_OR_CPU_DATA:
        raise UnsupportedError("the texture is for a console or for the CPU, which pakfs does not read")
    reader.string()
    reader.i32()  # how many mips cooking dropped
    mips: list[Mip] = []
    level = 0
    for _ in range(reader.count(_SIDES.size, MAX_MIPS)):
        if layout.has_cooked_flag:
            reader.i32()
        payload = reader.payload()
        width, height = reader.unpack(_SIDES)
        if layout.has_depth:
            reader.i32()  # 1 for a cube, so the payload's size has to tell
        if payload:
            mips.append(Mip(level, width, height, _slices(reader, form, width, height, payload), payload))
        level += bool(mips)

    # The table's own skip offset is no proof: the engine ignores it here, so mod tools leave it stale.
    end, tiles = reader.position, None
    following = reader.name()
    if not _ends_table(following):
        reader.position = end
        if reader.i32():  # "is virtual", from 4.23
            if mips or layout is not _UE5:
                raise UnsupportedError("pakfs reads only the virtual textures of Unreal Engine 5")
            tiles = read_tiles(reader, form)
        following = reader.name()
    if not _ends_table(following):
        raise UnsupportedError("the texture has a layout that pakfs does not read")
    return PlatformData(reader.class_name, form, tuple(mips), tiles, following != "None")


def _ends_table(name: str) -> bool:
    return name == "None" or name.startswith("PF_")


def _slices(reader: ExportReader, form: PixelFormat, width: int, height: int, payload: Payload) -> int:
    if within_limits(width, height):
        slices, rest = divmod(payload.size, form.size_of(width, height))
        most = MAX_SLICES if reader.class_name in LAYERED_CLASSES else 1
        if not rest and slices <= most and within_limits(width, height * slices):
            return slices
    raise CorruptError(
        f"a {width}x{height} mip of {payload.size} bytes does not fit {form.name}, or is past the limits"
    )

"""Read and write a cooked texture's table of mips (`FTexturePlatformData`), whatever its properties.

The pixel format is a plain string even among unversioned properties, so the table is found by a search
for it. The proof is that every mip has the size that its format needs, and that the table ends in a name.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from pakfs.assets.bulk import ExportReader, Payload, exports_of
from pakfs.assets.classes.texture.formats import FORMATS, MAX_MIPS, MAX_SLICES, PixelFormat, within_limits
from pakfs.assets.classes.texture.picture import MipPicture, Picture
from pakfs.assets.classes.texture.virtual import Tiles, read_tiles
from pakfs.assets.package import BulkEntry, Package, PackageEdit, PackageLoader, may_have_class
from pakfs.assets.package.payloads import Bulk, Piece, Skip
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError
from pakfs.unreal.binary import I32, I64, pack_string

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

    @property
    def is_inline(self) -> bool:
        return BulkEntry(0, -1, 0, self.payload.flags).inline


class NewMip(NamedTuple):
    width: int
    height: int
    slices: int
    flags: int  # of its bulk data, which say where it goes
    data: bytes | bytearray = b""


class Table(NamedTuple):
    """Where the table lies in its export, and the fields that a new one takes over."""

    export: int  # its index
    layout: PlatformLayout
    start: int  # at the format's name
    mips_end: int
    end: int  # past the flag "is virtual", if there is one
    size: tuple[int, int]  # from before cooking dropped mips
    packed: int
    first_mip: int  # how many it dropped


class PlatformData(NamedTuple):
    class_name: str
    form: PixelFormat
    mips: tuple[Mip, ...]
    tiles: Tiles | None  # a virtual texture has these, and no mips
    has_other_formats: bool
    table: Table

    def payloads(self) -> list[Payload]:
        return [chunk for _, chunk in self.tiles.hashes] if self.tiles else [mip.payload for mip in self.mips]

    def pictures(self, asset: Asset) -> Iterator[Picture]:
        """Yield the mips that are present, the largest first."""
        yield from self.tiles.pictures(asset) if self.tiles else ()
        for mip in self.mips:
            if span := mip.payload.span(asset):
                yield MipPicture(self.form, mip.width, mip.height * mip.slices, span, mip.height)

    def picture(self, asset: Asset) -> Picture:
        """Return the largest mip that is present."""
        for picture in self.pictures(asset):
            return picture
        if not self.payloads():
            raise UnsupportedError("the texture has no mips with data, or only compressed tiles")
        suffix = self.payloads()[-1].suffix
        raise UnsupportedError(
            f"the texture's {suffix} is missing or cut short; add the archive that holds it"
        )


def find_platform_data(loader: PackageLoader, asset: Asset) -> PlatformData | None:
    """Return the table of a package's texture, or None if it holds none. Raises if it cannot be read."""
    if not may_have_class(asset, CLASSES):
        return None
    package = loader.load(asset)
    indices = exports_of(package, CLASSES)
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
    reader, unknown = ExportReader(package, index), []
    for size in _SEARCH_SIZES:
        reader.position = 0
        for match in _FORMAT_STRING.finditer(reader.take(min(size, reader.size))):
            name, sizes_at = match[2].decode(), match.start() - _SIZES.size
            if name not in FORMATS:
                unknown.append(name)
                continue
            for layout in (_UE5, _UE4_20, _UE4) if match[1][0] == len(name) + 1 else ():
                reader.position = sizes_at - layout.name_distance
                if reader.position >= 0 and reader.name() == name:
                    reader.position = sizes_at
                    return _read_table(reader, FORMATS[name], layout)
    if unknown:
        raise UnsupportedError(f"the texture is in {unknown[0]}, a pixel format that pakfs does not read")
    raise UnsupportedError("the texture has no pixels, as in a server's build, or a layout of the game's own")


def _read_table(reader: ExportReader, form: PixelFormat, layout: PlatformLayout) -> PlatformData:
    start = reader.position - layout.name_distance
    full_width, full_height, packed = reader.unpack(_SIZES)
    if packed & _CONSOLE_OR_CPU_DATA:
        raise UnsupportedError("the texture is for a console or for the CPU, which pakfs does not read")
    reader.string()
    first_mip = reader.i32()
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
    # A flag of 0 passes for the start of a name if "None" is the package's first. Then the length tells.
    has_room = reader.size - end >= I32.size + _NAME_SIZE + I32.size * ("MapTexture" in reader.class_name)
    following = reader.name()
    if not _ends_table(following) or (has_room and layout.has_depth and reader.package.names[0] == following):
        reader.position = end
        if reader.i32():  # "is virtual", from 4.23
            if mips or layout is not _UE5:
                raise UnsupportedError("pakfs reads only the virtual textures of Unreal Engine 5")
            tiles = read_tiles(reader, form)
        following = reader.name()
    if not _ends_table(following):
        raise UnsupportedError("the texture has a layout that pakfs does not read")
    size = full_width, full_height
    table = Table(reader.index, layout, start, end, reader.position - _NAME_SIZE, size, packed, first_mip)
    return PlatformData(reader.class_name, form, tuple(mips), tiles, following != "None", table)


def table_pieces(
    edit: PackageEdit, data: PlatformData, form: PixelFormat, mips: Sequence[NewMip], with_imported_size: bool
) -> list[Piece]:
    """Return a texture's export with a new table, for `PackageEdit.set_pieces`."""
    table, layout, old = data.table, data.table.layout, edit.data(data.table.export)
    # The number of dropped mips is also the property `LODBias`, so it stays.
    dropped = table.first_mip if 0 <= table.first_mip < MAX_MIPS else 0
    size = mips[0].width << dropped, mips[0].height << dropped
    before, old_size = old[: table.start], _SIDES.pack(*table.size)
    if with_imported_size and before.count(old_size) == 1:
        before = before.replace(old_size, _SIDES.pack(*size))
    skip_size = min(I64.size, layout.name_distance - _NAME_SIZE)
    filler = old[table.start + _NAME_SIZE + skip_size : table.start + layout.name_distance]
    body: list[bytes | Bulk] = [filler, _SIZES.pack(*size, table.packed), pack_string(form.name)]
    body.append(_SIDES.pack(dropped, len(mips)))
    for mip in mips:
        depth = 1 if data.class_name == "TextureCube" else mip.slices
        body += I32.pack(1) * layout.has_cooked_flag, Bulk(cast(bytes, mip.data), mip.flags)
        body += _SIDES.pack(mip.width, mip.height), I32.pack(depth) * layout.has_depth
    body.append(old[table.mips_end : table.end])
    return [before, edit.name(form.name), Skip(body, skip_size, layout is _UE5), old[table.end :]]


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

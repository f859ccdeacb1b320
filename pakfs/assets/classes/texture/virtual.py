"""Virtual textures of UE5 (`FVirtualTextureBuiltData`): mips that are cut into tiles with borders.

The view is of the first layer. UDIM blocks are parts of one picture, and a tile that is absent stays black.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from pakfs.assets.bulk import ExportReader, Payload
from pakfs.assets.classes.texture.formats import (
    MAX_MIPS,
    MAX_SPARSENESS,
    MAX_TILE_RUNS,
    PixelFormat,
    within_limits,
)
from pakfs.assets.classes.texture.picture import Picture, band_within
from pakfs.assets.source import Asset
from pakfs.support.errors import CorruptError, UnsupportedError

if TYPE_CHECKING:
    from PIL import Image

_START = struct.Struct("<6I")
_THREE = struct.Struct("<3I")
_CHUNK_START = struct.Struct("<20x2I")
_CODEC = struct.Struct("<BI")
_PLAIN_CODEC = 4
_HOLE = 0xFFFFFFFF
_MAX_LAYERS = 8
_TILE_SIDES = range(16, 1025)
_BAND_ROWS = 32


class TiledMip(NamedTuple):
    """`FVirtualTextureTileOffsetData`, with the chunk that it counts in."""

    width: int
    height: int
    payload: Payload | None
    base: int
    addresses: tuple[int, ...]  # where each run of tiles starts, in Morton order
    offsets: tuple[int, ...]  # the first tile of each run, counted in tiles from `base`


class Tiles(NamedTuple):
    form: PixelFormat
    side: int
    border: int
    stride: int  # the bytes of one tile in all layers
    mips: tuple[TiledMip, ...]
    blocks: tuple[int, int]  # of UDIM, across and down
    colour_at: int  # in the export: the colour that the engine shows until tiles arrive
    hashes: tuple[tuple[int, Payload], ...]  # where in the export each chunk's SHA-1 is

    @property
    def whole_side(self) -> int:
        return self.side + 2 * self.border

    def pictures(self, asset: Asset) -> Iterator[Picture]:
        """Yield the mips that are present, the largest first."""
        for mip in self.mips:
            if not mip.payload or not within_limits(mip.width, mip.height):
                continue
            stored_pixels = mip.payload.size // self.stride * self.side**2
            if mip.width * mip.height <= MAX_SPARSENESS * stored_pixels and (span := mip.payload.span(asset)):
                yield TiledPicture(self.form, mip.width, mip.height, span, self, mip)

    def start_of(self, mip: TiledMip, across: int, down: int) -> int | None:
        """Return where a tile starts in its mip's chunk, or None if it is absent."""
        address = _spread(across) | _spread(down) << 1
        run = bisect_right(mip.addresses, address) - 1
        if run < 0 or mip.offsets[run] == _HOLE or mip.payload is None:
            return None
        start = mip.base + (mip.offsets[run] + address - mip.addresses[run]) * self.stride
        if not 0 <= start <= mip.payload.size - self.stride:
            raise CorruptError("a tile of the virtual texture lies outside its data; the file is damaged")
        return start


def read_tiles(reader: ExportReader, form: PixelFormat) -> Tiles:
    _cooked, layers, across, down, side, border = reader.unpack(_START)
    layer_ends = _array(reader, _MAX_LAYERS)
    mip_count, width, height = reader.unpack(_THREE)
    chunk_numbers, bases = _array(reader, MAX_MIPS), _array(reader, MAX_MIPS)
    runs = []
    for _ in range(reader.count(_THREE.size, MAX_MIPS)):
        reader.skip(_THREE.size)  # the tiles across and down, and the address limit
        runs.append((_array(reader, MAX_TILE_RUNS), _array(reader, MAX_TILE_RUNS)))
    ue4_tables = reader.unpack(_THREE)
    formats = [reader.string() for _ in layer_ends]
    if not (
        not any(ue4_tables)
        and 0 < layers == len(layer_ends)
        and mip_count == len(chunk_numbers) == len(bases) == len(runs)
        and all(len(addresses) == len(offsets) for addresses, offsets in runs)
        and side in _TILE_SIDES
        and border <= side
        and layer_ends[0] == form.size_of(side + 2 * border, side + 2 * border) <= layer_ends[-1]
        and formats[0] == form.name
    ):
        raise UnsupportedError("the virtual texture has a layout that pakfs does not read")
    colour_at, chunks, hashes = reader.skip(16 * layers), {}, []
    for number in range(reader.count(_CHUNK_START.size, MAX_MIPS)):
        hash_at = reader.skip(_CHUNK_START.size)
        codecs = [reader.unpack(_CODEC)[0] for _ in range(layers)]
        payload = reader.payload()
        if codecs[0] == _PLAIN_CODEC and payload:
            chunks[number] = payload
            hashes.append((hash_at, payload))
    mips = (
        TiledMip(max(1, width >> level), max(1, height >> level), chunks.get(number), base, *run)
        for level, (number, base, run) in enumerate(zip(chunk_numbers, bases, runs, strict=True))
    )
    blocks = max(1, across), max(1, down)
    return Tiles(form, side, border, layer_ends[-1], tuple(mips), blocks, colour_at, tuple(hashes))


def _array(reader: ExportReader, limit: int) -> tuple[int, ...]:
    return reader.unpack(struct.Struct(f"<{reader.count(4, limit)}I"))


@dataclass(frozen=True, slots=True)
class TiledPicture(Picture):
    tiles: Tiles
    mip: TiledMip

    def band_at(self, row: int) -> range:
        band = band_within(row, self.tiles.side, _BAND_ROWS)
        return range(band.start, min(band.stop, self.height))

    def decode(self, band: range) -> "Image.Image":
        from PIL import Image

        from pakfs.assets.classes.texture.decode import decode

        form, side, border = self.form, self.tiles.side, self.tiles.border
        down, top = divmod(band.start, side)
        skipped = (border + top) % form.edge  # rows of the first block that lie above the band
        first_row, rows, tile_width = border + top - skipped, skipped + len(band), self.tiles.whole_side
        image = Image.new(form.mode, (self.width, len(band)))
        for left in range(0, self.width, side):
            if (start := self.tiles.start_of(self.mip, left // side, down)) is not None:
                start += self.stored.offset + form.size_of(tile_width, first_row)
                data = self.stored.file.read(start, form.size_of(tile_width, rows))
                tile = decode(form, data, tile_width, rows)
                image.paste(tile.crop((border, skipped, border + side, rows)), (left, 0))
        return image


def _spread(value: int) -> int:
    """Move bit n to bit 2n."""
    return int(f"{value:b}", 4)

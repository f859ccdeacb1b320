"""Write a picture over the tiles of a virtual texture, with their borders, in every mip."""

import hashlib
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pakfs.assets.bulk import Payload
from pakfs.assets.classes.texture import encode
from pakfs.assets.classes.texture.decode import decode
from pakfs.assets.classes.texture.levels import LINEAR, Level, encode_painted
from pakfs.assets.classes.texture.virtual import TiledMip, Tiles
from pakfs.assets.source import Asset
from pakfs.support.processes import Advance
from pakfs.support.threads import ordered_map

WRAP, CLAMP, MIRROR = "TA_Wrap", "TA_Clamp", "TA_Mirror"


def address_modes(tiles: Tiles, asset: Asset, properties: Any) -> tuple[str, str]:
    """Return what lies beyond the picture's edges, across and down. Without properties, the borders tell."""
    if tiles.blocks != (1, 1):
        return CLAMP, CLAMP  # as the cooker does for UDIM
    if properties is not None:
        across, down = (str(properties.get(key, WRAP)).rpartition(":")[2] for key in ("AddressX", "AddressY"))
        return across, down
    # In a mip of one tile, a border that wraps is a copy of the opposite edge.
    mip = next((mip for mip in tiles.mips if max(mip.width, mip.height) <= tiles.side), None)
    chunk, start = mip and mip.payload and mip.payload.span(asset), mip and tiles.start_of(mip, 0, 0)
    if not (mip and chunk and start is not None and tiles.border):
        return WRAP, WRAP
    form, side = tiles.form, tiles.whole_side
    tile = encode.as_pixels(form, decode(form, chunk.read(start, form.size_of(side, side)), side, side))

    def likeliest(lines: encode.Pixels, length: int) -> str:
        choices = {
            mode: _positions(tiles, 0, length, 1, mode) + tiles.border for mode in (WRAP, CLAMP, MIRROR)
        }
        return min(choices, key=lambda mode: int(encode.difference(lines[choices[mode]], lines).sum()))

    return likeliest(tile.swapaxes(0, 1), mip.width), likeliest(tile, mip.height)


def encode_tiles(
    tiles: Tiles, mip: TiledMip, level: Level, modes: Sequence[str], chunk: memoryview, advance: Advance
) -> tuple[float, bool]:
    """Encode a mip into its chunk. Return the mean error, and whether paint fell on no tile."""
    form = tiles.form
    size, across = form.size_of(tiles.whole_side, tiles.whole_side), -(-mip.width // tiles.side)

    def encode_row(down: int) -> tuple[int, bool]:
        rows = _positions(tiles, down, mip.height, tiles.blocks[1], modes[1])
        strip = encode.words(np.concatenate([level.rows(row, row + 1) for row in rows.tolist()]))
        marks = np.ones(strip.shape, bool) if level.painted is None else level.painted[rows]
        error, is_lost, inside = 0, False, slice(tiles.border, tiles.border + tiles.side)
        for number in range(across):
            columns = _positions(tiles, number, mip.width, tiles.blocks[0], modes[0])
            painted = marks.take(columns, 1)
            if (start := tiles.start_of(mip, number, down)) is None:
                is_lost |= bool(painted[inside, inside].any())
            else:
                stored = np.frombuffer(chunk, np.uint8, size, start).reshape(-1, form.block_size)
                tile = strip.take(columns, 1)[..., None].view(np.uint8)
                error += encode_painted(form, tile, painted, stored)
        return error, is_lost

    results = []
    for result in ordered_map(encode_row, range(-(-mip.height // tiles.side))):
        results.append(result)
        advance(form.size_of(mip.width, min(tiles.side, mip.height)))
    pixels = len(results) * across * tiles.whole_side**2
    return sum(error for error, _ in results) / pixels, any(is_lost for _, is_lost in results)


def _positions(tiles: Tiles, number: int, length: int, blocks: int, mode: str) -> NDArray[np.intp]:
    """Return the picture's row or column for each of a tile's. A mip smaller than a tile fills it so too."""
    positions = np.arange(tiles.whole_side) + number * tiles.side - tiles.border
    if mode == CLAMP:
        block = length // blocks if length // blocks >= tiles.side else length  # UDIM blocks stay apart
        first = number * tiles.side // block * block
        return positions.clip(first, min(first + block, length) - 1)
    if mode == MIRROR:
        return np.minimum(positions % (2 * length), (-1 - positions) % (2 * length))
    return positions % length


def summaries(
    tiles: Tiles, buffers: Mapping[Payload, memoryview], smallest: Level, srgb: bool
) -> Iterator[tuple[int, bytes]]:
    """Yield what the export says about the tiles, each with its position: hashes, and the average colour."""
    for position, chunk in tiles.hashes:
        yield position, hashlib.sha1(buffers[chunk], usedforsecurity=False).digest()
    pixels = smallest.rows(0, smallest.height).reshape(-1, 4)
    colour = (LINEAR[pixels[:, :3]] if srgb else pixels[:, :3] / 255).mean(0)
    yield tiles.colour_at, struct.pack("<4f", *colour, pixels[:, 3].mean() / 255)

"""The sizes that a texture can take, and the mips that the cooker would make for one."""

import math
from typing import NamedTuple

from pakfs.assets.classes.texture.formats import Decoding, PixelFormat
from pakfs.assets.classes.texture.platform_data import NewMip, PlatformData
from pakfs.assets.source import EditError

_INLINE_MIPS = 7  # of a streamed texture
_INLINE, _OPTIONAL = 0x48, 0x800  # bulk data flags


class Shape(NamedTuple):
    form: PixelFormat
    width: int
    height: int  # of one slice
    has_chain: bool  # a texture has one mip or all


def most_pixels_a_side(data: PlatformData) -> int:
    return 8192 if data.table.layout.has_cooked_flag else 16_384  # in UE4, and in UE5


def is_power_of_two(width: int, height: int) -> bool:
    return width.bit_count() == height.bit_count() == 1


def side_step(form: PixelFormat) -> int:
    """Return the number of which a format's sides must be multiples."""
    return form.edge if form.decoding is Decoding.BCN else 1


def shape_for(data: PlatformData, form: PixelFormat, width: int, rows: int) -> Shape:
    """Return the shape that a picture gives a texture, or raise with the nearest size that it can take."""
    top, has_chain = data.mips[0], len(data.mips) > 1
    if (width, rows) == (top.width, top.height * top.slices):
        return Shape(form, width, top.height, has_chain)
    rules, step, most = [], side_step(form), most_pixels_a_side(data)
    sides = [width, max(1, round(rows / top.slices))]
    if top.slices > 1:
        rules.append(f"its {top.slices} slices lie one below the other")
    if "Cube" in data.class_name:
        rules.append("a cube's faces are square")
        sides = [width, width]
    if has_chain and is_power_of_two(top.width, top.height):
        rules.append("with mips, each side must be a power of two")
        sides = [1 << round(math.log2(side)) for side in sides]
    if any(side % step for side in sides):
        rules.append(f"in {form.name}, each side must be a multiple of {step}")
        sides = [max(step, (side + step // 2) // step * step) for side in sides]
    if max(sides) > most:
        rules.append(f"no side may pass {most:,}")
        sides = [min(side, most) for side in sides]
    if (width, rows) != (sides[0], sides[1] * top.slices):
        raise EditError(
            f"the texture cannot be {width}x{rows} pixels, as {', and '.join(rules)}; "
            f"the nearest size that it can take is {sides[0]}x{sides[1] * top.slices}"
        )
    return Shape(form, width, sides[1], has_chain)


def plan_mips(data: PlatformData, shape: Shape) -> list[NewMip]:
    """Return the sizes and places of a shape's mips, with no data yet."""
    slices, is_volume = data.mips[0].slices, data.class_name == "VolumeTexture"
    count = max(shape.width, shape.height, slices * is_volume).bit_length() if shape.has_chain else 1
    sizes = [(max(1, shape.width >> level), max(1, shape.height >> level)) for level in range(count)]
    # A game may never look in a side file for a texture that had none, so only such a one streams.
    inside = [mip.payload.flags for mip in data.mips if mip.is_inline]
    outside = [mip.payload.flags & ~_OPTIONAL for mip in data.mips if not mip.is_inline]
    streamed = (max(0, count - _INLINE_MIPS) if inside else count) if outside else 0
    while inside and streamed and min(sizes[streamed]) < side_step(shape.form):
        streamed -= 1
    least = _least_side(data, shape.form) if shape.form.edge > 1 else 1
    return [
        NewMip(
            max(width, least if level else 1),
            max(height, least if level else 1),
            max(1, slices >> level * is_volume),
            outside[-1] if level < streamed else next(iter(inside), _INLINE),
        )
        for level, (width, height) in enumerate(sizes)
    ]


def _least_side(data: PlatformData, form: PixelFormat) -> int:
    """Return the least side that a mip states. Up to 5.0 it is a block's, though the pixels halve on."""
    top, last = data.mips[0], data.mips[-1]
    if min(top.width, top.height) >> last.level < data.form.edge:
        return form.edge if min(last.width, last.height) >= data.form.edge else 1
    return form.edge if data.table.layout.has_cooked_flag else 1

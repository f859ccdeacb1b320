"""A picture's chain of ever smaller levels, made and encoded in strips on all cores."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pakfs.assets.classes.texture import encode
from pakfs.assets.classes.texture.encode import Pixels, Stored
from pakfs.assets.classes.texture.formats import PixelFormat
from pakfs.support.processes import Advance
from pakfs.support.threads import ordered_map

Mask = NDArray[np.bool_]
_STRIP_PIXELS = 1 << 18
_LINEAR_STEPS = 16383  # enough to tell the darkest values of sRGB apart

_VALUES = np.arange(256) / 255
LINEAR = np.where(_VALUES <= 0.04045, _VALUES / 12.92, ((_VALUES + 0.055) / 1.055) ** 2.4)
_TO_LINEAR = (LINEAR * _LINEAR_STEPS).astype(np.float32)
_FROM_LINEAR = np.rint(np.interp(np.arange(_LINEAR_STEPS + 1), _TO_LINEAR, range(256))).astype(np.uint8)


class Level(NamedTuple):
    """One size of a picture, with its slices from top to bottom."""

    width: int
    height: int  # of one slice
    slices: int
    rows: Callable[[int, int], Pixels]  # from one row up to another
    painted: Mask | None = None  # the pixels that differ from the game's; None if all count as new

    @classmethod
    def of(cls, pixels: Pixels, slices: int = 1, painted: Mask | None = None) -> "Level":
        height, width, _ = pixels.shape
        return cls(width, height // slices, slices, lambda top, bottom: pixels[top:bottom], painted)

    def strips(self, edge: int = 1) -> Iterator[range]:
        """Yield runs of rows, each within one slice and starting a row of blocks."""
        step = edge * max(1, _STRIP_PIXELS // (self.width * edge))
        for start in range(0, self.slices * self.height, self.height):
            stop = start + self.height
            yield from (range(top, min(top + step, stop)) for top in range(start, stop, step))


def halved(level: Level, srgb: bool, is_volume: bool = False) -> Level:
    """Return the next level. The engine averages sRGB colours in linear light, and never weights by alpha."""
    width, height = max(1, level.width // 2), max(1, level.height // 2)
    slices = max(1, level.slices // 2) if is_volume else level.slices
    pixels = np.empty((slices * height, width, 4), np.uint8)
    smaller = Level.of(pixels, slices, None if level.painted is None else np.empty(pixels.shape[:2], bool))

    def shrink(strip: range) -> None:
        number, top = divmod(strip.start, height)
        first, last = (
            _doubled(number, number + 1, slices, level.slices) if is_volume else (number, number + 1)
        )
        top, bottom = _doubled(top, top + len(strip), height, level.height)
        spans = [(at * level.height + top, at * level.height + bottom) for at in range(first, last)]
        larger, target = np.stack([level.rows(*span) for span in spans]), slice(strip.start, strip.stop)
        for channel in range(4):
            if srgb and channel < 3:
                linear = _means(_TO_LINEAR.take(larger[..., channel]))
                pixels[target, :, channel] = _FROM_LINEAR.take(np.rint(linear).astype(np.intp))
            else:
                pixels[target, :, channel] = np.rint(_means(larger[..., channel].astype(np.float32)))
        if level.painted is not None and smaller.painted is not None:
            masks = np.stack([level.painted[slice(*span)] for span in spans])
            smaller.painted[target] = masks.all() or (masks.any() and _means(masks.astype(np.float32)) > 0)

    for _ in ordered_map(shrink, smaller.strips()):
        pass
    return smaller


def _doubled(start: int, stop: int, length: int, larger_length: int) -> tuple[int, int]:
    """Return the range of the larger level that makes a range of the smaller."""
    return 2 * start, larger_length if stop == length else 2 * stop


def _means(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Average pairs of slices, rows and columns. An odd one at the end joins the last pair."""
    for axis in range(3):
        if (length := values.shape[axis]) > 1:
            along = values.swapaxes(0, axis)
            pairs = (along[: length - 1 : 2] + along[1::2]) * np.float32(0.5)
            if length % 2:
                pairs[-1] = (2 * pairs[-1] + along[-1]) / 3
            values = pairs.swapaxes(0, axis)
    return np.asarray(values[0])


def encode_level(form: PixelFormat, level: Level, stored: Stored, advance: Advance) -> float:
    """Encode a level into `stored`, its blocks in order, and return the mean error out of 255."""
    across, down = form.blocks(level.width), form.blocks(level.height)

    def encode_strip(strip: range) -> tuple[int, int]:
        number, top = divmod(strip.start, level.height)
        first = (number * down + top // form.edge) * across
        painted = None if level.painted is None else level.painted[strip.start : strip.stop]
        target = stored[first : first + across * form.blocks(len(strip))]
        return encode_painted(form, level.rows(strip.start, strip.stop), painted, target), target.size

    total = 0
    for error, size in ordered_map(encode_strip, level.strips(form.edge)):
        total += error
        advance(size)
    return total / (len(stored) * form.edge**2)


def encode_painted(form: PixelFormat, pixels: Pixels, painted: Mask | None, stored: Stored) -> int:
    """Encode the blocks that were painted on, and return the sum of the errors.

    The others keep their bytes: encoding them again would lose quality, and all that 8 bits cannot show.
    """
    blocks, edge = encode.in_blocks(encode.kept(form, pixels), form.edge), form.edge
    chosen: slice | Mask = slice(None)
    if painted is not None and not painted.all():
        painted = np.pad(painted, [(0, -side % edge) for side in painted.shape])
        chosen = np.asarray(painted.reshape(-1, edge, painted.shape[1]).any(1).reshape(-1, edge).any(1))
        if not painted.any():
            return 0
    stored[chosen], error = encode.encode_checked(form, blocks[chosen])
    return error

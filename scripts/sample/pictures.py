"""Textures that are drawn from a seed."""

import math
import random

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

SIDE = 256
SIZE = (SIDE, SIDE)


def _noise(seed: int, across: int = 4, down: int = 4) -> Image.Image:
    """Five octaves, each twice as fine and about half as strong as the last."""
    chance, total = random.Random(seed), Image.new("L", SIZE)
    for octave in range(5):
        cells = (across << octave, down << octave)
        layer = Image.frombytes("L", cells, chance.randbytes(math.prod(cells)))
        total = Image.blend(total, layer.resize(SIZE, Image.Resampling.BICUBIC), 1 / (1 + octave * 1.4))
    return ImageOps.autocontrast(total)


def _veins(noise: Image.Image, count: float, sharpness: float) -> Image.Image:
    return noise.point(lambda level: 255 * abs(math.sin(level / 255 * math.pi * count)) ** sharpness)


def _brick_heights() -> Image.Image:
    chance, wall = random.Random(1), Image.new("L", SIZE)
    for row in range(8):
        for left in range(-32 * (row % 2), SIDE, 64):
            box = (left + 2, 32 * row + 2, left + 61, 32 * row + 29)
            ImageDraw.Draw(wall).rounded_rectangle(box, 4, chance.randint(150, 255))
    return Image.blend(wall.filter(ImageFilter.GaussianBlur(1)), _noise(1, 16, 16), 0.3)


def bricks() -> Image.Image:
    return ImageOps.colorize(_brick_heights(), "#1d1815", "#e39a68", "#8c3b27", midpoint=140)


def brick_normals() -> Image.Image:
    heights = _brick_heights()
    shifted = (ImageChops.offset(heights, 2, 0), ImageChops.offset(heights, 0, 2))
    slopes = [ImageChops.subtract(other, heights, 1.3, 128) for other in shifted]
    return Image.merge("RGB", [*slopes, Image.new("L", SIZE, 255)])


def planks() -> Image.Image:
    floor = Image.new("L", SIZE)
    for left in range(0, SIDE, 64):
        grain = Image.blend(_veins(_noise(left, 6, 1), 5, 0.7), _noise(left, 16, 1), 0.6)
        floor.paste(grain.crop((0, 0, 61, SIDE)), (left + 1, 0))
    return ImageOps.colorize(floor, "#2b1709", "#dfb070", "#96602c")


def lava() -> Image.Image:
    glow = Image.blend(_veins(_noise(5), 2, 5), _noise(6, 8, 8), 0.3)
    return ImageOps.colorize(
        glow, "#0c0608", "#fff06a", "#d8300a", blackpoint=30, midpoint=150, whitepoint=235
    )


def water() -> Image.Image:
    ripples = Image.blend(_veins(_noise(8, 3, 5), 3, 12), _noise(9, 2, 2), 0.5)
    return ImageOps.colorize(ripples, "#05335e", "#e6fdff", "#1ba3c6", midpoint=110, whitepoint=230)

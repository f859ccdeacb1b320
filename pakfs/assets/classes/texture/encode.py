"""Turn an RGBA picture into the stored bytes of a writable pixel format."""

import functools
import io
import re
from collections.abc import Sequence

import ispc_texcomp
from PIL import Image, ImageChops

from pakfs.assets.classes.texture.decode import decode
from pakfs.assets.classes.texture.formats import Decoding, PixelFormat

_NEARLY_OPAQUE = 254  # BC7 often gives this back for 255
_CLEARLY_CLOSER = 2
_TO_4_BITS = bytes((value + 8) // 17 for value in range(256))
_TIMES_16 = bytes(value * 16 & 0xFF for value in range(256))


def kept_channels(form: PixelFormat, picture: Image.Image) -> list[Image.Image]:
    """Split an RGBA picture into the channels that a format stores."""
    if form.channels == "L":
        return [picture.convert("L")]
    return [picture.getchannel(name) for name in form.channels]


def scaled(channels: list[Image.Image], size: tuple[int, int]) -> list[Image.Image]:
    """Scale each channel alone: Pillow weights RGBA by alpha, which wipes the colour under a mask."""
    return [channel.resize(size, Image.Resampling.BOX) for channel in channels]


def padded(channel: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Grow to `size` by repeating the last column and row."""
    if channel.size == size:
        return channel
    grown = Image.new(channel.mode, size)
    grown.paste(channel)
    for x in range(channel.width, size[0]):
        grown.paste(grown.crop((x - 1, 0, x, size[1])), (x, 0))
    for y in range(channel.height, size[1]):
        grown.paste(grown.crop((0, y - 1, size[0], y)), (0, y))
    return grown


def encode(form: PixelFormat, channels: list[Image.Image]) -> bytes:
    """Encode the `kept_channels` of a picture of whole blocks."""
    width, height = size = channels[0].size
    if form.codec is Decoding.RAW:
        return Image.merge(form.mode, channels).tobytes("raw", form.variant)
    if len(channels) == 3:
        channels = [*channels, Image.new("L", size, 255)]
    # BC4 takes one byte a pixel and BC5 two. Given RGBA, they make garbage and no error.
    pixels = Image.merge({1: "L", 2: "LA", 4: "RGBA"}[len(channels)], channels).tobytes()
    surface = ispc_texcomp.RGBASurface(pixels, width, height, width * len(channels))
    match form.variant:
        case "1":
            data = ispc_texcomp.compress_blocks_bc1(surface)
        case "2":
            data = _with_plain_alpha(ispc_texcomp.compress_blocks_bc3(surface), channels[3])
        case "3":
            data = ispc_texcomp.compress_blocks_bc3(surface)
        case "4":
            data = ispc_texcomp.compress_blocks_bc4(surface)
        case "5":
            data = ispc_texcomp.compress_blocks_bc5(surface)
        case _:
            settings = ispc_texcomp.BC7EncSettings.from_profile(
                "ultrafast" if is_opaque(channels[3]) else "alpha_ultrafast"
            )
            data = ispc_texcomp.compress_blocks_bc7(surface, settings)
    data = data[: form.size_of(width, height)]  # BC1 comes back twice as long
    return _with_best_colours(form, data, channels) if form.name.startswith("PF_DXT") else data


def _with_best_colours(form: PixelFormat, data: bytes, channels: list[Image.Image]) -> bytes:
    """Take Pillow's colours for the blocks where they are closer.

    ispc_texcomp is mostly better, but it makes one flat colour of two whose channels have the same sum,
    such as red on blue.
    """
    file = io.BytesIO()
    Image.merge("RGB", channels[:3]).save(file, "DDS", pixel_format="DXT1")
    second, step = memoryview(bytearray(data)).cast("Q"), form.block_size // 8
    second[step - 1 :: step] = memoryview(file.getvalue()[-len(data) // step :]).cast("Q")
    choices = data, second.tobytes()
    ispc_error, pillow_error = [
        _largest_difference(channels, decode(form, one, *channels[0].size).split()).reduce(form.edge)
        for one in choices
    ]
    return _mixed(form, *choices, ImageChops.subtract(ispc_error, pillow_error, offset=-_CLEARLY_CLOSER))


def _with_plain_alpha(bc3: bytes, alpha: Image.Image) -> bytes:
    """Make BC2 of BC3: the first half of each block becomes 16 alphas of 4 bits."""
    values = alpha.tobytes().translate(_TO_4_BITS)
    pairs = int.from_bytes(values[::2]) | int.from_bytes(values[1::2].translate(_TIMES_16))
    rows = memoryview(pairs.to_bytes(len(values) // 2)).cast("H")  # each item is one row of a block
    blocks, across = memoryview(bytearray(bc3)).cast("H"), alpha.width // 4
    for y in range(alpha.height):
        start = y // 4 * across * 8
        blocks[start + y % 4 : start + across * 8 : 8] = rows[y * across : (y + 1) * across]
    return blocks.tobytes()


def is_opaque(alpha: Image.Image) -> bool:
    return not any(alpha.histogram()[:_NEARLY_OPAQUE])


def keep_unchanged_blocks(
    form: PixelFormat,
    old: bytes,
    old_channels: list[Image.Image],
    new: bytes,
    new_channels: list[Image.Image],
) -> bytes:
    """Take the game's own block wherever no pixel changed: encoding it again would lose quality."""
    changed = _largest_difference(old_channels, new_channels).point([0] + [255] * 255)
    return _mixed(form, old, new, changed.reduce(form.edge))


def _largest_difference(one: Sequence[Image.Image], other: Sequence[Image.Image]) -> Image.Image:
    return functools.reduce(ImageChops.lighter, map(ImageChops.difference, one, other))


def _mixed(form: PixelFormat, first: bytes, second: bytes, choice: Image.Image) -> bytes:
    """Take each block from `first` where its pixel in `choice` is 0, and otherwise from `second`."""
    mixed = bytearray(second)
    for run in re.finditer(b"\0+", choice.tobytes()):
        span = slice(run.start() * form.block_size, run.end() * form.block_size)
        mixed[span] = first[span]
    return bytes(mixed)

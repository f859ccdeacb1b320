"""Turn 8-bit RGBA pixels into the stored bytes of a writable pixel format."""

import io

import ispc_texcomp
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pakfs.assets.classes.texture.decode import decode
from pakfs.assets.classes.texture.formats import Decoding, PixelFormat

Pixels = NDArray[np.uint8]  # rows, columns, RGBA
_NEARLY_OPAQUE = 254  # BC7 often gives this back for 255
_POOR_BLOCK, _CLEARLY_CLOSER = 4, 1  # mean errors, out of 255


def decoded(form: PixelFormat, data: bytes, width: int, height: int) -> Pixels:
    """Return stored bytes as the view shows them."""
    return np.asarray(decode(form, data, width, height).convert(form.mode).convert("RGBA"))


def kept(form: PixelFormat, pixels: Pixels) -> Pixels:
    """Return what a format can hold of some pixels: it may lack alpha, blue or all colour."""
    if form.channels == "L":
        return np.asarray(Image.fromarray(pixels).convert("L").convert("RGBA"))
    if form.channels != "RGBA":
        pixels = pixels.copy()
        pixels[..., len(form.channels) :] = 255
    return pixels


def is_opaque(pixels: Pixels) -> bool:
    return bool(pixels[..., 3].min() >= _NEARLY_OPAQUE)


def padded(pixels: Pixels, edge: int) -> Pixels:
    """Grow to whole blocks by repeating the last column and row."""
    rows, columns = -pixels.shape[0] % edge, -pixels.shape[1] % edge
    return np.pad(pixels, ((0, rows), (0, columns), (0, 0)), "edge") if rows or columns else pixels


def in_blocks(pixels: Pixels, edge: int) -> Pixels:
    """Rearrange pixels as a list of blocks, each with its rows and columns."""
    words = np.ascontiguousarray(padded(pixels, edge)).view(np.uint32)
    blocks = words.reshape(-1, edge, words.shape[1] // edge, edge).swapaxes(1, 2).reshape(-1, edge, edge, 1)
    return np.ascontiguousarray(blocks).view(np.uint8)


def difference(first: Pixels, second: Pixels) -> Pixels:
    larger: Pixels = np.maximum(first, second)
    return larger - np.minimum(first, second)


def encode(form: PixelFormat, pixels: Pixels) -> Pixels:
    """Encode `kept` pixels. Each row of the result is the bytes of one block."""
    pixels = padded(pixels, form.edge)
    if form.decoding is Decoding.RAW:
        data = Image.fromarray(pixels).convert(form.mode).tobytes("raw", form.variant)
    else:
        data = _bcn(form, pixels)
    blocks = np.frombuffer(data, np.uint8).reshape(-1, form.block_size).copy()
    if form.name == "PF_DXT3":  # BC3, but with 16 alphas of 4 bits
        alphas = (in_blocks(pixels, 4)[..., 3].reshape(-1, 16).astype(np.uint16) + 8) // 17
        blocks[:, :8] = alphas[:, ::2] | alphas[:, 1::2] << 4
    if form.name.startswith("PF_DXT"):
        _mend_colours(form, blocks, pixels)
    return blocks


def _bcn(form: PixelFormat, pixels: Pixels) -> bytes:
    height, width, _ = pixels.shape
    # BC4 takes one byte a pixel and BC5 two. Given RGBA, they make garbage and no error.
    step = {"L": 1, "RG": 2}.get(form.channels, 4)
    surface = ispc_texcomp.RGBASurface(pixels[..., :step].tobytes(), width, height, width * step)
    if form.variant == "7":
        profile = "ultrafast" if is_opaque(pixels) else "alpha_ultrafast"
        return ispc_texcomp.compress_blocks_bc7(surface, ispc_texcomp.BC7EncSettings.from_profile(profile))
    data: bytes = getattr(ispc_texcomp, f"compress_blocks_bc{form.variant.replace('2', '3')}")(surface)
    return data[: form.size_of(width, height)]  # BC1 comes back twice as long


def _mend_colours(form: PixelFormat, blocks: Pixels, pixels: Pixels) -> None:
    """Take Pillow's colours for the poor blocks where they are closer.

    ispc_texcomp is mostly better, but it makes one flat colour of two whose channels have the same sum,
    such as red on blue.
    """

    def errors(encoded: Pixels, wanted: Pixels) -> NDArray[np.float64]:
        shown = decoded(form, encoded.tobytes(), 4, 4 * len(encoded)).reshape(wanted.shape)
        off = difference(shown, wanted)
        off[..., 3] = 0
        return np.asarray(off.reshape(-1, 64).sum(axis=1, dtype=np.uint16) / 48)

    wanted = in_blocks(pixels, 4)
    first_errors = errors(blocks, wanted)
    poor = np.flatnonzero(first_errors > _POOR_BLOCK)
    if len(poor):
        file, second = io.BytesIO(), blocks[poor]
        Image.fromarray(wanted[poor].reshape(-1, 4, 4)).convert("RGB").save(file, "DDS", pixel_format="DXT1")
        second[:, -8:] = np.frombuffer(file.getvalue()[-8 * len(poor) :], np.uint8).reshape(-1, 8)
        closer = errors(second, wanted[poor]) + _CLEARLY_CLOSER < first_errors[poor]
        blocks[poor[closer]] = second[closer]

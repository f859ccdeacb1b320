"""Turn blocks of 8-bit RGBA pixels into a pixel format's stored bytes, and check that they read back."""

import io

import ispc_texcomp
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pakfs.assets.classes.texture.decode import decode, mobile_module
from pakfs.assets.classes.texture.formats import SAMPLE_RANGES, Decoding, PixelFormat
from pakfs.assets.source import EditError

Pixels = NDArray[np.uint8]  # rows, columns, RGBA
Blocks = NDArray[np.uint8]  # blocks, rows, columns, RGBA
Stored = NDArray[np.uint8]  # blocks, bytes

# Out of 255.
_NEARLY_OPAQUE = 254  # BC7 often gives this back for 255
_MAX_FLAT_ERROR = 10  # of a block format, where each block has one colour
_POOR_BLOCK, _CLEARLY_CLOSER = 4, 1


def as_pixels(form: PixelFormat, image: Image.Image) -> Pixels:
    """Return what `decode` gave as the view shows it."""
    return kept(form, np.asarray(image)) if image.mode == "RGBA" else np.asarray(image.convert("RGBA"))


def kept(form: PixelFormat, pixels: Pixels) -> Pixels:
    """Return what a format can hold of some pixels: it may lack alpha, blue or all colour."""
    if form.channels == "L":
        return np.asarray(Image.fromarray(pixels).convert("L").convert("RGBA"))
    if form.channels == "RGBA":
        return pixels
    filler = np.frombuffer(bytes(len(form.channels)).ljust(4, b"\xff"), np.uint32)
    return (words(pixels) | filler)[..., None].view(np.uint8)


def words(pixels: Pixels) -> NDArray[np.uint32]:
    """Return each pixel as one number, with which numpy is several times faster."""
    return np.ascontiguousarray(pixels).view(np.uint32)[..., 0]


def is_opaque(pixels: Pixels) -> bool:
    return bool(pixels[..., 3].min() >= _NEARLY_OPAQUE)


def difference(first: Pixels, second: Pixels) -> Pixels:
    larger: Pixels = np.maximum(first, second)
    return larger - np.minimum(first, second)


def in_blocks(pixels: Pixels, edge: int) -> Blocks:
    """Cut pixels into blocks, row by row. The last column and row are repeated to fill them."""
    grid = words(pixels)
    if any(lacking := [-side % edge for side in grid.shape]):
        grid = np.pad(grid, [(0, count) for count in lacking], "edge")
    blocks = grid.reshape(-1, edge, grid.shape[1] // edge, edge).swapaxes(1, 2).reshape(-1, edge, edge, 1)
    return np.ascontiguousarray(blocks).view(np.uint8)


def encode_checked(form: PixelFormat, blocks: Blocks) -> tuple[Stored, int]:
    """Encode blocks of `kept` pixels, and return the sum of the errors in the worst channel too.

    Raises unless they read back: a block may lose the detail within it, and no more.
    """
    stored = encode(form, blocks)
    errors = Image.fromarray(difference(blocks, _decoded(form, stored)).reshape(1, -1, 4)).histogram()
    error = int((np.reshape(errors, (4, 256)) @ np.arange(256)).max())
    if (excess := error / (blocks.size // 4) - _MAX_FLAT_ERROR) > 0:
        detail = np.abs(blocks - blocks.mean((1, 2), np.float32, keepdims=True)).mean((0, 1, 2)).max()
        if excess > 2 * detail:
            raise EditError(f"the picture does not read back from {form.name}; this is a fault in pakfs")
    return stored, error


def encode(form: PixelFormat, blocks: Blocks) -> Stored:
    data = _ENCODERS[form.decoding](form, _side_by_side(blocks))
    # ispc_texcomp's BC1 comes back twice as long.
    stored = np.frombuffer(data, np.uint8, len(blocks) * form.block_size).reshape(len(blocks), -1).copy()
    if form.name == "PF_DXT3":  # BC3, but with 16 alphas of 4 bits
        alphas = (blocks[..., 3].reshape(-1, 16).astype(np.uint16) + 8) // 17
        stored[:, :8] = alphas[:, ::2] | alphas[:, 1::2] << 4
    if form.name.startswith("PF_DXT"):
        _mend_colours(form, stored, blocks)
    return stored


def _side_by_side(blocks: Blocks) -> Pixels:
    """Lay blocks out as a picture of one row of them, along which the encoders work in parallel."""
    return np.ascontiguousarray(words(blocks).swapaxes(0, 1)).reshape(blocks.shape[1], -1, 1).view(np.uint8)


def _decoded(form: PixelFormat, stored: Stored) -> Blocks:
    image = decode(form._replace(normal_map=False), stored.tobytes(), form.edge, form.edge * len(stored))
    return kept(form, np.asarray(image.convert("RGBA"))).reshape(-1, form.edge, form.edge, 4)


def _bcn(form: PixelFormat, pixels: Pixels) -> bytes:
    height, width, _ = pixels.shape
    # BC4 takes one byte a pixel and BC5 two. Given RGBA, they make garbage and no error.
    values = pixels[..., : {"L": 1, "RG": 2}.get(form.channels, 4)]
    data = (values / 255).astype("<f2").tobytes() if form.variant == "6" else values.tobytes()
    surface = ispc_texcomp.RGBASurface(data, width, height, len(data) // height)
    if form.variant == "6":
        return ispc_texcomp.compress_blocks_bc6h(surface, ispc_texcomp.BC6HEncSettings.from_profile("fast"))
    if form.variant == "7":
        bc7 = ispc_texcomp.BC7EncSettings.from_profile(
            "ultrafast" if is_opaque(pixels) else "alpha_ultrafast"
        )
        return ispc_texcomp.compress_blocks_bc7(surface, bc7)
    return bytes(getattr(ispc_texcomp, f"compress_blocks_bc{form.variant.replace('2', '3')}")(surface))


def _raw(form: PixelFormat, pixels: Pixels) -> bytes:
    if form.block_size != 2:
        return Image.fromarray(pixels).convert(form.mode).tobytes("raw", form.variant)
    bits = np.array((5, 5, 5, 1) if form.channels == "RGBA" else (5, 6, 5, 0))
    values = (pixels.astype(np.int32) * ((1 << bits) - 1) + 127) // 255
    return bytes((values << np.array((5 + bits[1], 5, 0, 15))).sum(-1).astype("<u2").tobytes())


def _samples(form: PixelFormat, pixels: Pixels) -> bytes:
    values = np.linspace(*SAMPLE_RANGES[form.variant], 256)
    table = (values if form.variant.startswith("f") else values.round()).astype(f"<{form.variant}")
    return table[pixels[..., : len(form.channels)]].tobytes()


def _astc(form: PixelFormat, pixels: Pixels) -> bytes:
    astc = mobile_module(form)
    config = astc.ASTCConfig(
        astc.ASTCProfile[form.variant], form.edge, form.edge, 1, astc.ASTCQualityPreset.FAST
    )
    image = astc.ASTCImage(astc.ASTCType.U8, pixels.shape[1], pixels.shape[0], data=pixels.tobytes())
    return bytes(astc.ASTCContext(config).compress(image, astc.ASTCSwizzle.from_str("rgba")))


def _mend_colours(form: PixelFormat, stored: Stored, blocks: Blocks) -> None:
    """Take Pillow's colours for the poor blocks where they are closer.

    ispc_texcomp is mostly better, but it makes one flat colour of two whose channels have the same sum,
    such as red on blue.
    """

    def errors(encoded: Stored, wanted: Blocks) -> NDArray[np.float64]:
        off = difference(_decoded(form, encoded), wanted)
        off[..., 3] = 0
        return np.asarray(np.einsum("ij->i", off.reshape(-1, 64), dtype=np.uint16) / 48)

    first_errors = errors(stored, blocks)
    poor = np.flatnonzero(first_errors > _POOR_BLOCK)
    if len(poor):
        file, second = io.BytesIO(), stored[poor]
        Image.fromarray(blocks[poor].reshape(-1, 4, 4)).convert("RGB").save(file, "DDS", pixel_format="DXT1")
        second[:, -8:] = np.frombuffer(file.getvalue()[-8 * len(poor) :], np.uint8).reshape(-1, 8)
        closer = errors(second, blocks[poor]) + _CLEARLY_CLOSER < first_errors[poor]
        stored[poor[closer]] = second[closer]


_ENCODERS = {Decoding.BCN: _bcn, Decoding.RAW: _raw, Decoding.SAMPLES: _samples, Decoding.ASTC: _astc}

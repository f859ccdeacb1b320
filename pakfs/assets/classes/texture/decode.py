"""Turn a texture's stored bytes into 8-bit pixels. No colour is converted, and floats are clamped to 0-1."""

import importlib
from types import ModuleType

from PIL import Image, ImageMath

from pakfs.assets.classes.texture.formats import MOBILE_MODULES, SAMPLE_RANGES, Decoding, PixelFormat
from pakfs.support.errors import CorruptError, UnsupportedError

_SQUARES = [(value / 127.5 - 1) ** 2 for value in range(256)]


def decode(form: PixelFormat, data: bytes, width: int, height: int) -> Image.Image:
    """Decode whole rows of blocks.

    The result has the view's mode, or is RGBA for an RGB view: `tobytes("raw", form.mode)` then drops
    the fourth channel, at a third of what converting costs.
    """
    if len(data) != form.size_of(width, height):  # texture2ddecoder would read past the end
        raise CorruptError("the texture's data is cut short; the file is damaged")
    image = _DECODERS[form.decoding](form, data, (width, height))
    return with_rebuilt_blue(image) if form.normal_map else image


def with_rebuilt_blue(image: Image.Image) -> Image.Image:
    """Return a normal map whose blue is the Z that goes with the X in red and the Y in green."""
    red, green = image.getchannel("R"), image.getchannel("G")
    blue = ImageMath.lambda_eval(
        lambda args: args["max"](1 - args["xx"] - args["yy"], 0) ** 0.5 * 127.5 + 128,
        xx=red.point(_SQUARES, "F"),
        yy=green.point(_SQUARES, "F"),
    )
    return Image.merge("RGB", (red, green, blue.convert("L")))


def _bcn(form: PixelFormat, data: bytes, size: tuple[int, int]) -> Image.Image:
    mode = "RGBA" if form.variant == "1" else form.mode
    return Image.frombytes(mode, size, data, "bcn", int(form.variant), form.name.removeprefix("PF_"))


def _raw(form: PixelFormat, data: bytes, size: tuple[int, int]) -> Image.Image:
    return Image.frombytes(form.mode, size, data, "raw", form.variant)


def _samples(form: PixelFormat, data: bytes, size: tuple[int, int]) -> Image.Image:
    import numpy as np

    low, high = SAMPLE_RANGES[form.variant]
    with np.errstate(invalid="ignore"):  # NaN becomes `low`
        values = np.fmin(np.fmax(np.frombuffer(data, f"<{form.variant}").astype(np.float32) + 0, low), high)
    pixels = np.zeros((size[0] * size[1], len(form.mode)), np.uint8)
    pixels[:, : len(form.channels)] = ((values - low) * (255 / (high - low)) + 0.5).reshape(len(pixels), -1)
    return Image.frombytes(form.mode, size, pixels.tobytes())


def mobile_module(form: PixelFormat) -> ModuleType:
    try:
        return importlib.import_module(MOBILE_MODULES[form.decoding])
    except ImportError:
        raise UnsupportedError(
            f"{form.name} is a phone format, whose library is not installed; install pakfs[mobile]"
        ) from None


def _astc(form: PixelFormat, data: bytes, size: tuple[int, int]) -> Image.Image:
    # Not texture2ddecoder: its ASTC decoder crashes on damaged blocks.
    astc = mobile_module(form)
    config = astc.ASTCConfig(
        astc.ASTCProfile[form.variant], form.edge, form.edge, flags=astc.ASTCConfigFlags.DECOMPRESS_ONLY
    )
    image = astc.ASTCImage(astc.ASTCType.U8, *size)
    astc.ASTCContext(config).decompress(data, image, astc.ASTCSwizzle.from_str("rgba"))
    return Image.frombytes("RGBA", size, image.data)


def _etc(form: PixelFormat, data: bytes, size: tuple[int, int]) -> Image.Image:
    pixels = getattr(mobile_module(form), f"decode_{form.variant}")(data, *size)
    image = Image.frombytes("RGBA", size, pixels, "raw", "BGRA")
    return image.getchannel("R") if form.mode == "L" else image


_DECODERS = {
    Decoding.BCN: _bcn,
    Decoding.RAW: _raw,
    Decoding.SAMPLES: _samples,
    Decoding.ASTC: _astc,
    Decoding.ETC: _etc,
}

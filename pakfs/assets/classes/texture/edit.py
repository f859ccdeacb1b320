"""Replace a texture's pixels. Size and format stay, so no byte outside the mips changes."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from PIL import Image

from pakfs.assets.classes.texture import encode
from pakfs.assets.classes.texture.decode import with_rebuilt_blue
from pakfs.assets.classes.texture.encode import Pixels, difference
from pakfs.assets.classes.texture.formats import PixelFormat
from pakfs.assets.classes.texture.picture import Picture
from pakfs.assets.classes.texture.platform_data import LAYERED_CLASSES, Mip, PlatformData, find_platform_data
from pakfs.assets.package import PackageLoader
from pakfs.assets.png.reading import UserPng
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.support.errors import PakError
from pakfs.unreal.packages import split_part

# Out of 255.
_MAX_FLAT_ERROR = 10  # of a block format, where each block has one colour
_VISIBLE_ERROR = 12
_MAX_BLUE_ERROR = 32  # rounding X and Y moves a flat normal's Z by up to half of this
_MAX_TINT = 2


def replace_pixels(loader: PackageLoader, asset: Asset, png: bytes) -> Compiled:
    """Write a PNG over every mip of a texture. Raises EditError."""
    try:
        return _replace_pixels(loader, asset, UserPng(png))
    except EditError:
        raise
    except PakError as error:
        raise EditError(f"the game's texture cannot be read: {error}") from error


def _replace_pixels(loader: PackageLoader, asset: Asset, source: UserPng) -> Compiled:
    data = find_platform_data(loader, asset)
    if not data:
        raise EditError("the game's asset is not a texture that has a PNG view; remove this file")
    view = data.picture(asset)
    obstacle = _obstacle(data, asset)
    if source.size != (view.width, view.height):
        raise EditError(
            obstacle
            or f"the picture is {source.size[0]}x{source.size[1]} pixels, but the texture needs "
            f"{view.width}x{view.height}; scale it to that size"
        )
    new, old = np.concatenate([np.asarray(strip) for strip in source.strips()]), _whole(view)
    if np.array_equal(new, old):
        return Compiled({})
    if obstacle:
        raise EditError(obstacle)

    form = data.form
    warnings = list(_losses(form, new, old))
    new, old = encode.kept(form, new), encode.kept(form, old)
    if np.array_equal(new, old):
        return Compiled({}, warnings)
    files = {mip.payload.suffix: mip.payload.file(asset) for mip in data.mips}
    buffers = {suffix: bytearray(file.read(0, file.size)) for suffix, file in files.items() if file}
    for mip in data.mips:
        stored = np.frombuffer(buffers[mip.payload.suffix], np.uint8, mip.payload.size, mip.payload.offset)
        wanted = _scaled(form, new, mip)
        blocks = encode.encode(form, wanted)
        warnings += _read_back(form, blocks, wanted, mip)
        if mip.level == 0:  # encoding an untouched block again would lose quality
            untouched = (encode.in_blocks(new, form.edge) == encode.in_blocks(old, form.edge)).all((1, 2, 3))
            blocks[untouched] = stored.reshape(blocks.shape)[untouched]
        stored[:] = blocks.ravel()
    parts = {suffix: bytes(buffers.pop(suffix)) for suffix in list(buffers)}
    if find_platform_data(loader, asset.with_parts(parts)) != data:
        raise EditError("the texture's mips overlap its other data; the game's asset is damaged")
    return Compiled(parts, warnings)


def _obstacle(data: PlatformData, asset: Asset) -> str | None:
    """Say why a texture cannot be edited."""
    kind = None
    if data.tiles:
        kind = "a virtual texture"
    elif data.class_name in LAYERED_CLASSES:
        kind = f"a {data.class_name}"
    elif not data.form.writable:
        kind = f"a texture in {data.form.name}"
    elif data.has_other_formats or any(mip.payload.duplicated for mip in data.mips):
        kind = "a texture that is stored more than once"
    if kind:
        return f"{kind} is read-only; remove this file, or undo the edit"
    for mip in data.mips:
        if mip.payload.file(asset) is None:
            name = split_part(asset.path)[0].rpartition("/")[2] + mip.payload.suffix
            return (
                f"the {mip.width}x{mip.height} mip is in {name}, which is missing or cut short, so the old"
                " picture would stay; add the archive that holds it to the game's sources"
            )
    for payload, following in pairwise(sorted(mip.payload for mip in data.mips)):
        if payload.suffix == following.suffix and payload.offset + payload.size > following.offset:
            return "the texture's mips overlap; the game's asset is damaged"
    return None


def _whole(view: Picture) -> Pixels:
    bands = map(view.decode, view.bands(0, view.height))
    return np.concatenate([np.asarray(band.convert(view.form.mode).convert("RGBA")) for band in bands])


def _scaled(form: PixelFormat, pixels: Pixels, mip: Mip) -> Pixels:
    """Scale each channel alone to a mip: Pillow weights RGBA by alpha, which wipes colour under a mask."""

    def side(stated: int, top: int) -> int:
        # UE4 states no side under a block's, but the picture in that block goes on halving.
        return min(stated, max(1, top >> mip.level)) if stated == form.edge else stated

    size = side(mip.width, pixels.shape[1]), side(mip.height, pixels.shape[0])
    return np.dstack([band.resize(size, Image.Resampling.BOX) for band in Image.fromarray(pixels).split()])


def _losses(form: PixelFormat, new: Pixels, old: Pixels) -> Iterator[str]:
    """Name what the user painted and the format cannot hold, and what their editor may have dropped."""
    opaque = encode.is_opaque(new)
    if form.channels != "RGBA" and not opaque:
        yield f"{form.name} has no alpha here, so the picture's transparency is dropped"
    if opaque and not encode.is_opaque(old):
        yield "the picture is opaque, so the alpha of the game's texture, which may be a mask, is lost"
    if form.channels == "L" and difference(new, encode.kept(form, new))[..., :3].max() > _MAX_TINT:
        yield f"{form.name} has one channel, so the picture's colours become grey"
    if form.normal_map:
        blue = np.asarray(with_rebuilt_blue(Image.fromarray(new)))[..., 2]
        if difference(new[..., 2], blue).max() > _MAX_BLUE_ERROR:
            yield f"{form.name} holds only red and green, so the picture's blue is dropped"


def _read_back(form: PixelFormat, blocks: Pixels, wanted: Pixels, mip: Mip) -> Iterator[str]:
    """Decode a mip and compare it with the picture. A block may lose the detail within it, and no more."""
    pixels = encode.in_blocks(wanted, form.edge)
    shown = encode.kept(form, encode.decoded(form, blocks.tobytes(), form.edge, form.edge * len(blocks)))
    error = difference(pixels, shown.reshape(pixels.shape)).mean((0, 1, 2)).max()
    detail = np.abs(pixels - pixels.mean((1, 2), keepdims=True)).mean((0, 1, 2)).max()
    if error > _MAX_FLAT_ERROR + 2 * detail:
        raise EditError(f"the {mip.width}x{mip.height} mip does not read back; this is a fault in pakfs")
    if mip.level == 0 and error > _VISIBLE_ERROR:
        yield f"{form.name} loses fine detail: values are off by {error:.0f} of 255 on average"

"""Replace a texture's pixels. Size and format stay, so no byte outside the mips changes."""

from collections.abc import Iterator
from itertools import pairwise

from PIL import Image, ImageChops

from pakfs.assets.classes.texture import encode
from pakfs.assets.classes.texture.decode import decode, with_rebuilt_blue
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
    view = data and data.picture(asset)
    if not data or not view:
        raise EditError("the game's asset is not a texture that has a PNG view; remove this file")
    obstacle = _obstacle(data, asset)
    if source.size != (view.width, view.height):
        raise EditError(
            obstacle
            or f"the picture is {source.size[0]}x{source.size[1]} pixels, but the texture needs "
            f"{view.width}x{view.height}; scale it to that size"
        )
    new, old = source.image(), _whole(view)
    if new == old:
        return Compiled({})
    if obstacle:
        raise EditError(obstacle)

    form = data.form
    warnings = list(_losses(form, new, old))
    channels, old_channels = encode.kept_channels(form, new), encode.kept_channels(form, old)
    if channels == old_channels:
        return Compiled({}, warnings)
    files: dict[str, bytearray] = {}
    for mip in data.mips:
        if mip.payload.suffix not in files:
            file = mip.payload.file(asset)
            assert file is not None
            files[mip.payload.suffix] = bytearray(file.read(0, file.size))
        span = slice(mip.payload.offset, mip.payload.offset + mip.payload.size)
        wanted = _mip_channels(form, channels, mip)
        stored = encode.encode(form, wanted)
        if mip.level == 0 and form.edge > 1:
            before = _mip_channels(form, old_channels, mip)
            stored = encode.keep_unchanged_blocks(
                form, bytes(files[mip.payload.suffix][span]), before, stored, wanted
            )
        files[mip.payload.suffix][span] = stored
    parts = {suffix: bytes(files.pop(suffix)) for suffix in list(files)}
    warnings += _read_back(loader, asset.with_parts(parts), data, channels)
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
    for one, following in pairwise(sorted(mip.payload for mip in data.mips)):
        if one.suffix == following.suffix and one.offset + one.size > following.offset:
            return "the texture's mips overlap; the game's asset is damaged"
    return None


def _whole(view: Picture) -> Image.Image:
    image = Image.new("RGBA", (view.width, view.height))
    for band in view.bands(0, view.height):
        image.paste(view.decode(band).convert(view.form.mode).convert("RGBA"), (0, band.start))
    return image


def _mip_channels(form: PixelFormat, channels: list[Image.Image], mip: Mip) -> list[Image.Image]:
    """Scale the picture to a mip, and pad it to whole blocks."""

    def side(stated: int, top: int) -> int:
        # UE4 states no side under a block's, but the picture in that block goes on halving.
        return min(stated, max(1, top >> mip.level)) if stated == form.edge else stated

    size = side(mip.width, channels[0].width), side(mip.height, channels[0].height)
    whole_blocks = form.blocks(mip.width) * form.edge, form.blocks(mip.height) * form.edge
    return [encode.padded(channel, whole_blocks) for channel in encode.scaled(channels, size)]


def _losses(form: PixelFormat, new: Image.Image, old: Image.Image) -> Iterator[str]:
    """Name what the user painted and the format cannot hold, and what their editor may have dropped."""
    opaque = encode.is_opaque(new.getchannel("A"))
    if form.channels != "RGBA" and not opaque:
        yield f"{form.name} has no alpha here, so the picture's transparency is dropped"
    if opaque and not encode.is_opaque(old.getchannel("A")):
        yield "the picture is opaque, so the alpha of the game's texture, which may be a mask, is lost"
    if form.channels == "L":
        grey = new.convert("L")
        if any(_differs(new.getchannel(name), grey, _MAX_TINT) for name in "RGB"):
            yield f"{form.name} has one channel, so the picture's colours become grey"
    if form.normal_map and _differs(
        new.getchannel("B"), with_rebuilt_blue(new).getchannel("B"), _MAX_BLUE_ERROR
    ):
        yield f"{form.name} holds only red and green, so the picture's blue is dropped"


def _read_back(
    loader: PackageLoader, edited: Asset, data: PlatformData, channels: list[Image.Image]
) -> list[str]:
    """Decode every mip of the edited asset and compare it with the picture. Return warnings."""
    form, warnings = data.form, []
    if find_platform_data(loader, edited) != data:
        raise EditError("the texture's mips overlap its other data; the game's asset is damaged")
    for mip in data.mips:
        wanted = _mip_channels(form, channels, mip)
        file = mip.payload.file(edited)
        assert file is not None
        image = decode(form, file.read(mip.payload.offset, mip.payload.size), *wanted[0].size)
        error = max(map(_mean_error, wanted, encode.kept_channels(form, image)))
        if error > _tolerance(form, wanted):
            raise EditError(
                f"the {mip.width}x{mip.height} mip does not read back as the picture;"
                " the game's asset is damaged, or this is a fault in pakfs"
            )
        if mip.level == 0 and error > _VISIBLE_ERROR:
            warnings.append(f"{form.name} loses fine detail: values are off by {error:.0f} of 255 on average")
    return warnings


def _tolerance(form: PixelFormat, channels: list[Image.Image]) -> float:
    """Return the mean error to allow. A block format may lose the detail within its blocks, and no more."""
    if form.edge == 1:
        return 0
    flat = (one.reduce(form.edge).resize(one.size, Image.Resampling.NEAREST) for one in channels)
    detail = max(map(_mean_error, channels, flat))
    return _MAX_FLAT_ERROR + 2 * detail


def _mean_error(one: Image.Image, other: Image.Image) -> float:
    counts = ImageChops.difference(one, other).histogram()
    return sum(error * count for error, count in enumerate(counts)) / sum(counts)


def _differs(one: Image.Image, other: Image.Image, tolerance: int) -> bool:
    return any(ImageChops.difference(one, other).histogram()[tolerance + 1 :])

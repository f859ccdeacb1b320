"""Look at textures through pakfs."""

import io
from dataclasses import replace

from PIL import Image, ImageChops, ImageStat

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, BytesBlob
from pakfs.assets.texture import find_texture

PATH = "Game/Content/UI/T_Sword.uasset"


def asset_of(parts):
    return Asset.of(PATH, parts)


def view_of(parts, cache=None):
    return find_texture(PackageLoader(), asset_of(parts), cache)


def shown(asset):
    """The picture of an asset, or of its parts by suffix."""
    texture = find_texture(PackageLoader(), asset_of(asset) if isinstance(asset, dict) else asset)
    return Image.open(io.BytesIO(texture.read(0, texture.size))).copy()


def edited(asset, parts):
    blobs = {suffix: BytesBlob(data) for suffix, data in parts.items()}
    return replace(
        asset,
        header=blobs.get(".uasset", asset.header),
        part=lambda suffix: blobs.get(suffix) or asset.part(suffix),
    )


def mean_error(one, other, channels="RGBA"):
    """The mean difference in the channel where it is largest."""
    assert one.size == other.size
    means = ImageStat.Stat(ImageChops.difference(one.convert("RGBA"), other.convert("RGBA"))).mean
    return max(means["RGBA".index(name)] for name in channels)

"""Look at textures through pakfs."""

import io

from PIL import Image, ImageChops, ImageStat

from pakfs.assets.png.reading import UserPng
from pakfs.assets.source import Asset, Resolver
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.kinds import KINDS
from pakfs.assets.views.view import Edit
from pakfs.support.errors import PakError

PATH = "Game/Content/UI/T_Sword.uasset"
FORMS = [  # arguments of `maketexture.texture`: each layout, and each place of a mip
    {"engine": "4.14", "bulk": "end", "split": False},
    {"engine": "4.18", "bulk": ".ubulk"},
    {"engine": "4.20", "bulk": "end"},
    {"engine": "4.25", "bulk": [".uptnl", ".ubulk"], "unversioned": True},
    {"engine": "4.27", "bulk": "inline", "flags": 0x2000},
    {"engine": "4.27", "zen": True},
    {"engine": "5.0", "bulk": ".m.ubulk"},
    {"engine": "5.1", "zen": True, "unversioned": True},
    {"engine": "5.3", "bulk": [".uptnl", ".ubulk"]},
    {"engine": "5.5", "bulk": "inline"},
    {"engine": "5.4", "zen": True, "bulk": ".uptnl"},
    {"engine": "6.0", "zen": True, "first_mip": 1},
]


def asset_of(parts):
    return Asset.of(PATH, parts)


def find_texture(asset, cache=None):
    decoder = Decoder(Resolver())
    decoder.bands = cache or decoder.bands
    try:
        return next(iter(decoder.viewer(KINDS["png"]).find(asset)), None)
    except PakError:
        return None


def compile_png(asset, png, original=None, resolver=None):
    viewer = Decoder(resolver or Resolver()).viewer(KINDS["png"])
    return viewer.compile(asset, Edit(png, original, asset))


def pixel_digest(png):
    return UserPng(png).digest()


def compressed(view):
    return b"".join(view.extracted())


def view_of(parts, cache=None):
    return find_texture(asset_of(parts), cache)


def shown(asset):
    """The picture of an asset, or of its parts by suffix."""
    texture = find_texture(asset_of(asset) if isinstance(asset, dict) else asset)
    return Image.open(io.BytesIO(texture.read(0, texture.size))).copy()


def edited(asset, parts):
    return asset.with_parts(parts)


def mean_error(one, other, channels="RGBA"):
    """The mean difference in the channel where it is largest."""
    assert one.size == other.size
    means = ImageStat.Stat(ImageChops.difference(one.convert("RGBA"), other.convert("RGBA"))).mean
    return max(means["RGBA".index(name)] for name in channels)

"""Textures as PNG, and back. Pillow and the encoder are imported only when pixels are needed."""

from pakfs.assets.package import PackageLoader
from pakfs.assets.source import Asset, Compiled
from pakfs.assets.texture.view import Texture, find_texture

__all__ = ["Texture", "compile_png", "find_texture", "pixel_digest"]


def compile_png(loader: PackageLoader, asset: Asset, png: bytes) -> Compiled:
    """Write a PNG over every mip of a texture, in the texture's own size and format. Raises `EditError`."""
    from pakfs.assets.texture.edit import replace_pixels

    return replace_pixels(loader, asset, png)


def pixel_digest(png: bytes) -> bytes:
    """Hash a PNG's size and 8-bit RGBA pixels, which a lossless re-save keeps. Raises `EditError`."""
    from pakfs.assets.texture.user_png import digest

    return digest(png)

"""A texture's largest mip that is present, as a PNG."""

from collections.abc import Iterator
from functools import partial

from pakfs.assets.source import Asset, Compiled
from pakfs.assets.texture import Texture, compile_png, find_texture, pixel_digest, platform_data
from pakfs.support.errors import PakError, about
from pakfs.tree.decoded.decoder import Decoder
from pakfs.tree.decoded.view import RangedView, View

CLASSES = tuple(platform_data.CLASSES)


class PngView(RangedView):
    content: Texture

    def extracted(self, verify: bool = True) -> Iterator[bytes]:
        try:
            yield self.content.compressed()
        except PakError as error:
            raise about(self.path, error) from None
        self._verify(verify)


def find(decoder: Decoder, asset: Asset) -> list[View]:
    texture = find_texture(decoder.loader, asset, decoder.bands, partial(decoder.say_lacking, asset))
    return [PngView(asset, ".png", texture)] if texture else []


def base_of(view: View) -> bytes:
    """A picture is replaced whole, so a digest is enough to tell who changed it."""
    return _digest(view.read(0, view.size))


def compile(decoder: Decoder, asset: Asset, source: bytes, base: bytes | None) -> Compiled:
    if base is not None and _digest(source).strip() == base.strip():
        return Compiled({})
    compiled = compile_png(decoder.loader, asset, source)
    if (
        base
        and compiled.parts
        and any(base_of(view).strip() != base.strip() for view in find(decoder, asset))
    ):
        warning = "the game's texture has changed since your edit; yours replaces it"
        return Compiled(compiled.parts, [warning, *compiled.warnings])
    return compiled


def _digest(png: bytes) -> bytes:
    return pixel_digest(png).hex().encode() + b"\n"

"""A translation, as a PO file for gettext's tools."""

from pakfs.assets.locres import HEAD_BYTES, is_locres
from pakfs.assets.po import compile_po, parse_po, render_po, texts
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.merging import rebase
from pakfs.tree.decoded.decoder import Decoder
from pakfs.tree.decoded.view import Made, View, WholeView

CLASSES = ()


class PoView(WholeView):
    def make(self) -> Made:
        return Made(render_po(_stored(self.asset)))


def find(decoder: Decoder, asset: Asset) -> list[View]:
    readable = is_locres(asset.header.read(0, HEAD_BYTES), asset.header.size)
    return [PoView(decoder, asset, ".po")] if readable else []


def base_of(view: View) -> bytes:
    return view.read(0, view.size)


def compile(decoder: Decoder, asset: Asset, source: bytes, base: bytes | None) -> Compiled:
    stored = _stored(asset)
    edited = parse_po(source)
    warnings: list[str] = []
    if base is not None and (before := parse_po(base)) != (current := texts(stored)):
        rebased = rebase(dict(before), {**before, **edited}, current)  # an entry that is left out is no edit
        if rebased.errors:
            raise EditError(*rebased.errors)
        edited, warnings = rebased.document, rebased.warnings
    data = compile_po(stored, edited)
    return Compiled({".locres": data} if data != stored else {}, warnings)


def _stored(asset: Asset) -> bytes:
    return asset.header.read(0, asset.header.size)

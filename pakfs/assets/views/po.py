"""A translation, as a PO file for gettext's tools."""

from pakfs.assets.locres import HEAD_BYTES, is_locres
from pakfs.assets.po import compile_po, parse_po, render_po, texts
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.merging import rebase
from pakfs.assets.views.view import Edit, Made, View, Viewer, WholeView


class PoView(WholeView):
    def make(self) -> Made:
        return Made(render_po(_stored(self.asset)))


class PoViewer(Viewer):
    def find(self, asset: Asset) -> list[View]:
        readable = is_locres(asset.header.read(0, HEAD_BYTES), asset.header.size)
        return [PoView(self.decoder, asset, ".po")] if readable else []

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        stored = _stored(asset)
        edited = parse_po(edit.data)
        warnings: list[str] = []
        if edit.original is not None and (before := parse_po(edit.original)) != (current := texts(stored)):
            rebased = rebase(dict(before), {**before, **edited}, current)  # an entry left out is no edit
            if rebased.errors:
                raise EditError(*rebased.errors)
            edited, warnings = rebased.document, rebased.warnings
        data = compile_po(stored, edited)
        return Compiled({".locres": data} if data != stored else {}, warnings)


def _stored(asset: Asset) -> bytes:
    return asset.header.read(0, asset.header.size)


VIEWER = PoViewer

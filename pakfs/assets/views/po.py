"""A translation, as a PO file for gettext's tools."""

from collections.abc import Iterator
from typing import Any

from pakfs.assets.source import Asset, Compiled
from pakfs.assets.translations.compiling import Translation, is_joined
from pakfs.assets.translations.locres import HEAD_BYTES, check_head, read_locres
from pakfs.assets.translations.messages import Form, texts_of
from pakfs.assets.translations.po import PO
from pakfs.assets.translations.targets import stored_bytes
from pakfs.assets.views.decoder import Decoder
from pakfs.assets.views.view import Edit, Made, View, Viewer, WholeView
from pakfs.support.tuning import without_collection


class TranslationView(WholeView):
    def __init__(self, decoder: Decoder, asset: Asset, form: Form) -> None:
        super().__init__(decoder, asset, form.suffix)
        self._form = form
        self._match: tuple[bytes, bool] | None = None  # a build asks more than once

    def _rendered(self) -> Iterator[bytes]:
        return self._form.render(texts_of(read_locres(stored_bytes(self.asset)), self._form.has_slashes))

    @without_collection()
    def make(self) -> Made:
        return Made(b"".join(self._rendered()))

    @without_collection()
    def matches(self, original: bytes) -> bool:
        """Compare piece by piece, so that a large view is not held a second time."""
        if self._match is None or self._match[0] is not original:
            self._match = original, is_joined(original, self._rendered())
        return self._match[1]


class TranslationViewer(Viewer):
    form = PO

    def find(self, asset: Asset) -> list[View]:
        check_head(asset.header.read(0, HEAD_BYTES), asset.header.size)
        return [TranslationView(self.decoder, asset, self.form)]

    @without_collection()
    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        resolver = self.decoder.loader.resolver
        is_new = edit.earlier and not resolver.by_path(asset.path)  # the other view's edit has made it
        unedited = None if is_new else edit.unedited if edit.earlier else asset
        edited = stored_bytes(asset) if edit.earlier else None
        translation = Translation(resolver, asset.path, self.form, unedited)
        return translation.compile(edit.data, edit.original, edited)

    @without_collection()
    def create(self, path: str, data: bytes) -> Compiled:
        return Translation(self.decoder.loader.resolver, path, self.form, None).compile(data)

    @staticmethod
    def values(data: bytes) -> Any:
        messages = PO.parse(data, {}, [])
        return {each.name: each.text for each in messages if each.translation or not each.has_references}

    @staticmethod
    def completed(shown: Any, edited: Any) -> Any:
        return shown | edited


VIEWER = TranslationViewer

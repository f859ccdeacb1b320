"""A package's objects, properties and table rows, as JSON."""

from typing import Any

from pakfs.assets.json_view import parse_document
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.merging import rebase
from pakfs.assets.values.spelling import spelled_like
from pakfs.support.errors import root_cause
from pakfs.tree.decoded.decoder import Decoder
from pakfs.tree.decoded.view import Made, View, WholeView

CLASSES = ()


class JsonView(WholeView):
    def make(self) -> Made:
        rendered = self.decoder.json.render(self.asset)
        for note in rendered.notes:
            self.decoder.say_once(note)
        if rendered.error and self.decoder.reports_problems:
            cause = root_cause(rendered.error)
            way_out = cause.rpartition("; ")[2]  # other mappings fail in many ways, which have one cure
            self.decoder.say_once(f"some JSON views are incomplete: {cause}", way_out)
        return Made(rendered.data, rendered.error)


def find(decoder: Decoder, asset: Asset) -> list[View]:
    return [JsonView(decoder, asset, ".json")]


def base_of(view: View) -> bytes:
    return view.read(0, view.size)


def compile(decoder: Decoder, asset: Asset, source: bytes, base: bytes | None) -> Compiled:
    document = parse_document(source)
    if base is None:
        return decoder.json.compile(asset, document)
    current = decoder.json.render(asset)
    if current.data == base:
        return decoder.json.compile(asset, document)
    before = parse_document(base)
    if before == document:
        return Compiled({})
    now = spelled_like(before, parse_document(current.data))
    rebased = rebase(_decoded_base(before, document, now), document, now)
    if rebased.errors:
        # With no mappings every row seems to be gone, and the cause is of more use than each of them.
        raise EditError(
            *([f"the asset cannot be edited: {current.error}"] if current.error else rebased.errors)
        )
    compiled = decoder.json.compile(asset, rebased.document)
    return Compiled(compiled.parts, [*rebased.warnings, *compiled.warnings])


def _decoded_base(before: list[Any], edited: list[Any], now: list[Any]) -> list[Any]:
    """An object that did not decode, as with no mappings, is not where a decoded edit started from."""

    def failed(export: Any) -> bool:
        return isinstance(export, dict) and "$error" in export

    if len(before) == len(edited) == len(now):
        exports = zip(before, edited, now, strict=True)
        return [game if failed(old) and not failed(new) else old for old, new, game in exports]
    return now if all(map(failed, before)) and not all(map(failed, edited)) else before

"""A package's objects, properties and table rows, as JSON."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pakfs.assets.document.copied_views import former_path, in_own_names
from pakfs.assets.document.facts import may_have_facts, take_facts, without_facts
from pakfs.assets.document.parsing import parse_document
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.members import export_members, is_view
from pakfs.assets.values.merging import rebase
from pakfs.assets.values.spelling import spelled_like
from pakfs.assets.views.view import Edit, Made, View, Viewer, WholeView
from pakfs.support.errors import PakError, root_cause

_MEMBER = re.compile(r' *"((?:[^"\\]|\\.)*)": ')
_LONGEST_PLACE = 500


class JsonView(WholeView):
    def make(self) -> Made:
        rendered = self.decoder.json.render(self.asset)
        for note in rendered.notes:
            self.decoder.say_once(note)
        if rendered.error and self.decoder.reports_problems:
            cause = root_cause(rendered.error)
            cure = cause.rpartition("; ")[2]  # other mappings fail in many ways, which have one cure
            self.decoder.say_once(f"some JSON views are incomplete: {cause}", cure)
        return Made(rendered.data, rendered.error)

    def matches(self, original: bytes) -> bool:
        if self.decoder.json.large_tables.shows(self.asset, original):
            return True
        return original == self.original() or original == without_facts(self.original())

    def unshown(self) -> bytes:
        return self.decoder.json.hash_of_unshown(self.asset)


class JsonViewer(Viewer):
    def prepare(self) -> None:
        with suppress(PakError):  # each view that needs the mappings says what is wrong with them
            self.decoder.json.prepare()
        self.decoder.loader.script_objects()

    def find(self, asset: Asset) -> list[View]:
        return [JsonView(self.decoder, asset, ".json")]

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        data, warnings = self._for_copy(asset, edit.data) if asset.archive is None else (edit.data, [])
        given = asset, data, edit.original
        compiled = self.decoder.json.large_tables.compile_text(
            *given, self._compile_values
        ) or self._compile_values(*given)
        return compiled._replace(warnings=[*warnings, *compiled.warnings, *self._changed_facts(edit)])

    def _for_copy(self, asset: Asset, data: bytes) -> tuple[bytes, list[str]]:
        """Rename a view that came with a copied package, or it would give that its old names back."""
        document = parse_document(data)
        try:
            package = self.decoder.loader.load(asset)
        except PakError:  # compiling reports that
            return data, []
        if not (former := former_path(package, document)):
            return data, []
        cause = f"it has the names of {former}, so it is taken for a view of that"
        return in_own_names(self.decoder.json, package, document, former), [f"{cause}, and renamed too"]

    def _changed_facts(self, edit: Edit) -> Iterator[str]:
        """Warn of each edited fact, such as `$width`, which only a new picture or the like can change."""
        if may_have_facts(edit.original or edit.data):
            shown = edit.original or self.decoder.json.render(edit.unedited).data
            before, after = (take_facts(parse_document(data, keep_facts=True)) for data in (shown, edit.data))
            for place, value in after.items():
                if before.get(place, value) != value:
                    yield f"{place}: it only describes the asset's other data, so its new value is ignored"

    def _compile_values(self, asset: Asset, data: bytes, original: bytes | None) -> Compiled:
        json, document = self.decoder.json, parse_document(data)
        if original is None or (current := json.render(asset)).data == original:
            return json.compile(asset, document)
        before = parse_document(original)
        if before == document:
            return Compiled({})
        now = spelled_like(before, parse_document(current.data))
        rebased = rebase(_decoded_original(before, document, now), document, now)
        if rebased.errors:
            # With no mappings every row seems to be gone, and the cause is of more use than each of them.
            raise EditError(
                *([f"the asset cannot be edited: {current.error}"] if current.error else rebased.errors)
            )
        compiled = json.compile(asset, rebased.document)
        return Compiled(compiled.parts, [*rebased.warnings, *compiled.warnings])

    values = staticmethod(parse_document)
    first_form = staticmethod(without_facts)

    @staticmethod
    def places(lines: Sequence[str]) -> list[str]:
        """Name the members that are open at each line, such as `Rows.Sword`."""
        enclosing = [(-1, "")]  # the indentation and the place of each open member
        places = [""]
        for text in lines:
            depth = len(text) - len(text.lstrip(" "))
            while enclosing[-1][0] >= depth:
                enclosing.pop()
            if text.rstrip().endswith(("{", "[")) and (member := _MEMBER.match(text)):
                outer = enclosing[-1][1]
                enclosing.append((depth, (f"{outer}.{member[1]}" if outer else member[1])[-_LONGEST_PLACE:]))
            places.append(enclosing[-1][1])
        return places


def _decoded_original(before: list[Any], edited: list[Any], now: list[Any]) -> list[Any]:
    """Take the game's object as the original wherever the recorded one did not decode but the edit did."""

    def failed(export: Any) -> bool:
        return isinstance(export, dict) and "$error" in export

    if is_view([before, edited, now]):
        edits, games = export_members(edited), export_members(now)
        return [
            games[key] if failed(old) and key in games and not failed(edits.get(key, old)) else old
            for key, old in export_members(before).items()
        ]
    return now if all(map(failed, before)) and not all(map(failed, edited)) else before


VIEWER = JsonViewer

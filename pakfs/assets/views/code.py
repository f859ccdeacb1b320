"""A blueprint's class and functions, as text in the manner of C++."""

from collections.abc import Sequence
from typing import Any

from pakfs.assets.bytecode.blueprint import Blueprint, class_exports, function_exports
from pakfs.assets.bytecode.changes import find_changes
from pakfs.assets.bytecode.editing import change_constants
from pakfs.assets.bytecode.listing import list_code
from pakfs.assets.bytecode.merging import function_digests, merge_code
from pakfs.assets.bytecode.spelling import comment
from pakfs.assets.bytecode.tokens import section_names
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.views.view import Edit, Made, View, Viewer, WholeView
from pakfs.support.errors import PakError, UnsupportedError
from pakfs.support.text import decode_text, one_line


class CodeView(WholeView):
    def make(self) -> Made:
        try:
            listing = list_code(Blueprint(self.decoder.loader.load(self.asset)))
        except PakError as error:
            return Made(f"{comment(f'This package does not decode: {error}')}\n".encode(), error)
        problem = None
        if listing.failures:
            (name, cause), *others = listing.failures
            which = name + (f" and {len(others)} more" if others else "")
            problem = UnsupportedError(one_line(f"{which} cannot be decoded: {cause}"))
            if self.decoder.reports_problems:
                self.decoder.say_once(f"some code views are incomplete: {cause}", "code")
        return Made(listing.text.encode(), problem)


class CodeViewer(Viewer):
    classes = (
        *("/Script/CoreUObject.Function", "BlueprintGeneratedClass"),
        *("WidgetBlueprintGeneratedClass", "AnimBlueprintGeneratedClass"),
    )

    def prepare(self) -> None:
        self.decoder.loader.script_objects()

    def find(self, asset: Asset) -> list[View]:
        package = self.decoder.loader.load(asset)
        has_code = function_exports(package) or class_exports(package)
        return [CodeView(self.decoder, asset, ".cpp")] if has_code else []

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        original = edit.original or CodeView(self.decoder, edit.unedited, ".cpp").make().data
        if edit.data == original:
            return Compiled({})
        try:
            edited = decode_text(edit.data)
        except UnicodeDecodeError as error:
            line = edit.data.count(b"\n", 0, error.start) + 1
            raise EditError(f"line {line}: this is not UTF-8; save the file as UTF-8") from None
        changes = find_changes(decode_text(original, "replace"), edited)
        return change_constants(self.decoder.loader.load(asset), changes) if changes else Compiled({})

    outlines = staticmethod(function_digests)
    merge = staticmethod(merge_code)

    @staticmethod
    def places(lines: Sequence[str]) -> list[str]:
        names = section_names(lines)
        return names + (names[-1:] or [""])

    @staticmethod
    def values(data: bytes) -> Any:
        lines = decode_text(data, "replace").splitlines()
        sections: dict[str, list[str]] = {}
        for name, line in zip(section_names(lines), lines, strict=True):
            sections.setdefault(name, []).extend(filter(None, [line.strip()]))
        return {name: "\n".join(section) for name, section in sections.items()}


VIEWER = CodeViewer

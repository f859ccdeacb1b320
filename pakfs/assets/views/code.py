"""A blueprint's class and functions, as text in the manner of C++."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pakfs.assets.bytecode.blueprint import Blueprint, class_exports, function_exports
from pakfs.assets.bytecode.listing import list_code
from pakfs.assets.bytecode.spelling import comment, section_names
from pakfs.assets.package import Package
from pakfs.assets.package.header_bytes import read_header_bytes
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.views.view import Edit, Made, View, Viewer, WholeView
from pakfs.support.errors import PakError, UnsupportedError
from pakfs.support.text import decode_text, one_line
from pakfs.support.tuning import without_collection
from pakfs.unreal.packages import split_part
from pakfs.unreal.paths import first_of

if TYPE_CHECKING:
    from pakfs.assets.values.merging import Conflict

_MOST_NAMED = 8
_UNNAMED = '$"#'  # how an import of a Zen package starts that cannot be named


class CodeView(WholeView):
    def make(self) -> Made:
        try:
            with without_collection():
                listing = list_code(Blueprint(self.decoder.loader.load(self.asset)))
        except PakError as error:
            return Made(f"{comment(f'This package does not decode: {error}')}\n".encode(), error)
        problem = None
        if _UNNAMED in listing.text:
            self.decoder.say_once(
                "some calls in code show as hashes; add the game's archives, with global.utoc, as a source"
            )
        if listing.failures:
            which, cause = first_of([name for name, _ in listing.failures]), listing.failures[0][1]
            problem = UnsupportedError(one_line(f"{which} cannot be decoded: {cause}"))
            if self.decoder.reports_problems:
                self.decoder.say_once(f"some code views are incomplete: {cause}", "code")
        return Made(listing.text.encode(), problem)


class CodeViewer(Viewer):
    """Shows, edits and merges code. The last two import their modules on first use, for a quicker start."""

    classes = (
        *("/Script/CoreUObject.Function", "BlueprintGeneratedClass"),
        *("WidgetBlueprintGeneratedClass", "AnimBlueprintGeneratedClass"),
    )

    def prepare(self) -> None:
        self.decoder.loader.script_objects()

    def find(self, asset: Asset) -> list[View]:
        # The name of its own event graph gives most blueprints away, with no parsing.
        graph = f"ExecuteUbergraph_{split_part(asset.path)[0].rpartition('/')[2]}".encode(errors="replace")
        if graph not in read_header_bytes(asset.header):
            package = self.decoder.loader.load(asset)
            if not (function_exports(package) or class_exports(package)):
                return []
        return [CodeView(self.decoder, asset, ".cpp")]

    def compile(self, asset: Asset, edit: Edit) -> Compiled:
        from pakfs.assets.bytecode.changes import find_changes
        from pakfs.assets.bytecode.editing import change_constants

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

    def outlines(self, package: Package) -> dict[int, bytes]:
        from pakfs.assets.bytecode.merging import function_digests

        return function_digests(package)

    def merge(
        self, game: Package, mods: Sequence[tuple[str, Package]], carrier: int, onto: Package
    ) -> tuple[Compiled, list["Conflict"]]:
        from pakfs.assets.bytecode.merging import merge_code

        return merge_code(game, mods, carrier, onto)

    @staticmethod
    def places(lines: Sequence[str]) -> list[str]:
        names = section_names(lines)
        return names + (names[-1:] or [""])

    @staticmethod
    def heading(changes: Sequence[tuple[slice, slice]], old: Sequence[str], new: Sequence[str]) -> str:
        """Name each function that changes, as short ones share a hunk."""
        names = (name for removed, added in changes for name in (*old[removed], *new[added]))
        return ", ".join(list(dict.fromkeys(names))[:_MOST_NAMED])

    @staticmethod
    def values(data: bytes) -> Any:
        """Return each section's constants apart, since an edit and an update may change one each."""
        from pakfs.assets.bytecode.tokens import sections_in

        values = {}
        for name, lines in sections_in(decode_text(data, "replace")).items():
            constants = enumerate((literal.text for line in lines for literal in line.literals), 1)
            statements = " ".join(token for line in lines for token in line.shape)
            values[name] = {"statements": statements, **{f"constant {n}": text for n, text in constants}}
        return values


VIEWER = CodeViewer

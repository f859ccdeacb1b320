"""Patch a package so that it shows an edited document, and prove that it does."""

from collections.abc import Callable, Iterator

from pakfs.assets.classes.exports import PROPERTIES
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.editor import PackageEditor
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.properties.cursor import Json, LimitError
from pakfs.assets.properties.problems import Place, place_text, show
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.comparing import ABSENT, same
from pakfs.support.errors import PakError
from pakfs.support.text import one_line


def compile_document(
    asset: Asset, document: list[Json], decode: Callable[[Asset], DecodedPackage]
) -> Compiled:
    try:
        return _Compiler(decode(asset), document).compile(decode)
    except EditError:
        raise
    except (LimitError, PakError) as error:
        raise EditError(one_line(f"the asset cannot be edited: {error}")) from None
    except RecursionError:
        raise EditError("the JSON nests too deeply") from None


def _row_struct(export: Json) -> Json:
    return export[PROPERTIES].get("RowStruct") if isinstance(export[PROPERTIES], dict) else None


class _Compiler:
    def __init__(self, decoded: DecodedPackage, document: Json) -> None:
        self._decoded = decoded
        self._package = decoded.package
        self._document = document
        self._shown = decoded.document()
        self._editor = PackageEditor(decoded)
        self._prover = PackageEditor(decoded, rebuild=True)

    def compile(self, decode: Callable[[Asset], DecodedPackage]) -> Compiled:
        if not isinstance(self._document, list) or len(self._document) != len(self._shown):
            got = len(self._document) if isinstance(self._document, list) else show(self._document)
            raise EditError(
                f"expected a list of the package's {len(self._shown)} objects, got {got}; "
                "objects cannot be added or removed"
            )
        is_changed = False
        for index, new in enumerate(self._document):
            if (edited := self._edited_parts(index, new)) and (encoded := self._encode(index, edited)):
                self._editor.edit.set_data(index, *encoded)
                is_changed = True
        self._raise_problems()
        if not is_changed:
            return Compiled({})
        compiled = self._editor.edit.save()
        result = decode(self._package.asset.with_parts(compiled.parts))
        self._verify(result.document())
        warnings = [*self._lines(self._editor.warnings), *self._release_warning(result), *compiled.warnings]
        warnings += result.schemas.ambiguities.values()
        return Compiled(compiled.parts, warnings)

    def _edited_parts(self, index: int, new: Json) -> Json:
        """Return the values that an export is to have, or None if it is to stay."""
        editor, old, export = self._editor, self._shown[index], self._decoded.exports[index]
        editor.place = [index]
        if not isinstance(new, dict):
            editor.problem(f"expected an object, got {show(new)}")
            return None
        # The view may be from a run that could decode less, as with no mappings.
        new = {**{key: old[key] for key in export.parts if "$error" in new}, **new}
        new.pop("$error", None)
        changed = [
            key
            for key in old | new
            if key != "$error" and not same(old.get(key, ABSENT), new.get(key, ABSENT))
        ]
        fixed = [key for key in changed if key not in export.parts or key not in new]
        if export.error and set(changed) - {"Type", "Name", "Outer"}:
            editor.problem(f"does not decode, so it cannot be edited: {export.error}")
            return None
        for key in fixed:
            editor.problem(
                f"cannot be {'added' if key not in old else 'changed' if key in new else 'removed'}", key
            )
        if "Rows" in old and PROPERTIES in new and _row_struct(new) != _row_struct(old):
            editor.problem("cannot be changed, since the rows are of that type", PROPERTIES, "RowStruct")
        return {key: new.get(key, old[key]) for key in export.parts} if changed != fixed else None

    def _encode(self, index: int, new: Json) -> tuple[bytes, int] | None:
        editor, data = self._editor, self._package.export_data(index)
        # Data that is not as we would write it means that we have misread it.
        prover = self._prover
        prover.problems.clear()
        if prover.encode(index, self._shown[index])[0] != data or prover.problems:
            cause = "it does not encode back to its own bytes"
            hint = (
                "" if editor.cursor.tagged else "; the mappings are probably of another version of the game"
            )
            editor.problem(f"cannot be edited safely: {cause}{hint}")
            return None
        encoded = editor.encode(index, new)
        if encoded[0] == data:
            return None
        if self._package.class_name(index) in ("CompositeDataTable", "CompositeCurveTable"):
            editor.warn("the game may merge this table again from its ParentTables; edit those too")
        if self._decoded.has_misfit:
            editor.warn("the mappings do not fit all of the package, so this object may be misread")
        elif self._decoded.has_leftovers(index):
            editor.warn(
                "data follows its properties, which is rare for a data asset; "
                "if the mappings are of another version of the game, it is misread"
            )
        return encoded

    def _verify(self, result: list[Json]) -> None:
        for index, (shown, old, new) in enumerate(zip(result, self._shown, self._document, strict=True)):
            wanted = {key: new.get(key, value) if key != "$error" else value for key, value in old.items()}
            for place, value in self._differences(shown, wanted, (index,)):
                got = "nothing" if value is ABSENT else show(value)
                self._editor.problems.append(
                    (place, f"cannot be stored as written; it would read back as {got}")
                )
        self._raise_problems()

    def _differences(self, shown: Json, wanted: Json, place: Place) -> Iterator[tuple[Place, Json]]:
        wanted = self._editor.normalized.get(place, wanted)
        if same(shown, wanted):
            return
        if isinstance(shown, dict) and isinstance(wanted, dict):
            wanted = {self._editor.respelled.get((*place, key), key): value for key, value in wanted.items()}
            for key in shown | wanted:
                yield from self._differences(shown.get(key, ABSENT), wanted.get(key, ABSENT), (*place, key))
        elif isinstance(shown, list) and isinstance(wanted, list) and len(shown) == len(wanted):
            for position, pair in enumerate(zip(shown, wanted, strict=True)):
                yield from self._differences(*pair, (*place, position))
        else:
            yield place, shown

    def _release_warning(self, result: DecodedPackage) -> list[str]:
        """Warn if the edit has a layout that the package gives no evidence for."""
        engine, hints = self._decoded.engine, self._package.asset.engines
        rivals = [
            other
            for other in self._package.engines
            if (other in hints or engine not in hints)
            and not result.reads_alike(other)
            and self._decoded.reads_alike(other)
        ]
        if not rivals:
            return []
        return [
            f"the edit is written for Unreal Engine {engine}; "
            f"if the game is of {describe_releases(rivals)}, say so with --engine"
        ]

    def _raise_problems(self) -> None:
        if self._editor.problems:
            raise EditError(*self._lines(self._editor.problems))

    def _lines(self, messages: list[tuple[Place, str]]) -> list[str]:
        lines = []
        for (index, *steps), message in messages:
            name = place_text([self._package.exports[int(index)].name])
            places = [name] * (len(self._shown) > 1 or not steps) + [place_text(steps)] * bool(steps)
            lines.append(one_line(": ".join([*places, message])))
        return list(dict.fromkeys(lines))

"""Patch a package so that it shows an edited document, and prove that it does."""

import functools
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from pakfs.assets.classes.exports import PROPERTIES
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.donors import Donors
from pakfs.assets.document.editor import PackageEditor
from pakfs.assets.document.objects import Objects, is_definition
from pakfs.assets.document.pairing import IDENTITY, Pairing, bare_class, path_key
from pakfs.assets.document.schemas import SchemaLibrary
from pakfs.assets.package import PackageEdit
from pakfs.assets.package.versions import describe_releases
from pakfs.assets.properties.cursor import Json, LimitError
from pakfs.assets.properties.problems import Place, leaves, place_text, show
from pakfs.assets.references import plain_path
from pakfs.assets.source import Asset, Compiled, EditError
from pakfs.assets.values.comparing import ABSENT, same
from pakfs.support.errors import PakError
from pakfs.support.text import one_line
from pakfs.unreal.binary import I32


def compile_document(
    library: SchemaLibrary, asset: Asset, document: list[Json], versions: Sequence[Asset] = ()
) -> Compiled:
    try:
        return _Compiler(library, asset, document, versions).compile()
    except EditError:
        raise
    except (LimitError, PakError) as error:
        raise EditError(one_line(f"the asset cannot be edited: {error}")) from None
    except RecursionError:
        raise EditError("the JSON nests too deeply") from None


def _row_struct(export: Json) -> Json:
    struct = export[PROPERTIES].get("RowStruct") if isinstance(export[PROPERTIES], dict) else None
    return plain_path(struct) if isinstance(struct, str) else struct


def _unedited_rows(old: Json, new: Json) -> set[int]:
    """Return the `id` of each of a table's rows that an edit leaves as it is."""
    rows = new.get("Rows")
    olds = old["Rows"] if isinstance(rows, dict) else {}
    return {id(row) for name, row in olds.items() if same(row, rows.get(name))}


def _is_of(shown: Json, new: Json, old: Json) -> bool:
    """Tell whether an object has the class that the edit names, or keeps one that the edit renamed."""
    name = bare_class(new["Type"]).lower()
    return "Type" in shown and name in (shown["Type"].lower(), old.get("Type", "").lower())


class _Compiler:
    """A `position` counts in the edited document, and an `index` in the package's exports."""

    def __init__(
        self, library: SchemaLibrary, asset: Asset, document: list[Json], versions: Sequence[Asset]
    ) -> None:
        self._library = library
        self._decoded = decoded = DecodedPackage.of(library, asset)
        self._package = decoded.package
        self._document = document
        self._shown = decoded.document()
        donors = Donors(library, decoded, versions)
        self._editor = PackageEditor(decoded, donors)
        self._prover = PackageEditor(decoded, donors, rebuild=True)

    def _decode(self, compiled: Compiled) -> DecodedPackage:
        return DecodedPackage.of(self._library, self._package.asset.with_parts(compiled.parts))

    def compile(self) -> Compiled:
        editor = self._editor
        if not isinstance(self._document, list) or (self._shown and not self._document):
            raise EditError("expected a list of the package's objects; to remove all, delete the asset")
        pairing = Pairing(self._package, self._shown, self._document, editor)
        self._raise_problems()
        objects = Objects(editor, pairing, self._document)
        self._raise_problems()
        editor.renamed = pairing.renamed
        written = [
            self._write(position, index, objects) for position, index in sorted(objects.indexes.items())
        ]
        self._raise_problems()
        if not (any(written) or pairing.removed or pairing.renamed):
            return Compiled({})
        compiled = editor.edit.save()
        if pairing.removed:
            smaller = self._remove(self._decode(compiled), pairing)
            compiled = Compiled(compiled.parts | smaller.parts, [*compiled.warnings, *smaller.warnings])
        result = self._decode(compiled)
        self._verify(result, pairing)
        self._warn_of_unused(result, pairing)
        warnings = [*self._lines(editor.warnings), *self._release_warning(result), *compiled.warnings]
        warnings += result.schemas.ambiguities.values()
        return Compiled(compiled.parts, list(dict.fromkeys(warnings)))

    def _write(self, position: int, index: int, objects: Objects) -> bool:
        """Give an export the data for its object in the document, and return whether that is new data."""
        editor, new = self._editor, self._document[position]
        editor.place = [position]
        encoded = None
        if model := objects.models.get(position):
            for key in sorted(new.keys() - {*IDENTITY, PROPERTIES}):
                editor.problem("cannot be added", key)
            encoded = editor.encode_new(position, index, new.get(PROPERTIES, {}), model)
        elif edited := self._edited_parts(index, new):
            encoded = self._encode(position, index, edited)
        if encoded:
            editor.edit.set_data(index, *encoded)
        return bool(encoded)

    def _remove(self, saved: DecodedPackage, pairing: Pairing) -> Compiled:
        """Return a package that has all other edits without the removed objects. Their indexes still hold."""
        package, problems = saved.package, []
        ref_places = functools.cache(saved.ref_places)
        gone = {index + 1 for index in pairing.removed}
        for index in pairing.removed:
            if is_definition(package, index):
                what = f"{package.exports[index].name}: a {package.class_name(index)}"
                problems.append(one_line(f"{what} cannot be removed, since the package's classes need it"))
        if problems:
            raise EditError(*problems)
        kept = {path_key(path): position for position, path in pairing.paths.items()}
        for index in range(len(package.exports)):
            data = package.export_data(index)
            used = gone.intersection(I32.unpack_from(data, at)[0] for at in ref_places(index).at)
            if used and index + 1 not in gone:
                position = kept[path_key(package.object_path(index + 1))]
                self._refuse_dangling(position, saved.shown(index), set(map(package.object_path, used)))
        self._raise_problems()
        edit = PackageEdit(package)
        for index in pairing.removed:
            if package.exports[index].outer_ref not in gone:
                edit.remove_export(index)
        return edit.save(ref_places)

    def _refuse_dangling(self, position: int, shown: Json, paths: set[str | None]) -> None:
        for place, value in leaves(shown, (position,)):
            if isinstance(value, str) and value in paths:
                message = f"refers to {show(value)}, which the edit removes; remove this too, or make it null"
                self._editor.problems.append((place, message))

    def _warn_of_unused(self, result: DecodedPackage, pairing: Pairing) -> None:
        objects = result.document() if pairing.added else ()
        used = {
            path_key(value)
            for each in objects
            for _, value in leaves([member for key, member in each.items() if key not in IDENTITY])
            if isinstance(value, str)
        }
        for position in pairing.added:
            if position in pairing.outers and path_key(pairing.paths[position]) not in used:
                message = f"nothing refers to this new object; its path is {pairing.paths[position]}"
                self._editor.warnings.append(((position,), message))

    def _edited_parts(self, index: int, new: Json) -> Json:
        """Return the values that an export is to have, or None if it is to stay."""
        editor, old, export = self._editor, self._shown[index], self._decoded.exports[index]
        # The view may be from a run that could decode less, as with no mappings.
        new = {**{key: old[key] for key in export.parts if "$error" in new}, **new}
        changed = [
            key
            for key in old | new
            if key not in (*IDENTITY, "$error") and not same(old.get(key, ABSENT), new.get(key, ABSENT))
        ]
        fixed = [key for key in changed if key not in export.parts or key not in new]
        if export.error and changed:
            editor.problem(f"does not decode, so it cannot be edited: {export.error}")
            return None
        for key in fixed:
            editor.problem("cannot be removed" if key in old else "cannot be added", key)
        if "Rows" in old and PROPERTIES in new and _row_struct(new) != _row_struct(old):
            editor.problem("cannot be changed, since the rows are of that type", PROPERTIES, "RowStruct")
        return {key: new.get(key, old[key]) for key in export.parts} if changed != fixed else None

    def _encode(self, position: int, index: int, new: Json) -> tuple[bytes, int] | None:
        editor, data = self._editor, self._package.export_data(index)
        # Data that is not as we would write it means that we have misread it.
        prover = self._prover
        prover.problems.clear()
        # Tags prove where a row ends, so one that is copied as it is needs no more proof.
        prover.spared = _unedited_rows(self._shown[index], new) if editor.cursor.tagged else set()
        if prover.encode(position, index, self._shown[index])[0] != data or prover.problems:
            cause = "it does not encode back to its own bytes"
            if not editor.cursor.tagged:
                cause += "; the mappings are probably of another version of the game"
            editor.problem(f"cannot be edited safely: {cause}")
            return None
        encoded = editor.encode(position, index, new)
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

    def _verify(self, result: DecodedPackage, pairing: Pairing) -> None:
        """Compare what the result shows with the document."""
        for place, ref in self._editor.imports.items():
            # Zen keeps only a hash of an import, so one whose target is not at hand shows as that.
            if ref in result.cursor.refs.valid and "#" in (path := result.cursor.refs[ref] or ""):
                self._editor.normalized[place] = path
        objects = result.document()
        if not pairing.is_in_place:
            by_path: dict[str, deque[Json]] = defaultdict(deque)
            for index, each in enumerate(objects):
                by_path[path_key(result.package.object_path(index + 1))].append(each)
            wanted_paths = [path_key(pairing.paths[position]) for position in range(len(self._document))]
            objects = [by_path[path].popleft() if by_path[path] else {} for path in wanted_paths]
        for position, (shown, new) in enumerate(zip(objects, self._document, strict=True)):
            is_old = position in pairing.indexes
            old = self._shown[pairing.indexes[position]] if is_old else {PROPERTIES: {}}
            wanted = {key: new.get(key, value) if key != "$error" else value for key, value in old.items()}
            # Its path has found it, so only its class is left to compare.
            shown = {key: value for key, value in shown.items() if key not in ("Name", "Outer")}
            wanted = {key: value for key, value in wanted.items() if key not in IDENTITY}
            wanted["Type"] = shown.get("Type") if _is_of(shown, new, old) else new["Type"]
            for place, value in self._differences(shown, wanted, (position,)):
                got = "nothing" if value is ABSENT else show(value)
                self._editor.problems.append(
                    (place, f"cannot be stored as written; it would read back as {got}")
                )
        self._raise_problems()

    def _differences(self, shown: Json, wanted: Json, place: Place) -> Iterator[tuple[Place, Json]]:
        wanted = self._editor.normalized.get(place, wanted)
        if same(shown, wanted):
            return
        if isinstance(wanted, str) and self._editor.renamed.get(path_key(wanted), ABSENT) == shown:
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
        for (position, *steps), message in messages:
            each = self._document[int(position)]
            name = each.get("Name") if isinstance(each, dict) else None
            label = place_text([name]) if isinstance(name, str) else f"object {position}"
            places = [label] * (len(self._document) > 1 or not steps) + [place_text(steps)] * bool(steps)
            lines.append(one_line(": ".join([*places, message])))
        return list(dict.fromkeys(lines))

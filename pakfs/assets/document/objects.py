"""Add, rename and retype the objects of a package, and choose the hidden data of new ones."""

import itertools
import re
from typing import NamedTuple

from pakfs.assets.classes.exports import PROPERTIES
from pakfs.assets.document.decoding import DecodedPackage
from pakfs.assets.document.donors import Model, class_of_import
from pakfs.assets.document.editor import PackageEditor
from pakfs.assets.document.pairing import Pairing, bare_class, path_key
from pakfs.assets.package import Package
from pakfs.assets.package.bulk import find_records
from pakfs.assets.properties.cursor import Json
from pakfs.assets.properties.problems import BadValueError, show
from pakfs.assets.source import EditError
from pakfs.assets.values.comparing import same
from pakfs.unreal.binary import I32

# Types whose hidden data is code or a definition, which the JSON cannot describe.
_DEFINITION = re.compile(
    r"(.*Generated)?Class|((Sparse)?Delegate)?Function|(UserDefined|Script)Struct|(UserDefined)?Enum|[A-Za-z0-9]+Property",
    re.IGNORECASE,
)
_BAD_NAME = re.compile(r"""[./:'"\x00-\x1f]""")
_MOST_DONORS = 50
_MOST_FOREIGN_BYTES = 1024
_NAME_SIZE = 8


def is_definition(package: Package, index: int) -> bool:
    """Tell whether an export is a class, function, struct, enum or variable, or a class's defaults."""
    return package.exports[index].is_default_object or bool(_DEFINITION.fullmatch(package.class_name(index)))


class _Candidates(NamedTuple):
    class_path: str
    usable: list[Model]  # of the first donor that has any
    refused: Model | None


class Objects:
    """Applies a pairing to the package's tables, so that references can then be resolved."""

    def __init__(self, editor: PackageEditor, pairing: Pairing, document: list[Json]) -> None:
        self.indexes = dict(pairing.indexes)  # by position, for the added objects too
        self.models: dict[int, Model] = {}  # by position, for the objects that get new hidden data
        self._editor, self._package = editor, editor.decoded.package
        self._pairing, self._document = pairing, document
        self._candidates: dict[str, _Candidates] = {}  # by `Type`
        if pairing.is_in_place:
            return
        for step, positions in (
            (self._rename, pairing.indexes),
            (self._retype, pairing.indexes),
            (self._add, pairing.added),
        ):
            for position in positions:
                editor.place = [position]
                try:
                    step(position, document[position])
                except (BadValueError, EditError) as error:
                    editor.problem(str(error))

    def _rename(self, position: int, new: Json) -> None:
        index = self.indexes[position]
        export = self._package.exports[index]
        if same(export.name, new["Name"]):
            return
        if is_definition(self._package, index) and export.outer_ref:
            raise BadValueError(
                f"a {self._package.class_name(index)} cannot be renamed; code finds it by name"
            )
        # Mods switch an asset off by garbling its name, with whatever bytes a hex editor writes.
        self._editor.edit.rename_export(index, self._checked_name(new) if export.outer_ref else new["Name"])
        if not export.outer_ref and export.name.lower() != new["Name"].lower():
            self._editor.warn(f"it was named {export.name}, and other assets no longer find it by that name")

    def _checked_name(self, new: Json) -> str:
        name: str = new["Name"]
        if _BAD_NAME.search(name) or name.lower() == "none":
            raise BadValueError("an object cannot be named None, or have any of . / : ' \" in its name")
        self._editor.check_name(name)
        return name

    def _retype(self, position: int, new: Json) -> None:
        index = self.indexes[position]
        old_path = self._package.class_path(index)
        names = bare_class(old_path), bare_class(self._pairing.renamed.get(path_key(old_path), old_path))
        if bare_class(new["Type"]).lower() in map(str.lower, names):
            return
        if is_definition(self._package, index):
            raise BadValueError("the Type of a class, of its defaults or of a function cannot be changed")
        self._editor.edit.set_class(index, self._choose_model(position, new))

    def _add(self, position: int, new: Json) -> None:
        outer = self._pairing.outers.get(position)
        if outer is not None and outer not in self.indexes:
            return  # its outer was refused
        if outer is None and "." in (new.get("Outer") or ""):
            raise BadValueError("its Outer must be an object of this package")
        name = self._checked_name(new)
        if name.lower().startswith("default__"):
            raise BadValueError("the defaults of a class cannot be added")
        class_ref = self._choose_model(position, new)
        donor, model = self.models[position]
        is_copy = donor is self._editor.decoded and self._package.exports[model].class_ref == class_ref
        outer_ref = 0 if outer is None else self.indexes[outer] + 1
        self.indexes[position] = self._editor.edit.add_export(
            name, outer_ref, class_ref, model if is_copy else None
        )

    def _choose_model(self, position: int, new: Json) -> int:
        """Find the object to take a new one's hidden data from, and return the ref of the new one's class."""
        donors, class_name = self._editor.donors, bare_class(new["Type"])
        if _DEFINITION.fullmatch(class_name):
            raise BadValueError(f"a {class_name} cannot be added: functions and types need the editor")
        if new["Type"] not in self._candidates:
            donors.check_effort(bool(self._editor.problems))
            self._candidates[new["Type"]] = self._find_models(new["Type"])
        class_path, usable, refused = self._candidates[new["Type"]]
        if usable:
            model = self.models[position] = max(usable, key=lambda model: _likeness(model, new))
            return self._import_class(class_path, model)
        if refused:
            raise BadValueError(
                f"a {class_name} has data beyond its properties, and pakfs cannot carry that over from "
                f"{refused.decoded.package.object_path(refused.export + 1)}; copy a whole asset that has one"
            )
        raise BadValueError(
            f"no object in the package or the game is a {show(class_name)}, and a new one needs another as "
            "its model; check the Type, or add the archive that has one as a source"
        )

    def _find_models(self, typed: str) -> _Candidates:
        donors, refused = self._editor.donors, None
        class_path = donors.class_path(typed) or ""
        for models in itertools.islice(filter(None, donors.models(class_path)), _MOST_DONORS):
            if usable := list(filter(self._is_usable, models)):
                return _Candidates(class_path, usable, None)
            refused = refused or models[0]
        return _Candidates(class_path, [], refused)

    def _import_class(self, path: str, model: Model) -> int:
        donor, earlier = model.decoded.package, len(self._editor.edit.warnings)
        is_exact = donor.class_path(model.export) == path
        kind = class_of_import(donor, donor.exports[model.export].class_ref) if is_exact else None
        ref = self._editor.edit.ref(path, "Class" if path.startswith("/Script/") else kind)
        del self._editor.edit.warnings[earlier:]  # the model proves that the game has this class
        return ref

    def _is_usable(self, model: Model) -> bool:
        decoded, index = model
        data = decoded.own_data(index)
        if decoded.exports[index].parts.keys() != {PROPERTIES} or any(find_records(data)):
            return False
        if decoded is self._editor.decoded or decoded.has_wave(index):
            return True
        root = decoded.schemas.ancestors(decoded.package.class_path(index))[-1]
        if root.endswith("Component") and re.fullmatch(rb"(?:[\0\x01]\0\0\0)*", data):
            return True  # empty lists and flags
        return len(data) <= _MOST_FOREIGN_BYTES and _means_the_same(data, decoded, self._editor.decoded)


def _likeness(model: Model, new: Json) -> tuple[bool, bool, int, bool]:
    """Rank a model. A new object is mostly a copy of one that the user chose."""
    old = model.decoded.shown(model.export)
    values = new[PROPERTIES] if isinstance(new.get(PROPERTIES), dict) else {}
    equal = sum(key in values and 1 + same(value, values[key]) for key, value in old[PROPERTIES].items())
    is_sibling = path_key(old.get("Outer")) == path_key(new.get("Outer"))
    return (
        is_sibling and old["Name"] == new["Name"],
        old["Type"] == bare_class(new["Type"]),
        equal,
        is_sibling,
    )


def _means_the_same(data: bytes, donor: DecodedPackage, target: DecodedPackage) -> bool:
    """Tell whether all that could be a name or a reference in undecoded data is the same in two packages."""
    refs, names = donor.cursor.refs, donor.package.names
    for at in range(len(data) - 3):
        (number,) = I32.unpack_from(data, at)
        if number in refs.valid and (
            number not in target.cursor.refs.valid or refs[number] != target.cursor.refs[number]
        ):
            return False
        # Zeros are everywhere, and the first name of a UE4 package is a path that no class stores.
        is_name = (
            0 <= number < len(names) and at + _NAME_SIZE <= len(data) and (number or names[0][:1] != "/")
        )
        if is_name and names[number] not in target.package.names[number : number + 1]:
            return False
    return True
